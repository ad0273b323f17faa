"""What a commit has read and what it is going to write."""

from collections.abc import Collection, Iterable
from copy import copy
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from lakemark.model import codec, column_entries, urns
from lakemark.model.codec import Json
from lakemark.model.column_entries import Edit
from lakemark.model.columns import COLUMN_ARRAYS, column_name
from lakemark.model.placement import clean_name, name_in_urn
from lakemark.model.records import Node, State, now_millis
from lakemark.model.registry import EntityType, Registry
from lakemark.store import deltas, nodes, tables
from lakemark.store.database import Connection, Row
from lakemark.store.tables import EdgeRow


class Held(Struct, gc=False):
    """An aspect's value as the commit sees it."""

    revision: int
    version: int
    created: int
    time: int
    body: bytes
    run: str | None
    # Whose statement it is, unless there are several. None if that was not recorded.
    source: str | None
    _decoded: Json | None = None

    @property
    def value(self) -> Json:
        """Shared: do not change it."""
        if self._decoded is None:
            self._decoded = codec.decode(self.body)
        return self._decoded


class Author(NamedTuple):
    actor: str
    run: str | None = None
    system: bytes | None = None


class Touched(Struct, gc=False):
    """An entity that the commit changes."""

    node: Node
    entity: EntityType
    key: Json
    # The newest revision of each changed aspect.
    changed: dict[str, int]
    author: Author
    # The revision of the key aspect, if this commit created the entity.
    born: int | None = None


