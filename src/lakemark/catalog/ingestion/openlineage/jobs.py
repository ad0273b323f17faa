"""Jobs and runs. A run gathers what its events say, and a job has the edges of its newest run."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.governance import owners
from lakemark.catalog.ingestion.openlineage.clocks import Clock, stamp
from lakemark.formats.openlineage import EventJob, EventRun
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.minting import Minter
from lakemark.model.placement import INSTANCE

COLUMNS = "openLineageColumns"
# Not the producer's name: only some of a job's events say what that is.
_PLATFORM = Minter("openlineage", "")
_EDGES, _INFO, _PROPERTIES = "dataJobInputOutput", "dataJobInfo", "dataProcessInstanceProperties"
_LINKS = "dataProcessInstanceRelationships"
_RESULTS = {"COMPLETE": "SUCCESS", "FAIL": "FAILURE", "ABORT": "FAILURE"}


class StatedColumnEdge(NamedTuple):
    downstream: str
    operation: str
    upstream: str


class Statement(NamedTuple):
    """The lineage of one event, or of a whole run."""

    inputs: list[str]
    outputs: list[str]
    columns: list[StatedColumnEdge]


def record_job(edit: Editor, time: datetime, job: EventJob, run: EventRun | None, stated: Statement) -> None:
    urn = _declare(edit, job)
    clock = Clock(edit, urn)
    if job.type and clock.advance("type", stamp(time, job.type)):
        edit.update(urn, _INFO, type={"string": job.type})
    if job.description and clock.advance("description", stamp(time, job.description)):
        edit.update(urn, _INFO, description=job.description)
    if job.sql and clock.advance("sql", stamp(time, job.sql)):
        edit.update(urn, "dataTransformLogic", transforms=[{"queryStatement": {"value": job.sql, "language": "SQL"}}])
    if run is None:
        _set_edges(edit, urn, clock, stamp(time, stated), stated, is_whole=True)
    else:
        own = _record_run(edit, time, urn, run)
        _set_edges(edit, urn, clock, own["event"], _gather(edit, _run_urn(run.id), stated), bool(own["complete"]))


def _declare(edit: Editor, job: EventJob) -> str:
    """Airflow and Spark name a task by its pipeline, a dot, and its own name."""
    pipeline = job.name.partition(".")[0].strip() or job.name
    folder = _PLATFORM.container([job.namespace])
    flow = urns.make("dataFlow", _PLATFORM.platform, urns.escape(pipeline), urns.escape(job.namespace))
    urn = urns.make("dataJob", flow, urns.escape(job.name))
    if not edit.current(folder, "containerProperties"):
        edit.put(folder, "containerProperties", {"name": job.namespace})
        edit.put(folder, "subTypes", {"typeNames": ["Namespace"]})
        edit.put(folder, INSTANCE, _PLATFORM.platform_instance)
    if not edit.current(flow, "dataFlowInfo"):
        edit.put(flow, "dataFlowInfo", {"name": pipeline})
        edit.put(flow, "container", {"container": folder})
    if not edit.current(urn, _INFO):
        edit.put(urn, _INFO, {"name": job.name, "type": {"string": "JOB"}, "flowUrn": flow})
    return urn


def _run_urn(id_: str) -> str:
    return urns.make("dataProcessInstance", urns.escape(id_))


def _record_run(edit: Editor, time: datetime, job: str, run: EventRun) -> Clock:
    urn, millis = _run_urn(run.id), round(time.timestamp() * 1000)
    clock, old = Clock(edit, urn), edit.current(urn, _PROPERTIES)
    clock.advance("event", stamp(time, run.id))
    if run.state == "COMPLETE":
        clock.advance("complete", stamp(time, run.id))
    created = {"time": min(millis, old["created"]["time"]) if old else millis, "actor": "urn:li:corpuser:unknown"}
    edit.update(urn, _PROPERTIES, name=run.id, created=created)
    # An end is final, even if a progress report is dated after it.
    if run.state != "OTHER" and clock.advance("state", f"{run.state in _RESULTS:d} {stamp(time, run.state)}"):
        edit.update(urn, _PROPERTIES, customProperties={**old.get("customProperties", {}), "state": run.state})
    links = {"parentTemplate": job, "upstreamInstances": []}
    if run.parent:
        links["parentInstance"] = _run_urn(run.parent)
    edit.update(urn, _LINKS, **links | edit.current(urn, _LINKS))
    point: Json = {"timestampMillis": millis, "messageId": run.state, "status": "STARTED"}
    if run.state in _RESULTS:
        point |= {"status": "COMPLETE", "result": {"type": _RESULTS[run.state], "nativeResultType": run.state}}
    if run.state not in ("RUNNING", "OTHER"):
        edit.put(urn, "dataProcessInstanceRunEvent", point)
    if not old and edit.caller.limited:
        # Rights on a run are otherwise those common to all that it names, and its inputs may be read-only.
        owners.give_to_creator(edit, urn)
        edit.flush()
    return clock


def _gather(edit: Editor, run: str, stated: Statement) -> Statement:
    def side(aspect: str, name: str, named: list[str]) -> list[str]:
        every = sorted({*edit.current(run, aspect).get(name, ()), *named})
        edit.update(run, aspect, **{name: every or None})
        return every

    _put_columns(edit, run, [*_columns(edit, run), *stated.columns])
    inputs = side("dataProcessInstanceInput", "inputs", stated.inputs)
    return Statement(inputs, side("dataProcessInstanceOutput", "outputs", stated.outputs), _columns(edit, run))


def _columns(edit: Editor, urn: str) -> list[StatedColumnEdge]:
    return [
        StatedColumnEdge(*map(edge.get, StatedColumnEdge._fields))
        for edge in edit.current(urn, COLUMNS).get("edges", ())
    ]


def _put_columns(edit: Editor, urn: str, edges: Iterable[StatedColumnEdge]) -> None:
    edit.update(urn, COLUMNS, edges=[edge._asdict() for edge in sorted(set(edges))] or None)


def _set_edges(edit: Editor, job: str, clock: Clock, at: str, stated: Statement, is_whole: bool) -> None:
    """Until a run completes, what it has not spoken of stays. Otherwise each start would withdraw propagated tags."""
    if not any(stated):
        return

    def replaces(part: str) -> bool:
        return bool(is_whole or getattr(stated, part)) and clock.advance(part, at)

    old = edit.current(job, _EDGES)
    inputs = stated.inputs if replaces("inputs") else old.get("inputDatasets", [])
    outputs = stated.outputs if replaces("outputs") else old.get("outputDatasets", [])
    if replaces("columns"):
        _put_columns(edit, job, stated.columns)
    edges = _columns(edit, job)
    if clock["columns"] < clock["inputs"]:
        edges = _ending_in(edges, "upstream", set(inputs))
    entries = [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": [edge.upstream for edge in group],
            "downstreamType": "FIELD",
            "downstreams": [downstream],
            **({"transformOperation": operation} if operation else {}),
        }
        for (downstream, operation), group in groupby(_ending_in(edges, "downstream", set(outputs)), lambda e: e[:2])
    ]
    edit.update(job, _EDGES, inputDatasets=inputs, outputDatasets=outputs, fineGrainedLineages=entries or None)


def _ending_in(edges: list[StatedColumnEdge], end: str, tables: set[str]) -> list[StatedColumnEdge]:
    return [edge for edge in edges if (parts := urns.split_column(getattr(edge, end))) and parts[0] in tables]
