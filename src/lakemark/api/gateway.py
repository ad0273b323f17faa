"""The ASGI application: it names the caller and hands the request, with its raw path, to a door."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from lakemark.api.call import Call, Reply
from lakemark.api.callers import NOBODY, local_caller, secured_caller
from lakemark.api.door import Door
from lakemark.catalog.catalog import Catalog
from lakemark.catalog.core.warnings import gather_warnings
from lakemark.model import limits
from lakemark.model.errors import Forbidden, Invalid, LakemarkError, Overloaded, Unavailable, clip

# Told the door, the method, the path, the status and the seconds of each request.
Observer = Callable[[str, str, str, int, float], None]
# SeaTunnel can send no credentials, but it can be given any URL.
_PATH_TOKEN = re.compile(rb"/+k/([^/]*)(.*)", re.DOTALL)
# Proxies refuse replies with long headers.
_WARNINGS = 3


class Gateway:
    def __init__(self, catalog: Catalog, doors: Sequence[Door], observe: Observer, behind_proxy: bool) -> None:
        self._catalog = catalog
        self._observe = observe
        self.apps = [(door, door.build()) for door in doors]
        claims = [(prefix.rstrip("/") + "/", door, app) for door, app in self.apps for prefix in door.prefixes]
        claims += [("//", door, app) for door, app in self.apps if door.has_front_page]
        self._claims = sorted(claims, key=lambda claim: -len(claim[0]))
        self._claim_of = re.compile("|".join(f"({re.escape(prefix)})" for prefix, _, _ in self._claims)).match
        self._closing = False
        self._behind_proxy = behind_proxy
        self._busy = 0
        self._body_bytes = 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, status, held, warnings = time.perf_counter(), 0, 0, gather_warnings()

        async def send_and_note(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            if warnings and "headers" in message:
                message["headers"] = [*message["headers"], *map(_warning_header, warnings[:_WARNINGS])]
            await send(message)

        async def receive_and_count() -> Any:
            """Only uploads can pass the limit of one body, and those go to disk."""
            nonlocal held
            message = await receive()
            more = min(len(message.get("body", b"")), limits.BODY_BYTES - held)
            held, self._body_bytes = held + more, self._body_bytes + more
            if more and self._body_bytes > limits.BODY_BYTES_AT_ONCE:
                raise Overloaded("too many large requests are under way; try again")
            return message

        # The token leaves the path here, so that nothing can log it.
        path_token = None
        if prefixed := _PATH_TOKEN.match(scope["raw_path"]):
            path_token, scope["raw_path"] = prefixed[1].decode("latin-1"), b"/" + prefixed[2].lstrip(b"/")
        # Litestar would split a URN at its "%2F".
        path = scope["path"] = scope["raw_path"].decode(errors="replace")
        # Some versions of SeaTunnel double the first slash.
        claim = self._claim_of(f"/{path.lstrip('/')}/")
        _, door, app = self._claims[claim.lastindex - 1 if claim and claim.lastindex else -1]
        self._busy += 1
        try:
            await self._admit(scope, door, path_token)
            if scope["method"] == "GET":
                app = await _by_shortcut(door, scope) or app
            # Gravitino's client says goodbye with a method that Litestar's router refuses.
            await (Reply() if scope["method"] == "CLOSE" else app)(scope, receive_and_count, send_and_note)
        except LakemarkError as error:
            call = Call(scope)
            await door.refuse(call, error).to_asgi_response(None, call)(scope, receive, send_and_note)
        finally:
            self._busy -= 1
            self._body_bytes -= held
            self._observe(door.name, scope["method"], path, status, time.perf_counter() - started)

    async def drain(self, seconds: float) -> None:
        """Refuse new requests, and give those under way time to finish."""
        self._closing = True
        self._catalog.changelog.end_polls()
        self._catalog.jobs.end_polls()
        deadline = time.monotonic() + seconds
        while self._busy and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def _admit(self, scope: Any, door: Door, path_token: str | None) -> None:
        scope["state"] = {"catalog": self._catalog}
        logins = self._catalog.logins
        if self._closing:
            raise Unavailable("the server is shutting down")
        if self._busy > limits.REQUESTS_AT_ONCE:
            raise Unavailable(f"{limits.REQUESTS_AT_ONCE:,} requests are under way; try again")
        if self._behind_proxy:
            _believe_proxy(scope)
        if not logins.is_secured:
            scope["user"] = local_caller(dict(scope["headers"]))
        elif scope["method"] == "CLOSE" or door.is_open(scope["method"], scope["path"]):
            scope["user"] = NOBODY
        elif path_token is None:
            scope["user"] = await secured_caller(logins, scope, door.session_cookie)
        else:
            scope["user"] = await logins.by_token(path_token, in_path=True)
            if scope["method"] != "GET" or not scope["path"].startswith("/api/metalakes/"):
                raise Forbidden("a token in the path can only read, and only below /api/metalakes")
        if b"%00" in scope["raw_path"] or b"%00" in scope["query_string"]:
            raise Invalid("the URL holds a NUL character")


def _warning_header(text: str) -> tuple[bytes, bytes]:
    """As JSON in ASCII, which is also one of HTTP's quoted strings."""
    return b"warning", b"299 lakemark " + json.dumps(clip(text, 400)).encode()


async def _by_shortcut(door: Door, scope: Any) -> Any:
    """The finished response, if one of the door's shortcuts takes the request."""
    query = scope["query_string"].decode("latin-1")
    target = f"{scope['path']}?{query}" if query else scope["path"]
    for shortcut in door.shortcuts:
        if match := shortcut.match(target):
            call = Call(scope)
            try:
                return await shortcut(call, match)
            except Exception as error:
                return door.refuse(call, error).to_asgi_response(None, call)
    return None


def _believe_proxy(scope: Any) -> None:
    """The nearest proxy's word comes last; anything before it is the client's own."""
    headers = dict(scope["headers"])
    if address := headers.get(b"x-forwarded-for", b"").rpartition(b",")[2].strip()[:64]:
        scope["client"] = (address.decode("latin-1"), 0)
    if headers.get(b"x-forwarded-proto") == b"https":
        scope["scheme"] = "https"
