"""Reading timeseries aspects. `points` has a row for each point that is kept; the log holds its value."""

from collections.abc import Collection, Iterator
from itertools import groupby

from lakemark.model.records import Change
from lakemark.store import log
from lakemark.store.database import Connection

ALL_TIME = (-(2**63), 2**63 - 1)


def newest_first(db: Connection, node: int, aspect: str, span: tuple[int, int], page: int) -> Iterator[list[Change]]:
    """In pages, the first of at most `page` points."""
    before = (span[1], ALL_TIME[1])
    while True:
        rows = db.rows(
            f"SELECT p.revision, {log.SIZE}, p.time FROM points p JOIN changes c ON c.revision = p.revision"
            " WHERE p.node = ? AND p.aspect = ? AND p.time >= ? AND (p.time, p.revision) <= (?, ?)"
            " ORDER BY p.time DESC, p.revision DESC LIMIT ?",
            node,
            aspect,
            span[0],
            *before,
            page,
        )
        for revisions in log.pages(row[:2] for row in rows):
            found = log.by_revisions(db, revisions)
            yield [found[revision] for revision in revisions]
        if len(rows) < page:
            return
        before, page = (rows[-1][-1], rows[-1][0] - 1), 1000


def of_kind(
    db: Connection, kind: str, aspect: str, start: int, before: tuple[int, int], nodes: list[int] | None, page: int
) -> Iterator[list[Change]]:
    """The points of all entities of a type, or of some, newest first. `before` is a time and a revision."""
    only, params = ("", ()) if nodes is None else (" AND n.id IN ?list", (nodes,))
    while True:
        rows = db.rows(
            f"SELECT p.revision, {log.SIZE}, p.time FROM nodes n JOIN points p ON p.node = n.id"
            f" JOIN changes c ON c.revision = p.revision WHERE n.kind = ? AND p.aspect = ?{only}"
            " AND p.time >= ? AND (p.time, p.revision) < (?, ?) ORDER BY p.time DESC, p.revision DESC LIMIT ?",
            kind,
            aspect,
            *params,
            start,
            *before,
            page,
        )
        for revisions in log.pages(row[:2] for row in rows):
            found = log.by_revisions(db, revisions)
            yield [found[revision] for revision in revisions]
        if len(rows) < page:
            return
        # No index has this order, so each query sorts all that is left. Growing pages keep the queries few.
        before, page = (rows[-1][-1], rows[-1][0]), page * 8


def count(db: Connection, node: int, aspect: str | None = None, span: tuple[int, int] = ALL_TIME) -> int:
    only, params = ("", ()) if aspect is None else (" AND aspect = ?", (aspect,))
    total: int = db.value(
        f"SELECT count(*) FROM points WHERE node = ? AND time >= ? AND time <= ?{only}", node, *span, *params
    )
    return total


def counts_by_urn(db: Connection, kind: str, aspect: str, end: int) -> dict[str, int]:
    """How many points each entity of a type has up to a time."""
    rows = db.rows(
        "SELECT n.urn, count(*) FROM points p JOIN nodes n ON n.id = p.node"
        " WHERE n.kind = ? AND p.aspect = ? AND p.time <= ? GROUP BY n.urn",
        kind,
        aspect,
        end,
    )
    return dict(rows)


def values_of(db: Connection, node: int) -> list[tuple[str, bytes]]:
    """(aspect, value) for all of a node's points, oldest first."""
    sql = "SELECT p.aspect, c.value FROM points p JOIN changes c ON c.revision = p.revision WHERE p.node = ?"
    return db.rows(f"{sql} ORDER BY p.revision", node)


def newest(db: Connection, nodes: Collection[int], aspect: str) -> list[tuple[int, bytes]]:
    """(node, value) for the newest point of each node that has one."""
    sql = (
        "SELECT n.id, c.value FROM nodes n CROSS JOIN changes c WHERE n.id IN ?list AND c.revision = (SELECT p.revision"
        " FROM points p WHERE p.node = n.id AND p.aspect = ? ORDER BY p.time DESC, p.revision DESC LIMIT 1)"
    )
    return db.rows(sql, list(nodes), aspect)


def newest_few(db: Connection, nodes: Collection[int], aspect: str, each: int) -> list[Change]:
    """Up to `each` points of each of a few nodes, newest first. Past one page of the log, the older are left out."""
    one = (
        f"SELECT * FROM (SELECT p.revision, {log.SIZE} AS size, p.node, p.time FROM points p"
        " JOIN changes c ON c.revision = p.revision WHERE p.node = ? AND p.aspect = ?"
        " ORDER BY p.time DESC, p.revision DESC LIMIT ?) AS own"
    )
    params = [value for node in nodes for value in (node, aspect, each)]
    rows = db.rows(" UNION ALL ".join([one] * len(nodes)), *params) if nodes else []
    rows.sort(key=lambda row: (row[2], -row[3], -row[0]))
    ranked = sorted((rank, row[:2]) for _, own in groupby(rows, lambda row: row[2]) for rank, row in enumerate(own))
    revisions = next(iter(log.pages(row for _, row in ranked)), [])
    found = log.by_revisions(db, revisions) if revisions else {}
    return [found[revision] for revision in revisions]
