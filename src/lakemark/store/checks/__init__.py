"""Checking the log, and everything that the commit derives from it, against each other.

The checks work out what should be there from the values alone, and share no bookkeeping with the commit.
"""

from lakemark.model.errors import clip
from lakemark.model.findings import Area, Report
from lakemark.model.registry import Registry
from lakemark.store import nodes
from lakemark.store.checks.aliases import check_owner_aliases
from lakemark.store.checks.edges import check_edges
from lakemark.store.checks.history import check_log, check_pointers
from lakemark.store.checks.results import check_health
from lakemark.store.checks.statements import check_statements
from lakemark.store.checks.stretch import Stretch
from lakemark.store.checks.tag_propagation import check_flows
from lakemark.store.checks.tree import check_places, check_shape
from lakemark.store.database import Connection, Database
from lakemark.store.sqlite import Sqlite

_NODES_AT_ONCE = 2_000
# The tables and columns that name a node, with the area that each belongs to.
_REFERENCES: tuple[tuple[Area, str, str], ...] = (
    ("log", "changes", "node"),
    ("values", "aspects", "node"),
    ("values", "points", "node"),
    ("values", "statements", "node"),
    ("tree", "nodes", "parent"),
    ("tree", "external_ids", "node"),
    *(("edges", "edges", end) for end in ("origin", "source", "target", "via")),
)


def check_store(database: Database, db: Connection, registry: Registry, report: Report) -> None:
    """Inside one snapshot."""
    if isinstance(database, Sqlite):
        _check_file(db, report)
    if report.faults:
        return
    check_log(db, report)
    for area, table, column in _REFERENCES:
        absent = f"t.{column} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM nodes n WHERE n.id = t.{column})"
        for id_ in db.column(f"SELECT DISTINCT t.{column} FROM {table} t WHERE {absent}"):
            report.add(area, f"{table}.{column} names the node {id_}, which the tree does not have")
    check_shape(db, report)
    check_flows(db, report)
    check_owner_aliases(db, report)
    last = 0
    while ids := db.column("SELECT id FROM nodes WHERE id > ? ORDER BY id LIMIT ?", last, _NODES_AT_ONCE):
        stretch = Stretch(db, registry, nodes.by_ids(db, ids), report)
        for check in (check_pointers, check_places, check_edges, check_statements, check_health):
            check(stretch)
        report.count("nodes", len(ids))
        last = ids[-1]


def _check_file(db: Connection, report: Report) -> None:
    for (line,) in db.stream(f"PRAGMA integrity_check({2**31 - 1})"):
        # SQLite 3.40 sees NULLs in every row of a WITHOUT ROWID table whose key is not its first columns.
        if line != "ok" and not line.startswith("NULL value in"):
            report.add("file", f"SQLite reports: {clip(line)}")
