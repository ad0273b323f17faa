"""Where metadata comes from: databases to crawl, dbt projects and CSV files to load, and the jobs that do it."""

import asyncio
from typing import IO, Any
from urllib.parse import quote, urlencode

import msgspec
from litestar import get, post
from litestar.datastructures import UploadFile

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.abilities import having, may_create
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.assets.systems import systems_by_name
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.personal_data.settings import settings_of
from lakemark.catalog.ingestion.crawl.operations import Registration, SourceEdit
from lakemark.catalog.ingestion.crawl.reports import report_of
from lakemark.catalog.ingestion.csv.job_state import JobSettings, JobState
from lakemark.catalog.ingestion.csv.submit import PARTS, destination, submit_load
from lakemark.catalog.ingestion.dbt import reports as dbt_reports
from lakemark.catalog.ingestion.dbt.job_state import DbtSettings
from lakemark.catalog.ingestion.job_records import JobRecord, verdict_of, warnings_of
from lakemark.catalog.ingestion.other_names import OtherNames
from lakemark.catalog.ingestion.source_removal import count_tables
from lakemark.formats.dbt_files import FILES
from lakemark.model import codec, limits
from lakemark.model.access import Right
from lakemark.model.addresses import URL, ConnectionFailed
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.web.explanations import names_in
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import Paging, page, read, see
from lakemark.web.text import link

_SCHEDULES = {
    0: "Only when asked",
    3600: "Every hour",
    21_600: "Every 6 hours",
    86_400: "Every day",
    604_800: "Every week",
}


def _with_state(job: JobRecord) -> tuple[JobRecord, JobState]:
    return job, msgspec.convert(job.state, JobState)


@get("/ui/sources")
async def sources(request: Call) -> Reply:
    paging = Paging.of(request, 50)

    def work(snapshot: Snapshot) -> tuple[list[Any], dict[str, Any]]:
        found = systems_by_name(snapshot)
        shown, writable = paging.window.of(found), having(snapshot, found, Right.WRITE)
        urls = [properties_of(stored).get(URL) for stored in snapshot.described(shown)]
        return list(zip(cards(snapshot, shown), urls, strict=True)), {
            "total": len(found),
            "names": [node.name for node in found if node.urn in writable],
            "managed": having(snapshot, shown, Right.MANAGE),
            "may_create": may_create(snapshot, "dataPlatformInstance"),
        }

    systems, values = await read(request, work)
    jobs = await asyncio.gather(*(request.catalog.crawls.jobs(request.caller, c.node.urn, 1) for c, _ in systems))
    rows = [(*system, next(iter(own), None)) for system, own in zip(systems, jobs, strict=True)]
    return await page(request, "sources", rows=rows, paging=paging, **values)


@get("/ui/source")
async def source(request: Call) -> Reply:
    urn, crawls = request.required("urn"), request.catalog.crawls
    database, jobs = await crawls.get(request.caller, urn), await crawls.jobs(request.caller, urn)
    system = database.system
    subject, tables = await read(request, lambda one: (header_of(one, system.urn), count_tables(one, system)))
    values = {"tables": tables, "database": database, "jobs": list(map(_with_state, jobs)), "schedules": _SCHEDULES}
    classification = await read(request, lambda snapshot: settings_of(snapshot, system))
    return await page(request, "source", subject=subject, classification=classification, **values)


def _url(form: Form) -> str:
    """From its parts, so that the password has a field that hides it."""
    if (engine := form.required("engine")) == "url":
        url, given = form.required("url"), {"user": form.text("user"), "password": form.raw("password")}
        query = urlencode({name: value for name, value in given.items() if value})
        return f"{url}{'&' if '?' in url else '?'}{query}" if query else url
    place = form.required("database")
    if engine == "sqlite":
        return f"sqlite:///{place}"
    user, password = (quote(part, safe="") for part in (form.text("user"), form.raw("password")))
    login = f"{user}:{password}@" if password else f"{user}@" if user else ""
    return link(f"{engine}://{login}{form.required('host')}/{quote(place, safe='')}", sslmode=form.text("sslmode"))


