"""Following an expression down to the columns that it names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

from lakemark.model.lineage import TracedColumn
from lakemark.sources.sql.scopes import Column, Relation, Scope, Value, combined
from lakemark.sources.sql.syntax import (
    is_kept_by,
    named_windows,
    position_of,
    unwrapped,
)

# Every table has these, and no schema lists them.
_SYSTEM_COLUMNS = frozenset(
    {"rowid", "_rowid_", "oid", "ctid", "xmin", "xmax", "tableoid", "rownum", "_table_suffix", "_partitiontime"}
    | {"_partitiondate", "current_user", "current_role", "current_schema", "current_catalog", "session_user", "user"}
    | {"level", "connect_by_isleaf"}
)
ROWS = (exp.Query, exp.Values)
# How often the parts of a query may be visited, on average. Recursion and named windows come back to them.
_VISITS = 50


class Table(NamedTuple):
    # None for one that is not to be recorded, such as the database's own.
    key: Hashable
    # None if they are not known.
    columns: Sequence[str] | None
    # Where the fields of its structs are columns too: the name of the one at a path such as `address.city`.
    find_field: Callable[[str], str | None] | None = None


# Is given the parts of a table's name, as the database would store them.
FindTable = Callable[[tuple[str, ...]], Table]


class ValueTracer(ABC):
    def __init__(self, dialect: str, find_table: FindTable) -> None:
        self._dialect, self._find_table = Dialect.get_or_raise(dialect), find_table
        self._dialect_name, self._is_sqlite = dialect, dialect == "sqlite"
        strategy = self._dialect.normalization_strategy
        # Whether two names that differ only in case can be two columns.
        self._is_exact = strategy in (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)
        self.tables: dict[Hashable, None] = {}
        # Every column that the query reads, for whatever purpose.
        self.read: set[TracedColumn] = set()
        self._field_finders: dict[Hashable, Callable[[str], str | None] | None] = {}
        self._visits_left: int | None = None

    @abstractmethod
    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        """An expression can hold a subquery."""

    def _visit(self, node: exp.Expr) -> None:
        if self._visits_left is None:
            self._visits_left = _VISITS * sum(1 for _ in node.walk())
        self._visits_left -= 1
        if self._visits_left < 0:
            raise ValueError("it is too intricate")

    def _name(self, identifier: exp.Expr) -> str:
        if self._is_exact and isinstance(identifier, exp.Identifier):
            return self._dialect.normalize_identifier(identifier.copy()).name
        return self._name(identifier.this) if isinstance(identifier, exp.ColumnDef) else identifier.name

    def _table(self, parts: list[str], scope: Scope) -> Relation:
        for one in scope.outwards() if len(parts) == 1 else ():
            for name, cte in one.ctes.items():
                if name == parts[0] or (not self._is_exact and name.casefold() == parts[0].casefold()):
                    return cte
        key, columns, find_field = self._find_table(tuple(parts))
        if key is None:
            return Relation([Column(None, Value())])
        self.tables[key], self._field_finders[key] = None, find_field
        if columns is None:
            return Relation([Column(None, Value(), (key,))])
        return Relation([Column(name, Value(frozenset([(key, name)]), None, (key, name))) for name in columns])

    def _star(self, node: exp.Expr, scope: Scope) -> list[Column]:
        """What it passes on is read only if something uses it, as dropping a column does not break a `*`."""
        star, relation = node, scope.joined
        if isinstance(node, exp.Column):
            star, parts = node.this, [self._name(part) for part in node.parts[:-1]]
            relation = self._item(parts, scope) or _fields_of(self._reference(parts, scope, True))
        elif isinstance(node, exp.Dot):
            star, relation = node.expression, _fields_of(self._with_fields(node.this, scope))
        excepted = [(one, self._value(one, scope, False)) for one in star.args.get("except_") or ()]
        left_out = {one.name.casefold() for one, _ in excepted if not one.args.get("table")}
        exactly = [(one.name.casefold(), value.sources) for one, value in excepted if one.args.get("table")]
        replaced = {one.alias.casefold(): self._value(one.this, scope) for one in star.args.get("replace") or ()}
        renamed = {one.this.name.casefold(): self._name(one.args["alias"]) for one in star.args.get("rename") or ()}
        columns = [
            one if one.name is None else Column(renamed.get(key, one.name), replaced.get(key, one.value))
            for one in relation.columns
            if (key := (one.name or "").casefold()) not in left_out and (key, one.value.sources) not in exactly
            if one.name is None or is_kept_by(star, one.name)
        ]
        return columns + [Column(name, value) for name, value in replaced.items() if not relation.find(name)]

    def _value(self, node: exp.Expr, scope: Scope, is_output: bool = True) -> Value:
        """A subquery gives its own select list. What it only joins and filters by is read, and no more."""
        found, waiting = [], [node]
        while waiting:
            self._visit(one := waiting.pop())
            if (position := position_of(one.this if isinstance(one, exp.Column) else one)) is not None:
                table = [self._name(one.args["table"])] if one.args.get("table") else []
                found.append((self._item(table, scope) or scope.joined).at(position))
            elif (
                isinstance(one, exp.Table)
                and isinstance(one.this, exp.Identifier)
                and not isinstance(one.parent, exp.Func)
            ):
                found.append(self._table([self._name(part) for part in one.parts], scope).row)
            elif isinstance(one, exp.Dot) and isinstance(one.expression, exp.Identifier | exp.Star):
                found.append(self._field(self._with_fields(one.this, scope), [self._name(one.expression)]))
            elif isinstance(one, exp.Column):
                parts = [self._name(part) for part in one.parts if not isinstance(part, exp.Star)]
                is_text = self._is_sqlite and len(parts) == 1 and bool(one.this.args.get("quoted"))
                found.append(self._reference(parts, scope, is_output and not is_text))
            elif isinstance(one, exp.Exists) and isinstance(one.this, ROWS):
                self.query(one.this, scope)
            elif isinstance(one, ROWS):
                found.append(self.query(one, scope).row)
            elif isinstance(one, exp.Star) and not isinstance(one.parent, exp.Count):
                found.append(scope.joined.row)
            else:
                waiting += (part for part in one.iter_expressions() if part.arg_key not in ("joins", "pivots"))
                waiting += named_windows(one)
        value = combined(found)
        self.read |= value.sources
        return value if isinstance(node.unalias(), exp.Column) else value.derived

    def _with_fields(self, node: exp.Expr, scope: Scope) -> Value:
        """A row that is packed into one value, as to choose the newest of a group, keeps its columns apart."""
        value, inner = self._value(node, scope), unwrapped(node)
        if isinstance(inner, exp.Struct):
            members = (Column(one.alias_or_name, self._value(one, scope)) for one in inner.expressions)
            return value._replace(fields=Relation(list(members)))
        if isinstance(inner, exp.Column):
            parts = [self._name(part) for part in inner.parts if not isinstance(part, exp.Star)]
            return value._replace(fields=self._reference(parts, scope, False).fields)
        return value

    def _item(self, qualifier: Sequence[str], scope: Scope) -> Relation | None:
        found = (one.item(qualifier, ignore_case) for one, ignore_case in self._lookups(scope))
        return next(filter(None, found), None)

    def _lookups(self, scope: Scope) -> Iterator[tuple[Scope, bool]]:
        """Where case tells names apart, it is ignored only as a last resort."""
        for ignore_case in (False, True) if self._is_exact else (True,):
            yield from ((one, ignore_case) for one in scope.outwards())

    def _reference(self, parts: Sequence[str], scope: Scope, must_exist: bool) -> Value:
        """`a.b` is a table's column, or else a field of a struct. A bare name can also be a whole row."""
        for at in range(1, len(parts)):
            if (relation := self._item(parts[:at], scope)) and (
                column := relation.find(parts[at]) or relation.guess(parts[at])
            ):
                return self._field(column.value, parts[at + 1 :])
        name = parts[0]
        for one, ignore_case in self._lookups(scope):
            if column := one.joined.find(name, ignore_case):
                return self._field(column.value, parts[1:])
        if name.casefold() in scope.aliases:
            # Where a table's columns are not known, it can have one of that name too.
            return combined(
                [scope.aliases[name.casefold()], *(c.value for c in [scope.joined.guess(name)] if c)]
            ).derived
        if row := self._item(parts, scope):
            return row.row._replace(fields=row)
        if column := next(filter(None, (one.joined.guess(name) for one in scope.outwards())), None):
            return self._field(column.value, parts[1:])
        if not must_exist or parts[-1].casefold() in _SYSTEM_COLUMNS:
            return Value()
        return self._untraced(scope.joined, f'no table has the column "{".".join(parts)}"')

    def _field(self, value: Value, path: Sequence[str]) -> Value:
        """Of a struct. Where the field is no column of its own, it is computed from the struct."""
        if path and value.fields and (member := value.fields.find(path[0]) or value.fields.guess(path[0])):
            return self._field(member.value, path[1:])
        key, name = value.copy_of or (None, "")
        if path and (find := self._field_finders.get(key)) and (field := find(".".join([name, *path]))):
            return Value(frozenset([(key, field)]), None, (key, field))
        return value.derived if path else value

    def _untraced(self, relation: Relation, problem: str) -> Value:
        self.read |= relation.row.sources
        return Value(relation.row.sources, problem)


def _fields_of(struct: Value) -> Relation:
    return struct.fields or Relation([Column(None, struct.derived)])
