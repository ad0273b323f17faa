"""The fields of a chart or a dashboard, which stand where a table has columns."""

from msgspec import Struct

from lakemark.catalog.assets.cards import Card, cards
from lakemark.catalog.assets.entity_details import EntityHeader
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import column_name
from lakemark.store import twins

INPUT_FIELDS = "inputFields"


class InputField(Struct):
    urn: str
    name: str
    type: str
    description: str
    # None unless lineage names the field.
    card: Card | None
    # The columns that it reads. A computed field has none.
    sources: list[Card]

    @property
    def trace_start(self) -> str | None:
        return next((card.node.urn for card in (self.card, *self.sources) if card), None)


class InputFields(Struct):
    # One page of those that match, in the source's order.
    fields: list[InputField]
    matching: int
    total: int


def input_fields_of(snapshot: Snapshot, subject: EntityHeader, find: str, window: Window) -> InputFields:
    if INPUT_FIELDS not in subject.holds:
        return InputFields([], 0, 0)
    stated, at = _stated(snapshot, subject), subject.at
    names = {urn: column_name(_path(entries[0])) for urn, entries in stated.items()}
    matching = [urn for urn, name in names.items() if find.strip().casefold() in name.casefold()]
    reads = {urn: dict.fromkeys(filter(None, map(_source, stated[urn]))) for urn in window.of(matching)}
    named = snapshot.by_urns({*reads, *(source for some in reads.values() for source in some)}, at)
    wholes = snapshot.authorizer.visible_values(twins.wholes(unfiltered(snapshot), named.values(), at), at)
    named = {urn: wholes.get(node.id, node) for urn, node in named.items() if node.is_present}
    card_by_id = {card.node.id: card for card in cards(snapshot, list(named.values()), at)}
    card_of = {urn: card_by_id[node.id] for urn, node in named.items()}

    def field(urn: str) -> InputField:
        described = stated[urn][0].get("schemaField", {})
        sources = [card_of[source] for source in reads[urn] if source != urn and source in card_of]
        type_, description = described.get("nativeDataType", ""), described.get("description", "")
        return InputField(urn, names[urn], type_, description, card_of.get(urn), sources)

    return InputFields(list(map(field, reads)), len(matching), len(stated))


def _stated(snapshot: Snapshot, subject: EntityHeader) -> dict[str, list[Json]]:
    """By a field's URN, its entries: one for each column that it reads."""
    node, found = subject.card.node, dict[str, list[Json]]()
    for entry in snapshot.load([node], [INPUT_FIELDS], subject.at)[0].value(INPUT_FIELDS).get("fields", ()):
        if path := _path(entry):
            found.setdefault(urns.column(node.urn, path), []).append(entry)
    hidden = snapshot.authorizer.hidden_urns([urn for urn in found if "\x00" not in urn])
    return {urn: entries for urn, entries in found.items() if urn not in hidden}


def _path(entry: Json) -> str:
    """A field that is not described goes by the name of what it reads."""
    read = urns.split_column(entry["schemaFieldUrn"])
    return entry.get("schemaField", {}).get("fieldPath") or (read[1] if read else "")


def _source(entry: Json) -> str | None:
    read = urns.split_column(entry["schemaFieldUrn"])
    return read and urns.column(*read)
