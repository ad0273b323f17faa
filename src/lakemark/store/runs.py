"""Reading what ingestion runs wrote. A run's rows are its changes that nothing has replaced."""

from collections.abc import Callable, Collection

from lakemark.model.records import EXISTING, Change, State
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.store import log
from lakemark.store.database import Connection
from lakemark.store.tables import CHANGE_COLUMNS, prefixed

_NODES_AT_ONCE = 10_000
_CHANGE = prefixed("c", CHANGE_COLUMNS)
_CURRENT = (
    "FROM changes c JOIN aspects a ON a.node = c.node AND a.aspect = c.aspect AND a.revision = c.revision"
    " JOIN nodes n ON n.id = c.node WHERE c.run IS NOT NULL AND n.state IN ?list"
)


def _states(include_removed: bool) -> list[int]:
    return list(EXISTING) if include_removed else [State.LIVE]


def summaries(db: Connection, include_removed: bool, start: int, count: int) -> list[tuple[str, int, int]]:
    """(run, time, rows), newest first."""
    sql = f"SELECT c.run, max(c.time), count(*) {_CURRENT} GROUP BY c.run ORDER BY max(c.revision) DESC"
    return db.rows(f"{sql} LIMIT ? OFFSET ?", _states(include_removed), count, start)


def rows_of(db: Connection, run: str, include_removed: bool, start: int, count: int) -> list[Change]:
    sql = f"SELECT {_CHANGE} {_CURRENT} AND c.run = ? ORDER BY c.revision LIMIT ? OFFSET ?"
    return [Change(*row) for row in db.rows(sql, _states(include_removed), run, count, start)]


def current_where(db: Connection, wanted: Callable[[bytes], bool]) -> list[Change]:
    """The current aspects whose system metadata passes a test. This reads the whole catalog."""
    revisions = []
    for first in range(0, db.value("SELECT max(id) FROM nodes") + 1, _NODES_AT_ONCE):
        rows = db.rows(
            "SELECT c.revision, c.system FROM aspects a JOIN changes c ON c.revision = a.revision"
            " WHERE a.node >= ? AND a.node < ? AND c.system IS NOT NULL",
            first,
            first + _NODES_AT_ONCE,
        )
        revisions += [revision for revision, system in rows if wanted(system)]
    return list(log.by_revisions(db, revisions).values())


def nodes_of(db: Connection, run: str) -> list[int]:
    sql = "SELECT DISTINCT node FROM changes WHERE run = ? AND aspect <> ? ORDER BY node DESC"
    return db.column(sql, run, TAG_PROPAGATION)


def last_words(db: Connection, run: str, nodes: Collection[int]) -> list[Change]:
    """The run's changes to these nodes, deletions too, after which nobody changed the same aspect."""
    rows = db.rows(
        f"SELECT {_CHANGE} FROM changes c WHERE c.revision IN"
        " (SELECT max(revision) FROM changes WHERE node IN ?list GROUP BY node, aspect) ORDER BY c.revision",
        list(nodes),
    )
    return [change for row in rows if (change := Change(*row)).run == run and change.aspect != TAG_PROPAGATION]


def overtaken(db: Connection, run: str, nodes: Collection[int]) -> list[Change]:
    """The run's last change to each aspect of these nodes that somebody has changed since."""
    rows = db.rows(
        f"SELECT {_CHANGE} FROM changes c WHERE c.revision IN (SELECT max(revision) FROM changes"
        " WHERE node IN ?list AND coalesce(run, '') = ? AND aspect <> ? GROUP BY node, aspect) AND EXISTS"
        " (SELECT 1 FROM changes l WHERE l.node = c.node AND l.aspect = c.aspect AND l.revision > c.revision)"
        " ORDER BY c.revision",
        list(nodes),
        run,
        TAG_PROPAGATION,
    )
    return log.changes_of(db, rows)


def first_actor(db: Connection, run: str) -> str | None:
    sql = "SELECT actor FROM changes WHERE revision = (SELECT min(revision + 0) FROM changes WHERE run = ?)"
    actor: str | None = db.value(sql, run)
    return actor


def begun(db: Connection, prefix: str, actor: str | None, count: int) -> list[tuple[str, str, int, int, int]]:
    """The newest runs whose ids are a prefix and then a date, perhaps only of one actor.

    Each is (run, actor, time, first revision, last revision), without what a rollback has brought back.
    """
    spans = (
        "SELECT min(revision) AS oldest, max(revision) AS newest FROM changes"
        " WHERE run > ? AND run < ? AND restores IS NULL GROUP BY run"
    )
    sql = f"SELECT c.run, c.actor, c.time, s.oldest, s.newest FROM ({spans}) s JOIN changes c ON c.revision = s.oldest"
    sql += f"{' WHERE c.actor = ?' if actor else ''} ORDER BY s.oldest DESC LIMIT ?"
    return db.rows(sql, f"{prefix}0", f"{prefix}9", *filter(None, [actor]), count)


def points_of(db: Connection, run: str, nodes: Collection[int]) -> list[Change]:
    """The run's timeseries points on these nodes that are still kept."""
    rows = db.rows(
        f"SELECT {_CHANGE} FROM points p CROSS JOIN changes c WHERE c.revision = p.revision AND p.node IN ?list"
        " AND coalesce(c.run, '') = ?",
        list(nodes),
        run,
    )
    return [Change(*row) for row in rows]


def before_run(db: Connection, changes: list[Change]) -> dict[int, Change | None]:
    """By revision, what stood before each change and the unbroken series of its run that it ends."""
    found: dict[int, Change | None] = {}
    cursors = {change.revision: change for change in changes}
    while cursors:
        # A restored value stands in for the change that first wrote it.
        earlier = log.by_revisions(db, {r for c in cursors.values() if (r := c.restores or c.previous)})
        following = {}
        for revision, cursor in cursors.items():
            step = earlier.get(cursor.restores or cursor.previous or 0)
            if step is not None and (cursor.restores or step.run == cursor.run):
                following[revision] = step
            else:
                found[revision] = step if step is not None and step.value is not None else None
        cursors = following
    return found


def children_created(db: Connection, run: str, parent: int) -> list[int]:
    """The datasets that a run has made under a parent."""
    return db.column(
        "SELECT n.id FROM nodes n CROSS JOIN aspects a CROSS JOIN changes c WHERE n.parent = ? AND a.node = n.id"
        " AND a.aspect = 'datasetKey' AND c.revision = a.revision AND coalesce(c.run, '') = ?",
        parent,
        run,
    )
