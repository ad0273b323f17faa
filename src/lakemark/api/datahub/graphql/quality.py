"""Assertions that outside tools report, their runs, and incidents."""

from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.health import health
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, resource
from lakemark.api.datahub.graphql.searching import number
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.quality import assertions
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.health import ASSERTION_RUN

_PRIORITIES = dict(enumerate(("CRITICAL", "HIGH", "MEDIUM", "LOW")))


def _as_map(entries: list[Json] | None) -> Json | None:
    return {entry["key"]: entry.get("value") or "" for entry in entries} if entries else None


def _upsert_assertion(transaction: Transaction, given: Json) -> str:
    subject, name = resource(transaction, given["entityUrn"]), given["platform"].get("name")
    platform = given["platform"].get("urn") or (name and urns.make("dataPlatform", urns.escape(name)))
    if not platform:
        raise Invalid("the assertion's platform needs a name, or the URN of a dataPlatform")
    copied = ("type", "logic", "scope", "aggregation", "operator", "parameters", "nativeType")
    assertion = assertions.CustomAssertion(
        subject=subject,
        platform=platform,
        description=given["description"],
        field_paths=[path for path in given.get("fieldPaths") or [given.get("fieldPath")] if path],
        external_url=given.get("externalUrl"),
        details={field: given.get(field) for field in copied}
        | {"nativeParameters": _as_map(given.get("nativeParameters"))},
    )
    return assertions.define(transaction, given.get("urn"), assertion)


def _report_result(transaction: Transaction, given: Json) -> None:
    sent, error = given["result"], given["result"].get("error") or {}
    result = assertions.Result(
        type=sent["type"],
        time=sent.get("timestampMillis"),
        severity=sent.get("severity"),
        external_url=sent.get("externalUrl"),
        properties=_as_map(sent.get("properties")),
        error_type=error.get("type"),
        error_message=error.get("message"),
    )
    assertions.report(transaction, transaction.named(given["urn"], "assertion"), result)


async def _run_events(context: Context, source: Ref, **given: Any) -> Json:
    async with context.meter.turn():
        points = await context.catalog.timeseries.newest(
            context.caller, source.urn, ASSERTION_RUN, number(given, "limit", 100)
        )
    events = [point.decoded() for point in points]
    results = [event.get("result", {}).get("type") for event in events]
    counts = {"failed": results.count("FAILURE"), "succeeded": results.count("SUCCESS")}
    return {"total": len(events), **counts, "runEvents": events}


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
    "Entity.health": health,
    "Incident.priority": _priority,
    "Assertion.runEvents": _run_events,
    "AssertionDefinition.field": lambda context, source: _asserted(source.get("field")),
    "AssertionDefinition.fields": lambda context, source: [
        *map(_asserted, source.get("schema", source).get("fields", ()))
    ],
}
