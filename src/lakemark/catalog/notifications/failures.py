"""Which checks and crawls have begun to fail: those that fail today, less those that people were told of."""

from typing import NamedTuple

from lakemark.catalog.ingestion.crawl.job_state import CRAWL
from lakemark.catalog.notifications.entities import meant_today
from lakemark.model import urns
from lakemark.model.health import CheckKind, Status
from lakemark.model.notices import Cause, CauseKind
from lakemark.store import announcements, check_results
from lakemark.store.announcements import Failure
from lakemark.store.check_results import CheckRow
from lakemark.store.database import Connection


class Failures(NamedTuple):
    causes: set[Cause]
    begun: set[Failure]
    ended: set[Failure]


def new_failures(db: Connection, after_job: int) -> Failures:
    """The jobs up to `after_job` have been looked at since they ended."""
    known = announcements.announced(db)
    checks = _of_checks(db, {one for one in known if one.kind != CRAWL})
    for system, job, status in announcements.last_jobs(db, CRAWL, after_job):
        failure = Failure(CRAWL, 0, system)
        if status == "failed" and failure not in known:
            checks.begun.add(failure)
            checks.causes.add(Cause(CauseKind.CRAWL, system, job))
        elif status != "failed" and failure in known:
            checks.ended.add(failure)
    return checks


def pass_over_old_failures(db: Connection) -> None:
    """Once, in an upgraded catalog. Freshness that is yet to be judged there may have lapsed long ago."""
    unjudged = {_failure(row) for row in check_results.with_max_age(db) if row.status == Status.UNKNOWN}
    announcements.update(db, new_failures(db, 0).begun | unjudged, ())
    announcements.put_setting(db, "upgraded", 0)


def _failure(row: CheckRow) -> Failure:
    return Failure(row.kind, 0 if row.kind == CheckKind.RUN else row.node, row.subject)


def _of_checks(db: Connection, known: set[Failure]) -> Failures:
    failing = {_failure(row): row for row in check_results.with_status(db, Status.FAILING)}
    begun, ended, causes = failing.keys() - known, known - failing.keys(), set()
    if ended:
        # A check that is running again, or was skipped, has not recovered.
        rows = check_results.about(db, {one.subject for one in ended})
        ended -= {_failure(row) for row in rows if row.status == Status.UNKNOWN}
    if begun:
        today = meant_today(db, {one.subject for one in (*begun, *known)})
        told = {one._replace(subject=today[one.subject].id) for one in known}
        for one in begun:
            # What is said of a column has a row for its table too.
            if (subject := today[one.subject]).kind != urns.COLUMN and one._replace(subject=subject.id) not in told:
                causes.add(Cause(CauseKind.CHECK, subject.id, failing[one].node))
    return Failures(causes, begun, ended)
