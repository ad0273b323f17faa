"""The catalog at one moment, as one caller may see it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial

from msgspec.structs import replace

from lakemark.catalog.access.authorizer import Authorizer, is_visible
from lakemark.catalog.access.redaction import redact_aspects, redacted
from lakemark.catalog.core.moments import Moment, place_in_log
from lakemark.model import codec, placement, urns
from lakemark.model.codec import Json
from lakemark.model.descriptions import homes_of
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.records import Aspect, Caller, EdgeKind, Node, State, Stored
from lakemark.model.registry import Registry
from lakemark.model.structures import space_of
from lakemark.store import aspects, external_ids, graph, log, nodes, purges, twins
from lakemark.store.database import Connection

_NODE_ID = re.compile(r"[1-9][0-9]{0,17}")


class Snapshot:
    """Every read leaves out what the caller may not see; `unfiltered` is the one way round that.

    Deleted entities are left out too, soft-deleted ones included, unless a read says otherwise. `at` is a revision
    to read at, and None reads today's.
    """

    def __init__(
        self, db: Connection, registry: Registry, caller: Caller, authorizer: Authorizer | None = None
    ) -> None:
        self._db = db
        self.registry = registry
        self.caller = caller
        self.authorizer = authorizer or Authorizer(db, caller)
        # Whether a whole is loaded with what is said on its twins.
        self.combines_twins = not caller.sees_twins

    def as_stored(self) -> "Snapshot":
        """The same moment, with each entity's values as they were written."""
        other = copy(self)
        other.combines_twins = False
        return other

    def as_shown(self) -> "Snapshot":
        """For an operation that must know what its caller has seen."""
        return Snapshot(self._db, self.registry, self.caller, self.authorizer)

    def head(self) -> int:
        """The newest revision."""
        return log.head(self._db)

    def revision(self, moment: Moment | None, urn: str | None = None) -> int | None:
        """The `at` of a moment. Raises if a purge of the catalog, or of the entity to be read, has taken it."""
        if moment is None:
            return None
        revision = place_in_log(self._db, moment)
        purges.require_kept(self._db, revision, urn)
        return revision

    def time_of(self, revision: int) -> int | None:
        return log.time_of(self._db, revision)

    def by_urns(self, wanted: Collection[str], at: int | None = None) -> dict[str, Node]:
        """In any state, by the URN asked for, which may be an alias."""
        found = nodes.by_urns(self._db, [urn for urn in wanted if "\x00" not in urn], at)
        return self.authorizer.visible_values(found, at)

    def by_ids(self, ids: Collection[int], at: int | None = None) -> dict[int, Node]:
        """In any state."""
        return self.authorizer.visible_values(nodes.by_ids(self._db, ids, at), at)

    def by_ids_or_urns(self, texts: Collection[str]) -> dict[str, Node]:
        """By the text asked for. Soft-deleted nodes are found too."""
        numbered = self.by_ids([int(text) for text in texts if _NODE_ID.fullmatch(text)])
        found = {str(id_): node for id_, node in numbered.items()}
        found.update(self.by_urns([text for text in texts if text.startswith("urn:")]))
        return {text: node for text, node in found.items() if node.exists or node.is_present}

    def by_external_ids(self, space: str, ids: Collection[str]) -> dict[str, Node]:
        """An entity that no load gave an external id answers to its URN. Soft-deleted entities are found too."""
        found = external_ids.nodes_of(self._db, space, ids)
        by_urn = self.by_urns([id_ for id_ in ids if id_ not in found and id_.startswith("urn:li:")])
        both = self.authorizer.visible_values(found) | by_urn
        return {id_: node for id_, node in both.items() if node.exists and space_of(node.kind) == space}

    def by_id(self, id_: int) -> Node | None:
        """Soft-deleted entities too."""
        return next((node for node in self.by_ids([id_]).values() if node.exists), None)

    def node(self, urn: str) -> Node | None:
        node = self.by_urns([urn]).get(urn)
        return node if node is not None and node.is_present else None

    def find(self, urn: str, at: int | None = None) -> Node | None:
        """In any state. Refuses a URN that no entity could have."""
        self.registry.entity_of(urn).key_of(urn)
        return self.by_urns([urn], at).get(urn)

    def existing(self, urn: str, at: int | None = None) -> Node:
        """An entity that has been written. Soft-deleted ones are found too."""
        if (node := self.find(urn, at)) is None or not node.exists:
            raise absent(urn, at)
        return node

    def named(self, urn: str, *kinds: str) -> Node:
        """What exists or is in use, and is of one of the kinds if any are given."""
        if self.registry.entity_of(urn).name not in kinds and kinds:
            raise Invalid(f"{clip(urn)} is not a {' or '.join(kinds)}")
        if (node := self.node(urn)) is None:
            raise absent(urn)
        return node

    def of_kind(self, kind: str, name: str | None = None) -> list[Node]:
        """All of a type that has few, oldest first. What is only in use counts too."""
        return self._oldest_first(nodes.of_kind(self._db, kind, name))

    def all_of(self, kind: str) -> list[Node]:
        """The same, without what is only in use."""
        return [node for node in self.of_kind(kind) if node.exists]

    def metalakes(self) -> list[Node]:
        return self.all_of("metalake")

    def child(self, parent: Node, segment: str) -> Node | None:
        found = (node for node in nodes.at_segment(self._db, parent.id, segment) if node.kind != urns.COLUMN)
        return next(filter(self.is_listed, self.authorizer.visible(found)), None)

    def children(self, parents: Sequence[Node], *kinds: str) -> list[Node]:
        found = self._oldest_first(nodes.children(self._db, [parent.id for parent in parents], kinds))
        return list(filter(self.is_listed, found))

    def holding_assets(self, parents: Sequence[Node]) -> list[Node]:
        """Datasets that have others below them, as a report has tables."""
        return self._oldest_first(nodes.holding_assets(self._db, [parent.id for parent in parents]))

    def attached(self, parent: Node, kind: str, name: str) -> Node | None:
        """A child that is no part of the tree's name space: a function, a policy, a partition."""
        found = self.authorizer.visible(nodes.at_segment(self._db, parent.id, placement.side_segment(kind, name)))
        return next((node for node in found if node.name == name and node.state == State.LIVE), None)

    def columns_of(self, tables: Collection[Node]) -> list[Node]:
        """In any state."""
        return self.authorizer.visible(nodes.columns_of(self._db, [table.id for table in tables])) if tables else []

    def columns(self, *tables: Node) -> list[Node]:
        """Those that their table's schema lists."""
        return [node for node in self.columns_of(tables) if node.segment is not None]

    def column(self, table: Node, segment: str) -> Node | None:
        found = self.authorizer.visible(nodes.at_segment(self._db, table.id, segment))
        return next((node for node in found if node.kind == urns.COLUMN and node.state == State.LIVE), None)

    def has_child(self, node: Node, *kinds: str) -> bool:
        if self.authorizer.sees_everything:
            return nodes.has_child(self._db, node.id, kinds)
        visible, first = self.authorizer.visible, nodes.children(self._db, [node.id], kinds, limit=20)
        return bool(visible(first) or visible(nodes.children(self._db, [node.id], kinds)))

    def is_empty(self, node: Node) -> bool:
        """Hidden children count, as dropping the node would take them along."""
        return not nodes.has_child(self._db, node.id)

    def is_listed(self, node: Node) -> bool:
        """A parent that nobody has described is listed while it holds something."""
        return node.state == State.LIVE or (node.state == State.UNDECLARED and not self.is_empty(node))

    def with_ancestors(self, found: Iterable[Node], at: int | None = None) -> dict[int, Node]:
        """By id. Whoever sees a node sees its ancestors of today, but perhaps not its former ones."""
        known = nodes.with_ancestors(self._db, found, at)
        return known if at is None else self.authorizer.visible_values(known, at)

    def ancestor_chains(self, found: Sequence[Node], at: int | None = None) -> Iterator[list[Node]]:
        """For each node, the nodes from the metalake down to itself."""
        known = self.with_ancestors(found, at)
        return ([*nodes.ancestors_in(known, node), node] for node in found)

    def load(self, found: Sequence[Node], names: Collection[str] | None, at: int | None = None) -> list[Stored]:
        """With the named aspects, or for None with all. A hidden node is left out, however it was come by."""
        found = self.authorizer.visible(found, at)
        held = aspects.of_nodes(self._db, [node.id for node in found], names, at)
        if self.combines_twins:
            self._combine(found, held, names, at)
        redact_aspects(self.authorizer, self.registry, held)
        return [Stored(node, held[node.id]) for node in found]

    def live_with(self, ids: Collection[int], aspect: str) -> dict[int, Stored]:
        """By id, those of the nodes that are live and have the aspect, loaded with it."""
        live = [node for node in self.by_ids(ids).values() if node.state == State.LIVE]
        return {one.node.id: one for one in self.load(live, [aspect]) if aspect in one.aspects}

    def _combine(
        self, found: Sequence[Node], held: dict[int, dict[str, Aspect]], names: Collection[str] | None, at: int | None
    ) -> None:
        visible = partial(self.authorizer.visible, at=at)
        for whole, values, newest in twins.combined_values(self._db, found, at, visible, names):
            for name, value in values.items():
                base = held[whole.id].get(name, newest)
                change = replace(base.change, node=whole.id, urn=whole.urn, aspect=name, value=codec.encode(value))
                held[whole.id][name] = replace(base, change=change)

    def whole(self, node: Node, at: int | None = None) -> Node:
        """What a twin, or a twin's column, stands for. Any other node stands for itself."""
        meant = None if self.caller.sees_twins else twins.wholes(self._db, [node], at).get(node.id)
        return meant if meant and self.authorizer.visible([meant], at) else node

    def twins_of(self, node: Node, at: int | None = None) -> list[Node]:
        return [twin for twin in self.authorizer.visible(twins.below(self._db, [node.id], at), at) if twin.is_present]

    def load_one(self, node: Node, *names: str) -> Stored:
        for stored in self.load([node], names):
            return stored
        raise absent(node.urn)

    def described(self, found: Sequence[Node], *names: str) -> list[Stored]:
        """With their keys and the aspects that hold descriptions and properties."""
        wanted = set(names)
        for kind in {node.kind for node in found}:
            wanted.update(homes_of(kind).aspects, [self.registry.entity(kind).key.name])
        return self.load(found, wanted)

    def values(self, found: Sequence[Node], *names: str) -> dict[tuple[int, str], Json]:
        """By node and aspect, and far cheaper than `load` for thousands of nodes."""
        ids = [node.id for node in self.authorizer.visible(found)]
        rows = [(id_, name, body) for id_, name, body in aspects.values_of(self._db, ids) if name in names]
        bodies = redacted(self.authorizer, self.registry, rows)
        return {(id_, name): codec.decode(body) for (id_, name, _), body in zip(rows, bodies, strict=True) if body}

    def encoded_value(self, urn: str, name: str) -> bytes | None:
        """One aspect of the entity whose own URN this is. For an admin it takes one statement."""
        if not self.caller.limited:
            return aspects.current_value(self._db, urn, name)
        if (row := aspects.placed_value(self._db, urn, name)) is None:
            return None
        id_, parent, kind, body = row
        if not (self.authorizer.sees_everything or is_visible(self.authorizer.rights_at([(id_, parent, kind)])[id_])):
            return None
        return redacted(self.authorizer, self.registry, [(id_, name, body)])[0]

    def holders(self, target: Node, kind: EdgeKind) -> list[Node]:
        """What carries a tag, or names a policy."""
        found = nodes.by_ids(self._db, graph.sources_of(self._db, target.id, kind))
        parts = twins.wholes(self._db, found.values())
        return self._oldest_first(node for node in found.values() if node.id not in parts)

    def tags(self, metalake: Node | None, name: str | None = None) -> list[Node]:
        """A metalake's tags, or every one's. Ingested tags belong to the default one, and many are only ever named."""
        found = self.of_kind("tag", name)
        in_use = set(graph.named_by_edges(self._db, [node.id for node in found if not node.exists]))
        unplaced = None if metalake is None or metalake.urn == urns.DEFAULT_METALAKE else 0
        homed = (node for node in found if metalake is None or node.parent in (metalake.id, unplaced))
        return [node for node in homed if node.exists or node.id in in_use]

    def _oldest_first(self, found: Iterable[Node]) -> list[Node]:
        return sorted(self.authorizer.visible(found), key=lambda node: node.id)


class Transaction(Snapshot):
    """A snapshot that no other write can come into. It is changed by passing it to an operation."""

    @cached_property
    def warnings(self) -> list[str]:
        """Those of its commits so far."""
        return []


def absent(urn: str, at: int | None = None) -> NotFound:
    """The same for what is hidden as for what is not there."""
    return NotFound(f"{clip(urn)} {'does' if at is None else 'did'} not exist")
