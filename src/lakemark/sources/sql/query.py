"""Following a parsed query from its select list down to its tables."""

import re
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import Dialect, exp, parse_one
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import SqlglotError

from lakemark.model.lineage import TracedColumn
from lakemark.sources.sql.scopes import Column, Item, Relation, Scope, Value, combined

# Every table has these, and no schema lists them.
_SYSTEM_COLUMNS = frozenset(
    {"rowid", "_rowid_", "oid", "ctid", "xmin", "xmax", "tableoid", "rownum", "_table_suffix", "_partitiontime"}
    | {"_partitiondate", "current_user", "current_role", "current_schema", "current_catalog", "session_user", "user"}
)
_QUERY = re.compile(r"\s*(select|with)\s", re.IGNORECASE)
_ROWS = (exp.Query, exp.Values)


class Table(NamedTuple):
    # None for one that is not to be recorded, such as the database's own.
    key: Hashable
    # None if they are not known.
    columns: Sequence[str] | None
    # Where the fields of its structs are columns too: the name of the one at a path such as `address.city`.
    find_field: Callable[[str], str | None] | None = None


# Is given the parts of a table's name, as the database would store them.
FindTable = Callable[[tuple[str, ...]], Table]


class QueryTracer:
    def __init__(self, dialect: str, find_table: FindTable, watched: Container[str] = ()) -> None:
        self._watched = watched
        self._dialect, self._find_table = Dialect.get_or_raise(dialect), find_table
        self._dialect_name, self._is_sqlite = dialect, dialect == "sqlite"
        strategy = self._dialect.normalization_strategy
        # Whether two names that differ only in case can be two columns.
        self._is_exact = strategy in (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)
        self.tables: dict[Hashable, None] = {}
        # Every column that the query reads, for whatever purpose.
        self.read: set[TracedColumn] = set()
        self._field_finders: dict[Hashable, Callable[[str], str | None] | None] = {}

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        scope = Scope(outer)
        if with_ := node.args.get("with_"):
            for cte in with_.expressions:
                self._cte(cte, scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if isinstance(node, exp.Values):
            rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
            values = (combined(self._value(cell, scope) for cell in cells) for cells in zip(*rows, strict=False))
            return Relation([Column(f"column{at}", value) for at, value in enumerate(values, 1)])
        if isinstance(node, exp.Subquery | exp.Paren):
            return self.query(node.this, scope)
        return self._from_item(node, scope)

    def _name(self, identifier: exp.Expr) -> str:
        if self._is_exact and isinstance(identifier, exp.Identifier):
            return self._dialect.normalize_identifier(identifier.copy()).name
        return self._name(identifier.this) if isinstance(identifier, exp.ColumnDef) else identifier.name

    def _alias(self, node: exp.Expr) -> tuple[str | None, list[str]]:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return None, []
        return self._name(alias.this) if alias.this else None, [self._name(column) for column in alias.columns]

    def _cte(self, cte: exp.CTE, scope: Scope) -> None:
        (name, names), body = self._alias(cte), cte.this.unnest()
        is_recursive = self._is_sqlite or bool(cte.parent and cte.parent.args.get("recursive"))
        is_recursive &= isinstance(body, exp.SetOperation) and any(
            table.name.casefold() == cte.alias.casefold() for table in body.find_all(exp.Table)
        )
        found = self.query(next(_branches(body))[1] if is_recursive else body, scope).renamed(names)
        scope.ctes[name or ""] = found.through(cte.alias) if cte.alias in self._watched else found
        # Each round carries sources one more step from column to column.
        for _ in range(len(found.columns) + 1) if is_recursive else ():
            found = self.query(body, scope).renamed(names)
            if found == scope.ctes[name or ""]:
                break
            scope.ctes[name or ""] = found

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Relation:
        found = Relation([])
        for operation, branch in _branches(node):
            other = self.query(branch, scope)
            if operation is None:
                found = other
            elif not isinstance(operation, exp.Except):
                found = _united(found, other, bool(operation.args.get("by_name")))
        return found

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        if from_ := node.args.get("from_"):
            scope.joined = self._joined(from_.this, scope)
        for join in (*node.args.get("joins", ()), *node.args.get("laterals", ())) if from_ else ():
            scope.joined = self._join(scope.joined, join, scope)
        columns: list[Column] = []
        for selected in node.expressions:
            if isinstance(selected, exp.Star) or (isinstance(selected, exp.Column) and selected.is_star):
                columns += self._star(selected, scope)
            elif selected.find(exp.Columns):
                columns.append(Column(None, self._untraced(scope.joined, "it is chosen by a pattern")))
            else:
                named = selected.args.get("alias") or (selected.this if isinstance(selected, exp.Column) else None)
                name = self._name(named) if isinstance(named, exp.Identifier) else selected.output_name
                columns.append(Column(name, value := self._value(selected, scope)))
                scope.aliases[name.casefold()] = value
        for clause, parts in node.args.items():
            if clause not in ("with_", "from_", "joins", "laterals", "expressions", "locks", "into"):
                for part in parts if isinstance(parts, list) else [parts]:
                    if isinstance(part, exp.Expr):
                        self._value(part, scope, is_output=False)
        if node.args.get("match"):
            return Relation([Column(None, self._untraced(scope.joined, "it comes from MATCH_RECOGNIZE"))])
        return Relation(columns)

    def _star(self, node: exp.Expr, scope: Scope) -> list[Column]:
        star, relation = node, scope.joined
        if isinstance(node, exp.Column):
            star, parts = node.this, [self._name(part) for part in node.parts[:-1]]
            # It can also be a struct, whose fields are not known.
            relation = self._item(parts, scope) or Relation([Column(None, self._reference(parts, scope, True))])
        left_out = {column.name.casefold() for column in star.args.get("except_") or ()}
        replaced = {one.alias.casefold(): self._value(one.this, scope) for one in star.args.get("replace") or ()}
        renamed = {one.this.name.casefold(): self._name(one.args["alias"]) for one in star.args.get("rename") or ()}
        columns = [
            one if one.name is None else Column(renamed.get(key, one.name), replaced.get(key, one.value))
            for one in relation.columns
            if (key := (one.name or "").casefold()) not in left_out
        ]
        self.read.update(*(column.value.sources for column in columns))
        return columns + [Column(name, value) for name, value in replaced.items() if not relation.find(name)]

    def _joined(self, node: exp.Expr, scope: Scope) -> Relation:
        """Add an item to the scope, with any joins that hang on it inside brackets."""
        found = self._from_item(node, scope)
        for join in node.args.get("joins") or ():
            found = self._join(found, join, scope)
        return found

    def _join(self, left: Relation, join: exp.Expr, scope: Scope) -> Relation:
        scope.joined = left
        right = self._joined(join.this if isinstance(join, exp.Join) else join, scope)
        scope.joined = both = Relation(left.columns + right.columns)
        if not isinstance(join, exp.Join):
            return both
        for condition in filter(None, (join.args.get("on"), join.args.get("match_condition"))):
            self._value(condition, scope, is_output=False)
        names = [self._name(one.this if isinstance(one, exp.Column) else one) for one in join.args.get("using") or ()]
        if join.method == "NATURAL":
            names = [one.name for one in left.columns if one.name and right.find(one.name, not self._is_exact)]
        shared, hidden = {}, set()
        for name in names:
            ours, theirs = (side.find(name) or side.guess(name) or Column(name, Value()) for side in (left, right))
            self.read |= ours.value.sources | theirs.value.sources
            sides = {"RIGHT": [theirs], "FULL": [ours, theirs]}.get(join.side, [ours])
            shared[id(ours)] = Column(ours.name, combined(side.value for side in sides))
            hidden.add(id(theirs))
        if join.kind in ("SEMI", "ANTI"):
            return left
        rest = [one for one in right.columns if id(one) not in hidden]
        if self._is_sqlite:
            return Relation([shared.get(id(one), one) for one in left.columns] + rest)
        return Relation([*shared.values(), *(one for one in left.columns if id(one) not in shared), *rest])

    def _from_item(self, node: exp.Expr, scope: Scope) -> Relation:
        (alias, names), inner = self._alias(node), node.args.get("this")
        qualifier = [alias] if alias else []
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier | exp.Dot):
            parts = [self._name(part) for part in node.parts]
            found, qualifier = self._table(parts, scope), qualifier or parts
        elif isinstance(node, exp.Subquery) and _is_bracketed_join(node):
            found = self._joined(node.this, scope)
        elif isinstance(node, exp.Lateral) and isinstance(inner, _ROWS):
            found = self.query(inner, scope)
            alias, names = (alias, names) if alias else self._alias(inner)
            qualifier = [alias] if alias else []
        elif isinstance(node, _ROWS):
            # Without LATERAL it cannot see the items beside it.
            found = self.query(node, Scope(scope.outer, scope.ctes) if isinstance(node, exp.Subquery) else scope)
        else:
            if isinstance(node, exp.Lateral) and isinstance(inner, exp.Unnest) and not alias:
                return self._from_item(inner, scope)
            found, names = self._function(node, scope, names), []
            qualifier = qualifier or [inner.name if isinstance(inner, exp.Anonymous) else node.key]
        if node.args.get("pivots"):
            found = Relation([Column(None, self._untraced(found, "it comes from a PIVOT or UNPIVOT"))])
            qualifier = [node.args["pivots"][-1].alias or "".join(qualifier[-1:])]
        else:
            found = found.renamed(names)
        scope.items.append(Item(tuple(qualifier), found))
        return found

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

    def _function(self, node: exp.Expr, scope: Scope, names: list[str]) -> Relation:
        """Every column that a function returns is computed from all of its arguments."""
        if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Unnest):
            node = node.this
        value = self._value(node, scope)
        function = node.args.get("this")
        if isinstance(function, exp.Anonymous) and not value.sources:
            value = Value(
                self._read_in_strings(function), f"it comes from the function {function.name}, whose code is not read"
            )
        names = names or [self._name(one.this) for one in node.find_all(exp.JSONColumnDef, bfs=False) if one.this]
        values = [value] * len(names)
        if isinstance(node, exp.Unnest):
            if len(node.expressions) == len(names) > 1:
                values = [self._value(one, scope) for one in node.expressions]
            if isinstance(counter := node.args.get("offset"), exp.Identifier):
                names, values = [*names, self._name(counter)], [*values, value]
        # It can return more columns than the query names.
        return Relation([*(Column(*pair) for pair in zip(names, values, strict=True)), Column(None, value)])

    def _read_in_strings(self, function: exp.Anonymous) -> frozenset[TracedColumn]:
        """Functions such as `crosstab` are given a query as text."""
        inner = QueryTracer(self._dialect_name, self._find_table)
        for text in (one.name for one in function.expressions if one.is_string and _QUERY.match(one.name)):
            with suppress(SqlglotError):
                inner.query(parse_one(text, dialect=self._dialect))
        self.tables |= inner.tables
        return frozenset(inner.read)

    def _value(self, node: exp.Expr, scope: Scope, is_output: bool = True) -> Value:
        """A subquery gives its own select list. What it only joins and filters by is read, and no more."""
        found, waiting = [], [node]
        while waiting:
            one = waiting.pop()
            if isinstance(one, exp.Column):
                parts = [self._name(part) for part in one.parts if not isinstance(part, exp.Star)]
                is_text = self._is_sqlite and len(parts) == 1 and bool(one.this.args.get("quoted"))
                found.append(self._reference(parts, scope, is_output and not is_text))
            elif isinstance(one, exp.Exists) and isinstance(one.this, _ROWS):
                self.query(one.this, scope)
            elif isinstance(one, _ROWS):
                found.append(self.query(one, scope).row)
            elif isinstance(one, exp.Star) and not isinstance(one.parent, exp.Count):
                found.append(scope.joined.row)
            else:
                waiting += (part for part in one.iter_expressions() if part.arg_key not in ("joins", "pivots"))
                waiting += _named_windows(one)
        value = combined(found)
        self.read |= value.sources
        return value if isinstance(node.unalias(), exp.Column) else value._replace(copy_of=None)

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
            )._replace(copy_of=None)
        if row := self._item(parts, scope):
            return row.row
        if column := next(filter(None, (one.joined.guess(name) for one in scope.outwards())), None):
            return self._field(column.value, parts[1:])
        if not must_exist or parts[-1].casefold() in _SYSTEM_COLUMNS:
            return Value()
        return self._untraced(scope.joined, f'no table has the column "{".".join(parts)}"')

    def _field(self, value: Value, path: Sequence[str]) -> Value:
        """Of a struct. Where the field is no column of its own, it is computed from the struct."""
        key, name = value.copy_of or (None, "")
        if path and (find := self._field_finders.get(key)) and (field := find(".".join([name, *path]))):
            return Value(frozenset([(key, field)]), None, (key, field))
        return value._replace(copy_of=None) if path else value

    def _untraced(self, relation: Relation, problem: str) -> Value:
        self.read |= relation.row.sources
        return Value(relation.row.sources, problem)


def _branches(node: exp.Expr) -> Iterator[tuple[exp.SetOperation | None, exp.Expr]]:
    """From left to right, each with the operation that adds it. A loop, as generated SQL has hundreds."""
    later: list[tuple[exp.SetOperation | None, exp.Expr]] = []
    while isinstance(node, exp.SetOperation):
        later.append((node, node.expression))
        node = node.this
    return iter([(None, node), *reversed(later)])


def _united(left: Relation, right: Relation, by_name: bool) -> Relation:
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


def _is_bracketed_join(node: exp.Subquery) -> bool:
    inner = node.this
    while isinstance(inner, exp.Subquery) and not (inner.args.get("joins") or inner.alias):
        inner = inner.this
    return not isinstance(inner, exp.Select | exp.SetOperation | exp.Values)


def _named_windows(node: exp.Expr) -> list[exp.Expr]:
    """The definition that `OVER w` stands for."""
    select = node.find_ancestor(exp.Select) if isinstance(node, exp.Window) and node.alias else None
    return (
        [one for one in select.args.get("windows") or () if one.name == node.alias and one is not node]
        if select
        else []
    )
