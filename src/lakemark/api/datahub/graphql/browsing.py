"""Autocomplete, browse, and the listings that are searches."""

from functools import partial
from typing import Any

from msgspec import structs

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.searching import facets_of, number, results_of, search_in, window
from lakemark.catalog.assets import browse_paths
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.queries import Criterion
from lakemark.model.records import Node

_GROUPS = ("container", "dataPlatform", "dataPlatformInstance")


async def _members(field: str, context: Context, source: Ref, input: Json | None = None) -> Json:
    given, own = input or {}, Criterion(field, (source.urn,))
    if given.get("count") != 0:
        return await context.once((field, source.urn, codec.encode(given)), lambda: results_of(context, given, own))
    # The MCP server asks every hit's domain for its size, which one facet answers for them all.
    search = await search_in(context, given)

    async def read(wanted: list[str]) -> dict[str, int]:
        also = (*search.also, ((Criterion(field, tuple(wanted)),),))
        counting = structs.replace(search, also=also, facets=(field,), facet_values=len(wanted) + limits.PAGE_SIZE)
        found = await context.catalog.search.hits(context.caller, counting, 0)
        return {one.value: one.count for one in found.facets[field]}

    total = await context.batcher((field, search), read).get(source.urn)
    facets = partial(facets_of, context, structs.replace(search, also=(*search.also, ((own,),))), given)
    return {"start": window(given).start, "count": 0, "total": total or 0, "searchResults": [], "facets": facets}


async def _product_assets(context: Context, source: Ref, input: Json | None = None) -> Json:
    assets = (await context.aspect(source.urn, "dataProductProperties")).get("assets", ())
    return await results_of(context, input or {}, Criterion("urn", tuple(one["destinationUrn"] for one in assets)))


async def _suggestions(context: Context, given: Json) -> list[Node]:
    search = await search_in(context, given)
    search = structs.replace(search, text=f"{search.text.strip().rstrip('*')}*", forgive_typos=True)
    async with context.meter.turn():
        page = await context.catalog.search.window(context.caller, search, 0, number(given, "limit", 10))
    return [entity.node for entity in page.entities]


def _suggested(nodes: list[Node]) -> Json:
    return {"suggestions": [node.name for node in nodes], "entities": [node.urn for node in nodes]}


async def _complete(context: Context, _: Any, input: Json) -> Json:
    return {"query": input["query"], "type": input.get("type"), **_suggested(await _suggestions(context, input))}


async def _complete_by_type(context: Context, _: Any, input: Json) -> Json:
    by_kind: dict[str, list[Node]] = {}
    for node in await _suggestions(context, input):
        by_kind.setdefault(node.kind, []).append(node)
    groups = [{"type": context.types.get(kind), **_suggested(nodes)} for kind, nodes in by_kind.items()]
    return {"query": input["query"], "suggestions": groups}


async def _browse(context: Context, _: Any, input: Json) -> Json:
    path, wanted, search = input.get("path") or [], window(input), await search_in(context, input)
    above = path[-1] if path else urns.DEFAULT_METALAKE

    async def inside(urn: str) -> int:
        async with context.meter.turn():
            return (await context.catalog.search.hits(context.caller, structs.replace(search, under=urn), 0)).total

    def groups(snapshot: Snapshot) -> Json:
        parent = snapshot.node(above)
        found = sorted(snapshot.children([parent] if parent else [], *_GROUPS), key=lambda node: node.name)
        shown = wanted.of(found)
        holding = {child.parent for child in snapshot.children(shown, "container")}
        page = [{"name": n.urn, "hasSubGroups": n.id in holding, "count": partial(inside, n.urn)} for n in shown]
        return {"start": wanted.start, "count": len(page), "total": len(found), "groups": page}

    async with context.meter.turn():
        listing = await context.catalog.read(context.caller, groups)
    return {**listing, "metadata": {"path": path, "totalNumEntities": partial(inside, above)}}


async def _browse_folders(context: Context, _: Any, input: Json) -> Json:
    """A page has the folders first, and then the entities."""
    path, wanted, search = input.get("path") or [], window(input), await search_in(context, input)
    async with context.meter.turn():
        ids = await context.catalog.search.all_ids(context.caller, search)
        found = await context.catalog.read(context.caller, partial(browse_paths.folder_at, ids=ids, path=path))
        context.meter.spend(len(ids))
    page: list[Any] = wanted.of([*({"name": n, "count": count} for n, count in found.folders.items()), *found.urns])
    return {
        "start": wanted.start,
        "count": wanted.size,
        "total": len(found.folders) + len(found.urns),
        "groups": [one for one in page if isinstance(one, dict)],
        "entities": [one for one in page if isinstance(one, str)],
        "metadata": {"path": path, "totalNumEntities": found.deeper},
    }


async def _folders_of(context: Context, _: Any, input: Json) -> list[list[str]]:
    entity = await context.entities.get(input["urn"])
    return browse_paths.paths_of(context.catalog.registry, entity) if entity else []


async def _list_queries(context: Context, _: Any, input: Json) -> Json:
    narrowed = {"source": input.get("source"), "entities": input.get("datasetUrn")}
    also = [Criterion(field, (value,)) for field, value in narrowed.items() if value]
    found = await results_of(context, {**input, "types": ["QUERY"]}, *also)
    return {**found, "queries": [hit["entity"] for hit in found["searchResults"]]}


BROWSING: Resolvers = {
    "Query.autoComplete": _complete,
    "Query.autoCompleteForMultiple": _complete_by_type,
    "Query.browse": _browse_folders,
    "Query.browsePaths": _folders_of,
    "Query.listDataProductAssets": lambda context, _, urn, input: _product_assets(context, Ref(urn), input),
    "Query.browseV2": _browse,
    "Query.listQueries": _list_queries,
    "Domain.entities": partial(_members, "domains"),
    "Container.entities": partial(_members, "container"),
    "DataProduct.entities": _product_assets,
}
