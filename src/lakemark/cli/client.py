"""Talking to a running server."""

import base64
import os
from collections.abc import Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO
from urllib.parse import quote

import typer

from lakemark.cli.output import complain
from lakemark.model import codec

if TYPE_CHECKING:
    from httpx import Response

_WARNING = "299 lakemark "
DEFAULT_URL = "http://localhost:8090"
HOW_TO_LOG_IN = "set LAKEMARK_TOKEN, or LAKEMARK_USER with LAKEMARK_PASSWORD"
Url = Annotated[str, typer.Option("--url", envvar="LAKEMARK_URL", help="The server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


class Exit(IntEnum):
    NOT_FOUND = 1
    # 2 is a mistake in the command line.
    REFUSED = 3
    UNAVAILABLE = 4
    SETUP = 5
    DAMAGED = 6
    WOULD_DROP = 7


class Failed(Exception):
    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code


def credentials() -> dict[str, str]:
    """As a header. They have no flags, as other users can read a process's arguments."""
    token, user, password = (os.environ.get(f"LAKEMARK_{name}", "") for name in ("TOKEN", "USER", "PASSWORD"))
    if token := token.strip():
        # The HTTP library would refuse it too, but with the token in its message.
        if not (token.isascii() and token.isprintable()):
            raise Failed(Exit.REFUSED, "LAKEMARK_TOKEN holds characters that no token has")
        return {"Authorization": f"Bearer {token}"}
    if user:
        return {"Authorization": "Basic " + base64.b64encode(os.fsencode(f"{user}:{password}")).decode()}
    return {}


def segment(name: str) -> str:
    """Dots are escaped too, or a name of two dots would climb the path."""
    return quote(name, safe="", errors="replace").replace(".", "%2E")


class Client:
    def __init__(self, url: str) -> None:
        # Imported here, as `serve` has no use for it.
        import httpx

        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            raise typer.BadParameter("it is not a URL", param_hint="--url") from None
        # User info and a path can both hold secrets.
        self._where = f"{base.scheme}://{base.netloc.decode()}"
        self._http = httpx.Client(base_url=base, headers=credentials(), timeout=httpx.Timeout(None, connect=10))
        self._failure = httpx.TransportError

    def get(self, path: str, **params: Any) -> Any:
        return self._send("GET", path, params={name: v for name, v in params.items() if v is not None})

    def post(self, path: str, body: Any = None) -> Any:
        return self._send_json("POST", path, body)

    def patch(self, path: str, body: Any) -> Any:
        return self._send_json("PATCH", path, body)

    def delete(self, path: str, **params: Any) -> Any:
        return self._send("DELETE", path, params=params)

    def upload(self, path: str, form: Mapping[str, str], files: Mapping[str, tuple[str, BinaryIO]]) -> str:
        """Stream files to a route that starts a job, and give the job's location."""
        response = self._request("POST", path, data=form, files=files)
        if response.status_code != 202 or "location" not in response.headers:
            raise self._refusal(response)
        return response.headers["location"]

    def _send_json(self, method: str, path: str, body: Any) -> Any:
        return self._send(method, path, content=codec.encode(body), headers={"Content-Type": "application/json"})

    def _send(self, method: str, path: str, **options: Any) -> Any:
        response = self._request(method, path, **options)
        if response.status_code == 204:
            return None
        if response.is_success and response.headers.get("content-type", "").startswith("application/json"):
            return codec.decode(response.content)
        raise self._refusal(response)

    def _request(self, method: str, path: str, **options: Any) -> "Response":
        try:
            response = self._http.request(method, path, **options)
        except self._failure as error:
            message = f"cannot reach {self._where} ({error}). Start it with `lakemark serve`, or give --url."
            raise Failed(Exit.UNAVAILABLE, message) from None
        for warning in response.headers.get_list("warning"):
            if warning.startswith(_WARNING):
                complain(f"warning: {codec.decode(warning.removeprefix(_WARNING).encode())}")
        return response

    def _refusal(self, response: "Response") -> Failed:
        status, media_type = response.status_code, response.headers.get("content-type", "")
        code = Exit.NOT_FOUND if status == 404 else Exit.UNAVAILABLE if status >= 429 else Exit.REFUSED
        detail = response.json()["detail"] if media_type.startswith("application/problem+json") else None
        if status == 401:
            cause = (detail or "the credentials were refused") if "authorization" in response.request.headers else ""
            return Failed(code, f"{cause or f'{self._where} needs a login'}; {HOW_TO_LOG_IN}")
        if detail is not None:
            return Failed(code, detail)
        # Truedat's routes have an envelope of their own.
        match response.json() if response.is_error and media_type.startswith("application/json") else None:
            case {"errors": {"detail": str(detail)}}:
                return Failed(code, detail)
            case {"errors": dict(by_field)}:
                return Failed(code, "; ".join(f"{name}: {causes}" for name, causes in by_field.items()))
        return Failed(Exit.UNAVAILABLE, f"{self._where} answered {status}, and not as Lakemark does")
