"""Children, history, differences and impact."""

from typing import Annotated

from litestar import get
from litestar.params import FromQuery, QueryParameter
from msgspec import Struct

from lakemark.api.call import Call
from lakemark.api.native.reads import AsOf
from lakemark.api.native.shapes import problems
from lakemark.catalog.assets import browsing
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.history import timeline
from lakemark.catalog.history.diff import Diff, changes_between
from lakemark.catalog.history.timeline import Timeline
from lakemark.catalog.lineage.impact import ImpactWithOwners, impact_on
from lakemark.model import limits
from lakemark.model.errors import Invalid

Limit = Annotated[int, QueryParameter(ge=1, le=limits.PAGE_SIZE)]
Cursor = Annotated[int | None, QueryParameter(ge=0, le=2**62, description="From the page before.")]


class Child(Struct):
    urn: str
    kind: str
    name: str


class ChildPage(Struct):
    children: list[Child]
    cursor: str | None


@get("/v1/children", responses=problems(404, 410))
async def children(
    request: Call,
    urn: Annotated[str | None, QueryParameter(description="With none, the metalakes are listed.")] = None,
    limit: Limit = 100,
    cursor: Annotated[str | None, QueryParameter(description="From the page before.")] = None,
    as_of: AsOf = None,
) -> ChildPage:
    """What lies directly below an entity in the tree, columns included."""
    moment = Moment.parse(as_of)
    page = await request.catalog.read(
        request.caller, lambda snapshot: browsing.children(snapshot, urn or None, limit, cursor, moment)
    )
    return ChildPage([Child(node.urn, node.kind, node.name) for node in page.nodes], page.cursor)


@get("/v1/history", responses=problems(404))
async def history(
    request: Call,
    urn: Annotated[str | None, QueryParameter(description="With none, the whole catalog.")] = None,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Timeline:
    """What each commit did to an entity and its columns, newest first. A page can hold more steps than `limit`."""
    return await request.catalog.read(
        request.caller, lambda snapshot: timeline.timeline(snapshot, urn or None, limit, cursor)
    )


@get("/v1/diff", responses=problems(404, 410))
async def diff(
    request: Call,
    start: Annotated[str, QueryParameter(name="from", description="A revision, or an ISO 8601 time.")],
    to: Annotated[str | None, QueryParameter(description="The same; with none, now.")] = None,
    urn: Annotated[str | None, QueryParameter(description="Only this entity and what is below it.")] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Diff:
    """What differs between two moments."""
    first, second = Moment.parse(start, "from"), Moment.parse(to, "to")
    if first is None:
        raise Invalid("from is empty; give a revision or an ISO 8601 time")
    return await request.catalog.read(
        request.caller, lambda snapshot: changes_between(snapshot, first, second, urn or None, limit, cursor)
    )


@get("/v1/impact", responses=problems(404, 410))
async def impact(request: Call, urn: FromQuery[str], as_of: AsOf = None) -> ImpactWithOwners:
    """All that lies downstream of a table or a column, and its owners with their addresses."""
    moment = Moment.parse(as_of)
    return await request.catalog.read(request.caller, lambda snapshot: impact_on(snapshot, urn, moment))


ROUTES = [children, history, diff, impact]
