"""The company's last month: nightly runs, sizes, use and checks. Last night's copy of the orders went wrong."""

import random
from collections.abc import Iterator

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.health import ASSERTION, ASSERTION_RUN, JOB_RUN
from lakemark.model.minting import guid
from lakemark.model.records import iso_time
from lakemark.model.writes import Proposal, upsert
from lakemark.server.demo import company
from lakemark.server.demo.aspects import TABLES, job_urn, urn_of

DAYS = 30
_MINUTE = 60_000
_DAY = 24 * 60 * _MINUTE
_BYTES_OF_ROW = 120
_SATURDAY = 5


def month(now: int) -> Iterator[Proposal]:
    rng = random.Random(1)
    for table, column, name in company.CHECKS:
        custom = {"type": "rule", "entity": urn_of(table), "field": urn_of(f"{table}.{column}")}
        yield upsert(
            _check_urn(table, name), ASSERTION, {"type": "CUSTOM", "description": name, "customAssertion": custom}
        )
    for age in reversed(range(DAYS)):
        night = now - age * _DAY - 180 * _MINUTE
        for name, (rows, queries) in company.SIZES.items():
            yield from _measured(
                rng, name, night, round(rows * (1 - age * 0.004 - rng.random() * 0.003 * bool(age))), age
            )
            yield _used(rng, name, night, queries)
        for job in filter(None, (one.job for one in company.TABLES)):
            yield from _run(rng, job, night, has_failed=(job, age) == company.FAILED_RUN)
        for (table, _, name), failures in company.CHECKS.items():
            yield _result(name, table, night + 30 * _MINUTE, failures.get(age, 0))


def _check_urn(table: str, name: str) -> str:
    return urns.make("assertion", guid({"table": table, "name": name}))


def _measured(rng: random.Random, name: str, time: int, rows: int, age: int) -> Iterator[Proposal]:
    profile: Json = {"timestampMillis": time, "rowCount": rows, "sizeInBytes": rows * _BYTES_OF_ROW}
    if not age and name in company.PROFILES:
        profile["fieldProfiles"] = [
            {"fieldPath": path, "nullCount": nulls, "nullProportion": nulls / rows, "uniqueCount": distinct}
            | dict(zip(("min", "max"), ends, strict=False))
            for path, (nulls, distinct, *ends) in company.PROFILES[name].items()
        ]
    yield upsert(urn_of(name), "datasetProfile", profile)
    if not TABLES[name].job:
        written = time + rng.randrange(60) * _MINUTE
        operation = {"timestampMillis": written, "lastUpdatedTimestamp": written, "operationType": "INSERT"}
        yield upsert(urn_of(name), "operation", operation)


def _used(rng: random.Random, name: str, time: int, usual: int) -> Proposal:
    day = time // _DAY
    # The first of January 1970 was a Thursday.
    queries = round(usual * rng.uniform(0.8, 1.2) * (0.25 if (day + 3) % 7 >= _SATURDAY else 1))
    bucket = {"timestampMillis": day * _DAY, "eventGranularity": {"unit": "DAY", "multiple": 1}}
    counts = {"totalSqlQueries": queries, "uniqueUserCount": 1 + queries // 12}
    return upsert(urn_of(name), "datasetUsageStatistics", bucket | counts)


def _run(rng: random.Random, job: str, began: int, has_failed: bool) -> Iterator[Proposal]:
    urn, took = urns.make("dataProcessInstance", guid({"job": job, "time": began})), rng.randrange(4, 15) * _MINUTE
    created = {"time": began, "actor": "urn:li:corpuser:unknown"}
    yield upsert(urn, "dataProcessInstanceProperties", {"name": f"{job} {iso_time(began)[:10]}", "created": created})
    yield upsert(urn, "dataProcessInstanceRelationships", {"parentTemplate": job_urn(job), "upstreamInstances": []})
    result = {"type": "FAILURE" if has_failed else "SUCCESS", "nativeResultType": "airflow"}
    ended = {"timestampMillis": began + took, "status": "COMPLETE", "result": result, "durationMillis": took}
    yield upsert(urn, JOB_RUN, ended)


def _result(name: str, table: str, time: int, failures: int) -> Proposal:
    result = {"type": "FAILURE", "unexpectedCount": failures} if failures else {"type": "SUCCESS"}
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": result}
    return upsert(
        _check_urn(table, name),
        ASSERTION_RUN,
        {**event, "assertionUrn": _check_urn(table, name), "asserteeUrn": urn_of(table)},
    )
