"""Search results as people read them: a row for each table, with the columns that match under it."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.assets.cards import Card, cards
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.folding import FoldedSearch
from lakemark.model import urns
from lakemark.model.records import Node

_SHOWN_COLUMNS = 4
_SUGGESTIONS, _SUGGESTED_COLUMNS, _CANDIDATES = 8, 2, 40


class Row(Struct):
    card: Card
    # All that match, best first, and the cards of the first few.
    columns: list[Node]
    shown: list[Card]


def rows_of(snapshot: Snapshot, search: FoldedSearch, ids: Sequence[int], shown: int = _SHOWN_COLUMNS) -> list[Row]:
    """In a fixed number of statements."""
    hits = _nodes(snapshot, ids)
    columns = search.columns(hits)
    wanted = {node.id: node for node in (*hits, *(column for own in columns.values() for column in own[:shown]))}
    made = {card.node.id: card for card in cards(snapshot, list(wanted.values()))}
    return [Row(made[node.id], own := columns.get(node.id, []), [made[c.id] for c in own[:shown]]) for node in hits]


def suggestions(snapshot: Snapshot, search: FoldedSearch) -> list[Card]:
    """Assets, then other things, then columns. Only assets can share a name, and then they differ in their place."""
    found = cards(snapshot, _nodes(snapshot, search.suggestions(_CANDIDATES)))
    assets = {name for name, entity in snapshot.registry.entities.items() if entity.tree == "asset"}
    distinct: dict[tuple[str, ...], Card] = {}
    for card in found:
        place = (*(node.name for node in card.above), *card.folders, card.environment or "")
        distinct.setdefault((card.node.kind, card.node.name.casefold(), *place * (card.node.kind in assets)), card)
    columns = [card for card in distinct.values() if card.node.kind == urns.COLUMN]
    others = [card for card in distinct.values() if card.node.kind != urns.COLUMN]
    others = others[: _SUGGESTIONS - len(columns[:_SUGGESTED_COLUMNS])]
    return [*sorted(others, key=lambda card: card.node.kind not in assets), *columns][:_SUGGESTIONS]


def _nodes(snapshot: Snapshot, ids: Sequence[int]) -> list[Node]:
    found = snapshot.by_ids(ids)
    return [found[id_] for id_ in ids if id_ in found]
