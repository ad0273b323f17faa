"""OpenAPI's reads of entities: by key, in batches and by scrolling."""

from collections.abc import Callable, Collection

from litestar import get, head, post
from msgspec import Raw, Struct

from lakemark.api.call import Call, Reply, Text, reply
from lakemark.api.datahub.envelopes import openapi_aspect, openapi_aspects, sent_metadata, value_of
from lakemark.api.datahub.filters import WireFilter, WireSort, read_filter
from lakemark.api.datahub.openapi_paths import (
    ENTITIES,
    ENTITY,
    V3_ENTITIES,
    address_in,
    check_kind,
    entity_reply,
    is_v2,
    kind_in,
)
from lakemark.formats.proposals import conditions_of
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.queries import Search
from lakemark.model.records import Entity, State
from lakemark.model.registry import AspectType


class _Wanted(Struct):
    headers: dict[str, str] | None = None


class _BatchV2(Struct, rename="camel"):
    urns: list[str]
    aspect_names: list[Text] | None = None
    with_system_metadata: bool = False


class _Scroll(Struct, rename="camel"):
    entities: list[str] | None = None
    aspects: list[Text] | None = None
    filter: WireFilter | None = None
    sort_criteria: list[WireSort] | None = None


def slice_test(call: Call) -> Callable[[int], bool]:
    """Parallel scrolls each walk the whole result and keep their share, so a page can be short."""
    slices = call.number("sliceMax", 1, low=1)
    own = call.number("sliceId", 0, high=slices - 1)
    return lambda id_: id_ % slices == own


def _render(call: Call, entity: Entity, names: Collection[str] | None) -> Json:
    aspects = openapi_aspects(call.catalog.registry, entity, names, call.flag("systemMetadata"))
    return entity_reply(call, entity.node.urn, aspects)


def _spelt(call: Call, names: list[str]) -> list[str] | None:
    """Names as the registry spells them; None, meaning all, if there are none."""
    known = {name.lower(): name for name in call.catalog.registry.aspects} if names else {}
    return [known.get(name.lower(), name) for name in names] or None


def _asked_for(call: Call) -> list[str] | None:
    return _spelt(call, call.texts("aspects") + call.texts("aspectNames"))


async def _one_aspect(call: Call, urn: str, aspect: AspectType, version: int) -> Json | None:
    catalog, with_metadata = call.catalog, call.flag("systemMetadata")
    if aspect.timeseries:
        for point in await catalog.timeseries.newest(call.caller, urn, aspect.name, 1):
            metadata = {"systemMetadata": sent_metadata(point)} if with_metadata else {}
            return {"value": value_of(point), **metadata}
        return None
    found = await catalog.entities.version(call.caller, urn, aspect.name, version)
    return openapi_aspect(catalog.registry, found, with_metadata) if found else None


async def _addressed(call: Call) -> Json:
    urn, aspect = address_in(call)
    if aspect is not None:
        if found := await _one_aspect(call, urn, aspect, call.number("version", 0, low=-(2**31))):
            return found
        raise NotFound(f"{clip(urn)} has no {aspect.name}")
    entity = await call.catalog.entities.get(call.caller, urn)
    if entity.node.state != State.LIVE and not call.flag("includeSoftDelete", call.method == "GET"):
        raise NotFound(f"{clip(urn)} is soft-deleted")
    return _render(call, entity, _asked_for(call))


@get(ENTITY)
async def read(request: Call) -> Reply:
    return reply(await _addressed(request))


@head(ENTITY, status_code=204)
async def exists(request: Call) -> None:
    await _addressed(request)


@post(V3_ENTITIES + "/batchGet")
async def batch_get(request: Call) -> Reply:
    catalog, kind = request.catalog, kind_in(request)
    asked: list[tuple[str, dict[str, Raw]]] = []
    for number, record in enumerate(await request.parse(list[dict[str, Raw]]), 1):
        if "urn" not in record:
            raise Invalid(f"record {number}: urn is missing")
        asked.append((codec.parse(record.pop("urn"), str, f"record {number}: urn"), record))
        check_kind(request, kind, asked[-1][0])
    found = await catalog.entities.many(request.caller, [urn for urn, _ in asked])
    results = []
    for urn, wanted in asked:
        if urn not in found:
            continue
        result = _render(request, found[urn], wanted or None)
        for name, raw in wanted.items():
            conditions = conditions_of(codec.parse(raw, _Wanted, clip(name)).headers)
            version = (conditions and conditions.version) or 0
            if name in kind.aspects and (version or kind.aspects[name].timeseries):
                result.pop(name, None)
                if aspect := await _one_aspect(request, urn, kind.aspects[name], version):
                    result[name] = aspect
        results.append(result)
    return reply(results)


@post("/openapi/v2/entity/batch/{kind:str}")
async def batch_get_v2(request: Call) -> Reply:
    catalog, kind, body = request.catalog, kind_in(request), await request.parse(_BatchV2)
    for urn in body.urns:
        check_kind(request, kind, urn)
    names = body.aspect_names or None
    found = await catalog.entities.many(request.caller, body.urns, names)
    entities = [
        {
            "urn": urn,
            "aspects": openapi_aspects(catalog.registry, found[urn], names, body.with_system_metadata),
        }
        for urn in body.urns
        if urn in found
    ]
    return reply({"entities": entities})


async def _scroll(call: Call, body: _Scroll, names: list[str] | None) -> Reply:
    order = body.sort_criteria or [
        WireSort(field, call.text("sortOrder") or "ASCENDING") for field in call.texts("sort")
    ]
    search = Search(
        call.text("query") or "",
        tuple(body.entities or ()),
        read_filter(body.filter),
        sort=tuple(key.read() for key in order),
        include_removed=call.flag("includeSoftDelete"),
    )
    count, in_slice = call.number("count", 10, high=limits.PAGE_SIZE), slice_test(call)
    page = await call.catalog.search.page(call.caller, search, count, call.text("scrollId"), names)
    entities = [_render(call, entity, names) for entity in page.entities if in_slice(entity.node.id)]
    found = {"results" if is_v2(call) else "entities": entities, "totalCount": page.total}
    return reply({**found, **({"scrollId": page.cursor} if page.cursor else {})})


@post("/openapi/v3/entity/scroll")
async def scroll(request: Call) -> Reply:
    body = await request.parse(_Scroll)
    # With no list, only URNs; with an empty one, every aspect.
    return await _scroll(request, body, [] if body.aspects is None else _spelt(request, body.aspects))


@get(ENTITIES)
async def scroll_kind(request: Call) -> Reply:
    return await _scroll(request, _Scroll([kind_in(request).name]), _asked_for(request))


ROUTES = [read, exists, batch_get, batch_get_v2, scroll, scroll_kind]
