"""The lineage of a crawled database's views."""

from collections.abc import Sequence
from functools import partial

from lakemark.model.errors import clip
from lakemark.model.source_tables import SourceTable
from lakemark.sources.sql.lineage import trace
from lakemark.sources.sql.query import Table

_OWN_SCHEMAS = ("information_schema", "pg_catalog")


class Tracer:
    def __init__(self, dialect: str, tables: Sequence[SourceTable]) -> None:
        self._dialect = dialect
        self._tables = {table.key: table for table in tables}
        self._folded = {(table.schema.casefold(), table.name.casefold()): table for table in tables}

    def trace(self, view: SourceTable) -> None:
        """Give the view its `lineage`, and a `warning` that names the columns which could not be traced."""
        if not view.definition:
            view.warning = "no lineage: the user may not read the view's definition"
            return
        names = [column.name for column in view.columns]
        view.lineage = trace(view.definition, self._dialect, partial(self._find, view), names)
        reasons: dict[str, list[str]] = {}
        for name, reason in view.lineage.untraced.items():
            reasons.setdefault(reason, []).append(name)
        if reasons:
            view.warning = "; ".join(f"not traced: {clip(', '.join(some))}: {why}" for why, some in reasons.items())

    def _find(self, view: SourceTable, parts: tuple[str, ...]) -> Table:
        """PostgreSQL prints a definition with exact names, and leaves out the schema only for its own tables."""
        is_exact = self._dialect == "postgres"
        schema, name = ("pg_catalog" if is_exact else view.schema, *parts)[-2:]
        if schema.casefold() in _OWN_SCHEMAS:
            return Table(None, None)
        table = self._tables.get((schema, name)) or (
            None if is_exact else self._folded.get((schema.casefold(), name.casefold()))
        )
        # Reading a partition is reading its table. One in a database that is not crawled has the columns that the view
        # says it has.
        return (
            Table(table.whole or table.key, [column.name for column in table.columns] or None)
            if table
            else Table((schema, name), None)
        )