@post("/ui/sources/{action:str}")
async def act(request: Call) -> Reply:
    form, caller, crawls = await Form.of(request), request.caller, request.catalog.crawls
    urn = form.text("urn")
    try:
        match request.segment("action"):
            case "test":
                await (crawls.test(caller, urn) if urn else crawls.test_url(caller, _url(form)))
                return await page(request, "notice", message="Connected.")
            case "register":
                urn = (await crawls.register(caller, Registration(_url(form), form.text("name") or None))).system.urn
                return see(f"/ui/jobs/{(await crawls.start(caller, urn)).id}")
            case "crawl":
                confirms = form.number("confirms") if form.flag("confirms") else None
                started = await crawls.start(caller, urn, form.flag("dry_run"), form.flag("force"), confirms=confirms)
                return see(f"/ui/jobs/{started.id}")
            case "edit":
                await crawls.edit(caller, SourceEdit(urn, _url(form)))
                return see(link("/ui/source", urn=urn))
            case "name":
                name = [form.required("name")]
                names = OtherNames(instances=name) if form.text("kind") == "instance" else OtherNames(servers=name)
                await crawls.edit(
                    caller, SourceEdit(urn, remove=names) if form.flag("remove") else SourceEdit(urn, add=names)
                )
                return see(link("/ui/source", urn=urn))
            case "remove":
                removal = await crawls.remove(caller, urn, form.flag("delete_tables"))
                return see("/ui/sources" if removal.deleted else link("/ui/source", urn=urn))
            case "schedule":
                await crawls.set_schedule(caller, urn, form.number("seconds") or None)
                return see(link("/ui/source", urn=urn))
            case other:
                raise no_form(other)
    except ConnectionFailed as error:
        raise Invalid(str(error)) from None


@post("/ui/upload", request_max_body_size=limits.UPLOAD_BYTES)
async def upload(request: Call) -> Reply:
    parts = await request.multipart()
    form, files = Form(parts), dict[str, IO[bytes]]()
    settings = JobSettings(encoding=form.text("encoding") or "utf-8", dry_run=form.flag("dry_run"))
    for part in PARTS:
        if isinstance(given := parts.get(part), UploadFile) and given.filename:
            given.file.seek(0)
            files[part], settings.labels[part] = given.file, clip(given.filename, 100)
    if "structures" not in files:
        raise Invalid("choose a file of structures")
    name = form.required("system")
    system = await read(request, lambda snapshot: destination(snapshot, name, not name.startswith("urn:li:")))
    job = await submit_load(request.catalog.jobs, request.caller, system, settings, files)
    return see(f"/ui/jobs/{job.id}")


@post("/ui/upload/dbt", request_max_body_size=len(FILES) * limits.DBT_FILE_BYTES)
async def upload_dbt(request: Call) -> Reply:
    parts = await request.multipart()
    form, chosen = Form(parts), {name: parts.get(name.removesuffix(".json")) for name in FILES}
    files = {name: given.file for name, given in chosen.items() if isinstance(given, UploadFile) and given.filename}
    names = form.text("system") or None, form.text("project") or None
    settings = DbtSettings(form.flag("dry_run"), *names, form.flag("force"))
    return see(f"/ui/jobs/{(await request.catalog.dbt.start(request.caller, files, settings)).id}")


@get("/ui/jobs/{id:str}")
async def job(request: Call) -> Reply:
    id_, wait = codec.integer(request.segment("id"), "the job's id"), request.number("wait", 0, 0, 5)
    found = await request.catalog.jobs.get(request.caller, id_, wait)
    if found.status == "external":
        raise NotFound(f"the job {id_} is a connector's")
    system = await read(request, lambda snapshot: snapshot.by_id(found.subject))
    values = {
        "state": _with_state(found)[1],
        "warnings": warnings_of(request.caller, found),
        "verdict": verdict_of(request.caller, found),
        "report": report_of(request.caller, found),
        "dbt": dbt_reports.report_of(request.caller, found),
        "system": system if system and system.is_present and system.kind != "metalake" else None,
    }
    said = [*warnings_of(request.caller, found), *(one.message for one in _with_state(found)[1].errors)]
    names = await read(request, lambda snapshot: names_in(snapshot, said))
    return await page(request, "job", job=found, names=names, **values)


ROUTES = [sources, source, act, upload, upload_dbt, job]
