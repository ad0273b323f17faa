"""A whole upload, checked and put in the order in which it is to be stored. Nothing here reads the catalog."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.ingestion.csv.digests import MASK, Digest, own_hash, share
from lakemark.model import codec, limits
from lakemark.model.errors import clip
from lakemark.model.structures import DEFAULT_RELATION, FIELD, Fault, RelationRow, StructureRow
from lakemark.store.scratch import Scratch

T = TypeVar("T")
_NONE = -1
_AT_ONCE = 2000
_FAULTS_KEPT = 100
_NAME_CHARS = 1000


class Member(NamedTuple):
    row: StructureRow
    digest: Digest
    # The external id of its parent in the tree.
    parent: str | None
    has_other_parents: bool


class Unit(NamedTuple):
    """A structure with its fields, which are stored together. A nested field follows the one that holds it."""

    head: Member
    fields: list[Member]


def _field_type(row: StructureRow, parent: StructureRow) -> str:
    if (given := row.metadata.get("type")) in ("Attribute", "Metric"):
        return str(given)
    return "Column" if "tabl" in parent.type.lower() or "view" in parent.type.lower() else "Field"


class Upload:
    """Give it the structures, the fields and the relations, in that order, then `finish`."""

    def __init__(self, scratch: Scratch, labels: Mapping[str, str]) -> None:
        self.scratch = scratch
        self.faults: list[Fault] = []
        self.fault_count = 0
        self.groups: set[str] = set()
        self.systems: dict[str, int] = {}
        # By child: (parent, relation type), besides its parent in the tree.
        self.other_parents: dict[int, dict[tuple[int, str], None]] = defaultdict(dict)
        self._labels = labels
        self._structures = 0
        self._is_field = bytearray()
        self._own, self._bytes, self._parent = array("Q"), array("l"), array("l")

    def fault(self, fault: Fault) -> None:
        self.fault_count += 1
        if len(self.faults) < _FAULTS_KEPT:
            self.faults.append(fault)

    def label_of(self, number: int) -> str:
        """The name of the file that has a row."""
        return self._labels["structures" if number < self._structures else "fields"]

    def _fault_at(self, number: int, message: str) -> None:
        row = self.scratch.rows([number])[number] if len(self.faults) < _FAULTS_KEPT else None
        self.fault(
            Fault(
                self.label_of(number),
                row.line if row else None,
                message.replace("{}", clip(row.external_id) if row else ""),
            )
        )

    def _good(self, rows: Iterable[T | Fault]) -> Iterator[T]:
        for row in rows:
            if isinstance(row, Fault):
                self.fault(row)
            else:
                yield row

    def _add(self, row: StructureRow, part: str, parent: int = _NONE) -> None:
        body = codec.encode(row)
        if self.scratch.count >= limits.UPLOAD_ROWS:
            self.fault(Fault(self._labels[part], row.line, f"an upload can have at most {limits.UPLOAD_ROWS:,} rows"))
            return
        if len(body) > limits.ROW_BYTES or len(row.name) > _NAME_CHARS or _is_deep(row, body):
            most = f"{limits.ROW_BYTES:,} bytes, a name of {_NAME_CHARS:,} characters"
            most += f" and metadata {limits.JSON_DEPTH // 2} deep"
            self.fault(Fault(self._labels[part], row.line, f"a row can have at most {most}"))
        self.scratch.add(row.external_id, body)
        self._own.append(own_hash(row))
        self._bytes.append(2 * len(codec.encode([row.name, row.description or ""])) + 200)
        self._parent.append(parent)
        self._is_field.append(row.class_ == FIELD)

    def add_structures(self, rows: Iterable[StructureRow | Fault]) -> None:
        for row in self._good(rows):
            self._add(row, "structures")
            self.groups.add(row.group)
            self.systems.setdefault(row.system or "", row.line)
        self.scratch.flush()
        self._structures = self.scratch.count

    def add_fields(self, rows: Iterable[StructureRow | Fault]) -> None:
        batch: list[StructureRow]
        for batch in in_batches(self._good(rows)):
            found = self.scratch.find({row.field_of or "" for row in batch})
            parents = self.scratch.rows([number for number in found.values() if number < self._structures])
            for row in batch:
                number = found.get(row.field_of or "", _NONE)
                if number not in parents:
                    message = f'"{clip(row.field_of or "")}" is not in {self._labels["structures"]}'
                    self.fault(Fault(self._labels["fields"], row.line, message))
                    continue
                row.group, row.type = parents[number].group, _field_type(row, parents[number])
                row.field_of = None
                self._add(row, "fields", number)
        self.scratch.flush()

    def add_relations(self, rows: Iterable[RelationRow | Fault]) -> None:
        batch: list[RelationRow]
        for batch in in_batches(self._good(rows)):
            found = self.scratch.find({end for row in batch for end in (row.parent, row.child)})
            for row in batch:
                if missing := [end for end in (row.parent, row.child) if end not in found]:
                    self.fault(
                        Fault(self._labels["relations"], row.line, f'"{clip(missing[0])}" is not in this upload')
                    )
                elif row.parent == row.child:
                    message = f"reflexive relations are not permitted ({clip(row.child)})"
                    self.fault(Fault(self._labels["relations"], row.line, message))
                else:
                    self._relate(found[row.parent], found[row.child], row.type)

    def _relate(self, parent: int, child: int, relation: str) -> None:
        """Of several default parents, the tree has the first."""
        if relation == DEFAULT_RELATION and self._parent[child] == _NONE:
            self._parent[child] = parent
        elif (parent, relation) != (self._parent[child], DEFAULT_RELATION):
            self.other_parents[child][parent, relation] = None

    def finish(self) -> None:
        for first, last in self.scratch.repeats(_FAULTS_KEPT):
            self._fault_at(
                last, f"duplicate {{}}: line {self.scratch.rows([first])[first].line} has that external id too"
            )
        order = self._hash_upwards()
        if not self.fault_count:
            self._arrange(order)

    def _parents_of(self, number: int) -> list[tuple[int, str]]:
        own = [] if self._parent[number] == _NONE else [(self._parent[number], DEFAULT_RELATION)]
        return [*own, *self.other_parents[number]] if number in self.other_parents else own

    def _hash_upwards(self) -> "array[int]":
        """Gives the rows with each before its parents."""
        count = self.scratch.count
        self._own_sum, self._deep_sum = array("Q", bytes(8 * count)), array("Q", bytes(8 * count))
        waiting = array("l", [0]) * count
        for number in range(count):
            for parent, _ in self._parents_of(number):
                waiting[parent] += 1
        order = array("l", (number for number in range(count) if not waiting[number]))
        for number in order:
            digest = self._digest(number)
            for parent, relation in self._parents_of(number):
                self._own_sum[parent] = self._own_sum[parent] + share(digest.own, relation) & MASK
                self._deep_sum[parent] = self._deep_sum[parent] + share(digest.deep, relation) & MASK
                waiting[parent] -= 1
                if not waiting[parent]:
                    order.append(parent)
        for number in islice((number for number in range(count) if waiting[number]), _FAULTS_KEPT):
            self._fault_at(number, "the relations form a cycle at or below {}")
        return order

    def _digest(self, number: int) -> Digest:
        return Digest.of(self._own[number], self._own_sum[number], self._deep_sum[number])

    def _arrange(self, upwards: "array[int]") -> None:
        count = self.scratch.count
        # The row at the head of each row's unit, and each row's depth in the tree.
        head, self._depth = array("l", range(count)), bytearray(count)
        for number in reversed(upwards):
            if (parent := self._parent[number]) != _NONE:
                self._depth[number] = min(self._depth[parent] + 1, 255)
                if self._depth[number] == limits.TREE_DEPTH:
                    self._fault_at(number, f"{{}} is more than {limits.TREE_DEPTH} levels deep")
                if self._is_field[number]:
                    head[number] = head[parent]
        self._fields: dict[int, array[int]] = defaultdict(lambda: array("l"))
        for number in range(count):
            if head[number] != number:
                self._fields[head[number]].append(number)
        for number, fields in self._fields.items():
            if len(fields) > limits.TABLE_FIELDS or sum(self._bytes[one] for one in fields) > limits.ASPECT_BYTES:
                most = (
                    f"{limits.TABLE_FIELDS:,} fields, with {limits.ASPECT_BYTES // 4:,} bytes of names and descriptions"
                )
                self._fault_at(number, f"{{}} can have at most {most}")
        self._heads = array("l", sorted((n for n in range(count) if head[n] == n), key=self._depth.__getitem__))

    def roots(self) -> list[str]:
        """The first few."""
        numbers = list(islice((n for n in range(self.scratch.count) if not self._parents_of(n)), 3))
        return [row.external_id for row in self.scratch.rows(numbers).values()]

    def is_only_related(self, number: int) -> bool:
        """Whether a row is an end of a relation, and has no parent and no children in the tree."""
        return number in self._related_outside_tree

    @cached_property
    def _related_outside_tree(self) -> set[int]:
        ends = {*self.other_parents, *(parent for pairs in self.other_parents.values() for parent, _ in pairs)}
        return {number for number in ends if self._parent[number] == _NONE}.difference(self._parent)

    def paths(self, numbers: list[int]) -> dict[int, tuple[str, ...]]:
        """The names from the top of the upload down to each row, or for a field to its structure."""
        chains: dict[int, list[int]] = {number: [number] for number in numbers}
        for chain in chains.values():
            while (parent := self._parent[chain[0]]) != _NONE:
                chain.insert(0, parent)
        rows = self.scratch.rows(list({number for chain in chains.values() for number in chain}))
        return {
            number: tuple(rows[one].name for one in chain if one == chain[0] or not self._is_field[one])
            for number, chain in chains.items()
        }

    def chunks(self, rows: int) -> Iterator[list[int]]:
        """The heads of units, about so many rows at a time. Each one's parent is in an earlier chunk."""
        chunk: list[int] = []
        size = 0
        for number in self._heads:
            if chunk and (size >= rows or self._depth[number] != self._depth[chunk[0]]):
                yield chunk
                chunk, size = [], 0
            chunk.append(number)
            # A table costs the commit about as much as four columns.
            size += 4 + len(self._fields.get(number, ()))
        if chunk:
            yield chunk

    def units(self, heads: list[int]) -> list[Unit]:
        numbers = {number for head in heads for number in (head, *self._fields.get(head, ()))}
        rows = self.scratch.rows([*numbers | {self._parent[head] for head in heads}])

        def member(number: int) -> Member:
            parent = rows.get(self._parent[number])
            parent_id = parent.external_id if parent else None
            return Member(rows[number], self._digest(number), parent_id, number in self.other_parents)

        def fields(head: int) -> list[int]:
            return sorted(self._fields.get(head, ()), key=self._depth.__getitem__)

        return [Unit(member(head), [member(number) for number in fields(head)]) for head in heads]


def _is_deep(row: StructureRow, body: bytes) -> bool:
    most = limits.JSON_DEPTH // 2
    return body.count(b"{") + body.count(b"[") > most and codec.depth_of([row.metadata, row.mutable]) > most
