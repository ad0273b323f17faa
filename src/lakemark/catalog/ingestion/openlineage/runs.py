"""Runs. Each gathers what its events say."""

from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import owners
from lakemark.catalog.ingestion.openlineage.clocks import Clock, is_stamp_of, stamp
from lakemark.catalog.ingestion.openlineage.edges import COLUMNS, Edges, listed_columns, respelt
from lakemark.formats.openlineage import EventRun
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.store import expiries, graph, nodes

_PROPERTIES, _LINKS = "dataProcessInstanceProperties", "dataProcessInstanceRelationships"
_INPUTS, _OUTPUTS = "dataProcessInstanceInput", "dataProcessInstanceOutput"
_RESULTS = {"COMPLETE": "SUCCESS", "FAIL": "FAILURE", "ABORT": "FAILURE"}


def record_run(edit: Editor, time: datetime, job: str, run: EventRun, is_whole: bool) -> tuple[str, bool]:
    """Gives the stamp of the run's latest event, and whether any has said that its lineage is whole."""
    urn, millis = _urn(run.id), round(time.timestamp() * 1000)
    clock, old = Clock(edit, urn), edit.current(urn, _PROPERTIES)
    clock.advance("event", stamp(time, run.id))
    if is_whole:
        clock.advance("complete", stamp(time, run.id))
    created = {"time": min(millis, old["created"]["time"]) if old else millis, "actor": "urn:li:corpuser:unknown"}
    edit.update(urn, _PROPERTIES, name=run.id, created=created)
    # An end is final, even if a progress report is dated after it.
    if run.state != "OTHER" and clock.advance("state", f"{run.state in _RESULTS:d} {stamp(time, run.state)}"):
        edit.update(urn, _PROPERTIES, customProperties={**old.get("customProperties", {}), "state": run.state})
    links = {"parentTemplate": job, "upstreamInstances": []}
    if run.parent:
        links["parentInstance"] = _urn(run.parent)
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
    return clock["event"], bool(clock["complete"])


def is_expired(edit: Editor, run: EventRun) -> bool:
    return expiries.is_expired(unfiltered(edit), _urn(run.id))


def gather(edit: Editor, run: EventRun, stated: Edges) -> Edges:
    urn = _urn(run.id)
    old = respelt(edit, _edges_of(edit, urn))
    every = respelt(edit, Edges(old.inputs + stated.inputs, old.outputs + stated.outputs, old.columns + stated.columns))
    if every != old:
        edit.update(urn, _INPUTS, inputs=every.inputs or None)
        edit.update(urn, _OUTPUTS, outputs=every.outputs or None)
        edit.update(urn, COLUMNS, edges=[edge._asdict() for edge in every.columns] or None)
    return every


def edges_at(edit: Editor, job: str, at: str) -> Edges | None:
    """Those of the job's run that has a stamp."""
    db = unfiltered(edit)
    node = nodes.by_urn(db, job)
    runs = (urn for urn, aspect, _ in (graph.referrers(db, node.id) if node else ()) if aspect == _LINKS)
    return next((_edges_of(edit, urn) for urn in runs if is_stamp_of(at, urns.unescape(urns.split(urn)[1]))), None)


def _edges_of(edit: Editor, urn: str) -> Edges:
    inputs, outputs = edit.current(urn, _INPUTS).get("inputs", []), edit.current(urn, _OUTPUTS).get("outputs", [])
    return Edges(inputs, outputs, listed_columns(edit, urn))


def _urn(id_: str) -> str:
    return urns.make("dataProcessInstance", urns.escape(id_))
