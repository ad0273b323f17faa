"""Structs for JSON whose senders write explicit nulls, and enums in any letter case, as Gravitino's clients do."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from lakemark.model import codec, json_fields, limits
from lakemark.model.codec import Json
from lakemark.model.data_types import DataType, read_type
from lakemark.model.errors import TooLarge
from lakemark.model.expressions import read_expression

B = TypeVar("B", bound="Body")


class Reader(NamedTuple):
    """In a field's `Annotated`. From its value and its name in JSON, gives the value in its one spelling, or raises."""

    read: Callable[[Any, str], Any]


class _Field(NamedTuple):
    attribute: str
    type: Any
    readers: list[Reader]


class Body(Struct, rename="camel"):
    def __post_init__(self) -> None:
        for name, field in _fields_of(type(self)).items():
            for reader in field.readers:
                if (value := getattr(self, field.attribute)) is not None:
                    setattr(self, field.attribute, reader.read(value, name))


def parse(given: object, shape: type[B], what: str = "the request body") -> B:
    """A null counts as a field that was left out."""
    return codec.convert(_without_nulls(given, shape), shape, what)


def one_of(*options: str) -> Reader:
    return Reader(lambda value, name: json_fields.one_of(value, name, options))


def read_with(read: Callable[[Any], object]) -> Reader:
    return Reader(lambda value, _: read(value))


def each_read_with(read: Callable[[Any], object]) -> Reader:
    return Reader(lambda values, _: [read(value) for value in values])


def at_most(most: int = limits.UPDATES) -> Reader:
    def check(values: Sequence[object], name: str) -> Sequence[object]:
        if len(values) > most:
            raise TooLarge(f'"{name}" has {len(values):,} items; the limit is {most:,}')
        return values

    return Reader(check)


Text = Annotated[str, Reader(json_fields.not_blank)]
OptionalText = Annotated[str | None, Reader(json_fields.not_blank)]
FieldPath = Annotated[list[str], Reader(lambda value, name: json_fields.path(value, f'"{name}"'))]
Type = Annotated[DataType, read_with(read_type)]
OptionalExpression = Annotated[Json | None, read_with(read_expression)]


@cache
def _fields_of(shape: type[Body]) -> dict[str, _Field]:
    """By their names in JSON."""
    found = {}
    for field in msgspec.structs.fields(shape):
        type_, *notes = get_args(field.type) if get_origin(field.type) is Annotated else [field.type]
        found[field.encode_name] = _Field(field.name, type_, [note for note in notes if isinstance(note, Reader)])
    return found


def _without_nulls(value: object, type_: Any) -> object:
    if isinstance(value, list) and get_origin(type_) in (list, Sequence):
        return [_without_nulls(item, get_args(type_)[0]) for item in value]
    if isinstance(value, dict) and isinstance(type_, type) and issubclass(type_, Body):
        known = _fields_of(type_)
        return {
            name: _without_nulls(item, known[name].type) if name in known else item
            for name, item in value.items()
            if item is not None or name not in known
        }
    return value
