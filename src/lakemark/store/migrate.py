"""Opening a database and bringing it to this version's format."""

from contextlib import closing
from functools import partial
from pathlib import Path

from lakemark import __version__
from lakemark.model.errors import SetupError, Unavailable
from lakemark.store import check_results
from lakemark.store.database import Database
from lakemark.store.sqlite import Sqlite

_MIGRATIONS = Path(__file__).parent / "migrations"
# A migration's file name begins with its revision id, which is the number of the format that it makes.
FORMATS = sorted(path.name[1:5] for path in (_MIGRATIONS / "versions").glob("v*.py"))


def open_database(data: Path, url: str | None) -> Database:
    database = database_at(data, url)
    try:
        with closing(database.connect()) as connection:
            found = database.format_version(connection)
    except Unavailable as error:
        raise SetupError(str(error)) from None
    if found is not None and found not in FORMATS:
        raise SetupError(
            f"the catalog's data has format {found}, and Lakemark {__version__} knows formats up to "
            f"{FORMATS[-1]}. A newer Lakemark wrote it: upgrade Lakemark. Nothing was changed."
        )
    if found != FORMATS[-1]:
        upgrade(database)
    with closing(database.connect()) as connection:
        check_results.fill_pending(connection)
    return database


def upgrade(database: Database, to: str = "head") -> None:
    """Run the missing migrations in one transaction."""
    # Imported here: they would add a third to the time and memory of every ordinary start.
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import URL, NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    if isinstance(database, Sqlite):
        engine = create_engine(URL.create("sqlite", database=str(database.path)), poolclass=NullPool)
        begin = "BEGIN IMMEDIATE"
    else:
        from lakemark.store.postgres import WRITE_LOCK, Postgres

        assert isinstance(database, Postgres)
        connect = partial(database.server.connect, autocommit=False)
        engine = create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool)
        begin = f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"
    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(begin)
            config.attributes["connection"] = connection
            command.upgrade(config, to)
    except DBAPIError as error:
        raise SetupError(f"cannot set up the database: {error.orig}") from None


def database_at(data: Path, url: str | None) -> Database:
    if url is None:
        return Sqlite(data / "catalog.db")
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        return Sqlite(Path(rest[1:]))
    if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise SetupError("the database URL must be postgresql://... or sqlite:///FILE")
    try:
        from lakemark.store.postgres import Postgres
    except ImportError:
        raise SetupError("PostgreSQL needs Lakemark's postgres extra: pip install '.[postgres]'") from None
    return Postgres(url)
