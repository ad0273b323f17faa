"""The tree as one snapshot shows it, for doors that address things by name."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.access.redaction import aspects_of, redacted
from lakemark.model import codec, placement, urns
from lakemark.model.codec import Json
from lakemark.model.descriptions import homes_of
from lakemark.model.records import Caller, EdgeKind, Node, State, Stored
from lakemark.model.registry import Registry
from lakemark.model.structures import space_of
from lakemark.store import aspects, external_ids, graph, nodes
from lakemark.store.database import Connection


class Snapshot:
    """Deleted entities are absent, soft-deleted ones included. So is all that the caller may not see."""

    def __init__(
        self, db: Connection, registry: Registry, caller: Caller, authorizer: Authorizer | None = None
    ) -> None:
        # For the catalog's own modules; doors run no SQL.
        self.db = db
        self.registry = registry
        self.caller = caller
        self.authorizer = authorizer or Authorizer(db, caller)

    def node(self, urn: str) -> Node | None:
        node = self.authorizer.node(urn)
        return node if node is not None and node.state in State.SHOWN else None

    def metalakes(self) -> list[Node]:
        return self.authorizer.seen(node for node in nodes.of_kind(self.db, "metalake") if node.exists)

    def child(self, parent: Node, segment: str) -> Node | None:
        found = (node for node in nodes.at_segment(self.db, parent.id, segment) if node.kind != urns.COLUMN)
        return next(filter(self._shows, self.authorizer.seen(found)), None)

    def children(self, parents: Sequence[Node], *kinds: str) -> list[Node]:
        found = nodes.children(self.db, [parent.id for parent in parents], kinds)
        return sorted(filter(self._shows, self.authorizer.seen(found)), key=lambda node: node.id)

    def holding_assets(self, parents: Sequence[Node]) -> list[Node]:
        """Datasets that have others below them, as a report has tables."""
        return self._in_order(nodes.holding_assets(self.db, [parent.id for parent in parents]))

    def by_id(self, id_: int) -> Node | None:
        """Soft-deleted entities too."""
        return next((node for node in self.authorizer.seen(nodes.by_ids(self.db, [id_]).values()) if node.exists), None)

    def all_of(self, kind: str) -> list[Node]:
        return self._in_order(node for node in nodes.of_kind(self.db, kind) if node.exists)

    def identified(self, space: str, ids: Collection[str]) -> dict[str, Node]:
        """By external id, which for what other doors wrote is the URN. Soft-deleted entities are found too."""
        found = external_ids.nodes_of(self.db, space, ids)
        by_urn = nodes.by_urns(self.db, [id_ for id_ in ids if id_ not in found and id_.startswith("urn:li:")])
        both = self.authorizer.seen_values({**found, **by_urn})
        return {id_: node for id_, node in both.items() if node.exists and space_of(node.kind) == space}

    def attached(self, parent: Node, kind: str, name: str) -> Node | None:
        """A child that is no part of the tree's name space: a function, a policy, a partition."""
        found = self.authorizer.seen(nodes.at_segment(self.db, parent.id, placement.side_segment(kind, name)))
        return next((node for node in found if node.name == name and node.state == State.LIVE), None)

    def columns(self, table: Node) -> list[Node]:
        return self.authorizer.seen(node for node in nodes.columns_of(self.db, [table.id]) if node.segment is not None)

    def column(self, table: Node, segment: str) -> Node | None:
        found = self.authorizer.seen(nodes.at_segment(self.db, table.id, segment))
        return next((node for node in found if node.kind == urns.COLUMN and node.state == State.LIVE), None)

    def has_child(self, node: Node, *kinds: str) -> bool:
        if self.authorizer.sees_everything:
            return nodes.has_child(self.db, node.id, kinds)
        first = nodes.children(self.db, [node.id], kinds, limit=20)
        return bool(self.authorizer.seen(first) or self.authorizer.seen(nodes.children(self.db, [node.id], kinds)))

    def is_empty(self, node: Node) -> bool:
        """Hidden children count, as dropping the node would take them along."""
        return not nodes.has_child(self.db, node.id)

    def ancestor_chains(self, found: Sequence[Node]) -> Iterator[list[Node]]:
        """Each node's chain, from the metalake down to itself."""
        known = nodes.with_ancestors(self.db, found)
        return ([*nodes.ancestors_in(known, node), node] for node in found)

    def load(self, found: Sequence[Node], names: Collection[str] | None, at: int | None = None) -> list[Stored]:
        held = aspects_of(self.authorizer, self.registry, [node.id for node in found], names, at)
        return [Stored(node, held[node.id]) for node in found]

    def values(self, found: Sequence[Node], *names: str) -> dict[tuple[int, str], Json]:
        """By node and aspect, and far cheaper than `load` for thousands of nodes."""
        rows = [row for row in aspects.values_of(self.db, [node.id for node in found]) if row[1] in names]
        bodies = redacted(self.authorizer, self.registry, rows)
        return {row[:2]: codec.decode(body) for row, body in zip(rows, bodies, strict=True) if body}

    def load_one(self, node: Node, *names: str) -> Stored:
        return self.load([node], names)[0]

    def described(self, found: Sequence[Node], *names: str) -> list[Stored]:
        """With their keys and the aspects that hold descriptions and properties."""
        wanted = set(names)
        for kind in {node.kind for node in found}:
            wanted.update(homes_of(kind).aspects, [self.registry.entity(kind).key.name])
        return self.load(found, wanted)

    def holders(self, target: Node, role: EdgeKind) -> list[Node]:
        """What carries a tag, or names a policy."""
        return self._in_order(nodes.by_ids(self.db, graph.sources_of(self.db, target.id, role)).values())

    def tags(self, metalake: Node | None, name: str | None = None) -> list[Node]:
        """A metalake's tags, or every one's. Ingested tags belong to the default one, and many are only ever named."""
        found = nodes.of_kind(self.db, "tag", name)
        in_use = set(graph.named_by_edges(self.db, [node.id for node in found if not node.exists]))
        unplaced = None if metalake is None or metalake.urn == urns.DEFAULT_METALAKE else 0
        homed = (n for n in found if metalake is None or n.parent in (metalake.id, unplaced))
        return self._in_order(node for node in homed if node.exists or node.id in in_use)

    def _in_order(self, found: Iterable[Node]) -> list[Node]:
        return sorted(self.authorizer.seen(found), key=lambda node: node.id)

    def _shows(self, node: Node) -> bool:
        """A parent that nobody has described shows while it holds something."""
        return node.state == State.LIVE or (node.state == State.UNDECLARED and not self.is_empty(node))
