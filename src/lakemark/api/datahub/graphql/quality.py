"""Assertions that outside tools report, and their runs."""

from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.health import health
from lakemark.api.datahub.graphql.listing import page_of, referring
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import as_map, mutation, resource
from lakemark.api.datahub.graphql.timeseries import points
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.quality import assertions
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.health import ASSERTION, ASSERTION_RUN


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
        | {"nativeParameters": as_map(given.get("nativeParameters"))},
    )
    return assertions.define(transaction, given.get("urn"), assertion)


def _report_result(transaction: Transaction, given: Json) -> None:
    sent, error = given["result"], given["result"].get("error") or {}
    result = assertions.Result(
        type=sent["type"],
        time=sent.get("timestampMillis"),
        severity=sent.get("severity"),
        external_url=sent.get("externalUrl"),
        properties=as_map(sent.get("properties")),
        error_type=error.get("type"),
        error_message=error.get("message"),
    )
    assertions.report(transaction, transaction.named(given["urn"], "assertion"), result)


async def _run_events(context: Context, source: Ref, **given: Any) -> Json:
    events = await points(ASSERTION_RUN, context, source, **given)
    results = [event.get("result", {}).get("type") for event in events]
    counts = {"failed": "FAILURE", "succeeded": "SUCCESS", "errored": "ERROR"}
    return {"total": len(events), **{name: results.count(type_) for name, type_ in counts.items()}, "runEvents": events}


async def _assertions(context: Context, source: Ref, **given: Any) -> Json:
    removed = bool(given.get("includeSoftDeleted"))
    found = await referring(context, source.urn, ["Asserts"], "assertion", ASSERTION, removed)
    return page_of("assertions", list(found), given, 200)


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
    "Dataset.assertions": _assertions,
    "DataJob.assertions": _assertions,
    "Assertion.runEvents": _run_events,
    "AssertionDefinition.field": lambda context, source: _asserted(source.get("field")),
    "AssertionDefinition.fields": lambda context, source: [
        *map(_asserted, source.get("schema", source).get("fields", ()))
    ],
}
