"""Each check's newest result, by what it is about, and each job's runs. Both follow from values, points and edges.

A row never says anything of what lies downstream, so a failure costs its writer the same wherever it is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.health import (
    ASSERTION,
    ASSERTION_RUN,
    FRESHNESS_RUN,
    INCIDENT,
    JOB_RUN,
    TEST_RESULTS,
    UNIT_SECONDS,
    CheckKind,
    Status,
)
from lakemark.model.records import EdgeKind
from lakemark.store import aspects, points, tables
from lakemark.store.database import Connection
from lakemark.store.tables import PRESENT_SQL

_ASSERTS, _INCIDENT_ON, _INSTANCE_OF = "Asserts", "IncidentOn", "InstanceOf"
_TESTED = {"IsPassing": Status.PASSING, "IsFailing": Status.FAILING}
# From an assertion, an incident or a run to what it is about.
OF_CHECKS = frozenset({_ASSERTS, _INCIDENT_ON, _INSTANCE_OF})
RELATIONSHIPS = OF_CHECKS.union(_TESTED)
# A test that ended in an error vouches for nothing, and dbt stops a build for it too.
_RESULTS = {"SUCCESS": Status.PASSING, "FAILURE": Status.FAILING, "ERROR": Status.FAILING}
_LONGEST_AGE = 2**62
_COLUMNS = ", ".join(tables.CHECKS.columns)
_PENDING_AT_ONCE = 2000


class CheckRow(NamedTuple):
    # The entity whose values give the row: an assertion or an incident, a tested entity, or a job.
    origin: int
    # The assertion, the test, the incident or the run.
    node: int
    subject: int
    kind: str
    status: str
    time: int | None
    # For a freshness assertion that no tool reports on: how old its subject may be, in milliseconds.
    max_age: int | None = None


class RunRow(NamedTuple):
    run: int
    job: int
    # Unknown until it has ended, and for one that was skipped or will be tried again.
    status: str
    time: int


class _Stated(NamedTuple):
    relationship: str
    target: int
    # For a column, its table.
    table: int | None


def about(db: Connection, subjects: Collection[int], only_failing: bool = False) -> list[CheckRow]:
    # The text is joined to keep the planner from reading every failing check of the catalog.
    return _where(db, "subject IN ?list" + f" AND status || '' = '{Status.FAILING}'" * only_failing, list(subjects))


def from_origins(db: Connection, origins: Collection[int]) -> list[CheckRow]:
    return _where(db, "origin IN ?list", list(origins))


def with_status(db: Connection, status: Status) -> list[CheckRow]:
    return _where(db, "status = ?", status.value)


def with_max_age(db: Connection) -> list[CheckRow]:
    return _where(db, "max_age IS NOT NULL")


def any_fails(db: Connection) -> bool:
    return bool(db.rows("SELECT 1 FROM checks WHERE status = ? LIMIT 1", Status.FAILING.value))


def _where(db: Connection, condition: str, *params: object) -> list[CheckRow]:
    return list(map(CheckRow._make, db.many(_COLUMNS, f"checks WHERE {condition}", *params)))


def runs_of(db: Connection, job: int, limit: int) -> list[RunRow]:
    """Newest first."""
    sql = "SELECT run, job, status, time FROM job_runs WHERE job = ? ORDER BY time DESC, run DESC LIMIT ?"
    return list(map(RunRow._make, db.rows(sql, job, limit)))


def stored_runs(db: Connection, runs: Collection[int]) -> list[RunRow]:
    return list(map(RunRow._make, db.rows("SELECT run, job, status, time FROM job_runs WHERE run IN ?list", [*runs])))


def newest_runs(db: Connection, jobs: Collection[int], *statuses: Status) -> list[RunRow]:
    """For each job, the newest of its runs that have one of the statuses."""
    sql = (
        "SELECT r.run, r.job, r.status, r.time FROM nodes n CROSS JOIN job_runs r WHERE n.id IN ?list AND r.run ="
        " (SELECT run FROM job_runs WHERE job = n.id AND status IN ?list ORDER BY time DESC, run DESC LIMIT 1)"
    )
    return list(map(RunRow._make, db.rows(sql, list(jobs), [one.value for one in statuses]))) if jobs else []


def refresh(db: Connection, ids: Collection[int]) -> None:
    """Work out again what some entities' stored values say, and so the newest result of the jobs of any runs."""
    jobs = db.column("DELETE FROM job_runs WHERE run IN ?list RETURNING job", list(ids))
    db.insert(tables.JOB_RUNS, runs := derived_runs(db, ids))
    origins = list({*ids, *jobs, *(run.job for run in runs)})
    db.rows("DELETE FROM checks WHERE origin IN ?list", origins)
    db.insert(tables.CHECKS, derived_checks(db, origins))