class Workspace:
    def __init__(self, db: Connection, registry: Registry) -> None:
        self.db = db
        self.registry = registry
        head, last_time, last_node, last_edge = db.rows(
            "SELECT (SELECT max(revision) FROM changes), (SELECT time FROM changes ORDER BY revision DESC LIMIT 1),"
            " (SELECT max(id) FROM nodes), (SELECT max(id) FROM edges)"
        )[0]
        self.head: int = head or 0
        self.start = self.head
        # Never earlier than the last change, so that a time names a revision.
        self.time: int = max(now_millis(), last_time or 0)
        self.last_edge: int = last_edge or 0
        self.nodes: dict[str, Node] = {}
        self.by_id: dict[int, Node] = {}
        # By the id of their table. Complete for new tables and for those given to `load_columns`.
        self.columns: dict[int, dict[str, Node]] = {}
        self.aspects: dict[int, dict[str, Held]] = {}
        self.touched: dict[int, Touched] = {}
        self._last_stored_node: int = last_node
        self.new_nodes: list[Node] = []
        # The rows that stored nodes had before.
        self.replaced: dict[int, Node] = {}
        self.added_edges: list[EdgeRow] = []
        self.ended_edges: list[EdgeRow] = []
        # The (node, tag) pairs that propagation has made and undone.
        self.added_flows: list[tuple[int, int]] = []
        self.ended_flows: list[tuple[int, int]] = []
        # The tags that have started or stopped propagating.
        self.switched_tags: set[int] = set()
        # (node, aspect) for unchanged values whose edges are to be worked out again.
        self.restated: dict[tuple[int, str], int] = {}
        # (node, aspect) for the aspects whose statements are to be stored, whether or not their value has changed.
        self.restatements: set[tuple[int, str]] = set()
        # By node, the revision at which its parent became an alias.
        self.orphaned: dict[int, int] = {}
        # Each with a revision of the change that it is about.
        self.warnings: list[tuple[int, str]] = []
        # From an alias, or a column of one, to the URN that it stands for.
        self.meant: dict[str, str] = {}
        self._absent: set[str] = set()
        self._changes: list[Row] = []
        # Long values, each with the one that has replaced it.
        self._shrinking: list[tuple[Held, Held]] = []
        self._stored_head = self.head
        self._stored_aspects: dict[tuple[int, str], Held] = {}
        # (node, aspect) for the writes that undo a run.
        self.rolled_back: set[tuple[int, str]] = set()

    def is_new(self, node: Node) -> bool:
        return node.id > self._last_stored_node

    def load(self, wanted: Iterable[str]) -> None:
        """Read the nodes of URNs, and of the tables of any columns among them."""
        missing = set()
        for urn in wanted:
            if urn not in self.nodes and urn not in missing:
                missing.add(urn)
                if (column := urns.split_column(urn)) and column[0] not in self.nodes:
                    missing.add(column[0])
        missing -= self._absent
        found = nodes.rows_of_urns(self.db, missing)
        self._absent |= missing - found.keys()
        self.adopt(found.values())
        if aliases := {urn: node.parent or 0 for urn, node in found.items() if node.state == State.ALIAS}:
            self.adopt(nodes.by_ids(self.db, set(aliases.values())).values())
            self.meant.update({urn: self.by_id[id_].urn for urn, id_ in aliases.items()})
        if self.meant:
            columns = ((urn, urns.split_column(urn)) for urn in missing)
            moved = {
                urn: urns.column(self.resolve(at[0]), at[1])
                for urn, at in columns
                if at and at[0] in self.meant and urn not in self.meant
            }
            self.meant.update(moved)
            if moved:
                self.load(moved.values())

    def resolve(self, urn: str) -> str:
        """The URN that one stands for. It must have been given to `load`."""
        while meant := self.meant.get(urn):
            urn = meant
        return urn

    def adopt(self, stored: Iterable[Node]) -> None:
        for node in stored:
            if node.id not in self.by_id:
                self.nodes[node.urn] = self.by_id[node.id] = node

    def load_columns(self, owners: Iterable[Node]) -> None:
        ids = {owner.id for owner in owners if owner.id not in self.columns}
        if ids:
            self.adopt(nodes.columns_of(self.db, ids))
            self.columns.update({id_: {} for id_ in ids})
            for node in self.by_id.values():
                if node.parent in ids and node.kind == urns.COLUMN:
                    self.columns[node.parent][node.urn] = node

    def load_aspects(self, wanted: Collection[Node]) -> None:
        ids = [node.id for node in wanted if node.id not in self.aspects and not self.is_new(node)]
        for node in wanted:
            self.aspects.setdefault(node.id, {})
        if ids:
            rows = self.db.rows(
                "SELECT a.node, a.aspect, a.revision, c.version, a.created, c.time, c.value, c.run, a.source"
                " FROM aspects a JOIN changes c ON c.revision = a.revision WHERE a.node IN ?list",
                ids,
            )
            for node_id, aspect, *held in rows:
                self.aspects[node_id][aspect] = self._stored_aspects[node_id, aspect] = Held(*held)

    def stored(self, wanted: set[str]) -> dict[str, Node]:
        """With their aspects loaded, by the URN asked for."""
        self.load(wanted)
        found = {urn: node for urn in wanted if (node := self.nodes.get(self.resolve(urn)))}
        self.load_aspects(list(found.values()))
        return found

    def sets(self, touched: Touched, aspect: str) -> bool:
        """Deleting the entity does not, and a rollback brings back what was there."""
        id_ = touched.node.id
        return aspect in touched.changed and bool(self.aspects[id_]) and (id_, aspect) not in self.rolled_back

    def value(self, node: Node, aspect: str) -> Json:
        """A current value, or an empty one. The node's aspects must be loaded, unless it is new."""
        held = self.aspects[node.id].get(aspect) if node.id in self.aspects else None
        return held.value if held else {}

    def old_value(self, node: Node, aspect: str) -> Json:
        """The same, from before this commit."""
        held = self._stored_aspects.get((node.id, aspect))
        return held.value if held else {}

    def edit_of(self, node: Node, aspect: str) -> Edit | None:
        """What this commit has done to a list of columns, if it has only replaced one value with another.

        None too if nodes have been renamed, merged or deleted, as then the same entries may mean something else.
        """
        old, new = self._stored_aspects.get((node.id, aspect)), self.aspects[node.id].get(aspect)
        if old is None or new is None or aspect not in COLUMN_ARRAYS or node.id in self.columns or self.replaced:
            return None
        return column_entries.edit_between(aspect, old.body, new.body)

    def node(self, urn: str, revision: int) -> Node:
        """The node of a URN that was given to `load`; made, as undeclared, if there is none."""
        if urn in self.meant:
            urn = self.resolve(urn)
        if urn in self.nodes:
            return self.nodes[urn]
        if column := urns.split_column(urn):
            owner = self.node(column[0], revision)
            if owner.urn != column[0]:
                self.load([respelt := urns.column(owner.urn, column[1])])
                return self.node(respelt, revision)
            return self.add(urn, urns.COLUMN, owner.id, clean_name(column_name(urns.unescape(column[1]))), revision)
        node = self.add(urn, urns.kind_of(urn), None, name_in_urn(self.registry, urn), revision)
        self.columns[node.id] = {}
        return node

    def add(self, urn: str, kind: str, parent: int | None, name: str, revision: int) -> Node:
        urns.check_length(urn)
        id_ = self._last_stored_node + len(self.new_nodes) + 1
        node = self.nodes[urn] = self.by_id[id_] = Node(id_, urn, kind, State.UNDECLARED, parent, name, None, revision)
        self.new_nodes.append(node)
        if parent in self.columns:
            self.columns[parent][urn] = node
        return node

    def change(self, node: Node, revision: int, **facts: object) -> None:
        """Set fields of a node, keeping the row that it had."""
        for name, value in facts.items():
            if getattr(node, name) != value:
                if node.id <= self._last_stored_node:
                    if node.id not in self.replaced:
                        self.replaced[node.id] = copy(node)
                    node.since = max(node.since, revision)
                setattr(node, name, value)

    def touch(self, urn: str, entity: EntityType, key: Json, author: Author) -> Touched:
        """Begin to change an entity, giving it its key aspect if it has none."""
        return self.touch_node(self.node(urn, self.head + 1), entity, key, author)

    def touch_node(self, node: Node, entity: EntityType, key: Json, author: Author) -> Touched:
        touched = self.touched.get(node.id)
        if touched is None:
            touched = self.touched[node.id] = Touched(node, entity, key, {}, author)
        if entity.key.name not in self.aspects.setdefault(node.id, {}):
            touched.author = author
            touched.born = self.put(touched, entity.key.name, codec.encode(key), author)
        return touched

    def put(
        self,
        touched: Touched,
        aspect: str,
        body: bytes | None,
        author: Author,
        restores: int | None = None,
        source: str | None = None,
    ) -> int:
        """Give a versioned aspect a new value, or with None delete it."""
        held = self.aspects[touched.node.id]
        old = held.pop(aspect, None)
        version = 0 if body is None else old.version + 1 if old else 1
        revision = self.log(touched.node, aspect, body, version, old.revision if old else None, author, restores)
        if body is not None:
            held[aspect] = Held(
                revision, version, old.created if old else revision, self.time, body, author.run, source
            )
            if old and len(old.body) >= deltas.SHORTEST_VALUE and old.version % deltas.LONGEST_CHAIN:
                self._shrinking.append((old, held[aspect]))
        touched.changed[aspect] = revision
        return revision

    def log(
        self,
        node: Node,
        aspect: str,
        body: bytes | None,
        version: int,
        previous: int | None,
        author: Author,
        restores: int | None = None,
    ) -> int:
        self.head += 1
        actor, run, system = author
        self._changes.append(
            (
                self.head,
                node.id,
                node.urn,
                aspect,
                body,
                version,
                previous,
                actor,
                self.time,
                run,
                system,
                restores,
            )
        )
        return self.head

    def logged(self) -> dict[int, set[str]]:
        """By node, the aspects that this commit has changed, timeseries included."""
        found: dict[int, set[str]] = {}
        for _, node, _, aspect, *_ in self._changes:
            found.setdefault(node, set()).add(aspect)
        return found

    def author_of(self, revision: int) -> Author:
        """Of one of this commit's changes."""
        *_, actor, _, run, _, _ = self._changes[revision - self.start - 1]
        return Author(actor, run)

    def flush_log(self) -> None:
        self.db.insert(tables.CHANGES, self._changes[self._stored_head - self.start :])
        self._stored_head = self.head
        while self._shrinking:
            old, new = self._shrinking.pop()
            if delta := deltas.make(old.body, new.body, new.revision):
                sql = "UPDATE changes SET value = ?, whole_size = ? WHERE revision = ?"
                self.db.rows(sql, delta, len(old.body), old.revision)

    def flush(self) -> None:
        db = self.db
        self.flush_log()
        db.insert(tables.NODES, list(map(astuple, self.new_nodes)))
        replaced = [(old, self.by_id[id_]) for id_, old in self.replaced.items()]
        db.insert(tables.NODES, [astuple(new) for _, new in replaced], replace=True)
        db.insert(tables.PAST_NODES, [(*astuple(old), new.since) for old, new in replaced])
        added: list[Row] = []
        updated: list[Row] = []
        deleted: list[Row] = []
        for id_, touched in self.touched.items():
            current = self.aspects[id_]
            for aspect in touched.changed:
                stored = (id_, aspect) in self._stored_aspects
                if held := current.get(aspect):
                    (updated if stored else added).append((id_, aspect, held.revision, held.created, held.source))
                elif stored:
                    deleted.append((id_, aspect))
        db.insert(tables.ASPECTS, added)
        db.insert(tables.ASPECTS, updated, replace=True)
        if deleted:
            for table in ("aspects", "sightings"):
                db.rows(
                    f"DELETE FROM {table} WHERE (node, aspect) IN (SELECT p.id, p.text FROM ?pairs AS p)",
                    deleted,
                )
