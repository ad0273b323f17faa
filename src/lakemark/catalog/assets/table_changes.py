"""Changes to a `Table`, which `tables.alter` then stores. A path can lead into structs, lists and maps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from lakemark.catalog.assets.columns import Column
from lakemark.catalog.assets.tables import Table
from lakemark.model.errors import Invalid, clip
from lakemark.model.expressions import fields_named

_INNER = {"element": "elementType", "key": "keyType", "value": "valueType"}


class After(NamedTuple):
    sibling: str


Position = Literal["first", "last"] | After


def add_column(table: Table, holder: list[str], column: Column, position: Position) -> None:
    """`holder` is the path of a struct, or empty for the table itself."""
    with _members(table, holder) as members:
        if _index_in(members, column.name) is not None:
            raise Invalid(f'the column "{_dotted([*holder, column.name])}" already exists')
        members.insert(_index_of(members, position), column)


def delete_column(table: Table, path: list[str], if_exists: bool) -> None:
    """It leaves its indexes too."""
    with _members(table, path[:-1]) as members:
        if if_exists and _index_in(members, path[-1]) is None:
            return
        del members[_existing(members, path)]
    for name, part in table.layout.items():
        if name != "indexes" and any(used[: len(path)] == path for used in fields_named(part)):
            raise Invalid(f'the column "{_dotted(path)}" cannot be deleted, as "{name}" uses it')
    for index in table.indexes:
        index["fieldNames"] = [used for used in index["fieldNames"] if used[: len(path)] != path]
    table.indexes = [index for index in table.indexes if index["fieldNames"]]


def rename_column(table: Table, path: list[str], name: str) -> None:
    """The layout follows."""
    with _members(table, path[:-1]) as members:
        at = _existing(members, path)
        if _index_in(members, name) not in (None, at):
            raise Invalid(f'the column "{clip(name)}" already exists')
        members[at].name = name
    for used in fields_named(list(table.layout.values())):
        if used[: len(path)] == path:
            used[len(path) - 1] = name


def move_column(table: Table, path: list[str], position: Position) -> None:
    with _members(table, path[:-1]) as members:
        column = members.pop(_existing(members, path))
        members.insert(_index_of(members, position), column)


@contextmanager
def column_or_field(table: Table, path: list[str]) -> Iterator[Column]:
    """To change its type, its comment or whether it is nullable."""
    with _members(table, path[:-1]) as members:
        yield members[_existing(members, path)]


def whole_column(table: Table, path: list[str], attribute: str) -> Column:
    """To change an attribute that a field inside a column lacks."""
    with column_or_field(table, path) as column:
        if len(path) > 1:
            raise Invalid(f'only a column has "{attribute}", and "{_dotted(path)}" is a field inside one')
        return column


def delete_index(table: Table, name: str, if_exists: bool) -> None:
    kept = [index for index in table.indexes if index.get("name") != name]
    if kept == table.indexes and not if_exists:
        raise Invalid(f'the index "{clip(name)}" does not exist')
    table.indexes = kept


@contextmanager
def _members(table: Table, path: list[str]) -> Iterator[list[Column]]:
    """The columns, or the fields of the struct that a path leads to, which are written back into its type."""
    if not path:
        yield table.columns
        return
    type_: Any = next((column.type for column in table.columns if column.name == path[0]), None)
    for step in path[1:]:
        outer = type_ if isinstance(type_, dict) else {}
        fields = (field["type"] for field in outer.get("fields", ()) if field["name"] == step)
        type_ = next(fields, outer.get(_INNER.get(step)))
    if not (isinstance(type_, dict) and "fields" in type_):
        raise Invalid(f'"{_dotted(path)}" is not a struct in this table')
    members = [Column(**field) for field in type_["fields"]]
    yield members
    type_["fields"] = [member.as_struct_field() for member in members]


def _index_in(members: list[Column], name: str) -> int | None:
    return next((at for at, member in enumerate(members) if member.name == name), None)


def _existing(members: list[Column], path: list[str]) -> int:
    if (at := _index_in(members, path[-1])) is None:
        raise Invalid(f'the column "{_dotted(path)}" does not exist')
    return at


def _index_of(members: list[Column], position: Position) -> int:
    if not isinstance(position, After):
        return 0 if position == "first" else len(members)
    if (at := _index_in(members, position.sibling)) is None:
        raise Invalid(f'the column "{clip(position.sibling)}", which is to come before it, does not exist')
    return at + 1


def _dotted(path: list[str]) -> str:
    return clip(".".join(path))
