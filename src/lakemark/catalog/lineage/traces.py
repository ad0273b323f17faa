"""A column's path through lineage, folded where it fans out. A fold is opened by tracing on from its column."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.lineage.neighbours import ColumnEdge, beside, column_edges
from lakemark.model.records import Node

# How many edges a column shows on one side at first.
FAN = 6
# How many edges a trace follows beyond its first hop. What lies further is folded.
_EDGES = 60


class Fan(Struct):
    """The edges on one side of a column. The trace has come through the first `shown` of them."""

    column: Node
    upstream: bool
    shown: int
    total: int


class Trace(Struct):
    edges: list[ColumnEdge]
    fans: list[Fan]


def trace(snapshot: Snapshot, start: Node, sides: Collection[bool], window: Window | None, at: int | None) -> Trace:
    """`sides` has True for upstream. `window` chooses among the start's own edges."""
    found = Trace([], [])
    for upstream in sides:
        level, reached, room = [start], {start.id}, _EDGES
        while level:
            fans, onward = _fans(snapshot, level, upstream, at), []
            for column in level:
                edges = fans.get(column.id, [])
                # A fold takes as much space as the one edge that it would hide.
                size = len(edges) if len(edges) <= FAN + 1 else FAN
                if column is start:
                    part = window or Window(0, size)
                else:
                    part = Window(0, size if size <= room else 0)
                    room -= part.size
                if edges:
                    found.fans.append(Fan(column, upstream, min(part.end, len(edges)), len(edges)))
                for edge in part.of(edges):
                    found.edges.append(edge)
                    if (far := edge.end(upstream)).id not in reached:
                        reached.add(far.id)
                        onward.append(far)
            level = onward
    return found


def _fans(snapshot: Snapshot, columns: list[Node], upstream: bool, at: int | None) -> dict[int, list[ColumnEdge]]:
    """By column, in the order in which a table lists its neighbours, so that both unfold the same boxes."""
    edges = column_edges(snapshot, [column.id for column in columns], upstream, at)
    tables = snapshot.by_ids({edge.end(upstream).parent or 0 for edge in edges}, at)

    def order(edge: ColumnEdge) -> tuple[str, int, str, int]:
        far = edge.end(upstream)
        table = tables.get(far.parent or 0, far)
        return table.name.casefold(), table.id, far.name.casefold(), far.id

    found = defaultdict[int, list[ColumnEdge]](list)
    for edge in sorted(edges, key=order):
        found[edge.end(not upstream).id].append(edge)
    return found


def table_links(snapshot: Snapshot, edges: list[ColumnEdge], at: int | None) -> set[tuple[int, int]]:
    """The lineage that joins the edges' tables, as (upstream, downstream): directly, or else through a job."""
    pairs = {(edge.upstream.parent or 0, edge.downstream.parent or 0) for edge in edges}
    reads = beside(snapshot, {down for _, down in pairs}, True, at)
    links = {(up, down) for up, down in pairs if up in reads[down]}
    jobs = {down: sorted(id_ for id_, node in reads[down].items() if node.kind == "dataJob") for _, down in pairs}
    inputs = beside(snapshot, {job for some in jobs.values() for job in some}, True, at)
    for up, down in pairs - links:
        if up != down and (job := next((id_ for id_ in jobs[down] if up in inputs[id_]), None)):
            links |= {(up, job), (job, down)}
    return links
