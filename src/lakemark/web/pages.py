"""Turning a template into a reply."""

import asyncio
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lakemark import __version__
from lakemark.api.call import Call, Reply
from lakemark.api.door import Failure
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.notifications.inbox import count_unread
from lakemark.web import assets, figures, text
from lakemark.web.explanations import explanation_of

if TYPE_CHECKING:
    from jinja2 import Environment

T = TypeVar("T")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LAST_PAGE = 100_000


class Paging(NamedTuple):
    number: int
    size: int
    # A page with several lists has one for each.
    parameter: str = "page"

    @classmethod
    def of(cls, call: Call, size: int, parameter: str = "page") -> "Paging":
        return cls(call.number(parameter, 1, 1, _LAST_PAGE), size, parameter)

    @property
    def window(self) -> Window:
        return Window((self.number - 1) * self.size, self.size)


class Here:
    """The page's own address, for links that differ from it in a parameter or two."""

    def __init__(self, call: Call) -> None:
        self.path: str = call.scope["path"]
        self._params = {name: call.query_params.getall(name) for name in call.query_params}

    def __str__(self) -> str:
        return self.but()

    def but(self, **changes: Any) -> str:
        params = {**self._params, **changes}
        return text.link(self.path, **{name: value for name, value in params.items() if name != "path"})

    def toggled(self, name: str, value: str) -> str:
        values = self._params.get(name, [])
        return self.but(**{name: [v for v in values if v != value] if value in values else [*values, value]}, page=None)


@cache
def _templates() -> "Environment":
    # Imported here, so that a server whose pages nobody opens starts without it.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("lakemark.web")
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "auto_reload": False}
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, **options)
    templates.filters.update({one.__name__: one for one in (*text.FILTERS, *figures.FILTERS)})
    templates.globals.update(link=text.link, static=assets.folder(), version=__version__)
    return templates


def _render(call: Call, template: str, values: dict[str, Any]) -> bytes:
    caller = call.scope.get("user")
    shared = {
        "here": Here(call),
        "unread": 0,
        "sign_on": call.catalog.logins.sign_on,
        "user": caller if caller and caller.verified else None,
        "is_admin": bool(caller) and not call.caller.limited,
        "theme": theme if (theme := call.cookies.get("lakemark_theme")) in ("light", "dark") else None,
    }
    return _templates().get_template(f"{template}.html").render({**shared, **values}).encode(errors="replace")


async def page(call: Call, template: str, status: int = 200, /, **values: Any) -> Reply:
    caller = call.scope.get("user")
    if caller and (caller.verified or not caller.limited):
        values["unread"] = await read(call, count_unread)
    body = await asyncio.to_thread(_render, call, template, values)
    return Reply(body, status, media_type=b"text/html; charset=utf-8", headers=HEADERS)


def error_page(call: Call, failure: Failure) -> bytes:
    """A page that needs a login is answered with the login form, which then leads back to it."""
    message, absence = explanation_of(call, failure.message)
    message = message if message.startswith("urn:") else message[:1].upper() + message[1:]
    if failure.status == 401:
        is_reading = call.scope["method"] == "GET"
        return _render(
            call, "login", {"message": None if is_reading else message, "next": Here(call) if is_reading else "/"}
        )
    if absence:
        return _render(call, "absence", absence._asdict())
    return _render(call, "error", {"title": HTTPStatus(failure.status).phrase.capitalize(), "message": message})


def see(path: str, cookie: str | None = None) -> Reply:
    headers = {**HEADERS, "Location": path, **({"Set-Cookie": cookie} if cookie else {})}
    return Reply(status=303, media_type=b"text/plain", headers=headers)


def as_of(call: Call) -> Moment | None:
    return Moment.parse(call.text("as_of"))


async def read(call: Call, work: Callable[[Snapshot], T]) -> T:
    return await call.catalog.read(call.caller, work)


async def write(call: Call, work: Callable[[Transaction], T]) -> T:
    return await call.catalog.write(call.caller, work)
