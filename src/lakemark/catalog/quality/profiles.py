"""What a table's profiles say: its rows over time, and each column's nulls, distinct values and range."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from lakemark.catalog.access.redaction import redacted
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.series import DAY, selves_of, unredacted_points
from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key
from lakemark.model.records import Change, Node

PROFILE = "datasetProfile"
_WHOLE = "FULL_TABLE_SNAPSHOT"


class _Scope(Struct):
    partition: str = _WHOLE
    type: str = "PARTITION"


class Totals(Struct, rename="camel"):
    """A profile, with its columns left undecoded."""

    timestamp_millis: int
    row_count: int | None = None
    size_in_bytes: int | None = None
    partition_spec: _Scope = msgspec.field(default_factory=_Scope)
    field_profiles: list[Raw] = []

    @property
    def is_of_whole_table(self) -> bool:
        """A connector that profiles a sample still counts every row, and calls the sample a query."""
        return self.partition_spec.type != "PARTITION" or self.partition_spec.partition == _WHOLE


class Profile(NamedTuple):
    totals: Totals
    # Not redacted.
    point: Change


class ColumnStatistics(NamedTuple):
    nulls: int | None
    # From 0 to 1.
    null_share: float | None
    distinct: int | None
    lowest: str | None
    highest: str | None


class Statistics(NamedTuple):
    time: int
    is_of_sample: bool
    # By the id of each column.
    columns: dict[int, ColumnStatistics]


def profiles_of(snapshot: Snapshot, table: Node, limit: int = limits.CHART_POINTS) -> list[Profile]:
    """Those of the whole table, newest first. That is judged before redaction, which can drop a partition's name."""
    read = (
        point for part in selves_of(snapshot, table) for point in unredacted_points(snapshot, part.id, PROFILE, limit)
    )
    found = (Profile(msgspec.json.decode(point.value or b"", type=Totals), point) for point in read)
    return sorted((one for one in found if one.totals.is_of_whole_table), key=lambda one: -one.totals.timestamp_millis)


def rows_by_day(profiles: list[Profile]) -> list[tuple[int, int]]:
    """(start of a day, its last count), oldest first."""
    counted = (one.totals for one in reversed(profiles))
    days = {one.timestamp_millis // DAY: one.row_count for one in counted if one.row_count is not None}
    last = max(days, default=0)
    return [(day * DAY, rows) for day, rows in days.items() if day > last - limits.CHART_DAYS]


def statistics_of(
    snapshot: Snapshot, table: Node, profiles: list[Profile], columns: Iterable[Node]
) -> Statistics | None:
    """From the newest profile that has columns. None if it says nothing of these."""
    if (newest := next((one for one in profiles if one.totals.field_profiles), None)) is None:
        return None
    body = newest.point.value
    # A twin's profile obeys the table's rules too.
    for id_ in {newest.point.node, table.id}:
        body = redacted(snapshot.authorizer, snapshot.registry, [(id_, PROFILE, body)])[0]
    entries = codec.decode(body).get("fieldProfiles", ()) if body else ()
    by_path = {entry["fieldPath"]: entry for entry in entries}
    by_key = {column_key(path): entry for path, entry in by_path.items()}
    paths = {node.id: urns.unescape((urns.split_column(node.urn) or ("", ""))[1]) for node in columns}
    matched = {id_: by_path.get(path) or by_key.get(column_key(path)) for id_, path in paths.items()}
    totals = newest.totals
    is_of_sample = totals.partition_spec.type == "QUERY"
    found = {id_: _column(one, None if is_of_sample else totals.row_count) for id_, one in matched.items() if one}
    found = {id_: one for id_, one in found.items() if any(value is not None for value in one)}
    return Statistics(totals.timestamp_millis, is_of_sample, found) if found else None


def _column(entry: Json, rows: int | None) -> ColumnStatistics:
    nulls, share = entry.get("nullCount"), entry.get("nullProportion")
    if not isinstance(share, int | float):
        share = nulls / rows if nulls is not None and rows else None
    return ColumnStatistics(nulls, share, entry.get("uniqueCount"), entry.get("min"), entry.get("max"))
