"""Any container, asset or column as a structure, whichever door wrote it."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.classifiers import CLASSIFIERS
from lakemark.catalog.governance.tag_inheritance import Carried, inherit, tags_carried
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.records import Node, State, Stored
from lakemark.model.registry import Registry
from lakemark.model.structures import (
    CONFIDENTIALITY,
    DEFAULT_RELATION,
    FIELD,
    MUTABLE,
    NOTES,
    OTHER_PARENTS,
    RECORD,
    StructureRow,
    metadata_of,
    type_of,
)
from lakemark.store import graph, nodes


class ExternalRef(Struct, frozen=True):
    """A system, domain or source."""

    id: int
    external_id: str
    name: str

    @classmethod
    def of(cls, stored: Stored) -> "ExternalRef":
        return cls(stored.node.id, stored.value(RECORD).get("externalId", stored.node.urn), stored.node.name)


class Structure(Struct):
    node: Node
    # Its own facts. Where no load has given it a group, that is empty.
    row: StructureRow
    version: int
    system: ExternalRef
    classifiers: list[Json]
    # From the top of the system down to the parent.
    ancestors: list[Node]
    # (parent, relation type), the parent in the tree first.
    parents: list[tuple[str, str]]
    domains: list[ExternalRef]
    source: ExternalRef | None
    tags: list[str]
    has_terms: bool
    confidential: bool
    notes: list[Json]
    created: int
    updated: int
    deleted: int | None


def structure_kinds(registry: Registry) -> tuple[str, ...]:
    return tuple(name for name, entity in registry.entities.items() if entity.tree in ("container", "asset", "column"))


def read_structures(snapshot: Snapshot, found: Sequence[Node], at: int | None = None) -> list[Structure]:
    """In a fixed number of statements. Nodes that are no structure, or are in no system, are left out."""
    reader = _Reader(snapshot, snapshot.authorizer.visible(found, at), at)
    return [reader.structure(node) for node in reader.nodes]


def external_ids_of(snapshot: Snapshot, urns_: Sequence[str]) -> dict[str, str]:
    """For those that are not deleted."""
    found = {urn: node for urn, node in snapshot.by_urns(urns_).items() if node.state == State.LIVE}
    return {
        urn: ExternalRef.of(stored).external_id
        for urn, stored in zip(found, snapshot.load([*found.values()], [RECORD]), strict=True)
    }


def parents_of(snapshot: Snapshot, structure: Structure, at: int | None = None) -> list[tuple[Structure, str]]:
    found = snapshot.by_urns([urn for urn, _ in structure.parents], at)
    read = {parent.node.urn: parent for parent in read_structures(snapshot, [*found.values()], at)}
    return [(read[urn], relation) for urn, relation in structure.parents if urn in read]


def children_of(
    snapshot: Snapshot, structure: Structure, at: int | None = None, most: int | None = None
) -> list[tuple[Structure, str]]:
    """(child, relation type) for those that are not deleted, or for all of a deleted parent's."""
    node = structure.node
    holder = (node.parent or 0) if node.kind == urns.COLUMN else node.id
    linked = snapshot.by_urns(
        [u for u, aspect, _ in graph.referrers(unfiltered(snapshot), node.id) if aspect == OTHER_PARENTS],
        at,
    )
    candidates = {
        child.id: child for child in (*nodes.all_children(unfiltered(snapshot), holder, at), *linked.values())
    }
    return [
        (child, relation)
        for child in sorted(
            read_structures(snapshot, [*candidates.values()][:most], at), key=lambda child: child.row.line
        )
        for parent, relation in child.parents
        if parent == node.urn and (child.deleted is None or (structure.deleted and child.node.state != State.DROPPED))
    ]


