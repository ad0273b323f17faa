"""Gravitino's conventions for every route: the versioned Accept header, `code: 0`, and 200 for all success."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeVar

from litestar import route as litestar_route
from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call, Reply, reply
from lakemark.api.gravitino.errors import NoSuch, NotAcceptable
from lakemark.api.gravitino.scopes import LEVELS, Scope
from lakemark.api.shortcuts import Shortcut
from lakemark.model import bodies, codec
from lakemark.model.codec import Json

T = TypeVar("T")
B = TypeVar("B", bound=bodies.Body)
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Handler = Callable[[Call], Awaitable[Json]]
METALAKE = "/api/metalakes/{metalake:str}"
CATALOG = METALAKE + "/catalogs/{catalog:str}"
SCHEMA = CATALOG + "/schemas/{schema:str}"
OBJECT = METALAKE + "/objects/{type:str}/{full_name:str}"
_VERSION = re.compile(rb"vnd\.gravitino\.v([0-9]+)\+json")


async def _answer(request: Call, handler: Handler) -> Reply:
    accepted = next((value for name, value in request.scope["headers"] if name == b"accept"), b"")
    if (versions := _VERSION.findall(accepted)) and b"1" not in versions:
        raise NotAcceptable("only application/vnd.gravitino.v1+json is served")
    return reply({"code": 0, **await handler(request)})


def route(method: Method | list[Method], path: str | list[str], handler: Handler) -> HTTPRouteHandler:
    async def handle(request: Call) -> Reply:
        return await _answer(request, handler)

    return litestar_route(path, http_method=method, status_code=200)(handle)


def shortcut(path: str, handler: Handler) -> Shortcut:
    return Shortcut(path, lambda call, *_: _answer(call, handler))


def on(method: Method | list[Method], path: str | list[str]) -> Callable[[Handler], HTTPRouteHandler]:
    return lambda handler: route(method, path, handler)


async def json_of(call: Call) -> Json:
    """For a body that is parsed only once its path is known to lead somewhere."""
    body = await call.parse(object)
    codec.check_depth(body)
    return codec.convert(body, Json, "the request body")


async def body_of(call: Call, shape: type[B]) -> B:
    return bodies.parse(await json_of(call), shape)


@contextmanager
def seeking(call: Call, word: str, name: str, within: Sequence[str] = ("schema",)) -> Iterator[None]:
    """Gravitino looks most objects up by their whole name, so that a missing parent counts as a missing object."""
    try:
        yield
    except NoSuch as error:
        if error.word in within and error.name == call.segment(error.word):
            raise NoSuch(word, name, error) from None
        raise


async def reading(call: Call, depth: int, work: Callable[[Scope], T], quick: bool = False) -> T:
    """Run work in the scope that the first `depth` names of the path lead to."""
    names = [call.segment(level) for level in LEVELS[:depth]]
    return await call.catalog.read(call.caller, lambda snapshot: work(Scope(call, snapshot).enter(*names)), quick)


async def editing(call: Call, depth: int, work: Callable[[Scope], T]) -> T:
    names = [call.segment(level) for level in LEVELS[:depth]]
    return await call.catalog.write(call.caller, lambda transaction: work(Scope(call, transaction).enter(*names)))
