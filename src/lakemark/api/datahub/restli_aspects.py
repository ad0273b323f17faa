"""Rest.li's /aspects: proposals in, single aspects and timeseries out."""

from litestar import get
from msgspec import Raw, Struct

from lakemark.api.call import Call, Count, Long, Reply, Text, reply
from lakemark.api.datahub.actions import Resource
from lakemark.api.datahub.envelopes import sent_metadata
from lakemark.api.datahub.filters import WireFilter, WireSort, holds, read_filter, values_at
from lakemark.api.shortcuts import Shortcut
from lakemark.catalog.quality.timeseries import ALL_TIME
from lakemark.formats.proposals import Record, read_records
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Change

aspects = Resource("/aspects")
# Ingestion mends the case of lineage URNs only if this says that the filter `lowercasedUrn` works, as it always does.
_ALIASES_MARKER = ("urn:li:dataHubUpgrade:dataset-aliases-v1", "dataHubUpgradeResult", 0)


class _One(Struct):
    proposal: Record


class _Many(Struct):
    proposals: list[Record]


class TimeSpan(Struct, rename="camel", kw_only=True):
    start_time_millis: Long | None = None
    end_time_millis: Long | None = None

    @property
    def span(self) -> tuple[int, int]:
        start, end = self.start_time_millis, self.end_time_millis
        return ALL_TIME[0] if start is None else start, ALL_TIME[1] if end is None else end


class _Points(TimeSpan, rename="camel"):
    urn: str
    aspect: str
    limit: Count | None = None
    latest_value: bool = False
    filter: WireFilter | None = None
    sort: WireSort | None = None


class _Counted(Struct, rename="camel"):
    aspect: Text
    urn_like: Text | None = None


async def ingest(call: Call, records: list[Record]) -> str:
    """Even an "async" write is on disk before the reply."""
    proposals = read_records(call.catalog.registry, records)
    await call.catalog.writes.apply(call.caller, proposals, call.is_ingestion)
    return "success"


@aspects.action("ingestProposal")
async def ingest_one(call: Call, body: _One) -> str:
    return await ingest(call, [body.proposal])


@aspects.action("ingestProposalBatch")
async def ingest_many(call: Call, body: _Many) -> str:
    return await ingest(call, body.proposals)


@aspects.action("getTimeseriesAspectValues")
async def timeseries_values(call: Call, body: _Points) -> Json:
    filter_ = read_filter(body.filter)
    limit = 1 if body.latest_value else limits.PAGE_SIZE if body.limit is None else body.limit

    def wanted(point: Change) -> bool:
        return holds(filter_, {"urn": point.urn, "runId": point.run, **point.decoded()})

    order = body.sort.read() if body.sort else None
    points = await call.catalog.timeseries.newest(
        call.caller, body.urn, body.aspect, None if order else limit, body.span, wanted if filter_ else None
    )
    if order:
        points.sort(key=lambda point: _sort_value(point, order.field), reverse=order.descending)
    values = [
        {
            "aspect": {"value": (point.value or b"").decode(), "contentType": "application/json"},
            "systemMetadata": sent_metadata(point),
        }
        for point in points[:limit]
    ]
    kind = call.catalog.entities.type_of(body.urn).name
    return {"entityName": kind, "aspectName": body.aspect, "limit": limit, "values": values}


def _sort_value(point: Change, field: str) -> tuple[float, str]:
    value = next(iter(values_at(point.decoded(), field)), "")
    return (value, "") if isinstance(value, int | float) else (0, str(value))


@aspects.action("getCount")
async def count(call: Call, body: _Counted) -> int:
    return await call.catalog.entities.count_aspects(call.caller, body.aspect, body.urn_like or "%")


@get("/aspects/{urn:str}")
async def read_aspect(request: Call) -> Reply:
    urn, name = request.segment("urn"), request.required("aspect")
    return await _aspect(request, urn, name, request.number("version", 0, low=-(2**31)))


async def _aspect(request: Call, urn: str, name: str, version: int = 0) -> Reply:
    catalog = request.catalog
    aspect = catalog.registry.aspect(catalog.registry.entity_of(urn), name)
    if version == 0:
        value = await catalog.entities.value(request.caller, urn, aspect.name)
    else:
        found = await catalog.entities.version(request.caller, urn, aspect.name, version)
        value = found.change.value if found else None
    if value is None and (urn, aspect.name, version) == _ALIASES_MARKER:
        value = b'{"state":"SUCCEEDED","timestampMs":0}'
    if value is None:
        raise NotFound(f"{clip(urn)} has no {aspect.name}{f' at version {version}' if version else ''}")
    return reply({"version": version, "aspect": {aspect.record: Raw(value)}})


ROUTES = [aspects.route, read_aspect]
SHORTCUTS = [Shortcut("/aspects/{urn}?aspect={name}&version=0", _aspect)]
