"""Carrying out one queued job, in transactions that each save how far it has come."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from functools import partial
from typing import TypeVar

import msgspec

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.core.background import in_background
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.job_state import JobSettings, JobState
from lakemark.catalog.ingestion.job_records import caller_of
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model import limits
from lakemark.model.addresses import ConnectionFailed
from lakemark.model.errors import Invalid, Unavailable
from lakemark.model.records import Node
from lakemark.model.structures import Fault
from lakemark.store import jobs, log
from lakemark.store.jobs import JobRecord
from lakemark.store.store import Store

T = TypeVar("T")

# How many changes the index may be behind before the next chunk waits for it.
_INDEX_SLACK = 20_000
# An index that does not move for this long is no longer waited for.
STALL_SECONDS = 30
_SAVE_SECONDS = 1


class Refused(Exception):
    def __init__(self, faults: list[Fault], count: int) -> None:
        self.faults, self.count = faults, count


class Task(ABC):
    state_type: type[JobState] = JobState

    def __init__(self, store: Store, catalog: Catalog, job: JobRecord, leader: BackgroundLoop) -> None:
        self.settings = msgspec.convert(job.settings, JobSettings)
        self.state = msgspec.convert(job.state, self.state_type)
        self._store, self._catalog, self._job, self._leader = store, catalog, job, leader
        self._caller = caller_of(job)
        self._keeps_pace = True

    @abstractmethod
    def _work(self, system: Node, /) -> None: ...

    def carry_out(self) -> None:
        # At 1, all is stored, and an earlier try only waited for the index in vain.
        if self.state.progress < 1:
            if self.settings.dry_run:
                self.state = self.state_type()
            self._save_progress()
            self._work(self._read(self._subject))
        if not self._await_index(self._store.snapshot(log.head)):
            self.state.progress = 1
            self._leader.write(lambda db: jobs.update(db, self._job.id, "running", self.state))
            raise Unavailable(f"job {self._job.id} is stored, and waits for a search index that does not move")

    def _subject(self, snapshot: Snapshot) -> Node:
        if (system := snapshot.by_id(self._job.subject)) is None:
            raise Invalid("the system was deleted")
        return system

    def _check_stop(self) -> None:
        if self._leader.interrupted.is_set():
            raise Unavailable("this process is shutting down, or no longer leads")

    def _interruptible(self, items: Iterable[T]) -> Iterator[T]:
        for batch in in_batches(items):
            self._check_stop()
            yield from batch

    def _await_index(self, revision: int) -> bool:
        """False if the index has stalled."""
        index = self._catalog.index
        seen, since = index.progress.value, time.monotonic()
        while index.progress.value < revision:
            self._check_stop()
            if index.progress.value != seen:
                seen, since = index.progress.value, time.monotonic()
            elif time.monotonic() - since > STALL_SECONDS:
                return False
            index.hurry.set()
            index.progress.wait(revision, 0.5)
        return True

    def _while_source_answers(self, work: Callable[[Callable[[], None]], T]) -> T:
        """On another thread, so that a database that hangs holds up neither a shutdown nor later jobs.

        The work is given a function to call whenever the source has answered, which raises if the job is to stop.
        """
        last, is_given_up = time.monotonic(), False

        def heard() -> None:
            nonlocal last
            self._check_stop()
            if is_given_up:
                raise Unavailable("the job has ended")
            last = time.monotonic()

        future = in_background(partial(work, heard))
        while not wait([future], _SAVE_SECONDS).done:
            self._save_progress()
            if is_given_up := time.monotonic() - last > limits.SOURCE_SILENCE_SECONDS:
                raise ConnectionFailed(f"the database did not answer for {limits.SOURCE_SILENCE_SECONDS} seconds")
        return future.result()

    def _read(self, work: Callable[[Snapshot], T]) -> T:
        self._check_stop()
        return self._store.snapshot(lambda db: work(Snapshot(db, self._store.registry, self._caller)))

    def _save_progress(self) -> None:
        self._edit(None)

    def _edit(self, work: Callable[[Editor], None] | None) -> None:
        """One transaction, which also saves how far the job has come."""

        @operation
        def with_state(edit: Editor) -> None:
            self._leader.confirm(unfiltered(edit))
            if work is not None:
                work(edit)
                edit.flush()
                self.state.warn(edit.warnings)
            jobs.update(unfiltered(edit), self._job.id, "running", self.state)

        self._check_stop()
        self._catalog.submit(self._caller, with_state).result()
        if self._keeps_pace and self._catalog.index.is_usable:
            self._keeps_pace = self._await_index(self._store.head.value - _INDEX_SLACK)
