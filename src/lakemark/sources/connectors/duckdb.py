"""A DuckDB file. It is opened read-only, and can reach no other file, no host and no extension."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from lakemark.model.addresses import DRIVER, Address
from lakemark.model.column_types import common_name
from lakemark.model.source_tables import (
    ForeignKey,
    NestedColumn,
    PlainName,
    SourceColumn,
    SourceDatabase,
    SourceTable,
    TableKey,
    flattened,
)
from lakemark.sources.connector import Advance, Connector, describing
from lakemark.sources.files.layout import plain_name
from lakemark.sources.files.storage import allowed_path
from lakemark.sources.urls import Url

_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "threads": 1,
    "lock_configuration": True,
}
# By their full names, as the file can have macros of the same names.
_OWN = "WHERE database_name = system.main.current_database()"
_SCHEMAS = f"SELECT schema_name, comment FROM system.main.duckdb_schemas() {_OWN} ORDER BY ALL"
_TABLES = f"""
    SELECT schema_name, table_name, 'table', NULL, comment, estimated_size FROM system.main.duckdb_tables() {_OWN}
    UNION ALL SELECT schema_name, view_name, 'view', sql, comment, NULL FROM system.main.duckdb_views() {_OWN}
        AND NOT internal
    ORDER BY ALL
"""
_COLUMNS = f"""
    SELECT schema_name, table_name, column_name, data_type, is_nullable, comment
    FROM system.main.duckdb_columns() {_OWN} ORDER BY column_index
"""
_KEYS = f"""
    SELECT schema_name, table_name, constraint_name, constraint_column_names, referenced_table, referenced_column_names
    FROM system.main.duckdb_constraints() {_OWN} AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
