"""Starting the crawls that are due."""

import secrets

from msgspec import structs, to_builtins

from lakemark.catalog.ingestion.crawl.job_state import CRAWL, CrawlSettings, CrawlState
from lakemark.catalog.ingestion.job_records import sent_by
from lakemark.model.records import Caller, now_millis
from lakemark.model.structures import Fault
from lakemark.store import accounts, jobs, schedules
from lakemark.store.database import Connection
from lakemark.store.schedules import Schedule


def new_schedule(db: Connection, caller: Caller, system: int, seconds: int) -> Schedule:
    account = accounts.account(db, caller.name) if caller.verified else None
    return Schedule(caller, system, seconds, now_millis() + seconds * 1000, account.created if account else 0)


def _caller_now(db: Connection, schedule: Schedule) -> Caller | None:
    """A schedule outlasts a login, so it follows what has become of the account."""
    account = accounts.account(db, schedule.caller.name) if schedule.caller.verified else None
    if account is None:
        return None if schedule.account else schedule.caller
    if account.disabled or schedule.account not in (0, account.created):
        return None
    return structs.replace(schedule.caller, limited=schedule.caller.limited or not account.admin)


def start_next_due(db: Connection) -> None:
    """Turns that were missed are not made up for."""
    now = now_millis()
    if (schedule := next(iter(schedules.due(db, now)), None)) is None:
        return
    step = schedule.seconds * 1000
    schedules.put(db, structs.replace(schedule, due=now + step - (now - schedule.due) % step))
    if any(job.kind == CRAWL and job.subject == schedule.system for job in jobs.unfinished(db)):
        return
    caller, token = _caller_now(db, schedule), secrets.token_hex(12)
    settings = sent_by(caller or schedule.caller, to_builtins(CrawlSettings(scheduled=True)))
    job = jobs.create(db, token, CRAWL, schedule.system, "queued", schedule.caller.name, settings)
    if caller is None:
        fail(db, job.id, f"the account of {schedule.caller.name} is disabled or deleted; set the schedule again")


def fail(db: Connection, job: int, message: str) -> None:
    state = CrawlState(errors=[Fault("", None, message)])
    state.counts["errors"] = 1
    jobs.update(db, job, "failed", state)
