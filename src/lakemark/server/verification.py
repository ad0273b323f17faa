"""Checking a catalog where it lies, whether or not it is being served. Nothing is changed."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from lakemark.jobs.followers.index_check import check_index
from lakemark.jobs.followers.index_feed import Feed
from lakemark.model.errors import SetupError, Unavailable
from lakemark.model.findings import Report
from lakemark.search.documents import Documents
from lakemark.search.embedded import TantivyEngine
from lakemark.search.engine import EngineFailure, Index, IndexFailure
from lakemark.search.opensearch import open_engine
from lakemark.server.backups import key_warning
from lakemark.server.services import read_registry
from lakemark.server.settings import Settings
from lakemark.store import secrets
from lakemark.store.backup import format_of
from lakemark.store.checks import check_store
from lakemark.store.database import Connection, Damaged, Database
from lakemark.store.migrate import FORMATS, database_at
from lakemark.store.sqlite import Sqlite
from lakemark.store.store import Store


def verify(settings: Settings) -> Report:
    report, database = Report(), database_at(settings.data, settings.database)
    try:
        _verify(settings, database, report)
    except database.fault as error:
        report.add("file", f"the database cannot be read: {error}")
    except Unavailable as error:
        # A server that is down says nothing about its data, but a file that will not open does.
        if isinstance(error, EngineFailure) or not (isinstance(database, Sqlite) or isinstance(error, Damaged)):
            raise
        report.add("file", str(error))
    except OSError as error:
        raise SetupError(f"cannot use {error.filename}: {error.strerror}") from None
    return report


def _verify(settings: Settings, database: Database, report: Report) -> None:
    if (found := format_of(database)) != FORMATS[-1]:
        raise SetupError(f"the catalog has the older format {found}; `lakemark serve` brings it up to date")
    documents = Documents(read_registry(settings))

    def check(db: Connection) -> None:
        check_store(database, db, documents.registry, report)
        if report.faults:
            report.notes.append("The index was not checked, as what it is built from is damaged.")
            return
        if index is not None:
            try:
                check_index(db, Feed(store, documents, threading.Event()), index, report)
            except IndexFailure as error:
                report.add("index", str(error))
        elif published:
            report.add("index", "its files cannot be read")
        else:
            report.notes.append("There is no search index for this version and registry; `serve` builds one.")
        if warning := key_warning(settings, sorted(secrets.key_ids(db))):
            report.notes.append(warning)

    with _still_index(settings, documents) as (published, index), closing(Store(database, documents.registry)) as store:
        store.snapshot(check)


@contextmanager
def _still_index(settings: Settings, documents: Documents) -> Iterator[tuple[str | None, Index | None]]:
    """An index that later writes do not change, and the name of an embedded one, even if that cannot be opened."""
    if settings.search is None:
        yield _open_index(TantivyEngine(settings.data / "index", documents.fields, documents.signature))
        return
    with (
        closing(open_engine(settings.search, documents.fields, documents.signature)) as engine,
        engine.frozen() as index,
    ):
        yield None, index


def _open_index(engine: TantivyEngine) -> tuple[str | None, Index | None]:
    """A server that ends a rebuild at this moment takes away the generation that is being opened."""
    while True:
        published, index = engine.published(), engine.open()
        if published == engine.published():
            return published, index
