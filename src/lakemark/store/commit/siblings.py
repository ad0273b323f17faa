"""Pairing what DataHub's connectors send twice: a dbt entity with its table, and a database with its system.

Only what a batch itself says makes a pair, also when it is a repeat. So nobody can leave a claim lying about for a
writer with more rights to complete.
"""

from collections.abc import Callable, Sequence

from lakemark.model import codec, twins, urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.placement import PLACEMENT, typed_key
from lakemark.model.records import Node
from lakemark.model.twins import SIBLINGS, TWIN_OF, Role, is_dbt
from lakemark.model.writes import Batch, Op, Write
from lakemark.store import nodes
from lakemark.store import twins as stored_twins
from lakemark.store.commit.statements import StatementBook
from lakemark.store.commit.workspace import Author, Touched, Workspace

# Given a twin and its whole, as they were before the commit.
MayPair = Callable[[Workspace, Node, Node], bool]
_LINEAGE, _TYPES = "upstreamLineage", "subTypes"
_TELLING = {"dataset": (_LINEAGE, _TYPES, SIBLINGS), "container": ("container", PLACEMENT)}
# It ranks below every other source, so `siblings` that are sent read back unchanged.
_SOURCE = "event:siblings"
_DBT = f"{twins.DBT_PLATFORM},".encode()


