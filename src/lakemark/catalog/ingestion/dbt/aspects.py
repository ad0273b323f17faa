"""What a project says of each entity. An empty value withdraws what it said before."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lakemark.catalog.governance.attachments import TAGS
from lakemark.catalog.governance.owners import OWNERSHIP
from lakemark.catalog.ingestion.dbt.lineage import Traced
from lakemark.formats.dbt import Column, Described, Exposure, Table
from lakemark.formats.dbt_checks import Check, Outcome
from lakemark.model import urns
from lakemark.model.codec import Json, compact
from lakemark.model.column_types import common_name, type_class
from lakemark.model.columns import SCHEMA, blank_schema
from lakemark.model.health import ASSERTION, ASSERTION_RUN
from lakemark.model.lineage import DETAILS, LINEAGE, NO_STAMP, QueryLineage, lineage_aspects
from lakemark.model.minting import guid
from lakemark.model.placement import INSTANCE
from lakemark.model.twins import DBT_PLATFORM

# On all that a project has described, so that its next load knows what to withdraw.
RECORD = "dbtRecord"
PROPERTIES, LOGIC = "datasetProperties", "viewProperties"
LIVE = {"status": {"removed": False}}


class Vocabulary(NamedTuple):
    """Turns the names of tags and owners into values."""

    tag_urn: Callable[[str], str]
    owner_urn: Callable[[str], str]

    def tags(self, names: Iterable[str]) -> Json:
        return compact({"tags": [{"tag": urn} for urn in sorted(set(map(self.tag_urn, names)))]})

    def labels(self, described: Sequence[Described]) -> dict[str, Json]:
        owners = dict.fromkeys(self.owner_urn(name) for one in described for name in one.owners)
        return {
            TAGS: self.tags(name for one in described for name in one.tags),
            OWNERSHIP: compact({"owners": [{"owner": urn, "type": "TECHNICAL_OWNER"} for urn in owners]}),
        }


def table_statements(
    tables: Sequence[Table], traced: Traced, platform: str, vocabulary: Vocabulary, said_logic: Json
) -> dict[str, Json]:
    """A model and any number of sources can be one table. The model comes first."""
    table, description = tables[0], next(filter(None, (one.description for one in tables)), None)
    properties = {"name": table.path[-1], "description": description, "customProperties": table.properties}
    logic = {"materialized": table.materialized != "view", "viewLanguage": table.language.upper()}
    is_same_code = said_logic.get("viewLogic") == table.code
    compiled = table.compiled or (said_logic.get("formattedViewLogic") if is_same_code else None)
    fields = _fields([column for one in tables for column in one.documented], traced, vocabulary)
    return {
        PROPERTIES: compact(properties),
        "subTypes": {"typeNames": ["View" if table.is_view else "Table"]} if table.is_built else {},
        SCHEMA: {**blank_schema(traced.urn, platform), "fields": fields} if fields else {},
        LOGIC: compact({**logic, "viewLogic": table.code, "formattedViewLogic": compiled}) if table.code else {},
        **lineage_aspects(traced.urn, traced.lineage, str, "VIEW" if table.is_view else "TRANSFORMED"),
        **vocabulary.labels(tables),
        **LIVE,
        RECORD: compact(
            {"id": table.id, "built": table.is_built, "allColumns": traced.is_whole and not traced.is_borrowed}
        ),
    }


def _fields(documented: Sequence[Column], traced: Traced, vocabulary: Vocabulary) -> list[Json]:
    by_name: dict[str, list[Column]] = {name: [] for name in traced.columns}
    for column in documented:
        by_name.get(column.name, by_name.get(traced.spellings.get(column.name.lower(), ""), [])).append(column)

    def described(name: str) -> Json:
        tags = [*traced.tags.get(name, ()), *(tag for column in by_name[name] for tag in column.tags)]
        description = next(filter(None, (column.description for column in by_name[name])), None)
        return compact({"nullable": True, "description": description, TAGS: vocabulary.tags(tags)})

    return [field | described(field["fieldPath"]) for field in bare_fields(traced)]


def bare_fields(traced: Traced) -> list[Json]:
    return [
        {"fieldPath": name, "nativeDataType": native, "type": type_class(common_name(native))}
        for name, native in traced.columns.items()
    ]


def lineage_in(lineage: Json, details: Json) -> QueryLineage | None:
    """Reads back what `table_statements` said."""

    def column(urn: str) -> tuple[str, str]:
        table, name = urns.split_column(urn) or (urn, "")
        return table, urns.unescape(name)

    edges = lineage.get("fineGrainedLineages", ())
    found = QueryLineage(
        [one["dataset"] for one in lineage.get("upstreams", ())],
        {column(edge["downstreams"][0])[1]: frozenset(map(column, edge["upstreams"])) for edge in edges},
        frozenset(column(one["upstream"]) for one in details.get("indirect", ())),
        {one["fieldPath"]: one["reason"] for one in details.get("untraced", ())},
    )
    return found if lineage else None


def table_points(table: Table, catalog_time: int | None) -> dict[str, Json]:
    points: dict[str, Json] = {}
    if table.written and not table.is_view:
        times = {"timestampMillis": table.written, "lastUpdatedTimestamp": table.written}
        points["operation"] = {**times, "operationType": "UPDATE"}
    if catalog_time and (size := compact({"rowCount": table.rows, "sizeInBytes": table.size})):
        points["datasetProfile"] = {"timestampMillis": catalog_time, **size}
    return points


def container_statements(name: str, type_: str) -> dict[str, Json]:
    return {"containerProperties": {"name": name}, "subTypes": {"typeNames": [type_]}, **LIVE, RECORD: {"id": name}}


def check_urn(check: Check, instance: str | None) -> str:
    """The one that DataHub's dbt connector gives it, so that both write one assertion."""
    upstream = check.subject if check.has_others else None
    key = {"platform": "dbt", "name": check.id, "instance": instance, "on_dbt_upstream": upstream}
    return urns.make("assertion", guid(compact(key)))


