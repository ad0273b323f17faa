"""Relationships, and lineage with its paths."""

from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from typing import Any

from msgspec import structs

from lakemark.api.datahub.filters import holds
from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.searching import filter_in, kinds_in, number, window
from lakemark.catalog.core.paging import Window
from lakemark.catalog.lineage.graph import Relationships
from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, TooLarge
from lakemark.model.queries import Criterion, Filter, Search
from lakemark.model.records import Edge, EdgeKind, Lineage

_PATHS = 50
_URNS_AT_ONCE = 5000


async def _edges(context: Context, which: Relationships) -> list[Edge]:
    edges = await context.catalog.graph.edges(context.caller, which, limits.LINEAGE_NODES + 1)
    if len(edges) > limits.LINEAGE_NODES:
        raise TooLarge(f"there are more than {limits.LINEAGE_NODES:,} relationships; scroll through them by OpenAPI")
    context.meter.spend(len(edges))
    return edges


def _up_and_down(edge: Edge) -> tuple[str, str]:
    return (edge.target, edge.source) if edge.kind == EdgeKind.FROM_TARGET else (edge.source, edge.target)


def _page(found: list[Json] | None, given: Json) -> Json:
    wanted, found = window(given, 100), found or []
    page = wanted.of(found)
    return {"start": wanted.start, "count": len(page), "total": len(found), "relationships": page}


async def related(context: Context, urn: str, direction: str, names: list[str], removed: bool = False) -> list[Json]:
    async def read(wanted: list[str]) -> dict[str, list[Json]]:
        which, end = Relationships(names, include_removed=removed), ((Criterion("urn", tuple(wanted)),),)
        which.source, which.target = ((), end) if direction == "INCOMING" else (end, ())
        found = defaultdict(list)
        for edge in await _edges(context, which):
            near, far = (edge.target, edge.source) if direction == "INCOMING" else (edge.source, edge.target)
            found[near].append({"type": edge.relationship, "direction": direction, "entity": far})
        return found

    return await context.batcher((direction, removed, *names), read).get(await context.stored_urn(urn)) or []


async def _relationships(context: Context, source: Ref, input: Json) -> Json:
    found = await related(context, source.urn, input["direction"], input["types"], bool(input.get("includeSoftDelete")))
    return _page(found, input)


async def _neighbours(context: Context, source: Ref, input: Json) -> Json:
    upstream = input["direction"] == "UPSTREAM"

    async def read(wanted: list[str]) -> dict[str, list[Json]]:
        found = defaultdict(list)
        for edge in await _edges(context, Relationships(lineage_of=(wanted, []) if upstream else ([], wanted))):
            far, near = _up_and_down(edge)[:: 1 if upstream else -1]
            found[near].append({"type": edge.relationship, "entity": far, "degree": 1})
        return found

    return _page(await context.batcher(input["direction"], read).get(await context.stored_urn(source.urn)), input)


class _Walk:
    """A traversal, and the ways through it."""

    def __init__(self, context: Context, start: str, upstream: bool, graph: Lineage) -> None:
        self._context, self._start, self._upstream = context, start, upstream
        self.depths = {node.urn: node.depth for node in graph.nodes}
        # Edges come level by level, so each node's first is on a shortest path.
        self._before: dict[str, list[str]] = defaultdict(list)
        self._before_job: dict[str, dict[str, None]] = defaultdict(dict)
        for edge in graph.edges:
            near, far = (edge.downstream, edge.upstream) if upstream else (edge.upstream, edge.downstream)
            self._before[far].append(near)

    def _shortest(self, urn: str) -> list[str]:
        path = [urn]
        while path[-1] in self.depths:
            path.append(self._before[path[-1]][0])
        return path[::-1]

    async def paths(self, ends: list[str]) -> list[list[str]]:
        """One for each last hop, with the query or job that a hop goes through."""
        through = await self._context.once(self, self._vias)

        def spelt(way: list[str]) -> list[str]:
            return [way[0], *(urn for hop in pairwise(way) for urn in (*through.get(hop, ())[:1], hop[1]))]

        ways = [
            [*way, end]
            for end in ends
            for near in (self._before.get(end) or list(self._before_job.get(end, ())))[:_PATHS]
            if end not in (way := self._shortest(near))
        ]
        return list(map(spelt, ways[:_PATHS]))

    async def jobs(self) -> dict[str, int]:
        """What a column's lineage goes through, queries apart, with the depth of the first column that it writes."""
        through, found = await self._context.once(self, self._vias), dict[str, int]()
        for far, depth in self.depths.items():
            for near in self._before[far]:
                for via in through.get((near, far), ()):
                    if urns.kind_of(via) != "query":
                        found.setdefault(via, depth)
                        self._before_job[via][near] = None
        return found

    async def _vias(self) -> dict[tuple[str, str], list[str]]:
        ends, found = [self._start, *self.depths], defaultdict(list)
        async with self._context.meter.turn():
            edges = await _edges(self._context, Relationships(lineage_of=(ends, []) if self._upstream else ([], ends)))
        for edge in edges:
            if edge.via:
                up, down = _up_and_down(edge)
                found[(down, up) if self._upstream else (up, down)].append(edge.via)
        return found


def _degree(depth: int) -> str:
    return str(depth) if depth < 3 else "3+"


