"""Requests to any route, with the client's credentials, errors and warnings."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from lakemark.client import paging
from lakemark.client.credentials import credentials
from lakemark.client.refusals import refusal
from lakemark.errors import Invalid, LakemarkError, Unavailable
from lakemark.model import codec
from lakemark.model.codec import Json

if TYPE_CHECKING:
    from httpx import Response

DEFAULT_URL = "http://localhost:8090"
NOT_A_URL, ANOTHER_URL = "it is not a URL", "or give another URL."
_TRUST_IT = "To trust a certificate for this host that the system does not, name its file in SSL_CERT_FILE."
_WARNING = "299 lakemark "
_CONNECT_SECONDS = 10


class Api:
    """A client's `api`. Bodies and replies are plain JSON, and a parameter that is None is left out."""

    def __init__(
        self, url: str, headers: dict[str, str], timeout: float | None, on_warning: Callable[[str], object]
    ) -> None:
        # Imported here, as `serve` has no use for it.
        import httpx

        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except (httpx.InvalidURL, UnicodeError):
            raise Invalid(f"the server's address: {NOT_A_URL}") from None
        # An unescaped /, ? or # in a password makes its first half pass for the host and port.
        if b"@" in base.raw_path or "@" in base.fragment:
            raise Invalid(f"the server's address: {NOT_A_URL}")
        if base.userinfo:
            # httpx logs each URL that it asks for.
            headers, base = credentials("", base.username, base.password), base.copy_with(userinfo=b"")
        # The path can hold a token.
        self._where = f"{base.scheme}://{base.netloc.decode()}"
        patience = httpx.Timeout(timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS))
        self._http = httpx.Client(base_url=base, headers=headers, timeout=patience)
        self._on_warning, self._timeout = on_warning, timeout

    def __repr__(self) -> str:
        return f"<lakemark.client.Api {self._where}>"

    def get(self, path: str, /, **params: Any) -> Any:
        return self._send("GET", path, params=_given(params))

    def post(self, path: str, body: Any = None) -> Any:
        return self._send_json("POST", path, body)

    def patch(self, path: str, body: Any) -> Any:
        return self._send_json("PATCH", path, body)

    def delete(self, path: str, /, **params: Any) -> Any:
        return self._send("DELETE", path, params=_given(params))

    def pages(self, path: str, /, **params: Any) -> Iterator[Json]:
        """Each reply of a route that has a `cursor`."""
        return paging.pages(self.get, path, params)

    def upload(self, path: str, form: Mapping[str, str], files: Mapping[str, tuple[str, BinaryIO]]) -> str:
        """Stream files to a route that starts a job, and give the job's path."""
        response = self._request("POST", path, data=form, files=files)
        if response.status_code != 202 or "location" not in response.headers:
            raise refusal(response, self._where)
        return response.headers["location"]

    def wait(self, path: str, on_progress: Callable[[Json], object] | None = None) -> Json:
        """The job at a path, once it has succeeded or failed."""
        while True:
            try:
                job: Json = self.get(path, wait=self._poll_seconds(1))
            except LakemarkError as error:
                error.args = (f"{error} The job was accepted, and {path} has the outcome.",)
                raise
            if job["status"] in ("succeeded", "failed"):
                for warning in job.get("warnings", ()):
                    self._on_warning(warning)
                return job
            if on_progress:
                on_progress(job)

    def _poll_seconds(self, most: float) -> float:
        """A poll that outlasted the timeout would pass for a server that is down."""
        return min(most, self._timeout / 2) if self._timeout else most

    def _send_json(self, method: str, path: str, body: Any) -> Any:
        try:
            content = codec.encode(body)
        except (TypeError, UnicodeError) as error:
            raise Invalid(f"the request cannot be sent as JSON: {error}") from None
        return self._send(method, path, content=content, headers={"Content-Type": "application/json"})

    def _send(self, method: str, path: str, **options: Any) -> Any:
        response = self._request(method, path, **options)
        if response.status_code == 204:
            return None
        if response.is_success and response.headers.get("content-type", "").startswith("application/json"):
            try:
                return codec.decode(response.content)
            except msgspec.DecodeError:
                pass
        raise refusal(response, self._where)

    def _request(self, method: str, path: str, **options: Any) -> "Response":
        import httpx

        # A whole URL would take the credentials to another server.
        if not path.startswith("/"):
            raise Invalid('a route begins with "/", as /v1/me does')
        try:
            response = self._http.request(method, path, **options)
        except (httpx.InvalidURL, UnicodeError):
            raise Invalid("the route or a parameter is too long, or holds characters that no URL can") from None
        except httpx.ReadTimeout:
            raise Unavailable(f"{self._where} did not answer within {self._timeout} seconds") from None
        except httpx.RequestError as error:
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            advice = _TRUST_IT if is_untrusted else f"Start it with `lakemark serve`, {ANOTHER_URL}"
            raise Unavailable(f"cannot reach {self._where} ({error}). {advice}") from None
        for warning in response.headers.get_list("warning"):
            if warning.startswith(_WARNING):
                self._on_warning(codec.decode(warning.removeprefix(_WARNING).encode()))
        return response


def _given(params: Json) -> Json | None:
    """With an empty mapping, httpx would drop a query that the path has."""
    return {name: value for name, value in params.items() if value is not None} or None
