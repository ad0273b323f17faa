"""PostgreSQL, for catalogs that several processes share."""

import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg

from lakemark.model import codec
from lakemark.model.errors import Unavailable
from lakemark.store.database import Connection, Database, Locks, LoopReader, Row
from lakemark.store.postgres_server import PostgresServer, as_our_errors
from lakemark.store.tables import SqlTable

# Writers take this advisory lock before they read the newest revision and hold it until they commit.
# That, and not a sequence, is what makes revisions gapless and visible in order.
WRITE_LOCK = 0x4C414B454D41524B
# The first half of the key of each leader's advisory lock; the second comes from the job's name.
_LEADERS = 0x4C414B45
# A leader that is frozen or cut off loses its locks after this long.
SILENCE_SECONDS = 15
_CURSORS = count()
# Every statement is a chain of lookups by key, written in the order to follow. The planner's own choice,
# made while the tables were small or not yet analysed, turns into scans as they grow.
_SESSION = (
    "SET jit = off; SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    " SET enable_material = off; SET join_collapse_limit = 1; SET synchronous_commit = on;"
    # A machine that vanishes closes no connection, and would keep the write lock for hours.
    " SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5;"
    " SET tcp_user_timeout = 15000"
)
# A standby, or a primary that was told to take no writes. Asked in SQL, as a pooler reports old parameters.
_IS_READ_ONLY = "SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean"
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_IS_READ_ONLY}"
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_IS_READ_ONLY}, pg_advisory_xact_lock({WRITE_LOCK})"
_READ_ONLY = "the database is read-only, as a standby is, or the old primary after a fail-over"
# For how long reads stay with a read-only server before they see whether the URL now leads to another.
_READ_ONLY_SECONDS = 1.0


def for_psycopg(sql: str, params: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    statement, pairs_at = _translate(sql)
    if pairs_at is None:
        return statement, params
    return statement, [codec.encode(p).decode() if at == pairs_at else p for at, p in enumerate(params)]


@lru_cache(maxsize=512)
def _translate(sql: str) -> tuple[str, int | None]:
    """The statement for psycopg, and the position of its `?pairs` parameter."""
    pairs_at = sql[: sql.index("?pairs")].count("?") if "?pairs" in sql else None
    pairs = "(SELECT (value->>0)::bigint AS id, value->>1 AS text FROM json_array_elements(?::json))"
    return sql.replace("IN ?list", "= ANY(?)").replace("?pairs", pairs).replace("?", "%s"), pairs_at


class PostgresConnection(Connection):
    def __init__(self, server: PostgresServer) -> None:
        self._server = server
        self._db = self._open()
        self._stays_until = 0.0

    def rows(self, sql: str, *params: Any) -> list[Row]:
        with as_our_errors():
            cursor = self._db.execute(*for_psycopg(sql, params), binary=True)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def stream(self, sql: str) -> Iterator[Row]:
        with as_our_errors(), self._db.cursor(f"stream_{next(_CURSORS)}", binary=True) as cursor:
            cursor.itersize = 250
            yield from cursor.execute(sql)

    def insert(self, table: SqlTable, rows: Sequence[Row], replace: bool = False) -> None:
        if not rows:
            return
        columns = ", ".join(table.columns)
        with as_our_errors():
            if replace:
                arrays = ", ".join(f"%b::{type_}[]" for type_ in table.columns.values())
                sql = f"INSERT INTO {table.name} ({columns}) SELECT * FROM unnest({arrays}){table.on_conflict()}"
                self._db.execute(sql, [list(column) for column in zip(*rows, strict=True)])
                return
            with self._db.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(list(table.columns.values()))
                for row in rows:
                    copy.write_row(row)

    def begin(self, write: bool) -> None:
        # Nothing has happened yet, so a connection that was lost, or left behind by a fail-over, can be replaced.
        with suppress(Unavailable):
            if self._begin(write) or (not write and time.monotonic() < self._stays_until):
                return
        self._db.close()
        self._server.moves += 1
        self._db = self._open()
        if not self._begin(write):
            self._stays_until = time.monotonic() + _READ_ONLY_SECONDS
            if write:
                raise Unavailable(_READ_ONLY)

    def rollback(self) -> None:
        with suppress(psycopg.Error):
            self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _begin(self, write: bool) -> bool:
        """Says whether the server takes writes."""
        with as_our_errors():
            cursor = self._db.execute(_BEGIN_WRITE if write else _BEGIN_READ, prepare=False)
            cursor.nextset()
            return not cursor.fetchall()[0][0]

    def _connect(self) -> "psycopg.Connection[Row]":
        return self._server.connect()

    def _open(self) -> "psycopg.Connection[Row]":
        db = self._connect()
        with as_our_errors():
            db.execute(_SESSION, prepare=False)
        return db


def _lock_key(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1


class SessionLocks(Locks):
    """On a connection of their own, which opens no transaction and so is never silently replaced."""

    def __init__(self, server: PostgresServer, holder: str) -> None:
        self._db = PostgresConnection(server)
        sql = "SELECT set_config('application_name', ?, false), set_config('idle_session_timeout', ?, false)"
        self._db.rows(sql, holder, f"{SILENCE_SECONDS}s")

    def take(self, name: str) -> bool:
        self.keep_alive()
        return bool(self._db.value("SELECT pg_try_advisory_lock(?::int, ?::int)", _LEADERS, _lock_key(name)))

    def release(self, name: str) -> None:
        self._db.rows("SELECT pg_advisory_unlock(?::int, ?::int)", _LEADERS, _lock_key(name))

    def keep_alive(self) -> None:
        # A lock on a server that is no longer the primary excludes nobody.
        if self._db.value(_IS_READ_ONLY):
            raise Unavailable(_READ_ONLY)

    def close(self) -> None:
        self._db.close()


class Postgres(Database):
    fault = psycopg.Error

    def __init__(self, url: str) -> None:
        self.server = PostgresServer(url)
        self._is_checked = False

    def connect(self) -> Connection:
        if not self._is_checked:
            # Before any SET, which such a pooler would pass on to its other clients.
            self.server.require_own_sessions()
            self._is_checked = True
        return PostgresConnection(self.server)

    def loop_reader(self, memo: dict[Any, Any]) -> LoopReader:
        from lakemark.store.postgres_loop import LoopPool

        return LoopPool(self.server, memo)

    def locks(self, holder: str) -> Locks:
        return SessionLocks(self.server, holder)

    def lock_holder(self, connection: Connection, name: str) -> str | None:
        holder: str | None = connection.value(
            "SELECT a.application_name FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid"
            " WHERE l.locktype = 'advisory' AND l.granted AND l.classid::bigint = ? AND l.objid::bigint = ?"
            " AND l.objsubid = 2 AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            *(_LEADERS, _lock_key(name)),
        )
        return holder

    def format_version(self, connection: Connection) -> str | None:
        if not connection.value("SELECT to_regclass('alembic_version') IS NOT NULL"):
            return None
        version: str | None = connection.value("SELECT version_num FROM alembic_version")
        return version
