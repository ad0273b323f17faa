"""A dataset's profiles, operations and usage, and the runs of jobs."""

from collections import Counter
from functools import partial
from typing import Any

from lakemark.api.datahub.filters import holds
from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.listing import newest_first, page_of, referring
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import as_map, mutation, resource
from lakemark.api.datahub.graphql.searching import filter_in, number
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.quality import operations
from lakemark.catalog.quality.series import DAY
from lakemark.catalog.quality.timeseries import ALL_TIME
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.health import UNIT_SECONDS
from lakemark.model.records import Change, now_millis

_WHOLE_TABLE = {"type": "FULL_TABLE", "partition": "FULL_TABLE_SNAPSHOT"}
_RANGE_DAYS = {"DAY": 1, "WEEK": 7, "MONTH": 31, "QUARTER": 92, "HALF_YEAR": 183, "YEAR": 366}
_RUN, _RUN_INFO = "dataProcessInstance", "dataProcessInstanceProperties"
_TOP_USERS = 5
_NO_RUN = (None, "no-run-id-provided")


def _point(change: Change) -> Json:
    point = {"partitionSpec": _WHOLE_TABLE, **change.decoded()}
    return {**point, "partition": point["partitionSpec"]["partition"]}


async def points(aspect: str, context: Context, source: Ref, **given: Any) -> list[Json]:
    """Newest first."""
    start, end = given.get("startTimeMillis"), given.get("endTimeMillis")
    span = (ALL_TIME[0] if start is None else start, ALL_TIME[1] if end is None else end)
    filter_ = filter_in(context, {"filters": (given.get("filter") or {}).get("and")})
    wanted = (lambda change: holds(filter_, _point(change))) if filter_ else None
    async with context.meter.turn():
        limit = number(given, "limit", 100)
        found = await context.catalog.timeseries.newest(context.caller, source.urn, aspect, limit, span, wanted)
        context.meter.bytes += sum(len(change.value or b"") for change in found)
    return [_point(change) for change in found]


def _report_operation(transaction: Transaction, given: Json) -> None:
    done = operations.Operation(
        type=given["operationType"],
        source=given["sourceType"],
        custom_type=given.get("customOperationType"),
        time=given.get("timestampMillis"),
        partition=given.get("partition"),
        rows=given.get("numAffectedRows"),
        properties=as_map(given.get("customProperties")),
    )
    operations.report(transaction, resource(transaction, given["urn"], "dataset"), done)


async def _usage(context: Context, source: Ref, **given: Any) -> Json:
    """Daily buckets only, as others count the same queries again. A range takes in the whole of its first day."""
    start, days = given.get("startTimeMillis"), _RANGE_DAYS.get(given.get("range") or "MONTH")
    if start is None and days:
        start = (now_millis() // DAY - days) * DAY
    found = await points("datasetUsageStatistics", context, source, startTimeMillis=start, limit=limits.PAGE_SIZE)
    daily = (one for one in reversed(found) if one.get("eventGranularity", {}).get("unit", "DAY") == "DAY")
    buckets = {one["timestampMillis"]: one for one in daily}
    return {
        "buckets": [
            {"bucket": at, "duration": "DAY", "resource": source.urn, "metrics": b} for at, b in buckets.items()
        ],
        "aggregations": _totals(list(buckets.values())),
    }


def _totals(buckets: list[Json]) -> Json:
    def summed(array: str, key: str) -> list[Json]:
        counts, entries = Counter[str](), {}
        for entry in (entry for bucket in buckets for entry in bucket.get(array, ())):
            counts[entry[key]] += entry["count"]
            entries[entry[key]] = entry
        return [{**entries[name], "count": count} for name, count in counts.most_common()]

    users, queries = summed("userCounts", "user"), [b["totalSqlQueries"] for b in buckets if "totalSqlQueries" in b]
    return {
        "uniqueUserCount": len(users),
        "totalSqlQueries": sum(queries) if queries else None,
        "userCounts": users,
        "fieldCounts": summed("fieldCounts", "fieldPath"),
    }


async def _summary(context: Context, source: Ref) -> Json:
    totals = (await _usage(context, source))["aggregations"]
    return {**totals, "topUsers": [one["user"] for one in totals["userCounts"][:_TOP_USERS]]}


async def _runs(context: Context, source: Ref, direction: str | None = None, **given: Any) -> Json:
    """Of a job; or, with a direction, those that read a dataset (INCOMING) or wrote it."""
    verb = {None: "InstanceOf", "INCOMING": "Consumes", "OUTGOING": "Produces"}[direction]
    found = await referring(context, source.urn, [verb, f"DataProcessInstance{verb}"], _RUN, _RUN_INFO)
    return page_of("runs", newest_first(found), given)


def _duration(context: Context, window: Json) -> int:
    length = window["length"]
    return UNIT_SECONDS.get(length["unit"], 1) * int(length.get("multiple", 1)) * 1000


async def _last_ingested(context: Context, source: Ref) -> int | None:
    entity = await context.entities.get(source.urn)
    stored = entity.aspects.values() if entity else ()
    sent = [(one.change.run, one.change.time) for one in stored] + [(one.seen_run, one.seen_time) for one in stored]
    return max((time for run, time in sent if time and run not in _NO_RUN), default=None)


TIMESERIES: Resolvers = {
    "Mutation.reportOperation": mutation(_report_operation),
    "Dataset.datasetProfiles": partial(points, "datasetProfile"),
    "Dataset.operations": partial(points, operations.OPERATION),
    "Dataset.usageStats": _usage,
    "Dataset.statsSummary": _summary,
    "Dataset.runs": _runs,
    "DataJob.runs": _runs,
    "DataFlow.runs": _runs,
    "DataProcessInstance.state": partial(points, "dataProcessInstanceRunEvent"),
    "TimeWindow.durationMillis": _duration,
    "Entity.lastIngested": _last_ingested,
}