def fill_pending(db: Connection) -> None:
    """A migration marks the entities whose rows are to be worked out."""
    sql = f"SELECT origin FROM checks WHERE status = 'pending' LIMIT {_PENDING_AT_ONCE}"
    while db.rows(sql):
        with db.transaction(write=True):
            refresh(db, db.column(sql))


def derived_runs(db: Connection, ids: Collection[int]) -> list[RunRow]:
    jobs = {id_: one.target for id_, own in _stated(db, ids).items() for one in own if one.relationship == _INSTANCE_OF}
    events = _newest(db, jobs, JOB_RUN)
    return [RunRow(id_, jobs[id_], status_of(event), event["timestampMillis"]) for id_, event in events.items()]


def derived_checks(db: Connection, ids: Collection[int]) -> list[CheckRow]:
    stated = _stated(db, ids)
    held = aspects.of_nodes(db, stated, (ASSERTION, INCIDENT, TEST_RESULTS))
    events = _newest(db, [id_ for id_ in stated if ASSERTION in held[id_]], ASSERTION_RUN)
    found = [
        CheckRow(job, run, job, CheckKind.RUN.value, status, time)
        for run, job, status, time in newest_runs(db, ids, Status.PASSING, Status.FAILING)
    ]
    for id_, own in stated.items():
        values = {name: aspect.change.decoded() for name, aspect in held[id_].items()}
        if ASSERTION in values:
            found += _of_assertion(id_, own, values[ASSERTION], events.get(id_, {}))
        if INCIDENT in values:
            found += _of_incident(id_, own, values[INCIDENT])
        if TEST_RESULTS in values:
            found += _of_tests(id_, own, values[TEST_RESULTS], held[id_][TEST_RESULTS].change.time)
    return found


def status_of(event: Json) -> str:
    """Of an assertion's run event, or a job's."""
    return _RESULTS.get(event.get("result", {}).get("type"), Status.UNKNOWN).value


def _stated(db: Connection, ids: Collection[int]) -> dict[int, set[_Stated]]:
    """What is deleted states nothing."""
    found = defaultdict(set)
    for source, *rest in db.many(
        f"e.source, e.relationship, e.target, CASE WHEN t.kind = '{urns.COLUMN}' THEN t.parent END",
        f"edges e CROSS JOIN nodes s CROSS JOIN nodes t WHERE e.source IN ?list AND e.role = {EdgeKind.PLAIN}"
        f" AND e.relationship IN ?list AND s.id = e.source AND s.state IN {PRESENT_SQL} AND t.id = e.target",
        list(ids),
        sorted(RELATIONSHIPS),
    ):
        found[source].add(_Stated(*rest))
    return found


def _newest(db: Connection, ids: Collection[int], aspect: str) -> dict[int, Json]:
    return {id_: codec.decode(body) for id_, body in points.newest(db, ids, aspect)} if ids else {}


def _subjects(stated: set[_Stated], relationship: str) -> set[int]:
    """What is said of a column is said of its table."""
    return {id_ for one in stated if one.relationship == relationship for id_ in (one.target, one.table) if id_}


def _of_assertion(id_: int, stated: set[_Stated], info: Json, event: Json) -> Iterator[CheckRow]:
    interval, max_age = info.get("freshnessAssertion", {}).get("schedule", {}).get("fixedInterval"), None
    if interval and event.get("runId", FRESHNESS_RUN) == FRESHNESS_RUN:
        unit = UNIT_SECONDS.get(interval["unit"], UNIT_SECONDS["DAY"])
        max_age = min(max(interval.get("multiple", 1), 0) * unit * 1000, _LONGEST_AGE)
    time = event.get("timestampMillis")
    for subject in _subjects(stated, _ASSERTS):
        yield CheckRow(id_, id_, subject, CheckKind.ASSERTION.value, status_of(event), time, max_age)


def _of_incident(id_: int, stated: set[_Stated], info: Json) -> Iterator[CheckRow]:
    status = Status.FAILING if info["status"]["state"] == "ACTIVE" else Status.PASSING
    for subject in _subjects(stated, _INCIDENT_ON):
        yield CheckRow(id_, id_, subject, CheckKind.INCIDENT.value, status.value, info["status"]["lastUpdated"]["time"])


def _of_tests(id_: int, stated: set[_Stated], results: Json, written: int) -> Iterator[CheckRow]:
    """A test that is listed on both sides fails."""
    entries = (*results["failing"], *results["passing"])
    time = max((one["lastComputed"]["time"] for one in entries if "lastComputed" in one), default=written)
    statuses = {one.target: status for name, status in _TESTED.items() for one in stated if one.relationship == name}
    for test, status in statuses.items():
        yield CheckRow(id_, test, id_, CheckKind.TEST.value, status.value, time)
