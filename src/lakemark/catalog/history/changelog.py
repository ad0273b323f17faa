"""The change log, for those who follow it or read its history."""

import time
from collections.abc import Callable, Collection
from functools import partial

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.history.transitions import readable
from lakemark.catalog.search.index_state import Lag
from lakemark.model import limits
from lakemark.model.budgets import Budget, Turns
from lakemark.model.errors import Invalid
from lakemark.model.records import Caller, Transition
from lakemark.store import followers, log
from lakemark.store.store import Store

# How long a read goes on past changes that its caller may not see, before it answers with none.
_SKIPPING_SECONDS = 2


class Changes(Struct):
    transitions: list[Transition]
    head: int
    # The last revision that was looked at: go on from there, as what the caller may not see leaves gaps.
    until: int


def _page(revision: int, limit: int, snapshot: Snapshot) -> Changes:
    found = log.after(unfiltered(snapshot), revision, limit)
    return Changes(readable(snapshot, found), snapshot.head(), found[-1].change.revision if found else revision)


class Changelog:
    def __init__(self, store: Store, executor: Executor) -> None:
        self._store, self._executor = store, executor
        self._polls = Budget(limits.WAITING_POLLS, "the polls that wait for changes")
        self._replays = Turns(limits.TURNS_OF_CALLER)

    async def head(self, caller: Caller) -> int:
        return await self._store.lookup(log.head)

    async def revision_at(self, caller: Caller, millis: int) -> int:
        return await self._store.read(lambda db: log.revision_at(db, millis))

    async def after(self, caller: Caller, revision: int, limit: int, wait: float = 0) -> Changes:
        """The changes after a revision. If there are none, wait up to `wait` seconds for one."""
        deadline = time.monotonic() + min(wait, limits.POLL_SECONDS)
        while True:
            page = await self._executor.read(caller, partial(_page, revision, limit))
            if revision > page.head:
                raise Invalid(f"there is no revision {revision} yet: the newest is {page.head}")
            left = deadline - time.monotonic()
            revision = page.until
            if page.transitions or (
                revision == page.head and (left <= 0 or not await self._await(caller, revision, left))
            ):
                return page
            if left < -_SKIPPING_SECONDS:
                return page

    async def _await(self, caller: Caller, revision: int, seconds: float) -> bool:
        self._polls.take(caller.name)
        try:
            return await self._store.head.reach(revision + 1, seconds)
        finally:
            self._polls.give_back(caller.name)

    async def replay(
        self, caller: Caller, urn: str, aspects: Collection[str], until: int, visit: Callable[[Transition], None]
    ) -> None:
        """Show `visit` each change to some aspects of an entity up to a time, oldest first, off the event loop."""

        def read(after: int, snapshot: Snapshot) -> int:
            page = log.history(unfiltered(snapshot), node.id, aspects, after) if (node := snapshot.find(urn)) else []
            found = [one for one in page if one.change.time <= until]
            for one in readable(snapshot, found):
                visit(one)
            return found[-1].change.revision if found else after

        position = 0
        # What `visit` gathers is held from the first page to the last.
        async with self._replays.of(caller.name):
            while (reached := await self._executor.read(caller, partial(read, position))) > position:
                position = reached

    async def followers(self, caller: Caller) -> dict[str, Lag]:
        """How far behind each follower with a stored cursor is."""
        require_admin(caller, "see the followers")
        return await self._store.read(lambda db: {name: Lag.at(db, at) for name, at in followers.positions(db).items()})

    def end_polls(self) -> None:
        """Answer every waiting poll now, for a shutdown."""
        self._store.head.release()
