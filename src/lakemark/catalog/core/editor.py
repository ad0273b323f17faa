"""Raw changes to aspects and names, from which the features build their operations. No door may import this."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial, wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec, TypeVar

from lakemark.catalog.access import twin_guard, write_guard
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec, sources, urns, writes
from lakemark.model.codec import Json
from lakemark.model.descriptions import homes_of
from lakemark.model.errors import AlreadyExists
from lakemark.model.links import with_urns_replaced
from lakemark.model.placement import ALIASES, PLACEMENT, plain_segment
from lakemark.model.records import Node, State, Stored, SystemMetadata, now_millis
from lakemark.model.writes import Batch, Proposal, Receipt
from lakemark.store import aspects, graph, nodes
from lakemark.store.commit import commit
from lakemark.store.commit.columns import rename_columns
from lakemark.store.commit.tag_audit import TagAudit
from lakemark.store.commit.workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")

_DELETES_AT_ONCE = 500


class Editor(Transaction):
    """Writes wait until `flush`, which is also when the reads of `Snapshot` begin to see them.

    `current` is unfiltered, as a value that is written back must keep its hidden parts.
    """

    def __init__(self, transaction: Transaction) -> None:
        super().__init__(unfiltered(transaction), transaction.registry, transaction.caller, transaction.authorizer)
        self.warnings = transaction.warnings
        self._audit = TagAudit(self.authorizer.visible_ids)
        # What is read may be written back, and a twin's words must not become its whole's.
        self.combines_twins = False
        # The run that the edits are logged under, so that they can be rolled back together.
        self.run: str | None = None
        # None deletes the aspect.
        self._pending: dict[tuple[str, str], Json | None] = {}
        self._statements: list[Proposal] = []
        # By URN, all of the stored values of entities that were read in bulk.
        self._loaded: dict[str, dict[str, bytes]] = {}

    @property
    def stamp(self) -> Json:
        return {"time": now_millis(), "actor": self.caller.urn}

    @property
    def attribution(self) -> Json:
        """Marks a tag, a term or an owner as the caller's."""
        return sources.attribution(self.caller.urn, now_millis())

    def current(self, urn: str, aspect: str) -> Json:
        """A value as this edit has left it; an empty one if it is absent."""
        if (urn, aspect) in self._pending:
            return dict(self._pending[urn, aspect] or {})
        body = self._loaded[urn].get(aspect) if urn in self._loaded else aspects.current_value(self._db, urn, aspect)
        value: Json = codec.decode(body) if body else {}
        return value

    def preload(self, found: Collection[Node], absent: Iterable[str] = ()) -> None:
        """Spare `current` a query for each of these entities, until the next flush."""
        by_id: dict[int, dict[str, bytes]] = {node.id: {} for node in found}
        for id_, aspect, body in aspects.values_of(self._db, by_id) if found else ():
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

    def state(self, statement: Proposal) -> None:
        """Add a source's statement to what is waiting. `current` shows its effect only after a flush."""
        self._statements.append(statement)

    def flush(self) -> None:
        edits = [writes.delete(*key) if v is None else writes.upsert(*key, v) for key, v in self._pending.items()]
        for edit in edits if self.run else ():
            edit.system = SystemMetadata(run_id=self.run)
        proposals, self._statements, self._pending, self._loaded = self._statements + edits, [], {}, {}
        if proposals:
            self._commit(proposals)

    def apply(self, proposals: Sequence[Proposal], ingestion: bool = False) -> Receipt:
        """Commit these now, after what is waiting."""
        self.flush()
        return self._commit(proposals, ingestion)

    def commit(self, batch: Batch) -> Receipt:
        """Every change by a limited caller passes the write guard here."""
        inspect = may_pair = None
        if self.caller.limited:
            write_guard.check_targets(self._db, self.authorizer, batch.writes)
            inspect = partial(write_guard.check_commit, self.authorizer)
            may_pair = partial(twin_guard.may_pair, self.authorizer)
        receipt = commit(self._db, self.registry, [batch], inspect, self._audit, may_pair)[0]
        self.warnings += receipt.warnings
        return receipt

    def _commit(self, proposals: Sequence[Proposal], ingestion: bool = False) -> Receipt:
        return self.commit(Batch(writes.prepare(self.registry, proposals), self.caller.urn, ingestion))

    def new_urn(self, name: str, urn_of: Callable[[str], str]) -> str:
        """The URN for something new: its name's, unless a renamed entity has kept that.

        Whatever was soft-deleted under the name is erased, so that the newcomer starts clean.
        """
        natural = urn_of(name)
        row = nodes.rows_of_urns(self._db, [natural]).get(natural)
        if row is not None and row.state == State.ALIAS:
            owner = nodes.by_ids(self._db, [row.parent or 0])[row.parent or 0]
            self.put(
                owner.urn, ALIASES, {"urns": [u for u in self.current(owner.urn, ALIASES)["urns"] if u != natural]}
            )
            self.flush()
        elif row is not None and row.exists and row.name != name and self.current(natural, ALIASES):
            fresh = (urn_of(f"{name}_{number}") for number in count(2))
            natural = next(urn for urn in fresh if not nodes.rows_of_urns(self._db, [urn]))
        elif row is not None and row.state == State.LIVE:
            raise AlreadyExists(f'"{name}" would be {natural}, which exists under the name "{row.name}"')
        elif row is not None and not self.is_listed(row):
            self.hard_delete(row)
        return natural

    def create(self, urn: str, name: str, description: str | None, properties: Mapping[str, str]) -> None:
        """Declare an entity, with its name and description."""
        entity = self.registry.entity_of(urn)
        homes = homes_of(entity.name)
        self.put(urn, entity.key.name, entity.key_of(urn))
        self.update(urn, homes.base if homes.has_name else PLACEMENT, name=name)
        self.update(urn, homes.base, description=description)
        self.update(urn, homes.properties or homes.base, customProperties=dict(properties) or None)

    def set_properties(self, node: Node, properties: Mapping[str, str]) -> None:
        homes = homes_of(node.kind)
        self.update_described(node, homes.properties or homes.base, customProperties=dict(properties) or None)

    def update_described(self, node: Node, aspect: str, **fields: Any) -> None:
        """`update`, for an entity that may only have been named so far: some base aspects require a name."""
        homes = homes_of(node.kind)
        if aspect == homes.base and homes.has_name and not self.current(node.urn, aspect):
            fields["name"] = node.name
        self.update(node.urn, aspect, **fields)

    def rename(self, node: Node, name: str, alias: str | None) -> None:
        """The URN stays. `alias` is the URN that the new name would have had."""
        homes = homes_of(node.kind)
        if homes.has_name:
            self.update(node.urn, homes.base, name=name)
        if not homes.has_name or "name" in self.current(node.urn, PLACEMENT):
            self.update(node.urn, PLACEMENT, name=name)
        known = self.current(node.urn, ALIASES).get("urns", [])
        self.update(
            node.urn, ALIASES, urns=list(dict.fromkeys([*known, alias] if alias and alias != node.urn else known))
        )

    def free_name(self, parent: Node, name: str) -> None:
        """Erase what was soft-deleted under a name, so that a sibling can have its segment."""
        for node in nodes.at_segment(self._db, parent.id, plain_segment(name)):
            if node.kind != urns.COLUMN and not self.is_listed(node):
                self.hard_delete(node)

    def rename_columns(self, table: str, paths: Mapping[str, str], dropped: Iterable[str] = ()) -> None:
        """Move all that is said about columns to their new URNs, and erase what is said about dropped ones.

        The caller then writes the table's schema, and its `editableSchemaMetadata`, with the new paths.
        """
        moves = {urns.column(table, old): urns.column(table, new) for old, new in paths.items()}
        found = nodes.rows_of_urns(self._db, {*moves, *moves.values(), *(urns.column(table, p) for p in dropped)})
        ids = [node.id for urn, node in found.items() if urn in moves]
        mentions = graph.mentions(self._db, ids)
        origins = nodes.by_ids(self._db, {id_ for id_, _ in mentions})
        for id_, aspect in mentions:
            if id_ not in ids and (value := self.current(origins[id_].urn, aspect)):
                self.put(origins[id_].urn, aspect, with_urns_replaced(value, moves))
        held = aspects.of_nodes(self._db, [node.id for node in found.values()])
        described = [Stored(node, held[node.id]) for node in found.values() if held[node.id]]
        for stored in described:
            self._loaded[stored.node.urn] = {}
        if described:
            self._audit.join_next_two()
            self._commit([writes.delete(stored.node.urn) for stored in described])
        for stored in described:
            for aspect in stored.aspects if stored.node.urn in moves else ():
                if aspect != self.registry.entity(urns.COLUMN).key.name:
                    self.put(moves[stored.node.urn], aspect, stored.value(aspect))
        rename_columns(Workspace(self._db, self.registry), moves)

    def hard_delete(self, node: Node) -> None:
        """With everything below it."""
        self.flush()
        ids = nodes.subtree_ids(self._db, node.id)[::-1]
        for start in range(0, len(ids), _DELETES_AT_ONCE):
            proposals = []
            for doomed in nodes.by_ids(self._db, ids[start : start + _DELETES_AT_ONCE]).values():
                entity = self.registry.entities.get(doomed.kind)
                if entity is None or doomed.urn == urns.DEFAULT_METALAKE or not (doomed.exists or doomed.segment):
                    continue
                # A parent that was only named leaves the tree by being declared, then deleted.
                if not doomed.exists:
                    proposals.append(writes.upsert(doomed.urn, entity.key.name, entity.key_of(doomed.urn)))
                proposals.append(writes.delete(doomed.urn))
            self._commit(proposals)


def operation(change: Callable[Concatenate[Editor, P], T]) -> Callable[Concatenate[Transaction, P], T]:
    """Offers a change to doors, which hold a transaction and never an editor. It is committed when it returns.

    One operation that calls another shares its commit, so that the write guard judges them as a whole.
    """

    @wraps(change)
    def run(transaction: Transaction, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if isinstance(transaction, Editor):
            return change(transaction, *args, **kwargs)
        edit = Editor(transaction)
        result = change(edit, *args, **kwargs)
        edit.flush()
        return result

    return run
