"""Retention's agenda: the series and runs to look at, each once the cutoff has passed its time.

It is filled by following the log, so no writer works for it, and a catalog without retention stores nothing.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lakemark.model import urns
from lakemark.model.retention import CLOCK, KINDS, RUN, RUN_KEY, STUB
from lakemark.store.database import Connection
from lakemark.store.tables import SqlTable

# The time of what has changed since it was last looked at.
AT_ONCE = -(2**63)
# That of a run which only another write can release.
NEVER = 2**63 - 1
_TABLE = SqlTable(
    "expiries", {"node": "bigint", "aspect": "text", "time": "bigint", "kept_for": "bigint"}, ("node", "aspect")
)
_ASPECTS = [aspect for aspects in KINDS.values() for aspect in aspects]
_EVENTS_OF_BATCH_RUN = 10
_RUN_URN = urns.make(RUN, "")


class Entry(NamedTuple):
    node: int
    aspect: str
    time: int = AT_ONCE
    # For a run that is kept until there is a newer one: the job or table that the newer one will name.
    kept_for: int | None = None


def position(db: Connection) -> int:
    return db.value("SELECT revision FROM expiry_position") or 0


def changed_between(db: Connection, after: int, last: int) -> list[Entry]:
    """The series and runs that a range of the log has changed, and the runs that those may have superseded."""
    is_run = f"substr(urn, 1, {len(_RUN_URN)}) = '{_RUN_URN}'"
    # A streaming run never ends, so its clock is a series of its own.
    is_of_whole_run = f"{is_run} AND NOT (aspect = '{CLOCK}' AND version > {_EVENTS_OF_BATCH_RUN})"
    changed = (
        f"SELECT DISTINCT node, CASE WHEN {is_of_whole_run} THEN '{RUN_KEY}' ELSE aspect END AS series FROM changes"
        f" WHERE revision > ? AND revision <= ? AND (aspect || '' IN ?list OR {is_run})"
    )
    found = [Entry(*row) for row in db.many("node, series", f"({changed}) AS changed", after, last, _ASPECTS)]
    if runs := [entry.node for entry in found if entry.aspect == RUN_KEY]:
        named = db.column("SELECT DISTINCT target FROM edges WHERE source IN ?list", runs)
        kept = db.column("SELECT node FROM expiries WHERE kept_for IN ?list AND kept_for IS NOT NULL", named)
        found += [Entry(id_, RUN_KEY) for id_ in set(kept).difference(runs)]
    return found


def advance(db: Connection, revision: int, found: Sequence[Entry]) -> None:
    put(db, found)
    furthest = max([revision, *db.column("DELETE FROM expiry_position RETURNING revision")])
    db.rows("INSERT INTO expiry_position (revision) VALUES (?)", furthest)


def put(db: Connection, entries: Sequence[Entry]) -> None:
    db.insert(_TABLE, entries, replace=True)


def forget(db: Connection, aspect: str, ids: Collection[int]) -> None:
    if ids:
        db.rows("DELETE FROM expiries WHERE node IN ?list AND aspect || '' = ?", list(ids), aspect)


def due(db: Connection, after: Entry, cutoff: int, limit: int) -> list[Entry]:
    """Those of one aspect, in order."""
    rows = db.rows(
        "SELECT node, aspect, time FROM expiries WHERE aspect = ? AND (time, node) > (?, ?) AND time < ?"
        " ORDER BY time, node LIMIT ?",
        after.aspect,
        after.time,
        after.node,
        cutoff,
        limit,
    )
    return [Entry(*row) for row in rows]


def first_point_from(db: Connection, node: int, aspect: str, time: int) -> int | None:
    sql = "SELECT time FROM points WHERE node = ? AND aspect = ? AND time >= ? ORDER BY time LIMIT 1"
    found: int | None = db.value(sql, node, aspect, time)
    return found


def first_change_after(db: Connection, node: int, aspect: str, revision: int) -> int | None:
    """Its time."""
    # "+ 0" keeps the planner from walking the rest of the log in order.
    first = "SELECT min(revision + 0) FROM changes WHERE node = ? AND aspect = ? AND revision + 0 > ?"
    sql = f"SELECT time FROM changes WHERE revision = ({first})"
    found: int | None = db.value(sql, node, aspect, revision)
    return found


def superseded(db: Connection, node: int, aspect: str, last: int) -> list[int]:
    """Oldest first: the changes to a series that were replaced or deleted by a revision, and those deletions."""
    source = "changes WHERE node = ? AND aspect = ? AND revision + 0 <= ?"
    rows = db.many("revision, previous, CASE WHEN length(value) IS NULL THEN 1 ELSE 0 END", source, node, aspect, last)
    replaced = {previous for _, previous, _ in rows}
    return sorted(revision for revision, _, is_deletion in rows if is_deletion or revision in replaced)


def with_earlier(db: Connection, revisions: set[int]) -> set[int]:
    """Some changes, what they replaced, and so on."""
    found, level = set(revisions), revisions
    while level:
        level = set(db.column("SELECT previous FROM changes WHERE revision IN ?list", list(level))) - {None}
        found |= level
    return found


def changed_since(db: Connection, ids: Collection[int], aspect: str, revision: int) -> dict[int, bool]:
    """For those of the nodes whose series has changed: whether anything in it was replaced or deleted."""
    rows = db.rows(
        "SELECT node, max(coalesce(previous, 0)) FROM changes WHERE revision > ? AND node + 0 IN ?list"
        " AND aspect || '' = ? GROUP BY node",
        revision,
        list(ids),
        aspect,
    )
    return {node: bool(previous) for node, previous in rows}


def is_expired(db: Connection, urn: str) -> bool:
    """Whether a run has expired, and has not been written again."""
    has = "EXISTS (SELECT 1 FROM {} t WHERE t.node = n.id AND t.aspect = ?)"
    sql = f"SELECT 1 FROM nodes n WHERE n.urn = ? AND NOT {has.format('aspects')} AND {has.format('changes')}"
    return bool(db.rows(sql, urn, RUN_KEY, STUB))
