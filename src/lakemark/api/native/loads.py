"""Loading a dbt project, watching a job, and reading a system back in the form that a load takes."""

from typing import Annotated, Literal

import msgspec
from litestar import Response, get, post
from litestar.datastructures import UploadFile
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Meta, Struct

from lakemark.api.call import Call
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets.systems import find_system
from lakemark.catalog.ingestion.crawl.job_state import CrawlReport
from lakemark.catalog.ingestion.crawl.reports import report_of
from lakemark.catalog.ingestion.csv.export import ExportPage, export_page
from lakemark.catalog.ingestion.csv.job_state import JobState
from lakemark.catalog.ingestion.dbt import reports as dbt_reports
from lakemark.catalog.ingestion.dbt.job_state import DbtReport, DbtSettings
from lakemark.catalog.ingestion.job_records import JobRecord, verdict_of, warnings_of
from lakemark.formats.dbt_files import FILES
from lakemark.model import codec, limits
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.records import Caller, iso_time
from lakemark.model.structures import Fault
from lakemark.model.verdicts import Verdict


class JobView(Struct):
    id: int
    kind: str
    created: str
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: Annotated[float, Meta(description="From 0 to 1.")]
    counts: dict[str, int]
    examples: Annotated[dict[str, list[str]], Meta(description="The first external ids of each outcome.")]
    errors: Annotated[list[Fault], Meta(description="The first 100; `counts.errors` has their number.")]
    stage: Annotated[str | None, Meta(description="What a crawl or a dbt load is doing.")]
    report: Annotated[CrawlReport | None, Meta(description="What a crawl found.")]
    warnings: Annotated[list[str], Meta(description="Such as for a tag that it took off a table or a column.")]
    verdict: Annotated[Verdict | None, Meta(description="Of a dry run: its changes, each breaking or harmless.")]
    dbt: Annotated[DbtReport | None, Meta(description="What a dbt load found.")]


class DbtForm(Struct):
    """Describes the form in the OpenAPI document."""

    manifest: bytes
    catalog: bytes | None = None
    run_results: bytes | None = None
    sources: bytes | None = None
    system: str | None = None
    project: str | None = None
    dry_run: bool = False
    force: bool = False


def job_view(caller: Caller, job: JobRecord) -> JobView:
    if job.status == "external":
        raise NotFound(f"the job {job.id} is a connector's; see /api/jobs")
    state = msgspec.convert(job.state, JobState)
    outcome = state.progress, state.counts, state.examples, state.errors
    stage = job.state.get("stage") if job.status == "running" else None
    return JobView(
        job.id,
        job.kind,
        iso_time(job.created),
        job.status,
        *outcome,
        stage,
        report_of(caller, job),
        warnings_of(caller, job),
        verdict_of(caller, job),
        dbt_reports.report_of(caller, job),
    )


@post(
    "/v1/dbt",
    status_code=202,
    responses=problems(404, 409),
    request_max_body_size=len(FILES) * limits.DBT_FILE_BYTES,
    body=DbtForm,
    body_type="multipart/form-data",
)
async def load_dbt(request: Call) -> Response[JobView]:
    """Queue the load of a dbt project's files. `/v1/jobs/{id}` has its progress and its report."""
    if request.content_type[0].lower() != "multipart/form-data":
        raise Invalid("send the files as multipart/form-data")
    form = await request.multipart()
    files = {f"{name}.json": given.file for name, given in form.items() if isinstance(given, UploadFile)}
    fields = {name: given for name, given in form.items() if not isinstance(given, UploadFile)}
    try:
        settings = msgspec.convert(fields, DbtSettings, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"the form: {clip(str(error))}") from None
    if unknown := sorted(fields.keys() - set(DbtSettings.__struct_fields__)):
        raise Invalid(f'the form\'s field "{clip(unknown[0])}" is neither a file nor a setting')
    record = await request.catalog.dbt.start(request.caller, files, settings)
    return Response(job_view(request.caller, record), headers={"Location": f"/v1/jobs/{record.id}"})


@get("/v1/jobs/{job_id:str}", responses=problems(404))
async def job(
    request: Call,
    job_id: FromPath[str],
    wait: Annotated[float, QueryParameter(ge=0, description="Seconds to wait for it to end.")] = 0,
) -> JobView:
    """A load, a crawl or a change to mutable metadata. It has succeeded only once it is searchable."""
    record = await request.catalog.jobs.get(request.caller, codec.integer(job_id, "the job's id"), wait)
    return job_view(request.caller, record)


@get("/v1/structures", responses=problems(404))
async def structures(request: Call, system: FromQuery[str], cursor: FromQuery[str | None] = None) -> ExportPage:
    """A page of a system's live structures, each table with its columns. `system` is an external id, URN or name."""
    after = codec.integer(cursor or "0", "cursor", 0)
    return await request.catalog.read(
        request.caller, lambda snapshot: export_page(snapshot, find_system(snapshot, system), after)
    )


ROUTES = [load_dbt, job, structures]
