"""Rest.li's /entities and /entitiesV2."""

from litestar import get
from msgspec import Struct

from lakemark.api.call import Call, Count, Reply, Start, Text, reply
from lakemark.api.datahub.actions import Resource, list_parameter
from lakemark.api.datahub.envelopes import restli_entity
from lakemark.api.datahub.filters import WireFilter, WireSort, read_filter
from lakemark.api.datahub.restli_aspects import TimeSpan, ingest
from lakemark.api.datahub.restli_runs import rollback_report
from lakemark.catalog.core import deletion
from lakemark.catalog.core.paging import Window
from lakemark.formats.proposals import LegacySnapshot, Record
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.queries import Search
from lakemark.model.records import SystemMetadata

entities = Resource("/entities")


class _SnapshotUnion(Struct):
    value: dict[str, LegacySnapshot]


class _Ingest(Struct, rename="camel"):
    entity: _SnapshotUnion
    system_metadata: SystemMetadata | str | None = None


class _Delete(TimeSpan, rename="camel"):
    urn: str
    aspect_name: str | None = None


class _References(Struct, rename="camel"):
    urn: str
    dry_run: bool = False


class _ByRegistry(Struct, rename="camel"):
    registry_id: Text
    dry_run: bool = False


class _Listing(Struct, kw_only=True):
    entity: str
    start: Start = 0
    count: Count = 10


class _Search(_Listing):
    input: str = ""
    filter: WireFilter | None = None
    sort: WireSort | None = None


@entities.action("ingest")
async def ingest_snapshot(call: Call, body: _Ingest) -> str:
    return await ingest(call, [Record(proposed_snapshot=body.entity.value, system_metadata=body.system_metadata)])


@entities.action("delete")
async def delete(call: Call, body: _Delete) -> Json:
    catalog = call.catalog
    if body.aspect_name or body.start_time_millis is not None or body.end_time_millis is not None:
        rows, points = 0, await catalog.timeseries.delete(call.caller, body.urn, body.aspect_name, body.span)
    else:
        deleted = await catalog.write(call.caller, lambda transaction: deletion.delete_entity(transaction, body.urn))
        rows, points = deleted.aspects, deleted.points
    return {"urn": body.urn, "rows": rows, "timeseriesRows": points}


@entities.action("deleteReferences")
async def delete_references(call: Call, body: _References) -> Json:
    references = await call.catalog.writes.delete_references(call.caller, body.urn, body.dry_run)
    related = [{"entity": r.urn, "aspect": r.aspect, "relationship": r.relationship} for r in references]
    return {"total": len(related), "relatedAspects": related}


@entities.action("deleteAll")
async def delete_by_registry(call: Call, body: _ByRegistry) -> Json:
    name, _, version = body.registry_id.partition(":")
    if not (name and version):
        raise Invalid("registryId must be <name>:<version>")
    return rollback_report(await call.catalog.runs.delete_by_registry(call.caller, name, version, body.dry_run))


@entities.action("search")
async def search(call: Call, body: _Search) -> Json:
    sort = (body.sort.read(),) if body.sort else ()
    query = Search(body.input, (body.entity,), read_filter(body.filter), sort=sort)
    page = await call.catalog.search.window(call.caller, query, body.start, body.count)
    return {
        "numEntities": page.total,
        "from": body.start,
        "pageSize": body.count,
        "entities": [{"entity": entity.node.urn} for entity in page.entities],
        "metadata": {"aggregations": []},
    }


@entities.action("listUrns")
async def list_urns(call: Call, body: _Listing) -> Json:
    found, total = await call.catalog.entities.urns(call.caller, body.entity, Window(body.start, body.count))
    return {"entities": found, "start": body.start, "count": len(found), "total": total}


async def _read(call: Call, urns: list[str]) -> dict[str, Json]:
    catalog = call.catalog
    found = await catalog.entities.many(call.caller, urns, list_parameter(call, "aspects") or None)
    return {u: restli_entity(catalog.registry, catalog.entities.type_of(u), u, found.get(u)) for u in urns}


@get("/entitiesV2/{urn:str}")
async def read_entity(request: Call) -> Reply:
    urn = request.segment("urn")
    return reply((await _read(request, [urn]))[urn])


@get("/entitiesV2")
async def read_entities(request: Call) -> Reply:
    if (urns := list_parameter(request, "ids")) is None:
        raise Invalid("the query parameter ids is missing")
    return reply({"results": await _read(request, urns), "statuses": {}, "errors": {}})


ROUTES = [entities.route, read_entity, read_entities]
