"""Finding the entity that a person means by a name."""

from typing import NamedTuple

from lakemark.catalog.assets.cards import Card, cards
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.folding import FoldedSearch
from lakemark.model.records import Node

_HITS, _OFFERED = 100, 10


class Candidates(NamedTuple):
    # Those that have the name, or else the best hits for it.
    cards: list[Card]
    have_the_name: bool


def candidates(snapshot: Snapshot, search: FoldedSearch, name: str, besides: Node) -> Candidates:
    """`search` is for the name, which can begin with those above it, as `shop.orders` does."""
    ids = search.hits(_HITS).ids
    known = snapshot.by_ids(ids)
    found = cards(snapshot, [known[id_] for id_ in ids if id_ in known and id_ != besides.id])
    named = [card for card in found if _dotted(card).endswith(f".{name.casefold()}")]
    return Candidates((named or found)[:_OFFERED], bool(named))


def _dotted(card: Card) -> str:
    return ".".join(("", *(node.name for node in card.above), *card.folders, card.node.name)).casefold()
