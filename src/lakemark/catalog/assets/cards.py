"""What a list shows of each entity: its place, type, description, effective tags and owners."""

from collections.abc import Collection, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.attachments import TERMS
from lakemark.catalog.governance.owners import Owner, owners_in, role_name
from lakemark.catalog.governance.tag_inheritance import EffectiveTag, inherit, tags_carried
from lakemark.catalog.quality.health import states_of
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import description_fields
from lakemark.model.placement import typed_key
from lakemark.model.records import Node, Stored
from lakemark.model.registry import EntityType
from lakemark.model.structures import RECORD
from lakemark.store import nodes

_BROWSE_PATH = "browsePathsV2"
_ALWAYS = (_BROWSE_PATH, "subTypes", "ownership", "deprecation", "documentation", "documentInfo", TERMS, RECORD)
_described_in = cache(description_fields)


class NamedUrn(Struct, frozen=True):
    urn: str
    name: str
    # An owner's roles, in words.
    roles: tuple[str, ...] = ()


class Card(Struct):
    node: Node
    # From the metalake down to the parent.
    above: list[Node]
    # The source's word for it, such as "View"; for a column, its data type.
    type: str | None
    description: str
    tags: list[EffectiveTag]
    owners: list[NamedUrn]
    terms: list[NamedUrn]
    is_deprecated: bool
    # A column's entry in its table's schema.
    field: Json
    # Where no container holds it or its table: the names between the system and that.
    folders: list[str]
    environment: str | None
    # One of `model.health.STATES`, once `with_health` has been given the card.
    health: str | None = None


def cards(snapshot: Snapshot, found: Sequence[Node], at: int | None = None) -> list[Card]:
    """In a fixed number of statements."""
    known = snapshot.with_ancestors(found, at)
    types = {node.kind: entity for node in found if (entity := snapshot.registry.entities.get(node.kind))}
    names = {*_ALWAYS, *(aspect for entity in types.values() for aspect, _ in _described_in(entity))}
    tables = {node.parent: known[node.parent] for node in found if node.kind == urns.COLUMN and node.parent in known}
    loaded = {one.node.id: one for one in snapshot.load(list(tables.values()), (*COLUMN_ARRAYS, _BROWSE_PATH), at)}
    entries = _column_entries(list(loaded.values()))
    carried = tags_carried(snapshot, known.values(), at)
    made, owners = [], {}
    for stored in snapshot.load(found, names, at):
        node, own = stored.node, entries.get(stored.node.urn, {})
        above, field = nodes.ancestors_in(known, node), own.get(SCHEMA, {})
        owners[node.id] = owners_in(stored)
        term_lists = (stored.value(TERMS), *(entry.get(TERMS, {}) for entry in own.values()))
        terms = dict.fromkeys(one["urn"] for value in term_lists for one in value.get("terms", ()))
        sub_types = stored.value("subTypes").get("typeNames") or [None]
        placed = loaded.get(node.parent or 0, stored) if node.kind == urns.COLUMN else stored
        key = (typed_key(snapshot.registry, placed.node.urn) or (None, {}))[1]
        made.append(
            Card(
                node,
                above,
                field.get("nativeDataType") or stored.value(RECORD).get("type") or sub_types[0],
                _description(types.get(node.kind), stored, own),
                inherit([*above, node], carried),
                [],
                [NamedUrn(urn, "") for urn in terms],
                bool(stored.value("deprecation").get("deprecated")),
                field,
                _folders(placed, above),
                key.get("origin") or key.get("env") or placed.value("containerProperties").get("env"),
            )
        )
    named = {urn for own in owners.values() for one in own for urn in (one.urn, one.type_urn) if urn}
    labels = names_of(snapshot, named | {one.urn for card in made for one in card.terms}, at)
    for card in made:
        card.owners = _named_owners(owners[card.node.id], labels)
        card.terms = [replace(one, name=labels[one.urn]) for one in card.terms if one.urn in labels]
    return made


