"""The lineage of a crawled database's views."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import partial

from lakemark.model.addresses import Address
from lakemark.model.column_paths import key_and_parents
from lakemark.model.errors import clip
from lakemark.model.lineage import QueryLineage, TracedColumn
from lakemark.model.source_tables import PlainName, SourceTable
from lakemark.sources.connector import Connector
from lakemark.sources.sql.lineage import trace
from lakemark.sources.sql.values import Table

_OWN_SCHEMAS = ("information_schema", "pg_catalog")


class _Nesting:
    """Which of a table's columns are fields of which."""

    def __init__(self, table: SourceTable) -> None:
        # By column, at any depth.
        self.inside: dict[str, list[str]] = defaultdict(list)
        self.around: dict[str, list[str]] = {}
        for column in table.columns:
            if column.parent is not None:
                self.around[column.name] = [column.parent, *self.around.get(column.parent, ())]
                for holder in self.around[column.name]:
                    self.inside[holder].append(column.name)
        self._spelt = {name.casefold(): name for name in self.around}

    def find(self, path: str) -> str | None:
        return self._spelt.get(path.casefold())


class Tracer:
    def __init__(self, connector: Connector, address: Address, tables: Sequence[SourceTable]) -> None:
        self._connector, self._address = connector, address
        self._tables = {table.key: table for table in tables}
        self._folded = {(table.schema.casefold(), table.name.casefold()): table for table in tables}
        self._nestings: dict[Hashable, _Nesting] = {
            table.key: _Nesting(table) for table in tables if any(one.parent is not None for one in table.columns)
        }

    def trace(self, view: SourceTable) -> None:
        """Give the view its `lineage`, and a `warning` that names the columns which could not be traced."""
        if not view.definition:
            view.warning = "no lineage: the user may not read the view's definition"
            return
        sql = self._connector.traceable(view.definition)
        view.lineage = trace(sql, self._connector.dialect, partial(self._find, view), view.top_columns)
        reasons: dict[str, list[str]] = {}
        for name, reason in view.lineage.untraced.items():
            reasons.setdefault(reason, []).append(name)
        if reasons:
            view.warning = "; ".join(f"not traced: {clip(', '.join(some))}: {why}" for why, some in reasons.items())
        self._add_fields(view, view.lineage)

    def _find(self, view: SourceTable, parts: tuple[str, ...]) -> Table:
        meant = self._connector.tables_meant(self._address, view.schema, parts)
        for key in meant:
            if isinstance(key, PlainName):
                return Table(key, None, find_field=str)
            if key[0].casefold() in _OWN_SCHEMAS:
                return Table(None, None)
            folded = (
                None if self._connector.has_exact_names else self._folded.get((key[0].casefold(), key[1].casefold()))
            )
            if table := self._tables.get(key) or folded:
                nesting = self._nestings.get(table.key)
                # Reading a partition is reading its table.
                return Table(table.whole or table.key, table.top_columns or None, nesting.find if nesting else None)
        # A table in a database that is not crawled has the columns that the view says it has.
        return Table(meant[0], None)

    def _add_fields(self, view: SourceTable, lineage: QueryLineage) -> None:
        """The fields of a struct that is copied come each from its own. Those of any other can come from all."""
        nesting = self._nestings.get(view.key)
        for name, sources in list(lineage.columns.items()):
            lineage.columns[name] = self._with_relatives(sources)
            for field in nesting.inside.get(name, ()) if nesting else ():
                lineage.columns[field] = lineage.columns[name]
                if name in lineage.untraced:
                    lineage.untraced[field] = lineage.untraced[name]
                elif copied := lineage.copies.get(name):
                    own = self._with_relatives([(copied[0], copied[1] + field.removeprefix(name))])
                    # The fields of a table that is not crawled are known only from the view.
                    if isinstance(copied[0], PlainName):
                        lineage.columns[field] = own
                        lineage.columns[name] |= own
                    elif own <= lineage.columns[name]:
                        lineage.columns[field] = own
        lineage.indirect = self._with_relatives(lineage.indirect).difference(*lineage.columns.values())

    def _with_relatives(self, sources: Iterable[TracedColumn]) -> frozenset[TracedColumn]:
        """A struct holds the data of its fields, and a tag on it is meant for them."""
        found = set(sources)
        for key, name in list(found):
            if isinstance(key, PlainName):
                found.update((key, holder) for holder in key_and_parents(name))
            elif nesting := self._nestings.get(key):
                found.update((key, one) for one in (*nesting.inside.get(name, ()), *nesting.around.get(name, ())))
        return frozenset(found)
