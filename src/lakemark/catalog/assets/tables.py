"""Tables are datasets, with columns and a layout: partitioning, distribution, sort orders and indexes."""

from collections.abc import Callable

from msgspec import Struct, structs

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.columns import Column, check_columns, columns_of, write_columns
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place, put_in
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import expressions, json_fields
from lakemark.model.codec import Json
from lakemark.model.columns import EDITS, SCHEMA
from lakemark.model.errors import Invalid, clip
from lakemark.model.expressions import NO_DISTRIBUTION, fields_named
from lakemark.model.records import Node, Stored

_LAYOUT, _PRIMARY = "tableLayout", "PRIMARY_KEY"
# What `table_of` reads.
ASPECTS = (SCHEMA, EDITS, _LAYOUT)


class Table(Struct):
    """The parts of the layout are in the forms that `model.expressions` gives."""

    columns: list[Column]
    partitioning: list[Json]
    distribution: Json
    sort_orders: list[Json]
    indexes: list[Json]

    @property
    def layout(self) -> Json:
        return {
            "partitioning": self.partitioning,
            "distribution": self.distribution,
            "sortOrders": self.sort_orders,
            "indexes": self.indexes,
        }

    @property
    def primary_keys(self) -> list[Json]:
        return [index for index in self.indexes if index["indexType"] == _PRIMARY]


def table_of(snapshot: Snapshot, stored: Stored) -> Table:
    schema, layout = stored.value(SCHEMA), stored.value(_LAYOUT)
    columns = columns_of(snapshot, stored, schema)
    names = {column.path: column.name for column in columns}
    known = set(names.values())

    def usable(read: Callable[[object], Json], parts: object) -> list[Json]:
        """Ingestion may have dropped a column since the layout was written."""
        found = json_fields.each_readable(read, parts) if layout else ()
        return [part for part in found if all(path[0] in known for path in fields_named(part))]

    def flagged(flag: str) -> list[list[str]]:
        paths = [field["fieldPath"] for field in schema.get("fields", ()) if field.get(flag)]
        return [[names[path]] for path in paths if path in names]

    table = Table(
        columns,
        usable(expressions.read_partitioning, layout.get("partitioning")),
        next(iter(usable(expressions.read_distribution, [layout.get("distribution")])), NO_DISTRIBUTION),
        usable(expressions.read_sort_order, layout.get("sortOrders")),
        usable(expressions.read_index, layout.get("indexes")),
    )
    keys = flagged("isPartOfKey") or [[names[path]] for path in schema.get("primaryKeys", ()) if path in names]
    if keys and not table.primary_keys:
        table.indexes.append({"indexType": _PRIMARY, "name": "PRIMARY", "fieldNames": keys, "properties": {}})
    if not table.partitioning:
        table.partitioning = [{"strategy": "identity", "fieldName": path} for path in flagged("isPartitioningKey")]
    return table


@operation
def create(edit: Editor, place: Place, new: NewObject, table: Table) -> None:
    _check(place, [], table)
    urn = lifecycle.create_asset(edit, place, new, "Table")
    write_columns(edit, place, urn, [], table.columns, _field_flags(table))
    _write_layout(edit, urn, table)


@operation
def alter(edit: Editor, place: Place, node: Node, wanted: Alteration, table: Table) -> None:
    """`table` is what `table_of` gave, with changes. The table moves to `place` if it is elsewhere."""
    old = table_of(edit, edit.load_one(node, *ASPECTS))
    _check(place, old.columns, table)
    moves = all(parent.id != node.parent for parent in place.parents)
    if moves and wanted.name is None:
        wanted = structs.replace(wanted, name=node.segment)
    lifecycle.alter_asset(edit, place, node, wanted, "Table")
    if moves:
        put_in(edit, place, node.urn, "Table")
    has_new_layout = old.layout != table.layout
    write_columns(edit, place, node.urn, old.columns, table.columns, _field_flags(table) if has_new_layout else {})
    if has_new_layout:
        _write_layout(edit, node.urn, table)


def _check(place: Place, old_columns: list[Column], table: Table) -> None:
    check_columns(place, old_columns, table.columns)
    names = {column.name for column in table.columns}
    for name, part in table.layout.items():
        for path in fields_named(part):
            if path[0] not in names:
                raise Invalid(f'"{name}" names "{clip(path[0])}", which is not a column')
    json_fields.distinct([index["name"] for index in table.indexes if index.get("name")], "the index")
    if len(table.primary_keys) > 1:
        raise Invalid("a table can have only one primary key")


def _field_flags(table: Table) -> dict[str, set[str]]:
    """The facts of a layout that DataHub keeps on each field."""
    return {
        "isPartOfKey": {path[0] for path in fields_named(table.primary_keys)},
        "isPartitioningKey": {path[0] for path in fields_named(table.partitioning)},
    }


def _write_layout(edit: Editor, urn: str, table: Table) -> None:
    layout = {name: part for name, part in table.layout.items() if part not in ([], NO_DISTRIBUTION)}
    edit.put(urn, _LAYOUT, layout or None)
