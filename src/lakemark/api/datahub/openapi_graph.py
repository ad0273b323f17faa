"""Relationships and lineage edges."""

from litestar import get, post
from msgspec import Struct

from lakemark.api.call import Call, Reply, Text, reply
from lakemark.api.datahub.actions import list_parameter
from lakemark.api.datahub.filters import WireFilter, holds, read_filter
from lakemark.api.datahub.openapi_reads import slice_test
from lakemark.catalog.lineage.graph import Relationships
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.queries import Criterion, Filter
from lakemark.model.records import Edge, EdgeKind


class _EdgeFilters(Struct, rename="camel"):
    source_filter: WireFilter | None = None
    destination_filter: WireFilter | None = None
    edge_filter: WireFilter | None = None


class _Anchors(Struct):
    urns: list[Text] | None = None


def _direction(call: Call, *choices: str) -> str | None:
    given = call.text("direction")
    if given is not None and given.upper() not in choices:
        raise Invalid(f'direction must be {" or ".join(choices)}, not "{clip(given)}"')
    return given and given.upper()


async def _neighbours(call: Call, names: list[str]) -> tuple[list[tuple[str, Edge]], Json]:
    """The far end of each edge of one entity, and the page's figures."""
    urn, incoming = call.required("urn"), _direction(call, "OUTGOING", "INCOMING") == "INCOMING"
    call.catalog.entities.type_of(urn)
    start, count = call.number("start", 0), call.number("count", 200, high=limits.PAGE_SIZE)
    end = ((Criterion("urn", (urn,)),),)
    which = Relationships(names, target=end) if incoming else Relationships(names, source=end)
    which.include_removed = call.flag("includeSoftDelete")
    edges = await call.catalog.graph.edges(call.caller, which, count, skip=start)
    # The client pages until `count` is 0.
    figures = {
        "start": start,
        "count": len(edges),
        "total": await call.catalog.graph.count(call.caller, which),
    }
    return [(edge.source if incoming else edge.target, edge) for edge in edges], figures


@get("/openapi/relationships/v1")
async def related(request: Call) -> Reply:
    found, figures = await _neighbours(request, request.texts("relationshipTypes"))
    entities = [
        {"urn": far, "relationshipType": edge.relationship, **({"via": edge.via} if edge.via else {})}
        for far, edge in found
    ]
    return reply({**figures, "entities": entities})


@get("/relationships")
async def related_restli(request: Call) -> Reply:
    names = [name for item in list_parameter(request, "types") or () for name in item.split(",")]
    found, figures = await _neighbours(request, names)
    return reply({**figures, "relationships": [{"type": e.relationship, "entity": far} for far, e in found]})


def _render(edge: Edge) -> Json:
    result: Json = {
        "relationshipType": edge.relationship,
        "source": {"urn": edge.source, "entityType": urns.kind_of(edge.source)},
        "destination": {"urn": edge.target, "entityType": urns.kind_of(edge.target)},
    }
    if edge.kind == EdgeKind.FROM_TARGET:
        result.update(upstream=edge.target, downstream=edge.source)
    elif edge.kind == EdgeKind.TO_TARGET:
        result.update(upstream=edge.source, downstream=edge.target)
    return {**result, "via": edge.via} if edge.via else result


async def _scroll(call: Call, which: Relationships, edge_filter: Filter = ()) -> Reply:
    which.names, which.include_removed = call.texts("relationshipTypes"), call.flag("includeSoftDelete")
    count, in_slice = call.number("count", 10, 1, limits.PAGE_SIZE), slice_test(call)
    after = call.number("scrollId", 0, high=2**62)
    edges = await call.catalog.graph.edges(call.caller, which, count + 1, after)
    rendered = (_render(edge) for edge in edges[:count] if in_slice(edge.id))
    more = {"scrollId": str(edges[count - 1].id)} if len(edges) > count else {}
    return reply({"results": [result for result in rendered if holds(edge_filter, result)], **more})


@post("/openapi/v3/relationship/scroll")
async def scroll_relationships(request: Call) -> Reply:
    body = await request.parse(_EdgeFilters)
    near = read_filter(body.source_filter), request.texts("sourceTypes")
    far = read_filter(body.destination_filter), request.texts("destinationTypes")
    # The "source" filters choose the entities that one starts from; INCOMING follows edges that end at them.
    source, target = (far, near) if _direction(request, "OUTGOING", "INCOMING") == "INCOMING" else (near, far)
    which = Relationships(source=source[0], source_kinds=source[1], target=target[0], target_kinds=target[1])
    return await _scroll(request, which, read_filter(body.edge_filter))


@post("/openapi/v3/lineage/scroll")
async def scroll_lineage(request: Call) -> Reply:
    anchors, direction = (await request.parse(_Anchors)).urns, _direction(request, "UPSTREAM", "DOWNSTREAM")
    which = Relationships(only_lineage=True)
    if anchors:
        which.lineage_of = ([] if direction == "DOWNSTREAM" else anchors, [] if direction == "UPSTREAM" else anchors)
    return await _scroll(request, which)


ROUTES = [related, scroll_relationships, scroll_lineage]
