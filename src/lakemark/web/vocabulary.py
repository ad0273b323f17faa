"""The lists of tags and glossary terms. Each one's own page is an entity's."""

import asyncio
from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.cards import Card, cards, names_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import curating
from lakemark.model import limits, propagation
from lakemark.model.queries import Search
from lakemark.model.records import Node
from lakemark.web.forms import Form
from lakemark.web.pages import Paging, page, read, see
from lakemark.web.text import entity_link


def _matching(call: Call, found: list[Node]) -> list[Node]:
    find = (call.text("find") or "").casefold()
    return sorted((node for node in found if find in node.name.casefold()), key=lambda node: node.name.casefold())


@get("/ui/tags")
async def tags(request: Call) -> Reply:
    paging = Paging.of(request, 50)

    def work(snapshot: Snapshot) -> tuple[int, list[Card], list[bool]]:
        found = _matching(request, snapshot.tags(None))
        shown = found[paging.start :][: paging.size]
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
    given = form.required("name"), form.text("description"), form.flag("propagate")
    return see(entity_link(await request.catalog.tree.edit(request.caller, lambda e: curating.create_tag(e, *given))))


@get("/ui/glossary")
async def glossary(request: Call) -> Reply:
    paging, info = Paging.of(request, 100), f"{curating.TERM}Info"

    def work(snapshot: Snapshot) -> dict[str, Any]:
        found = _matching(request, curating.vocabulary(snapshot, curating.TERM))
        shown = found[paging.start :][: paging.size]
        parents = [stored.value(info).get("parentNode", "") for stored in snapshot.load(shown, [info])]
        return {
            "rows": list(zip(cards(snapshot, shown), parents, strict=True)),
            "total": len(found),
            "parents": names_of(snapshot, parents),
            "groups": curating.vocabulary(snapshot, curating.TERM_GROUP),
        }

    counting = Search(facets=("glossaryTerms",), facet_values=limits.PAGE_SIZE)
    used = (await request.catalog.search.hits(request.caller, counting, 0)).facets["glossaryTerms"]
    values = {"paging": paging, "find": request.text("find") or "", "uses": {one.value: one.count for one in used}}
    return await page(request, "glossary", **values, **await read(request, work))


@post("/ui/glossary")
async def create_term(request: Call) -> Reply:
    form = await Form.of(request)
    given = form.required("name"), form.text("definition"), form.text("group") or None, form.flag("is_group")
    return see(entity_link(await request.catalog.tree.edit(request.caller, lambda e: curating.create_term(e, *given))))


ROUTES = [tags, create_tag, glossary, create_term]
