"""The batch write."""

from collections import Counter

from litestar import post

from lakemark.api.call import Call
from lakemark.api.native.shapes import Skipped, WriteBatch, WriteResult, problems
from lakemark.model import sources, urns
from lakemark.model.errors import Invalid, UnknownAspect
from lakemark.model.records import SystemMetadata
from lakemark.model.registry import Registry
from lakemark.model.writes import Conditions, Op, Proposal


@post("/v1/write", status_code=200, responses=problems(409, 412, 413), body=WriteBatch)
async def write(request: Call) -> WriteResult:
    """Store all of the writes, in order, or none. The reply comes once they are on disk."""
    data = await request.parse(WriteBatch)
    system = SystemMetadata(run_id=data.run) if data.run else None
    proposals = []
    skipped: Counter[tuple[str, str]] = Counter()
    for number, item in enumerate(data.writes, 1):
        if data.skip_unknown and item.aspect and _is_unknown(request.catalog.registry, item.urn, item.aspect):
            skipped[urns.kind_of(item.urn), item.aspect] += 1
            continue
        body = bytes(item.value) or None
        conditions = Conditions(item.if_version, skip_existing=item.skip_existing)
        source = sources.ingestion(item.source or "", item.curated) if item.source or item.curated else None
        if source and not data.ingestion:
            raise Invalid(f'write {number} names a source, so the batch needs "ingestion": true')
        proposals.append(
            Proposal(item.urn, item.aspect, body, Op(item.op), system, conditions, number=number, source=source)
        )
    names = [Skipped(kind, aspect, count) for (kind, aspect), count in skipped.items()]
    if data.dry_run:
        tried = await request.catalog.dry_runs.run(request.caller, proposals, data.ingestion, skipped.total())
        receipt = tried.receipt
        return WriteResult(receipt.revision, receipt.changed, receipt.unchanged, names, tried.drops, tried.verdict)
    receipt = await request.catalog.writes.apply(request.caller, proposals, data.ingestion)
    return WriteResult(receipt.revision, receipt.changed, receipt.unchanged, names)


def _is_unknown(registry: Registry, urn: str, aspect: str) -> bool:
    try:
        registry.aspect(registry.entity_of(urn), aspect)
    except Invalid as error:
        # Any other fault is the write's to report.
        return isinstance(error, UnknownAspect)
    return False


ROUTES = [write]
