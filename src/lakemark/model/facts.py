"""Taking a value apart into facts, such as one tag or one column's type, and putting facts together again.

Several sources are merged fact by fact. The paths of facts are stored with people's edits, so they never change.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key


class Rule(StrEnum):
    """Which source's fact is taken."""

    SET = "set"  # every source's
    WORDS = "words"  # a curated file's, then the database's, then an event's
    STRUCTURE = "structure"  # the database's, then a curated file's, then an event's
    LATEST = "latest"  # that of the source which changed last
    FIRST = "first"  # any will do, so the one that is there stays
    STAMP = "stamp"  # says when a source ran, and is no change by itself


class Fact(NamedTuple):
    rule: Rule
    # None for one that a person has removed.
    value: Any


FactPath = tuple[str, ...]
Facts = dict[FactPath, Fact]
Split = Iterator[tuple[FactPath, Fact]]


class Shape(Protocol):
    def split(self, value: Any, path: FactPath) -> Split: ...

    def join(self, facts: Facts) -> Any:
        """The paths begin below this shape. Gives None if the facts say nothing."""


def _by_first_step(facts: Facts) -> dict[str, Facts]:
    groups: dict[str, Facts] = {}
    for path, fact in facts.items():
        if path:
            groups.setdefault(path[0], {})[path[1:]] = fact
    return groups


@dataclass(frozen=True)
class Whole:
    """A value that is one fact."""

    rule: Rule

    def split(self, value: Any, path: FactPath) -> Split:
        yield path, Fact(self.rule, value)

    def join(self, facts: Facts) -> Any:
        return facts[()].value


@dataclass(frozen=True)
class Fields:
    """A record or a map, whose fields can come from different sources."""

    shapes: Mapping[str, Shape] = field(default_factory=dict)
    others: Shape = Whole(Rule.LATEST)
    required: Json = field(default_factory=dict)

    def split(self, value: Any, path: FactPath) -> Split:
        for name, item in value.items():
            if item is not None:
                yield from self.shapes.get(name, self.others).split(item, (*path, name))

    def join(self, facts: Facts) -> Any:
        if all(fact.rule is Rule.STAMP for fact in facts.values()):
            return None
        parts = ((name, self.shapes.get(name, self.others).join(own)) for name, own in _by_first_step(facts).items())
        return {**self.required, **{name: part for name, part in parts if part is not None}}


@dataclass(frozen=True)
class Entries:
    """An array whose entries are told apart by a key."""

    key: Callable[[Any], FactPath]
    rule: Rule = Rule.SET

    def split(self, value: Any, path: FactPath) -> Split:
        for entry in value:
            yield (*path, *self.key(entry)), Fact(self.rule, entry)

    def join(self, facts: Facts) -> Any:
        return [fact.value for fact in facts.values()]


class ColumnEdges:
    """Column lineage. Sources group the same edges differently, so each edge is a fact."""

    def split(self, value: Any, path: FactPath) -> Split:
        for entry in value:
            notes = {name: item for name, item in entry.items() if name not in ("upstreams", "downstreams")}
            for downstream in entry.get("downstreams") or [""]:
                for upstream in entry.get("upstreams") or [""]:
                    yield (*path, downstream, upstream), Fact(Rule.SET, notes)

    def join(self, facts: Facts) -> Any:
        entries: dict[tuple[str, bytes], Json] = {}
        for (downstream, upstream), fact in facts.items():
            blank = {**fact.value, "upstreams": [], "downstreams": [downstream] if downstream else []}
            entries.setdefault((downstream, codec.encode(fact.value)), blank)["upstreams"] += filter(None, [upstream])
        return list(entries.values())


@dataclass(frozen=True)
class ColumnEdits:
    """What is said about columns that another aspect lists."""

    shape: Fields

    def split(self, value: Any, path: FactPath) -> Split:
        for entry in value:
            said = {name: item for name, item in entry.items() if name != "fieldPath"}
            yield from self.shape.split(said, (*path, entry["fieldPath"]))

    def join(self, facts: Facts) -> Any:
        said = ((path, self.shape.join(own)) for path, own in _by_first_step(facts).items())
        return [{"fieldPath": path, **fields} for path, fields in said if fields]


@dataclass(frozen=True)
class Columns:
    """A table's columns. That a column is there is a fact of its own, whose value is the column's path."""

    shape: Fields

    def split(self, value: Any, path: FactPath) -> Split:
        keys = [column_key(entry["fieldPath"]) for entry in value]
        counts = Counter(keys)
        for key, entry in zip(keys, value, strict=True):
            at = (*path, key if counts[key] == 1 else f"={entry['fieldPath']}")
            yield at, Fact(Rule.STRUCTURE, entry["fieldPath"])
            said = {name: item for name, item in entry.items() if name not in ("fieldPath", "nativeDataType")}
            type_ = [entry["nativeDataType"], entry["type"]]
            yield from self.shape.split({**said, "type": None if type_ == self.shape.required["type"] else type_}, at)

    def join(self, facts: Facts) -> Any:
        columns = []
        for own in _by_first_step(facts).values():
            if () in own:
                said = self.shape.join(own)
                native, type_ = said.pop("type")
                columns.append({"fieldPath": own[()].value, "type": type_, "nativeDataType": native, **said})
        return columns
