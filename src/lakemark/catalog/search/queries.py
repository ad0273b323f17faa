"""Searching. The index picks and orders the ids; what is shown of them comes from the store."""

import base64
import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from lakemark.catalog.core.entities import assemble
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import Scrolls, Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.execution import Execution
from lakemark.catalog.search.folding import Choices, FoldedSearch
from lakemark.catalog.search.index_state import IndexState
from lakemark.catalog.search.resolution import Named, find_named
from lakemark.model import codec
from lakemark.model.errors import Invalid
from lakemark.model.queries import Facets, Relaxation, Search
from lakemark.model.records import Caller, Entity
from lakemark.search.engine import Hits, Index, IndexFailure

T = TypeVar("T")
# Most searches never ask for a second page, so the cursor of a first page up to this size only lists its hits.
_LAZY_PAGE = 100
# The second page freezes this many hits, in the cursor itself. Only a page that goes past them lists all the others.
_HITS_IN_CURSOR = 200
_Number = Annotated[int, Meta(ge=0, lt=2**40)]


class Page(Struct):
    entities: list[Entity]
    total: int
    facets: Facets
    cursor: str | None = None
    # Only on a first page.
    relaxed: Relaxation | None = None


class _Cursor(Struct, array_like=True):
    digest: str
    # The number of hits given so far.
    given: _Number
    # Those hits, and then the next ones.
    listed: list[_Number] = []
    scroll: str | None = None
    # How many of those hits came before the scroll was made.
    before_scroll: _Number = 0
    # When the next ones were listed, and how many hits there were then.
    revision: _Number | None = None
    total: _Number = 0

    def encode(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> "_Cursor":
        try:
            cursor = msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=" * (-len(text) % 4)), type=cls)
        except (ValueError, msgspec.DecodeError):
            cursor = None
        if cursor is None or cursor.before_scroll > cursor.given:
            raise Invalid("the cursor is not one that this catalog gave")
        return cursor


class Searches:
    def __init__(self, executor: Executor, scrolls: Scrolls, index: IndexState) -> None:
        self._executor, self._scrolls, self._index = executor, scrolls, index

    async def window(
        self, caller: Caller, search: Search, start: int, count: int, aspects: Collection[str] | None = ()
    ) -> Page:
        """Hits by position. Writes between two calls can shift them; `page` has no such fault."""
        index = await self._index.fresh()

        def read(snapshot: Snapshot) -> Page:
            hits = self._run(snapshot, index, search, start + count)
            return Page(_entities(snapshot, hits.ids[start:], aspects), hits.total, hits.facets, None, hits.relaxed)

        return await self._executor.read(caller, read)

    async def hits(self, caller: Caller, search: Search, limit: int | None) -> Hits:
        index = await self._index.fresh()
        return await self._executor.read(caller, lambda snapshot: self._run(snapshot, index, search, limit))

    async def folded(
        self, caller: Caller, search: Search, choices: Choices, work: Callable[[Snapshot, FoldedSearch], T]
    ) -> T:
        """For the web app, whose rows are tables with their columns."""
        index, fields = await self._index.fresh(), self._index.documents.fields

        def read(snapshot: Snapshot) -> T:
            with self._noting_damage():
                return work(snapshot, FoldedSearch(snapshot, index, fields, search, choices))

        return await self._executor.read(caller, read)

    async def named(self, caller: Caller, name: str) -> Named:
        index, fields = await self._index.fresh(), self._index.documents.fields

        def read(snapshot: Snapshot) -> Named:
            with self._noting_damage():
                return find_named(snapshot, index, fields, name)

        return await self._executor.read(caller, read)

    async def all_ids(self, caller: Caller, search: Search) -> Sequence[int]:
        return (await self.hits(caller, search, None)).ids

    async def page(
        self,
        caller: Caller,
        search: Search,
        limit: int,
        cursor: str | None = None,
        aspects: Collection[str] | None = (),
    ) -> Page:
        """Following the cursors gives every hit once, whatever is written meanwhile. Only a first page has facets."""
        digest = hashlib.sha256(codec.encode(msgspec.structs.replace(search, facets=()))).hexdigest()[:8]
        if not cursor and limit <= _LAZY_PAGE:
            page = await self.window(caller, search, 0, limit, aspects)
            if 0 < limit < page.total:
                page.cursor = _Cursor(digest, len(page.entities), [e.node.id for e in page.entities]).encode()
            return page
        at = _Cursor.decode(cursor) if cursor else _Cursor(digest, 0)
        if at.scroll is not None:
            return await self._continue(caller, at, at.scroll, limit, aspects)
        if at.digest != digest:
            raise Invalid("the cursor belongs to another search: send it with the same query and filters")
        if not cursor:
            return await self._freeze(caller, search, at, limit, aspects)
        search = msgspec.structs.replace(search, facets=())
        is_listed = at.revision is not None and len(at.listed) >= at.total
        turn = self._from_cursor if is_listed or at.given + limit <= _HITS_IN_CURSOR else self._freeze
        return await turn(caller, search, at, limit, aspects)

    async def _from_cursor(
        self, caller: Caller, search: Search, at: _Cursor, limit: int, aspects: Collection[str] | None
    ) -> Page:
        index = await self._index.fresh() if at.revision is None else None

        def read(snapshot: Snapshot) -> Page:
            now, relaxed = at, None
            if index is not None:
                hits, shown = self._run(snapshot, index, search, _HITS_IN_CURSOR), set(at.listed)
                listed = at.listed + [id_ for id_ in hits.ids if id_ not in shown]
                total, relaxed = len(listed) + hits.total - len(hits.ids), hits.relaxed
                now = _Cursor(at.digest, at.given, listed[:_HITS_IN_CURSOR], revision=snapshot.head(), total=total)
            found = _entities(snapshot, now.listed[at.given : at.given + limit], aspects, at.revision)
            following = msgspec.structs.replace(now, given=at.given + limit)
            return Page(found, now.total, {}, following.encode() if 0 < limit < now.total - at.given else None, relaxed)

        return await self._executor.read(caller, read)

    async def _freeze(
        self, caller: Caller, search: Search, at: _Cursor, limit: int, aspects: Collection[str] | None
    ) -> Page:
        index = await self._index.fresh()

        def read(snapshot: Snapshot) -> tuple[Page, Sequence[int], int]:
            hits = self._run(snapshot, index, search, None)
            shown = set(at.listed[: at.given])
            ids = [id_ for id_ in hits.ids if id_ not in shown] if shown else hits.ids
            return (
                Page(_entities(snapshot, ids[:limit], aspects), at.given + len(ids), hits.facets, None, hits.relaxed),
                ids[limit:],
                snapshot.head(),
            )

        page, rest, revision = await self._executor.read(caller, read)
        if rest and limit:
            token = await self._scrolls.open(caller, rest, revision)
            page.cursor = _Cursor(at.digest, at.given + limit, [], token, at.given + limit).encode()
        return page

    async def _continue(
        self, caller: Caller, at: _Cursor, token: str, limit: int, aspects: Collection[str] | None
    ) -> Page:
        part = await self._scrolls.at(caller, token, Window(at.given - at.before_scroll, limit))
        found = await self._executor.read(
            caller, lambda snapshot: _entities(snapshot, part.ids, aspects, part.revision)
        )
        page = Page(found, at.before_scroll + part.total, {})
        if at.given + limit < page.total:
            page.cursor = msgspec.structs.replace(at, given=at.given + limit).encode()
        return page

    def _run(self, snapshot: Snapshot, index: Index, search: Search, limit: int | None) -> Hits:
        with self._noting_damage():
            return Execution(snapshot, index, self._index.documents.fields, search).run(limit)

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except IndexFailure:
            self._index.damaged.set()
            raise


def _entities(
    snapshot: Snapshot, ids: Sequence[int], aspects: Collection[str] | None, at: int | None = None
) -> list[Entity]:
    found = snapshot.by_ids(ids, at)
    return assemble(snapshot, [found[id_] for id_ in ids if id_ in found], aspects, at)
