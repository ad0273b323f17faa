"""The front page, and browsing the tree."""

import asyncio

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets import browsing
from lakemark.catalog.assets.cards import Card, cards
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.assets.systems import systems_by_name
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history import timeline
from lakemark.model.queries import Search
from lakemark.model.records import Node
from lakemark.web.pages import Paging, as_of, page, read, see

_SYSTEMS_ON_FRONT = 12
_RECENT = 10
CHILDREN = 100


async def _counts(call: Call, system: Node) -> dict[str, int]:
    """By entity type, what it holds."""
    found = await call.catalog.search.hits(call.caller, Search(under=system.urn, facets=("kind",)), 0)
    return {one.value: one.count for one in found.facets["kind"]}


async def _counted(call: Call, systems: list[Card]) -> list[tuple[Card, dict[str, int]]]:
    return list(zip(systems, await asyncio.gather(*(_counts(call, card.node) for card in systems)), strict=True))


@get("/")
async def front(request: Call) -> Reply:
    def work(snapshot: Snapshot) -> tuple[int, list[Card], list[timeline.Step]]:
        systems = systems_by_name(snapshot)
        recent = timeline.timeline(snapshot, None, _RECENT).steps[:_RECENT]
        return len(systems), cards(snapshot, systems[:_SYSTEMS_ON_FRONT]), recent

    total, systems, recent = await read(request, work)
    origin = f"{request.scope['scheme']}://{request.headers.get('host', 'localhost:8090')}"
    counted = await _counted(request, systems)
    return await page(request, "home", total=total, systems=counted, recent=recent, origin=origin)


@get("/ui")
async def to_front() -> Reply:
    return see("/")


@get("/ui/browse")
async def browse(request: Call) -> Reply:
    urn, moment = request.text("urn"), as_of(request)
    if urn is None:
        paging = Paging.of(request, 48)
        total, systems = await read(
            request,
            lambda snapshot: (
                len(found := systems_by_name(snapshot)),
                cards(snapshot, paging.window.of(found)),
            ),
        )
        return await page(request, "systems", total=total, systems=await _counted(request, systems), paging=paging)

    asked, cursor = Paging.of(request, CHILDREN), None if request.text("page") else request.text("cursor")

    def work(snapshot: Snapshot) -> dict[str, object]:
        subject = header_of(snapshot, urn, moment)
        before = browsing.position_after(snapshot, urn, cursor, subject.at) if cursor else asked.window.start
        paging = asked._replace(number=before // CHILDREN + 1)
        found, total = browsing.counted_children(snapshot, urn, paging.window, subject.at)
        children = cards(snapshot, found, subject.at)
        names = names_mentioned(snapshot, (card.description for card in (subject.card, *children)), subject.at)
        return {"subject": subject, "children": children, "names": names, "total": total, "paging": paging}

    return await page(request, "browse", **await read(request, work))


ROUTES = [front, to_front, browse]