class Pairing:
    def __init__(self, work: Workspace, book: StatementBook, batches: Sequence[Batch], may_pair: MayPair | None):
        self._work, self._book, self._may_pair = work, book, may_pair
        self._writes = [
            (write, Author(batch.actor, write.run, write.system))
            for batch in batches
            for write in batch.writes
            if write.aspect.name in _TELLING.get(write.entity.name, ())
        ]

    def pair_tables(self) -> None:
        """Before the tree is updated."""
        work = self._work
        self._free_orphans()
        told = [
            (node, write, author)
            for write, author in self._writes
            if is_dbt(write.proposal.urn) or (write.entity.name == "dataset" and _DBT in (write.proposal.body or b""))
            if (node := work.nodes.get(work.resolve(write.proposal.urn))) and self._is_written(node)
        ]
        if not told:
            return
        work.load(urn for node, _, _ in told for urn in self._named(node))
        self._book.load([work.nodes[urn] for node, _, _ in told for urn in self._named(node) if urn in work.nodes])
        work.load(urn for node in list(work.nodes.values()) for urn in self._siblings(node))
        self._book.load(list(work.nodes.values()))
        for node, write, author in told:
            for dbt, table in self._pairs(node, write):
                self._pair(dbt, table, author)
            if is_dbt(node.urn) and write.aspect.name == SIBLINGS and self._whole(node) not in self._siblings(node):
                self._part(node, author)

    def pair_databases(self) -> bool:
        """After the tree is updated. Says whether it needs that again."""
        work, start = self._work, self._work.head
        pinned = {
            work.value(node, "container").get("container"): (node, author)
            for write, author in self._writes
            if write.entity.name == "container" and (node := work.nodes.get(write.proposal.urn))
            if work.value(node, "crawlRecord") and work.value(node, PLACEMENT)
        }
        work.load(filter(None, pinned))
        for urn, (schema, author) in pinned.items():
            database, system = work.nodes.get(work.resolve(urn or "")), work.by_id.get(schema.parent or 0)
            if database is None or system is None or system.kind not in SYSTEM_KINDS or twins.is_twin(database):
                continue
            self._book.load([database])
            work.adopt(nodes.children(work.db, [database.id], ["container", "dataset"]))
            is_empty = not any(node.parent == database.id and node.is_present for node in work.by_id.values())
            is_database = "Database" in work.value(database, _TYPES).get("typeNames", ())
            if is_empty and is_database and self._is_allowed(database, system):
                self._set_whole(database, {"entity": system.urn, "role": Role.DATABASE}, author)
        return work.head > start

    def _pairs(self, node: Node, write: Write) -> list[tuple[str, str]]:
        """As DataHub's server finds them, except that a table must be a copy of its dbt upstream or have its name."""
        if write.proposal.op is Op.DELETE or write.proposal.undoes_run:
            return []
        upstreams = self._work.value(node, _LINEAGE).get("upstreams", ())
        if write.aspect.name == SIBLINGS:
            others = self._siblings(node)
        elif is_dbt(node.urn):
            is_source = not {"source", "Source"}.isdisjoint(self._work.value(node, _TYPES).get("typeNames", ()))
            others = [one["dataset"] for one in upstreams] if is_source else []
        else:
            same = (one for one in upstreams if one["type"] == "COPY" or _name(one["dataset"]) == _name(node.urn))
            others = [one["dataset"] for one in same if is_dbt(one["dataset"])]
            others = others if len(others) == 1 else []
        others = [self._work.resolve(urn) for urn in others if urns.kind_of(urn) == "dataset"]
        if is_dbt(node.urn):
            return [(node.urn, others[0])] if len(others) == 1 and not is_dbt(others[0]) else []
        # A dbt entity that has its table already is not taken by a second one.
        return [(urn, node.urn) for urn in filter(is_dbt, others) if self._is_free(urn, node)]

    def _is_free(self, urn: str, table: Node) -> bool:
        siblings = self._siblings(self._work.nodes[urn]) if urn in self._work.nodes else []
        return not siblings or table.urn in siblings

    def _pair(self, dbt_urn: str, table_urn: str, author: Author) -> None:
        work = self._work
        if not all(typed_key(work.registry, urn) for urn in (dbt_urn, table_urn)):
            return
        dbt, table = work.node(dbt_urn, work.head), work.node(table_urn, work.head)
        self._book.load([dbt, table])
        if self._whole(dbt) == table.urn or any(self._book.is_buried(one, "datasetKey") for one in (dbt, table)):
            return
        if not self._is_allowed(dbt, table):
            return
        if table.urn not in self._siblings(dbt):
            is_primary = not work.value(table, SIBLINGS).get("primary")
            self._state(dbt, {"siblings": [table.urn], "primary": is_primary}, author)
        # A person may have removed the sibling, or a source may name another.
        if table.urn in self._siblings(dbt):
            self._part(dbt, author)
            if dbt.urn not in (known := self._siblings(table)):
                is_primary = not work.value(dbt, SIBLINGS).get("primary")
                self._state(table, {"siblings": [*known, dbt.urn], "primary": is_primary}, author)
            self._set_whole(dbt, {"entity": table.urn, "role": Role.DBT}, author)

    def _part(self, dbt: Node, author: Author) -> None:
        if (table := self._work.nodes.get(self._whole(dbt) or "")) is None:
            return
        self._set_whole(dbt, None, author)
        said = self._book.open(table, self._work.registry.aspects[SIBLINGS])
        if derived := dict(said.sources_of(())).get(_SOURCE):
            kept = [urn for urn in derived["siblings"] if urn != dbt.urn]
            self._state(table, {**derived, "siblings": kept} if kept else None, author)

    def _free_orphans(self) -> None:
        """The twins of what is deleted for good are entities of their own again."""
        work = self._work
        gone = {id_: touched.author for id_, touched in work.touched.items() if not work.aspects[id_]}
        found = stored_twins.of(work.db, gone)
        work.adopt(found)
        self._book.load([work.by_id[twin.id] for twin in found])
        for twin in (work.by_id[twin.id] for twin in found):
            if self._is_written(twin) and work.by_id[twin.parent or 0].urn not in work.meant:
                self._set_whole(twin, None, gone[twin.parent or 0])

    def _is_allowed(self, twin: Node, whole: Node) -> bool:
        if self._may_pair is None or self._may_pair(self._work, twin, whole):
            return True
        written = twin if self._is_written(twin) else whole
        text = f"{clip(written.urn)} was not made one with its twin: that needs manage on both"
        self._work.warnings.append((self._work.head + 1, text))
        return False

    def _state(self, node: Node, value: Json | None, author: Author) -> None:
        aspect, body = self._work.registry.aspects[SIBLINGS], value and codec.encode(value)
        said = self._book.open(node, aspect, body or None)
        said.state(_SOURCE, author.run, body or None)
        self._book.store(self._touch(node, author), aspect, said, author)

    def _set_whole(self, twin: Node, value: Json | None, author: Author) -> None:
        aspect = self._work.registry.aspects[TWIN_OF]
        said = self._book.open(twin, aspect)
        said.edit(value)
        self._book.store(self._touch(twin, author), aspect, said, author)

    def _touch(self, node: Node, author: Author) -> Touched:
        entity = self._work.registry.entity_of(node.urn)
        return self._work.touch_node(node, entity, entity.key_of(node.urn), author)

    def _is_written(self, node: Node) -> bool:
        return bool(self._work.aspects.get(node.id))

    def _whole(self, twin: Node) -> str | None:
        urn = self._work.value(twin, TWIN_OF).get("entity")
        return self._work.resolve(urn) if urn else None

    def _siblings(self, node: Node) -> list[str]:
        return [self._work.resolve(urn) for urn in self._work.value(node, SIBLINGS).get("siblings", ())]

    def _named(self, node: Node) -> list[str]:
        upstreams = [one["dataset"] for one in self._work.value(node, _LINEAGE).get("upstreams", ())]
        return [*map(self._work.resolve, upstreams), *self._siblings(node), *filter(None, [self._whole(node)])]


def _name(urn: str) -> str:
    return urns.short_name(urn).rpartition(".")[2].casefold()
