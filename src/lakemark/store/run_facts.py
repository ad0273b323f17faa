"""What retention has to know of runs, read for many at once."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from lakemark.model.health import JOB_RUN
from lakemark.model.records import EdgeKind, State
from lakemark.model.retention import CLOCK, RUN, RUN_KEY, STUB
from lakemark.store.database import Connection

_LINEAGE = f"({EdgeKind.FROM_TARGET}, {EdgeKind.TO_TARGET}, {EdgeKind.FROM_TWIN}, {EdgeKind.TO_TWIN})"
# (kind of edge, the other end).
Ends = set[tuple[int, int]]


class Activity(NamedTuple):
    # Of its last change.
    revision: int
    time: int
    # How many of its changes have not expired.
    changes: int


def activity(db: Connection, ids: Collection[int]) -> dict[int, Activity]:
    sql = "SELECT node, max(revision), max(time), count(*) FROM changes WHERE node IN ?list AND aspect <> ?"
    return {id_: Activity(*rest) for id_, *rest in db.rows(f"{sql} GROUP BY node", list(ids), STUB)}


def last_events(db: Connection, ids: Collection[int]) -> dict[int, int]:
    return dict(db.rows("SELECT node, max(time) FROM points WHERE node IN ?list GROUP BY node", list(ids)))


def reporters(db: Connection, ids: Collection[int]) -> set[tuple[int, str]]:
    """(run, actor) for whoever created a run or sent one of its events."""
    sql = "SELECT DISTINCT node, actor FROM changes WHERE node IN ?list AND aspect IN ?list"
    return set(db.rows(sql, list(ids), [RUN_KEY, JOB_RUN, CLOCK]))


def jobs(db: Connection, ids: Collection[int]) -> dict[int, int]:
    sql = "SELECT origin, target FROM edges WHERE origin IN ?list AND relationship = 'InstanceOf'"
    return dict(db.rows(sql, list(ids)))


def last_created(db: Connection, job: int) -> int | None:
    """Of a job's runs. Unlike `job_runs`, this knows those that have neither started nor ended."""
    where = f"target = ? AND role = {EdgeKind.PLAIN} AND relationship = 'InstanceOf'"
    run: int | None = db.value(f"SELECT source FROM edges WHERE {where} ORDER BY source DESC LIMIT 1", job)
    return run


def referred_to(db: Connection, ids: Collection[int]) -> set[int]:
    """Those that have grants, secrets or children, or are named other than as a run's parent or upstream."""
    named = "SELECT e.{0} FROM edges e CROSS JOIN nodes o WHERE e.{0} IN ?list AND o.id = e.origin AND o.id <> e.{0}"
    selects = [
        *(f"SELECT node FROM {table} WHERE node IN ?list" for table in ("grants", "secrets")),
        f"SELECT parent FROM nodes WHERE parent IN ?list AND state <> {State.HARD_DELETED}",
        named.format("source"),
        named.format("target") + f" AND (o.kind <> '{RUN}' OR e.role + 0 <> {EdgeKind.PLAIN})",
    ]
    return set(db.column(" UNION ALL ".join(selects), *[list(ids)] * len(selects)))


def lineage(db: Connection, ids: Collection[int]) -> dict[int, Ends]:
    """For the runs that are steps in the lineage themselves, as DataHub's `inputEdges` and `outputEdges` make them."""
    found = defaultdict(set)
    for id_, *end in db.many("source, role, target", f"edges WHERE source IN ?list AND role IN {_LINEAGE}", list(ids)):
        found[id_].add((end[0], end[1]))
    return dict(found)


def ever_in_lineage(db: Connection, ids: Collection[int]) -> set[int]:
    select = f"SELECT source FROM {{}} WHERE source IN ?list AND role IN {_LINEAGE}"
    return set(db.column(" UNION ".join(map(select.format, ("edges", "past_edges"))), list(ids), list(ids)))


def later_steps(db: Connection, run: int, end: tuple[int, int], limit: int) -> list[int]:
    """The live runs that were created next after one, share an edge's end with it, and have no block on any edge."""
    return db.column(
        "SELECT e.source FROM edges e CROSS JOIN nodes n WHERE e.role = ? AND e.target = ? AND e.source > ?"
        f" AND n.id = e.source AND n.kind || '' = '{RUN}' AND n.state = {State.LIVE}"
        f" AND NOT EXISTS (SELECT 1 FROM edges b WHERE b.source = n.id AND b.role = {EdgeKind.BLOCK})"
        f" AND NOT EXISTS (SELECT 1 FROM edges b WHERE b.target = n.id AND b.role = {EdgeKind.BLOCK})"
        " ORDER BY e.source LIMIT ?",
        *end,
        run,
        limit,
    )
