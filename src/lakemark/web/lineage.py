"""The lineage page, what its script asks for as the graph unfolds, and the impact list."""

from litestar import get

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.assets.cards import Card, cards, names_of
from lakemark.catalog.assets.entity_details import details_of, header_of_whole
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.lineage import neighbours
from lakemark.catalog.lineage.impact import impact_of
from lakemark.catalog.lineage.neighbours import Box, ColumnEdge
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.web import text
from lakemark.web.pages import HEADERS, Paging, as_of, page, read

_NEIGHBOURS = 100
_COLUMNS = 300
_PATH_HOPS = 30
_PATH_EDGES = 200
_HOP_EDGES = 3000


def _tags(card: Card) -> list[Json]:
    """What a box inherits would repeat on every one of its columns."""
    return [{"name": one.tag.name, "origin": one.origin} for one in card.tags if one.origin != "inherited"]


def _box(box: Box, at: int | None) -> Json:
    node, above = box.card.node, text.place(box.card.above)
    return {
        "urn": node.urn,
        "name": node.name,
        "icon": text.icon_of(node.kind),
        "about": " · ".join([text.type_label(box.card), *(one.name for one in above[:1])]),
        "hue": text.hue(above[0].name if above else ""),
        "link": text.entity_link(node.urn, at),
        "hasColumns": node.kind == "dataset",
        "tags": _tags(box.card),
        "upstream": box.upstream,
        "downstream": box.downstream,
    }


def _column(card: Card) -> Json:
    table = (urns.split_column(card.node.urn) or ("",))[0]
    return {"urn": card.node.urn, "table": table, "name": card.node.name, "type": card.type or "", "tags": _tags(card)}


def _edge(edge: ColumnEdge) -> Json:
    stop = "blocked" if edge.is_blocked else "masked" if edge.is_masked else None
    return {"from": edge.upstream.urn, "to": edge.downstream.urn, "stop": stop}


@get("/ui/lineage")
async def lineage(request: Call) -> Reply:
    urn, moment = request.required("urn"), as_of(request)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        is_column = subject.card.node.kind == urns.COLUMN and subject.card.above
        focus = subject.card.above[-1] if is_column else subject.card.node
        box = _box(neighbours.boxes(snapshot, [focus], subject.at)[0], subject.at)
        column = subject.card.node.urn if is_column else request.text("column")
        return {"subject": subject, "start": {"box": box, "column": column, "asOf": subject.at}}

    return await page(request, "lineage", **await read(request, work))


@get("/ui/lineage/neighbours")
async def next_to(request: Call) -> Reply:
    urn, moment, upstream = request.required("urn"), as_of(request), request.text("side") == "upstream"
    start, count = request.number("start", 0), request.number("count", 10, 1, _NEIGHBOURS)

    def work(snapshot: Snapshot) -> list[Json]:
        subject = header_of_whole(snapshot, urn, moment)
        return [
            _box(box, subject.at) for box in neighbours.neighbours(snapshot, subject, upstream, Window(start, count))
        ]

    return reply(await read(request, work), headers=HEADERS)


@get("/ui/lineage/columns")
async def columns(request: Call) -> Reply:
    urn, moment = request.required("urn"), as_of(request)

    def work(snapshot: Snapshot) -> Json:
        details = details_of(snapshot, urn, moment, "", Window(0, _COLUMNS))
        ids = [card.node.id for card in details.columns]
        edges = neighbours.column_edges(snapshot, ids, details.subject.at, 1, _HOP_EDGES)
        listed = [_column(card) for card in details.columns]
        return {"columns": listed, "total": details.all_columns, "edges": list(map(_edge, edges))}

    return reply(await read(request, work), headers=HEADERS)


@get("/ui/lineage/path")
async def path(request: Call) -> Reply:
    urn, moment = request.required("urn"), as_of(request)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        start, at = subject.card.node, subject.at
        edges = neighbours.column_edges(snapshot, [start.id], at, _PATH_HOPS, _PATH_EDGES)
        ends = {start.id: start} | {end.id: end for edge in edges for end in (edge.upstream, edge.downstream)}
        return {
            "boxes": [_box(box, at) for box in neighbours.tables_of(snapshot, edges, at)],
            "columns": [_column(card) for card in cards(snapshot, list(ends.values()), at)],
            "edges": list(map(_edge, edges)),
            "isCut": len(edges) >= _PATH_EDGES,
        }

    return reply(await read(request, work), headers=HEADERS)


@get("/ui/impact")
async def impact(request: Call) -> Reply:
    urn, moment, paging = request.required("urn"), as_of(request), Paging.of(request, 100)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        found = impact_of(snapshot, [subject.card.node], subject.at)[0]
        shown = paging.window.of(found.dependents)
        owners = names_of(snapshot, {owner for one in shown for owner in one.owners}, subject.at)
        return {"subject": subject, "dependents": shown, "total": len(found.dependents), "owners": owners}

    return await page(request, "impact", paging=paging, **await read(request, work))


ROUTES = [lineage, next_to, columns, path, impact]
