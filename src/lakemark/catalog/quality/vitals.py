"""How large a table is, and when it was last written."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.checks import parts_of, writers_of
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.health import Status
from lakemark.model.records import Node
from lakemark.model.twins import Role, role_of
from lakemark.store import aspects, check_results, points

PROFILE = "datasetProfile"
# A profile can be of one partition, or lack a count, so a few of the newest are tried.
_PROFILES_TRIED = 20
# These operations change a table's definition, or end it, and bring no new rows.
_NO_UPDATE = ("ALTER", "DROP")
_OPERATIONS_TRIED = 20


class Size(NamedTuple):
    rows: int | None
    bytes: int | None


def is_of_whole_table(profile: Json) -> bool:
    """A connector that profiles a sample still counts every row, and calls the sample a query."""
    return bool(profile.get("partitionSpec", {}).get("type") != "PARTITION")


def size_of(snapshot: Snapshot, table: Node) -> Size:
    """Each figure is from the newest profile that has it, or else from DataHub's `storageFeatures`."""
    own = [part for part in parts_of(snapshot, [table])[table.id] if part is table or role_of(part) is Role.DBT]
    profiles = [one for part in own for one in _newest(snapshot, part.id, PROFILE, _PROFILES_TRIED)]
    stated = [
        *sorted(filter(is_of_whole_table, profiles), key=lambda one: -one["timestampMillis"]),
        *snapshot.values(own, "storageFeatures").values(),
    ]
    return Size(
        *(next((v for one in stated if type(v := one.get(n)) is int), None) for n in ("rowCount", "sizeInBytes"))
    )


def last_updated(snapshot: Snapshot, tables: Collection[Node]) -> dict[int, int]:
    """By id, where anything says: the latest of its operations, its source's date, and its jobs' successful runs."""
    db, parts, writers = unfiltered(snapshot), parts_of(snapshot, tables), writers_of(snapshot, tables)
    ids = {part.id for own in parts.values() for part in own}
    runs = check_results.newest_runs(db, {*ids, *(job.id for own in writers.values() for job in own)}, Status.PASSING)
    shown = snapshot.authorizer.visible_ids([run.run for run in runs])
    times = [(run.job, run.time) for run in runs if run.run in shown]
    for id_, body in points.newest(db, ids, "operation"):
        operations = chain([codec.decode(body)], _newest(snapshot, id_, "operation", _OPERATIONS_TRIED))
        updates = (one["lastUpdatedTimestamp"] for one in operations if one["operationType"] not in _NO_UPDATE)
        times.append((id_, next(updates, 0)))
    for id_, held in aspects.of_nodes(db, ids, ("datasetProperties", "usageFeatures")).items():
        for value in (aspect.change.decoded() for aspect in held.values()):
            times.append((id_, value.get("lastModified", {}).get("time") or value.get("lastOperationTimestampMs", 0)))
    latest = dict(sorted(times))
    found = {id_: max(latest.get(one.id, 0) for one in (*own, *writers[id_])) for id_, own in parts.items()}
    return {id_: time for id_, time in found.items() if time > 0}


def _newest(snapshot: Snapshot, id_: int, aspect: str, limit: int) -> Iterator[Json]:
    """Not redacted: only figures about the whole table may be taken from them."""
    pages = points.newest_first(unfiltered(snapshot), id_, aspect, points.ALL_TIME, limit)
    yield from (point.decoded() for point in islice(chain.from_iterable(pages), limit))