def check_statements(check: Check, traced: Traced) -> dict[str, Json]:
    """A test's column can also be an expression."""
    name = check.column and (
        check.column if check.column in traced.columns else traced.spellings.get(check.column.lower())
    )
    column = {"field": (urn := urns.column(traced.urn, name)), "fields": [urn]} if name else {}
    info = {
        "type": "CUSTOM",
        "entityUrn": traced.urn,
        "description": check.name,
        "customProperties": {"dbt_unique_id": check.id.removesuffix("_freshness" * (check.kind == "freshness"))},
        "customAssertion": compact({"type": check.kind, "entity": traced.urn, "logic": check.sql, **column}),
    }
    return {ASSERTION: info, INSTANCE: {"platform": DBT_PLATFORM}, **LIVE, RECORD: {"id": check.id}}


def check_points(outcome: Outcome, urn: str, table: str) -> dict[str, Json]:
    native = {"status": outcome.status, "failures": outcome.failures, "message": outcome.message}
    result: Json = {"type": outcome.type, "nativeResults": {k: str(v) for k, v in compact(native).items()}}
    if outcome.type == "ERROR":
        result["error"] = {"type": "SOURCE_QUERY_FAILED", "properties": {"message": outcome.message}}
    event = {"timestampMillis": outcome.time, "runId": outcome.run, "status": "COMPLETE", "result": result}
    return {ASSERTION_RUN: {**event, "assertionUrn": urn, "asserteeUrn": table}}


def exposure_urn(exposure: Exposure, instance: str | None) -> str:
    """As DataHub's dbt connector spells it."""
    return urns.make("dashboard", "dbt", urns.escape(".".join(filter(None, (instance, exposure.id)))))


def exposure_statements(exposure: Exposure, tables: Iterable[str], vocabulary: Vocabulary) -> dict[str, Json]:
    info = {
        "title": exposure.name,
        "description": exposure.description,
        "customProperties": exposure.properties,
        "datasets": sorted(set(tables)),
        "lastModified": {"created": NO_STAMP, "lastModified": NO_STAMP},
        **compact({"externalUrl": exposure.url, "dashboardUrl": exposure.url}),
    }
    return {
        "dashboardInfo": info,
        "subTypes": {"typeNames": ["ML Model" if exposure.type == "ml" else exposure.type.title()]},
        **vocabulary.labels([exposure]),
        **LIVE,
        RECORD: {"id": exposure.id},
    }


def removal(record: Json) -> dict[str, Json]:
    """For what only this project has described. It keeps its words and its tags, and so its protection."""
    gone: dict[str, Json] = {"status": {"removed": True}, RECORD: {**record, "removed": True}}
    return gone | {LINEAGE: {}, DETAILS: {}}
