"""The lists of tags and glossary terms. Each one's own page is an entity's."""

import asyncio
from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.cards import Card, cards, names_of
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import glossary, tags
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.model import limits, propagation, urns
from lakemark.model.queries import Search
from lakemark.model.records import Node
from lakemark.web.forms import Form
from lakemark.web.pages import Paging, page, read, see, write
from lakemark.web.text import entity_link, sorted_by_name


def _matching(call: Call, found: list[Node]) -> list[Node]:
    find = (call.text("find") or "").casefold()
    return sorted_by_name(node for node in found if find in node.name.casefold())


@get("/ui/tags")
async def list_tags(request: Call) -> Reply:
    paging = Paging.of(request, 50)

    def work(snapshot: Snapshot) -> tuple[int, list[Card], list[bool]]:
        found = _matching(request, snapshot.tags(None))
        shown = paging.window.of(found)
        flowing = [propagation.propagates(stored.value("details")) for stored in snapshot.load(shown, ["details"])]
        return len(found), cards(snapshot, shown), flowing

    total, shown, flowing = await read(request, work)
    hits = request.catalog.search.hits
    covered = await asyncio.gather(*(hits(request.caller, Search(tags=(card.node.urn,)), 0) for card in shown))
    rows = list(zip(shown, flowing, (one.total for one in covered), strict=True))
    return await page(request, "tags", rows=rows, total=total, paging=paging, find=request.text("find") or "")


@post("/ui/tags")
async def create_tag(request: Call) -> Reply:
    form = await Form.of(request)
    name, description, propagate = form.required("name"), form.text("description"), form.flag("propagate")

    def work(transaction: Transaction) -> str:
        return tags.create(
            transaction, transaction.named(urns.DEFAULT_METALAKE), name, description, propagate=propagate
        )

    return see(entity_link(await write(request, work)))


@get("/ui/glossary")
async def list_terms(request: Call) -> Reply:
    paging, info = Paging.of(request, 100), glossary.INFO[TERM]

    def work(snapshot: Snapshot) -> dict[str, Any]:
        found = _matching(request, snapshot.of_kind(TERM))
        shown = paging.window.of(found)
        parents = [stored.value(info).get("parentNode", "") for stored in snapshot.load(shown, [info])]
        return {
            "rows": list(zip(cards(snapshot, shown), parents, strict=True)),
            "total": len(found),
            "parents": names_of(snapshot, parents),
            "groups": sorted_by_name(snapshot.of_kind(TERM_GROUP)),
        }

    counting = Search(facets=("glossaryTerms",), facet_values=limits.PAGE_SIZE)
    used = (await request.catalog.search.hits(request.caller, counting, 0)).facets["glossaryTerms"]
    values = {"paging": paging, "find": request.text("find") or "", "uses": {one.value: one.count for one in used}}
    return await page(request, "glossary", **values, **await read(request, work))


@post("/ui/glossary")
async def create_term(request: Call) -> Reply:
    form = await Form.of(request)
    kind, name = TERM_GROUP if form.flag("is_group") else TERM, form.required("name")
    definition, group = form.text("definition"), form.text("group") or None
    return see(
        entity_link(
            await write(request, lambda transaction: glossary.create(transaction, kind, name, definition, group))
        )
    )


ROUTES = [list_tags, create_tag, list_terms, create_term]
