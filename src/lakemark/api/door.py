"""What every door has: path prefixes, routes, and its own envelope for errors."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from litestar import Litestar
from litestar.exceptions import HTTPException
from litestar.response import Response
from litestar.types import ControllerRouterHandler

from lakemark.api.call import Call
from lakemark.api.shortcuts import Shortcut
from lakemark.model import codec, errors, limits
from lakemark.model.errors import LakemarkError, clip

log = logging.getLogger(__name__)

# The nearest base class decides. A door overrides the rows that its protocol spells differently.
STATUSES: Mapping[type[LakemarkError], int] = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.TimedOut: 408,
    errors.Conflict: 409,
    errors.Expired: 410,
    errors.PreconditionFailed: 412,
    errors.TooLarge: 413,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
    LakemarkError: 500,
}


class Failure(NamedTuple):
    status: int
    message: str
    cause: Exception


@dataclass(frozen=True)
class Door:
    name: str
    prefixes: tuple[str, ...]
    routes: Sequence[ControllerRouterHandler]
    envelope: Callable[[Failure], Any]
    statuses: Mapping[type[LakemarkError], int]
    error_media_type: str = "application/json"
    # What needs no credentials, each as "METHOD /path". One that ends in "/*" opens all below it.
    open_routes: frozenset[str] = frozenset()
    # The cookie that holds a session, for a door that browsers use. Such a door must resist forged requests.
    session_cookie: str | None = None
    # Whether "/" itself is this door's.
    has_front_page: bool = False
    shortcuts: Sequence[Shortcut] = ()
    # Whether its clients know a twin and its whole as two entities.
    sees_twins: bool = False

    def is_open(self, method: str, path: str) -> bool:
        route = f"{method} {path}"
        return route in self.open_routes or any(
            route.startswith(one[:-1]) for one in self.open_routes if one.endswith("/*")
        )

    def build(self) -> Litestar:
        return Litestar(
            self.routes,
            request_class=Call,
            request_max_body_size=limits.BODY_BYTES,
            exception_handlers={Exception: self.refuse},
            openapi_config=None,
            logging_config=None,
        )

    def refuse(self, call: Any, error: Exception) -> Response[bytes]:
        failure = self.failure(call, error)
        body = b"" if call.scope["method"] == "HEAD" else codec.encode(self.envelope(failure))
        return Response(
            body, status_code=failure.status, media_type=self.error_media_type, headers=self.headers_for(failure)
        )

    def headers_for(self, failure: Failure) -> dict[str, str]:
        error = failure.cause
        headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
        if failure.status in (429, 503):
            headers["Retry-After"] = str(error.retry_seconds if isinstance(error, errors.Overloaded) else 1)
        elif failure.status == 401:
            # Naming Basic would make browsers ask for a password, and then send it with any site's requests.
            headers["WWW-Authenticate"] = "Bearer"
        return headers

    def failure(self, call: Call, error: Exception) -> Failure:
        if isinstance(error, LakemarkError):
            status = next(self.statuses[base] for base in type(error).__mro__ if base in self.statuses)
            return Failure(status, str(error), error)
        if isinstance(error, HTTPException) and error.status_code < 500:
            return Failure(error.status_code, _framework_message(call, error), error)
        log.error("a request failed", extra={"door": self.name, "path": call.scope["path"]}, exc_info=error)
        return Failure(500, "Lakemark failed on this request; its log has the cause", error)


def _framework_message(call: Call, error: HTTPException) -> str:
    route = f"{call.method} {clip(call.scope['path'])}"
    if error.status_code in (404, 405):
        return f"there is no route {route}"
    if error.status_code == 413:
        most = call.route_handler.resolve_request_max_body_size()
        return f"the request body is larger than the limit of {most:,} bytes"
    if isinstance(error.extra, list):
        return clip("; ".join(f"{fault.get('key')}: {fault.get('message')}" for fault in error.extra), 600)
    return clip(error.detail)
