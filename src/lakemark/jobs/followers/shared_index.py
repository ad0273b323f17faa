"""An index that processes share: one of them writes it, and each watches how far it has come."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from lakemark.catalog.search.index_state import IndexState
from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.followers.indexer import Indexer
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.search.clauses import EVERYTHING, Plan
from lakemark.search.documents import Documents
from lakemark.search.engine import EngineFailure, Index, Rebuild, SharedEngine
from lakemark.store import log as change_log
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# How often an idle process asks the engine for news.
_IDLE_SECONDS = 1.0
_REBUILDING_SECONDS = 0.1
# While it waits for something, it looks again after a tenth of the time that it has waited, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.004, 0.2
_SECONDS_BETWEEN_FAILED_BUILDS = 5.0


def _pause_since(moment: float) -> float:
    return min(max((time.monotonic() - moment) / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)


class SharedIndexer(BackgroundLoop):
    name = Indexer.name
    exclusive = True

    def __init__(self, store: Store, documents: Documents, engine: SharedEngine) -> None:
        super().__init__(store)
        self._engine = engine
        self._feed = Feed(store, documents, self.interrupted)
        self._builder = ThreadPoolExecutor(1, thread_name_prefix="index-builder")
        self._building: Future[tuple[Index, int]] | None = None
        self._index: Index | None = None
        self._next_look = self._next_build = self._last_change = 0.0

    def step(self) -> None:
        if self._building is not None and self._building.done():
            self._take_over(self._building)
        if time.monotonic() >= self._next_look:
            self._look()
        if self._index is None:
            self.interrupted.wait(0.02 if self._building else _LONGEST_PAUSE)
        elif self._has_news(self._index.position.revision):
            self._feed.follow(self._index)
            self._last_change = time.monotonic()

    def failed(self) -> None:
        """Start again from the position that the engine has."""
        self._index, self._next_look = None, 0.0

    def deposed(self) -> None:
        building, self._building = self._building, None
        if building is not None:
            wait([building])
        self.failed()

    def hand_over(self) -> bool:
        """Not during a build, which may be the cure, and which a successor would have to begin again."""
        return (self._building is None or self._building.done()) and super().hand_over()

    def finish(self) -> None:
        self._builder.shutdown()

    def _has_news(self, revision: int) -> bool:
        """Writes come in bursts, and a search on another server cannot say that it waits: so look often after one."""
        pause = 0.02 if self._building else _pause_since(self._last_change)
        if self.store.head.wait(revision + 1, pause):
            return True
        return pause < _LONGEST_PAUSE and self.store.snapshot(change_log.head) > revision

    def _look(self) -> None:
        index, is_resuming = self._engine.open(), self._index is None
        self._index = index if index is not None and self._feed.made(index) else None
        if self._building is None and time.monotonic() >= self._next_build:
            if index is not None and self._index is None:
                log.warning("the search index was built from another log")
            if self._index is None or self._engine.rebuild() == Rebuild():
                self._building = self._builder.submit(self._feed.build, self._engine)
            elif is_resuming and len(self._engine.generations()) > 1:
                # A leader that stopped half-way has left an old generation, with words that may since be purged.
                self._publish(self._index)
        self._next_look = time.monotonic() + _IDLE_SECONDS

    def _publish(self, index: Index) -> None:
        self.store.snapshot(self.confirm)
        self._engine.publish(index)

    def _take_over(self, building: "Future[tuple[Index, int]]") -> None:
        self._building, self._next_look = None, 0.0
        try:
            index, _ = building.result()
            # Searches have seen the old index's revision, so the new one must not be behind it.
            self._feed.catch_up(index)
            self._publish(index)
        except Exception as error:
            self._next_build = time.monotonic() + _SECONDS_BETWEEN_FAILED_BUILDS
            # A request outlasts this leader, for the next one to meet.
            if not self.interrupted.is_set():
                failure = str(error) if isinstance(error, LakemarkError) else "the indexer's log has the cause"
                for name, published in self._engine.generations().items():
                    if published:
                        self._engine.set_rebuild(name, Rebuild(failure))
            raise


@dataclass
class _Request:
    """For a rebuild. It is met by any generation that was begun after it."""

    done: "Future[int]"
    older: set[str] | None = None
    marked: set[str] = field(default_factory=set)


class IndexWatcher(BackgroundLoop):
    """Tells this process's searches how far the shared index has come, and passes on their requests to rebuild it."""

    name = "index-watcher"

    def __init__(self, store: Store, state: IndexState, engine: SharedEngine) -> None:
        super().__init__(store)
        self._state = state
        self._engine = engine
        self._feed = Feed(store, state.documents, self.stopping)
        self._requests: list[_Request] = []
        # The revision that somebody waits for, and since when.
        self._wanted, self._since = 0, time.monotonic()

    def step(self) -> None:
        state = self._state
        self._requests += map(_Request, state.take_rebuild_requests())
        try:
            self._look()
        except EngineFailure as error:
            if state.outage is None:
                log.error("searches are refused", extra={"cause": str(error)})
            state.outage = str(error)
            self._refuse(error)
            self.stopping.wait(_IDLE_SECONDS / 2)
            return
        if state.outage is not None:
            log.info("the search engine answers again")
            state.outage = None
        if self._requests:
            self._pass_on()
        if state.hurry.wait(self._pause()):
            state.hurry.clear()
            self._wanted, self._since = self.store.head.value, time.monotonic()
            # However many searches wait, they share one request to the engine.
            self.stopping.wait(_SHORTEST_PAUSE)

    def stop(self) -> None:
        self.stopping.set()
        self._state.hurry.set()
        self._state.progress.release()
        super().stop()

    def finish(self) -> None:
        self._requests += map(_Request, self._state.take_rebuild_requests())
        self._refuse(Unavailable("the server is shutting down"))

    def _look(self) -> None:
        index, known = self._engine.open(), self._state.current
        is_known = index is not None and known is not None and index.position == known.position
        self._state.use(index if index is not None and (is_known or self._feed.made(index)) else None)

    def _pause(self) -> float:
        if self._state.progress.value < self._wanted and time.monotonic() - self._since < self._state.wait_seconds:
            return _pause_since(self._since)
        return _REBUILDING_SECONDS if self._requests else _IDLE_SECONDS

    def _refuse(self, error: Exception) -> None:
        """Those who asked are told, but the requests stand: a purge relies on its rebuild."""
        for request in self._requests:
            if not request.done.done():
                request.done.set_exception(error)

    def _pass_on(self) -> None:
        try:
            generations = self._engine.generations()
            published = next((name for name, in_use in generations.items() if in_use), None)
            self._requests = [one for one in self._requests if not self._settle(one, set(generations), published)]
        except EngineFailure as error:
            self._refuse(error)
            raise

    def _settle(self, request: _Request, generations: set[str], published: str | None) -> bool:
        if request.older is None:
            request.older = generations
        if published is None or (index := self._state.current) is None:
            return False
        if published not in request.older:
            if not request.done.done():
                request.done.set_result(index.search(Plan(EVERYTHING), 0).total)
            return True
        if published not in request.marked:
            self._engine.set_rebuild(published, Rebuild())
            request.marked.add(published)
        elif (rebuild := self._engine.rebuild()) is not None and rebuild.failure is not None:
            if not request.done.done():
                request.done.set_exception(Unavailable(f"the search index was not rebuilt: {rebuild.failure}"))
            return True
        return False
