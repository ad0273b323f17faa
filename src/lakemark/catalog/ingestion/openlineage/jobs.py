"""Jobs, with what their events say about them. Each job is a source."""

from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.statements import Source
from lakemark.catalog.ingestion.openlineage.clocks import Clock, is_stamp_of, stamp
from lakemark.formats.openlineage import EventJob
from lakemark.model import sources, urns
from lakemark.model.codec import Json
from lakemark.model.minting import Minter
from lakemark.model.placement import INSTANCE

# Not the producer's name: only some of a job's events say what that is.
_PLATFORM = Minter("openlineage", "")
_INFO, _LOGIC = "dataJobInfo", "dataTransformLogic"
_UNTYPED = {"string": "JOB"}


def job_urn(namespace: str, name: str) -> str:
    return urns.make("dataJob", _flow_urn(namespace, name), urns.escape(name))


def _pipeline(name: str) -> str:
    """Airflow and Spark name a task by its pipeline, a dot, and its own name."""
    return name.partition(".")[0].strip() or name


def _flow_urn(namespace: str, name: str) -> str:
    return urns.make("dataFlow", _PLATFORM.platform, urns.escape(_pipeline(name)), urns.escape(namespace))


def record_job(edit: Editor, source: str, time: datetime, job: EventJob) -> str:
    """Gives its URN."""
    flow, urn = _declare_flow(edit, job), job_urn(job.namespace, job.name)
    clock, speaker, named = Clock(edit, urn), Source(edit, source), {"name": job.name, "flowUrn": flow}
    claims = _own_info(clock, speaker.unrecorded(urn, _INFO), named)
    info = {**named, "type": _UNTYPED, **claims, **speaker.said(urn, _INFO)}
    if job.type and clock.advance("type", stamp(time, job.type)):
        info["type"] = {"string": job.type}
    if job.description and clock.advance("description", stamp(time, job.description)):
        info["description"] = job.description
    speaker.say(urn, _INFO, info, claims)
    logic = speaker.unrecorded(urn, _LOGIC)
    queries = [one.get("queryStatement", {}).get("value") for one in logic.get("transforms", ())]
    is_ours = len(queries) == 1 and is_stamp_of(clock["sql"], queries[0])
    if job.sql and clock.advance("sql", stamp(time, job.sql)):
        value = {"transforms": [{"queryStatement": {"value": job.sql, "language": "SQL"}}]}
        speaker.say(urn, _LOGIC, value, logic if is_ours else None)
    return urn


def _own_info(clock: Clock, unrecorded: Json, named: Json) -> Json:
    """What events wrote before sources were recorded. The rest was a person's."""
    type_ = unrecorded.get("type", {})
    is_ours = {
        **{name: unrecorded.get(name) == value for name, value in named.items()},
        "type": type_ == _UNTYPED or is_stamp_of(clock["type"], type_.get("string")),
        "description": is_stamp_of(clock["description"], unrecorded.get("description")),
    }
    return {name: value for name, value in unrecorded.items() if is_ours.get(name)}


def _declare_flow(edit: Editor, job: EventJob) -> str:
    events, folder = Source(edit, sources.EVENTS), _PLATFORM.container([job.namespace])
    flow = _flow_urn(job.namespace, job.name)
    if not edit.current(folder, "containerProperties"):
        events.say(folder, "containerProperties", {"name": job.namespace})
        events.say(folder, "subTypes", {"typeNames": ["Namespace"]})
        events.say(folder, INSTANCE, _PLATFORM.platform_instance)
    if not edit.current(flow, "dataFlowInfo"):
        events.say(flow, "dataFlowInfo", {"name": _pipeline(job.name)})
        events.say(flow, "container", {"container": folder})
    return flow
