"""Reading and changing the tree by name. The work is a function, run in one snapshot or one transaction."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.writes import Committer, Writes
from lakemark.catalog.governance import tagging
from lakemark.catalog.history.changelog import Moment
from lakemark.model.records import Caller
from lakemark.store.database import Connection
from lakemark.store.store import Store

T = TypeVar("T")


class Tree:
    def __init__(self, store: Store, writing: Writes) -> None:
        self._store = store
        self._writing = writing

    async def read(self, caller: Caller, work: Callable[[Snapshot], T], quick: bool = False) -> T:
        """`quick` promises a few lookups by key."""
        return await self._store.read(lambda db: work(Snapshot(db, self._store.registry, caller)), quick)

    async def tags(self, caller: Caller, urn: str, as_of: Moment | None = None) -> list[tagging.EffectiveTag]:
        """An entity's effective tags, by the cheapest read that can tell them."""
        if as_of is None:
            short = partial(tagging.attached_tags, caller=caller, urn=urn)
            found = await (self._store.read(short, quick=True) if caller.limited else self._store.lookup(short))
            if found is not None:
                return found
        read = partial(tagging.effective_tags, urn=urn, as_of=as_of)
        found = await self.read(caller, partial(read, paths=False), quick=True)
        return await self.read(caller, read) if any(one.has_flowed for one in found) else found

    async def edit(self, caller: Caller, work: Callable[[Editor], T]) -> T:
        """No other write comes between the work's reads and its writes. If it raises, nothing changes."""
        return await asyncio.wrap_future(self.submit(caller, work))

    def submit(self, caller: Caller, work: Callable[[Editor], T]) -> "Future[T]":
        """`edit`, for threads."""

        def run(db: Connection, apply: Committer) -> T:
            editor = Editor(db, self._store.registry, caller, apply)
            result = work(editor)
            editor.flush()
            return result

        return self._writing.submit(caller, run)
