"""Searching structures. The index narrows; what it does not hold is tested or sorted on its hits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from msgspec import Struct, structs

from lakemark.catalog.assets.structures import Structure, read_structures, structure_kinds
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import Scrolls, Window, in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search.queries import Searches
from lakemark.model import limits, urns
from lakemark.model.errors import Invalid
from lakemark.model.queries import Criterion, Facets, Search
from lakemark.model.records import Caller

_AT_ONCE = 1000


@dataclass
class StructureQuery:
    search: Search
    tests: list[Callable[[Structure], bool]] = field(default_factory=list)
    # (key, descending). A key of None sorts last.
    order: list[tuple[Callable[[Structure], Any], bool]] = field(default_factory=list)
    # Sort by the names' code points, descending if true. It needs only the tree, so it is quicker than `order`.
    by_raw_name: bool | None = None


class Found(Struct):
    structures: list[Structure]
    total: int
    scroll: str | None = None


class StructureSearch:
    def __init__(self, executor: Executor, scrolls: Scrolls, searches: Searches) -> None:
        self._executor, self._scrolls, self._searches = executor, scrolls, searches

    async def window(self, caller: Caller, query: StructureQuery, start: int, count: int) -> Found:
        window = Window(start, count)
        ids, total = await self._ids(caller, query, window.end)
        return Found(await self._executor.read(caller, lambda snapshot: _read(snapshot, window.of(ids))), total)

    async def facets(self, caller: Caller, search: Search) -> tuple[int, Facets]:
        hits = await self._searches.hits(caller, self._among_structures(search), 0)
        return hits.total, hits.facets

    async def as_search(self, caller: Caller, query: StructureQuery) -> Search:
        """For counting: a search that the index can answer alone, with the same hits."""
        if not query.tests:
            return structs.replace(query.search, sort=())
        ids, total = await self._ids(caller, StructureQuery(query.search, query.tests), None)
        if total >= limits.FILTER_VALUES:
            raise Invalid(f"that filter is not indexed, and can be counted only below {limits.FILTER_VALUES:,} hits")
        found = await self._executor.read(caller, lambda snapshot: snapshot.by_ids(ids))
        hits = Criterion("urn", tuple(node.urn for node in found.values()))
        return Search(filter=((hits,),), include_removed=query.search.include_removed)

    async def scroll(self, caller: Caller, query: StructureQuery, size: int, seconds: float) -> Found:
        """Freeze the hits, and give the first page. Each `scroll_on` gives the next, as it was at this moment."""
        ids, _ = await self._ids(caller, query, None)
        revision = await self._executor.lookup(caller, Snapshot.head)
        token = await self._scrolls.open(caller, ids, revision, seconds)
        return await self.scroll_on(caller, token, seconds, size)

    async def scroll_on(self, caller: Caller, token: str, seconds: float, size: int | None = None) -> Found:
        part = await self._scrolls.next(caller, token, seconds, size)
        found = await self._executor.read(caller, lambda snapshot: _read(snapshot, part.ids, part.revision))
        return Found(found, part.total, token)

    def _among_structures(self, search: Search) -> Search:
        kinds = structure_kinds(self._executor.registry)
        return structs.replace(search, kinds=search.kinds or kinds, under=search.under or urns.DEFAULT_METALAKE)

    async def _ids(self, caller: Caller, query: StructureQuery, limit: int | None) -> tuple[Sequence[int], int]:
        refines = bool(query.tests or query.order) or query.by_raw_name is not None
        hits = await self._searches.hits(caller, self._among_structures(query.search), None if refines else limit)
        if not refines:
            return hits.ids, hits.total
        ids = await self._executor.read(caller, lambda snapshot: _refined(snapshot, query, hits.ids))
        return ids, len(ids)


def _refined(snapshot: Snapshot, query: StructureQuery, ids: Sequence[int]) -> list[int]:
    if query.by_raw_name is not None:
        batches = (snapshot.by_ids(some) for some in in_batches(ids, _AT_ONCE))
        named = [(node.name, node.id) for batch in batches for node in batch.values()]
        ids = [id_ for _, id_ in sorted(named, reverse=query.by_raw_name)]
    if not (query.tests or query.order):
        return list(ids)
    kept = [
        (structure.node.id, *(key(structure) for key, _ in query.order))
        for some in in_batches(ids, _AT_ONCE)
        for structure in _read(snapshot, some)
        if all(test(structure) for test in query.tests)
    ]
    for at, (_, descending) in reversed(list(enumerate(query.order, 1))):
        valued = sorted((row for row in kept if row[at] is not None), key=itemgetter(at), reverse=descending)
        kept = valued + [row for row in kept if row[at] is None]
    return [row[0] for row in kept]


def _read(snapshot: Snapshot, ids: Sequence[int], at: int | None = None) -> list[Structure]:
    found = snapshot.by_ids(ids, at)
    return read_structures(snapshot, [found[id_] for id_ in ids if id_ in found], at)
