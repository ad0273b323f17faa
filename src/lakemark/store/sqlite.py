"""The default database: one file, in WAL mode, synced at every commit."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

from lakemark.model import codec
from lakemark.model.errors import SetupError, Unavailable
from lakemark.store.database import Connection, Damaged, Database, Locks, LoopReader, Row, T
from lakemark.store.file_locks import FileLocks, holder_of
from lakemark.store.tables import SqlTable

_OLDEST = (3, 35)
# Rows to an INSERT. Python gives up the GIL for every row of an `executemany`, and waits to get it back
# whenever another thread is busy; a few sizes of multi-row statement avoid that and stay prepared.
_INSERT_SIZES = (512, 64, 8, 1)
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    "case_sensitive_like = ON",
    # What a purge blanks must not stay behind in free space.
    "secure_delete = ON",
    "wal_autocheckpoint = 8000",
    f"journal_size_limit = {64 * 1024 * 1024}",
)
_PARAMETER = re.compile(r"\?(?:list|pairs)?")
_SPELLINGS = {
    "?": "?",
    "?list": "(SELECT value FROM json_each(?))",
    "?pairs": "(SELECT json_extract(value, '$[0]') AS id, json_extract(value, '$[1]') AS text FROM json_each(?))",
}


@lru_cache(maxsize=1024)
def _translate(sql: str, lists_of_one: tuple[int, ...]) -> str:
    """`lists_of_one` are the positions of the parameters that are bound as a plain value, in place of a list.

    SQLite makes a temporary table for a list, which costs more than reading one row.
    """
    positions = count()
    return _PARAMETER.sub(lambda found: "(?)" if next(positions) in lists_of_one else _SPELLINGS[found[0]], sql)


def our_error(error: sqlite3.DatabaseError) -> Exception:
    """A disk that is full, read-only or failing is an outage, and so is a corrupt file."""
    if isinstance(error, sqlite3.OperationalError):
        return Unavailable(f"the database failed: {error}")
    # The subclasses are for faults of a statement.
    return Damaged(f"the database cannot be read: {error}") if type(error) is sqlite3.DatabaseError else error


class SqliteConnection(Connection):
    def __init__(self, address: str) -> None:
        self._address = address
        self._inserts: dict[tuple[str, tuple[str, ...], int, bool], str] = {}
        self._writes = self._was_read_only = False
        self._db = self._open()

    def rows(self, sql: str, *params: Any) -> list[Row]:
        if "?list" not in sql and "?pairs" not in sql:
            return self._run(sql, params)
        values = list(params)
        lists_of_one: tuple[int, ...] = ()
        for at, given in enumerate(params):
            if type(given) is list:
                if len(given) == 1 and type(given[0]) in (int, str):
                    values[at] = given[0]
                    lists_of_one += (at,)
                else:
                    values[at] = codec.encode(given).decode()
        return self._run(_translate(sql, lists_of_one), values)

    def many(self, columns: str, source: str, *params: Any) -> Sequence[Sequence[Any]]:
        # One row of JSON, as Python gives up the GIL for every row that it fetches.
        sql = f"SELECT json_group_array(json_array({columns})) FROM {source}"
        found: list[list[Any]] = codec.decode(self.value(sql, *params))
        return found

    def stream(self, sql: str) -> Iterator[Row]:
        try:
            # Not `yield from` the cursor, which would close it when the connection may be closed already.
            yield from iter(self._db.execute(sql).fetchone, None)
        except sqlite3.DatabaseError as error:
            raise our_error(error) from None

    def insert(self, table: SqlTable, rows: Sequence[Row], replace: bool = False) -> None:
        done = 0
        for size in _INSERT_SIZES:
            while len(rows) - done >= size:
                self._run(self._insert(table, size, replace), list(chain.from_iterable(rows[done : done + size])))
                done += size

    def begin(self, write: bool) -> None:
        if self._was_read_only:
            # A file that could not be written when it was opened stays open for reading only.
            try:
                reopened = self._open()
            except sqlite3.DatabaseError as error:
                raise our_error(error) from None
            self._db.close()
            self._db, self._writes, self._was_read_only = reopened, False, False
        if write and not self._writes:
            self._writes = True
            self.keep_more_pages()
        self._run("BEGIN IMMEDIATE" if write else "BEGIN", ())

    def keep_more_pages(self) -> None:
        self._run("PRAGMA cache_size = -65536", ())

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self._address, uri=True, timeout=30, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        return db

    def _insert(self, table: SqlTable, size: int, replace: bool) -> str:
        key = (table.name, tuple(table.columns), size, replace)
        if key not in self._inserts:
            values = ",".join([f"({','.join('?' * len(table.columns))})"] * size)
            # OR FAIL spares SQLite a statement journal; any failure rolls the whole transaction back.
            sql = f"INSERT OR FAIL INTO {table.name} ({', '.join(table.columns)}) VALUES {values}"
            self._inserts[key] = sql + table.on_conflict() if replace else sql
        return self._inserts[key]

    def _run(self, sql: str, params: Sequence[Any]) -> list[Row]:
        try:
            return self._db.execute(sql, params).fetchall()
        except sqlite3.DatabaseError as error:
            # Not after SQLITE_READONLY_DBMOVED and the like, where opening again could make an empty catalog.
            self._was_read_only = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY
            raise our_error(error) from None


class _InProcess(LoopReader):
    def __init__(self, db: Connection, memo: dict[Any, Any]) -> None:
        self._db, db.memo, db.is_on_loop = db, memo, True
        db.keep_more_pages()

    async def read(self, read: Callable[[Connection], T], is_one_statement: bool) -> T:
        if is_one_statement:
            return read(self._db)
        with self._db.transaction():
            return read(self._db)

    def close(self) -> None:
        self._db.close()


class Sqlite(Database):
    fault = sqlite3.Error

    def __init__(self, path: Path, frozen: bool = False) -> None:
        """A `frozen` file is read without locks, and nothing is made beside it."""
        if sqlite3.sqlite_version_info < _OLDEST:
            raise SetupError(f"this Python has SQLite {sqlite3.sqlite_version}; Lakemark needs 3.35 or later")
        self.path = path
        self.address = path.absolute().as_uri() + ("?immutable=1" if frozen else "")
        self._leaders = path.with_name(f"{path.name}-leaders")

    def connect(self) -> Connection:
        try:
            return SqliteConnection(self.address)
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"cannot open {self.path}: {error}") from error

    def loop_reader(self, memo: dict[Any, Any]) -> LoopReader:
        return _InProcess(self.connect(), memo)

    def locks(self, holder: str) -> Locks:
        return FileLocks(self._leaders, holder)

    def lock_holder(self, connection: Connection, name: str) -> str | None:
        return holder_of(self._leaders / name)

    def format_version(self, connection: Connection) -> str | None:
        if not connection.value("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
            return None
        version: str | None = connection.value("SELECT version_num FROM alembic_version")
        return version
