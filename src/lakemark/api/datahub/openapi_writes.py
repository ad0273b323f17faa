"""OpenAPI's writes in v2 and v3, and the trace that clients poll after one."""

import secrets
import time

from litestar import delete, patch, post
from msgspec import Raw, Struct

from lakemark.api.call import Call, Reply, reply
from lakemark.api.datahub.envelopes import openapi_aspect
from lakemark.api.datahub.openapi_paths import ENTITIES, ENTITY, V3_ENTITIES, address_in, entity_reply, is_v2, kind_in
from lakemark.formats.proposals import conditions_of, system_of
from lakemark.model import codec, writes
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, LakemarkError, clip
from lakemark.model.records import SystemMetadata
from lakemark.model.writes import Op, Proposal


class _Item(Struct, rename="camel"):
    value: Raw = Raw()
    system_metadata: SystemMetadata | str | None = None
    headers: dict[str, str] | None = None


def _proposal(call: Call, urn: str, aspect: str, item: _Item, op: Op) -> Proposal:
    system, conditions = system_of(item.system_metadata), conditions_of(item.headers)
    return Proposal(urn, aspect, bytes(item.value) or None, op, system, conditions, call.segment("kind"))


def upsert_op(call: Call) -> Op:
    if call.flag("createEntityIfNotExists"):
        return Op.CREATE_ENTITY
    return Op.CREATE if call.flag("createIfNotExists") else Op.UPSERT


async def _read_batch(call: Call, op: Op) -> list[Proposal]:
    kind, proposals = kind_in(call), []
    for number, record in enumerate(await call.parse(list[dict[str, Raw]]), 1):
        try:
            if "urn" not in record:
                raise Invalid("urn is missing")
            urn = codec.parse(record.pop("urn"), str, "urn")
            if is_v2(call):
                if "aspects" not in record:
                    raise Invalid("aspects is missing")
                record = codec.parse(record["aspects"], dict[str, Raw], "aspects")
            items = {name: codec.parse(raw, _Item, clip(name)) for name, raw in record.items()}
            for name, item in (items or {kind.key.name: _Item(Raw(kind.encoded_key(urn)))}).items():
                proposals.append(_proposal(call, urn, name, item, op))
                proposals[-1].number = number
        except LakemarkError as error:
            raise error.within(f"record {number}") from None
    return proposals


async def _store(call: Call, proposals: list[Proposal]) -> Reply:
    """The reply shows the aspects as they stand after the write."""
    catalog, is_async, with_metadata = call.catalog, call.flag("async"), call.flag("systemMetadata")
    await catalog.writes.apply(call.caller, proposals, call.is_ingestion)
    kind = kind_in(call)
    written = [(p, catalog.registry.aspect(kind, p.aspect or "").name) for p in proposals]
    results: dict[str, Json] = {proposal.urn: {} for proposal in proposals}
    stored = await catalog.entities.many(call.caller, list(results), {name for _, name in written})
    for proposal, name in written:
        if proposal.urn in stored and (aspect := stored[proposal.urn].aspects.get(name)):
            results[proposal.urn][name] = openapi_aspect(catalog.registry, aspect, with_metadata)
        elif proposal.op is not Op.PATCH and proposal.body:
            results[proposal.urn][name] = {"value": Raw(proposal.body)}
    # The client takes the whole header as the trace id, and reads the time from its start.
    trace = {"traceparent": f"{time.time_ns() // 1000:016x}{secrets.token_hex(8)}"}
    entities = [entity_reply(call, urn, aspects) for urn, aspects in results.items()]
    return reply(entities[0] if "rest" in call.path_params else entities, 202 if is_async else 200, trace)


@post(ENTITIES)
async def upsert_entities(request: Call) -> Reply:
    return await _store(request, await _read_batch(request, upsert_op(request)))


@patch(V3_ENTITIES)
async def patch_entities(request: Call) -> Reply:
    return await _store(request, await _read_batch(request, Op.PATCH))


def _aspect_address(call: Call) -> tuple[str, str]:
    urn, aspect = address_in(call)
    if aspect is None:
        raise Invalid("the path must end in the name of an aspect")
    return urn, aspect.name


@post(ENTITY)
async def upsert_aspect(request: Call) -> Reply:
    item = _Item(Raw(await request.body())) if is_v2(request) else await request.parse(_Item)
    return await _store(request, [_proposal(request, *_aspect_address(request), item, upsert_op(request))])


@patch(ENTITY)
async def patch_aspect(request: Call) -> Reply:
    item = _Item(Raw(await request.body()))
    return await _store(request, [_proposal(request, *_aspect_address(request), item, Op.PATCH)])


@delete(ENTITY, status_code=200)
async def delete_entity_or_aspects(request: Call) -> Reply:
    urn, aspect = address_in(request)
    names: list[str | None] = [aspect.name] if aspect else [*request.texts("aspects")]
    if not names and request.flag("clear"):
        kind = kind_in(request)
        names = [name for name in kind.aspects if name != kind.key.name]
    await request.catalog.writes.apply(request.caller, [writes.delete(urn, name) for name in names or [None]])
    return Reply()


@post("/openapi/v1/trace/write/{trace:str}")
async def trace_writes(request: Call) -> Reply:
    """A write is acknowledged only once stored, so all that a trace can wait for is the index."""
    asked, catalog = await request.parse(dict[str, list[str]]), request.catalog
    await catalog.index.fresh()
    found = await catalog.entities.many(request.caller, list(asked), ())
    results: dict[str, Json] = {}
    for urn, aspects in asked.items():
        storage = {"writeStatus": "ACTIVE_STATE" if urn in found else "NO_OP"}
        status = {"success": True, "primaryStorage": storage, "searchStorage": storage}
        results[urn] = dict.fromkeys(aspects, status)
    return reply(results)


ROUTES = [
    upsert_entities,
    patch_entities,
    upsert_aspect,
    patch_aspect,
    delete_entity_or_aspects,
    trace_writes,
]
