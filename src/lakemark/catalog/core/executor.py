"""Running a caller's work, which is a function, in one snapshot or one transaction."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.warnings import warn
from lakemark.model import limits
from lakemark.model.budgets import Turns
from lakemark.model.records import Caller
from lakemark.store.store import Store

T = TypeVar("T")


class Executor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = store.registry
        # The reader threads and the write queue serve whoever comes first, so each caller gets only a few places.
        self._reads, self._writes = Turns(limits.TURNS_OF_CALLER), Turns(limits.TURNS_OF_CALLER)

    async def read(self, caller: Caller, work: Callable[[Snapshot], T], quick: bool = False) -> T:
        """`quick` promises a few lookups by key."""
        if quick:
            return await self._store.read(lambda db: work(Snapshot(db, self.registry, caller)), quick=True)
        async with self._reads.of(caller.name):
            return await self._store.read(lambda db: work(Snapshot(db, self.registry, caller)))

    async def lookup(self, caller: Caller, work: Callable[[Snapshot], T]) -> T:
        """For a quick read that takes one statement unless the caller is limited, and so needs no transaction."""
        if caller.limited:
            return await self.read(caller, work, quick=True)
        return await self._store.lookup(lambda db: work(Snapshot(db, self.registry, caller)))

    async def write(self, caller: Caller, work: Callable[[Transaction], T]) -> T:
        """No other write comes between the work's reads and its changes. If it raises, nothing changes."""
        async with self._writes.of(caller.name):
            result, warnings = await asyncio.wrap_future(self.submit(caller, lambda one: (work(one), one.warnings)))
        warn(warnings)
        return result

    def submit(self, caller: Caller, work: Callable[[Transaction], T]) -> "Future[T]":
        """`write`, for threads."""
        return self._store.submit(lambda db: work(Transaction(db, self.registry, caller)))
