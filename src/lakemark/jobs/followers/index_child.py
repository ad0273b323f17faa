"""The program that `IndexProcess` runs. Requests come on standard input, and messages go to standard output."""

import logging
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from logging.handlers import QueueHandler
from pathlib import Path
from typing import Any

from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.memory import limit_arenas, tune_collector
from lakemark.model.errors import LakemarkError
from lakemark.model.registry import Registry
from lakemark.search.documents import Documents
from lakemark.search.embedded.index import TantivyIndex
from lakemark.search.engine import Position, Revised
from lakemark.store.database import Database
from lakemark.store.store import Store

_DOCUMENTS_AHEAD = 20_000
_telling = threading.Lock()


def _tell(kind: str, content: object) -> None:
    with _telling:
        pickle.dump((kind, content), sys.stdout.buffer)
        sys.stdout.buffer.flush()


@contextmanager
def _ending_on_failure() -> Iterator[None]:
    """The server starts again from what is on disk."""
    try:
        yield
    except Exception as error:
        _tell("failed", str(error) if isinstance(error, LakemarkError) else f"the indexing process failed: {error!r}")
        os._exit(1)


class _ToServer(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        _tell("logged", record)


class _Pipeline:
    """Commits on another thread. A commit is half of Tantivy's work, and the next documents are built meanwhile."""

    def __init__(self, index: TantivyIndex) -> None:
        self.position = index.position
        self._index = index
        self._committer = ThreadPoolExecutor(1)
        self._committing: Future[None] = self._committer.submit(lambda: None)
        self._waiting: list[tuple[Revised, bool]] = []

    def write(self, revised: Revised, replace: bool) -> None:
        self._waiting.append((revised, replace))
        if self._committing.done() or sum(len(one.documents) for one, _ in self._waiting) > _DOCUMENTS_AHEAD:
            self._flush()

    def commit(self, position: Position) -> None:
        self._flush()
        self.position, self._committing = position, self._committer.submit(self._commit, position)

    def close(self) -> None:
        self._committer.shutdown()
        self._index.close()

    def _flush(self) -> None:
        self._committing.result()
        while self._waiting:
            self._index.write(*self._waiting.pop(0))

    def _commit(self, position: Position) -> None:
        with _ending_on_failure():
            self._index.commit(position)
        _tell("committed", position)


class _Child:
    """Each public method is a request."""

    def __init__(self) -> None:
        self._index: _Pipeline | None = None

    def open(self, database: Database, extensions: dict[str, bytes], log_level: int) -> None:
        logging.basicConfig(handlers=[_ToServer(queue.Queue())], format="%(message)s", level=log_level)
        self._documents = Documents(Registry(extensions))
        self._feed = Feed(Store(database, self._documents.registry), self._documents, threading.Event())
        tune_collector()
        _tell("reply", None)

    def follow(self, folder: Path, position: Position) -> None:
        """Goes on to a second stretch if there is one, so that there is work during the commit."""
        self._index = self._index or _Pipeline(TantivyIndex(folder, self._documents.fields, position))
        if self._index.position == position:
            self._feed.follow(self._index)
        self._feed.follow(self._index)

    def is_merging(self) -> None:
        """Tantivy does not say, but nothing else uses the processor between requests."""
        before = time.process_time()
        time.sleep(0.1)
        _tell("reply", time.process_time() - before > 0.01)

    def close(self) -> None:
        if self._index is not None:
            self._index.close()
        _tell("reply", None)


def _listen(requests: "queue.SimpleQueue[tuple[Any, ...]]") -> None:
    """Ends the process as soon as the server has gone, so that the next server can write to the index."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    limit_arenas()
    child, requests = _Child(), queue.SimpleQueue[tuple[Any, ...]]()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    with _ending_on_failure():
        while True:
            name, *arguments = requests.get()
            getattr(child, name)(*arguments)


if __name__ == "__main__":
    main()
