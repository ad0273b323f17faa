"""The relations that a part of a query can see, and finding a name among them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lakemark.model.lineage import TracedColumn


class Value(NamedTuple):
    """What an expression is computed from."""

    sources: frozenset[TracedColumn] = frozenset()
    # Why the sources are only a guess.
    problem: str | None = None
    # The column that it is, unchanged. If that is a struct, it has the same fields.
    copy_of: TracedColumn | None = None
    # Of a whole row or a struct, or a list of them.
    fields: "Relation | None" = None

    @property
    def derived(self) -> "Value":
        """Of something that is computed from it, and so has a shape of its own."""
        return Value(self.sources, self.problem)


def combined(values: Iterable[Value]) -> Value:
    listed = list(values)
    if len(listed) == 1:
        return listed[0]
    sources = frozenset[TracedColumn]().union(*(value.sources for value in listed))
    return Value(sources, next((value.problem for value in listed if value.problem), None))


class Column(NamedTuple):
    # None stands for any number of columns whose names are not known.
    name: str | None
    value: Value
    # For those: the tables in which each has a source of its own name.
    tables: tuple[Hashable, ...] = ()

    def named(self, name: str) -> "Column":
        own = frozenset((table, name) for table in self.tables)
        copy_of = next(iter(own)) if len(own) == 1 and self.value == Value() else None
        return Column(name, Value(self.value.sources | own, self.value.problem, copy_of))


@dataclass
class Relation:
    columns: list[Column]

    @cached_property
    def _by_name(self) -> tuple[dict[str, Column], dict[str, Column]]:
        named = [(column.name, column) for column in reversed(self.columns) if column.name is not None]
        return dict(named), {name.casefold(): column for name, column in named}

    def find(self, name: str, ignore_case: bool = True) -> Column | None:
        exact, folded = self._by_name
        return exact.get(name) or (folded.get(name.casefold()) if ignore_case else None)

    def guess(self, name: str) -> Column | None:
        """Among the columns whose names are not known."""
        unknown = [column.named(name).value for column in self.columns if column.name is None]
        return Column(name, combined(unknown)) if unknown else None

    @property
    def row(self) -> Value:
        """Of all columns together."""
        value = combined(column.value for column in self.columns).derived
        is_open = any(column.tables for column in self.columns)
        return value._replace(problem="it reads all of a table whose columns are not known") if is_open else value

    def through(self, key: Hashable) -> "Relation":
        """Each column is also a source of itself, as if this were the table with that key."""
        marked = (one._replace(tables=(*one.tables, key)) for one in self.columns)
        return Relation([one if one.name is None else one.named(one.name) for one in marked])

    def at(self, position: int) -> Value:
        known = self.columns[: position + 1]
        if len(known) > position >= 0 and all(column.name is not None for column in known):
            return known[-1].value
        return Value(self.row.sources, f"no table has a known column at position {position + 1}")

    def renamed(self, names: Sequence[str]) -> "Relation":
        """The first columns take these names. Around unknown columns, positions are counted from both ends."""
        gaps = [at for at, column in enumerate(self.columns) if column.name is None]
        if not gaps or len(names) <= gaps[0]:
            own = [Column(name, column.value) for name, column in zip(names, self.columns, strict=False)]
            return Relation(own + self.columns[len(names) :])
        head, tail = self.columns[: gaps[0]], self.columns[gaps[-1] + 1 :]
        middle = Relation(self.columns[gaps[0] : gaps[-1] + 1])
        between = names[len(head) : max(len(head), len(names) - len(tail))]
        columns = [
            *head,
            *(middle.find(name) or middle.guess(name) or Column(name, Value()) for name in between),
            *tail,
        ]
        return Relation([Column(name, column.value) for name, column in zip(names, columns, strict=False)])


def united(left: Relation, right: Relation, by_name: bool) -> Relation:
    names = [column.name for column in left.columns]
    if not by_name and None not in names:
        pairs = zip(left.columns, right.renamed([name or "" for name in names]).columns, strict=False)
        return Relation([Column(ours.name, combined([ours.value, theirs.value])) for ours, theirs in pairs])
    named = dict.fromkeys(column.name for column in (*left.columns, *right.columns) if column.name)
    found = [
        Column(name, combined(one.value for side in (left, right) if (one := side.find(name) or side.guess(name))))
        for name in named
    ]
    unknown = [column for column in (*left.columns, *right.columns) if column.name is None]
    rest = Column(None, combined(one.value for one in unknown), tuple(table for one in unknown for table in one.tables))
    return Relation(found + [rest] * bool(unknown))


class Item(NamedTuple):
    """A table, subquery or function in a FROM clause."""

    # What can stand before a column's name: its alias, or else its schema and its name.
    qualifier: tuple[str, ...]
    relation: Relation


@dataclass
class Scope:
    outer: "Scope | None" = None
    ctes: dict[str, Relation] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)
    # What `*` and a bare name mean. A join can make two items' columns one.
    joined: Relation = field(default_factory=lambda: Relation([]))
    # The select list so far, which some clauses and dialects can refer to.
    aliases: dict[str, Value] = field(default_factory=dict)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def item(self, qualifier: Sequence[str], ignore_case: bool) -> Relation | None:
        """Also by a longer qualifier, as a query can name the schema of a table that FROM gave without one."""
        for fold in (str, str.casefold) if ignore_case else (str,):
            for item in self.items:
                shared = min(len(qualifier), len(item.qualifier))
                if shared and [*map(fold, item.qualifier[-shared:])] == [*map(fold, qualifier[-shared:])]:
                    return item.relation
        return None
