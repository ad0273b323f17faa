"""Tags as GraphQL shows them: the stored ones, then those that are inherited or propagated, marked as such."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.reading import Batcher
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import tag_inheritance
from lakemark.catalog.governance.attachments import TAGS
from lakemark.catalog.governance.tag_inheritance import EffectiveTag
from lakemark.model import codec, urns
from lakemark.model.codec import Json

V = TypeVar("V")


async def fields_with_tags(context: Context, table: str, fields: list[Json]) -> list[Json]:
    """What every column inherits is shown once, on the table."""
    by_path = await _batcher(context, tag_inheritance.propagated_to_columns).get(table) or {}
    return [
        {**one, TAGS: _with(one.get(TAGS, {}), tags)} if (tags := by_path.get(one["fieldPath"])) else one
        for one in fields
    ]


async def _tags(context: Context, source: Ref) -> Json | None:
    stored = await context.aspect(source.urn, TAGS)
    entity = context.catalog.registry.entities.get(urns.kind_of(source.urn))
    if entity is None or TAGS not in entity.aspects:
        return None
    tags = await _batcher(context, tag_inheritance.indirect_tags).get(source.urn)
    return _with(stored, tags) if tags else stored or None


def _batcher(context: Context, read: Callable[[Snapshot, list[str]], dict[str, V]]) -> Batcher[V]:
    def of(wanted: list[str], snapshot: Snapshot) -> dict[str, V]:
        return read(snapshot, wanted)

    return context.batcher(read, lambda wanted: context.catalog.read(context.caller, partial(of, wanted)))


def _with(stored: Json, tags: list[EffectiveTag]) -> Json:
    return {"tags": [*stored.get("tags", ()), *map(_association, tags)]}


def _association(one: EffectiveTag) -> Json:
    """DataHub marks what it propagates with `propagated`, in both of these places."""
    detail = {"propagated": "true"} if one.has_flowed else {}
    if one.origin == "inherited":
        detail |= {"inherited": "true", "origin": one.holder.urn}
    return {"tag": one.tag.urn, "context": codec.encode(detail).decode(), "attribution": {"sourceDetail": detail}}


TAG_FIELDS: Resolvers = {"Entity.tags": _tags, "Entity.globalTags": _tags}
