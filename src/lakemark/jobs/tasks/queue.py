"""Runs the queued jobs of every server, each system's in order."""

import logging
from collections.abc import Mapping
from types import MappingProxyType

import msgspec

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.ingestion.csv.job_state import LOAD, PATCH, JobState
from lakemark.catalog.ingestion.job_records import drop_inputs
from lakemark.jobs.runner import BackgroundLoop
from lakemark.jobs.tasks.csv_load import LoadTask, PatchTask, Refused, Task
from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.model.records import now_millis
from lakemark.model.structures import Fault
from lakemark.store import jobs
from lakemark.store.database import Connection
from lakemark.store.jobs import JobRecord
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# How soon a job that another process has queued is noticed.
_LOOK_SECONDS = 0.5


class Loader(BackgroundLoop):
    name = "loader"
    exclusive = True
    # By the kind of job.
    runs: Mapping[str, type[Task]] = MappingProxyType({LOAD: LoadTask, PATCH: PatchTask})

    def __init__(self, store: Store, catalog: Catalog) -> None:
        super().__init__(store)
        self._catalog = catalog
        self.arrived = catalog.jobs.arrived

    def stop(self) -> None:
        self.stopping.set()
        self.arrived.set()
        super().stop()

    def step(self) -> None:
        self.arrived.clear()
        waiting = self.store.snapshot(jobs.unfinished)
        first_of_system = {job.subject: job for job in reversed(waiting)}.values()
        ours = [job for job in first_of_system if job.kind in self.runs]
        if ours:
            self._carry_out(min(ours, key=lambda job: job.id))
        elif not self.stopping.is_set():
            self.idle()

    def idle(self) -> None:
        self.arrived.wait(_LOOK_SECONDS)

    def _carry_out(self, job: JobRecord) -> None:
        run = self.runs[job.kind](self.store, self._catalog, job, self)
        try:
            run.carry_out()
        except Unavailable:
            # A shutdown, a new leader, or a database that is down: the job stays as it is, to be resumed.
            raise
        except Refused as refusal:
            run.state.errors, run.state.counts["errors"] = refusal.faults, refusal.count
        except Exception as error:
            known = isinstance(error, LakemarkError)
            log.error("a job failed", extra={"job": job.id, "cause": str(error)}, exc_info=not known)
            # What was counted for the chunk that failed was never stored.
            saved = self.store.snapshot(lambda db: jobs.by_id(db, job.id))
            run.state = msgspec.convert(saved.state if saved else {}, type(run.state))
            message = str(error) if known else "Lakemark failed on this job; its log has the cause"
            run.state.errors, run.state.counts["errors"] = [Fault("", None, message)], 1
        self.write(lambda db: _end(db, job, run.state, run.settings.reports_to))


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
