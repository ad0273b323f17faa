"""The timeseries points of a whole entity type: scrolling through them, and adding them up."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from litestar import get
from msgspec import Meta, Struct

from lakemark.api.call import Call, Reply, Text, reply
from lakemark.api.datahub.actions import Resource
from lakemark.api.datahub.envelopes import sent_metadata, value_of
from lakemark.api.datahub.filters import WireFilter, holds, read_filter, values_at
from lakemark.catalog.quality.timeseries import ALL_TIME, Points
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.queries import Condition, Filter
from lakemark.model.records import Change

analytics = Resource("/analytics")
_TIME = "timestampMillis"
_MILLIS = {"SECOND": 1000, "MINUTE": 60_000, "HOUR": 3_600_000, "DAY": 86_400_000, "WEEK": 604_800_000}
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_MONDAY = 4 * _MILLIS["DAY"]
_COLUMNS = Meta(max_length=limits.STATS_COLUMNS)


@get("/openapi/v2/timeseries/{kind:str}/{aspect:str}")
async def scroll(request: Call) -> Reply:
    count, with_metadata = request.number("count", 10, 1, limits.PAGE_SIZE), request.flag("systemMetadata")
    start, end = (
        request.number(n, at, *ALL_TIME) for n, at in zip(("startTimeMillis", "endTimeMillis"), ALL_TIME, strict=True)
    )
    before = end, ALL_TIME[1]
    if cursor := request.text("scrollId"):
        time, revision = (codec.integer(part, "scrollId", *ALL_TIME) for part in cursor.partition("_")[::2])
        before = min(before, (time, revision))

    def page(found: Iterator[Change]) -> Json:
        results, size, last = list[Json](), 0, ""
        for point in islice(found, count + 1):
            if len(results) == count or size > limits.LOG_PAGE_BYTES:
                return {"results": results, "scrollId": last}
            value = point.decoded()
            results.append({"urn": point.urn, _TIME: value[_TIME], "event": value_of(point)})
            results[-1] |= {"messageId": value["messageId"]} if "messageId" in value else {}
            results[-1] |= {"systemMetadata": sent_metadata(point)} if with_metadata else {}
            size, last = size + len(point.value or b""), f"{value[_TIME]}_{point.revision}"
        return {"results": results}

    which = Points(request.segment("kind"), request.segment("aspect"), None, start, before)
    return reply(await request.catalog.timeseries.scan(request.caller, which, page, count + 1))


class _Window(Struct):
    unit: Literal["SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"] = "DAY"
    multiple: Annotated[int, Meta(ge=1, le=2**31)] = 1

    def start_of(self, millis: int) -> int:
        """In UTC, with weeks that begin on Monday."""
        if self.unit in _MILLIS:
            offset = _FIRST_MONDAY if self.unit == "WEEK" else 0
            return millis - (millis - offset) % (_MILLIS[self.unit] * self.multiple)
        try:
            day = _EPOCH + timedelta(milliseconds=millis)
            months = (day.year - _EPOCH.year) * 12 + day.month - 1
            years, month = divmod(months - months % (_MONTHS[self.unit] * self.multiple), 12)
            return int(datetime(_EPOCH.year + years, month + 1, 1, tzinfo=UTC).timestamp()) * 1000
        except (OverflowError, ValueError):
            raise Invalid(f"the time {millis} is in no {self.unit.lower()} of the calendar") from None


class _Bucket(Struct, rename="camel"):
    key: Text
    type: Literal["DATE_GROUPING_BUCKET", "STRING_GROUPING_BUCKET"]
    time_window_size: _Window = msgspec.field(default_factory=_Window)

    def group_of(self, row: Json) -> int | str | None:
        value = _value(row, self.key)
        if value is None or self.type == "STRING_GROUPING_BUCKET":
            return None if value is None else _text(value)
        if type(value) is not int:
            raise Invalid(f"{clip(self.key)} is not a time")
        return self.time_window_size.start_of(value)


class _Metric(Struct, rename="camel"):
    field_path: Text
    aggregation_type: Literal["LATEST", "SUM", "CARDINALITY"]

    def added(self, total: Any, row: Json) -> Any:
        """Rows come newest first."""
        if (value := _value(row, self.field_path)) is None:
            return total
        if self.aggregation_type == "LATEST":
            return value if total is None else total
        if self.aggregation_type == "CARDINALITY":
            (total := total or set()).add(hash(_text(value)))
            return total
        if type(value) not in (int, float):
            raise Invalid(f"SUM needs numbers, and {clip(self.field_path)} is not one")
        return (total or 0) + value

    def result(self, total: Any) -> Any:
        if self.aggregation_type == "LATEST":
            return total
        return (total or 0) if self.aggregation_type == "SUM" else len(total or ())


class _Stats(Struct, rename="camel"):
    entity_name: str
    aspect_name: str
    metrics: Annotated[list[_Metric], _COLUMNS]
    buckets: Annotated[list[_Bucket], _COLUMNS] = []
    filter: WireFilter | None = None


def _value(row: Json, path: str) -> Any:
    found = values_at(row, path)
    return found if len(found) > 1 else next(iter(found), None)


def _text(value: Any) -> str:
    return "NULL" if value is None else value if isinstance(value, str) else codec.encode(value).decode()


def _rows(point: Change, paths: list[str]) -> list[Json]:
    """A path into a list, such as `fieldCounts.count`, makes a row of each of its entries."""
    value = {"urn": point.urn, **point.decoded()}
    heads = (path.partition(".")[0] for path in paths if "." in path)
    array = next((head for head in heads if isinstance(value.get(head), list)), None)
    return [value] if array is None else [{**value, array: entry} for entry in value[array]]


def _table(body: _Stats, filter_: Filter, found: Iterator[Change]) -> Json:
    paths = [bucket.key for bucket in body.buckets] + [metric.field_path for metric in body.metrics]
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for row in (row for point in found for row in _rows(point, paths) if holds(filter_, row)):
        if None not in (key := tuple(bucket.group_of(row) for bucket in body.buckets)):
            totals = groups.get(key) or [None] * len(body.metrics)
            groups[key] = [metric.added(total, row) for metric, total in zip(body.metrics, totals, strict=True)]
        if len(groups) > limits.PAGE_SIZE:
            raise TooLarge(f"there are more than {limits.PAGE_SIZE:,} groups; narrow the filter")
    rows = [[*key, *map(_Metric.result, body.metrics, groups[key])] for key in sorted(groups)]
    names = [f"{metric.aggregation_type.lower()}_{metric.field_path}" for metric in body.metrics]
    types = ({type(row[at]) for row in rows} for at in range(len(paths)))
    return {
        "columnNames": [bucket.key for bucket in body.buckets] + names,
        "columnTypes": ["double" if float in own else "long" if int in own else "string" for own in types],
        "rows": [list(map(_text, row)) for row in rows],
    }


def _urns_named(filter_: Filter) -> list[str] | None:
    """Those of the only entities that can match, if the filter says."""
    named = [
        [one.values for one in group if (one.field, one.condition, one.negated) == ("urn", Condition.EQUAL, False)]
        for group in filter_
    ]
    return [urn for own in named for urn in own[0]] if named and all(named) else None


@analytics.action("getTimeseriesStats")
async def stats(call: Call, body: _Stats) -> Json:
    filter_ = read_filter(body.filter)
    which = Points(body.entity_name, body.aspect_name, _urns_named(filter_))
    return {
        "entityName": body.entity_name,
        "aspectName": body.aspect_name,
        "aggregationSpecs": body.metrics,
        "groupingBuckets": body.buckets,
        "table": await call.catalog.timeseries.scan(call.caller, which, partial(_table, body, filter_)),
    }
