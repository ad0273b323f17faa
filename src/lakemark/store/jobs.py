"""The records of jobs, and their events."""

from typing import Literal

from msgspec import Struct

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.records import now_millis
from lakemark.store.database import Connection

Status = Literal["queued", "running", "succeeded", "failed", "external"]
_SELECT = "SELECT id, token, kind, subject, status, actor, created, updated, settings, state FROM jobs"


class JobRecord(Struct):
    id: int
    token: str
    kind: str
    # The node of the system or source.
    subject: int
    # "external" for a job that a connector runs, and only reports on.
    status: Status
    actor: str
    created: int
    updated: int
    settings: Json
    state: Json


class JobEvent(Struct):
    id: int
    type: str
    message: str
    time: int


def _where(db: Connection, condition: str, *params: object) -> list[JobRecord]:
    rows = db.rows(f"{_SELECT} WHERE {condition} ORDER BY id", *params)
    return [JobRecord(*row[:-2], codec.decode(row[-2]), codec.decode(row[-1])) for row in rows]  # type: ignore[call-arg]


def by_id(db: Connection, id_: int) -> JobRecord | None:
    return next(iter(_where(db, "id = ?", id_)), None)


def by_token(db: Connection, token: str) -> JobRecord | None:
    return next(iter(_where(db, "token = ?", token)), None)


def of_subject(db: Connection, subject: int) -> list[JobRecord]:
    return _where(db, "subject = ?", subject)


def newest_of(db: Connection, subject: int, limit: int) -> list[JobRecord]:
    return _where(db, "id IN (SELECT id FROM jobs WHERE subject = ? ORDER BY id DESC LIMIT ?)", subject, limit)[::-1]


def unfinished(db: Connection) -> list[JobRecord]:
    return _where(db, "status IN ('queued', 'running')")


def create(
    db: Connection, token: str, kind: str, subject: int, status: Status, actor: str, settings: Json
) -> JobRecord:
    id_, now = (db.value("SELECT max(id) FROM jobs") or 0) + 1, now_millis()
    db.rows(
        "INSERT INTO jobs (id, token, kind, subject, status, actor, created, updated, settings, state)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '{}')",
        *(id_, token, kind, subject, status, actor, now, now, codec.encode(settings).decode()),
    )
    return JobRecord(id_, token, kind, subject, status, actor, now, now, settings, {})


def update(db: Connection, id_: int, status: Status, state: object) -> None:
    sql = "UPDATE jobs SET status = ?, state = ?, updated = ? WHERE id = ?"
    db.rows(sql, status, codec.encode(state).decode(), now_millis(), id_)


def set_subject(db: Connection, id_: int, subject: int) -> None:
    db.rows("UPDATE jobs SET subject = ? WHERE id = ?", subject, id_)


def add_event(db: Connection, job: int, type_: str, message: str) -> JobEvent:
    event = JobEvent((db.value("SELECT max(id) FROM job_events") or 0) + 1, type_, message, now_millis())
    sql = "INSERT INTO job_events (id, job, time, type, message) VALUES (?, ?, ?, ?, ?)"
    db.rows(sql, event.id, job, event.time, type_, message)
    return event


def events(db: Connection, job: int) -> list[JobEvent]:
    sql = "SELECT id, type, message, time FROM job_events WHERE job = ? ORDER BY id"
    return [JobEvent(*row) for row in db.rows(sql, job)]
