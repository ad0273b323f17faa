"""Reading the change log, which is also every aspect's history.

A value can be megabytes long. So a read first takes the sizes of the rows that it wants, and then one page of them.
A value that was replaced may be stored as a delta, so all that reads such values goes through `changes_of`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from lakemark.model import limits
from lakemark.model.records import BLANK, Change, Transition
from lakemark.store import deltas
from lakemark.store.database import Connection, Damaged, Row
from lakemark.store.tables import CHANGE_COLUMNS, prefixed

_WITH_PREVIOUS = "FROM changes c LEFT JOIN changes p ON p.revision = c.previous"
_WITH_BEFORE = f"SELECT {prefixed('c', CHANGE_COLUMNS)}, p.value {_WITH_PREVIOUS}"
# The bytes of the change `c`. Neither database reads a value to tell its length.
SIZE = "length(c.urn) + coalesce(length(c.system), 0) + coalesce(c.whole_size, length(c.value), 0)"
_SIZES = f"SELECT c.revision, {SIZE} + coalesce(p.whole_size, length(p.value), 0) {_WITH_PREVIOUS}"
_HISTORY_CHANGES = 2000


def pages(sizes: Iterable[Sequence[int]]) -> Iterator[list[int]]:
    """Cut (key, bytes) pairs into runs of keys. A run ends with the key that fills it, so none is empty."""
    page, total = [], 0
    for key, size in sizes:
        page.append(key)
        total += size
        if total >= limits.LOG_PAGE_BYTES:
            yield page
            page, total = [], 0
    if page:
        yield page


def head(db: Connection) -> int:
    return db.value("SELECT max(revision) FROM changes") or 0


def time_of(db: Connection, revision: int) -> int | None:
    time: int | None = db.value("SELECT time FROM changes WHERE revision = ?", revision)
    return time


def revision_at(db: Connection, time: int) -> int:
    """The newest revision at a time. Times never fall and revisions have no gaps, so bisection needs no index."""
    low, high = 0, head(db)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if (time_of(db, middle) or 0) <= time else (low, middle - 1)
    return low


def by_revisions(db: Connection, revisions: Collection[int]) -> dict[int, Change]:
    rows = db.rows(f"SELECT {CHANGE_COLUMNS} FROM changes WHERE revision IN ?list", list(revisions))
    return {change.revision: change for change in changes_of(db, rows)}


def changes_of(db: Connection, rows: Iterable[Sequence[Any]]) -> list[Change]:
    """From rows of `CHANGE_COLUMNS`, with whole values."""
    changes = [Change(*row) for row in rows]
    if any(deltas.is_delta(change.value) for change in changes):
        whole = _whole_values(db, {change.revision: change.value for change in changes})
        for change in changes:
            change.value = whole[change.revision]
    return changes


def _whole_values(db: Connection, stored: dict[int, bytes | None]) -> dict[int, bytes | None]:
    """By revision. The newest come first, as they are the bases of the others."""
    found = dict(stored)
    for revision in sorted(stored, reverse=True):
        chain, base, value = [], revision, stored[revision]
        while value and deltas.is_delta(value):
            chain.append(value)
            if deltas.base_of(value) <= base:
                raise Damaged(f"the value of revision {base} is a delta from no later one")
            base = deltas.base_of(value)
            value = found[base] if base in found else db.value("SELECT value FROM changes WHERE revision = ?", base)
        for delta in reversed(chain):
            # Outside a snapshot, a purge can have come in between.
            value = deltas.apply(delta, value) if value else BLANK
        found[revision] = value
    return found


def after(db: Connection, revision: int, limit: int) -> list[Transition]:
    """A page, oldest first."""
    sizes = db.rows(f"{_SIZES} WHERE c.revision > ? ORDER BY c.revision LIMIT ?", revision, limit)
    last = next(pages(sizes), [revision])[-1]
    rows = db.rows(f"{_WITH_BEFORE} WHERE c.revision > ? AND c.revision <= ? ORDER BY c.revision", revision, last)
    return _transitions(db, rows)


def touched(db: Connection, first: int, last: int) -> Sequence[Sequence[Any]]:
    """The revision, node, aspect and version of each change in a range."""
    return db.many("revision, node, aspect, version", "changes WHERE revision >= ? AND revision <= ?", first, last)


def history(db: Connection, node: int, aspects: Collection[str], after: int = 0) -> list[Transition]:
    """A page of the changes to some aspects of a node, oldest first."""
    chosen = "node = ? AND aspect IN ?list AND revision + 0 > ? ORDER BY revision + 0 LIMIT ?"
    revisions = db.column(f"SELECT revision FROM changes WHERE {chosen}", node, list(aspects), after, _HISTORY_CHANGES)
    return _first_page(db, revisions, "ASC")


def of_aspect(db: Connection, aspect: str, after: int) -> Iterator[list[Transition]]:
    """In pages, oldest first: every change to one aspect since a revision."""
    sql = "SELECT revision FROM changes WHERE revision > ? AND aspect || '' = ? ORDER BY revision LIMIT ?"
    while page := _first_page(db, db.column(sql, after, aspect, _HISTORY_CHANGES), "ASC"):
        yield page
        after = page[-1].change.revision


def transitions(db: Connection, revisions: list[int]) -> Iterator[list[Transition]]:
    """In pages, oldest first."""
    return _in_pages(db, revisions, "ASC")


def _first_page(db: Connection, revisions: list[int], order: str) -> list[Transition]:
    return next(_in_pages(db, revisions, order), [])


def _in_pages(db: Connection, revisions: list[int], order: str) -> Iterator[list[Transition]]:
    chosen = f"WHERE c.revision IN ?list ORDER BY c.revision {order}"
    for page in pages(db.rows(f"{_SIZES} {chosen}", revisions) if revisions else ()):
        yield _transitions(db, db.rows(f"{_WITH_BEFORE} {chosen}", page))


def _transitions(db: Connection, rows: list[Row]) -> list[Transition]:
    changes = [Change(*row[:-1]) for row in rows]
    stored = {change.previous or 0: row[-1] for change, row in zip(changes, rows, strict=True)}
    whole = _whole_values(db, stored | {change.revision: change.value for change in changes})
    for change in changes:
        change.value = whole[change.revision]
    return [Transition(change, whole[change.previous or 0] or None) for change in changes]


def before(
    db: Connection, revision: int, limit: int, nodes: Collection[int] | None, skipped: list[str]
) -> tuple[list[Transition], bool]:
    """A page, newest first, of some nodes or of all, without the aspects in `skipped`; and whether more follow."""
    only, params = ("", []) if nodes is None else ("node IN ?list AND ", [list(nodes)])
    # "+ 0" keeps the planner from walking the whole log in order, to spare a sort.
    order = "revision" if nodes is None else "revision + 0"
    chosen = (
        f"SELECT revision FROM changes WHERE {only}NOT (aspect IN ?list) AND {order} < ? ORDER BY {order} DESC LIMIT ?"
    )
    revisions = db.column(chosen, *params, skipped, revision, limit + 1)
    found = _first_page(db, revisions[:limit], "DESC")
    return found, len(found) < len(revisions)


def newest_first(
    db: Connection, nodes: Collection[int], aspect: str, after: int, last: int
) -> Iterator[list[Transition]]:
    """In pages, newest first: the changes in a range to one aspect of some nodes."""
    where = "node IN ?list AND aspect = ? AND revision + 0 > ? AND revision + 0 <= ?"
    sql = f"SELECT revision FROM changes WHERE {where} ORDER BY revision + 0 DESC LIMIT ?"
    while nodes and (revisions := db.column(sql, list(nodes), aspect, after, last, _HISTORY_CHANGES)):
        yield (page := _first_page(db, revisions, "DESC"))
        last = page[-1].change.revision - 1


def first_changes(db: Connection, nodes: Collection[int], after: int, last: int) -> list[tuple[int, str, int]]:
    """(node, aspect, revision) for the first change in a range to each aspect of some nodes."""
    where = "node IN ?list AND revision + 0 > ? AND revision + 0 <= ?"
    sql = f"SELECT node, aspect, min(revision) FROM changes WHERE {where} GROUP BY node, aspect"
    return db.rows(sql, list(nodes), after, last)
