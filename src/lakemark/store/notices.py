"""What each person watches and has been told, and who wants no mail. A person is a URN. None of it is in the log."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import json

from lakemark.model import limits
from lakemark.model.notices import Notice
from lakemark.store.database import Connection
from lakemark.store.tables import SqlTable

_NOTICES = SqlTable("notices", {"person": "text", "content": "text", "time": "bigint", "unread": "bigint"})
LAST_ID = 2**62


class NoticeRow(NamedTuple):
    id: int
    time: int
    is_unread: bool
    notice: Notice


def watched_by(db: Connection, person: str) -> list[int]:
    return db.column("SELECT node FROM watches WHERE person = ? ORDER BY node", person)


def watches_any(db: Connection, person: str, nodes: Collection[int]) -> bool:
    return bool(db.rows("SELECT 1 FROM watches WHERE person = ? AND node IN ?list LIMIT 1", person, list(nodes)))


def watchers(db: Connection, nodes: Collection[int]) -> list[tuple[int, str]]:
    return db.rows("SELECT node, person FROM watches WHERE node IN ?list", list(nodes))


def watch(db: Connection, person: str, node: int) -> None:
    db.rows("INSERT INTO watches (person, node) VALUES (?, ?)", person, node)


def unwatch(db: Connection, person: str, nodes: Collection[int]) -> None:
    db.rows("DELETE FROM watches WHERE person = ? AND node IN ?list", person, list(nodes))


def refuses_mail(db: Connection, person: str) -> bool:
    return bool(db.rows("SELECT 1 FROM mail_refusals WHERE person = ?", person))


def set_refuses_mail(db: Connection, person: str, refuses: bool) -> None:
    db.rows("DELETE FROM mail_refusals WHERE person = ?", person)
    if refuses:
        db.rows("INSERT INTO mail_refusals (person) VALUES (?)", person)


def add(db: Connection, by_person: Mapping[str, Notice], time: int) -> None:
    """A full inbox loses its oldest message."""
    db.insert(_NOTICES, [(person, json.encode(notice).decode(), time, 1) for person, notice in by_person.items()])
    full = "SELECT person FROM notices WHERE person IN ?list GROUP BY person HAVING count(*) > ?"
    for person in db.column(full, list(by_person), limits.INBOX_MESSAGES):
        oldest_kept = "SELECT id FROM notices WHERE person = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
        sql = f"DELETE FROM notices WHERE person = ? AND id < ({oldest_kept})"
        db.rows(sql, person, person, limits.INBOX_MESSAGES - 1)


def sweep(db: Connection, now: int) -> None:
    db.rows("DELETE FROM notices WHERE time < ?", now - limits.INBOX_DAYS * 86_400_000)


def newest(db: Connection, person: str, before: int, limit: int, only_unread: bool) -> list[NoticeRow]:
    where = "person = ? AND id < ?" + " AND unread = 1" * only_unread
    sql = f"SELECT id, time, unread, content FROM notices WHERE {where} ORDER BY id DESC LIMIT ?"
    return [
        NoticeRow(id_, time, bool(unread), json.decode(content, type=Notice))
        for id_, time, unread, content in db.rows(sql, person, before, limit)
    ]


def mark_read(db: Connection, person: str, ids: Collection[int], through: int) -> None:
    sql = "UPDATE notices SET unread = 0 WHERE person = ? AND unread = 1 AND (id IN ?list OR id <= ?)"
    db.rows(sql, person, list(ids), through)


def forget_person(db: Connection, person: str) -> None:
    """So that a later account of the same name inherits nothing."""
    for table in ("watches", "notices", "mail_refusals"):
        db.rows(f"DELETE FROM {table} WHERE person = ?", person)
    db.rows("DELETE FROM outbox WHERE recipient = ?", person)
    db.rows("UPDATE channels SET reader = NULL WHERE reader = ?", person)
