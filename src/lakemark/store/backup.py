"""Reading a whole database at one moment, and filling an empty one. Neither knows the catalog's tables by name."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lakemark import __version__
from lakemark.model.dumps import Dump, Summary, TableDump
from lakemark.model.errors import Conflict, Invalid, SetupError, Unavailable, clip
from lakemark.store import log, secrets
from lakemark.store.database import Connection, Database, Row
from lakemark.store.layout import Layout, layouts_of
from lakemark.store.migrate import FORMATS, upgrade
from lakemark.store.sqlite import Sqlite
from lakemark.store.tables import SqlTable

_BATCH_ROWS, _BATCH_BYTES = 4096, 16 * 1024 * 1024


def format_of(database: Database) -> str:
    """Of a catalog that must exist. It is not migrated: an older server may be using it."""
    found = None
    if not isinstance(database, Sqlite) or database.path.exists():
        with closing(database.connect()) as db:
            found = database.format_version(db)
    if found is None:
        where = f"at {database.path}" if isinstance(database, Sqlite) else "in that database"
        raise SetupError(f"there is no catalog {where}; give the --data and --database that `serve` has")
    return _known(found)


def _known(format_: str) -> str:
    if format_ not in FORMATS:
        raise Invalid(
            f"the data has format {clip(format_)}, and Lakemark {__version__} knows formats up to {FORMATS[-1]}. "
            "A newer Lakemark wrote it: upgrade Lakemark"
        )
    return format_


@contextmanager
def _connected(database: Database) -> Iterator[Connection]:
    try:
        with closing(database.connect()) as db:
            yield db
    except database.fault as error:
        raise Unavailable(f"the database failed: {error}") from None


@contextmanager
def dumping(database: Database) -> Iterator[Dump]:
    """Everything as of one moment. Writers carry on meanwhile."""
    format_ = format_of(database)
    layouts = layouts_of(format_)
    with _connected(database) as db, db.transaction():
        summary = Summary(format_, log.head(db), sorted(secrets.key_ids(db)) if "secrets" in layouts else [])
        yield Dump(summary, (_dump(database, db, layout) for layout in layouts.values()))


def _dump(database: Database, db: Connection, layout: Layout) -> TableDump:
    order = f" ORDER BY {_quoted(layout.key)}" if layout.key else ""
    rows = db.stream(f"SELECT {_quoted(layout.columns)} FROM {layout.name}{order}")
    # SQLite keeps booleans as numbers.
    if flags := {at for at, type_ in enumerate(layout.columns.values()) if type_ == "boolean"}:
        rows = (tuple(bool(c) if at in flags and c is not None else c for at, c in enumerate(row)) for row in rows)
    counter = None
    if layout.never_reuses_ids and isinstance(database, Sqlite):
        counter = db.value("SELECT seq FROM sqlite_sequence WHERE name = ?", layout.name) or 0
    elif layout.never_reuses_ids:
        counter = db.value("SELECT pg_sequence_last_value(pg_get_serial_sequence(?, ?))", layout.name, *layout.key) or 0
    return TableDump(layout.name, layout.columns, counter, rows)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def load(database: Database, dump: Dump) -> int:
    """Fill an empty database in one transaction, and leave it in the dump's format. Gives the number of rows."""
    format_ = _known(dump.summary.schema)
    _make_ready(database, format_)
    waiting, count = dict(layouts_of(format_)), 0
    with _connected(database) as db, db.transaction(write=True):
        _require_empty(db, format_)
        for table in dump.tables:
            layout = waiting.pop(table.name, None)
            if layout is None or layout.columns != table.columns:
                raise Invalid(f'the table "{clip(table.name)}" is repeated, or not as format {format_} has it')
            try:
                count += _fill(database, db, layout, table)
            except database.fault as error:
                # PostgreSQL's further lines quote the row.
                raise Invalid(f"a row of {table.name} cannot be stored: {str(error).splitlines()[0]}") from None
        if waiting:
            raise Invalid(f"these tables are missing: {', '.join(waiting)}")
    return count


def _make_ready(database: Database, format_: str) -> None:
    with _connected(database) as db, db.transaction(write=True):
        if (found := database.format_version(db)) is not None:
            _require_empty(db, _known(found))
            # Migrations run only forwards.
            for name in (*layouts_of(found), "alembic_version") if found > format_ else ():
                db.rows(f"DROP TABLE {name}")
    upgrade(database, format_)


def _require_empty(db: Connection, format_: str) -> None:
    for layout in layouts_of(format_).values():
        if db.rows(f"SELECT 1 FROM {layout.name} LIMIT 1 OFFSET ?", layout.seeded):
            raise Conflict("there is a catalog here already, and it is left alone; give a new --data or --database")


def _fill(database: Database, db: Connection, layout: Layout, dump: TableDump) -> int:
    embedded, types = isinstance(database, Sqlite), dict.fromkeys(dump.columns, "")
    if not embedded:
        sql = "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = ?::regclass"
        types = dict(db.rows(sql, layout.name))
    table, count = SqlTable(layout.name, {f'"{name}"': types[name] for name in dump.columns}), 0
    db.rows(f"DELETE FROM {layout.name}")
    for batch in _batches(dump.rows):
        db.insert(table, batch)
        count += len(batch)
    if len(layout.key) == 1 and layout.columns[layout.key[0]] == "integer":
        highest = max(dump.counter or 0, db.value(f"SELECT max({_quoted(layout.key)}) FROM {layout.name}") or 0)
        if highest and not embedded:
            # It does nothing for a column that has no sequence.
            db.rows("SELECT setval(pg_get_serial_sequence(?, ?), ?)", layout.name, *layout.key, highest)
        elif highest and layout.never_reuses_ids:
            db.rows("DELETE FROM sqlite_sequence WHERE name = ?", layout.name)
            db.rows("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", layout.name, highest)
    return count


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum([len(cell) for cell in row if type(cell) is bytes])
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def copy_to_file(database: Database, path: Path) -> Summary:
    """A SQLite file of everything as of one moment, whichever database that comes from."""
    copy = Sqlite(path)
    if isinstance(database, Sqlite):
        format_of(database)
        with _connected(database) as db:
            db.rows("VACUUM INTO ?", str(path))
    else:
        with dumping(database) as dump:
            load(copy, dump)
    # Connecting also puts the file in WAL mode, so that reading it later does not change its checksum.
    with dumping(copy) as dump:
        return dump.summary


def fill_from_file(database: Database, path: Path) -> None:
    """The reverse of `copy_to_file`. The file is only read, and may be on a read-only disk."""
    source = Sqlite(path, frozen=True)
    if not isinstance(database, Sqlite):
        with dumping(source) as dump:
            load(database, dump)
        return
    _make_ready(database, format_of(source))
    try:
        with closing(sqlite3.connect(source.address, uri=True)) as old, closing(sqlite3.connect(database.path)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        raise Unavailable(f"cannot write {database.path}: {error}") from None
