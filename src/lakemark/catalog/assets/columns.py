"""The columns of a table or a view, read from its `schemaMetadata` and written back to it."""

import re

from msgspec import Struct

from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import json_fields, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, COLUMN_DETAILS, EDITS, SCHEMA, blank_schema, column_name
from lakemark.model.data_types import DataType, read_type
from lakemark.model.errors import Invalid, clip
from lakemark.model.expressions import read_expression
from lakemark.model.placement import clean_name
from lakemark.model.records import Stored
from lakemark.model.source_types import field_type, guess
from lakemark.store import paths as stored_paths

_EDITED = COLUMN_ARRAYS[EDITS]
_DEEPEST = 16
_LAST_NAME = re.compile(r"[^.\]]*$")


class Column(Struct):
    name: str
    type: DataType
    nullable: bool = True
    comment: str | None = None
    auto_increment: bool = False
    # An expression.
    default: Json | None = None
    # The field path that it was read from; None for a new one. With it, writing the column back keeps all that is
    # not in this struct: tags, terms, nested fields and the source's own spelling of the type.
    path: str | None = None

    def as_struct_field(self) -> Json:
        field = {"name": self.name, "type": self.type, "nullable": self.nullable}
        return field if self.comment is None else field | {"comment": self.comment}


def check_columns(place: Place, old: list[Column], new: list[Column]) -> None:
    known = {column.name for column in old}
    json_fields.distinct([column.name for column in new], "the column")
    for column in new:
        if column.name not in known:
            place.check_name("column", column.name)
        default = column.default or {}
        if not column.nullable and default.get("type") == "literal" and default["value"] is None:
            raise Invalid(f'the column "{clip(column.name)}" is not nullable, so its default cannot be null')
    if sum(column.auto_increment for column in new) > 1:
        raise Invalid("only one column can be auto-increment")


class _Fields:
    """A schema's fields as a tree. DataHub lists a struct's members after it, with longer paths."""

    def __init__(self, listed: list[Json]) -> None:
        self.top: list[Json] = []
        self.inside: dict[str, list[Json]] = {}
        by_name: dict[str, Json] = {}
        for field in listed:
            name = column_name(field["fieldPath"])
            holder = by_name.get(name.rpartition(".")[0])
            if field["fieldPath"] and field["fieldPath"] not in self.inside:
                self.inside[field["fieldPath"]] = []
                # A union's alternatives repeat its name.
                if name in by_name and "[type=union]" in field["fieldPath"]:
                    holder = by_name[name]
                by_name.setdefault(name, field)
                (self.inside[holder["fieldPath"]] if holder else self.top).append(field)

    def below(self, path: str) -> list[Json]:
        found, level = [], self.inside[path]
        while level:
            found += level
            level = [inner for field in level for inner in self.inside[field["fieldPath"]]]
        return found

    def type_of(self, field: Json, depth: int = 0) -> Json | str:
        if not self.inside[field["fieldPath"]]:
            return guess(field, [])
        own = column_name(field["fieldPath"])
        members = {
            name.rpartition(".")[2]: inner
            for inner in (self.inside[field["fieldPath"]] if depth < _DEEPEST else ())
            if (name := column_name(inner["fieldPath"])) != own
        }
        return guess(field, [self.column(name, inner, depth + 1).as_struct_field() for name, inner in members.items()])

    def column(self, name: str, field: Json, depth: int = 0) -> Column:
        type_, nullable = self.type_of(field, depth), field.get("nullable", False)
        return Column(name, type_, nullable, field.get("description"), path=field["fieldPath"])


class LoadedTable(Stored, gc=False):
    # Those that have details, or a segment that is not their name.
    unusual_columns: list[Stored]


def columns_of(snapshot: Snapshot, table: Stored, schema: Json | None = None) -> list[Column]:
    """`table` has its schema, and the edits to it. `schema` spares decoding that again."""
    tree = _Fields((schema or table.value(SCHEMA)).get("fields", []))
    if isinstance(table, LoadedTable):
        unusual = table.unusual_columns
    else:
        unusual = snapshot.load(stored_paths.unusual_columns(unfiltered(snapshot), table.node.id), [COLUMN_DETAILS])
    rows = {row.node.urn: row for row in unusual}
    edits = {edit["fieldPath"]: edit for edit in table.value(EDITS).get(_EDITED, ())}
    columns = []
    for field in tree.top:
        path = field["fieldPath"]
        row = rows.get(urns.column(table.node.urn, path)) if rows else None
        column = tree.column((row and row.node.segment) or clean_name(column_name(path)), field)
        if row and row.aspects:
            _add_details(column, field, row.value(COLUMN_DETAILS))
        if "description" in edits.get(path, ()):
            column.comment = edits[path]["description"] or None
        columns.append(column)
    return columns


