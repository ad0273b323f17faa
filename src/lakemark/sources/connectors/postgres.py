"""PostgreSQL, read from `pg_catalog` in one snapshot."""

import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from msgspec import structs

from lakemark.model import limits
from lakemark.model.addresses import DATABASE, DRIVER, Address
from lakemark.model.column_types import common_name
from lakemark.model.errors import Invalid
from lakemark.model.source_tables import ForeignKey, PlainName, SourceColumn, SourceDatabase, SourceTable, TableKey
from lakemark.sources.connector import Advance, Connector, cause
from lakemark.sources.reading import limit_columns
from lakemark.sources.urls import Url, database_url, require_user

_BATCH = 500
_OPENING = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    # With no other schema on the path, definitions name each table in full.
    "SET LOCAL search_path = pg_catalog",
    f"SET LOCAL statement_timeout = '{limits.SOURCE_SILENCE_SECONDS}s'",
)
_OWN = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_SCHEMAS = f"SELECT n.nspname, obj_description(n.oid, 'pg_namespace') FROM pg_namespace n WHERE {_OWN}"
# The counts are the planner's, which take no lock. A table that was never analysed has none.
_TABLES = f"""
    SELECT n.nspname, c.relname,
        CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,
        c.oid::bigint, obj_description(c.oid, 'pg_class'),
        CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid::bigint END,
        CASE WHEN c.relkind <> 'v' AND c.reltuples >= 0 THEN c.reltuples::bigint END,
        CASE WHEN c.relkind IN ('r', 'm') AND c.reltuples >= 0 THEN current_setting('block_size')::bigint * (
            SELECT sum(s.relpages)::bigint FROM pg_class s WHERE s.oid IN (c.oid, c.reltoastrelid)) END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE {_OWN} AND c.relkind IN ('r', 'p', 'f', 'v', 'm')
"""
_TYPES = "SELECT oid, typname, typtype, typcategory, typbasetype, typnotnull FROM pg_type WHERE oid = ANY(%s::oid[])"
_COLUMNS = """
    SELECT attrelid::bigint, attname, format_type(atttypid, atttypmod), atttypid, attnotnull,
        col_description(attrelid, attnum), attnum
    FROM pg_attribute WHERE attrelid = ANY(%s::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum
"""
_KEYS = """
    SELECT conrelid::bigint, conname, conkey, confrelid::bigint, confkey FROM pg_constraint
    WHERE conrelid = ANY(%s::oid[]) AND contype IN ('p', 'f') ORDER BY conrelid, conname
"""


class Postgres(Connector):
    platform, title, schemes = "postgres", "PostgreSQL", ("postgresql", "postgres")
    can_sample = True
    extra, dialect, provider = "postgres", "postgres", "jdbc-postgresql"
    has_exact_names, holds_tables = True, False

    def parse(self, url: Url) -> Address:
        address = url.database(self.platform, 5432)
        # As for libpq, it asks for the strictest check. Any other value would name a file of the server's.
        if url.option("sslrootcert") == "system":
            return replace(address, tls="verify-full")
        del url.known["sslrootcert"]
        return address

    def validate(self, address: Address) -> None:
        require_user(address)
        if not address.database:
            raise Invalid("the name of the PostgreSQL database is missing")

    def url(self, address: Address) -> str:
        return database_url("jdbc:postgresql", address, sslmode="" if address.tls == "prefer" else address.tls)

    def properties(self, address: Address) -> dict[str, str]:
        return super().properties(address) | {DRIVER: "org.postgresql.Driver", DATABASE: address.database}

    def database(self, address: Address) -> str:
        return address.database

    def tables_meant(self, address: Address, schema: str, parts: tuple[str, ...]) -> list[TableKey | PlainName]:
        """A definition leaves out the schema only for PostgreSQL's own tables."""
        return super().tables_meant(address, "pg_catalog", parts)

    def connect(self, address: Address) -> Any:
        return connect(address)

    def check(self, address: Address) -> None:
        connect(address).close()

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        with closing(connect(address)) as connection:
            schemas, tables, roots = dict(sorted(connection.execute(_SCHEMAS))), {}, {}
            for schema, name, kind, id_, comment, root, rows, size in sorted(connection.execute(_TABLES)):
                tables[id_] = SourceTable(schema, name, kind, id=id_, comment=comment, rows=rows, size=size)
                roots[id_] = root
            ids, keys, columns = list(tables), [], 0
            for start in range(0, len(ids), _BATCH):
                advance(start / len(ids))
                batch = {id_: tables[id_] for id_ in ids[start : start + _BATCH]}
                _describe(connection, batch)
                columns += sum(len(table.columns) for table in batch.values())
                limit_columns(columns)
                keys += connection.execute(_KEYS, [list(batch)])
                views = [table for table in batch.values() if table.kind != "table"]
                for _ in _define(connection, address, views):
                    advance(start / len(ids))
        _add_keys(tables, keys)
        found = SourceDatabase(schemas, list(tables.values()))
        _join_partitions(found, {tables[id_].key: tables[root].key for id_, root in roots.items() if root in tables})
        return found


