"""Changing the tree inside one transaction: creating, describing, renaming and deleting."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count
from typing import Any

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.writes import Committer, removals
from lakemark.model import attribution, codec, urns, writes
from lakemark.model.codec import Json
from lakemark.model.descriptions import homes_of
from lakemark.model.errors import AlreadyExists
from lakemark.model.links import with_urns_replaced
from lakemark.model.placement import ALIASES, PLACEMENT, plain_segment
from lakemark.model.records import Caller, Node, State, Stored, now_millis
from lakemark.model.registry import Registry
from lakemark.store import aspects, graph, nodes
from lakemark.store.commit.columns import rename_columns
from lakemark.store.commit.workspace import Workspace
from lakemark.store.database import Connection

_DELETES_AT_ONCE = 500


class Editor(Snapshot):
    """Writes wait until `flush`, which is also when the reads of `Snapshot` begin to see them."""

    def __init__(self, db: Connection, registry: Registry, caller: Caller, apply: Committer) -> None:
        super().__init__(db, registry, caller, apply.authorizer)
        self._apply = apply
        # None deletes the aspect.
        self._pending: dict[tuple[str, str], Json | None] = {}
        # By URN, all of the stored values of entities that were read in bulk.
        self._loaded: dict[str, dict[str, bytes]] = {}

    @property
    def stamp(self) -> Json:
        return {"time": now_millis(), "actor": self.caller.urn}

    def current(self, urn: str, aspect: str) -> Json:
        """A value as this edit has left it; an empty one if it is absent."""
        if (urn, aspect) in self._pending:
            return dict(self._pending[urn, aspect] or {})
        body = self._loaded[urn].get(aspect) if urn in self._loaded else aspects.current_value(self.db, urn, aspect)
        value: Json = codec.decode(body) if body else {}
        return value

    def preload(self, found: Collection[Node], absent: Iterable[str] = ()) -> None:
        """Spare `current` a query for each of these entities, until the next flush."""
        by_id: dict[int, dict[str, bytes]] = {node.id: {} for node in found}
        for id_, aspect, body in aspects.values_of(self.db, by_id) if found else ():
            by_id[id_][aspect] = body
        self._loaded.update({urn: {} for urn in absent if urn not in self._loaded})
        self._loaded.update({node.urn: by_id[node.id] for node in found})

    def ensure(self, urn: str, aspect: str, value: Json | None) -> None:
        """Put a value unless it is there."""
        held = self._loaded.get(urn) if (urn, aspect) not in self._pending else None
        if held is not None and held.get(aspect) == (codec.encode(value) if value else None):
            return
        if repr(value or {}) != repr(self.current(urn, aspect)):
            self.put(urn, aspect, value)

    def put(self, urn: str, aspect: str, value: Json | None) -> None:
        self._pending[urn, aspect] = value

    def update(self, urn: str, aspect: str, **fields: Any) -> None:
        """Set some fields, or with None remove them, and keep the others. Nothing is written for no change."""
        old = self.current(urn, aspect)
        new = {name: value for name, value in {**old, **fields}.items() if value is not None}
        if new != old:
            self.put(urn, aspect, new or None)

    def flush(self) -> None:
        pending, self._pending, self._loaded = self._pending, {}, {}
        if pending:
            self._apply([writes.delete(*key) if v is None else writes.upsert(*key, v) for key, v in pending.items()])

    def mint(self, name: str, urn_of: Callable[[str], str]) -> str:
        """The URN for something new: its name's, unless a renamed entity has kept that.

        Whatever was soft-deleted under the name is erased, so that the newcomer starts clean.
        """
        natural = urn_of(name)
        row = nodes.rows_of_urns(self.db, [natural]).get(natural)
        if row is not None and row.state == State.ALIAS:
            owner = nodes.by_ids(self.db, [row.parent or 0])[row.parent or 0]
            self.put(
                owner.urn, ALIASES, {"urns": [u for u in self.current(owner.urn, ALIASES)["urns"] if u != natural]}
            )
            self.flush()
        elif row is not None and row.exists and self.current(natural, ALIASES):
            fresh = (urn_of(f"{name}_{number}") for number in count(2))
            natural = next(urn for urn in fresh if not nodes.rows_of_urns(self.db, [urn]))
        elif row is not None and row.state == State.LIVE:
            raise AlreadyExists(f'"{name}" would be {natural}, which exists under the name "{row.name}"')
        elif row is not None and not self._shows(row):
            self.delete(row)
        return natural

    def describe(self, urn: str, name: str, description: str | None, properties: Mapping[str, str]) -> None:
        """For something new."""
        entity = self.registry.entity_of(urn)
        homes = homes_of(entity.name)
        self.put(urn, entity.key.name, entity.key_of(urn))
        self.update(urn, homes.base if homes.has_name else PLACEMENT, name=name)
        self.update(urn, homes.base, description=description)
        self.update(urn, homes.properties or homes.base, customProperties=dict(properties) or None)

    def own(self, urn: str) -> None:
        """With logins, whoever creates something is its first owner."""
        if self.caller.limited and "ownership" in self.registry.entity_of(urn).aspects:
            stamp = attribution.stamp(self.caller.urn, self.caller.urn, self.stamp["time"])
            owner = {"owner": self.caller.urn, "type": "TECHNICAL_OWNER", "attribution": stamp}
            self.put(urn, "ownership", {"owners": [owner], "lastModified": self.stamp})

    def set_description(self, node: Node, description: str | None) -> None:
        if edited := homes_of(node.kind).edited:
            self.update(node.urn, edited, description=description or "")
        else:
            self._update_base(node, description=description)

    def set_properties(self, node: Node, properties: Mapping[str, str]) -> None:
        if home := homes_of(node.kind).properties:
            self.update(node.urn, home, customProperties=dict(properties) or None)
        else:
            self._update_base(node, customProperties=dict(properties) or None)

    def _update_base(self, node: Node, **fields: Any) -> None:
        """An entity that was only named has no base aspect yet, and some of those require a name."""
        homes = homes_of(node.kind)
        if homes.has_name and not self.current(node.urn, homes.base):
            fields["name"] = node.name
        self.update(node.urn, homes.base, **fields)

    def rename(self, node: Node, name: str, alias: str | None) -> None:
        """The URN stays. `alias` is the URN that the new name would have had."""
        homes = homes_of(node.kind)
        if homes.has_name:
            self.update(node.urn, homes.base, name=name)
        if not homes.has_name or "name" in self.current(node.urn, PLACEMENT):
            self.update(node.urn, PLACEMENT, name=name)
        known = self.current(node.urn, ALIASES).get("urns", [])
        self.put(
            node.urn, ALIASES, {"urns": list(dict.fromkeys([*known, alias] if alias and alias != node.urn else known))}
        )

    def make_room(self, parent: Node, name: str) -> None:
        """Erase what was soft-deleted under a name, so that a sibling can have its segment."""
        for node in nodes.at_segment(self.db, parent.id, plain_segment(name)):
            if node.kind != urns.COLUMN and not self._shows(node):
                self.delete(node)

    def rename_columns(self, table: str, paths: Mapping[str, str], dropped: Iterable[str] = ()) -> None:
        """Move all that is said about columns to their new URNs, and erase what is said about dropped ones.

        The caller then writes the table's schema, and its `editableSchemaMetadata`, with the new paths.
        """
        moves = {urns.column(table, old): urns.column(table, new) for old, new in paths.items()}
        found = nodes.rows_of_urns(self.db, {*moves, *moves.values(), *(urns.column(table, p) for p in dropped)})
        ids = [node.id for urn, node in found.items() if urn in moves]
        mentions = graph.mentions(self.db, ids)
        origins = nodes.by_ids(self.db, {id_ for id_, _ in mentions})
        for id_, aspect in mentions:
            if id_ not in ids and (value := self.current(origins[id_].urn, aspect)):
                self.put(origins[id_].urn, aspect, with_urns_replaced(value, moves))
        held = aspects.of_nodes(self.db, [node.id for node in found.values()])
        described = [Stored(node, held[node.id]) for node in found.values() if held[node.id]]
        for stored in described:
            self._loaded[stored.node.urn] = {}
        if described:
            self._apply([writes.delete(stored.node.urn) for stored in described])
        for stored in described:
            for aspect in stored.aspects if stored.node.urn in moves else ():
                if aspect != self.registry.entity(urns.COLUMN).key.name:
                    self.put(moves[stored.node.urn], aspect, stored.value(aspect))
        rename_columns(Workspace(self.db, self.registry), moves)

    def forget(self, node: Node) -> None:
        """Take an entity out of every aspect that names it, by any of its URNs."""
        self.flush()
        for urn in (node.urn, *(alias.urn for alias in nodes.aliases_of(self.db, [node.id]))):
            self._apply(removals(self.db, self.registry, urn))

    def delete(self, node: Node) -> None:
        """Hard-delete an entity and everything below it."""
        self.flush()
        ids, level = [node.id], [node.id]
        while level := [child for _, child in nodes.child_ids(self.db, level)]:
            ids += level
        ids.reverse()
        for start in range(0, len(ids), _DELETES_AT_ONCE):
            proposals = []
            for doomed in nodes.by_ids(self.db, ids[start : start + _DELETES_AT_ONCE]).values():
                entity = self.registry.entities.get(doomed.kind)
                if entity is None or doomed.urn == urns.DEFAULT_METALAKE or not (doomed.exists or doomed.segment):
                    continue
                # A parent that was only named leaves the tree by being declared, then deleted.
                if not doomed.exists:
                    proposals.append(writes.upsert(doomed.urn, entity.key.name, entity.key_of(doomed.urn)))
                proposals.append(writes.delete(doomed.urn))
            self._apply(proposals)
