"""Opening a catalog with its background jobs, and closing it again."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.ingestion.crawl.connections import Connections
from lakemark.catalog.search.index_state import IndexState
from lakemark.catalog.secrets.keys import KeySource
from lakemark.jobs.followers.indexer import Indexer
from lakemark.jobs.followers.message_courier import MessageCourier
from lakemark.jobs.followers.notifier import Notifier
from lakemark.jobs.followers.search_probe import SearchProbe
from lakemark.jobs.followers.shared_index import IndexWatcher, SharedIndexer
from lakemark.jobs.followers.webhooks import webhook_jobs
from lakemark.jobs.freshness import FreshnessJudge
from lakemark.jobs.housekeeping import HeadWatcher, KeyWatcher, Sweeper
from lakemark.jobs.kafka import kafka_jobs
from lakemark.jobs.retention import Retention
from lakemark.jobs.runner import BackgroundLoop
from lakemark.jobs.tasks.queue import task_loops
from lakemark.model.errors import KeyUnavailable, SetupError
from lakemark.model.registry import Registry
from lakemark.search.documents import Documents
from lakemark.search.embedded import TantivyEngine
from lakemark.search.opensearch import open_engine
from lakemark.server.authentication import login_mode, open_logins
from lakemark.server.settings import Settings
from lakemark.store.migrate import open_database
from lakemark.store.store import Store


@dataclass
class Services:
    store: Store
    catalog: Catalog
    jobs: list[BackgroundLoop]
    settings: Settings


@contextmanager
def open_services(settings: Settings, owns_index: bool = True) -> Iterator[Services]:
    if not (settings.lead or settings.search):
        raise SetupError("--no-lead needs --search: a worker can run loads and crawls only with a shared index")
    with ExitStack() as stack:
        try:
            registry, keys = read_registry(settings), key_source(settings)
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            if owns_index:
                stack.enter_context(locked(settings.data))
        except OSError as error:
            raise SetupError(f"cannot use {error.filename}: {error.strerror}") from None
        except KeyUnavailable as error:
            raise SetupError(str(error)) from None
        store = Store(open_database(settings.data, settings.database), registry)
        stack.callback(store.close)
        documents = Documents(registry)
        index = IndexState(store, documents, settings.search_wait)
        jobs: list[BackgroundLoop] = [
            Sweeper(store),
            HeadWatcher(store),
            KeyWatcher(store, keys),
            FreshnessJudge(store),
        ]
        logins = open_logins(store, settings)
        connections = Connections(settings.crawl_folders, settings.crawl_allow)
        uploads, mode = settings.data / "uploads", login_mode(logins) if owns_index else None
        catalog = Catalog(store, index, keys, uploads, settings.webhook_allow, logins, connections, mode)
        jobs += [Notifier(store, catalog.channels), MessageCourier(store, catalog.channels)]
        jobs += webhook_jobs(store, catalog)
        if settings.retention:
            jobs.append(Retention(store, settings.retention))
        if settings.kafka:
            jobs += kafka_jobs(store, catalog, settings.kafka, _kafka_options(settings))
        if settings.search:
            shared = open_engine(settings.search, documents.fields, documents.signature)
            stack.callback(shared.close)
            jobs += [
                SharedIndexer(store, documents, shared),
                IndexWatcher(store, index, shared),
                SearchProbe(store, index),
            ]
        elif owns_index:
            engine = TantivyEngine(settings.data / "index", documents.fields, documents.signature)
            jobs.append(Indexer(store, index, engine))
        # A load succeeds only once it is indexed, so it needs an index to watch.
        if owns_index or settings.search:
            jobs += task_loops(store, catalog)
        for job in jobs:
            if settings.lead or not job.exclusive:
                job.start()
            stack.callback(job.stop)
        yield Services(store, catalog, jobs, settings)


def read_registry(settings: Settings) -> Registry:
    return Registry({str(path): path.read_bytes() for path in settings.registry})


def key_source(settings: Settings) -> KeySource:
    return KeySource(settings.key_file or settings.data / "secret.key", settings.secret_key)


def _kafka_options(settings: Settings) -> dict[str, str]:
    if not all("=" in option for option in settings.kafka_options):
        raise SetupError("each --kafka-option must be name=value")
    return dict(option.split("=", 1) for option in settings.kafka_options)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The index allows one writing process. The system drops the lock when that process ends, however it ends."""
    with (folder / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another Lakemark server is using {folder}; stop it, or give another --data") from None
        yield
