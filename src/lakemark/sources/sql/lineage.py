"""The lineage of one query. What cannot be traced is said by column, and its sources are then a generous guess."""

import logging
import re
from collections.abc import Container, Sequence
from dataclasses import replace

import sqlglot
from sqlglot import exp

from lakemark.model.errors import clip
from lakemark.model.lineage import NOT_SELECTED, QueryLineage, TracedColumn
from lakemark.sources.sql.query import QueryTracer
from lakemark.sources.sql.scopes import Column, Relation, Value
from lakemark.sources.sql.syntax import spell_out
from lakemark.sources.sql.values import FindTable

# Its warnings quote the SQL. What matters is in the job's report.
logging.getLogger("sqlglot").setLevel(logging.ERROR)
_PART = r"""(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|\w+)"""
_DOTTED_NAME = re.compile(rf"{_PART}(?:\.{_PART})*")


def trace(
    sql: str,
    dialect: str,
    find_table: FindTable,
    names: Sequence[str] | None = None,
    also: Sequence[str] = (),
    watched: Container[str] = (),
) -> QueryLineage:
    """`names` are the result's columns in order, where they are known. A view can rename what it selects.

    Otherwise `also` has columns to look for by name. The columns of the `watched` CTEs count as sources too.
    """
    tracer = QueryTracer(dialect, find_table, watched)
    # Besides its own errors, sqlglot meets unusual SQL with RecursionError, KeyError and the like.
    try:
        result = tracer.query(_parse(sql, dialect))
    except Exception as error:
        reason = clip(str(error).partition("\n")[0], 200) or type(error).__name__
        guess = _guess(sql, find_table, names or also, f"the SQL cannot be parsed: {reason}")
        return replace(guess, is_partial=not names)
    unselected = [name for name in also if not result.find(name)]
    columns = [*result.columns, *_by_name(result, unselected)] if names is None else _as(result, names)
    named = {column.name: column.value for column in columns if column.name}
    direct = frozenset[TracedColumn]().union(*(value.sources for value in named.values()))
    return QueryLineage(
        list(tracer.tables),
        {name: value.sources for name, value in named.items()},
        (result.row.sources | tracer.read) - direct,
        {name: value.problem for name, value in named.items() if value.problem},
        names is None and not all(column.name for column in columns),
        {name: value.copy_of for name, value in named.items() if value.copy_of},
    )


def _parse(sql: str, dialect: str) -> exp.Expr:
    """The last statement, as others may define functions for it."""
    *others, parsed = (one for one in sqlglot.parse(sql, dialect=dialect) if one and not isinstance(one, exp.Semicolon))
    if any(one.find(exp.From) for one in others):
        raise ValueError("it has several queries")
    query: exp.Expr = parsed.expression if isinstance(parsed, exp.Create) else parsed
    if not isinstance(query, exp.Query | exp.Values | exp.Pivot):
        raise ValueError("it is not a query")
    spell_out(query, dialect)
    return query


def _as(result: Relation, names: Sequence[str]) -> list[Column]:
    """By position if the counts allow it, and otherwise by name."""
    known = sum(column.name is not None for column in result.columns)
    if known == len(names):
        return Relation([column for column in result.columns if column.name is not None]).renamed(names).columns
    if known < len(names) and known < len(result.columns):
        return result.renamed(names).columns
    return _by_name(result, names)


def _by_name(result: Relation, names: Sequence[str]) -> list[Column]:
    lost = Value(result.row.sources, NOT_SELECTED)
    return [Column(name, found.value if (found := result.find(name) or result.guess(name)) else lost) for name in names]


def _guess(sql: str, find_table: FindTable, names: Sequence[str], problem: str) -> QueryLineage:
    """Every word that is a known table counts as read, with each of its columns that is a word too."""
    dotted = [tuple(part.strip('"`[]') for part in re.findall(_PART, name)) for name in _DOTTED_NAME.findall(sql)]
    words, has_star = {part.casefold() for parts in dotted for part in parts}, re.search(r"(?<!\()\*", sql)
    found = [table for table in map(find_table, dict.fromkeys(dotted)) if table.key and table.columns]
    sources = frozenset(
        (key, name) for key, columns, _ in found for name in columns or () if has_star or name.casefold() in words
    )
    return QueryLineage(
        list(dict.fromkeys(table.key for table in found)),
        dict.fromkeys(names, sources),
        frozenset(),
        dict.fromkeys(names, problem),
    )
