"""Finding personal data, and reviewing what was found."""

from typing import Annotated

from litestar import delete, get, post
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.crawls import System
from lakemark.api.native.loads import JobView, job_view
from lakemark.api.native.shapes import problems
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance.personal_data import own_kinds, review, settings
from lakemark.catalog.governance.personal_data.review import Choice, Outcome, Suggestions
from lakemark.catalog.ingestion.crawl.databases import find_database
from lakemark.model import limits
from lakemark.model.personal_data import Kind


class ClassifyRequest(Struct, forbid_unknown_fields=True):
    urn: Text
    tag: Annotated[Text | None, Meta(description="The tag to suggest, in place of the source's or `pii`.")] = None


class Decisions(Struct, forbid_unknown_fields=True):
    accept: list[Choice] = []
    reject: list[Choice] = []


class SettingsView(Struct):
    on_crawl: bool
    sample: bool
    region: str | None
    tag: str | None


class SettingsChange(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    system: Text
    on_crawl: bool | None = None
    sample: bool | None = None
    region: Text | None = None
    tag: Text | None = None


class KindView(Struct, forbid_unknown_fields=True):
    name: Text
    tag: Text
    columns: Annotated[list[Text], Meta(description="Wildcard patterns, such as *badge* or patient.ward.")] = []
    values: Annotated[Text | None, Meta(description="A regular expression for whole sampled values.")] = None
    number: Annotated[Text | None, Meta(description="python-stdnum's name for a number, such as de.idnr.")] = None


class KindList(Struct):
    built_in: list[str]
    kinds: list[KindView]


@post("/v1/classify", status_code=202, responses=problems(404), body=ClassifyRequest)
async def classify(request: Call) -> JobView:
    """Queue a search for personal data in all that lies under an entity. It tags nothing."""
    body = await request.parse(ClassifyRequest)
    return job_view(request.caller, await request.catalog.crawls.classify(request.caller, body.urn, body.tag))


@get("/v1/suggestions", responses=problems(404))
async def list_suggestions(
    request: Call,
    under: FromQuery[str | None] = None,
    limit: Annotated[int, QueryParameter(ge=1, le=limits.UPDATES)] = 100,
    cursor: FromQuery[str | None] = None,
) -> Suggestions:
    """Those that are neither accepted nor rejected, sources first."""
    return await request.catalog.read(
        request.caller, lambda snapshot: review.open_suggestions(snapshot, under, limit, cursor)
    )


@post("/v1/suggestions", status_code=200, responses=problems(404, 409, 413), body=Decisions)
async def decide_suggestions(request: Call) -> Outcome:
    """Accept and reject suggestions, all or none."""
    body = await request.parse(Decisions)
    return await request.catalog.write(
        request.caller, lambda transaction: review.decide(transaction, body.accept, body.reject)
    )


def _view(found: settings.SourceSettings) -> SettingsView:
    return SettingsView(found.on_crawl, found.sample, found.region, found.tag)


@get("/v1/classify/settings", responses=problems(404))
async def classification_settings(request: Call, system: System) -> SettingsView:
    """Whether a source is classified after each crawl, and whether its values are sampled."""
    return await request.catalog.read(
        request.caller, lambda snapshot: _view(settings.settings_of(snapshot, find_database(snapshot, system)))
    )


@post("/v1/classify/settings", status_code=200, responses=problems(404), body=SettingsChange)
async def configure_classification(request: Call) -> SettingsView:
    """Change how a source is classified."""
    body = await request.parse(SettingsChange)

    def work(transaction: Transaction) -> SettingsView:
        given = {name: getattr(body, name) for name in SettingsView.__struct_fields__}
        return _view(settings.configure(transaction, find_database(transaction, body.system), **given))

    return await request.catalog.write(request.caller, work)


@get("/v1/classify/kinds", responses=problems())
async def list_kinds(request: Call) -> KindList:
    """The kinds of data that are looked for."""

    def read(snapshot: Snapshot) -> KindList:
        own = ((tag.name, kind) for tag, kind in own_kinds.own_kinds(snapshot))
        return KindList([*map(str, Kind)], [KindView(k.name, tag, k.columns, k.values, k.number) for tag, k in own])

    return await request.catalog.read(request.caller, read)


@post("/v1/classify/kinds", status_code=204, responses=problems(409, 413), body=KindView)
async def define_kind(request: Call) -> None:
    """Add a kind of your own, or replace the one of its name."""
    body = await request.parse(KindView)
    kind = own_kinds.Definition(body.name, body.columns, body.values, body.number)
    await request.catalog.write(request.caller, lambda transaction: own_kinds.define(transaction, body.tag, kind))


@delete("/v1/classify/kinds", status_code=204, responses=problems(404))
async def remove_kind(request: Call, name: FromQuery[str]) -> None:
    """Stop looking for a kind of your own. What it has tagged stays."""
    await request.catalog.write(request.caller, lambda transaction: own_kinds.remove(transaction, name))


ROUTES = [
    classify,
    list_suggestions,
    decide_suggestions,
    classification_settings,
    configure_classification,
    list_kinds,
    define_kind,
    remove_kind,
]
