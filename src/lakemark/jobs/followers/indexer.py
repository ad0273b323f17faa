"""The follower that keeps the search index, and rebuilds it when asked or when it is lost."""

import logging
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor

from lakemark.catalog.search.index_state import IndexState
from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.followers.index_process import IndexProcess
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import Unavailable
from lakemark.search.embedded.index import TantivyIndex
from lakemark.search.engine import Engine, Index
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# An index commit costs the same for one change as for hundreds, so changes are gathered for this long
# unless a search is waiting.
_GATHER_SECONDS = 0.5
_FAILURES_BEFORE_REBUILD = 3
# So many changes waiting are a bulk write, which gets a second process until there has been none for a while.
_BULK_CHANGES, _BULK_SECONDS = 1000, 30.0
# Indexing this many takes about as long as that process needs to start.
_CHANGES_WHILE_STARTING = 1000


class Indexer(BackgroundLoop):
    name = "search-index"

    def __init__(self, store: Store, state: IndexState, engine: Engine) -> None:
        super().__init__(store)
        self._state = state
        self._engine = engine
        self._feed = Feed(store, state.documents, self.stopping)
        self._builder = ThreadPoolExecutor(1, thread_name_prefix="index-builder")
        self._building: Future[tuple[Index, int]] | None = None
        self._asked: list[Future[int]] = []
        self._must_open = True
        self._failures_in_a_row = 0
        self._behind = False
        self._process: IndexProcess | None = None
        self._last_bulk = self._process_failed = -math.inf

    def step(self) -> None:
        if self._must_open:
            self._open()
        if self._building is None:
            self._asked += self._state.take_rebuild_requests()
            if self._asked or self._state.current is None or self._state.damaged.is_set():
                self._state.damaged.clear()
                self._building = self._builder.submit(self._feed.build, self._engine)
        elif self._building.done():
            self._take_over()
        index = self._state.current
        if index is None:
            self.stopping.wait(0.02)
        elif self.store.head.wait(index.position.revision + 1, 0.02 if self._building else 0.2):
            if not self._behind:
                self._gather(index)
            self._state.hurry.clear()
            self._behind = not self._follow(index)
            self._state.progress.advance(index.position.revision)
            self._state.failing, self._failures_in_a_row = False, 0
        else:
            # An index that is open and has caught up is usable, with no write needed to prove it.
            self._state.failing = False
            if self._process and time.monotonic() > self._last_bulk + _BULK_SECONDS and not self._process.is_merging():
                self._end_process()

    def failed(self) -> None:
        """Start again from what is on disk, which drops a half-written stretch."""
        self._state.failing = self._must_open = True
        if self._process is not None:
            self._process_failed = time.monotonic()
        self._failures_in_a_row += 1
        if self._failures_in_a_row == _FAILURES_BEFORE_REBUILD:
            self._state.damaged.set()

    def stop(self) -> None:
        self.stopping.set()
        self._state.hurry.set()
        self._state.progress.release()
        super().stop()

    def finish(self) -> None:
        self._end_process()
        self._builder.shutdown()
        if self._building is not None and self._building.exception() is None:
            self._building.result()[0].close()
        if self._state.current is not None:
            self._state.current.close()
        for request in (*self._asked, *self._state.take_rebuild_requests()):
            request.set_exception(Unavailable("the server is shutting down"))

    def _is_bulk(self, index: Index) -> bool:
        return self.store.head.value - index.position.revision >= _BULK_CHANGES

    def _gather(self, index: Index) -> None:
        until = time.monotonic() + _GATHER_SECONDS
        while time.monotonic() < until and not self._is_bulk(index) and not self._state.hurry.wait(0.02):
            pass

    def _follow(self, index: Index) -> bool:
        if self._is_bulk(index):
            self._last_bulk = time.monotonic()
            if self._process is None and self._last_bulk > self._process_failed + _BULK_SECONDS:
                self._process = IndexProcess(self.store)
        if self._process is None:
            return self._feed.follow(index)
        if self._process.is_starting:
            return self._feed.follow(index, _CHANGES_WHILE_STARTING)
        assert isinstance(index, TantivyIndex)
        self._process.follow(index)
        return index.position.revision >= self.store.head.value

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def _open(self) -> None:
        self._end_process()
        if self._state.current is not None:
            self._state.current.close()
        index = self._engine.open()
        if index is not None and not self._feed.made(index):
            log.warning("the search index was built from another log")
            index = None
        self._state.use(index)
        self._must_open = False

    def _take_over(self) -> None:
        assert self._building is not None
        building, asked, self._building, self._asked = self._building, self._asked, None, []
        try:
            index, count = building.result()
            # Searches have seen the old index's revision, so the new one must not be behind it.
            self._feed.catch_up(index)
            self._end_process()
            old = self._state.current
            self._state.use(index)
            if old is not None:
                old.close()
            self._engine.publish(index)
        except Exception as error:
            for request in asked:
                request.set_exception(error)
            raise
        for request in asked:
            request.set_result(count)
