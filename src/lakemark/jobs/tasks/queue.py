"""Runs the queued jobs of every server, each system's in order."""

import logging
import threading
import time
from collections.abc import Mapping

import msgspec

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.governance.personal_data.jobs import CLASSIFY
from lakemark.catalog.ingestion.crawl import scheduling
from lakemark.catalog.ingestion.crawl.job_state import CRAWL
from lakemark.catalog.ingestion.csv.job_state import LOAD, PATCH, JobState
from lakemark.catalog.ingestion.dbt.job_state import DBT
from lakemark.catalog.ingestion.job_records import drop_inputs
from lakemark.jobs.runner import BackgroundLoop
from lakemark.jobs.tasks.classify import ClassifyTask
from lakemark.jobs.tasks.crawl import CrawlTask
from lakemark.jobs.tasks.csv_load import LoadTask, PatchTask
from lakemark.jobs.tasks.dbt_load import DbtTask
from lakemark.jobs.tasks.task import Refused, Task
from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.model.records import now_millis
from lakemark.model.structures import Fault
from lakemark.store import jobs, schedules
from lakemark.store.database import Connection
from lakemark.store.jobs import JobRecord
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# How soon a job that another process has queued is noticed.
_LOOK_SECONDS = 0.5


class TaskQueue(BackgroundLoop):
    """Carries out the jobs of some kinds, one at a time."""

    exclusive = True

    def __init__(
        self, store: Store, catalog: Catalog, name: str, tasks: Mapping[str, type[Task]], arrived: threading.Event
    ) -> None:
        self.name = name
        super().__init__(store)
        self._catalog, self._tasks, self._arrived = catalog, tasks, arrived
        # By sender, when a job of theirs last began. Senders take turns, so that a long queue holds up only its own.
        self._served: dict[str, float] = {}

    def stop(self) -> None:
        self.stopping.set()
        self._arrived.set()
        super().stop()

    def step(self) -> None:
        self._arrived.clear()
        waiting = self.store.snapshot(jobs.unfinished)
        first_of_system = {job.subject: job for job in reversed(waiting)}.values()
        ours = [job for job in first_of_system if job.kind in self._tasks]
        senders = {job.actor for job in ours}
        self._served = {actor: last for actor, last in self._served.items() if actor in senders}
        if ours:
            job = min(ours, key=lambda job: (job.status != "running", self._served.get(job.actor, 0), job.id))
            self._served[job.actor] = time.monotonic()
            self._carry_out(job)
        elif not self.stopping.is_set():
            self._arrived.wait(_LOOK_SECONDS)

    def _carry_out(self, job: JobRecord) -> None:
        task = self._tasks[job.kind](self.store, self._catalog, job, self)
        try:
            task.carry_out()
        except Unavailable:
            # A shutdown, a new leader, or a database that is down: the job stays as it is, to be resumed.
            raise
        except Refused as refusal:
            task.state.errors, task.state.counts["errors"] = refusal.faults, refusal.count
        except Exception as error:
            known = isinstance(error, LakemarkError)
            log.error("a job failed", extra={"job": job.id, "cause": str(error)}, exc_info=not known)
            # What was counted for the chunk that failed was never stored.
            saved = self.store.snapshot(lambda db: jobs.by_id(db, job.id))
            task.state = msgspec.convert(saved.state if saved else {}, type(task.state))
            message = str(error) if known else "Lakemark failed on this job; its log has the cause"
            task.state.errors, task.state.counts["errors"] = [Fault("", None, message)], 1
        self.write(lambda db: _end(db, job, task.state, task.settings.reports_to))


class CrawlScheduler(BackgroundLoop):
    """Queues the crawls that are due. Any number of processes may, as that and the next due time are one write."""

    name = "crawl-scheduler"

    def step(self) -> None:
        if self.store.snapshot(lambda db: schedules.due(db, now_millis())):
            self.write(scheduling.start_next_due)
        else:
            self.stopping.wait(_LOOK_SECONDS)


def task_loops(store: Store, catalog: Catalog) -> list[BackgroundLoop]:
    """Jobs that read a source have a queue of their own, so that a slow database delays no load."""
    return [
        TaskQueue(store, catalog, "loader", {LOAD: LoadTask, PATCH: PatchTask, DBT: DbtTask}, catalog.jobs.arrived),
        TaskQueue(store, catalog, "crawler", {CRAWL: CrawlTask, CLASSIFY: ClassifyTask}, catalog.crawls.arrived),
        CrawlScheduler(store),
    ]


def _end(db: Connection, job: JobRecord, state: JobState, reports_to: int | None) -> None:
    state.progress = state.progress if state.errors else 1
    jobs.update(db, job.id, "failed" if state.errors else "succeeded", state)
    drop_inputs(db, job)
    if reports_to is None:
        return
    if state.errors:
        first = state.errors[0]
        place = f"{first.file} line {first.line}: " if first.line else ""
        message = f"Metadata load failed with {state.counts['errors']} invalid records ({place}{first.message})"
        jobs.add_event(db, reports_to, "FAILED", message[:1000].replace("\x00", ""))
    else:
        touched = sum(state.counts[name] for name in ("added", "changed", "deleted"))
        message = f"Bulk load process completed in {now_millis() - job.created}ms ({touched} structures upserted)"
        jobs.add_event(db, reports_to, "SUCCEEDED", message)
