"""Tables are datasets. Every ingested dataset is one, whatever its source calls it."""

from collections.abc import Sequence
from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino.columns import ColumnRequest, column_document
from lakemark.api.gravitino.kinds import Asset, CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle, document
from lakemark.api.gravitino.scopes import LEVELS, Scope
from lakemark.api.gravitino.table_updates import TABLE_UPDATES
from lakemark.catalog.assets import by_path, tables, views
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import expressions
from lakemark.model.bodies import each_read_with, read_with
from lakemark.model.codec import Json
from lakemark.model.records import Node, Stored

# Gravitino's client refuses a table with no columns.
PLACEHOLDER = {
    "name": "_no_columns",
    "type": "string",
    "comment": "A placeholder: no columns are known for this table.",
    "nullable": True,
    "autoIncrement": False,
}


class TableRequest(CreateRequest):
    columns: Sequence[ColumnRequest] = ()
    partitioning: Annotated[Sequence[Json], each_read_with(expressions.read_partitioning)] = ()
    distribution: Annotated[Json | None, read_with(expressions.read_distribution)] = None
    sort_orders: Annotated[Sequence[Json], each_read_with(expressions.read_sort_order)] = ()
    indexes: Annotated[Sequence[Json], each_read_with(expressions.read_index)] = ()


class Tables(Asset[TableRequest]):
    word, plural, catalog_type, telling_aspect = "table", "tables", "relational", views.DEFINITION
    request, aspects, updates = TableRequest, tables.ASPECTS, TABLE_UPDATES

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        return self.telling_aspect not in stored.aspects

    def own_part(self, scope: Scope, stored: Stored) -> tables.Table:
        return tables.table_of(scope.snapshot, stored)

    def details(self, scope: Scope, stored: Stored) -> Json:
        table = self.own_part(scope, stored)
        return {"columns": [column_document(column) for column in table.columns] or [PLACEHOLDER], **table.layout}

    def create(self, scope: Scope, request: TableRequest) -> None:
        table = tables.Table(
            [one.column() for one in request.columns],
            list(request.partitioning),
            request.distribution or expressions.NO_DISTRIBUTION,
            list(request.sort_orders),
            list(request.indexes),
        )
        tables.create(scope.transaction, scope.place, request.new_object(), table)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: tables.Table) -> None:
        tables.alter(scope.transaction, scope.place, node, wanted, own)


_KIND = Tables()
TABLES = Lifecycle(_KIND)


async def load_table(call: Call) -> Json:
    metalake, catalog, schema, name = map(call.segment, (*LEVELS, "table"))

    def directly(snapshot: Snapshot) -> Json | None:
        if (found := by_path.table_at(snapshot, [metalake, catalog, *schema.split(":"), name])) is None:
            return None
        scope = Scope(call, snapshot, [metalake, catalog, schema], [one.node for one in found.above], found.above[1])
        is_table = _KIND.claims(found.table, scope.place.settings.get("type"))
        return {"table": document(_KIND, scope, name, found.table)} if is_table else None

    return await call.catalog.lookup(call.caller, directly) or await TABLES.load(call)


ROUTES = TABLES.routes(load_table)
