"""MySQL and MariaDB, read from `information_schema`.

`SHOW CREATE TABLE` would need a parser that knows every type, and a grant on the whole table.
"""

import ssl
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from lakemark.model import limits
from lakemark.model.addresses import DRIVER, Address
from lakemark.model.column_types import common_name
from lakemark.model.source_tables import ForeignKey, SourceColumn, SourceDatabase, SourceTable
from lakemark.sources.connector import Advance, Connector, cause
from lakemark.sources.network import open_socket
from lakemark.sources.reading import limit_columns
from lakemark.sources.urls import Url, database_url, require_user

_SCHEMAS = """
    SELECT schema_name FROM information_schema.schemata WHERE schema_name = DATABASE()
        OR DATABASE() IS NULL AND schema_name NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
"""
# Each of these gives the schema and the table first.
_TABLES = """
    SELECT table_schema, table_name, table_type, table_comment, table_rows, data_length + index_length,
        unix_timestamp(update_time)
    FROM information_schema.tables WHERE table_schema = %s AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')
"""
_VIEWS = "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema = %s"
_COLUMNS = """
    SELECT table_schema, table_name, column_name, column_type, is_nullable, column_comment
    FROM information_schema.columns WHERE table_schema = %s ORDER BY ordinal_position
"""
_KEYS = """
    SELECT table_schema, table_name, constraint_name, column_name,
        referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE table_schema = %s ORDER BY ordinal_position
"""


class MySql(Connector):
    platform, title = "mysql", "MySQL"
    can_sample = True
    schemes: tuple[str, ...] = ("mysql",)
    extra, dialect, provider, schema_type, holds_tables = "mysql", "mysql", "jdbc-mysql", "Database", False
    _driver = "com.mysql.cj.jdbc.Driver"

    def parse(self, url: Url) -> Address:
        return url.database(self.platform, 3306)

    def validate(self, address: Address) -> None:
        require_user(address)

    def url(self, address: Address) -> str:
        mode = "" if address.tls == "prefer" else self._java_tls(address.tls)
        return database_url(f"jdbc:{self.platform}", address, sslMode=mode)

    def _java_tls(self, tls: str) -> str:
        return {"disable": "DISABLED", "require": "REQUIRED", "verify-ca": "VERIFY_CA"}.get(tls, "VERIFY_IDENTITY")

    def properties(self, address: Address) -> dict[str, str]:
        return super().properties(address) | {DRIVER: self._driver}

    def connect(self, address: Address) -> Any:
        return _connect(address)

    def check(self, address: Address) -> None:
        _connect(address).close()

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        import pymysql

        with closing(_connect(address)) as connection:
            found = SourceDatabase({name: None for (name,) in sorted(_rows(connection, _SCHEMAS))}, [])
            columns = 0
            for number, schema in enumerate(found.schemas):
                advance(number / len(found.schemas))
                try:
                    tables = _tables(connection, schema)
                except pymysql.Error as error:
                    if not connection.open:
                        raise
                    found.unlisted[schema] = cause(error, address)
                else:
                    found.tables += tables
                    columns += sum(len(table.columns) for table in tables)
                    limit_columns(columns)
        return found


class MariaDb(MySql):
    platform, title, schemes = "mariadb", "MariaDB", ("mariadb",)
    _driver = "org.mariadb.jdbc.Driver"

    def _java_tls(self, tls: str) -> str:
        return tls.replace("require", "trust")


def _connect(address: Address) -> Any:
    import pymysql

    context = None
    if address.tls not in ("disable", "prefer"):
        context = ssl.create_default_context()
        context.check_hostname = address.tls == "verify-full"
        context.verify_mode = ssl.CERT_NONE if address.tls == "require" else ssl.CERT_REQUIRED
    connection = pymysql.connect(
        host=address.host,
        port=address.port,
        database=address.database or None,
        user=address.user,
        # Given text, the driver would encode it as Latin-1.
        password=address.password.encode(),
        ssl=context,
        ssl_disabled=address.tls == "disable",
        local_infile=False,
        connect_timeout=limits.CONNECT_SECONDS,
        read_timeout=limits.SOURCE_SILENCE_SECONDS,
        defer_connect=True,
    )
    connection.connect(open_socket(address))
    connection.query("START TRANSACTION READ ONLY")
    return connection


def _rows(connection: Any, sql: str, *params: str) -> list[tuple[Any, ...]]:
    """Some versions of MySQL give some of the texts as bytes."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params or None)
        return [tuple(one.decode(errors="replace") if isinstance(one, bytes) else one for one in row) for row in cursor]


def _tables(connection: Any, schema: str) -> list[SourceTable]:
    tables: dict[tuple[str, str], SourceTable] = {}
    # The server compares the schema's name without regard to case.
    for own, name, type_, comment, rows, size, written in _rows(connection, _TABLES, schema):
        if own == schema and type_ == "VIEW":
            tables[own, name] = SourceTable(own, name, "view", comment=None if comment == "VIEW" else comment)
        elif own == schema:
            table = tables[own, name] = SourceTable(own, name, "table", comment=comment, rows=rows)
            table.size, table.written = None if size is None else int(size), int(written * 1000) if written else None

    def about_tables(sql: str) -> Iterator[tuple[SourceTable, tuple[Any, ...]]]:
        return ((tables[row[:2]], row[2:]) for row in _rows(connection, sql, schema) if row[:2] in tables)

    for table, (definition,) in about_tables(_VIEWS):
        table.definition = definition
    for table, (name, native, nullable, comment) in about_tables(_COLUMNS):
        table.columns.append(SourceColumn(name, native, common_name(native), nullable == "YES", comment))
    for table, (name, column, target_schema, target, target_column) in about_tables(_KEYS):
        if target is not None:
            if (key := next((one for one in table.foreign_keys if one.name == name), None)) is None:
                table.foreign_keys.append(key := ForeignKey(name, [], (target_schema, target), []))
            key.columns.append(column)
            key.target_columns.append(target_column)
        elif name == "PRIMARY":
            table.primary_key.append(column)
    for table in tables.values():
        table.is_described = True
        if not table.columns:
            # The comment of a broken table or view is the server's error.
            table.leave_out(table.comment or "the database lists it, but shows none of its columns")
        elif table.kind == "view":
            table.comment = None
    return [tables[key] for key in sorted(tables)]


CONNECTORS = [MySql(), MariaDb()]