"""
_FILE_READERS = frozenset(
    {"read_parquet", "parquet_scan", "delta_scan", "read_csv", "read_csv_auto", "read_json", "read_json_auto"}
)
_COMMON = {"struct": "struct", "union": "union", "map": "map", "list": "list", "array": "list", "hugeint": "decimal"}


class DuckDb(Connector):
    platform, title, schemes = "duckdb", "DuckDB", ("duckdb",)
    can_sample = True
    extra, dialect, provider = "duckdb", "duckdb", "jdbc-duckdb"

    def parse(self, url: Url) -> Address:
        return Address(self.platform, "", 0, url.path("duckdb:////data/shop.duckdb"))

    def url(self, address: Address) -> str:
        return f"jdbc:duckdb:{address.database}"

    def properties(self, address: Address) -> dict[str, str]:
        return super().properties(address) | {DRIVER: "org.duckdb.DuckDBDriver"}

    def database(self, address: Address) -> str:
        """As DuckDB and dbt call it."""
        return Path(address.database).name.lstrip(".").partition(".")[0]

    def connect(self, address: Address) -> Any:
        return _connect(address)

    def check(self, address: Address) -> None:
        _connect(address).close()

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        with closing(_connect(address)) as connection:
            schemas = dict(connection.execute(_SCHEMAS).fetchall())
            tables = {
                (schema, name): SourceTable(schema, name, kind, sql, comment=comment, rows=rows)
                for schema, name, kind, sql, comment, rows in connection.execute(_TABLES).fetchall()
            }
            columns: dict[TableKey, list[Any]] = {}
            for schema, name, *column in connection.execute(_COLUMNS).fetchall():
                columns.setdefault((schema, name), []).append(column)
            parse = cache(connection.sqltype)
            for number, (key, table) in enumerate(tables.items()):
                advance(number / len(tables))
                with describing(table, address):
                    table.columns = flattened([_column(parse, *column) for column in columns.get(key, ())])
                    if not table.columns:
                        raise ValueError("DuckDB knows its columns only once it has opened what it reads")
            folded = {(schema, name.casefold()): (schema, name) for schema, name in tables}
            for schema, name, key_name, own, target, theirs in connection.execute(_KEYS).fetchall():
                if target is None:
                    tables[schema, name].primary_key = own
                elif known := folded.get((schema, target.casefold())):
                    tables[schema, name].foreign_keys.append(ForeignKey(key_name, own, known, theirs))
        return SourceDatabase(schemas, list(tables.values()))

    def traceable(self, definition: str) -> str:
        """With the paths in place of `read_parquet` and its like, as DuckDB itself lets them stand."""
        from sqlglot import exp, parse_one

        def by_path(node: exp.Expr) -> exp.Expr:
            if not (isinstance(node, exp.Table) and isinstance(call := node.this, exp.Func)):
                return node
            name = call.name if isinstance(call, exp.Anonymous) else call.sql_name()
            first = call.expressions[0] if isinstance(call, exp.Anonymous) and call.expressions else None
            first = first or next(call.iter_expressions(), call)
            paths = first.expressions if isinstance(first, exp.Array) else [first]
            if name.lower() in _FILE_READERS and paths and all(one.is_string and plain_name(one.name) for one in paths):
                rows = (exp.select("*").from_(exp.Table(this=exp.to_identifier(one.name, True))) for one in paths)
                sql = " UNION ALL BY NAME ".join(one.sql(self.dialect) for one in rows)
                alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(name.lower()))
                return exp.Subquery(this=parse_one(sql, dialect=self.dialect), alias=alias)
            # As a function that is not known, its columns are reported as not traced.
            if name.lower() in _FILE_READERS:
                node.set("this", exp.Anonymous(this=f"{name.lower()}_path"))
            return node

        # The tracer reports what cannot be parsed.
        with suppress(Exception):
            parsed = parse_one(definition, dialect=self.dialect)
            if any(isinstance(table.this, exp.Func) for table in parsed.find_all(exp.Table)):
                return parsed.transform(by_path).sql(self.dialect)
        return definition

    def tables_meant(self, address: Address, schema: str, parts: tuple[str, ...]) -> list[TableKey | PlainName]:
        if len(parts) == 1:
            file = plain_name(parts[0])
            return [(schema, parts[0]), ("main", parts[0]), *([file] if file else [])]
        if parts[0].casefold() == self.database(address).casefold():
            return [(parts[-2], parts[-1]), ("main", parts[-1])]
        # Of a database that was attached.
        return [PlainName(self.platform, ".".join(parts))] if len(parts) > 2 else [(parts[0], parts[1])]


def _connect(address: Address) -> Any:
    import duckdb

    allowed_path(f"{address.database}.wal", address.folders)
    with Path(address.database).open("rb") as file:
        # DuckDB would take a CSV or Parquet file for a database with one view.
        if file.read(12)[8:] != b"DUCK":
            raise ValueError("it is not a DuckDB database")
    return duckdb.connect(address.database, read_only=True, config=_SETTINGS)


def _column(parse: Callable[[str], Any], name: str, native: str, nullable: bool, comment: str | None) -> NestedColumn:
    import duckdb

    try:
        type_ = parse(native)
    # A type that an extension defines.
    except duckdb.Error:
        return NestedColumn(SourceColumn(name, native, None, nullable, comment))
    return NestedColumn(SourceColumn(name, native, _common_name(type_), nullable, comment), _fields(type_))


def _common_name(type_: Any) -> str | None:
    return _COMMON.get(type_.id) or common_name(type_.id) or common_name(type_.id.removeprefix("u").partition("_")[0])


def _fields(type_: Any) -> list[NestedColumn]:
    """A union's first child, which has no name, is its tag."""
    if type_.id in ("struct", "union"):
        return [
            NestedColumn(SourceColumn(name, str(inner), _common_name(inner), True, None), _fields(inner))
            for name, inner in type_.children
            if name
        ]
    held = {"list": slice(1), "array": slice(1), "map": slice(None, None, -1)}.get(type_.id)
    return [field for _, inner in type_.children[held] for field in _fields(inner)] if held else []


CONNECTORS = [DuckDb()]
