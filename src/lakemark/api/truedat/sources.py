"""Sources, and the jobs that their connectors report."""

from typing import Any

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import blaming
from lakemark.api.truedat.requests import body_of, data, editing, identified, optional, reading, text, timestamp
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.job_records import JobEvent, JobRecord
from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.records import Node
from lakemark.model.secret_masks import masked, refuse_masks
from lakemark.model.structures import RECORD

_SOURCE, _JOB = "/api/sources/{source:str}", "/api/jobs/{job:str}"


def _source(call: Call, snapshot: Snapshot) -> Node:
    return identified(snapshot, "source", call.segment("source"))


def _shown(snapshot: Snapshot, nodes: list[Node]) -> list[Json]:
    records = ((one.node.id, one.value(RECORD)) for one in snapshot.load(nodes, [RECORD]))
    return [
        {
            "id": id_,
            "external_id": one.get("externalId"),
            "type": one.get("type"),
            "active": True,
            **one.get("metadata", {}),
        }
        for id_, one in records
    ]


def _without_secrets(value: Any, path: str, secrets: dict[str, str | None]) -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(item, f"{path}.{name}", secrets) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, f"{path}.{at}", secrets) for at, item in enumerate(value)]
    given = value if isinstance(value, str) else codec.encode(value).decode()
    refuse_masks({path: given})
    if value is None or isinstance(value, bool) or masked(path, given) == given:
        return value
    secrets[path.replace("\x00", "")] = given
    return masked(path, given)


def _write(call: Call, edit: Editor, urn: str, given: Json) -> None:
    facts: Json = {"config": {}, **edit.current(urn, RECORD).get("metadata", {})}
    secrets: dict[str, str | None] = {}
    if "config" in given:
        facts["config"] = _without_secrets(optional(given, "config", Json) or {}, "config", secrets)
    if "active" in given:
        facts["active"] = bool(optional(given, "active", bool))
    edit.update(urn, RECORD, metadata=facts, **({"type": text(given, "type")} if "type" in given else {}))
    call.catalog.secrets.store(edit, urn, secrets)


@get("/api/sources")
async def list_sources(request: Call) -> Reply:
    sources = await reading(request, lambda snapshot: _shown(snapshot, snapshot.all_of("source")))
    return data([source for source in sources if request.text("type") in (None, source["type"])])


@post("/api/sources")
async def create_source(request: Call) -> Reply:
    given = await body_of(request, "source")
    external_id, _ = text(given, "external_id"), text(given, "type")

    def work(edit: Editor) -> Json:
        with blaming("external_id"):
            urn = edit.new_urn(external_id.strip(), lambda name: urns.make("source", urns.escape(name)))
        edit.put(urn, RECORD, {"externalId": external_id})
        _write(request, edit, urn, given)
        return _shown(edit, [identified(edit, "source", external_id)])[0]

    return data(await editing(request, work), 201)


@get(_SOURCE)
async def load_source(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: _shown(snapshot, [_source(request, snapshot)])[0]))


@route(_SOURCE, http_method=["PUT", "PATCH"])
async def update_source(request: Call) -> Reply:
    given = await body_of(request, "source")

    def work(edit: Editor) -> Json:
        _write(request, edit, (node := _source(request, edit)).urn, given)
        return _shown(edit, [node])[0]

    return data(await editing(request, work))


@delete(_SOURCE, status_code=200)
async def delete_source(request: Call) -> Reply:
    await editing(request, lambda edit: edit.hard_delete(_source(request, edit)))
    return Reply(status=204)


def _event(event: JobEvent) -> Json:
    return {"id": event.id, "type": event.type, "message": event.message, "inserted_at": timestamp(event.time)}


def _job(job: JobRecord, events: list[JobEvent]) -> Json:
    latest = {"status": events[-1].type, "message": events[-1].message} if events else {"status": "PENDING"}
    return {
        "id": job.id,
        "external_id": job.token,
        "source_id": job.subject,
        **job.settings,
        **latest,
        "inserted_at": timestamp(job.created),
        "updated_at": timestamp(events[-1].time if events else job.created),
        "_embedded": {"events": [_event(event) for event in events]},
    }


@get(_SOURCE + "/jobs")
async def list_jobs(request: Call) -> Reply:
    source = await reading(request, lambda snapshot: _source(request, snapshot))
    return data([_job(*pair) for pair in await request.catalog.jobs.of_source(request.caller, source)])


@post(_SOURCE + "/jobs")
async def create_job(request: Call) -> Reply:
    given = optional(await body_of(request), "job", Json) or {}
    source = await reading(request, lambda snapshot: _source(request, snapshot))
    settings = {"type": text(given, "type") if given.get("type") else None}
    return data(_job(await request.catalog.jobs.open_external(request.caller, source, settings), []), 201)


@get(_JOB)
async def load_job(request: Call) -> Reply:
    return data(_job(*await request.catalog.jobs.external(request.caller, request.segment("job"))))


@get(_JOB + "/events")
async def list_events(request: Call) -> Reply:
    _, events = await request.catalog.jobs.external(request.caller, request.segment("job"))
    return data([_event(event) for event in events])


@post(_JOB + "/events")
async def add_event(request: Call) -> Reply:
    given = await body_of(request, "event")
    type_, message = text(given, "type"), text(given, "message", 1000) if given.get("message") else ""
    return data(
        _event(await request.catalog.jobs.add_event(request.caller, request.segment("job"), type_, message)), 201
    )


ROUTES = [
    *(list_sources, create_source, load_source, update_source, delete_source),
    *(list_jobs, create_job, load_job, list_events, add_event),
]
