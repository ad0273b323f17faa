"""Which of a series expires. A series is one aspect of one entity."""

from collections.abc import Hashable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lakemark.catalog.quality.series import DAY
from lakemark.catalog.quality.usage import STATISTICS, SUMMED_DAYS
from lakemark.catalog.quality.vitals import NO_UPDATE
from lakemark.model.records import Change, now_millis
from lakemark.store import expiries, points
from lakemark.store.database import Connection

_FIRST_PAGE = 4


class Cutoff(NamedTuple):
    time: int
    # The last revision before that time.
    revision: int
    # Changes after this revision stay for now, as a follower has yet to read them.
    followed: int
    # Whether a run that has not ended stays while its events are still coming in.
    is_patient: bool


class Verdict(NamedTuple):
    # Revisions, each with its time if it is a point that is still there.
    expired: dict[int, int]
    # What the cutoff has to pass before there can be more. None if that takes another write.
    next: int | None


class _Scope(Struct, frozen=True, rename="camel"):
    type: str = "PARTITION"
    partition: str = "FULL_TABLE_SNAPSHOT"


class _Granularity(Struct, frozen=True):
    unit: str = "DAY"
    multiple: int = 1


class _Point(Struct, rename="camel"):
    """Of any of the aspects."""

    timestamp_millis: int
    partition_spec: _Scope = _Scope()
    event_granularity: _Granularity = _Granularity()
    row_count: int | None = None
    size_in_bytes: int | None = None
    field_profiles: list[msgspec.Raw] = []
    total_sql_queries: int | None = None
    operation_type: str | None = None
    result: msgspec.Raw = msgspec.Raw()


_decode = msgspec.json.Decoder(_Point).decode


def _figures(point: _Point) -> set[Hashable]:
    """What a point can be the newest of. Readers take each figure from the newest point that has it."""
    has = {
        "anything": True,
        "rows": point.row_count is not None,
        "size": point.size_in_bytes is not None,
        "columns": point.field_profiles,
        "queries": point.total_sql_queries is not None,
        "update": point.operation_type not in (None, *NO_UPDATE),
        "result": point.result,
    }
    # A sample is called a query, with a text that can differ each time, and counts as the whole table.
    partition = point.partition_spec.partition if point.partition_spec.type == "PARTITION" else _Scope().partition
    return {(partition, point.event_granularity, name) for name, is_there in has.items() if is_there}


def _newest_first(db: Connection, node: int, aspect: str, first: int, last: int) -> Iterator[Change]:
    return chain.from_iterable(points.newest_first(db, node, aspect, (first, last), _FIRST_PAGE))


def judge(db: Connection, node: int, aspect: str, cutoff: Cutoff) -> Verdict:
    old = _old_points(db, node, aspect, cutoff.time)
    ready, last = [one for one in old if one.revision <= cutoff.followed], min(cutoff.revision, cutoff.followed)
    replaced = expiries.with_earlier(db, {one.previous for one in ready if one.previous})
    expired = dict.fromkeys([*expiries.superseded(db, node, aspect, last), *replaced], points.ALL_TIME[0])
    times = [
        expiries.first_point_from(db, node, aspect, cutoff.time),
        expiries.first_change_after(db, node, aspect, last),
        expiries.AT_ONCE if len(ready) < len(old) else None,
    ]
    expired |= {one.revision: one.time for one in ready}
    return Verdict(expired, min((time for time in times if time is not None), default=None))


class _Old(NamedTuple):
    revision: int
    previous: int | None
    time: int


def _old_points(db: Connection, node: int, aspect: str, before: int) -> list[_Old]:
    """Those from before a time that are not the newest of anything."""
    start, end = points.ALL_TIME[0], now_millis() + DAY
    if aspect == STATISTICS:
        before = min(before, _summed_from(db, node, end))
    old, newest = [], dict[Hashable, int]()
    for change in _newest_first(db, node, aspect, start, before - 1):
        point = _decode(change.value or b"")
        old.append(_Old(change.revision, change.previous, point.timestamp_millis))
        for figure in _figures(point):
            newest.setdefault(figure, change.revision)
    # A point that is dated far ahead is a mistake, and supersedes nothing.
    later = _newest_first(db, node, aspect, before, end)
    while newest and (change_after := next(later, None)):
        for figure in _figures(_decode(change_after.value or b"")):
            newest.pop(figure, None)
    kept = set(newest.values())
    return [one for one in old if one.revision not in kept]


def _summed_from(db: Connection, node: int, end: int) -> int:
    """A table's number of queries is the sum of the days that end with its newest count, however old that is."""
    read = (_decode(change.value or b"") for change in _newest_first(db, node, STATISTICS, 0, end))
    newest = next((point.timestamp_millis for point in read if point.total_sql_queries is not None), None)
    return end if newest is None else (newest // DAY - SUMMED_DAYS + 1) * DAY
