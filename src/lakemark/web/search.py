"""The search page, its suggestions, and its results as CSV."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from litestar import get
from litestar.response import Stream

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.assets.cards import names_of, with_health
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.bulk_edits import cells
from lakemark.catalog.governance.bulk_edits.applying import open_to_edits
from lakemark.catalog.search.folding import Choices, FoldedSearch
from lakemark.catalog.search.marking import Marker
from lakemark.catalog.search.rows import rows_of, suggestions
from lakemark.formats.csv_escapes import csv_header, csv_lines
from lakemark.formats.edit_csv import HEADER
from lakemark.model import limits, urns
from lakemark.model.errors import TooLarge
from lakemark.model.health import HEALTH
from lakemark.model.queries import Facets, Search, SortKey
from lakemark.web import text
from lakemark.web.downloads import attachment
from lakemark.web.pages import HEADERS, Paging, page

# By parameter: the heading, and the search field.
_FACETS = {
    "kind": ("Type", "kind"),
    "platform": ("Platform", "platform"),
    "health": ("Health", HEALTH),
    "tag": ("Tag", "tags"),
    "owner": ("Owner", "owners"),
    "domain": ("Domain", "domains"),
    "term": ("Term", "glossaryTerms"),
}
_HITS = 25
# Fewer at a time if each brings its columns.
_CSV_ROWS, _CSV_TABLES = 1000, 100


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


def _search(call: Call) -> tuple[Search, Choices]:
    sort = (SortKey("name"),) if call.text("sort") == "name" else ()
    choices = {_FACETS[name][1]: values for name, values in _chosen(call).items()}
    return Search(call.text("q") or "", under=call.text("under"), sort=sort), choices


def _offered(snapshot: Snapshot, facets: Facets, chosen: Choices) -> list[tuple[str, str, list[Choice]]]:
    """Each facet's parameter, heading and values. What is chosen comes first, even if nothing has it."""
    counts = {
        name: dict.fromkeys(chosen[name], 0) | {one.value: one.count for one in facets[field]}
        for name, (_, field) in _FACETS.items()
    }
    named = {value for own in counts.values() for value in own if urns.is_reference(value)}
    labels = names_of(snapshot, named)

    def choice(name: str, value: str, count: int) -> Choice:
        plain = text.kind_label(value) if name == "kind" else text.urn_label(value) if value in named else value
        plain = text.health_label(value) if name == "health" else plain
        return Choice(value, labels.get(value, plain), count, value in chosen[name])

    return [
        (name, _FACETS[name][0], [choice(name, *one) for one in own.items()]) for name, own in counts.items() if own
    ]


@get("/ui/search")
async def search(request: Call) -> Reply:
    (query, choices), chosen, paging = _search(request), _chosen(request), Paging.of(request, _HITS)

    def work(snapshot: Snapshot, folded: FoldedSearch) -> dict[str, Any]:
        hits = folded.hits(paging.window.end)
        rows = rows_of(snapshot, folded, hits.ids[paging.window.start :])
        for row, card in zip(rows, with_health(snapshot, [row.card for row in rows]), strict=True):
            row.card = card
        return {
            "rows": rows,
            "editable": open_to_edits(snapshot, [row.card.node for row in rows]),
            "names": names_mentioned(snapshot, (card.description for row in rows for card in (row.card, *row.shown))),
            "total": hits.total,
            "relaxed": hits.relaxed,
            "marker": Marker(query.text, typos=hits.relaxed is not None),
            "facets": _offered(snapshot, folded.facets(list(choices)), chosen),
            "under": names_of(snapshot, [query.under]).get(query.under) if query.under else None,
        }

    found = await request.catalog.search.folded(request.caller, query, choices, work)
    return await page(request, "search", query=query, chosen=chosen, paging=paging, **found)


@get("/ui/suggest")
async def suggest(request: Call) -> Reply:
    found = await request.catalog.search.folded(request.caller, Search(request.text("q") or ""), {}, suggestions)
    listed = [
        {
            "name": card.node.name,
            "icon": text.icon_of(card.node.kind),
            "place": " › ".join(name for name, _ in text.path_of(card)) or text.kind_label(card.node.kind),
            "environment": card.environment,
            "link": text.entity_link(card.node.urn),
        }
        for card in found
    ]
    return reply(listed, headers=HEADERS)


def _csv_lines(snapshot: Snapshot, folded: FoldedSearch, ids: Sequence[int], with_columns: bool) -> bytes:
    rows = rows_of(snapshot, folded, ids, shown=0)
    matching = {row.card.node.id: "; ".join(column.name for column in row.columns) for row in rows}
    lines = (
        {**own, "type": text.type_label(card), "matching columns": matching.get(card.node.id, "")}
        for card, own in cells.download(snapshot, [row.card for row in rows], with_columns)
    )
    return csv_lines([line[title] for title in HEADER] for line in lines)


@get("/ui/search.csv")
async def download(request: Call) -> Stream:
    folded, asked = request.catalog.search.folded, (request.caller, *_search(request))
    ids, with_columns = await folded(*asked, lambda _, search: search.hits(None).ids), request.flag("columns")
    size = _CSV_TABLES if with_columns else _CSV_ROWS

    async def parts() -> AsyncIterator[bytes]:
        yield csv_header(HEADER)
        for start in range(0, len(ids), size):
            yield await folded(*asked, partial(_csv_lines, ids=ids[start : start + size], with_columns=with_columns))

    return Stream(parts(), media_type="text/csv", headers=attachment("lakemark.csv"))


ROUTES = [search, suggest, download]
