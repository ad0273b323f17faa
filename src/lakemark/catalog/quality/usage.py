"""How much a table is queried."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.checks import parts_of
from lakemark.catalog.quality.series import DAY, selves_of, unredacted_points
from lakemark.model import limits
from lakemark.model.health import UNIT_SECONDS
from lakemark.model.records import Node, now_millis
from lakemark.store import aspects, points

STATISTICS, _FEATURES = "datasetUsageStatistics", "usageFeatures"
_COUNTS = ("usageCountLast30Days", "queryCountLast30Days")
SUMMED_DAYS = 30


class _Length(Struct):
    unit: str = "DAY"
    multiple: int = 1


class _Bucket(Struct, rename="camel"):
    timestamp_millis: int
    event_granularity: _Length = msgspec.field(default_factory=_Length)
    total_sql_queries: int | None = None

    @property
    def length(self) -> int:
        return UNIT_SECONDS.get(self.event_granularity.unit, 1) * max(self.event_granularity.multiple, 1) * 1000

    @property
    def end(self) -> int:
        return self.timestamp_millis + self.length


class Usage(NamedTuple):
    queries: int
    # The first and the last day that `queries` covers. None for a source's own sum of 30 days, which has no date.
    period: tuple[int, int] | None
    # (start, queries), oldest first, and how many days each of them covers.
    history: list[tuple[int, int]]
    days_each: int = 1


def usage_of(snapshot: Snapshot, table: Node) -> Usage | None:
    """The sum is of the 30 days that end with the newest bucket, however old that is.

    A table and its dbt twin count the same queries, so only the first that has any figures is read.
    """
    selves = selves_of(snapshot, table)
    for part in selves:
        read = unredacted_points(snapshot, part.id, STATISTICS, span=(0, now_millis() + DAY))
        buckets = [_bucket(point.value) for point in read]
        if counted := [one for one in buckets if one.total_sql_queries is not None]:
            return _summed(counted)
    features = snapshot.values(selves, _FEATURES)
    stated = (features.get((part.id, _FEATURES), {}).get(name) for part in selves for name in _COUNTS)
    return next((Usage(count, None, []) for count in stated if type(count) is int), None)


def recently_queried(snapshot: Snapshot, groups: Iterable[Sequence[Node]], days: int) -> dict[int, bool]:
    """By id, for the tables that have any figures.

    The days end with the newest figure in a table's group, as a source that has stopped reporting says nothing of use.
    """
    db, found = unfiltered(snapshot), dict[int, bool]()
    for tables in groups:
        parts = parts_of(snapshot, tables)
        table_of = {one.id: id_ for id_, own in parts.items() for one in own}
        newest = {id_: _bucket(body) for id_, body in points.newest(db, table_of, STATISTICS)}
        since = min(max([0, *(one.end for one in newest.values())]), now_millis()) - days * DAY
        for id_, last in newest.items():
            # Read only if the newest has no queries. A month's bucket can begin that long before it counts.
            span = (since - UNIT_SECONDS["MONTH"] * 1000, last.timestamp_millis)
            older = (_bucket(point.value) for point in unredacted_points(snapshot, id_, STATISTICS, span=span))
            for one in (one for one in chain([last], older) if one.total_sql_queries is not None):
                found[table_of[id_]] = found.get(table_of[id_], False) or (
                    one.end > since and (one.total_sql_queries or 0) > 0
                )
                if found[table_of[id_]] or one.end <= since:
                    break
        for id_, held in sorted(aspects.of_nodes(db, table_of, [_FEATURES]).items()):
            stated = map(held[_FEATURES].change.decoded().get, _COUNTS)
            if counts := [count for count in stated if type(count) is int]:
                found.setdefault(table_of[id_], counts[0] > 0)
    return found


def _bucket(body: bytes | None) -> _Bucket:
    return msgspec.json.decode(body or b"", type=_Bucket)


def _summed(buckets: list[_Bucket]) -> Usage:
    """They come newest first. Hourly and daily buckets of one day count the same queries, so the larger sum stands."""
    days_each = max(buckets[0].length // DAY, 1)
    distinct = {(one.timestamp_millis, one.length): one.total_sql_queries or 0 for one in reversed(buckets)}
    sums = Counter[tuple[int, int]]()
    for (start, length), queries in distinct.items():
        if max(length // DAY, 1) == days_each:
            sums[start // DAY, length] += max(queries, 0)
    days: dict[int, int] = {}
    for (day, _), queries in sorted(sums.items()):
        days[day] = max(days.get(day, 0), queries)
    end = max(days) + days_each
    summed = [day for day in days if day >= end - max(SUMMED_DAYS, days_each)]
    history = [(day * DAY, queries) for day, queries in days.items() if day >= end - limits.CHART_DAYS]
    return Usage(sum(days[day] for day in summed), (summed[0] * DAY, (end - 1) * DAY), history, days_each)
