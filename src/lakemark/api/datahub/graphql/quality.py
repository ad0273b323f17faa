"""Assertions that outside tools report, their runs, and an entity's incidents."""

import uuid
from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.lineage import related
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import existing, mutation
from lakemark.api.datahub.graphql.searching import number
from lakemark.catalog.core.editor import Editor
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound, clip

_INFO, _RUN = "assertionInfo", "assertionRunEvent"
_PRIORITIES = dict(enumerate(("CRITICAL", "HIGH", "MEDIUM", "LOW")))


def _without_nulls(value: Any) -> Any:
    return {k: _without_nulls(v) for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def _as_map(entries: list[Json] | None) -> Json | None:
    return {entry["key"]: entry.get("value") or "" for entry in entries} if entries else None


def _upsert_assertion(edit: Editor, given: Json) -> str:
    urn, subject = given.get("urn") or urns.make("assertion", str(uuid.uuid4())), existing(edit, given["entityUrn"]).urn
    name = given["platform"].get("name")
    platform = given["platform"].get("urn") or (name and urns.make("dataPlatform", urns.escape(name)))
    if not platform or edit.registry.entity_of(platform).name != "dataPlatform":
        raise Invalid("the assertion's platform needs a name, or the URN of a dataPlatform")
    columns = [urns.column(subject, path) for path in given.get("fieldPaths") or [given.get("fieldPath")] if path]
    copied = ("type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    custom = {
        **{field: given.get(field) for field in copied},
        **({"field": columns[0], "fields": columns} if columns else {}),
        "entity": subject,
        "nativeParameters": _as_map(given.get("nativeParameters")),
    }
    info = {
        "type": "CUSTOM",
        "entityUrn": subject,
        "customAssertion": custom,
        "description": given["description"],
        "externalUrl": given.get("externalUrl"),
        "source": edit.current(urn, _INFO).get("source") or {"type": "EXTERNAL", "created": edit.stamp},
    }
    edit.put(urn, _INFO, _without_nulls(info))
    edit.put(urn, "dataPlatformInstance", {"platform": platform})
    return urn


def _report_result(edit: Editor, given: Json) -> None:
    urn, result = existing(edit, given["urn"], "assertion").urn, given["result"]
    info = edit.current(urn, _INFO)
    definitions = (one for name, one in info.items() if name.endswith("Assertion"))
    subject = info.get("entityUrn") or next((one.get("entity") or one.get("dataset") for one in definitions), None)
    if subject is None:
        raise NotFound(f"{clip(urn)} does not say which entity it is about")
    time, error = result.get("timestampMillis") or edit.stamp["time"], result.get("error")
    outcome = {
        **{field: result.get(field) for field in ("type", "severity", "externalUrl")},
        "nativeResults": _as_map(result.get("properties")),
        "error": error and {"type": error["type"], "properties": {"message": error.get("message")}},
    }
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": outcome}
    edit.put(urn, _RUN, _without_nulls({**event, "assertionUrn": urn, "asserteeUrn": subject}))


async def _run_events(context: Context, source: Ref, **given: Any) -> Json:
    async with context.meter.turn():
        points = await context.catalog.timeseries.newest(context.caller, source.urn, _RUN, number(given, "limit", 100))
    events = [point.decoded() for point in points]
    results = [event.get("result", {}).get("type") for event in events]
    counts = {"failed": results.count("FAILURE"), "succeeded": results.count("SUCCESS")}
    return {"total": len(events), **counts, "runEvents": events}


async def _health(context: Context, source: Ref) -> list[Json] | None:
    """From the incidents themselves: nothing here maintains DataHub's `incidentsSummary` aspect."""
    incidents = [one["entity"] for one in await related(context, source.urn, "INCOMING", ["IncidentOn"])]
    await context.entities.many(incidents)
    states = {urn: info["status"]["state"] for urn in incidents if (info := context.part(urn, "incidentInfo"))}
    if not states:
        return None
    active = [urn for urn, state in states.items() if state == "ACTIVE"]
    message = f"{len(active)} active incident{'s' * (len(active) != 1)}"
    return [{"type": "INCIDENTS", "status": "FAIL" if active else "PASS", "message": message, "causes": active}]


async def _priority(context: Context, source: Ref) -> str | None:
    return _PRIORITIES.get((await context.aspect(source.urn, "incidentInfo")).get("priority", -1))


def _asserted(field: Any) -> Any:
    """An assertion names a column by its URN, or describes it."""
    if not isinstance(field, str):
        return field
    column = urns.split_column(field)
    return {"urn": field, "path": column and urns.unescape(column[1])}


QUALITY: Resolvers = {
    "Mutation.upsertCustomAssertion": mutation(_upsert_assertion),
    "Mutation.reportAssertionResult": mutation(_report_result),
    "Entity.health": _health,
    "Incident.priority": _priority,
    "Assertion.runEvents": _run_events,
    "AssertionDefinition.field": lambda context, source: _asserted(source.get("field")),
    "AssertionDefinition.fields": lambda context, source: [
        *map(_asserted, source.get("schema", source).get("fields", ()))
    ],
}
