"""Going through long results in parts: windows of a list, batches, and scrolls that outlast a request."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from lakemark.model import limits
from lakemark.model.records import Caller
from lakemark.store import scrolls
from lakemark.store.database import Connection
from lakemark.store.scrolls import Slice
from lakemark.store.store import Store

T = TypeVar("T")

# A scroll is made to last at least this long, so that its first page can be read.
_SHORTEST_SECONDS = 60
# A finished scroll is kept for a moment, in case its last reply is lost.
_FINISHED_SECONDS = 5
_SPARE_SECONDS = 60


class Window(NamedTuple):
    """Some items of a result, by position."""

    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def of(self, items: Sequence[T]) -> list[T]:
        return list(items[self.start : self.end])


def in_batches(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


class Scrolls:
    """A scroll is a search's hits, frozen with their revision. Only the caller that opened it can read it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def open(
        self, caller: Caller, ids: Sequence[int], revision: int, seconds: float = limits.SCROLL_SECONDS + _SPARE_SECONDS
    ) -> str:
        lasts = max(seconds, _SHORTEST_SECONDS)
        return await self._store.transact(lambda db: scrolls.create(db, caller.name, ids, revision, lasts))

    async def at(self, caller: Caller, token: str, window: Window) -> Slice:
        """For clients that keep their own place, and so can ask for a page again."""

        part = await self._store.read(lambda db: scrolls.read(db, caller.name, token, *window), quick=True)
        # Not for every page, which would then wait its turn among the writes.
        if window.end >= part.total or part.seconds_left < limits.SCROLL_SECONDS:
            seconds = limits.SCROLL_SECONDS + _SPARE_SECONDS if window.end < part.total else _FINISHED_SECONDS
            await self._store.transact(lambda db: scrolls.keep(db, token, seconds))
        return part

    async def next(self, caller: Caller, token: str, seconds: float, size: int | None) -> Slice:
        """For clients whose place the server keeps, and which stop at an empty page. The first call sets the size."""

        def take(db: Connection) -> Slice:
            part = scrolls.read(db, caller.name, token, *scrolls.advance(db, caller.name, token, size))
            scrolls.keep(db, token, seconds if part.ids else min(seconds, _FINISHED_SECONDS))
            return part

        return await self._store.transact(take)
