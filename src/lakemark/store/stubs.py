"""Giving back the space of what has expired. A change shrinks to a *stub*, so that revisions still have no gaps.

A stub has a revision, a time and a node. To blank the value, as a purge does, would not do: the URN, aspect and writer
of a run's changes take more room than their values, and a deletion for each would add as much again.
"""

from collections.abc import Collection, Iterator

from lakemark.model.records import BLANK, Transition
from lakemark.model.retention import CLOCK, RUN_KEY, STUB
from lakemark.store import log, nodes
from lakemark.store.database import Connection
from lakemark.store.tables import SqlTable

_STUBS = SqlTable(
    "changes",
    dict.fromkeys(("revision", "node", "time", "version"), "bigint")
    | {"urn": "text", "aspect": "text", "actor": "text", "value": "bytea"},
)
_CHANGES_AT_ONCE = 2_000


def in_parts(db: Connection, revisions: list[int]) -> Iterator[list[int]]:
    """Oldest first, as many as one short transaction can take."""
    ordered = sorted(revisions)
    for start in range(0, len(ordered), _CHANGES_AT_ONCE):
        sql = f"SELECT c.revision, {log.SIZE} FROM changes c WHERE c.revision IN ?list ORDER BY c.revision"
        yield from log.pages(db.rows(sql, ordered[start : start + _CHANGES_AT_ONCE]))


def _stub(db: Connection, condition: str, *params: object) -> None:
    if rows := sorted(map(tuple, db.many("revision, node, time", f"changes WHERE {condition}", *params))):
        # SQLite joins the pages that a DELETE leaves nearly empty, but not those that an UPDATE does.
        db.rows("DELETE FROM changes WHERE revision IN ?list", [row[0] for row in rows])
        db.insert(_STUBS, [(*row, 0, "", STUB, "", BLANK) for row in rows])


def expire_series(db: Connection, aspect: str, ids: Collection[int], revisions: list[int], latest: int) -> int:
    """Some changes to an aspect of some nodes, each with or after all that it replaced. Gives the number of points.

    `latest` is the time of the newest of those, which spares reading the rest of a long series.
    """
    chosen = "revision IN ?list AND node + 0 IN ?list AND aspect || '' = ?"
    sql = "DELETE FROM points WHERE node IN ?list AND aspect = ? AND time <= ? AND revision IN ?list RETURNING 1"
    gone = db.rows(sql, list(ids), aspect, latest, revisions)
    _stub(db, chosen, revisions, list(ids), aspect)
    if aspect == CLOCK:
        oldest = "SELECT min(c.revision) FROM changes c WHERE c.node = aspects.node AND c.aspect = aspects.aspect"
        db.rows(
            f"UPDATE aspects SET created = ({oldest}) WHERE node IN ?list AND aspect = ? AND created + 0 IN ?list",
            list(ids),
            aspect,
            revisions,
        )
    return len(gone)


def strip_runs(db: Connection, ids: Collection[int], with_lineage: Collection[int]) -> None:
    """Take away what a commit need not see in order to delete the runs, so that it logs no deletion for it.

    The edges of the runs `with_lineage` are left to the commit, as tags flow along them.
    """
    db.rows("DELETE FROM edges WHERE origin IN ?list", [id_ for id_ in ids if id_ not in with_lineage])
    for table in ("points", "statements", "sightings"):
        db.rows(f"DELETE FROM {table} WHERE node IN ?list", list(ids))
    states_edges = "EXISTS (SELECT 1 FROM edges e WHERE e.origin = aspects.node AND e.aspect = aspects.aspect)"
    db.rows(f"DELETE FROM aspects WHERE node IN ?list AND aspect <> ? AND NOT {states_edges}", list(ids), RUN_KEY)


def expire_runs(db: Connection, ids: Collection[int], with_lineage: Collection[int]) -> None:
    """Of each deleted run, leave its node and the deletion of its key.

    By those an index drops it however far behind it is, and a late event knows it. The runs `with_lineage` keep
    their place in the past graph, so that the past lineage of tables reads as it did.
    """
    sql = "SELECT max(revision) FROM changes WHERE node IN ?list AND aspect = ? GROUP BY node"
    deletions = db.column(sql, list(ids), RUN_KEY)
    others = "node IN ?list AND aspect <> ? AND NOT (revision + 0 IN ?list)"
    _stub(db, others, list(ids), STUB, deletions)
    plain = [id_ for id_ in ids if id_ not in with_lineage]
    db.rows("DELETE FROM past_edges WHERE source IN ?list AND origin = source", plain)
    # The node reads as deleted at every revision that could name it.
    first = "SELECT min(p.since) FROM past_nodes p WHERE p.id = nodes.id"
    db.rows(f"UPDATE nodes SET since = coalesce(({first}), since) WHERE id IN ?list", plain)
    db.rows("DELETE FROM past_nodes WHERE id IN ?list", plain)


def name(db: Connection, found: list[Transition]) -> None:
    """Give the stubs among some changes the URNs of their nodes."""
    changes = [one.change for one in found if one.change.aspect == STUB]
    known = nodes.by_ids(db, {change.node for change in changes})
    for change in changes:
        change.urn = known[change.node].urn
