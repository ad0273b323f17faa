"""The channels that carry mail and chat, and the messages that each has yet to deliver."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, json

from lakemark.model.notices import Notice
from lakemark.store.database import Connection
from lakemark.store.tables import SqlTable

ChannelKind = Literal["mail", "chat"]
_NUMBERS = dict.fromkeys(("time", "refusals", "retry_at"), "bigint")
_OUTBOX = SqlTable("outbox", {"channel": "bigint", "recipient": "text", "content": "text", **_NUMBERS})


class Channel(Struct):
    id: int
    name: str
    kind: ChannelKind
    # All that is shown of its URL.
    service: str
    # The web app's address, for links. May be empty.
    link: str
    # For chat, the URN of the person whose rights it has. None once that account is deleted.
    reader: str | None
    # Since the last success.
    failures: int
    retry_at: int
    error: str | None
    delivered: int | None


class Backlog(NamedTuple):
    messages: int = 0
    oldest: int | None = None
    # Why one of them was refused, while the channel itself works.
    refusal: str | None = None


class Waiting(NamedTuple):
    id: int
    recipient: str
    time: int
    refusals: int
    notice: Notice


def every(db: Connection) -> list[Channel]:
    return [
        Channel(*row) for row in db.rows(f"SELECT {', '.join(Channel.__struct_fields__)} FROM channels ORDER BY id")
    ]


def create(db: Connection, name: str, kind: ChannelKind) -> int:
    sql = (
        "INSERT INTO channels (name, kind, service, link, failures, retry_at) VALUES (?, ?, '', '', 0, 0) RETURNING id"
    )
    id_: int = db.value(sql, name, kind)
    return id_


def configure(db: Connection, id_: int, service: str, link: str, reader: str | None) -> None:
    db.rows("UPDATE channels SET service = ?, link = ?, reader = ? WHERE id = ?", service, link, reader, id_)
    retry_now(db, id_)


def delete(db: Connection, id_: int) -> None:
    db.rows("DELETE FROM channels WHERE id = ?", id_)
    db.rows("DELETE FROM outbox WHERE channel = ?", id_)


def retry_now(db: Connection, id_: int) -> None:
    db.rows("UPDATE channels SET failures = 0, retry_at = 0, error = NULL WHERE id = ?", id_)
    db.rows("UPDATE outbox SET retry_at = 0 WHERE channel = ? AND refusals > 0", id_)


def note_success(db: Connection, id_: int, now: int) -> None:
    db.rows("UPDATE channels SET failures = 0, retry_at = 0, error = NULL, delivered = ? WHERE id = ?", now, id_)


def note_failure(db: Connection, id_: int, error: str, retry_at: int) -> None:
    db.rows("UPDATE channels SET failures = failures + 1, error = ?, retry_at = ? WHERE id = ?", error, retry_at, id_)


def backlogs(db: Connection) -> dict[int, Backlog]:
    rows = db.rows("SELECT channel, count(*), min(time), max(error) FROM outbox GROUP BY channel")
    return {channel: Backlog(*rest) for channel, *rest in rows}


def enqueue(db: Connection, messages: Iterable[tuple[int, str, Notice]], now: int) -> None:
    """Each is a channel, a recipient and a notice. Those of a channel that was deleted meanwhile are left out."""
    known = set(db.column("SELECT id FROM channels"))
    db.insert(_OUTBOX, [(id_, to, json.encode(one).decode(), now, 0, 0) for id_, to, one in messages if id_ in known])


def next_due(db: Connection, channel: int, now: int) -> Waiting | None:
    columns = "id, recipient, time, refusals, content"
    rows = db.rows(
        f"SELECT {columns} FROM outbox WHERE channel = ? AND retry_at <= ? ORDER BY id LIMIT 1", channel, now
    )
    return Waiting._make((*rows[0][:-1], json.decode(rows[0][-1], type=Notice))) if rows else None


def postpone(db: Connection, message: int, retry_at: int) -> None:
    db.rows("UPDATE outbox SET retry_at = ? WHERE id = ?", retry_at, message)


def note_refusal(db: Connection, message: int, error: str, retry_at: int) -> None:
    db.rows("UPDATE outbox SET refusals = refusals + 1, error = ?, retry_at = ? WHERE id = ?", error, retry_at, message)


def dequeue(db: Connection, message: int) -> None:
    db.rows("DELETE FROM outbox WHERE id = ?", message)
