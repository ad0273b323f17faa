"""Reading a database's schemas, tables, columns, keys and comments. No row of a table is read."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ARRAY, Connection, Enum, Inspector, inspect, text
from sqlalchemy.dialects.postgresql import DOMAIN
from sqlalchemy.engine import ObjectKind, ObjectScope
from sqlalchemy.exc import DBAPIError, SAWarning
from sqlalchemy.types import NullType

from lakemark.model import limits
from lakemark.model.addresses import Address
from lakemark.model.column_types import common_name
from lakemark.model.errors import TooLarge
from lakemark.model.source_tables import ForeignKey, SourceColumn, SourceDatabase, SourceTable, TableKey
from lakemark.sources.connections import cause, connected

# The inspector warns of each type that it lacks, but types are taken as the database spells them.
warnings.filterwarnings("ignore", "Did not recognize type|Could not instantiate type", SAWarning)


# By table and column, the type as the database spells it, and the column's id.
_Types = dict[str, dict[str, tuple[str, int | None]]]


class _Queries(NamedTuple):
    """For what the inspector gives only one at a time, or not at all."""

    # Name and comment.
    schemas: str
    # Name, kind, definition and any id, in the schema `:schema`.
    tables: str
    # Table, column, type and any id.
    types: str
    # How many tables to ask the inspector about at once. Only PostgreSQL's does so in one statement.
    batch: int
    # Schema and name of each partition, and then of the table at the top of its hierarchy.
    partitions: str | None = None


_IN_NAMESPACE = "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = :schema"
_RELATIONS = "c.relkind IN ('r', 'p', 'f', 'v', 'm')"
_QUERIES = {
    "postgres": _Queries(
        "SELECT nspname, obj_description(oid, 'pg_namespace') FROM pg_namespace"
        " WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'",
        "SELECT c.relname, CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,"
        f" CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END, c.oid::bigint"
        f" FROM pg_class c {_IN_NAMESPACE} AND {_RELATIONS}",
        "SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), a.attnum FROM pg_attribute a"
        f" JOIN pg_class c ON c.oid = a.attrelid {_IN_NAMESPACE} AND {_RELATIONS} AND a.attnum > 0",
        500,
        "SELECT n.nspname, c.relname, m.nspname, r.relname FROM pg_class c"
        " JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_class r ON r.oid = pg_partition_root(c.oid)"
        f" JOIN pg_namespace m ON m.oid = r.relnamespace WHERE c.relispartition AND {_RELATIONS}",
    ),
    "mysql": _Queries(
        "SELECT schema_name, NULL FROM information_schema.schemata WHERE schema_name = DATABASE() OR DATABASE() IS NULL"
        " AND schema_name NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')",
        "SELECT table_name, 'table', NULL FROM information_schema.tables WHERE table_schema = :schema"
        " AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') UNION ALL"
        " SELECT table_name, 'view', view_definition FROM information_schema.views WHERE table_schema = :schema",
        "SELECT table_name, column_name, column_type, NULL FROM information_schema.columns"
        " WHERE table_schema = :schema",
        1,
    ),
    "sqlite": _Queries(
        "SELECT 'main', NULL",
        "SELECT name, type, CASE type WHEN 'view' THEN sql END FROM sqlite_master"
        " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
        # Asking for the columns of a broken view, or of a virtual table whose module is absent, is an error.
        "SELECT m.name, c.name, c.type, NULL FROM sqlite_master m, pragma_table_xinfo(m.name) c"
        " WHERE m.type = 'table' AND m.rootpage > 0",
        1,
    ),
}


def introspect(address: Address, advance: Callable[[float], None]) -> SourceDatabase:
    """All of the database, or an error. `advance` is told the share that has been read, and may raise."""
    queries = _QUERIES[address.dialect]
    with connected(address) as connection:
        schemas: dict[str, str | None] = dict(sorted(_rows(connection, queries.schemas)))
        listed = {
            schema: [SourceTable(schema, *row) for row in sorted(_rows(connection, queries.tables, schema=schema))]
            for schema in schemas
        }
        found = SourceDatabase(schemas, [table for tables in listed.values() for table in tables])
        wholes = {row[:2]: row[2:] for row in _rows(connection, queries.partitions)} if queries.partitions else {}
        done = columns = 0
        for schema, tables in listed.items():
            types: _Types = defaultdict(dict)
            for table, column, native, id_ in _rows(connection, queries.types, schema=schema):
                types[table][column] = native, id_
                columns += 1
            if columns > limits.CRAWL_COLUMNS:
                raise TooLarge(f"the database has over {limits.CRAWL_COLUMNS:,} columns, which is the limit")
            inspector = inspect(connection)
            for start in range(0, len(tables), queries.batch):
                advance(done / len(found.tables))
                batch = tables[start : start + queries.batch]
                try:
                    _describe(inspector, batch, types)
                except DBAPIError as error:
                    # On PostgreSQL any error ends the snapshot.
                    if error.connection_invalidated or address.dialect == "postgres":
                        raise
                    batch[0].warning = f"left as it was: {cause(error, address)}"
                inspector.clear_cache()
                done += len(batch)
    _resolve_keys(found.tables, address.dialect == "sqlite")
    _join_partitions(found, wholes)
    return found


def _rows(connection: Connection, sql: str, **params: str) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in connection.execute(text(sql), params)]


def _describe(inspector: Inspector, tables: Sequence[SourceTable], types: _Types) -> None:
    schema, names = tables[0].schema, [table.name for table in tables]
    # With these two, the inspector takes the names as given and lists nothing again.
    which: dict[str, Any] = {"filter_names": names, "kind": ObjectKind.ANY, "scope": ObjectScope.ANY}
    columns = inspector.get_multi_columns(schema, **which)
    primary = inspector.get_multi_pk_constraint(schema, **which)
    foreign = inspector.get_multi_foreign_keys(schema, **which)
    comments = inspector.get_multi_table_comment(schema, **which) if inspector.dialect.supports_comments else {}
    for table in tables:
        if not all(table.key in part for part in (columns, primary, foreign)):
            table.warning = "left as it was: the database lists it, but does not describe it"
            continue
        table.is_described = True
        table.comment = comments[table.key]["text"] if table.key in comments else None
        for column in columns[table.key]:
            name, type_ = column["name"], column["type"]
            native, id_ = types[table.name].get(name) or ("" if isinstance(type_, NullType) else str(type_), None)
            common = _common_name(type_, native)
            table.columns.append(SourceColumn(name, native, common, column["nullable"], column.get("comment"), id_))
        table.primary_key = primary[table.key]["constrained_columns"]
        for key in foreign[table.key]:
            own, target = key["constrained_columns"], (key["referred_schema"] or schema, key["referred_table"])
            name = key["name"] or "_".join([table.name, *own, "fkey"])
            table.foreign_keys.append(ForeignKey(name, own, target, key["referred_columns"]))


def _common_name(type_: Any, native: str) -> str | None:
    if isinstance(type_, DOMAIN):
        return _common_name(type_.data_type, type_.data_type.__visit_name__)
    return "list" if isinstance(type_, ARRAY) else "string" if isinstance(type_, Enum) else common_name(native)


def _resolve_keys(tables: Sequence[SourceTable], ignore_case: bool) -> None:
    """SQLite gives a foreign key's target as it was typed."""
    by_key: dict[TableKey, SourceTable] = {(t.schema, t.name.lower()): t for t in tables} if ignore_case else {}
    for key in (key for table in tables for key in table.foreign_keys):
        if target := by_key.get((key.target[0], key.target[1].lower())):
            spelt = {column.name.lower(): column.name for column in target.columns}
            key.target, key.target_columns = target.key, [spelt.get(name.lower(), name) for name in key.target_columns]


def _join_partitions(found: SourceDatabase, wholes: Mapping[TableKey, TableKey]) -> None:
    """Partitions come last, and their foreign keys are their table's.

    PostgreSQL repeats a key on each partition of the table that has it, and for each partition of the one it names.
    """
    by_key = {table.key: table for table in found.tables}
    for table in found.tables:
        table.whole = wholes[table.key] if wholes.get(table.key) in by_key else None
    found.tables.sort(key=lambda table: table.whole is not None)
    for table in found.tables:
        holder, keys = by_key[table.whole or table.key], table.foreign_keys
        table.foreign_keys = []
        for key in sorted(keys, key=lambda key: key.target in wholes):
            is_repeat = holder is not table or key.target in wholes
            key.target = wholes.get(key.target, key.target)
            if holder is not table:
                key.name = "_".join([holder.name, *key.columns, "fkey"])
            if not (is_repeat and any(replace(own, name=key.name) == key for own in holder.foreign_keys)):
                holder.foreign_keys.append(key)
