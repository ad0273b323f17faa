"""Reading aspects. `aspects` points at the log entry that holds each current value."""

from collections import defaultdict
from collections.abc import Collection

from lakemark.model.errors import Expired, clip
from lakemark.model.records import Aspect, Change
from lakemark.store.database import Connection, Row
from lakemark.store.log import SIZE, changes_of
from lakemark.store.tables import CHANGE_COLUMNS, prefixed

_CHANGE = prefixed("c", CHANGE_COLUMNS)
# Given a join on the URN instead, PostgreSQL may start from every value of the aspect until it has statistics.
_ID_OF_URN = "(SELECT id FROM nodes WHERE urn = ?)"
_CURRENT = (
    f"SELECT {_CHANGE}, first.time, first.actor, s.time, s.run FROM aspects a"
    " JOIN changes c ON c.revision = a.revision JOIN changes first ON first.revision = a.created"
    " LEFT JOIN sightings s ON s.node = a.node AND s.aspect = a.aspect AND s.revision = a.revision"
    " WHERE a.node IN ?list"
)


def of_nodes(
    db: Connection, nodes: Collection[int], names: Collection[str] | None = None, at: int | None = None
) -> dict[int, dict[str, Aspect]]:
    """Versioned aspects by node and name: all or the named ones, now or as of a revision."""
    found: dict[int, dict[str, Aspect]] = defaultdict(dict)
    if not nodes or (names is not None and not names):
        return found
    only, params = ("", []) if names is None else (" AND a.aspect IN ?list", [list(names)])
    if at is None:
        held = list(map(_aspect, db.rows(_CURRENT + only, list(nodes), *params)))
    else:
        # Version 0 marks deletions and timeseries points.
        rows = db.rows(
            f"SELECT {_CHANGE} FROM changes c WHERE c.version > 0 AND c.revision IN"
            f" (SELECT max(a.revision) FROM changes a WHERE a.node IN ?list{only} AND a.revision <= ?"
            " GROUP BY a.node, a.aspect)",
            list(nodes),
            *params,
            at,
        )
        held = [Aspect(_kept(change), change.time, change.actor) for change in changes_of(db, rows)]
    for aspect in held:
        found[aspect.change.node][aspect.change.aspect] = aspect
    return found


def sizes(db: Connection, nodes: Collection[int], at: int | None = None) -> dict[int, int]:
    """By node, the bytes of its aspects, now or as of a revision."""
    if at is None:
        source = "aspects a JOIN changes c ON c.revision = a.revision WHERE a.node IN ?list"
        rows = db.rows(f"SELECT a.node, sum({SIZE}) FROM {source} GROUP BY a.node", list(nodes))
    else:
        newest = "SELECT max(revision) FROM changes WHERE node IN ?list AND revision + 0 <= ? GROUP BY node, aspect"
        sql = f"SELECT c.node, sum({SIZE}) FROM changes c WHERE c.revision IN ({newest}) GROUP BY c.node"
        rows = db.rows(sql, list(nodes), at)
    return defaultdict(int, rows)


def values_of(db: Connection, nodes: Collection[int]) -> list[tuple[int, str, bytes]]:
    """(node, aspect, value) for every current aspect."""
    return db.rows(
        "SELECT a.node, a.aspect, c.value FROM aspects a JOIN changes c ON c.revision = a.revision"
        " WHERE a.node IN ?list",
        list(nodes),
    )


def current_value(db: Connection, urn: str, name: str) -> bytes | None:
    value: bytes | None = db.value(
        "SELECT c.value FROM aspects a JOIN changes c ON c.revision = a.revision"
        f" WHERE a.node = {_ID_OF_URN} AND a.aspect = ?",
        urn,
        name,
    )
    return value


def placed_value(db: Connection, urn: str, name: str) -> Row | None:
    """(id, parent, kind, current value)."""
    rows = db.rows(
        "SELECT n.id, n.parent, n.kind, c.value FROM nodes n JOIN aspects a ON a.node = n.id"
        f" JOIN changes c ON c.revision = a.revision WHERE n.id = {_ID_OF_URN} AND a.aspect = ?",
        urn,
        name,
    )
    return rows[0] if rows else None


def version(db: Connection, current: Aspect, number: int) -> Aspect | None:
    """A version of an aspect, counted from 1 since it was last created."""
    if not 0 < number <= current.change.version:
        return None
    rows = db.rows(
        f"SELECT {CHANGE_COLUMNS} FROM changes WHERE node = ? AND aspect = ? AND version = ?"
        " ORDER BY revision DESC LIMIT 1",
        current.change.node,
        current.change.aspect,
        number,
    )
    if not rows:
        raise Expired(f"version {number} of {current.change.aspect} of {clip(current.change.urn)} has expired")
    return Aspect(_kept(changes_of(db, rows)[0]), current.created_time, current.created_actor)


def holders(db: Connection, name: str) -> list[int]:
    """The nodes that have an aspect. No index leads with the name, so this reads every row."""
    return db.column("SELECT node FROM aspects WHERE aspect = ?", name)


def all_values(db: Connection, name: str) -> list[tuple[str, bytes]]:
    """(URN, value) for every entity that has an aspect."""
    return db.rows(
        "SELECT n.urn, c.value FROM aspects a JOIN changes c ON c.revision = a.revision JOIN nodes n ON n.id = a.node"
        " WHERE a.aspect = ?",
        name,
    )


def count(db: Connection, name: str, urn_like: str) -> int:
    total: int = db.value(
        "SELECT count(*) FROM aspects a JOIN nodes n ON n.id = a.node WHERE a.aspect = ?"
        " AND n.urn LIKE ? ESCAPE '\x01'",
        name,
        urn_like,
    )
    return total


def _aspect(row: Row) -> Aspect:
    return Aspect(_kept(Change(*row[:-4])), *row[-4:])


def _kept(change: Change) -> Change:
    if change.is_purged:
        raise Expired(f"version {change.version} of {change.aspect} of {clip(change.urn)} was purged")
    return change
