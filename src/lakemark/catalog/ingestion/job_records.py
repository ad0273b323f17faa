"""Jobs: those that Lakemark runs from a spooled upload, and those that connectors only report on."""

import asyncio
import secrets
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.ingestion.upload_spool import Spool
from lakemark.model import limits
from lakemark.model.access import Right
from lakemark.model.budgets import overloaded, within_share
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, Unavailable, clip
from lakemark.model.records import Caller, Node
from lakemark.model.verdicts import Verdict
from lakemark.store import jobs, uploads
from lakemark.store import secrets as sealed
from lakemark.store.database import Connection
from lakemark.store.jobs import JobEvent, JobRecord
from lakemark.store.store import Store

__all__ = ["JobEvent", "JobRecord", "JobRecords", "caller_of", "verdict_of", "warnings_of"]
_CALLER = "caller"
# Where the secrets that jobs were given are sealed, each under its ticket. No node has this id.
TICKETS = 0


class JobRecords:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self.spool = Spool(store, folder)
        # Set when this process has queued a job.
        self.arrived = threading.Event()
        self._ending = False

    async def submit(
        self,
        caller: Caller,
        kind: str,
        system: Node,
        settings: Json,
        files: Mapping[str, IO[bytes]],
        check: Callable[[Path], None] | None = None,
        alongside: Callable[[Connection], None] | None = None,
        needs: Right = Right.WRITE,
    ) -> JobRecord:
        """Queue a job, once its files are stored. `check` may refuse them; `alongside` shares the job's transaction."""
        token = secrets.token_hex(12)
        # Each chunk is checked as it is stored. This spares a caller with no right at all a half-done job.
        await self._store.read(lambda db: Authorizer(db, caller).require(system, needs, "load into"), quick=True)
        settings = sent_by(caller, settings)

        def queue(db: Connection, chunks: int) -> JobRecord:
            require_room(db, caller)
            if uploads.count(db, token) != chunks:
                raise Unavailable("storing the upload took so long that it was given up; send it again")
            if alongside is not None:
                alongside(db)
            return jobs.create(db, token, kind, system.id, "queued", caller.name, settings)

        def discard(db: Connection) -> None:
            # A commit whose reply was lost has queued the job all the same.
            if jobs.by_token(db, token) is None:
                uploads.delete(db, token)

        def spool() -> JobRecord:
            try:
                chunks = self.spool.keep(token, files, check)
                job: JobRecord = self._store.submit(partial(queue, chunks=chunks)).result()
            except Exception:
                # If this fails too, the sweeper does it.
                self._store.submit(discard)
                raise
            self.arrived.set()
            return job

        return await asyncio.to_thread(spool)

    async def get(self, caller: Caller, id_: int, wait: float = 0) -> JobRecord:
        """Waits up to `wait` seconds for the job to end."""
        deadline = time.monotonic() + min(wait, limits.POLL_SECONDS)
        while job := await self._store.read(lambda db: if_open(db, caller, jobs.by_id(db, id_)), quick=True):
            if job.status not in ("queued", "running") or time.monotonic() >= deadline or self._ending:
                return job
            await asyncio.sleep(0.03)
        raise NotFound(f"there is no job {id_}")

    def end_polls(self) -> None:
        self._ending = True

    async def open_external(self, caller: Caller, source: Node, settings: Json) -> JobRecord:
        token = str(uuid.uuid4())

        def work(db: Connection) -> JobRecord:
            Authorizer(db, caller).require(source, Right.WRITE, "start a job of")
            return jobs.create(db, token, "source", source.id, "external", caller.name, settings)

        return await self._store.transact(work)

    async def of_source(self, caller: Caller, source: Node) -> list[tuple[JobRecord, list[JobEvent]]]:
        return await self._store.read(
            lambda db: [(j, jobs.events(db, j.id)) for j in jobs.of_subject(db, source.id) if if_open(db, caller, j)]
        )

    async def external(self, caller: Caller, token: str) -> tuple[JobRecord, list[JobEvent]]:
        return await self._store.read(lambda db: (job := _external(db, caller, token), jobs.events(db, job.id)))

    async def add_event(self, caller: Caller, token: str, type_: str, message: str) -> JobEvent:
        return await self._store.transact(
            lambda db: jobs.add_event(db, _external(db, caller, token).id, type_, message)
        )


def require_room(db: Connection, caller: Caller) -> None:
    waiting = jobs.unfinished(db)
    if not within_share(sum(job.actor == caller.name for job in waiting), len(waiting), limits.WAITING_JOBS):
        raise overloaded("the queue of jobs")


def sent_by(caller: Caller, settings: Json) -> Json:
    return {**settings, _CALLER: msgspec.to_builtins(caller)}


def drop_inputs(db: Connection, job: JobRecord) -> None:
    """For the transaction that ends a job."""
    uploads.delete(db, job.token)
    if ticket := job.settings.get("ticket"):
        sealed.delete(db, TICKETS, [ticket])


def caller_of(job: JobRecord) -> Caller:
    """A job has the rights of whoever sent it."""
    return msgspec.convert(job.settings[_CALLER], Caller)


def is_as_seen_by(caller: Caller, job: JobRecord) -> bool:
    """A job names columns and dependents as its sender sees them, so those who only manage its system get no lists."""
    return not caller.limited or job.actor == caller.name


def if_open(db: Connection, caller: Caller, job: JobRecord | None) -> JobRecord | None:
    """A job's errors quote its upload, so it is for its sender and for those who manage its subject."""
    if job is None or not caller.limited or job.actor == caller.name:
        return job
    return job if Authorizer(db, caller).rights_of([job.subject])[job.subject] & Right.MANAGE else None


def verdict_of(caller: Caller, job: JobRecord) -> Verdict | None:
    found = job.state.get("verdict") if is_as_seen_by(caller, job) else None
    return msgspec.convert(found, Verdict) if found else None


def warnings_of(caller: Caller, job: JobRecord) -> list[str]:
    """They name what the job's sender sees, so those who only manage its subject get their number."""
    listed, count = job.state.get("warnings", []), job.state.get("warning_count", 0)
    if count and not is_as_seen_by(caller, job):
        return [f"warnings that only the job's sender and admins may read: {count:,}"]
    return [*listed, *([f"and {count - len(listed):,} more"] if count > len(listed) else [])]


def _external(db: Connection, caller: Caller, token: str) -> JobRecord:
    job = if_open(db, caller, jobs.by_token(db, token))
    if job is None or job.status != "external":
        raise NotFound(f'there is no job "{clip(token)}"')
    return job
