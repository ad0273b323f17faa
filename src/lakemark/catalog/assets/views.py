"""Views are datasets. The first representation's SQL is DataHub's `viewLogic`."""

from functools import partial
from typing import Annotated

import msgspec
from msgspec import Struct, structs

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.columns import Column, check_columns, columns_of, write_columns
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import bodies, json_fields
from lakemark.model.bodies import Body, Text, one_of
from lakemark.model.columns import EDITS, SCHEMA
from lakemark.model.errors import Invalid
from lakemark.model.records import Node, Stored

LOGIC, DEFINITION = "viewProperties", "viewDefinition"
# What `view_of` reads.
ASPECTS = (SCHEMA, EDITS, LOGIC, DEFINITION)


class Representation(Body):
    type: Annotated[str, one_of("sql")]
    dialect: Text
    sql: Text


class Query(Struct):
    # The first is the one that other doors show, and that they may have written.
    dialect: str
    sql: str
    others: list[Representation]
    default_catalog: str | None
    default_schema: str | None


class View(Struct):
    columns: list[Column]
    query: Query


def has_sql(stored: Stored) -> bool:
    return bool(stored.value(LOGIC).get("viewLogic", "").strip())


def view_of(snapshot: Snapshot, place: Place, stored: Stored) -> View:
    definition = stored.value(DEFINITION)
    query = Query(
        definition.get("dialect", place.minter.platform),
        stored.value(LOGIC)["viewLogic"],
        json_fields.each_readable(partial(bodies.parse, shape=Representation), definition.get("otherRepresentations")),
        definition.get("defaultCatalog"),
        definition.get("defaultSchema"),
    )
    return View(columns_of(snapshot, stored), query)


@operation
def create(edit: Editor, place: Place, new: NewObject, view: View) -> None:
    check_columns(place, [], view.columns)
    _check_query(view.query)
    urn = lifecycle.create_asset(edit, place, new, "View")
    write_columns(edit, place, urn, [], view.columns, {})
    _write_query(edit, urn, view.query)


@operation
def alter(edit: Editor, place: Place, node: Node, wanted: Alteration, view: View) -> None:
    """A column of the same name is the same column, and keeps its tags."""
    old = view_of(edit, place, edit.load_one(node, *ASPECTS))
    paths = {column.name: column.path for column in old.columns}
    columns = [structs.replace(column, path=paths.get(column.name)) for column in view.columns]
    check_columns(place, old.columns, columns)
    lifecycle.alter_asset(edit, place, node, wanted, "View")
    write_columns(edit, place, node.urn, old.columns, columns, {})
    if view.query != old.query:
        _check_query(view.query)
        _write_query(edit, node.urn, view.query)


def _check_query(query: Query) -> None:
    json_fields.distinct([query.dialect, *(one.dialect for one in query.others)], "the dialect")
    if not query.sql.strip():
        raise Invalid("a view needs SQL")


def _write_query(edit: Editor, urn: str, query: Query) -> None:
    materialized = edit.current(urn, LOGIC).get("materialized", False)
    edit.put(urn, LOGIC, {"materialized": materialized, "viewLanguage": "SQL", "viewLogic": query.sql})
    definition = {
        "dialect": query.dialect,
        "otherRepresentations": msgspec.to_builtins(query.others),
        "defaultCatalog": query.default_catalog,
        "defaultSchema": query.default_schema,
    }
    edit.put(urn, DEFINITION, json_fields.compact(definition))
