"""Logging in. No message here may hold a token or a password."""

import base64
import os

from lakemark.errors import Invalid

HOW_TO_LOG_IN = "set LAKEMARK_TOKEN, or LAKEMARK_USER with LAKEMARK_PASSWORD"


def credentials(token: str | None = None, user: str | None = None, password: str | None = None) -> dict[str, str]:
    """As a header. The environment is read only if neither a token nor a user is given."""
    origin = "the token"
    if token is None and user is None:
        origin, token, user = "LAKEMARK_TOKEN", os.environ.get("LAKEMARK_TOKEN"), os.environ.get("LAKEMARK_USER")
        password = os.environ.get("LAKEMARK_PASSWORD") if password is None else password
    if token := (token or "").strip():
        # The HTTP library would refuse it too, but with the token in its message.
        if not (token.isascii() and token.isprintable()):
            raise Invalid(f"{origin} holds characters that no token has")
        return {"Authorization": f"Bearer {token}"}
    if user:
        return {"Authorization": "Basic " + base64.b64encode(os.fsencode(f"{user}:{password or ''}")).decode()}
    return {}
