"""The tags that have been suggested for columns. They are not in the log, as they change no entity."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lakemark.store import tables
from lakemark.store.database import Connection, Row

OPEN, ACCEPTED, REJECTED = "open", "accepted", "rejected"
_COLUMNS = ", ".join(tables.SUGGESTIONS.columns)


class SuggestionRow(NamedTuple):
    node: int
    # The tag's URN, and the name that it is to get if it does not exist.
    tag: str
    tag_name: str
    kind: str
    percent: int
    reason: str
    # "schema" or "values".
    basis: str
    # Lists are in this order.
    place: int
    state: str
    # Who suggested or decided it, and when.
    actor: str
    time: int


def of_nodes(db: Connection, ids: Collection[int]) -> list[SuggestionRow]:
    return list(map(SuggestionRow._make, db.many(_COLUMNS, "suggestions WHERE node IN ?list", list(ids))))


def open_after(db: Connection, after: tuple[int, int, str], limit: int) -> list[SuggestionRow]:
    where = "state = ? AND (place, node, tag) > (?, ?, ?) ORDER BY place, node, tag LIMIT ?"
    return list(
        map(SuggestionRow._make, db.rows(f"SELECT {_COLUMNS} FROM suggestions WHERE {where}", OPEN, *after, limit))
    )


def in_state(db: Connection, state: str) -> list[SuggestionRow]:
    return list(map(SuggestionRow._make, db.many(_COLUMNS, "suggestions WHERE state = ?", state)))


def summary(db: Connection) -> list[Row]:
    """Differs after any suggestion has come, gone or been decided."""
    return db.rows("SELECT state, count(*), max(time) FROM suggestions GROUP BY state ORDER BY state")


def put(db: Connection, rows: Sequence[SuggestionRow]) -> None:
    db.insert(tables.SUGGESTIONS, rows, replace=True)


def delete(db: Connection, rows: Sequence[SuggestionRow]) -> None:
    if rows:
        pairs = [(row.node, row.tag) for row in rows]
        db.rows("DELETE FROM suggestions WHERE (node, tag) IN (SELECT p.id, p.text FROM ?pairs AS p)", pairs)
