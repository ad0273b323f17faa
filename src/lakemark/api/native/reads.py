"""Search, entities, lineage and the change log."""

from typing import Annotated, Literal

from litestar import get
from litestar.params import FromQuery, QueryParameter

from lakemark.api.call import Call
from lakemark.api.native.shapes import ChangePage, EntityView, Hit, NameMatches, SearchResult, problems
from lakemark.catalog.core.entities import assemble
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.lineage.untraced import untraced_columns
from lakemark.formats.change_views import raw_json, view_of
from lakemark.model import limits
from lakemark.model.errors import Invalid, clip
from lakemark.model.queries import Criterion, Filter, Search, SortKey
from lakemark.model.records import Lineage, Node, State

_FACETS = ["kind", "platform", "tags", "glossaryTerms", "domains", "owners"]
AsOf = Annotated[str | None, QueryParameter(description="A revision, or an ISO 8601 time.")]


@get("/v1/search", responses=problems(410, 429))
async def search(
    request: Call,
    q: Annotated[str, QueryParameter(description="Words, phrases, AND, OR, NOT and field:value.")] = "",
    kind: Annotated[list[str] | None, QueryParameter(description="Entity types.")] = None,
    tag: Annotated[list[str] | None, QueryParameter(description="Names of effective tags; any of them.")] = None,
    under: Annotated[str | None, QueryParameter(description="The URN of an ancestor.")] = None,
    where: Annotated[
        list[str] | None, QueryParameter(name="filter", description="field=value or field!=value.")
    ] = None,
    facet: Annotated[list[str] | None, QueryParameter(description="Fields to count by; empty for none.")] = None,
    sort: Annotated[list[str] | None, QueryParameter(description="Fields; a leading - reverses one.")] = None,
    removed: Annotated[bool, QueryParameter(description="Include soft-deleted entities.")] = False,
    strict: Annotated[bool, QueryParameter(description="Never loosen a query that finds too little.")] = False,
    limit: Annotated[int, QueryParameter(ge=0, le=limits.PAGE_SIZE)] = 20,
    cursor: Annotated[str | None, QueryParameter(description="From the page before.")] = None,
) -> SearchResult:
    """Find entities and columns. Everything acknowledged before the call is in the result."""
    query = Search(
        q,
        tuple(_names(kind)),
        _filter(where or []),
        tuple(name for name in tag or () if name),
        under or None,
        tuple(SortKey(key.lstrip("-"), key.startswith("-")) for key in _names(sort)),
        tuple(_FACETS if facet is None else _names(facet)),
        include_removed=removed,
        is_lenient=not strict,
    )
    page = await request.catalog.search.page(request.caller, query, limit, cursor)
    hits = [Hit(found.node.urn, found.node.name, found.node.kind, found.path) for found in page.entities]
    return SearchResult(page.total, hits, page.facets, page.cursor, page.relaxed)


@get("/v1/names", responses=problems())
async def names(
    request: Call, name: Annotated[str, QueryParameter(description="Such as orders.total.")]
) -> NameMatches:
    """What has exactly this name, in any letter case. The name can begin with those above the entity."""

    def hits(chains: list[list[Node]]) -> list[Hit]:
        return [Hit(one[-1].urn, one[-1].name, one[-1].kind, [node.name for node in one]) for one in chains]

    return NameMatches(*map(hits, await request.catalog.search.named(request.caller, name)))


def _names(values: list[str] | None) -> list[str]:
    return [name for value in values or () for name in value.split(",") if name]


def _filter(conditions: list[str]) -> Filter:
    """Values of one field are alternatives; different fields must all hold."""
    values: dict[str, list[str]] = {}
    for condition in conditions:
        field, equals, value = condition.partition("=")
        if not (field and equals):
            raise Invalid(f'filter must be field=value or field!=value, not "{clip(condition)}"')
        values.setdefault(field, []).append(value)
    group = [Criterion(f.removesuffix("!"), tuple(v), negated=f.endswith("!")) for f, v in values.items()]
    return (tuple(group),) if group else ()


@get("/v1/entity", responses=problems(404, 410))
async def entity(request: Call, urn: FromQuery[str], as_of: AsOf = None) -> EntityView:
    """An entity with all of its versioned aspects."""
    moment = Moment.parse(as_of)

    def read(snapshot: Snapshot) -> EntityView:
        at = snapshot.revision(moment, urn)
        node = snapshot.existing(urn, at)
        found, twins = assemble(snapshot.as_stored(), [node], None, at)[0], snapshot.twins_of(node, at)
        own = {name: aspect.change.value for name, aspect in sorted(found.aspects.items())}
        shown = snapshot.load([node], None, at)[0].aspects if twins else {}
        combined = {
            name: raw_json(one.change.value) for name, one in shown.items() if one.change.value != own.get(name)
        }
        aspects, is_removed = {name: raw_json(value) for name, value in own.items()}, node.state != State.LIVE
        parts, untraced = [twin.urn for twin in twins], untraced_columns(snapshot, node, at)
        return EntityView(node.urn, node.kind, node.name, found.path, is_removed, aspects, combined, parts, untraced)

    return await request.catalog.read(request.caller, read, quick=True)


@get("/v1/lineage", responses=problems(404, 410))
async def lineage(
    request: Call,
    urn: FromQuery[str],
    direction: FromQuery[Literal["upstream", "downstream"]] = "upstream",
    depth: Annotated[int | None, QueryParameter(ge=1, description="Hops; with none, all.")] = None,
    limit: Annotated[int, QueryParameter(ge=1, le=limits.LINEAGE_NODES)] = limits.LINEAGE_NODES,
    as_of: AsOf = None,
) -> Lineage:
    """What lies upstream or downstream of a table, a column, a job, a chart or a dashboard."""
    upstream = direction == "upstream"
    return await request.catalog.graph.lineage(request.caller, urn, upstream, depth, limit, Moment.parse(as_of))


@get("/v1/changes", responses=problems())
async def changes(
    request: Call,
    after: Annotated[int, QueryParameter(ge=0, le=2**62, description="The last revision already seen.")] = 0,
    limit: Annotated[int, QueryParameter(ge=1, le=limits.PAGE_SIZE)] = 100,
    wait: Annotated[float, QueryParameter(ge=0, description="Seconds to wait if there is nothing yet.")] = 0,
) -> ChangePage:
    """The change log, in order."""
    page = await request.catalog.changelog.after(request.caller, after, limit, wait)
    return ChangePage([view_of(transition) for transition in page.transitions], page.head, page.until)


ROUTES = [search, names, entity, lineage, changes]
