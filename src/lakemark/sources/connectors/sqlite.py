"""A SQLite file. SQLAlchemy's inspector reads it, as only a table's SQL has the names of its keys."""

import sqlite3
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from lakemark.model.addresses import DRIVER, Address
from lakemark.model.column_types import common_name
from lakemark.model.source_tables import ForeignKey, SourceColumn, SourceDatabase, SourceTable
from lakemark.sources.connector import Advance, Connector, describing
from lakemark.sources.urls import Url

_SCHEMA = "main"
_TABLES = """
    SELECT name, type, CASE type WHEN 'view' THEN sql END, rootpage > 0 FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name
"""
# ANALYZE leaves the count first in each entry. That of a partial index is lower.
_COUNTS = "SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY tbl"

# The inspector warns of each type that it lacks, but types are taken as the database spells them.
warnings.filterwarnings("ignore", "Did not recognize type|Could not instantiate type")


class Sqlite(Connector):
    platform, title, schemes = "sqlite", "SQLite", ("sqlite",)
    can_sample = True
    dialect, provider, is_plainly_named, holds_tables = "sqlite", "jdbc-sqlite", False, False

    def parse(self, url: Url) -> Address:
        return Address(self.platform, "", 0, url.path("sqlite:////data/shop.db"))

    def url(self, address: Address) -> str:
        return f"jdbc:sqlite:{address.database}"

    def properties(self, address: Address) -> dict[str, str]:
        return super().properties(address) | {DRIVER: "org.sqlite.JDBC"}

    def connect(self, address: Address) -> Any:
        return connect(address)

    def check(self, address: Address) -> None:
        connect(address).close()

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        from sqlalchemy import NullPool, create_engine, inspect

        engine = create_engine("sqlite://", creator=lambda: connect(address), poolclass=NullPool)
        with engine.connect() as connection, closing(connection.connection.cursor()) as cursor:
            raw: Any = cursor
            counts, tables, inspector = {}, list[SourceTable](), inspect(connection)
            with suppress(sqlite3.OperationalError):
                counts = dict(raw.execute(_COUNTS).fetchall())
            listed = raw.execute(_TABLES).fetchall()
            for name, kind, definition, is_stored in listed:
                advance(len(tables) / len(listed))
                tables.append(table := SourceTable(_SCHEMA, name, kind, definition, rows=counts.get(name)))
                with describing(table, address):
                    declared = raw.execute("SELECT name, type FROM pragma_table_xinfo(?)", [name]) if is_stored else ()
                    _describe(inspector, table, dict(declared))
                inspector.clear_cache()
        _resolve_keys(tables)
        return SourceDatabase({_SCHEMA: None}, tables)


def connect(address: Address) -> sqlite3.Connection:
    """In a read-only transaction."""
    connection = sqlite3.connect(f"{Path(address.database).as_uri()}?mode=ro", uri=True, isolation_level=None)
    for statement in ("PRAGMA trusted_schema = OFF", "BEGIN", "SELECT count(*) FROM sqlite_master"):
        connection.execute(statement).fetchall()
    return connection


def _describe(inspector: Any, table: SourceTable, declared: dict[str, str]) -> None:
    from sqlalchemy.types import NullType

    for column in inspector.get_columns(table.name, _SCHEMA):
        name, type_ = column["name"], column["type"]
        native = declared.get(name, "" if isinstance(type_, NullType) else str(type_))
        table.columns.append(SourceColumn(name, native, common_name(native), column["nullable"], None))
    table.primary_key = inspector.get_pk_constraint(table.name, _SCHEMA)["constrained_columns"]
    for key in inspector.get_foreign_keys(table.name, _SCHEMA):
        own, target = key["constrained_columns"], (_SCHEMA, key["referred_table"])
        name = key["name"] or "_".join([table.name, *own, "fkey"])
        table.foreign_keys.append(ForeignKey(name, own, target, key["referred_columns"]))


def _resolve_keys(tables: Sequence[SourceTable]) -> None:
    """SQLite gives a foreign key's target as it was typed."""
    by_name = {table.name.lower(): table for table in tables}
    for key in (key for table in tables for key in table.foreign_keys):
        if target := by_name.get(key.target[1].lower()):
            spelt = {column.name.lower(): column.name for column in target.columns}
            key.target, key.target_columns = target.key, [spelt.get(name.lower(), name) for name in key.target_columns]


CONNECTORS = [Sqlite()]
