"""Following a parsed query from its select list down to its tables."""

import re
from collections.abc import Container
from contextlib import suppress

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from lakemark.model.lineage import TracedColumn
from lakemark.sources.sql.scopes import Column, Item, Relation, Scope, Value, combined, united
from lakemark.sources.sql.syntax import (
    branches,
    is_bracketed_join,
    is_star,
    outside_reader,
)
from lakemark.sources.sql.values import ROWS, FindTable, ValueTracer

_QUERY = re.compile(r"\s*(select|with)\s", re.IGNORECASE)
# In these, a CTE can name itself without the word RECURSIVE.
_ALWAYS_RECURSIVE = ("sqlite", "snowflake", "tsql", "oracle")


class QueryTracer(ValueTracer):
    def __init__(self, dialect: str, find_table: FindTable, watched: Container[str] = ()) -> None:
        super().__init__(dialect, find_table)
        self._watched = watched

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Relation:
        self._visit(node)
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
        if isinstance(node, exp.Pivot):
            return self._pivot(self._from_item(node.this, scope), node)
        return self._from_item(node, scope)

    def _alias(self, node: exp.Expr) -> tuple[str | None, list[str]]:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return None, []
        return self._name(alias.this) if alias.this else None, [self._name(column) for column in alias.columns]

    def _cte(self, cte: exp.CTE, scope: Scope) -> None:
        (name, names), body = self._alias(cte), cte.this.unnest()
        is_recursive = self._dialect_name in _ALWAYS_RECURSIVE or bool(cte.parent and cte.parent.args.get("recursive"))
        is_recursive &= isinstance(body, exp.SetOperation) and any(
            table.name.casefold() == cte.alias.casefold() for table in body.find_all(exp.Table)
        )
        found = self.query(next(branches(body))[1] if is_recursive else body, scope).renamed(names)
        scope.ctes[name or ""] = found.through(cte.alias) if cte.alias in self._watched else found
        # Each round carries sources one more step from column to column.
        for _ in range(len(found.columns) + 1) if is_recursive else ():
            found = self.query(body, scope).renamed(names)
            if found == scope.ctes[name or ""]:
                break
            scope.ctes[name or ""] = found

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Relation:
        found = Relation([])
        for operation, branch in branches(node):
            other = self.query(branch, scope)
            self.read |= other.row.sources
            if operation is None:
                found = other
            elif not isinstance(operation, exp.Except):
                found = united(found, other, bool(operation.args.get("by_name")))
        return found

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        if from_ := node.args.get("from_"):
            scope.joined = self._joined(from_.this, scope)
        for join in (*node.args.get("joins", ()), *node.args.get("laterals", ())) if from_ else ():
            scope.joined = self._join(scope.joined, join, scope)
        columns: list[Column] = []
        for selected in node.expressions:
            if is_star(selected):
                columns += self._star(selected, scope)
            elif isinstance(selected, exp.Aliases):
                columns += [Column(self._name(one), self._value(selected.this, scope)) for one in selected.aliases]
            elif selected.find(exp.Columns):
                columns.append(Column(None, self._untraced(scope.joined, "it is chosen by a pattern")))
            else:
                named = selected.args.get("alias") or (selected.this if isinstance(selected, exp.Column) else None)
                name = self._name(named) if isinstance(named, exp.Identifier) else selected.output_name
                columns.append(Column(name, value := self._with_fields(selected.unalias(), scope)))
                scope.aliases[name.casefold()] = value
        for clause, parts in node.args.items():
            if clause not in ("with_", "from_", "joins", "laterals", "expressions", "locks", "into"):
                for part in parts if isinstance(parts, list) else [parts]:
                    if isinstance(part, exp.Expr):
                        self._value(part, scope, is_output=False)
        if node.args.get("distinct"):
            self.read |= Relation(columns).row.sources
        if node.args.get("match"):
            return Relation([Column(None, self._untraced(scope.joined, "it comes from MATCH_RECOGNIZE"))])
        return Relation(columns)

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
        elif isinstance(node, exp.Subquery) and is_bracketed_join(node):
            found = self._joined(node.this, scope)
        elif isinstance(node, exp.Lateral) and isinstance(inner, ROWS):
            found = self.query(inner, scope)
            alias, names = (alias, names) if alias else self._alias(inner)
            qualifier = [alias] if alias else []
        elif isinstance(node, ROWS):
            # Without LATERAL it cannot see the items beside it, except in DuckDB.
            is_apart = isinstance(node, exp.Subquery) and self._dialect_name != "duckdb"
            found = self.query(node, Scope(scope.outer, scope.ctes) if is_apart else scope)
        else:
            if isinstance(node, exp.Lateral) and isinstance(inner, exp.Unnest) and not alias:
                return self._from_item(inner, scope)
            found, names = self._function(node, scope, names), []
            qualifier = qualifier or [inner.name if isinstance(inner, exp.Anonymous) else node.key]
        found = found.renamed(names)
        for pivot in node.args.get("pivots") or ():
            alias, names = self._alias(pivot)
            found, qualifier = self._pivot(found, pivot).renamed(names), [alias] if alias else qualifier
        scope.items.append(Item(tuple(qualifier), found))
        return found

    def _pivot(self, source: Relation, pivot: exp.Expr) -> Relation:
        """The columns that it does not name pass through."""
        group = pivot.args.get("group")
        parts = (part for part in pivot.iter_expressions() if part.arg_key not in ("this", "alias", "group", "columns"))
        named = dict.fromkeys(self._name(one) for part in parts for one in part.find_all(exp.Identifier))
        used = [column for name in named if (column := source.find(name) or source.guess(name))]
        kept = [one for one in source.columns if one not in used and not group]
        kept += [Column(one.name, self._value(one, Scope(joined=source))) for one in group.expressions] if group else []
        rest = self._untraced(source if pivot.find(exp.Columns) else Relation(used), "it comes from a PIVOT or UNPIVOT")
        return Relation([*kept, Column(None, rest)])

    def _function(self, node: exp.Expr, scope: Scope, names: list[str]) -> Relation:
        """Every column that a function returns is computed from all of its arguments."""
        if isinstance(node, exp.Lateral) and isinstance(node.this, exp.Unnest):
            node = node.this
        value = self._value(node, scope)
        function = node.args.get("this")
        if not value.sources and (reader := outside_reader(node)):
            in_strings = self._read_in_strings(function) if isinstance(function, exp.Anonymous) else frozenset()
            value = Value(in_strings, f"it comes from {reader}")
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
        found = set[TracedColumn]()
        for text in (one.name for one in function.expressions if one.is_string and _QUERY.match(one.name)):
            inner = QueryTracer(self._dialect_name, self._find_table)
            with suppress(SqlglotError):
                found |= inner.query(parse_one(text, dialect=self._dialect)).row.sources | inner.read
            self.tables |= inner.tables
        return frozenset(found)
