"""The search page, its suggestions, and its results as CSV."""

import asyncio
import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

from litestar import get
from litestar.response import Stream
from msgspec.structs import replace

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.assets.cards import Card, cards, names_of
from lakemark.catalog.search.queries import Page
from lakemark.formats.csv_escapes import escape
from lakemark.model import limits
from lakemark.model.errors import TooLarge
from lakemark.model.queries import Criterion, FacetValue, Search, SortKey
from lakemark.web import text
from lakemark.web.pages import HEADERS, Paging, page, read

# By parameter: the heading, and the search field.
_FACETS = {
    "kind": ("Type", "kind"),
    "platform": ("Platform", "platform"),
    "tag": ("Tag", "tags"),
    "owner": ("Owner", "owners"),
    "domain": ("Domain", "domains"),
    "term": ("Term", "glossaryTerms"),
}
_FACET_VALUES = 10
_HITS = 25
_CSV_ROWS = 2000
_CSV_HEADER = ("name", "type", "path", "tags", "owners", "description", "urn")


class Choice(NamedTuple):
    value: str
    label: str
    hits: int
    is_chosen: bool


def _chosen(call: Call) -> dict[str, tuple[str, ...]]:
    chosen = {name: tuple(dict.fromkeys(filter(None, call.query_params.getall(name, [])))) for name in _FACETS}
    if sum(map(len, chosen.values())) > limits.QUERY_WORDS:
        raise TooLarge(f"a search can have {limits.QUERY_WORDS} filters")
    return chosen


def _search(call: Call, chosen: dict[str, tuple[str, ...]]) -> Search:
    fields = {name: values for name, values in chosen.items() if values and name not in ("kind", "tag")}
    criteria = tuple(Criterion(_FACETS[name][1], values) for name, values in fields.items())
    sort = (SortKey("name"),) if call.text("sort") == "name" else ()
    words, filter_ = call.text("q") or "", (criteria,) if criteria else ()
    return Search(words, chosen["kind"], filter_, chosen["tag"], call.text("under"), sort, is_lenient=True)


async def hit_cards(call: Call, found: Page) -> list[Card]:
    return await read(call, lambda snapshot: cards(snapshot, [entity.node for entity in found.entities]))


async def _values(call: Call, name: str, found: Page, hits: Sequence[Card]) -> list[FacetValue]:
    """A facet is counted without its own filter, so that its other values stay on offer."""
    chosen, field = _chosen(call), _FACETS[name][1]
    others = _search(call, {**chosen, name: ()})
    if chosen[name]:
        found = await call.catalog.search.window(call.caller, replace(others, facets=(field,)), 0, 0)
    values = found.facets[field][:_FACET_VALUES]
    if name != "tag":
        return values
    # The index counts direct tags, while the filter takes effective ones.
    named = [*chosen[name], *(one.tag.urn for card in hits for one in card.tags), *(one.value for one in values)]
    tags = list(dict.fromkeys(named))[:_FACET_VALUES]
    exact = replace(others, is_lenient=False)
    counts = await asyncio.gather(*(call.catalog.search.hits(call.caller, replace(exact, tags=(t,)), 0) for t in tags))
    counted = [FacetValue(tag, one.total) for tag, one in zip(tags, counts, strict=True) if one.total]
    return sorted(counted, key=lambda one: -one.count)


@get("/ui/search")
async def search(request: Call) -> Reply:
    chosen, paging = _chosen(request), Paging.of(request, _HITS)
    query = replace(_search(request, chosen), facets=tuple(field for _, field in _FACETS.values()))
    found = await request.catalog.search.window(request.caller, query, *paging.window)
    hits = await hit_cards(request, found)
    counts = {}
    for name in _FACETS:
        own = {one.value: one.count for one in await _values(request, name, found, hits)}
        counts[name] = own | {value: 0 for value in chosen[name] if value not in own}
    named = {value for own in counts.values() for value in own if value.startswith("urn:li:")}
    labels = await read(request, lambda snapshot: names_of(snapshot, {*named, query.under or ""}))

    def choice(name: str, value: str, count: int) -> Choice:
        plain = text.kind_label(value) if name == "kind" else text.urn_label(value) if value in named else value
        return Choice(value, labels.get(value, plain), count, value in chosen[name])

    facets = [(name, _FACETS[name][0], [choice(name, *one) for one in own.items()]) for name, own in counts.items()]
    return await page(
        request,
        "search",
        query=query,
        chosen=chosen,
        under=labels.get(query.under or ""),
        hits=hits,
        total=found.total,
        relaxed=found.relaxed,
        paging=paging,
        facets=[facet for facet in facets if facet[2]],
    )


@get("/ui/suggest")
async def suggest(request: Call) -> Reply:
    query = Search(request.text("q") or "", is_lenient=True)
    found = await request.catalog.search.window(request.caller, query, 0, 8)
    suggestions = [
        {
            "name": one.node.name,
            "icon": text.icon_of(one.node.kind),
            "place": " › ".join(node.name for node in text.place(one.ancestors)) or text.kind_label(one.node.kind),
            "link": text.entity_link(one.node.urn),
        }
        for one in found.entities
    ]
    return reply(suggestions, headers=HEADERS)


def _lines(rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([escape(cell) if cell else "" for cell in row] for row in rows)
    return buffer.getvalue().encode()


def _row(card: Card) -> tuple[str, ...]:
    path = ".".join(node.name for node in text.place(card.above))
    tags = "; ".join(f"{one.tag.name} ({one.origin})" for one in card.tags)
    owners = "; ".join(one.name for one in card.owners)
    return card.node.name, text.type_label(card), path, tags, owners, card.description, card.node.urn


@get("/ui/search.csv")
async def download(request: Call) -> Stream:
    query = _search(request, _chosen(request))
    first = await request.catalog.search.page(request.caller, query, _CSV_ROWS)

    async def parts() -> AsyncIterator[bytes]:
        # The byte order mark tells Excel that it is UTF-8.
        yield "\ufeff".encode() + _lines([_CSV_HEADER])
        found = first
        while True:
            yield _lines(map(_row, await hit_cards(request, found)))
            if not found.cursor:
                return
            found = await request.catalog.search.page(request.caller, query, _CSV_ROWS, found.cursor)

    headers = {**HEADERS, "Content-Disposition": 'attachment; filename="lakemark.csv"'}
    return Stream(parts(), media_type="text/csv", headers=headers)


ROUTES = [search, suggest, download]
