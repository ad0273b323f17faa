"""A scroll is a search result frozen in the database: its ordered ids, and the revision to show them at."""

import secrets
import struct
from collections.abc import Sequence
from typing import NamedTuple

from lakemark.model import limits
from lakemark.model.budgets import within_share
from lakemark.model.errors import Expired, Overloaded
from lakemark.model.records import now_millis
from lakemark.store.database import Connection
from lakemark.store.tables import SCROLL_PAGES

_CHUNK = 4096


class Slice(NamedTuple):
    ids: list[int]
    total: int
    revision: int
    seconds_left: float


def create(db: Connection, owner: str, ids: Sequence[int], revision: int, seconds: float) -> str:
    sweep(db)
    _make_room(db, owner)
    token = secrets.token_hex(12)
    db.rows(
        "INSERT INTO scrolls (token, owner, revision, total, expires) VALUES (?, ?, ?, ?, ?)",
        token,
        owner,
        revision,
        len(ids),
        now_millis() + int(seconds * 1000),
    )
    chunks = ((start, ids[start : start + _CHUNK]) for start in range(0, len(ids), _CHUNK))
    db.insert(SCROLL_PAGES, [(token, start, struct.pack(f"<{len(chunk)}q", *chunk)) for start, chunk in chunks])
    return token


def _make_room(db: Connection, owner: str) -> None:
    """Most scrolls are abandoned, so a caller that has used its share loses the one that would expire first."""
    used, held = db.rows("SELECT count(*), count(CASE WHEN owner = ? THEN 1 END) FROM scrolls", owner)[0]
    if within_share(held, used, limits.OPEN_SCROLLS):
        return
    if not held:
        raise Overloaded(f"{limits.OPEN_SCROLLS:,} cursors are open; wait for some to expire")
    first = "SELECT token FROM scrolls WHERE owner = ? ORDER BY expires LIMIT 1"
    _delete(db, f"token = ({first})", owner)


def read(db: Connection, owner: str, token: str, start: int, count: int) -> Slice:
    sql = "SELECT total, revision, expires FROM scrolls WHERE token = ? AND owner = ? AND expires > ?"
    found = db.rows(sql, token, owner, now_millis())
    if not found:
        raise Expired("the cursor has expired; start the search again")
    first = start - start % _CHUNK
    sql = "SELECT ids FROM scroll_pages WHERE scroll = ? AND start >= ? AND start < ? ORDER BY start"
    packed = b"".join(db.column(sql, token, first, start + count))
    ids = struct.unpack(f"<{len(packed) // 8}q", packed)
    total, revision, expires = found[0]
    return Slice(list(ids[start - first : start - first + count]), total, revision, (expires - now_millis()) / 1000)


def advance(db: Connection, owner: str, token: str, size: int | None = None) -> tuple[int, int]:
    """For scrolls whose place the server keeps: take the next page, as (start, size). The first call sets the size."""
    rows = db.rows(
        "UPDATE scrolls SET size = coalesce(size, ?), given = coalesce(given, 0) + coalesce(size, ?)"
        " WHERE token = ? AND owner = ? AND expires > ? RETURNING given - size, size",
        *(size or 1, size or 1, token, owner, now_millis()),
    )
    if not rows:
        raise Expired("the scroll has expired, or never existed; start the search again")
    return rows[0]


def keep(db: Connection, token: str, seconds: float) -> None:
    db.rows("UPDATE scrolls SET expires = ? WHERE token = ?", now_millis() + int(seconds * 1000), token)


def sweep(db: Connection) -> int:
    """Delete the expired scrolls, and say how many there were."""
    return _delete(db, "expires <= ?", now_millis())


def _delete(db: Connection, condition: str, *params: object) -> int:
    tokens = db.column(f"DELETE FROM scrolls WHERE {condition} RETURNING token", *params)
    if tokens:
        db.rows("DELETE FROM scroll_pages WHERE scroll IN ?list", tokens)
    return len(tokens)
