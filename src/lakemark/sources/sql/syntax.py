"""Shapes in sqlglot's tree that mean more than their nodes say."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from sqlglot import exp

# The value of one of these is that of its argument, or a list of such values, or one from such a list.
_WRAPPERS = (exp.Paren, exp.Bracket, exp.ArrayAgg, exp.AnyValue, exp.IgnoreNulls, exp.Order, exp.Limit)
# These make rows from their arguments alone.
_GENERATORS = (exp.Unnest, exp.Explode, exp.GenerateSeries, exp.Generator, exp.JSONTable, exp.XMLTable, exp.OpenJSON)


def spell_out(query: exp.Expr, dialect: str) -> None:
    """Rewrite, in place, the tables and columns that are not parsed as such."""
    for node in list(query.find_all(exp.DynamicIdentifier, exp.TableFromRows, exp.Dot, exp.Comprehension)):
        inner = node.this
        if isinstance(node, exp.Comprehension):
            variables = {one.name for one in (node.expression, node.args.get("position")) if one}
            for column in list(node.find_all(exp.Column)):
                if column.parts[0].name in variables and column is not node.args["iterator"]:
                    column.replace(exp.null())
        elif isinstance(node, exp.Dot):
            # `email.upper()`. Elsewhere, what stands before a function is its schema.
            if dialect == "duckdb" and isinstance(node.expression, exp.Func) and (parts := _dotted(inner)):
                node.set("this", exp.Column(this=parts[-1], table=parts[-2] if parts[1:] else None))
        elif isinstance(inner, exp.Literal) and isinstance(node.parent, exp.Table):
            node.parent.args.update(exp.to_table(inner.name, dialect=dialect).args)
        elif isinstance(inner, exp.Literal) and isinstance(node, exp.TableFromRows):
            node.replace(exp.Table(**node.args | exp.to_table(inner.name, dialect=dialect).args))
        elif isinstance(inner, exp.Literal):
            node.replace(exp.to_column(inner.name, dialect=dialect))


def _dotted(node: exp.Expr) -> list[exp.Expr]:
    parts = list(node.flatten()) if isinstance(node, exp.Dot) else [node]
    return parts if all(isinstance(part, exp.Identifier) for part in parts) else []


def position_of(node: exp.Expr) -> int | None:
    """Of the column that `$2` or `#2` means, counted from 0."""
    is_position = isinstance(node, exp.Parameter | exp.PositionalColumn) and node.name.isdigit()
    return int(node.name) - 1 if is_position else None


def unwrapped(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS) and not any(key.is_string for key in node.expressions):
        node = node.this
    # PostgreSQL prints the row `t` as `t.*::t`.
    return node.this if isinstance(node, exp.Cast) and is_star(node.this) else node


def is_star(node: exp.Expr) -> bool:
    return isinstance(
        node.expression if isinstance(node, exp.Dot) else node.this if isinstance(node, exp.Column) else node, exp.Star
    )


def is_kept_by(star: exp.Expr, name: str) -> bool:
    """By its ILIKE, if it has one."""
    if (pattern := star.args.get("ilike")) is None:
        return True
    escaped = "".join({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}.get(char, char) for char in pattern.name)
    return fnmatchcase(name.casefold(), escaped.casefold())


def outside_reader(item: exp.Expr) -> str | None:
    """For an item of FROM that is no table or query: what it is, if it can read more than its arguments."""
    function = next(iter(item.args.get("rows_from") or ()), item)
    while isinstance(function, exp.Table | exp.Lateral | exp.TableFromRows) and isinstance(function.this, exp.Expr):
        function = function.this
    if isinstance(function, _GENERATORS):
        return None
    if isinstance(function, exp.Func):
        name = function.name if isinstance(function, exp.Anonymous) else function.sql_name().lower()
        return f"the function {name}, whose code is not read"
    return function.name or function.key.upper()


def branches(node: exp.Expr) -> Iterator[tuple[exp.SetOperation | None, exp.Expr]]:
    """From left to right, each with the operation that adds it. A loop, as generated SQL has hundreds."""
    later: list[tuple[exp.SetOperation | None, exp.Expr]] = []
    while isinstance(node, exp.SetOperation):
        later.append((node, node.expression))
        node = node.this
    return iter([(None, node), *reversed(later)])


def is_bracketed_join(node: exp.Subquery) -> bool:
    inner = node.this
    while isinstance(inner, exp.Subquery) and not (inner.args.get("joins") or inner.alias):
        inner = inner.this
    return not isinstance(inner, exp.Select | exp.SetOperation | exp.Values | exp.Pivot)


def named_windows(node: exp.Expr) -> list[exp.Expr]:
    """The definition that `OVER w` stands for."""
    select = node.find_ancestor(exp.Select) if isinstance(node, exp.Window) and node.alias else None
    return (
        [one for one in select.args.get("windows") or () if one.name == node.alias and one is not node]
        if select
        else []
    )
