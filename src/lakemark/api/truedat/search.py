"""Searching structures, scrolling through them and counting them."""

import re

from litestar import get, post, route
from msgspec import structs

from lakemark.api.call import Call, Reply, reply
from lakemark.api.truedat.domains import shown_domains
from lakemark.api.truedat.errors import FieldError
from lakemark.api.truedat.filters import INDEXED, read_query
from lakemark.api.truedat.requests import body_of, data, reading, text
from lakemark.api.truedat.rows import search_row
from lakemark.catalog.assets.systems import of_default_metalake
from lakemark.catalog.search.structure_queries import Found, StructureQuery
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.queries import Condition, Criterion, Search

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION = re.compile(r"([0-9]{1,9})(d|h|ms|m|s)")


def _number(body: Json, name: str, default: int, most: int) -> int:
    return default if body.get(name) is None else codec.integer(str(body[name]), name, 0, most)


def _seconds(body: Json) -> float:
    match = _DURATION.fullmatch(str(body.get("scroll") or "1m"))
    if match is None or (seconds := int(match[1]) * _SECONDS[match[2]]) > limits.SCROLL_LONGEST_SECONDS:
        raise FieldError("scroll", "must be a number and one of d, h, m, s and ms, up to a day")
    return seconds


def _reply(found: Found) -> Reply:
    content = {
        "data": [search_row(one) for one in found.structures],
        **({"scroll_id": found.scroll} if found.scroll else {}),
    }
    return reply(content, headers={"x-total-count": str(found.total)})


@post("/api/data_structures/search")
async def search(request: Call) -> Reply:
    body, structures, caller = await body_of(request), request.catalog.structures, request.caller
    if body.get("scroll_id"):
        return _reply(await structures.scroll_on(caller, text(body, "scroll_id"), _seconds(body)))
    size = _number(body, "size", 50, limits.PAGE_SIZE)
    query = await reading(request, lambda snapshot: read_query(snapshot, body))
    if body.get("scroll") and size:
        return _reply(await structures.scroll(caller, query, size, _seconds(body)))
    return _reply(await structures.window(caller, query, _number(body, "page", 0, 2**31) * size, size))


@get("/api/data_structures")
async def first_structures(request: Call) -> Reply:
    return _reply(
        await request.catalog.structures.window(request.caller, StructureQuery(Search()), 0, limits.PAGE_SIZE)
    )


def _facet(counts: dict[str, int]) -> Json:
    ordered = sorted((pair for pair in counts.items() if pair[1]), key=lambda pair: (-pair[1], pair[0]))
    return {"values": [key for key, _ in ordered], "buckets": [{"key": key, "doc_count": n} for key, n in ordered]}


@route(
    ["/api/data_structure_filters", "/api/data_structure_filters/search"], http_method=["GET", "POST"], status_code=200
)
async def facets(request: Call) -> Reply:
    body, structures = await body_of(request), request.catalog.structures
    query, systems, domains = await reading(
        request, lambda snapshot: (read_query(snapshot, body), of_default_metalake(snapshot), shown_domains(snapshot))
    )
    base = await structures.as_search(request.caller, query)

    async def count(*also: Criterion, tags: tuple[str, ...] = ()) -> int:
        narrowed = structs.replace(base, also=(*base.also, ((*also,),)), also_tags=tags)
        return (await structures.facets(request.caller, narrowed))[0]

    fields = (*INDEXED.values(), "confidential", "noteValues", "domains")
    total, found = await structures.facets(request.caller, structs.replace(base, facets=fields, facet_values=500))
    counts = {name: {one.value: one.count for one in values} for name, values in found.items()}
    result = {key if key == "note_status" else f"{key}.raw": counts[field] for key, field in INDEXED.items()}
    confidential, linked = (
        counts["confidential"].get("true", 0),
        await count(Criterion("glossaryTerms", condition=Condition.EXISTS)),
    )
    result["confidential.raw"] = {"true": confidential, "false": total - confidential}
    result["linked_concepts"] = {"true": linked, "false": total - linked}
    result["system.name.raw"] = {}
    for system in systems:
        inside = await count(Criterion("container", (system.urn,), Condition.DESCENDANTS_INCL))
        result["system.name.raw"][system.name] = result["system.name.raw"].get(system.name, 0) + inside
    names = await reading(request, lambda snapshot: dict.fromkeys(tag.name for tag in snapshot.tags(None)))
    result["tags.raw"] = {name: await count(tags=(name,)) for name in list(names)[:500]}
    noted: dict[str, dict[str, int]] = {}
    for pair, number in counts["noteValues"].items():
        name, _, value = pair.partition("=")
        noted.setdefault(name, {})[value] = number
    shown = {key: _facet(values) for key, values in {**noted, **result}.items() if any(values.values())}
    return data(
        {**shown, "taxonomy": {"type": "domain", "values": [domains[u] for u in counts["domains"] if u in domains]}}
    )


@get("/api/data_structure_types")
async def structure_types(request: Call) -> Reply:
    search = Search(facets=("subType",), facet_values=limits.PAGE_SIZE)
    _, found = await request.catalog.structures.facets(request.caller, search)
    return data([{"name": name} for name in sorted(one.value for one in found["subType"])])


ROUTES = [search, first_structures, facets, structure_types]