def _depth_limit(filter_: Filter) -> int | None:
    depths: list[int] = []
    for group in filter_ or ((),):
        asked = [value for one in group if one.field == "degree" and not one.negated for value in one.values]
        if not asked or not set(asked) <= {"1", "2"}:
            return None
        depths += map(int, asked)
    return max(depths)


def _table_of(urn: str) -> str:
    column = urns.split_column(urn)
    return column[0] if column else urn


async def _matching(context: Context, given: Json, filter_: Filter, depths: dict[str, int]) -> set[str]:
    """Lineage leaves out what is deleted by itself, so most filters need no search."""
    text, kinds, matched = (given.get("query") or "").strip() or "*", kinds_in(context, given), set[str]()
    # Clients filter column lineage by what they know of tables: type, platform, owner.
    judged = {hit: hit if urns.COLUMN in kinds else _table_of(hit) for hit in depths}
    judged = {hit: urn for hit, urn in judged.items() if not kinds or urns.kind_of(urn) in kinds}
    for group in filter_ or ((),):
        degrees = (tuple(one for one in group if one.field == "degree"),)
        rest = tuple(one for one in group if one.field != "degree" and (one.field, one.negated) != ("removed", True))
        wanted = {degree for degree in ("1", "2", "3+") if holds(degrees, {"degree": degree})}
        near = [hit for hit in judged if _degree(depths[hit]) in wanted]
        context.meter.spend(len(judged))
        if rest or text != "*":
            found = await _among(context, Search(text, filter=(rest,)), list({judged[hit] for hit in near}))
            near = [hit for hit in near if judged[hit] in found]
        matched.update(near)
    return matched


async def _among(context: Context, search: Search, candidates: list[str]) -> set[str]:
    found: set[str] = set()
    for start in range(0, len(candidates), _URNS_AT_ONCE):
        only = ((Criterion("urn", tuple(candidates[start : start + _URNS_AT_ONCE])),),)
        async with context.meter.turn():
            page = await context.catalog.search.window(
                context.caller, structs.replace(search, also=(only,)), 0, _URNS_AT_ONCE
            )
        found.update(entity.node.urn for entity in page.entities)
    return found


async def _across(can_keep_columns: bool, context: Context, _: Any, input: Json) -> Json:
    urn, upstream, filter_ = input["urn"], input["direction"] == "UPSTREAM", filter_in(context, input)
    try:
        async with context.meter.turn():
            graph = await context.catalog.graph.lineage(
                context.caller, urn, upstream, _depth_limit(filter_), limits.LINEAGE_NODES
            )
            context.meter.spend(len(graph.nodes))
    except NotFound:
        graph = Lineage([], [], False)
    walk = _Walk(context, urn, upstream, graph)
    flags = input.get("searchFlags") or {}
    grouping = (flags.get("groupingSpec") or {}).get("groupingCriteria") or ()
    keeps_columns = can_keep_columns and any(one["groupingEntityType"] == "SCHEMA_FIELD" for one in grouping)
    # Unless asked otherwise, a column's hit is its table.
    ends: dict[str, list[str]] = defaultdict(list)
    for end in walk.depths:
        ends[end if keeps_columns else _table_of(end)].append(end)
    depths = {hit: walk.depths[own[0]] for hit, own in ends.items()}
    if depths and urns.split_column(urn):
        jobs = {job: depth for job, depth in (await walk.jobs()).items() if job not in depths}
        ends.update({job: [job] for job in jobs})
        depths = dict(sorted((jobs | depths).items(), key=lambda pair: pair[1]))
    matched = await _matching(context, input, filter_, depths)
    hits = [hit for hit in depths if hit in matched]
    start = (
        codec.integer(input["scrollId"], "scrollId", 0) if input.get("scrollId") else number(input, "start", 0, 2**31)
    )
    page = Window(start, number(input, "count", 10)).of(hits)
    return {
        "start": start,
        "count": len(page),
        "total": len(hits),
        "isPartial": graph.truncated,
        "nextScrollId": str(start + len(page)) if page and start + len(page) < len(hits) else None,
        "searchResults": [
            {"entity": hit, "degree": depths[hit], "paths": partial(walk.paths, ends[hit])} for hit in page
        ],
        "facets": [] if flags.get("skipAggregates") else partial(_facets, context, hits, depths, flags),
    }


def _facets(context: Context, hits: list[str], depths: dict[str, int], flags: Json) -> list[Json]:
    """Those that need nothing but the URNs."""
    values = {
        ("degree", "Degree of Dependencies"): (_degree(depths[hit]) for hit in hits),
        ("_entityType", "Type"): (context.types.get(urns.kind_of(hit)) for hit in hits),
        ("platform", "Platform"): ((context.part(hit, "key") or {}).get("platform") for hit in hits),
    }
    return [
        {
            "field": field,
            "displayName": label,
            "aggregations": [
                {"value": v, "count": n} for v, n in counts.most_common(number(flags, "maxAggValues", 20))
            ],
        }
        for (field, label), found in values.items()
        if (counts := Counter(filter(None, found)))
    ]


LINEAGE: Resolvers = {
    "Entity.relationships": _relationships,
    "Entity.lineage": _neighbours,
    "Query.searchAcrossLineage": partial(_across, True),
    # DataHub's scroll ignores `groupingSpec`. The SDK sends one, and yet reads each hit as a table.
    "Query.scrollAcrossLineage": partial(_across, False),
}
