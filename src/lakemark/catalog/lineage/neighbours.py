"""Lineage one hop at a time, for a graph that its reader unfolds."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from lakemark.catalog.assets.cards import Card, cards
from lakemark.catalog.assets.entity_details import EntityHeader
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.lineage.edges import shown_edges
from lakemark.model import urns
from lakemark.model.records import Node
from lakemark.store import tag_propagation


class Box(Struct):
    card: Card
    # How many neighbours it has on each side.
    upstream: int
    downstream: int


class ColumnEdge(Struct):
    upstream: Node
    downstream: Node
    # Whether it stops tags.
    is_masked: bool
    is_blocked: bool

    def end(self, upstream: bool) -> Node:
        return self.upstream if upstream else self.downstream


def beside(snapshot: Snapshot, ids: Collection[int], upstream: bool, at: int | None) -> dict[int, dict[int, Node]]:
    found: dict[int, dict[int, Node]] = defaultdict(dict)
    edges, shown = shown_edges(snapshot, ids, upstream, at)
    for up, down, *_ in edges:
        near, far = (down, up) if upstream else (up, down)
        if near != far:
            found[near][far] = shown[far]
    return found


def boxes(snapshot: Snapshot, found: list[Node], at: int | None) -> list[Box]:
    ups, downs = (beside(snapshot, [node.id for node in found], side, at) for side in (True, False))
    return [Box(card, len(ups[card.node.id]), len(downs[card.node.id])) for card in cards(snapshot, found, at)]


def neighbours(snapshot: Snapshot, subject: EntityHeader, upstream: bool, window: Window) -> list[Box]:
    """By name."""
    id_ = subject.card.node.id
    found = sorted(beside(snapshot, [id_], upstream, subject.at)[id_].values(), key=lambda n: (n.name.casefold(), n.id))
    return boxes(snapshot, window.of(found), subject.at)


def column_edges(snapshot: Snapshot, columns: Collection[int], upstream: bool, at: int | None) -> list[ColumnEdge]:
    """Those that join the columns to the next ones on one side."""
    edges, shown = shown_edges(snapshot, columns, upstream, at)
    edges = [edge for edge in edges if shown[edge.upstream].kind == shown[edge.downstream].kind == urns.COLUMN]
    blocked = tag_propagation.blocks(unfiltered(snapshot), {edge.downstream for edge in edges}, at)
    found: dict[tuple[int, int], ColumnEdge] = {}
    for edge in edges:
        new = ColumnEdge(shown[edge.upstream], shown[edge.downstream], True, edge.ends in blocked)
        found.setdefault(edge.ends, new).is_masked &= edge.masks
    return list(found.values())
