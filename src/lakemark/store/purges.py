"""Blanking values in the log. Only a value that a later change has replaced is ever blanked."""

from collections.abc import Collection
from contextlib import closing

from lakemark.model import placement, urns
from lakemark.model.errors import Expired, clip
from lakemark.model.records import BLANK, Node, now_millis
from lakemark.model.registry import Registry
from lakemark.store import nodes, statements
from lakemark.store.database import Connection, Database
from lakemark.store.sqlite import Sqlite

EVERYTHING = 0


def record(db: Connection, actor: str, node: int, horizon: int) -> None:
    db.rows("INSERT INTO purges (time, actor, node, horizon) VALUES (?, ?, ?, ?)", now_millis(), actor, node, horizon)


def horizons(db: Connection) -> dict[int, int]:
    """By node, or `EVERYTHING`, the oldest revision that can still be read."""
    return dict(db.rows("SELECT node, max(horizon) FROM purges GROUP BY node"))


def require_kept(db: Connection, at: int, urn: str | None = None) -> None:
    """Refuse to look at a revision whose values may be gone, for the catalog or for one entity."""
    node = nodes.by_urn(db, urn) if urn else None
    own = [] if node is None else [node.id, node.parent or 0] if node.kind == urns.COLUMN else [node.id]
    sql = "SELECT node, horizon FROM purges WHERE node IN ?list AND horizon > ? ORDER BY horizon DESC LIMIT 1"
    for purged, horizon in db.rows(sql, [EVERYTHING, *own], at):
        whose = "history" if purged == EVERYTHING else f"the history of {clip(urn or '')}"
        raise Expired(f"{whose} before revision {horizon} was purged")


def _blank_replaced_by(db: Connection, condition: str, *params: object) -> int:
    sql = (
        "UPDATE changes SET value = ?, system = NULL, whole_size = NULL"
        f" WHERE revision IN (SELECT previous FROM changes WHERE {condition}) AND length(value) > 0 RETURNING 1"
    )
    return len(db.rows(sql, BLANK, *params))


def blank_between(db: Connection, after: int, last: int) -> int:
    """Blank what the changes in a range replaced. Says how many values that was."""
    return _blank_replaced_by(db, "revision > ? AND revision <= ?", after, last)


def blank_entity(db: Connection, registry: Registry, actor: str, node: Node) -> tuple[int, int]:
    """Blank the past values of an entity, its columns and all merged into them. Gives their number, and its horizon."""
    ids = [node.id, *(column.id for column in nodes.columns_of(db, [node.id]))]
    merged = db.column(
        "SELECT DISTINCT node FROM changes WHERE node IN ?list", [n.id for n in nodes.aliases_of(db, ids)]
    )
    ids += merged
    horizon = db.value("SELECT max(revision) FROM changes WHERE node IN ?list", ids) or 0
    for id_ in (node.id, *merged):
        record(db, actor, id_, horizon)
    _forget_derived(db, registry, node, ids)
    _forget_overruled(db, registry, ids)
    return _blank_replaced_by(db, "node IN ?list", ids), horizon


def _forget_overruled(db: Connection, registry: Registry, ids: Collection[int]) -> None:
    """A source's statement can still hold the very text that a person has replaced."""
    keys, kept = {entity.key.name for entity in registry.entities.values()}, {}
    for (id_, name), found in statements.of_nodes(db, ids).items():
        if name in registry.aspects and name not in keys:
            said = statements.opened(db, id_, registry.aspects[name], found)
            said.forget_overruled()
            kept[id_, name] = said.rows()
    statements.replace(db, kept)


def _forget_derived(db: Connection, registry: Registry, node: Node, ids: Collection[int]) -> None:
    """Names and transformations are text from the values. The shape of the tree and the graph stays."""
    db.rows("UPDATE past_edges SET note = NULL WHERE origin IN ?list AND note IS NOT NULL", list(ids))
    if node.kind == urns.COLUMN:
        return
    name = node.name if node.exists else placement.name_in_urn(registry, node.urn)
    rename = "SET name = ?, segment = CASE WHEN segment IS NOT NULL THEN ? END WHERE id = ? AND name <> ?"
    for table in ("nodes", "past_nodes"):
        db.rows(f"UPDATE {table} {rename}", name, placement.distinct_segment(name, node.urn), node.id, name)


def forget_pages(database: Database) -> None:
    """Empty SQLite's write-ahead log, which still has the pages as they were. A long read can prevent that."""
    if isinstance(database, Sqlite):
        with closing(database.connect()) as db:
            # Writers wait while this waits for readers.
            db.rows("PRAGMA busy_timeout = 2000")
            db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
