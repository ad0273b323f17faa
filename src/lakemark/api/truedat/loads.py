"""Accepting loads and changes to mutable metadata. Each becomes a job."""

import asyncio
import io
from collections.abc import Mapping
from typing import IO, Annotated, Any

import msgspec
from litestar import post, route
from litestar.datastructures import UploadFile
from msgspec import Meta, Struct, field

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError, GraphError
from lakemark.api.truedat.requests import body_of, identified, reading
from lakemark.api.truedat.systems import SYSTEM
from lakemark.api.truedat.versions import version_reply
from lakemark.catalog.assets.systems import find_system
from lakemark.catalog.ingestion.csv.job_state import BODY, PATCH, JobSettings, JobState, JsonUpload, MutablePatch
from lakemark.catalog.ingestion.csv.submit import destination, first_rows, submit_load
from lakemark.catalog.ingestion.job_records import JobRecord
from lakemark.formats import structure_csv
from lakemark.formats.structure_csv import Part
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound, TooLarge, clip
from lakemark.model.structures import DEFAULT_RELATION, STRUCTURE, Fault, RelationRow, StructureRow

_PARTS: dict[str, Part] = {
    "data_structures": "structures",
    "data_fields": "fields",
    "data_structure_relations": "relations",
}
_GRAFT_SECONDS = 30
Filled = Annotated[str, Meta(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]


class _Structure(Struct):
    external_id: Filled
    name: Filled
    group: Filled
    type: Filled
    class_: str | None = field(name="class", default=None)
    description: str | None = None
    metadata: Json | None = None
    mutable_metadata: Json | None = None


class _Relation(Struct):
    parent_external_id: str
    child_external_id: str
    relation_type_name: str | None = None


class _Upload(Struct):
    data_structures: list[_Structure]
    data_structure_relations: list[_Relation] | None = None


def _accepted(job: JobRecord) -> Reply:
    return Reply(status=202, headers={"location": f"/v1/jobs/{job.id}"})


async def _settings(call: Call, given: Mapping[str, Any], strict: bool) -> JobSettings:
    """`strict` refuses an unknown domain, which Truedat's CSV route passes over."""

    def word(name: str) -> str | None:
        value = given.get(name)
        return (
            str(value).lower()
            if isinstance(value, bool)
            else str(value)
            if isinstance(value, str | int) and value != ""
            else None
        )

    async def urn(space: str) -> str | None:
        id_ = word(space)
        found = await reading(call, lambda snapshot: snapshot.by_external_ids(space, [id_]).get(id_)) if id_ else None
        return found.urn if found else None

    settings = JobSettings(
        encoding=word("encoding") or "utf-8",
        merge=word("op") == "merge",
        dry_run=word("dry_run") == "true",
        domain=await urn("domain"),
        source=await urn("source"),
        inherit_domains=word("inherit_domains") == "true",
        root=word("external_id"),
        graft_onto=word("parent_external_id"),
    )
    if strict and word("domain") and settings.domain is None:
        raise FieldError("domain", "does not exist")
    if settings.graft_onto and not settings.root:
        raise FieldError("external_id", "can't be blank when parent_external_id is given")
    if job_id := word("job_id"):
        try:
            job = await call.catalog.jobs.get(call.caller, codec.integer(job_id, "job_id"))
            settings.reports_to = job.id if job.status == "external" else None
        except NotFound:
            settings.reports_to = None
    return settings


async def _read_csv(call: Call) -> tuple[JobSettings, dict[str, IO[bytes]]]:
    form = await call.multipart()
    settings = await _settings(call, form, strict=False)
    files: dict[str, IO[bytes]] = {}
    for name, part in _PARTS.items():
        given = form.get(name)
        if isinstance(given, UploadFile):
            given.file.seek(0)
            files[part], settings.labels[part] = given.file, clip(given.filename or name, 100)
        elif given:
            raise FieldError(name, "must be sent as a file")
    if "structures" not in files:
        raise FieldError("data_structures", "can't be blank")
    return settings, files


async def _read_json(call: Call) -> tuple[JobSettings, dict[str, IO[bytes]]]:
    content = bytearray()
    async for piece in call.stream():
        content += piece
        if len(content) > limits.BODY_BYTES:
            raise TooLarge(f"a JSON load can have at most {limits.BODY_BYTES:,} bytes; send more as CSV")

    def convert() -> tuple[Json, bytes]:
        body = codec.parse(bytes(content) or b"{}", Json)
        codec.check_depth(body, limits.JSON_DEPTH // 2)
        upload = codec.convert(body, _Upload, "the request body")
        structures = [
            StructureRow(
                n,
                s.external_id,
                s.name,
                s.group,
                s.type,
                s.class_ or None,
                s.description or None,
                s.metadata or {},
                s.mutable_metadata,
            )
            for n, s in enumerate(upload.data_structures, 1)
        ]
        relations = [
            RelationRow(n, r.parent_external_id, r.child_external_id, r.relation_type_name or DEFAULT_RELATION)
            for n, r in enumerate(upload.data_structure_relations or (), 1)
        ]
        return body, codec.encode(JsonUpload(structures, relations))

    body, spooled = await asyncio.to_thread(convert)
    return await _settings(call, body, strict=True), {BODY: io.BytesIO(spooled)}


def _is_form(call: Call) -> bool:
    return call.content_type[0].lower() == "multipart/form-data"


@post(SYSTEM + "/metadata", request_max_body_size=limits.UPLOAD_BYTES)
async def load(request: Call) -> Reply:
    may_create = request.flag("create_system")
    system = await reading(request, lambda snapshot: destination(snapshot, request.segment("system"), may_create))
    settings, files = await (_read_csv if _is_form(request) else _read_json)(request)
    job = await submit_load(request.catalog.jobs, request.caller, system, settings, files)
    # Connectors send one graft after another, each relying on the one before.
    return _accepted(await request.catalog.jobs.get(request.caller, job.id, _GRAFT_SECONDS) if settings.root else job)


def _system_named_in(file: IO[bytes], settings: JobSettings) -> str:
    """From the first row."""
    with first_rows({"structures": file}) as folder:
        path, label = folder / "structures", settings.labels["structures"]
        structure_csv.check_header(path, "structures", label, settings.encoding)
        first = next(structure_csv.read_structures(path, label, settings.encoding), None)
    if isinstance(first, Fault):
        raise Invalid(f"{first.file} line {first.line}: {first.message}")
    if first is None or not first.system:
        raise FieldError("system", "can't be blank")
    return first.system


@route("/api/data_structures/metadata", http_method=["POST", "PATCH"], request_max_body_size=limits.UPLOAD_BYTES)
async def load_naming_system(request: Call) -> Reply:
    if not _is_form(request):
        raise FieldError("data_structures", "must be sent as a file")
    settings, files = await _read_csv(request)
    name = settings.system_name = await asyncio.to_thread(_system_named_in, files["structures"], settings)
    system = await reading(request, lambda snapshot: find_system(snapshot, name))
    if parent := settings.graft_onto:
        await reading(request, lambda snapshot: identified(snapshot, STRUCTURE, parent))
    job = await submit_load(request.catalog.jobs, request.caller, system, settings, files)
    if (root := settings.root) and not settings.dry_run:
        job = await request.catalog.jobs.get(request.caller, job.id, _GRAFT_SECONDS)
        if job.status == "failed":
            raise GraphError(msgspec.convert(job.state, JobState).errors[0].message)
        if job.status == "succeeded":
            return await reading(
                request, lambda snapshot: version_reply(snapshot, identified(snapshot, STRUCTURE, root).id, None)
            )
    return _accepted(job)


@route(SYSTEM + "/metadata", http_method=["PATCH", "PUT"])
async def patch_mutable(request: Call) -> Reply:
    system = await reading(request, lambda snapshot: find_system(snapshot, request.segment("system")))
    body = await body_of(request)
    if body.get("op") not in ("replace", "merge"):
        raise FieldError("op", "must be replace or merge")
    values = codec.encode(codec.convert(body.get("values") or [], list[MutablePatch], "values"))
    settings = msgspec.to_builtins(JobSettings(merge=body["op"] == "merge"))
    return _accepted(
        await request.catalog.jobs.submit(request.caller, PATCH, system, settings, {BODY: io.BytesIO(values)})
    )


ROUTES = [load, load_naming_system, patch_mutable]
