"""The tables and columns that a view reads, from its SQL."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import sqlglot
from sqlglot import exp
from sqlglot.lineage import Node, lineage
from sqlglot.schema import MappingSchema

from lakemark.model.errors import clip
from lakemark.model.source_tables import SourceTable, TableKey, ViewLineage

# Its warnings quote the SQL. What matters is in the crawl's report.
logging.getLogger("sqlglot").setLevel(logging.ERROR)
_OWN_SCHEMAS = ("information_schema", "pg_catalog")
_KEY = "lakemark_table"


class Tracer:
    def __init__(self, dialect: str, tables: Sequence[SourceTable]) -> None:
        self._dialect = dialect
        self._tables = {table.key: table for table in tables}
        self._folded = {(table.schema.lower(), table.name.lower()): table.key for table in tables}

    def trace(self, view: SourceTable) -> None:
        """Give the view its `lineage`, as far as it can be found, and a `warning` where it cannot."""
        if not view.definition:
            view.warning = "no lineage: the user may not read the view's definition"
            return
        # Besides its own errors, sqlglot meets unusual SQL with RecursionError, KeyError and the like.
        try:
            query = self._parse(view.definition)
        except Exception as error:
            view.warning = f"no lineage: cannot parse the view: {_reason(error)}"
            return
        view.lineage = ViewLineage(self._mark_tables(view, query), {})
        try:
            view.lineage.columns = self._columns(view, query, view.lineage.tables)
        except Exception as error:
            view.warning = f"no column lineage: {_reason(error)}"

    def _parse(self, sql: str) -> exp.Expr:
        parsed = sqlglot.parse_one(sql, dialect=self._dialect)
        query: exp.Expr = parsed.expression if isinstance(parsed, exp.Create) else parsed
        if not isinstance(query, exp.Query | exp.Values):
            raise ValueError("it is not a query that sqlglot knows")
        return query

    def _fold(self, name: str) -> str:
        """PostgreSQL prints a definition with exact names. The others keep those that were typed, in any case."""
        return name if self._dialect == "postgres" else name.lower()

    def _mark_tables(self, view: SourceTable, query: exp.Expr) -> list[TableKey]:
        """Every reference counts, also one that only filters rows."""
        keys = set()
        for table in query.find_all(exp.Table):
            if not isinstance(table.this, exp.Identifier) or (not table.db and self._is_cte(table)):
                continue
            # PostgreSQL leaves out the schema only for its own tables.
            key = (table.db or ("pg_catalog" if self._dialect == "postgres" else view.schema), table.name)
            if key not in self._tables:
                key = self._folded.get((self._fold(key[0]), self._fold(key[1])), key)
            if key[0] not in _OWN_SCHEMAS:
                table.meta[_KEY] = key
                table.set("db", exp.to_identifier(key[0], quoted=True))
                keys.add(key)
        return sorted(keys - {view.key})

    def _is_cte(self, table: exp.Table) -> bool:
        holder = table.find_ancestor(exp.Query)
        while holder is not None:
            if any(self._fold(cte.alias) == self._fold(table.name) for cte in holder.ctes):
                return True
            holder = holder.find_ancestor(exp.Query)
        return False

    def _columns(
        self, view: SourceTable, query: exp.Expr, read: list[TableKey]
    ) -> dict[str, list[tuple[TableKey, str]]]:
        if not read:
            return {}
        for identifier in query.find_all(exp.Identifier):
            identifier.set("this", self._fold(identifier.name))
        spelt = {
            key: {self._fold(c.name): c.name for c in self._tables[key].columns} for key in read if key in self._tables
        }
        known: dict[str, dict[str, object]] = defaultdict(dict)
        for (schema, name), columns in spelt.items():
            if columns:
                known[self._fold(schema)][self._fold(name)] = dict.fromkeys(columns, "unknown")
        mapping = MappingSchema(dict(known), dialect=self._dialect, normalize=False)
        outputs = lineage(None, query, mapping, dialect=self._dialect, trim_selects=False, copy=False)
        names = [column.name for column in view.columns]
        # By position, as a view can rename what it selects.
        if len(outputs) == len(names):
            roots = dict(zip(names, outputs.values(), strict=True))
        else:
            roots = {name: outputs[self._fold(name)] for name in names if self._fold(name) in outputs}
        return {name: sources for name, root in roots.items() if (sources := self._sources(root, spelt))}

    def _sources(self, root: Node, spelt: dict[TableKey, dict[str, str]]) -> list[tuple[TableKey, str]]:
        found = set()
        for node in root.walk():
            if isinstance(node.expression, exp.Table) and (key := node.expression.meta.get(_KEY)):
                name = exp.to_column(node.name).name
                # A table in a database that is not crawled has the columns that the view says it has.
                if column := spelt[key].get(name) if key in spelt else name:
                    found.add((key, column))
        return sorted(found)


def _reason(error: Exception) -> str:
    return clip(str(error).partition("\n")[0], 200) or type(error).__name__