def _add_details(column: Column, field: Json, details: Json) -> None:
    # The exact type holds only until the source reports another.
    if details.get("nativeDataType") == field["nativeDataType"]:
        column.type = json_fields.readable(read_type, details.get("type")) or column.type
    column.auto_increment = details.get("autoIncrement", False)
    column.default = json_fields.readable(read_expression, details.get("defaultValue"))


def write_columns(
    edit: Editor, place: Place, urn: str, old: list[Column], new: list[Column], flags: dict[str, set[str]]
) -> None:
    """`flags` gives, for each flag of a field that is to be set anew, the names of the columns that have it."""
    if new == old and not flags:
        return
    before = {column.path: column for column in old}
    schema = edit.current(urn, SCHEMA)
    tree = _Fields(schema.get("fields", []))
    stored = {field["fieldPath"]: field for field in tree.top}
    written: list[Json] = []
    paths: dict[str, str] = {}
    comments, details = {}, {}
    for column in new:
        was, old_path = before.get(column.path), column.path or ""
        field: Json = dict(stored[old_path]) if was else {"fieldPath": column.name}
        if was and was.name != column.name:
            field["fieldPath"] = _renamed(old_path, column.name)
        members = tree.below(old_path) if was and was.type == column.type else []
        if not was or was.type != column.type:
            field.update(field_type(column.type))
        if was is None:
            field = json_fields.compact({**field, "description": column.comment})
        else:
            paths[old_path] = field["fieldPath"]
            if was.comment != column.comment:
                comments[field["fieldPath"]] = column.comment or ""
        field["nullable"] = column.nullable
        field.update({flag: column.name in names for flag, names in flags.items() if names or flag in field})
        written.append(field)
        for member in members if was else ():
            paths[member["fieldPath"]] = member["fieldPath"].replace(old_path, field["fieldPath"], 1)
            written.append({**member, "fieldPath": paths[member["fieldPath"]]})
        is_guessed = bool(members) or guess(field, []) == column.type
        if column != was:
            details[field["fieldPath"]] = _details(column, None if is_guessed else field["nativeDataType"])
    renames = {path: to for path, to in paths.items() if path != to}
    edit.rename_columns(urn, renames, tree.inside.keys() - paths.keys())
    _write_schema(edit, place, urn, schema, written)
    _write_edits(edit, urn, paths, tree.inside.keys() - paths.keys(), comments)
    for path, value in details.items():
        if value or old:
            edit.put(urns.column(urn, path), COLUMN_DETAILS, value or None)


def _renamed(path: str, name: str) -> str:
    return _LAST_NAME.sub(lambda _: name, path, count=1) if path.startswith("[version=2.0]") else name


def _details(column: Column, native: str | None) -> Json:
    exact = {} if native is None else {"nativeDataType": native, "type": column.type}
    extras = {"defaultValue": column.default, "autoIncrement": column.auto_increment or None}
    return json_fields.compact({**exact, **extras})


def _write_schema(edit: Editor, place: Place, urn: str, old: Json, written: list[Json]) -> None:
    blank = blank_schema(urn, place.minter.platform_urn)
    # Read again: a rename may have changed its foreign keys.
    schema = {**blank, **edit.current(urn, SCHEMA), "fields": written}
    if "primaryKeys" in old:
        schema["primaryKeys"] = [field["fieldPath"] for field in written if field.get("isPartOfKey")]
    edit.put(urn, SCHEMA, schema)


def _write_edits(edit: Editor, urn: str, paths: dict[str, str], dropped: set[str], comments: dict[str, str]) -> None:
    stored = edit.current(urn, EDITS).get(_EDITED, [])
    # What was said of a column that left long ago must not pass to a newcomer of its name.
    stale = dropped | ({field["fieldPath"] for field in edit.current(urn, SCHEMA)["fields"]} - paths.keys())
    edits = {}
    for entry in stored:
        if (path := entry["fieldPath"]) not in stale:
            edits[paths.get(path, path)] = {**entry, "fieldPath": paths.get(path, path)}
    for path, comment in comments.items():
        edits[path] = {**edits.get(path, {"fieldPath": path}), "description": comment}
    if list(edits.values()) != stored:
        edit.update(urn, EDITS, **{_EDITED: list(edits.values())})