def connect(address: Address) -> Any:
    """In a read-only transaction."""
    import psycopg

    with _authorities(address) as authorities:
        connection = psycopg.connect(
            # libpq takes a list of addresses, with a name for each.
            host=",".join([address.host] * (len(address.pinned) or 1)),
            hostaddr=",".join(address.pinned) or None,
            port=address.port,
            dbname=address.database,
            user=address.user,
            # Each of these five keeps libpq from offering the host a credential of the server's own account.
            password=address.password,
            passfile=f"{os.devnull}/none",
            sslcertmode="disable",
            gssencmode="disable",
            require_auth="!gss,!sspi",
            sslmode=address.tls,
            sslrootcert=authorities,
            connect_timeout=limits.CONNECT_SECONDS,
            client_encoding="utf8",
            application_name="lakemark",
            prepare_threshold=None,
        )
    connection.execute("; ".join(_OPENING))
    return connection


@contextmanager
def _authorities(address: Address) -> Iterator[str | None]:
    """A file with the system's and libpq's own. Its `system` would mean those of the machine that built the wheel."""
    if address.tls != "verify-full":
        yield None
        return
    own = os.environ.get("PGSSLROOTCERT") or Path.home() / ".postgresql" / "root.crt"
    with NamedTemporaryFile(suffix=".pem") as bundle:
        for path in map(Path, filter(None, (ssl.get_default_verify_paths().cafile, own))):
            if os.access(path, os.R_OK):
                bundle.write(path.read_bytes() + b"\n")
        bundle.flush()
        yield bundle.name


def _describe(connection: Any, tables: Mapping[int, SourceTable]) -> None:
    rows, types = connection.execute(_COLUMNS, [list(tables)]).fetchall(), dict[int, list[Any]]()
    wanted = {row[3] for row in rows}
    # A domain stands on another type, which can be a domain too.
    while wanted:
        types |= {id_: rest for id_, *rest in connection.execute(_TYPES, [list(wanted)])}
        wanted = {base for _, _, _, base, _ in types.values() if base} - types.keys()
    for table, name, native, type_, is_required, comment, number in rows:
        spelling, (_, kind, category, base, refuses_null) = native, types[type_]
        while base:
            is_required |= refuses_null
            spelling, kind, category, base, refuses_null = types[base]
        common = "list" if category == "A" else "string" if kind == "e" else common_name(spelling)
        tables[table].columns.append(SourceColumn(name, native, common, not is_required, comment, number))
    for one in tables.values():
        one.is_described = True


def _define(connection: Any, address: Address, views: Sequence[SourceTable]) -> Iterator[None]:
    """Printing a view waits for whoever has locked its tables. After an error, each half is tried apart."""
    import psycopg

    if not views:
        return
    yield
    try:
        # Rolling back also gives up the locks.
        with connection.transaction(force_rollback=True):
            connection.execute(f"SET LOCAL lock_timeout = {round(limits.SOURCE_LOCK_SECONDS * 1000)}")
            sql = "SELECT id::bigint, pg_get_viewdef(id) FROM unnest(%s::oid[]) id"
            definitions = dict(connection.execute(sql, [[view.id for view in views]]).fetchall())
    except psycopg.Error as error:
        if connection.broken:
            raise
        if len(views) == 1:
            views[0].leave_out(cause(error, address))
        else:
            yield from _define(connection, address, views[: len(views) // 2])
            yield from _define(connection, address, views[len(views) // 2 :])
    else:
        for view in views:
            view.definition = definitions[view.id]


def _add_keys(tables: Mapping[int, SourceTable], keys: Sequence[Sequence[Any]]) -> None:
    def names(table: SourceTable, numbers: Sequence[int]) -> list[str]:
        by_number = {column.id: column.name for column in table.columns}
        return [by_number[number] for number in numbers]

    for id_, name, own, target_id, theirs in keys:
        table = tables[id_]
        if theirs is None:
            table.primary_key = names(table, own)
        elif target := tables.get(target_id):
            table.foreign_keys.append(ForeignKey(name, names(table, own), target.key, names(target, theirs)))


def _join_partitions(found: SourceDatabase, wholes: Mapping[TableKey, TableKey]) -> None:
    """Partitions come last, and their foreign keys are their table's.

    PostgreSQL repeats a key on each partition of the table that has it, and for each partition of the one it names.
    """
    by_key = {table.key: table for table in found.tables}
    for table in found.tables:
        table.whole = wholes.get(table.key)
    found.tables.sort(key=lambda table: table.whole is not None)
    for table in found.tables:
        holder, keys = by_key[table.whole or table.key], table.foreign_keys
        table.foreign_keys = []
        for key in sorted(keys, key=lambda key: key.target in wholes):
            is_repeat = holder is not table or key.target in wholes
            key.target = wholes.get(key.target, key.target)
            if holder is not table:
                key.name = "_".join([holder.name, *key.columns, "fkey"])
            if not (is_repeat and any(structs.replace(own, name=key.name) == key for own in holder.foreign_keys)):
                holder.foreign_keys.append(key)


CONNECTORS = [Postgres()]
