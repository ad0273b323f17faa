"""OpenAPI v1's entities, where a value and each member of a union name their record in a field `__type`."""

from typing import Any

from litestar import delete, get, post
from msgspec import Struct

from lakemark.api.call import Call, Reply, reply
from lakemark.api.datahub.envelopes import restli_entity
from lakemark.api.datahub.openapi_writes import upsert_op
from lakemark.catalog.core import deletion
from lakemark.catalog.core.snapshot import Transaction
from lakemark.formats.proposals import Record, read_records
from lakemark.model import codec, writes
from lakemark.model.codec import Json
from lakemark.model.definitions import Type
from lakemark.model.errors import Invalid, InvalidValue, LakemarkError, clip
from lakemark.model.registry import AspectType, Registry
from lakemark.model.schema import Schema, shape_of

_BASE, _TYPE = "/openapi/entities/v1", "__type"


class _Upsert(Struct, rename="camel"):
    entity_type: str
    aspect: Json
    entity_urn: str | None = None
    entity_key_aspect: Json | None = None


def _short(record: str) -> str:
    return record.rpartition(".")[2]


def _untyped(schema: Schema, type_: Type | None, value: Any) -> Any:
    if isinstance(value, list):
        return [_untyped(schema, shape_of(type_, "array"), item) for item in value]
    if not isinstance(value, dict) or type_ is None:
        return value
    for name, member in (shape_of(type_, "union") or {}).items():
        if _short(name) == value.get(_TYPE):
            return {name: _untyped(schema, member, value)}
    is_record = schema.fields_of(type_) is not None
    kept = ((name, item) for name, item in value.items() if name != _TYPE or not is_record)
    return {name: _untyped(schema, schema.child(type_, name), item) for name, item in kept}


def _typed(schema: Schema, type_: Type | None, value: Any) -> Any:
    if isinstance(value, list):
        return [_typed(schema, shape_of(type_, "array"), item) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {name: _typed(schema, schema.child(type_, name), item) for name, item in value.items()}
    if shape_of(type_, "union"):
        return next(({_TYPE: _short(name), **item} for name, item in inner.items() if isinstance(item, dict)), inner)
    return inner


def _wrapped(aspect: AspectType, value: Any) -> Json:
    codec.check_depth(value)
    text = codec.encode(_untyped(aspect.schema, aspect.record, value)).decode()
    return {"value": text, "contentType": "application/json"}


def _record(registry: Registry, sent: _Upsert, change: str) -> Json:
    kind, named = registry.entity(sent.entity_type), sent.aspect.get(_TYPE)
    aspect = next((one for one in kind.aspects.values() if _short(one.record) == named), None)
    if aspect is None:
        raise InvalidValue(f'a {kind.name} has no aspect whose {_TYPE} is "{clip(str(named))}"')
    return {
        "entityType": kind.name,
        "entityUrn": sent.entity_urn,
        "entityKeyAspect": sent.entity_key_aspect and _wrapped(kind.key, sent.entity_key_aspect),
        "changeType": change,
        "aspectName": aspect.name,
        "aspect": _wrapped(aspect, sent.aspect),
    }


def _unwrapped(registry: Registry, proposal: Json) -> Json:
    """A proposal as Rest.li would send it."""
    for field in ("aspect", "entityKeyAspect"):
        if isinstance(sent := proposal.get(field), dict) and isinstance(sent.get("value"), dict):
            kind = registry.entity(str(proposal.get("entityType")))
            aspect = registry.aspect(kind, str(proposal.get("aspectName"))) if field == "aspect" else kind.key
            proposal[field] = _wrapped(aspect, sent["value"])
    return proposal


async def _store(call: Call, records: list[Json]) -> Reply:
    proposals = read_records(call.catalog.registry, codec.parse(codec.encode(records), list[Record]))
    receipt = await call.catalog.writes.apply(call.caller, proposals, call.is_ingestion)
    return reply(list(dict.fromkeys(one.urn for one in proposals)), 201) if receipt.changed else reply([])


@post(_BASE)
async def upsert_entities(request: Call) -> Reply:
    records, change = [], upsert_op(request).name
    for number, sent in enumerate(await request.parse(list[_Upsert]), 1):
        try:
            records.append(_record(request.catalog.registry, sent, change))
        except LakemarkError as error:
            raise error.within(f"record {number}") from None
    return await _store(request, records)


@post(["/openapi/v2/platform/entities/v1", "/openapi/platform/entities/v1"])
async def ingest_proposals(request: Call) -> Reply:
    sent = await request.parse(list[Json])
    codec.check_depth(sent)
    return await _store(request, [_unwrapped(request.catalog.registry, one) for one in sent])


def _urns(call: Call) -> list[str]:
    if not (urns := list(dict.fromkeys(call.query_params.getall("urns", [])))):
        raise Invalid("the query parameter urns is missing")
    writes.check_batch_size(len(urns))
    return urns


@get(f"{_BASE}/latest")
async def read_entities(request: Call) -> Reply:
    catalog, urns, responses = request.catalog, _urns(request), {}
    found = await catalog.entities.many(request.caller, urns, request.texts("aspectNames") or None)
    for urn in urns:
        kind = catalog.entities.type_of(urn)
        responses[urn] = codec.decode(codec.encode(restli_entity(catalog.registry, kind, urn, found.get(urn))))
        for name, envelope in responses[urn]["aspects"].items():
            if aspect := kind.aspects.get(name):
                envelope["value"] = {
                    _TYPE: _short(aspect.record),
                    **_typed(aspect.schema, aspect.record, envelope["value"]),
                }
    return reply({"responses": responses})


@delete(_BASE, status_code=200)
async def delete_entities(request: Call) -> Reply:
    urns, is_soft = _urns(request), request.flag("soft", True)

    def work(transaction: Transaction) -> list[Json]:
        found = [node for urn in urns if (node := transaction.find(urn)) and node.exists]
        if is_soft:
            deletion.soft_delete(transaction, found)
            return [{"rowsRolledBack": [{"urn": n.urn} for n in found], "rowsDeletedFromEntityDeletion": len(found)}]
        counts = ((node.urn, deletion.delete_entity(transaction, node.urn).aspects) for node in found)
        return [{"rowsRolledBack": [{"urn": urn}], "rowsDeletedFromEntityDeletion": rows} for urn, rows in counts]

    return reply(await request.catalog.write(request.caller, work))


ROUTES = [upsert_entities, ingest_proposals, read_entities, delete_entities]
