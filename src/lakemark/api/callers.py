"""Who is calling. In local mode credentials prove nothing, and only name the caller."""

import base64
import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from lakemark.api.call import Call
from lakemark.catalog.access.authentication import Logins
from lakemark.model.errors import Forbidden, Unauthenticated, clip
from lakemark.model.records import Caller

_ANONYMOUS = Caller.unlimited(Caller().name)
# On the open routes of a secured server. It sees nothing.
NOBODY = Caller()
_NAME_CHARS = 200
_TOKEN_PREFIX = b"local."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")


def local_token(name: str) -> str:
    """A bearer token for clients that must log in first. Like Basic credentials, it only names the caller."""
    return (_TOKEN_PREFIX + base64.b64encode(name.encode())).decode()


def local_caller(headers: Mapping[bytes, bytes]) -> Caller:
    """Refuses what a web page could send: another site's request, or one to a name rebound to this machine."""
    host, origin = headers.get(b"host"), headers.get(b"origin")
    if host is not None and not _is_local(host):
        shown = clip(host.decode("latin-1"))
        raise Forbidden(f'this server has no logins, so it answers only at localhost, not at "{shown}"')
    if origin is not None and origin.partition(b"://")[2] != host:
        raise Forbidden("this server has no logins, so it refuses requests from other sites' pages")
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"basic" and not credentials.startswith(_TOKEN_PREFIX):
        return _ANONYMOUS
    credentials = credentials.removeprefix(_TOKEN_PREFIX)
    name = _name_and_password(credentials)[0].strip()
    return Caller.unlimited(name[:_NAME_CHARS]) if name and name.isprintable() else _ANONYMOUS


async def secured_caller(logins: Logins, scope: Any, cookie: str | None) -> Caller:
    scheme, _, credentials = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return await logins.by_token(credentials.strip().decode("latin-1"))
    if scheme.lower() == b"basic":
        return await logins.by_password(*_name_and_password(credentials), Call(scope).address)
    if cookie and (token := Call(scope).cookies.get(cookie)):
        return await logins.by_token(token)
    raise Unauthenticated("this server needs a login: send a token as Bearer, or a name and password as Basic")


def _name_and_password(credentials: bytes) -> tuple[str, str]:
    try:
        name, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return "", ""
    return name, password


@lru_cache(maxsize=64)
def _is_local(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode("latin-1")).hostname or "")
    except ValueError:
        return False
