"""What a crawl says of a schema or a table. It has no tags, terms or owners to state."""

from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.column_types import type_class
from lakemark.model.columns import SCHEMA, blank_schema
from lakemark.model.lineage import DETAILS, LINEAGE, lineage_aspects
from lakemark.model.placement import INSTANCE
from lakemark.model.records import now_millis
from lakemark.model.source_tables import SourceTable

LOGIC = "viewProperties"
_COMMENTED = ("fieldPath", "type", "nativeDataType", "description")


def _compact(value: Json) -> Json:
    return {name: item for name, item in value.items() if item is not None}


def _common(identity: CrawlIdentity, type_: str) -> dict[str, Json]:
    return {
        "subTypes": {"typeNames": [type_]},
        INSTANCE: identity.minter.platform_instance,
        "status": {"removed": False},
    }


def schema_statements(identity: CrawlIdentity, name: str, comment: str | None) -> dict[str, Json]:
    type_ = identity.connector.schema_type
    return {"containerProperties": _compact({"name": name, "description": comment or None}), **_common(identity, type_)}


def table_statements(identity: CrawlIdentity, table: SourceTable) -> dict[str, Json]:
    """An empty value withdraws one. The lineage of a view whose definition cannot be read stays as it was."""
    is_view = table.kind != "table"
    stated = {
        "datasetProperties": _compact({"name": table.name, "description": table.comment or None}),
        **_common(identity, "View" if is_view else "Table"),
        "container": {"container": identity.matches[table.schema,].urn},
        SCHEMA: _schema(identity, table),
    }
    if not is_view:
        return stated | {LOGIC: {}, LINEAGE: {}, DETAILS: {}}
    if table.definition:
        logic = {"materialized": table.kind != "view", "viewLogic": table.definition.strip(), "viewLanguage": "SQL"}
        stated[LOGIC] = logic
    if table.lineage is not None:
        stated |= lineage_aspects(identity.urn(table.key), table.lineage, identity.urn, "VIEW")
    return stated


def table_record(table: SourceTable) -> Json:
    ids = [column.id for column in table.columns]
    known = {"tableId": table.id, "columnIds": ids if table.id and None not in ids else None}
    return _compact({"kind": table.kind, **known, "rows": table.rows, "bytes": table.size, "written": table.written})


def new_points(table: SourceTable, record: Json) -> dict[str, Json]:
    """For the figures that differ from those in the last crawl's record."""
    points, common = dict[str, Json](), {"timestampMillis": now_millis(), "messageId": "crawl"}
    figures = _compact({"rowCount": table.rows, "sizeInBytes": table.size})
    if figures and (table.rows, table.size) != (record.get("rows"), record.get("bytes")):
        points["datasetProfile"] = {**common, **figures, "columnCount": len(table.columns)}
    if table.written is not None and table.written != record.get("written"):
        points["operation"] = {**common, "operationType": "UNKNOWN", "lastUpdatedTimestamp": table.written}
    return points


def column_renames(table: SourceTable, record: Json, said: Json) -> dict[str, str] | None:
    """Given the last crawl's record and schema. None if the database cannot tell."""
    ids, paths = record.get("columnIds", ()), [field["fieldPath"] for field in said.get("fields", ())]
    if table.id is None or table.id != record.get("tableId") or len(ids) != len(paths):
        return None
    before, names = dict(zip(ids, paths, strict=True)), {column.name for column in table.columns}
    moved = {before[column.id]: column.name for column in table.columns if column.id in before}
    return {old: new for old, new in moved.items() if old not in names and new not in paths}


def own_part(aspect: str, value: Json, record: Json) -> Json:
    """Of a value whose source was not recorded, what an earlier crawl's record shows to have been that crawl's."""
    if not (value and record):
        return {}
    if aspect == SCHEMA:
        commented = (field for field in value["fields"] if field["fieldPath"] in record.get("commentedColumns", ()))
        return {"fields": [{name: field[name] for name in _COMMENTED if name in field} for field in commented]}
    if aspect == LINEAGE and record["kind"] != "table":
        own = [entry for entry in value["upstreams"] if entry["type"] == "VIEW"]
        tables = {entry["dataset"] for entry in own}
        columns = [
            entry
            for entry in value.get("fineGrainedLineages", ())
            if any((parts := urns.split_column(one)) and parts[0] in tables for one in entry.get("upstreams", ()))
        ]
        return {"upstreams": own, "fineGrainedLineages": columns}
    if aspect == LOGIC:
        return value
    return {"description": value["description"]} if record.get("commented") and "description" in value else {}


def _schema(identity: CrawlIdentity, table: SourceTable) -> Json:
    urn = identity.urn(table.key)
    fields = [
        {
            "fieldPath": column.name,
            "nativeDataType": column.native,
            "type": type_class(column.common),
            "nullable": column.nullable,
            "isPartOfKey": column.name in table.primary_key,
            **({"description": column.comment} if column.comment else {}),
        }
        for column in table.columns
    ]
    keys = [
        {
            "name": key.name,
            "sourceFields": [urns.column(urn, name) for name in key.columns],
            "foreignDataset": identity.urn(key.target),
            "foreignFields": [urns.column(identity.urn(key.target), name) for name in key.target_columns],
        }
        for key in sorted(table.foreign_keys, key=lambda key: key.name)
    ]
    platform = urns.make("dataPlatform", table.names[0].platform if table.names else identity.minter.platform)
    found = {"fields": fields, "primaryKeys": table.primary_key or None, "foreignKeys": keys or None}
    return _compact({**blank_schema(urn, platform), **found})
