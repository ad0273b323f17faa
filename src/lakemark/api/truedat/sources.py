"""Sources, and the jobs that their connectors report."""

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import blaming
from lakemark.api.truedat.requests import body_of, data, identified, optional, reading, text, timestamp, writing
from lakemark.catalog.core.deletion import delete_subtree
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.ingestion import external_sources
from lakemark.catalog.ingestion.external_sources import SourceChange
from lakemark.catalog.ingestion.job_records import JobEvent, JobRecord
from lakemark.model.codec import Json
from lakemark.model.records import Node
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


def _change(given: Json) -> SourceChange:
    return SourceChange(
        type=text(given, "type") if "type" in given else None,
        config=(optional(given, "config", Json) or {}) if "config" in given else None,
        active=bool(optional(given, "active", bool)) if "active" in given else None,
    )


@get("/api/sources")
async def list_sources(request: Call) -> Reply:
    sources = await reading(request, lambda snapshot: _shown(snapshot, snapshot.all_of("source")))
    return data([source for source in sources if request.text("type") in (None, source["type"])])


@post("/api/sources")
async def create_source(request: Call) -> Reply:
    given = await body_of(request, "source")
    external_id, _ = text(given, "external_id"), text(given, "type")

    def work(transaction: Transaction) -> Json:
        with blaming("external_id"):
            node = external_sources.create(transaction, request.catalog.secrets, external_id, _change(given))
        return _shown(transaction, [node])[0]

    return data(await writing(request, work), 201)


@get(_SOURCE)
async def load_source(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: _shown(snapshot, [_source(request, snapshot)])[0]))


@route(_SOURCE, http_method=["PUT", "PATCH"])
async def update_source(request: Call) -> Reply:
    given = await body_of(request, "source")

    def work(transaction: Transaction) -> Json:
        node = _source(request, transaction)
        external_sources.update(transaction, request.catalog.secrets, node.urn, _change(given))
        return _shown(transaction, [node])[0]

    return data(await writing(request, work))


@delete(_SOURCE, status_code=200)
async def delete_source(request: Call) -> Reply:
    await writing(request, lambda transaction: delete_subtree(transaction, _source(request, transaction)))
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
