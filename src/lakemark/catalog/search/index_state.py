"""Where searches and the indexer meet: the index in use, how far it has come, and requests to rebuild it."""

import asyncio
import threading
from concurrent.futures import Future

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.model.errors import Unavailable
from lakemark.model.records import Caller, now_millis
from lakemark.search.documents import Documents
from lakemark.search.engine import Index
from lakemark.store import log
from lakemark.store.database import Connection
from lakemark.store.progress import Progress
from lakemark.store.store import Store

# A bulk writer is held back for at most this long per batch, so a stuck index stops no write.
_LONGEST_PAUSE = 2.0
# How long a health check lets an overdue index try to catch up.
_GRACE_SECONDS = 0.5


class Lag(Struct):
    head: int
    indexed: int
    changes: int
    # The age of the oldest change that is not indexed.
    seconds: float

    @classmethod
    def at(cls, db: Connection, handled: int) -> "Lag":
        head, oldest = max(log.head(db), handled), log.time_of(db, handled + 1)
        return cls(head, handled, head - handled, max(now_millis() - oldest, 0) / 1000 if oldest else 0.0)


class IndexState:
    def __init__(self, store: Store, documents: Documents, wait_seconds: float) -> None:
        self.documents = documents
        self.wait_seconds = wait_seconds
        # None while there is no usable index.
        self.current: Index | None = None
        self.progress = Progress(-1)
        # Set when somebody is waiting, so that the indexer stops gathering changes.
        self.hurry = threading.Event()
        # Set when a search found the index unreadable.
        self.damaged = threading.Event()
        self.failing = False
        # Why a shared index cannot be reached, while it cannot.
        self.outage: str | None = None
        # Why a shared index that can be reached refuses a trial search, while it does. Other searches may succeed.
        self.refusal: str | None = None
        self._store = store
        self._rebuilds: list[Future[int]] = []

    @property
    def is_usable(self) -> bool:
        return self.current is not None and not self.failing and self.outage is None

    def use(self, index: Index | None) -> None:
        revision = -1 if index is None else index.position.revision
        self.progress.reset(min(revision, self.progress.value))
        self.current = index
        self.progress.advance(revision)

    async def lag(self) -> Lag:
        return await self._store.read(self.lag_in, quick=True)

    def lag_in(self, db: Connection) -> Lag:
        return Lag.at(db, max(self.progress.value, 0))

    async def fresh(self) -> Index:
        """The index, once it holds everything that was acknowledged before this call."""
        # At once, as searches that waited for a hung engine would take every thread that reads the database.
        if (outage := self.outage) is not None:
            raise Unavailable(f"{outage}; try again")
        head = await self._store.lookup(log.head)
        if await self._reach(head, self.wait_seconds) and (index := self.current) is not None:
            return index
        raise Unavailable(f"{self._behind(await self.lag())}; try again")

    async def fault(self, lag: Lag) -> str | None:
        """Why searches are not answered, if they are not."""
        if cause := self.outage or self.refusal:
            return cause
        if self.current is None:
            return self._behind(lag)
        if self.failing:
            return "the indexer is failing; the log has the cause"
        # A search that began at the oldest of these changes has given up by now, unless it hurried the indexer.
        if lag.seconds > self.wait_seconds and not await self._reach(lag.head, min(self.wait_seconds, _GRACE_SECONDS)):
            return f"{self._behind(lag)}, which is longer than a search waits"
        return None

    async def _reach(self, head: int, seconds: float) -> bool:
        if self.progress.value < head:
            self._store.head.advance(head)
            self.hurry.set()
        return await self.progress.reach(head, seconds)

    def _behind(self, lag: Lag) -> str:
        state = "being rebuilt, and is " if self.current is None else ""
        return f"the search index is {state}{lag.changes:,} changes ({lag.seconds:.0f} s) behind"

    async def keep_pace(self) -> None:
        """Slow a bulk writer while the lag is past half of what a search will wait."""
        if self.progress.value >= self._store.head.value or not self.is_usable:
            return
        lag = await self.lag()
        if lag.seconds > self.wait_seconds / 2:
            self.hurry.set()
            await self.progress.reach(lag.indexed + 1, _LONGEST_PAUSE)

    async def rebuild(self, caller: Caller) -> int:
        """Build a new index beside the one in use. Gives the number of documents once it has taken over."""
        return await asyncio.wrap_future(self.request_rebuild(caller))

    def request_rebuild(self, caller: Caller) -> "Future[int]":
        require_admin(caller, "rebuild the search index")
        done: Future[int] = Future()
        done.set_running_or_notify_cancel()
        self._rebuilds.append(done)
        self.hurry.set()
        return done

    def take_rebuild_requests(self) -> "list[Future[int]]":
        return [self._rebuilds.pop() for _ in range(len(self._rebuilds))]
