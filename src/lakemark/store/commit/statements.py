"""The statements that a commit reads and changes. Most aspects have one source, and then there is nothing to merge."""

from collections import defaultdict
from functools import cached_property

from lakemark.model import codec
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Node
from lakemark.model.registry import AspectType
from lakemark.model.sources import EARLIER, PEOPLE
from lakemark.model.statements import Names, Statement, Statements
from lakemark.model.writes import Write
from lakemark.store import statements, tables
from lakemark.store.commit.workspace import Author, Touched, Workspace
from lakemark.store.statements import Key

# On the key aspect of an entity that a person has deleted for good.
_TOMBSTONE = Statement(PEOPLE, 0, 0, None, b"[]")


class StatementBook:
    def __init__(self, work: Workspace, writes: list[Write]) -> None:
        self._work, self._writes = work, writes
        # By node and aspect.
        self._rows: dict[int, dict[str, list[Statement]]] = defaultdict(dict)
        self._loaded: set[int] = set()
        # Where the statements have come down to one, which the stored value then stands for.
        self._settled: set[Key] = set()
        self._renamed: dict[int, dict[str, str]] = {}
        self.load(list(work.nodes.values()))

    def load(self, wanted: list[Node]) -> None:
        ids = {node.id for node in wanted if not self._work.is_new(node)} - self._loaded
        self._loaded |= ids
        for (id_, aspect), rows in statements.of_nodes(self._work.db, ids).items():
            self._rows[id_][aspect] = rows
        self._work.load_aspects(wanted)

    def is_shared(self, node: Node, aspect: str, source: str) -> bool:
        """Whether anybody but this source has spoken."""
        held = self._work.aspects.get(node.id, {}).get(aspect)
        return self.has_rows(node, aspect) or (held is not None and held.source != source)

    def has_rows(self, node: Node, aspect: str) -> bool:
        return bool(self._rows[node.id].get(aspect))

    def statement(self, node: Node, aspect: str, source: str) -> bytes | None:
        """Of an aspect that is shared."""
        return next((row.value for row in self._rows[node.id].get(aspect, ()) if row.source == source), None)

    def aspects_of(self, node: Node) -> list[str]:
        stated = (aspect for aspect, rows in self._rows[node.id].items() if rows)
        return list(dict.fromkeys([*self._work.aspects.get(node.id, ()), *stated]))

    def open(self, node: Node, aspect: AspectType, sent: bytes | None = None, names: Names | None = None) -> Statements:
        """`sent` is a value that is about to be stated."""
        work, rows = self._work, self._rows[node.id].get(aspect.name, [])
        held = work.aspects.get(node.id, {}).get(aspect.name)
        bodies = {sent, held.body if held else None, *(row.value for row in rows)} - self._bodies_named
        work.load({urn for body in bodies if body for urn in statements.urns_in(codec.decode(body))})
        names = names or Names(work.resolve, self.renamed_columns(node) if aspect.name in COLUMN_ARRAYS else {})
        if held and not rows:
            return Statements.of_one(aspect, held.source or EARLIER, held.run, held.body, names)
        return Statements(aspect, rows, names)

    def keep(self, node: Node, aspect: str, changed: Statements) -> None:
        """After the value that follows from them has been put."""
        key, held = (node.id, aspect), self._work.aspects.get(node.id, {}).get(aspect)
        source = changed.only_source(held.value if held else None)
        rows = [] if source else changed.rows()
        if held and source and (self._rows[node.id].get(aspect) or (held.source or EARLIER) != source):
            held.source = None if source == EARLIER else source
            self._settled.add(key)
            self._work.restatements.add(key)
        self._set(key, rows)

    def store(self, touched: Touched, aspect: AspectType, changed: Statements, author: Author) -> None:
        """Put the value that follows from statements, if it is new, and keep them."""
        held = self._work.aspects[touched.node.id].get(aspect.name)
        stored = held.value if held else None
        if (value := changed.value(stored)) is not stored:
            self._work.put(touched, aspect.name, self.checked(aspect, value), author)
        self.keep(touched.node, aspect.name, changed)

    def checked(self, aspect: AspectType, value: codec.Json | None) -> bytes | None:
        return None if value is None else self._work.registry.validator.check(aspect.record, codec.encode(value))

    def forget(self, node: Node) -> None:
        for aspect in self._rows[node.id]:
            self._set((node.id, aspect), [])

    def is_buried(self, node: Node, key_aspect: str) -> bool:
        return self.has_rows(node, key_aspect)

    def set_buried(self, node: Node, key_aspect: str, buried: bool) -> None:
        self._set((node.id, key_aspect), [_TOMBSTONE] if buried else [])

    def renamed_columns(self, table: Node) -> dict[str, str]:
        """Shared, so that a rename can be added."""
        if table.id not in self._renamed:
            work = self._work
            written = (work.nodes.get(w.proposal.urn) for w in self._writes if w.aspect.name in COLUMN_ARRAYS)
            ids = {node.id for node in (table, *written) if node} - self._renamed.keys()
            self._renamed |= {id_: {} for id_ in ids} | statements.renamed_columns(work.db, ids)
        return self._renamed[table.id]

    def flush(self) -> None:
        work = self._work
        statements.replace(work.db, {key: self._rows[key[0]].get(key[1], []) for key in work.restatements})
        settled = ((key, work.aspects[key[0]].get(key[1])) for key in self._settled & work.restatements)
        rows = [(*key, held.revision, held.created, held.source) for key, held in settled if held]
        work.db.insert(tables.ASPECTS, rows, replace=True)

    def _set(self, key: Key, rows: list[Statement]) -> None:
        if sorted(rows, key=_by_source) != sorted(self._rows[key[0]].get(key[1], []), key=_by_source):
            self._rows[key[0]][key[1]] = rows
            self._work.restatements.add(key)

    @cached_property
    def _bodies_named(self) -> set[bytes | None]:
        """Reads at once what the URNs stand for in all of the batch's shared aspects."""
        work, bodies = self._work, set[bytes | None]()
        for write in self._writes:
            if (node := work.nodes.get(write.proposal.urn)) and not write.aspect.timeseries:
                held, rows = (
                    work.aspects.get(node.id, {}).get(write.aspect.name),
                    self._rows[node.id].get(write.aspect.name),
                )
                if rows or (held and held.body != write.body):
                    bodies |= {write.body, held.body if held else None, *(row.value for row in rows or ())}
        work.load({urn for body in bodies if body for urn in statements.urns_in(codec.decode(body))})
        return bodies


def _by_source(statement: Statement) -> str:
    return statement.source
