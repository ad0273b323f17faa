"""The lineage page, and what its script asks for as the graph unfolds."""

from litestar import get

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.assets.cards import Card, cards, with_health
from lakemark.catalog.assets.entity_details import details_of, header_of_whole
from lakemark.catalog.assets.input_fields import INPUT_FIELDS, InputField, input_fields_of
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.lineage import neighbours, traces
from lakemark.catalog.lineage.neighbours import Box, ColumnEdge
from lakemark.catalog.lineage.traces import Fan
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.web import text
from lakemark.web.pages import HEADERS, as_of, page, read

_AT_ONCE = 100
_COLUMN_NOUNS = {"dataset": "column", "chart": "field", "dashboard": "field"}


def _window(call: Call) -> Window:
    return Window(call.number("start", 0), call.number("count", 10, 1, _AT_ONCE))


def _tags(card: Card) -> list[Json]:
    """What a box inherits would repeat on every one of its columns."""
    return [{"name": one.tag.name, "origin": one.origin} for one in card.tags if one.origin != "inherited"]


def _box(box: Box, health: str | None, at: int | None) -> Json:
    node, above = box.card.node, text.place(box.card.above)
    return {
        "urn": node.urn,
        "name": node.name,
        "icon": text.icon_of(node.kind),
        "about": " · ".join([text.type_label(box.card), *(one.name for one in above[:1])]),
        "hue": text.hue(above[0].name if above else ""),
        "link": text.entity_link(node.urn, at),
        "columnNoun": _COLUMN_NOUNS.get(node.kind),
        "health": health,
        "tags": _tags(box.card),
        "upstream": box.upstream,
        "downstream": box.downstream,
    }


def _boxes(snapshot: Snapshot, found: list[Box], at: int | None) -> list[Json]:
    judged = with_health(snapshot, [box.card for box in found], at)
    return [_box(box, card.health, at) for box, card in zip(found, judged, strict=True)]


def _column(card: Card) -> Json:
    node = card.node
    row = {"urn": node.urn, "name": node.name, "type": card.type or "", "tags": _tags(card), "traceStart": node.urn}
    return {**row, "table": (card.above[-1] if node.kind == urns.COLUMN and card.above else node).urn}


def _field(field: InputField) -> Json:
    urn, tags = (field.card.node.urn, _tags(field.card)) if field.card else (field.urn, [])
    return {"urn": urn, "name": field.name, "type": field.type, "tags": tags, "traceStart": field.trace_start}


def _fan(fan: Fan) -> Json:
    side = "upstream" if fan.upstream else "downstream"
    return {"urn": fan.column.urn, "side": side, "shown": fan.shown, "total": fan.total}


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
        box = _boxes(snapshot, neighbours.boxes(snapshot, [focus], subject.at), subject.at)[0]
        column = subject.card.node.urn if is_column else request.text("column")
        return {"subject": subject, "start": {"box": box, "column": column, "asOf": subject.at}}

    return await page(request, "lineage", **await read(request, work))


@get("/ui/lineage/neighbours")
async def next_to(request: Call) -> Reply:
    urn, moment, upstream = request.required("urn"), as_of(request), request.text("side") == "upstream"
    window = _window(request)

    def work(snapshot: Snapshot) -> list[Json]:
        subject = header_of_whole(snapshot, urn, moment)
        return _boxes(snapshot, neighbours.neighbours(snapshot, subject, upstream, window), subject.at)

    return reply(await read(request, work), headers=HEADERS)


@get("/ui/lineage/columns")
async def columns(request: Call) -> Reply:
    urn, moment, find, window = request.required("urn"), as_of(request), request.text("find") or "", _window(request)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        if INPUT_FIELDS in subject.holds:
            found = input_fields_of(snapshot, subject, find, window)
            rows, matching, total = list(map(_field, found.fields)), found.matching, found.total
            ids = [field.card.node.id for field in found.fields if field.card]
        else:
            details = details_of(snapshot, urn, moment, find, window)
            rows, matching, total = list(map(_column, details.columns)), details.matching_columns, details.all_columns
            ids = [card.node.id for card in details.columns]
        # An edge is drawn once both its ends are listed, so it need only come with one of them.
        edges = neighbours.column_edges(snapshot, ids, True, subject.at)
        return {"columns": rows, "matching": matching, "total": total, "edges": list(map(_edge, edges))}

    return reply(await read(request, work), headers=HEADERS)


@get("/ui/lineage/path")
async def path(request: Call) -> Reply:
    """With `side`, it opens a part of that side's fold."""
    urn, moment, side = request.required("urn"), as_of(request), request.text("side")
    sides, window = ([side == "upstream"], _window(request)) if side else ([True, False], None)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        start, at = subject.card.node, subject.at
        found = traces.trace(snapshot, start, sides, window, at)
        ends = {start.id: start} | {end.id: end for edge in found.edges for end in (edge.upstream, edge.downstream)}
        links = traces.table_links(snapshot, found.edges, at)
        ids = {id_ for link in links for id_ in link} | {end.parent for end in ends.values() if end.parent}
        holders = snapshot.by_ids(ids, at)
        return {
            "start": start.urn,
            "boxes": _boxes(snapshot, neighbours.boxes(snapshot, list(holders.values()), at), at),
            "links": [{"from": holders[up].urn, "to": holders[down].urn} for up, down in sorted(links)],
            "columns": [_column(card) for card in cards(snapshot, list(ends.values()), at)],
            "edges": list(map(_edge, found.edges)),
            "fans": list(map(_fan, found.fans)),
        }

    return reply(await read(request, work), headers=HEADERS)


ROUTES = [lineage, next_to, columns, path]
