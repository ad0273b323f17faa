"""The change log, for those who follow it or look back through it."""

import time
from collections.abc import Collection
from functools import partial

from msgspec import Struct

from lakemark.catalog.access.authorizer import Authorizer, require_admin
from lakemark.catalog.access.redaction import transitions_seen
from lakemark.catalog.search.index_state import Lag
from lakemark.model import limits
from lakemark.model.errors import Invalid, Overloaded
from lakemark.model.records import Caller, Transition
from lakemark.model.writes import parse_time
from lakemark.store import followers, log, purges
from lakemark.store.database import Connection
from lakemark.store.store import Store

# How long a read goes on past changes that its caller may not see, before it answers with none.
_SKIPPING_SECONDS = 2


class Moment(Struct, frozen=True):
    """A revision, or a time in epoch milliseconds."""

    number: int
    is_time: bool = False

    @classmethod
    def parse(cls, text: str | None, name: str = "as_of") -> "Moment | None":
        if not text:
            return None
        if text.isascii() and text.isdigit() and len(text) < 19:
            return cls(int(text))
        # An unescaped "+" in a query string arrives as a space.
        day, mark, clock = text.partition("T")
        return cls(parse_time(day + mark + clock.replace(" ", "+"), f"{name}, unless it is a revision,"), is_time=True)


def revision_of(db: Connection, moment: Moment | None, urn: str | None = None) -> int | None:
    """The revision to read at, unless a purge of the catalog, or of the entity to be read, has taken it."""
    if moment is None:
        return None
    revision = place_in_log(db, moment)
    purges.require_kept(db, revision, urn)
    return revision


def place_in_log(db: Connection, moment: Moment) -> int:
    if moment.is_time:
        return log.revision_at(db, moment.number)
    if moment.number > (head := log.head(db)):
        raise Invalid(f"there is no revision {moment.number} yet: the newest is {head}")
    return moment.number


class Changes(Struct):
    transitions: list[Transition]
    head: int
    # The last revision that was looked at: go on from there, as what the caller may not see leaves gaps.
    until: int


class Changelog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting = 0

    async def head(self, caller: Caller) -> int:
        return await self._store.lookup(log.head)

    async def revision_at(self, caller: Caller, millis: int) -> int:
        return await self._store.read(lambda db: log.revision_at(db, millis))

    async def after(self, caller: Caller, revision: int, limit: int, wait: float = 0) -> Changes:
        """The changes after a revision. If there are none, wait up to `wait` seconds for one."""
        deadline = time.monotonic() + min(wait, limits.POLL_SECONDS)
        while True:
            page = await self._store.read(partial(self._page, caller, revision, limit))
            if revision > page.head:
                raise Invalid(f"there is no revision {revision} yet: the newest is {page.head}")
            left = deadline - time.monotonic()
            revision = page.until
            if page.transitions or (revision == page.head and (left <= 0 or not await self._await(revision, left))):
                return page
            if left < -_SKIPPING_SECONDS:
                return page

    def _page(self, caller: Caller, revision: int, limit: int, db: Connection) -> Changes:
        found = log.after(db, revision, limit)
        seen = transitions_seen(Authorizer(db, caller), self._store.registry, found)
        return Changes(seen, log.head(db), found[-1].change.revision if found else revision)

    async def _await(self, revision: int, seconds: float) -> bool:
        if self._waiting >= limits.WAITING_POLLS:
            raise Overloaded(f"{limits.WAITING_POLLS:,} polls are waiting for changes; try again")
        self._waiting += 1
        try:
            return await self._store.head.reach(revision + 1, seconds)
        finally:
            self._waiting -= 1

    async def of_entity(self, caller: Caller, urn: str, aspects: Collection[str]) -> list[Transition]:
        self._store.registry.entity_of(urn).key_of(urn)

        def read(db: Connection) -> list[Transition]:
            node = (authorizer := Authorizer(db, caller)).node(urn)
            return transitions_seen(authorizer, self._store.registry, log.history(db, node.id, aspects)) if node else []

        return await self._store.read(read)

    async def followers(self, caller: Caller) -> dict[str, Lag]:
        """How far behind each follower with a stored cursor is."""
        require_admin(caller, "see the followers")
        return await self._store.read(lambda db: {name: Lag.at(db, at) for name, at in followers.positions(db).items()})

    def end_polls(self) -> None:
        """Answer every waiting poll now, for a shutdown."""
        self._store.head.release()
