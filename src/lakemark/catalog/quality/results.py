"""The recent results of assertions, and the recent runs of jobs."""

from collections.abc import Collection
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.quality.series import newest_events
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.health import ASSERTION_RUN, JOB_RUN, Status
from lakemark.model.records import Node
from lakemark.store import check_results

_LONGEST = 500
_COUNTS = {"unexpectedCount": "unexpected", "missingCount": "missing"}
# Enough to find a run's start behind its end, and a retry.
_EVENTS_OF_RUN = 4
_OUTCOMES = {
    "SUCCESS": "Succeeded",
    "FAILURE": "Failed",
    "SKIPPED": "Skipped",
    "UP_FOR_RETRY": "To be retried",
    "STARTED": "Started",
}


class Result(NamedTuple):
    status: Status
    time: int
    # What the tool said or measured.
    message: str
    url: str | None


class Run(NamedTuple):
    node: Node
    status: Status
    # Of its newest event.
    time: int
    outcome: str
    millis: int | None
    url: str | None


def results_of(snapshot: Snapshot, assertions: Collection[Node], each: int) -> dict[int, list[Result]]:
    """By id, newest first."""
    events = newest_events(snapshot, [node.id for node in assertions], ASSERTION_RUN, each)
    return {node.id: list(map(_result, events[node.id])) for node in assertions}


def _result(event: Json) -> Result:
    result = event.get("result", {})
    status = Status(check_results.status_of(event))
    return Result(status, event["timestampMillis"], clip(_message(result), _LONGEST), result.get("externalUrl"))


def _message(result: Json) -> str:
    native, error = result.get("nativeResults", {}), result.get("error", {})
    if said := error.get("properties", {}).get("message") or native.get("message"):
        return str(said)
    parts = [f"{result[name]:,} {word}" for name, word in _COUNTS.items() if result.get(name)]
    if parts and result.get("rowCount"):
        parts[-1] += f" in {result['rowCount']:,} rows"
    if isinstance(measured := result.get("actualAggValue"), int | float):
        parts.append(f"measured {measured:,.10g}")
    if error:
        parts.append(error["type"].replace("_", " ").lower())
    return ", ".join(parts or (f"{name}: {value}" for name, value in native.items() if name != "status"))


def runs_of(snapshot: Snapshot, job: Node, limit: int) -> list[Run]:
    """Those of its newest runs that the caller may see, newest first."""
    rows = check_results.runs_of(unfiltered(snapshot), job.id, limit)
    shown = snapshot.by_ids([row.run for row in rows]) if rows else {}
    return described_runs(snapshot, [shown[row.run] for row in rows if row.run in shown])


def described_runs(snapshot: Snapshot, runs: Collection[Node]) -> list[Run]:
    events = newest_events(snapshot, [node.id for node in runs], JOB_RUN, _EVENTS_OF_RUN)
    return [_run(node, events[node.id]) for node in runs if events[node.id]]


def _run(node: Node, events: list[Json]) -> Run:
    last, time = events[0], events[0]["timestampMillis"]
    spans = (time - one["timestampMillis"] for one in events[1:] if one["status"] == "STARTED" != last["status"])
    return Run(
        node,
        Status(check_results.status_of(last)),
        time,
        _OUTCOMES.get(last.get("result", {}).get("type") or last["status"], "Ended"),
        last.get("durationMillis", next(spans, None)),
        next((one["externalUrl"] for one in events if "externalUrl" in one), None),
    )
