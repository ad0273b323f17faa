"""Lineage and relationships. The commit keeps the edges, so these never lag."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.history.changelog import Moment, revision_of
from lakemark.catalog.search.queries import Searches
from lakemark.model.errors import NotFound, clip
from lakemark.model.queries import Condition, Filter, Search
from lakemark.model.records import Caller, Edge, Lineage, State
from lakemark.store import graph, nodes
from lakemark.store.database import Connection
from lakemark.store.store import Store


class Relationships(Struct):
    """The edges to list. An end is chosen by a filter; an empty one takes any."""

    names: Sequence[str] = ()
    source: Filter = ()
    target: Filter = ()
    source_kinds: Sequence[str] = ()
    target_kinds: Sequence[str] = ()
    only_lineage: bool = False
    # Lineage edges that lead up from the first URNs, or down from the second.
    lineage_of: tuple[Sequence[str], Sequence[str]] | None = None
    include_removed: bool = False


class Graph:
    def __init__(self, store: Store, search: Searches) -> None:
        self._store = store
        self._search = search

    async def lineage(
        self,
        caller: Caller,
        urn: str,
        upstream: bool,
        depth: int | None,
        limit: int,
        as_of: Moment | None = None,
    ) -> Lineage:
        """All that lies up or down from a table, column or anything else. Deleted and hidden entities end a path."""
        self._store.registry.entity_of(urn).key_of(urn)

        def read(db: Connection) -> Lineage:
            at = revision_of(db, as_of, urn)
            authorizer = Authorizer(db, caller)
            start = authorizer.node(urn, at)
            if start is None or start.state == State.GONE:
                raise NotFound(f"{clip(urn)} does not exist, and no lineage names it")
            return graph.lineage(
                db, start, upstream, depth, limit, at, None if authorizer.sees_everything else authorizer.seen_ids
            )

        return await self._store.read(read)

    async def edges(
        self, caller: Caller, which: Relationships, limit: int, after: int = 0, skip: int = 0
    ) -> list[Edge]:
        """In the order of their ids."""
        query = await self._query(caller, which)

        def read(db: Connection) -> list[Edge]:
            if (authorizer := Authorizer(db, caller)).sees_everything:
                return graph.edges(db, query, limit, after, skip)
            return list(islice(graph.edges_seen(db, query, authorizer.seen_ids, after), skip, skip + limit))

        return await self._store.read(read)

    async def count(self, caller: Caller, which: Relationships) -> int:
        query = await self._query(caller, which)

        def read(db: Connection) -> int:
            if (authorizer := Authorizer(db, caller)).sees_everything:
                return graph.count_edges(db, query)
            return sum(1 for _ in graph.edges_seen(db, query, authorizer.seen_ids))

        return await self._store.read(read)

    async def _query(self, caller: Caller, which: Relationships) -> graph.EdgeQuery:
        registry = self._store.registry
        return graph.EdgeQuery(
            sources=await self._ends(caller, which.source, which.include_removed),
            targets=await self._ends(caller, which.target, which.include_removed),
            lineage_of=which.lineage_of
            and (await self._ids(which.lineage_of[0]), await self._ids(which.lineage_of[1])),
            only_lineage=which.only_lineage,
            relationships=which.names,
            source_kinds=[registry.entity(kind).name for kind in which.source_kinds],
            target_kinds=[registry.entity(kind).name for kind in which.target_kinds],
            include_removed=which.include_removed,
        )

    async def _ids(self, urns: Sequence[str]) -> list[int]:
        return [node.id for node in (await self._store.read(lambda db: nodes.by_urns(db, urns))).values()]

    async def _ends(self, caller: Caller, filter_: Filter, include_removed: bool) -> list[int] | None:
        if not filter_:
            return None
        # A plain list of URNs needs no index, and finds undeclared ends too.
        only = [group[0] for group in filter_ if len(group) == 1]
        if len(only) == len(filter_) and all(
            (c.field, c.condition, c.negated) == ("urn", Condition.EQUAL, False) for c in only
        ):
            return await self._ids([urn for criterion in only for urn in criterion.values])
        return list(await self._search.all_ids(caller, Search(filter=filter_, include_removed=include_removed)))