def descriptions_of(snapshot: Snapshot, found: Sequence[Node]) -> dict[int, str]:
    """By id, as their cards have them. Not for columns."""
    types = {kind: snapshot.registry.entity(kind) for kind in {node.kind for node in found}}
    names = {"documentation", "documentInfo", *(name for one in types.values() for name, _ in _described_in(one))}
    return {one.node.id: _description(types[one.node.kind], one, {}) for one in snapshot.load(found, names)}


def _named_owners(owners: list[Owner], labels: dict[str, str]) -> list[NamedUrn]:
    roles: dict[str, dict[str | None, None]] = {}
    for owner in owners:
        roles.setdefault(owner.urn, {})[role_name(owner, labels)] = None
    return [NamedUrn(urn, labels[urn], tuple(filter(None, own))) for urn, own in roles.items() if urn in labels]


def with_health(snapshot: Snapshot, found: list[Card], at: int | None = None) -> list[Card]:
    """Apart from `cards`, as it follows lineage. The past has no health."""
    states = states_of(snapshot, [card.node for card in found]) if at is None and found else {}
    return [replace(card, health=states.get(card.node.id)) for card in found]


def names_of(snapshot: Snapshot, named: Collection[str], at: int | None = None) -> dict[str, str]:
    """By URN, for those that are neither hidden nor deleted."""
    return {urn: node.name for urn, node in snapshot.by_urns(named, at).items() if node.is_present}


def full_names(snapshot: Snapshot, found: Collection[Node], at: int | None = None) -> dict[str, str]:
    """By URN. A column's has its table's name before it."""
    parents = {node.id: node.parent for node in found if node.kind == urns.COLUMN and node.parent}
    tables = snapshot.by_ids(set(parents.values()), at) if parents else {}
    return {
        node.urn: f"{table.name}.{node.name}" if (table := tables.get(parents.get(node.id, 0))) else node.name
        for node in found
    }


def last_names_of(snapshot: Snapshot, named: Collection[str]) -> dict[str, str]:
    """By URN, the full names of those that are not hidden. What was deleted has the name that it had then."""
    found = snapshot.by_urns(named)
    names = full_names(snapshot, found.values())
    return {urn: names[node.urn] for urn, node in found.items()}


def _folders(stored: Stored, above: Sequence[Node]) -> list[str]:
    """From a dataset's URN, which no other has, or else from the browse path."""
    node, names = stored.node, {one.name.casefold() for one in above if one is not stored.node}
    if any(one.kind == "container" for one in above):
        return []
    whole = urns.label(node.urn) if node.kind == "dataset" else node.name
    steps = [step["id"] for step in stored.value(_BROWSE_PATH).get("path", ()) if not step["id"].startswith("urn:li:")]
    if whole.casefold().endswith(tuple(mark + node.name.casefold() for mark in "./")):
        before = whole[: -len(node.name)]
        steps = before.split(before[-1:] or ".")
    elif whole.casefold() != node.name.casefold():
        steps = steps or [whole]
    return [step for n, step in enumerate(steps) if step and (n or step.casefold() not in names)]


def _column_entries(tables: Sequence[Stored]) -> dict[str, dict[str, Json]]:
    """By a column's URN, its entry in each of its table's aspects."""
    entries: dict[str, dict[str, Json]] = {}
    for table in tables:
        for aspect, array in COLUMN_ARRAYS.items():
            for entry in table.value(aspect).get(array, ()):
                entries.setdefault(urns.column(table.node.urn, entry["fieldPath"]), {})[aspect] = entry
    return entries


def _description(entity: EntityType | None, stored: Stored, entries: dict[str, Json]) -> str:
    """The first that is there. An empty one says that a person took the source's away."""
    texts = [
        entries.get(EDITS, {}).get("description"),
        *(stored.value(aspect).get(field) for aspect, field in (_described_in(entity) if entity else ())),
        entries.get(SCHEMA, {}).get("description"),
        stored.value("documentInfo").get("contents", {}).get("text"),
        *(one["documentation"] for one in stored.value("documentation").get("documentations", ())),
    ]
    return next((str(text) for text in texts if text is not None), "")
