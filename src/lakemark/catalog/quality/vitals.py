"""How large a table is, and when it was last written."""

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.checks import parts_of, writers_of
from lakemark.catalog.quality.profiles import Profile, profiles_of
from lakemark.catalog.quality.series import selves_of, unredacted_points
from lakemark.model import codec
from lakemark.model.health import Status
from lakemark.model.records import Node
from lakemark.store import aspects, check_results, points

# A profile can be of one partition, or lack a count, so a few of the newest are tried.
_PROFILES_TRIED = 20
# These operations change a table's definition, or end it, and bring no new rows.
NO_UPDATE = ("ALTER", "DROP")
_OPERATIONS_TRIED = 20


class Size(NamedTuple):
    rows: int | None
    bytes: int | None


def size_of(snapshot: Snapshot, table: Node, profiles: list[Profile] | None = None) -> Size:
    """Each figure is from the newest profile that has it, or else from DataHub's `storageFeatures`."""
    profiles = profiles_of(snapshot, table, _PROFILES_TRIED) if profiles is None else profiles
    features = snapshot.values(selves_of(snapshot, table), "storageFeatures").values()
    stated = [
        *((one.totals.row_count, one.totals.size_in_bytes) for one in profiles),
        *((one.get("rowCount"), one.get("sizeInBytes")) for one in features),
    ]
    return Size(*(next((pair[n] for pair in stated if type(pair[n]) is int), None) for n in (0, 1)))


def last_updated(snapshot: Snapshot, tables: Collection[Node]) -> dict[int, int]:
    """By id, where anything says: the latest of its operations, its source's date, and its jobs' successful runs."""
    db, parts, writers = unfiltered(snapshot), parts_of(snapshot, tables), writers_of(snapshot, tables)
    ids = {part.id for own in parts.values() for part in own}
    runs = check_results.newest_runs(db, {*ids, *(job.id for own in writers.values() for job in own)}, Status.PASSING)
    shown = snapshot.authorizer.visible_ids([run.run for run in runs])
    times = [(run.job, run.time) for run in runs if run.run in shown]
    for id_, body in points.newest(db, ids, "operation"):
        older = unredacted_points(snapshot, id_, "operation", _OPERATIONS_TRIED)
        operations = chain([codec.decode(body)], (point.decoded() for point in older))
        updates = (one["lastUpdatedTimestamp"] for one in operations if one["operationType"] not in NO_UPDATE)
        times.append((id_, next(updates, 0)))
    for id_, held in aspects.of_nodes(db, ids, ("datasetProperties", "usageFeatures")).items():
        for value in (aspect.change.decoded() for aspect in held.values()):
            times.append((id_, value.get("lastModified", {}).get("time") or value.get("lastOperationTimestampMs", 0)))
    latest = dict(sorted(times))
    found = {id_: max(latest.get(one.id, 0) for one in (*own, *writers[id_])) for id_, own in parts.items()}
    return {id_: time for id_, time in found.items() if time > 0}
