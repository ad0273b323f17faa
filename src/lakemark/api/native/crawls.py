"""Registering and crawling databases. `system` is a URN, or a name in the default metalake."""

from typing import Annotated

from litestar import delete, get, patch, post
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.loads import JobView, job_view
from lakemark.api.native.shapes import problems
from lakemark.catalog.ingestion.crawl.operations import RegisteredDatabase, Registration, SourceEdit
from lakemark.catalog.ingestion.source_removal import Removal
from lakemark.model.addresses import ConnectionFailed
from lakemark.model.errors import Invalid
from lakemark.model.records import iso_time

System = Annotated[str, QueryParameter(pattern=r"^[^\x00]*$")]


class ScheduleView(Struct):
    seconds: int
    next: str
    actor: Annotated[str, Meta(description="Whose rights the crawls have.")]


class DatabaseView(Struct):
    urn: str
    name: str
    url: str
    schedule: ScheduleView | None
    servers: Annotated[list[str], Meta(description="The other hosts and OpenLineage namespaces that mean it.")]
    instances: Annotated[list[str], Meta(description="The other platform instances that mean it.")]


class TestRequest(Struct, forbid_unknown_fields=True):
    system: Text | None = None
    url: str | None = None


class TestResult(Struct):
    connected: bool
    error: str | None


class CrawlRequest(Struct, forbid_unknown_fields=True):
    system: Text
    dry_run: bool = False
    force: bool = False
    url: Annotated[str, Meta(description="For a dry run: a database to read in place of the system's.")] | None = None
    confirms: Annotated[int, Meta(ge=1, le=2**62, description="A crawl whose missing tables to delete.")] | None = None


class ScheduleRequest(Struct, forbid_unknown_fields=True):
    system: Text
    seconds: int | None


class JobList(Struct):
    jobs: list[JobView]


def _view(database: RegisteredDatabase) -> DatabaseView:
    due = database.schedule
    schedule = ScheduleView(due.seconds, iso_time(due.due), due.caller.name) if due else None
    system, names = database.system, database.other_names
    return DatabaseView(system.urn, system.name, database.url, schedule, names.servers, names.instances)


@post("/v1/databases", status_code=200, responses=problems(409), body=Registration)
async def register_database(request: Call) -> DatabaseView:
    """Make a system of a database that can be connected to, or renew how to log in to one."""
    try:
        return _view(await request.catalog.crawls.register(request.caller, await request.parse(Registration)))
    except ConnectionFailed as error:
        raise Invalid(str(error)) from None


@get("/v1/databases", responses=problems(404))
async def get_database(request: Call, system: System) -> DatabaseView:
    """A system's URL, schedule and other names."""
    return _view(await request.catalog.crawls.get(request.caller, system))


@patch("/v1/databases", responses=problems(404, 409, 413), body=SourceEdit)
async def edit_database(request: Call) -> DatabaseView:
    """Change a source's URL, password or other names. A new connection is tested first."""
    try:
        return _view(await request.catalog.crawls.edit(request.caller, await request.parse(SourceEdit)))
    except ConnectionFailed as error:
        raise Invalid(str(error)) from None


@delete("/v1/databases", status_code=200, responses=problems(404, 409))
async def remove_database(request: Call, system: System, delete_tables: FromQuery[bool] = False) -> Removal:
    """End a source's schedule, and forget its URL and password. Its tables stay, unless they are to be deleted."""
    return await request.catalog.crawls.remove(request.caller, system, delete_tables)


@post("/v1/databases/test", status_code=200, responses=problems(404, 409), body=TestRequest)
async def test_database(request: Call) -> TestResult:
    """Connect to a system with its stored secrets, or to a URL. Nothing is stored."""
    crawls = request.catalog.crawls
    try:
        match await request.parse(TestRequest):
            case TestRequest(str(system), None):
                await crawls.test(request.caller, system)
            case TestRequest(None, str(url)):
                await crawls.test_url(request.caller, url)
            case _:
                raise Invalid('give either "system" or "url"')
    except ConnectionFailed as error:
        return TestResult(False, str(error))
    return TestResult(True, None)


@post("/v1/databases/schedule", status_code=200, responses=problems(404, 409), body=ScheduleRequest)
async def schedule_crawls(request: Call) -> DatabaseView:
    """Crawl a system every so many seconds, with the caller's rights; null ends that."""
    body = await request.parse(ScheduleRequest)
    return _view(await request.catalog.crawls.set_schedule(request.caller, body.system, body.seconds))


@post("/v1/crawls", status_code=202, responses=problems(404, 409), body=CrawlRequest)
async def start_crawl(request: Call) -> JobView:
    """Queue a crawl. `/v1/jobs/{id}` has its progress and its report."""
    body = await request.parse(CrawlRequest)
    job = await request.catalog.crawls.start(
        request.caller, body.system, body.dry_run, body.force, body.url, body.confirms
    )
    return job_view(request.caller, job)


@get("/v1/jobs", responses=problems(404))
async def list_jobs(request: Call, system: System, limit: Annotated[int, QueryParameter(ge=1, le=100)] = 20) -> JobList:
    """A system's newest crawls and loads."""
    found = await request.catalog.crawls.jobs(request.caller, system, limit)
    return JobList([job_view(request.caller, job) for job in found])


ROUTES = [
    register_database,
    get_database,
    edit_database,
    remove_database,
    test_database,
    schedule_crawls,
    start_crawl,
    list_jobs,
]
