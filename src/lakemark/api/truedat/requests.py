"""What Truedat's routes share: bodies wrapped in a named object, numeric ids, and replies under `data`."""

from collections.abc import Callable
from typing import Any, TypeVar

from lakemark.api.call import Call, Reply, reply
from lakemark.api.truedat.errors import FieldError
from lakemark.catalog.assets.structures import Structure, read_structures
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node, moment_of
from lakemark.model.structures import STRUCTURE, space_of

T = TypeVar("T")
# The id of a version or a note is its structure's id times this, plus its number.
NUMBERS = 1_000_000


def timestamp(millis: int | None) -> str | None:
    return None if millis is None else f"{moment_of(millis):%Y-%m-%dT%H:%M:%S.%f}Z"


def data(content: Any, status: int = 200, **headers: str) -> Reply:
    return reply({"data": content}, status, headers)


async def body_of(call: Call, wrapper: str | None = None) -> Json:
    body = await call.parse(Json)
    codec.check_depth(body, limits.JSON_DEPTH // 2)
    if wrapper is None:
        return body
    if not isinstance(body.get(wrapper), dict):
        raise FieldError(wrapper, "must be an object")
    inner: Json = body[wrapper]
    return inner


def optional(fields: Json, name: str, shape: type[T]) -> T | None:
    return None if fields.get(name) is None else codec.convert(fields[name], shape, name)


def text(fields: Json, name: str, longest: int = limits.NAME_CHARS) -> str:
    value = fields.get(name)
    if not isinstance(value, str) or not value.strip():
        raise FieldError(name, "can't be blank")
    if len(value) > longest or "\x00" in value:
        raise FieldError(name, f"should be at most {longest} characters, with no NUL")
    return value


def number_in(call: Call, name: str) -> int:
    given = call.segment(name)
    if not (given.isascii() and given.isdigit() and len(given) < 18):
        raise NotFound(f'"{clip(given)}" is not a numeric id')
    return int(given)


def node_of(snapshot: Snapshot, space: str, id_: int) -> Node:
    node = snapshot.by_id(id_) if 0 <= id_ < 2**62 else None
    if node is None or space_of(node.kind) != space:
        raise NotFound(f"there is no {space} {id_}")
    return node


def identified(snapshot: Snapshot, space: str, external_id: str) -> Node:
    if (node := snapshot.by_external_ids(space, [external_id]).get(external_id)) is None:
        raise NotFound(f'there is no {space} "{clip(external_id)}"')
    return node


def structure_of(snapshot: Snapshot, id_: int) -> Structure:
    for structure in read_structures(snapshot, [node_of(snapshot, STRUCTURE, id_)]):
        return structure
    raise NotFound(f"there is no structure {id_}")


async def reading(call: Call, work: Callable[[Snapshot], T]) -> T:
    return await call.catalog.read(call.caller, work)


async def writing(call: Call, work: Callable[[Transaction], T]) -> T:
    return await call.catalog.write(call.caller, work)
