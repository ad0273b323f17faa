"""Health, incidents, expected freshness and deprecation."""

from typing import Annotated

from litestar import get, post
from litestar.params import FromQuery
from msgspec import Meta, Struct

from lakemark.api.call import Call
from lakemark.api.native.shapes import problems
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance.deprecation import set_deprecated
from lakemark.catalog.lineage.graph import start_of
from lakemark.catalog.quality import freshness, incidents, vitals
from lakemark.catalog.quality.check_names import names_of_checks
from lakemark.catalog.quality.health import health_of
from lakemark.model.health import CheckKind, Status
from lakemark.model.records import iso_time
from lakemark.model.writes import parse_time


class CheckView(Struct):
    urn: str
    name: str
    status: Status
    time: Annotated[str | None, Meta(description="Of its newest result.")]
    kind: CheckKind


class Step(Struct):
    urn: str
    name: str


class Quality(Struct):
    status: Annotated[Status, Meta(description="What its own checks say.")]
    checks: Annotated[list[CheckView], Meta(description="Those that fail come first.")]
    rows: int | None
    bytes: int | None
    updated: Annotated[str | None, Meta(description="When its data was last written.")]
    upstream_failing: Annotated[list[str], Meta(description="URNs, nearest first.")]
    upstream_paths: Annotated[list[list[Step]], Meta(description="From each of the nearest of those to the entity.")]


class NewIncident(Struct, forbid_unknown_fields=True):
    urn: Annotated[str, Meta(description="What it is about.")]
    title: str
    description: str | None = None


class Raised(Struct):
    urn: str


class Resolution(Struct, forbid_unknown_fields=True):
    urn: Annotated[str, Meta(description="The incident.")]
    message: str | None = None


class Expectation(Struct, forbid_unknown_fields=True):
    urn: str
    hours: Annotated[int | None, Meta(description="With null, nothing is expected any more.")]


class Deprecation(Struct, forbid_unknown_fields=True):
    urn: str
    deprecated: bool = True
    note: str = ""
    replacement: Annotated[str | None, Meta(description="The URN of what to use instead.")] = None
    ends: Annotated[str | None, Meta(description="When it will be taken away, as an ISO 8601 time.")] = None


def _time(millis: int | None) -> str | None:
    return None if millis is None else iso_time(millis)


@get("/v1/quality", responses=problems(404))
async def quality(request: Call, urn: FromQuery[str]) -> Quality:
    """Whether an entity can be trusted today."""

    def read(snapshot: Snapshot) -> Quality:
        node = start_of(snapshot, urn, None)
        health = health_of(snapshot, [node])[node.id]
        checks = sorted((one for one in health.checks if one.counts), key=lambda one: one.status is not Status.FAILING)
        names = names_of_checks(snapshot, checks)
        return Quality(
            health.status,
            [CheckView(one.node.urn, names[one.node.id], one.status, _time(one.time), one.kind) for one in checks],
            *vitals.size_of(snapshot, node),
            _time(vitals.last_updated(snapshot, [node]).get(node.id)),
            [one.node.urn for one in health.upstream],
            [[Step(step.urn, step.name) for step in one.path] for one in health.upstream if one.path],
        )

    return await request.catalog.read(request.caller, read)


@post("/v1/incidents", status_code=201, responses=problems(404), body=NewIncident)
async def raise_incident(request: Call) -> Raised:
    """Say that something is wrong with an entity. It is failing until the incident is resolved."""
    body = await request.parse(NewIncident)

    def work(transaction: Transaction) -> str:
        subject = transaction.whole(transaction.named(body.urn))
        return incidents.raise_incident(transaction, subject, body.title, body.description)

    return Raised(await request.catalog.write(request.caller, work))


@post("/v1/incidents/resolve", status_code=204, responses=problems(404), body=Resolution)
async def resolve_incident(request: Call) -> None:
    """End an incident."""
    body = await request.parse(Resolution)
    await request.catalog.write(
        request.caller,
        lambda transaction: incidents.resolve(transaction, transaction.named(body.urn, "incident"), body.message),
    )


@post("/v1/freshness", status_code=204, responses=problems(404), body=Expectation)
async def expect_freshness(request: Call) -> None:
    """Expect a table to be written at least every so many hours."""
    body = await request.parse(Expectation)
    await request.catalog.write(
        request.caller,
        lambda transaction: freshness.expect(transaction, transaction.whole(transaction.named(body.urn)), body.hours),
    )


@post("/v1/deprecation", status_code=204, responses=problems(404), body=Deprecation)
async def deprecate(request: Call) -> None:
    """Tell people to stop using an entity, or take that back."""
    body = await request.parse(Deprecation)
    ends = parse_time(body.ends, "ends") if body.ends else None

    def work(transaction: Transaction) -> None:
        node = transaction.whole(transaction.named(body.urn))
        replacement = transaction.named(body.replacement) if body.replacement else None
        set_deprecated(transaction, [node], body.deprecated, body.note, ends, replacement)

    await request.catalog.write(request.caller, work)


ROUTES = [quality, raise_incident, resolve_incident, expect_freshness, deprecate]
