"""The lists of tags, glossary terms and domains. Each one's own page is an entity's."""

import asyncio
from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.abilities import may_create
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import domains, glossary, nesting, tags
from lakemark.catalog.governance.domains import DOMAIN
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.model import limits, propagation, urns
from lakemark.model.queries import Search
from lakemark.model.records import Node
from lakemark.web.forms import Form
from lakemark.web.pages import Paging, page, read, see, write
from lakemark.web.picking import ask_about_lookalike_tags
from lakemark.web.questions import CHOICE, save_or_ask
from lakemark.web.text import entity_link, sorted_by_name, trail


def _matching(call: Call, found: list[Node]) -> list[Node]:
    find = (call.text("find") or "").casefold()
    return sorted_by_name(node for node in found if find in node.name.casefold())


def by_path(snapshot: Snapshot, found: list[Node]) -> list[tuple[Node, str]]:
    """Groups or domains, each with its name after those of what it is in, and in that order."""
    paths = nesting.paths_of(snapshot, found)
    found = sorted(found, key=lambda node: [(one.name.casefold(), one.id) for one in (*paths[node.urn], node)])
    return [(node, trail([*paths[node.urn], node])) for node in found]


def _rows(snapshot: Snapshot, kind: str, shown: list[Node]) -> dict[str, Any]:
    listed = cards(snapshot, shown)
    return {
        "cards": listed,
        "names": names_mentioned(snapshot, (card.description for card in listed)),
        "paths": nesting.paths_of(snapshot, shown),
        "may_create": may_create(snapshot, kind),
    }


async def _uses(call: Call, field: str) -> dict[str, int]:
    counting = Search(facets=(field,), facet_values=limits.PAGE_SIZE)
    return {one.value: one.count for one in (await call.catalog.search.hits(call.caller, counting, 0)).facets[field]}


@get("/ui/tags")
async def list_tags(request: Call) -> Reply:
    paging = Paging.of(request, 50)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        found = _matching(request, snapshot.tags(None))
        shown = paging.window.of(found)
        flowing = [propagation.propagates(stored.value("details")) for stored in snapshot.load(shown, ["details"])]
        return {"total": len(found), "flowing": flowing, **_rows(snapshot, tags.TAG, shown)}

    values, hits = await read(request, work), request.catalog.search.hits
    covered = await asyncio.gather(*(hits(request.caller, Search(tags=(one.node.urn,)), 0) for one in values["cards"]))
    rows = list(zip(values["cards"], values["flowing"], (one.total for one in covered), strict=True))
    return await page(request, "tags", rows=rows, paging=paging, find=request.text("find") or "", **values)


@post("/ui/tags")
async def create_tag(request: Call) -> Reply:
    form = await Form.of(request)
    name, description, propagate = form.required("name"), form.text("description"), form.flag("propagate")

    def work(transaction: Transaction) -> str:
        metalake = transaction.named(urns.DEFAULT_METALAKE)
        ask_about_lookalike_tags(transaction, form, metalake)
        if tags.is_urn(form.text(CHOICE)):
            return entity_link(form.text(CHOICE))
        return entity_link(tags.create(transaction, metalake, name, description, propagate=propagate))

    return await save_or_ask(request, form, work)


@get("/ui/glossary")
async def list_terms(request: Call) -> Reply:
    paging = Paging.of(request, 100)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        found, groups = _matching(request, snapshot.of_kind(TERM)), by_path(snapshot, snapshot.of_kind(TERM_GROUP))
        return {"total": len(found), "groups": groups, **_rows(snapshot, TERM, paging.window.of(found))}

    values = {"paging": paging, "find": request.text("find") or "", "uses": await _uses(request, "glossaryTerms")}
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


@get("/ui/domains")
async def list_domains(request: Call) -> Reply:
    paging = Paging.of(request, 100)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        every = snapshot.of_kind(DOMAIN)
        found = _matching(request, every)
        return {
            "total": len(found),
            "places": by_path(snapshot, every),
            **_rows(snapshot, DOMAIN, paging.window.of(found)),
        }

    values = {"paging": paging, "find": request.text("find") or "", "uses": await _uses(request, "domains")}
    return await page(request, "domains", **values, **await read(request, work))


@post("/ui/domains")
async def create_domain(request: Call) -> Reply:
    form = await Form.of(request)

    def work(transaction: Transaction) -> Node:
        parent = transaction.named(form.text("parent"), DOMAIN) if form.text("parent") else None
        return domains.create_named(transaction, form.required("name"), form.text("description"), parent)

    return see(entity_link((await write(request, work)).urn))


ROUTES = [list_tags, create_tag, list_terms, create_term, list_domains, create_domain]
