"""The aspects of a crawled schema or table: what the database says, over what is stored.

A crawl has no tags, terms or owners of its own, and never writes the aspects that hold people's edits.
"""

from collections.abc import Callable

from lakemark.catalog.ingestion.crawl.identity import RECORD, CrawlIdentity, Match
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.column_types import type_class
from lakemark.model.columns import SCHEMA, blank_schema
from lakemark.model.descriptions import homes_of
from lakemark.model.placement import INSTANCE, PLACEMENT
from lakemark.model.source_tables import SourceTable, ViewLineage

# Gives a stored aspect by name, and an empty value for an absent one.
Current = Callable[[str], Json]
_LINEAGE, _LOGIC = "upstreamLineage", "viewProperties"
# With the time in it, each crawl would be a change.
_NO_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}


def _compact(value: Json) -> Json:
    return {name: item for name, item in value.items() if item is not None}


def _description(comment: str | None, was_commented: bool, old: Json) -> Json:
    """A description goes with its comment only if a crawl brought it."""
    return {"description": comment or (None if was_commented else old.get("description"))}


def _common(
    identity: CrawlIdentity, match: Match, name: str, comment: str | None, type_: str, current: Current
) -> dict[str, Json]:
    base = homes_of(urns.kind_of(match.urn)).base
    described = _description(comment, current(RECORD).get("commented", False), current(base))
    wanted = {base: _compact({**current(base), "name": name, **described})}
    if type_ not in current("subTypes").get("typeNames", ()):
        wanted["subTypes"] = {"typeNames": [type_]}
    if not match.is_placed:
        wanted[INSTANCE] = identity.minter.platform_instance
    return wanted


def schema_aspects(identity: CrawlIdentity, name: str, comment: str | None, current: Current) -> dict[str, Json]:
    match = identity.matches[name,]
    type_ = "Database" if identity.minter.platform in ("mysql", "mariadb") else "Schema"
    wanted = _common(identity, match, name, comment, type_, current)
    # A connector would move it into a container for the database, and so change its name in Gravitino.
    if match.node is None and identity.minter.database:
        wanted[PLACEMENT] = {"parent": identity.system.urn}
    return wanted | {RECORD: _compact({"kind": "schema", "commented": bool(comment) or None})}


def dropped_columns(table: SourceTable, schema: Json) -> list[Json]:
    names = {column.name for column in table.columns}
    return [field for field in schema.get("fields", ()) if field["fieldPath"] not in names]


def table_aspects(identity: CrawlIdentity, table: SourceTable, current: Current, drop: bool) -> dict[str, Json]:
    """An empty value deletes its aspect. Without `drop`, columns that the table has lost stay."""
    match, is_view = identity.matches[table.key], table.kind != "table"
    wanted = _common(identity, match, table.name, table.comment, "View" if is_view else "Table", current)
    if not match.is_placed:
        wanted["container"] = {"container": identity.matches[table.schema,].urn}
    wanted[SCHEMA] = _schema(identity, table, current, drop)
    if is_view and table.definition:
        logic = {"materialized": table.kind != "view", "viewLogic": table.definition.strip(), "viewLanguage": "SQL"}
        wanted[_LOGIC] = logic
    if table.lineage is not None:
        wanted[_LINEAGE] = _lineage(identity, match.urn, table.lineage, current(_LINEAGE))
    elif not is_view and current(_LOGIC):
        wanted |= {_LOGIC: {}, _LINEAGE: _lineage(identity, match.urn, ViewLineage([], {}), current(_LINEAGE))}
    commented = [column.name for column in table.columns if column.comment]
    record = {"kind": table.kind, "commented": bool(table.comment) or None, "commentedColumns": commented or None}
    return wanted | {RECORD: _compact(record)}


def _schema(identity: CrawlIdentity, table: SourceTable, current: Current, drop: bool) -> Json:
    urn, old = identity.urn(table.key), current(SCHEMA)
    stored = {field["fieldPath"]: field for field in old.get("fields", ())}
    commented = set(current(RECORD).get("commentedColumns", ()))
    fields = []
    for column in table.columns:
        field = stored.get(column.name, {})
        found = {
            "fieldPath": column.name,
            "nativeDataType": column.native,
            "type": type_class(column.common),
            "nullable": column.nullable,
            "isPartOfKey": column.name in table.primary_key,
        }
        fields.append(_compact(field | found | _description(column.comment, column.name in commented, field)))
    keys = [
        {
            "name": key.name,
            "sourceFields": [urns.column(urn, name) for name in key.columns],
            "foreignDataset": identity.urn(key.target),
            "foreignFields": [urns.column(identity.urn(key.target), name) for name in key.target_columns],
        }
        for key in sorted(table.foreign_keys, key=lambda key: key.name)
    ]
    fields += [] if drop else dropped_columns(table, old)
    found = {"fields": fields, "primaryKeys": table.primary_key or None, "foreignKeys": keys or None}
    return _compact({**blank_schema(urn, identity.minter.platform_urn), **old, **found})


def _lineage(identity: CrawlIdentity, urn: str, traced: ViewLineage, old: Json) -> Json:
    """The edges of the type VIEW are the definition's. Others were added by somebody else, and stay."""
    tables = [identity.urn(key) for key in traced.tables]
    stored = {entry["dataset"]: entry for entry in old.get("upstreams", ())}
    others = {table: entry for table, entry in stored.items() if entry["type"] != "VIEW" and table not in tables}
    upstreams = [stored.get(table) or {"dataset": table, "type": "VIEW", "auditStamp": _NO_STAMP} for table in tables]
    defined = {*tables, *stored.keys() - others.keys()}
    # An entry whose ends are the same is kept as it is, with whatever a steward has noted on it.
    by_ends, kept = {}, []
    for entry in old.get("fineGrainedLineages", ()):
        sources = entry.get("upstreams", ())
        by_ends[frozenset(sources), *entry.get("downstreams", ())] = entry
        if not any((parts := urns.split_column(source)) and parts[0] in defined for source in sources):
            kept.append(entry)
    columns = []
    for name, found in traced.columns.items():
        sources, target = [urns.column(identity.urn(key), column) for key, column in found], urns.column(urn, name)
        new = {"upstreamType": "FIELD_SET", "upstreams": sources, "downstreamType": "FIELD", "downstreams": [target]}
        columns.append(by_ends.get((frozenset(sources), target), new))
    if not (upstreams or others or kept):
        return {}
    return _compact({**old, "upstreams": [*upstreams, *others.values()], "fineGrainedLineages": columns + kept or None})
