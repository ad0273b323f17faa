"""Reading a few of a table's values. They go to whoever asked, and never into an error."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from lakemark.model import limits
from lakemark.model.addresses import Address
from lakemark.model.source_tables import SourceTable
from lakemark.sources.connector import Connector
from lakemark.sources.reading import failing_clearly
from lakemark.sources.registry import connector_of

# No value of another type can be what is looked for. A type that is not known, such as `inet`, can.
_SAMPLED = frozenset({"string", "varchar", "char", "long", "decimal", None})
_COLUMNS_AT_ONCE = 100


def sample(address: Address, tables: Sequence[SourceTable]) -> Iterator[tuple[SourceTable, dict[str, list[str]] | str]]:
    """For each table: by column its first values that are not null, or why it could not be read."""
    connector, connection = connector_of(address), None
    try:
        for table in tables:
            with failing_clearly(address):
                connection = connection or connector.connect(address)
            try:
                found: dict[str, list[str]] | str = _values(connector, connection, table)
            # A database's message can quote a value.
            except Exception as error:
                found = type(error).__name__
                # An error ends PostgreSQL's transaction.
                with suppress(Exception):
                    connection.close()
                connection = None
            yield table, found
    finally:
        if connection is not None:
            connection.close()


def _values(connector: Connector, connection: Any, table: SourceTable) -> dict[str, list[str]]:
    from sqlglot import exp

    names = [column.name for column in table.columns if column.common in _SAMPLED and column.parent is None]
    found: dict[str, list[str]] = {}
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        some = names[start : start + _COLUMNS_AT_ONCE]
        texts = (exp.cast(exp.column(name, quoted=True), "text") for name in some)
        length = {"start": exp.Literal.number(1), "length": exp.Literal.number(limits.SAMPLE_CHARS)}
        query = exp.select(*(exp.Substring(this=text, **length) for text in texts))
        query = query.from_(exp.table_(table.name, table.schema, quoted=True)).limit(limits.SAMPLE_ROWS)
        with closing(connection.cursor()) as cursor:
            cursor.execute(query.sql(connector.dialect))
            rows = cursor.fetchall()
        found |= {name: [row[at] for row in rows if isinstance(row[at], str)] for at, name in enumerate(some)}
    return found
