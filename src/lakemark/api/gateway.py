"""The ASGI application: it names the caller and hands the request, with its raw path, to a door."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from lakemark.api.call import Call, Reply
from lakemark.api.callers import NOBODY, local_caller, secured_caller
from lakemark.api.door import Door
from lakemark.api.exchange import Exchange, Traffic
from lakemark.catalog.catalog import Catalog
from lakemark.model.errors import Forbidden, Invalid, LakemarkError, Unavailable

# Told the door, the method, the path, the status and the seconds of each request.
Observer = Callable[[str, str, str, int, float], None]
# SeaTunnel can send no credentials, but it can be given any URL.
_PATH_TOKEN = re.compile(rb"/+k/([^/]*)(.*)", re.DOTALL)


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
        self._callers, self._strangers = Traffic(is_for_strangers=False), Traffic(is_for_strangers=True)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, exchange = time.perf_counter(), Exchange(scope, receive, send)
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
            await self._identify(scope, door, path_token)
            if scope["user"] is NOBODY:
                exchange.admit(self._strangers, Call(scope).address)
            else:
                exchange.admit(self._callers, scope["user"].name)
            if scope["method"] == "GET":
                app = await _by_shortcut(door, scope) or app
            # Gravitino's client says goodbye with a method that Litestar's router refuses.
            await (Reply() if scope["method"] == "CLOSE" else app)(scope, exchange.receive, exchange.send)
        except LakemarkError as error:
            call = Call(scope)
            await door.refuse(call, error).to_asgi_response(None, call)(scope, receive, exchange.send)
        finally:
            self._busy -= 1
            exchange.release()
            self._observe(door.name, scope["method"], path, exchange.status, time.perf_counter() - started)
        if exchange.postponed:
            await exchange.finish()

    async def drain(self, seconds: float) -> None:
        """Refuse new requests, and give those under way time to finish."""
        self._closing = True
        self._catalog.changelog.end_polls()
        self._catalog.jobs.end_polls()
        deadline = time.monotonic() + seconds
        while self._busy and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def _identify(self, scope: Any, door: Door, path_token: str | None) -> None:
        scope["state"] = {"catalog": self._catalog}
        logins = self._catalog.logins
        if self._closing:
            raise Unavailable("the server is shutting down")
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
        if door.sees_twins:
            scope["user"] = replace(scope["user"], sees_twins=True)
        if b"%00" in scope["raw_path"] or b"%00" in scope["query_string"]:
            raise Invalid("the URL holds a NUL character")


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