class _Reader:
    def __init__(self, snapshot: Snapshot, found: Sequence[Node], at: int | None) -> None:
        self._snapshot, self._at = snapshot, at
        self._known = snapshot.with_ancestors(found, at)
        self._chains = {node.id: nodes.ancestors_in(self._known, node) for node in found}
        kinds = structure_kinds(snapshot.registry)
        self.nodes = [n for n in found if n.kind in kinds and n.exists and len(self._chains[n.id]) >= 2]
        tables = {node.parent or 0 for node in self.nodes if node.kind == urns.COLUMN}
        systems = {self._chains[node.id][1].id for node in self.nodes}
        wanted = [self._known[id_] for id_ in {*(node.id for node in self.nodes), *tables, *systems}]
        self._held = {one.node.id: one.aspects for one in snapshot.load(wanted, None, at)}
        self._entries: dict[int, dict[str, dict[str, Json]]] = {}
        self._systems = {id_: self._stored(id_) for id_ in systems}
        self._values: dict[tuple[int, str], Json] = {}

    def _stored(self, id_: int) -> Stored:
        return Stored(self._known[id_], self._held[id_])

    def _value(self, id_: int, aspect: str) -> Json:
        if (id_, aspect) not in self._values:
            self._values[id_, aspect] = self._stored(id_).value(aspect)
        return self._values[id_, aspect]

    @cached_property
    def _carried(self) -> Carried:
        return tags_carried(self._snapshot, self._known.values(), self._at)

    @cached_property
    def _named(self) -> dict[str, ExternalRef]:
        """Domains and sources."""
        wanted = {urn for id_ in list(self._held) for urn in self._value(id_, "domains").get("domains", ())}
        wanted |= {source for node in self.nodes if (source := self._value(node.id, RECORD).get("source"))}
        found = {urn: node for urn, node in self._snapshot.by_urns(wanted, self._at).items() if node.is_present}
        loaded = self._snapshot.load(list(found.values()), [RECORD], self._at)
        return dict(zip(found, map(ExternalRef.of, loaded), strict=True))

    def _column_entries(self, table: Node, column: Node) -> dict[str, Json]:
        """A column's entry in each of its table's aspects that has one; the schema's with its `position`."""
        if table.id not in self._entries:
            entries = self._entries.setdefault(table.id, {})
            for aspect, array in COLUMN_ARRAYS.items():
                for position, entry in enumerate(self._value(table.id, aspect).get(array, ()), 1):
                    own = entries.setdefault(urns.column(table.urn, entry["fieldPath"]), {})
                    own[aspect] = {**entry, "position": position}
        return self._entries[table.id].get(column.urn, {})

    def structure(self, node: Node) -> Structure:
        stored, (_, system, *ancestors) = self._stored(node.id), self._chains[node.id]
        record, is_column = self._value(node.id, RECORD), node.kind == urns.COLUMN
        table = ancestors[-1] if is_column and ancestors else node
        entries = self._column_entries(table, node) if table is not node else {}
        field = entries.get(SCHEMA, {})
        edited = {**field, **entries.get(EDITS, {})}
        row = StructureRow(
            # Columns come in their table's order, and other children before them.
            field.get("position", 0),
            record.get("externalId", node.urn),
            record.get("name", node.name),
            record.get("group", ""),
            type_of(node.kind, record, stored.value("subTypes")),
            FIELD if is_column else record.get("class"),
            (edited.get("description") if is_column else description_of(stored)) or None,
            metadata_of(record, field) or ({} if record else dict(properties_of(stored))),
            stored.value(MUTABLE).get("values"),
        )
        parent = ancestors[-1].urn if ancestors else None
        if "nestedIn" in record:
            parent = urns.column(table.urn, record["nestedIn"])
        others = [(one["urn"], one["type"]) for one in stored.value(OTHER_PARENTS).get("parents", ())]
        domains = stored.value("domains").get("domains") or self._value(table.id, "domains").get("domains", ())
        terms = [stored.value("glossaryTerms"), *(entry.get("glossaryTerms", {}) for entry in entries.values())]
        created, updated = self._times(stored, table)
        gone = next((one for one in (node, table) if not one.is_present), None)
        return Structure(
            node,
            row,
            record.get("version", 0),
            ExternalRef.of(self._systems[system.id]),
            self._value(system.id, CLASSIFIERS).get("classifiers", []),
            ancestors,
            [(parent, DEFAULT_RELATION), *others] if parent else others,
            [self._named[urn] for urn in domains if urn in self._named],
            self._named.get(record.get("source", "")),
            list(dict.fromkeys(one.tag.name for one in inherit([system, *ancestors, node], self._carried))),
            any(one.get("terms") for one in terms),
            stored.value(CONFIDENTIALITY).get("confidential", False),
            stored.value(NOTES).get("notes", []),
            created,
            updated,
            self._snapshot.time_of(gone.since) if gone else None,
        )

    def _times(self, stored: Stored, table: Node) -> tuple[int, int]:
        held = [stored.aspects[RECORD]] if RECORD in stored.aspects else list(self._held[table.id].values())
        return min((a.created_time for a in held), default=0), max((a.change.time for a in held), default=0)
