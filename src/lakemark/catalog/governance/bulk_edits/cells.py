"""The editable values of entities, today or at a revision, and the rows of a download."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.assets.cards import Card, cards, names_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.domains import DOMAINS
from lakemark.formats.edit_csv import FIELDS, Field, Item, join_items
from lakemark.model import urns
from lakemark.model.records import Node


class Label(NamedTuple):
    """A tag, an owner, a term or a domain."""

    urn: str
    name: str
    origin: str | None = None

    @property
    def is_direct(self) -> bool:
        return self.origin in (None, "direct")


class Cells(NamedTuple):
    card: Card
    labels: dict[Field, list[Label]]

    @property
    def path(self) -> list[str]:
        """The names from its system down to its parent."""
        names = [node.name for node in self.card.above if node.urn != urns.DEFAULT_METALAKE]
        at = max(len(names) - (self.card.node.kind == urns.COLUMN), 0)
        return [*names[:at], *self.card.folders, *names[at:]]

    def direct(self, field: Field) -> dict[str, str]:
        """Names by URN, of the labels that an edit can take off."""
        return {one.urn: one.name for one in self.labels[field] if one.is_direct}

    def text(self, field: Field) -> str:
        if field == "description":
            # No CSV reader takes a NUL.
            return self.card.description.replace("\x00", "\ufffd")
        uses = Counter(one.name for one in self.labels[field])
        return join_items(
            [Item(one.name if uses[one.name] == 1 else one.urn, one.origin) for one in self.labels[field]]
        )


def cells_of(snapshot: Snapshot, found: Sequence[Node], at: int | None = None) -> dict[int, Cells]:
    """By id, in a fixed number of statements."""
    return with_labels(snapshot, cards(snapshot, found, at), at)


def with_labels(snapshot: Snapshot, made: Sequence[Card], at: int | None = None) -> dict[int, Cells]:
    loaded = snapshot.load([card.node for card in made], [DOMAINS], at)
    domains = {stored.node.id: stored.value(DOMAINS).get(DOMAINS, ()) for stored in loaded}
    names = names_of(snapshot, {urn for own in domains.values() for urn in own}, at)

    def labels(card: Card) -> dict[Field, list[Label]]:
        return {
            "tags": [Label(one.tag.urn, one.tag.name, one.origin) for one in card.tags],
            "owners": [Label(one.urn, one.name) for one in card.owners],
            "terms": [Label(one.urn, one.name) for one in card.terms],
            "domain": [Label(urn, names[urn]) for urn in dict.fromkeys(domains[card.node.id]) if urn in names],
        }

    return {card.node.id: Cells(card, labels(card)) for card in made}


def download(snapshot: Snapshot, made: Sequence[Card], with_columns: bool) -> list[tuple[Card, dict[str, str]]]:
    """The cells of each row, by title. `with_columns` puts each table's columns after it."""
    below: dict[int | None, list[Card]] = {}
    columns = snapshot.columns(*(card.node for card in made)) if with_columns else []
    for column in cards(snapshot, sorted(columns, key=lambda node: node.id)) if columns else ():
        below.setdefault(column.node.parent, []).append(column)
    listed = [one for card in made for one in (card, *below.get(card.node.id, ()))]
    revision = str(snapshot.head())

    def row(cells: Cells) -> dict[str, str]:
        card, node = cells.card, cells.card.node
        fixed = {"name": node.name, "type": card.type or node.kind, "path": ".".join(cells.path), "urn": node.urn}
        return (
            fixed | {"environment": card.environment or "", "revision": revision} | {f: cells.text(f) for f in FIELDS}
        )

    return [(cells.card, row(cells)) for cells in with_labels(snapshot, listed).values()]
