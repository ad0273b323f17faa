"""Effective tags, and attaching tags as a person."""

from litestar import get, post
from litestar.params import FromQuery

from lakemark.api.call import Call
from lakemark.api.native.reads import AsOf
from lakemark.api.native.shapes import ColumnTags, TagBlock, TagChange, TagList, TagView, problems
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance.tag_inheritance import EffectiveTag, effective_tags, tags_of_columns
from lakemark.catalog.governance.tag_propagation import set_block
from lakemark.catalog.governance.tags import attach_by_name


def _listed(found: list[EffectiveTag]) -> TagList:
    return TagList([TagView(t.tag.name, t.origin, [node.urn for node in t.via], t.tag.urn) for t in found])


@get("/v1/tags", responses=problems(404, 410))
async def tags(request: Call, urn: FromQuery[str], as_of: AsOf = None) -> TagList:
    """An entity's effective tags, each once: its own, those that lineage brought, then its ancestors'."""
    return _listed(await request.catalog.effective_tags.of(request.caller, urn, Moment.parse(as_of)))


@get("/v1/tags/columns", responses=problems(404, 410))
async def column_tags(request: Call, urn: FromQuery[str], as_of: AsOf = None) -> ColumnTags:
    """The direct and propagated tags of each of a table's columns, with an empty `via`."""
    moment = Moment.parse(as_of)
    found = await request.catalog.read(request.caller, lambda snapshot: tags_of_columns(snapshot, urn, moment))
    return ColumnTags({path: _listed(own).tags for path, own in found.items()})


@post("/v1/tags", status_code=200, responses=problems(404), body=TagChange)
async def change_tags(request: Call) -> TagList:
    """Attach and detach tags. Ingestion keeps those attached here. A tag that does not exist is created."""
    body = await request.parse(TagChange)

    def work(transaction: Transaction) -> list[EffectiveTag]:
        attach_by_name(transaction, body.urn, body.add, body.remove, body.propagate)
        return effective_tags(transaction, body.urn)

    return _listed(await request.catalog.write(request.caller, work))


@post("/v1/tags/blocks", status_code=204, responses=problems(404), body=TagBlock)
async def block_tags(request: Call) -> None:
    """Stop tags at one lineage edge, or let them pass again."""
    body = await request.parse(TagBlock)
    await request.catalog.write(
        request.caller,
        lambda transaction: set_block(transaction, body.upstream, body.downstream, body.blocked, body.reason),
    )


ROUTES = [tags, column_tags, change_tags, block_tags]
