"""Lists that are cut into pages in memory."""

from collections.abc import Sequence
from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.lineage import related
from lakemark.api.datahub.graphql.searching import window
from lakemark.model import urns
from lakemark.model.codec import Json


def page_of(name: str, found: Sequence[Any], given: Json, count: int = 20) -> Json:
    """As in DataHub, `count` is the size that was asked for."""
    wanted = window(given, count)
    return {"start": wanted.start, "count": wanted.size, "total": len(found), name: wanted.of(found)}


async def referring(
    context: Context, urn: str, relationships: list[str], kind: str, aspect: str, removed: bool = False
) -> dict[str, Json]:
    """By URN, one aspect of each entity of a type that points at this one. Nothing else of them is read."""

    async def read(wanted: list[str]) -> dict[str, Json]:
        found = await context.catalog.entities.many(context.caller, wanted, [aspect])
        return {own: entity.value(aspect) for own, entity in found.items()}

    edges = await related(context, urn, "INCOMING", relationships, removed)
    sources = list(dict.fromkeys(one["entity"] for one in edges if urns.kind_of(one["entity"]) == kind))
    values = await context.batcher(("only", aspect), read).many(sources)
    return {source: value for source, value in zip(sources, values, strict=True) if value}


def newest_first(found: dict[str, Json]) -> list[str]:
    return sorted(found, key=lambda urn: (-found[urn].get("created", {}).get("time", 0), urn))
