"""Lineage and relationships. The commit keeps the edges, so these never lag."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.search.queries import Searches
from lakemark.model.errors import NotFound, clip
from lakemark.model.queries import Condition, Filter, Search
from lakemark.model.records import Caller, Edge, Lineage, Node, State
from lakemark.store import graph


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


def start_of(snapshot: Snapshot, urn: str, at: int | None) -> Node:
    """An entity, or something that only lineage names. For a twin, its whole."""
    if (node := snapshot.find(urn, at)) is None or node.state == State.HARD_DELETED:
        raise NotFound(f"{clip(urn)} does not exist, and no lineage names it")
    return snapshot.whole(node, at)


def walk(snapshot: Snapshot, start: Node, upstream: bool, depth: int | None, limit: int, at: int | None) -> Lineage:
    """Deleted and hidden entities end a path."""
    visible = None if snapshot.authorizer.sees_everything else snapshot.authorizer.visible_ids
    return graph.lineage(unfiltered(snapshot), start, upstream, depth, limit, at, visible, snapshot.caller.sees_twins)


class Graph:
    def __init__(self, executor: Executor, search: Searches) -> None:
        self._executor = executor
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
        """All that lies up or down from a table, column or anything else."""

        def read(snapshot: Snapshot) -> Lineage:
            at = snapshot.revision(as_of, urn)
            return walk(snapshot, start_of(snapshot, urn, at), upstream, depth, limit, at)

        return await self._executor.read(caller, read)

    async def edges(
        self, caller: Caller, which: Relationships, limit: int, after: int = 0, skip: int = 0
    ) -> list[Edge]:
        """In the order of their ids."""
        query = await self._query(caller, which)

        def read(snapshot: Snapshot) -> list[Edge]:
            db, authorizer = unfiltered(snapshot), snapshot.authorizer
            if authorizer.sees_everything:
                return graph.edges(db, query, limit, after, skip)
            return list(islice(graph.visible_edges(db, query, authorizer.visible_ids, after), skip, skip + limit))

        return await self._executor.read(caller, read)

    async def count(self, caller: Caller, which: Relationships) -> int:
        query = await self._query(caller, which)

        def read(snapshot: Snapshot) -> int:
            db, authorizer = unfiltered(snapshot), snapshot.authorizer
            if authorizer.sees_everything:
                return graph.count_edges(db, query)
            return sum(1 for _ in graph.visible_edges(db, query, authorizer.visible_ids))

        return await self._executor.read(caller, read)

    async def _query(self, caller: Caller, which: Relationships) -> graph.EdgeQuery:
        registry = self._executor.registry
        return graph.EdgeQuery(
            sources=await self._ends(caller, which.source, which.include_removed),
            targets=await self._ends(caller, which.target, which.include_removed),
            lineage_of=which.lineage_of
            and (await self._ids(caller, which.lineage_of[0]), await self._ids(caller, which.lineage_of[1])),
            only_lineage=which.only_lineage,
            relationships=which.names,
            source_kinds=[registry.entity(kind).name for kind in which.source_kinds],
            target_kinds=[registry.entity(kind).name for kind in which.target_kinds],
            include_removed=which.include_removed,
        )

    async def _ids(self, caller: Caller, urns: Sequence[str]) -> list[int]:
        return [
            node.id for node in (await self._executor.read(caller, lambda snapshot: snapshot.by_urns(urns))).values()
        ]

    async def _ends(self, caller: Caller, filter_: Filter, include_removed: bool) -> list[int] | None:
        if not filter_:
            return None
        # A plain list of URNs needs no index, and finds undeclared ends too.
        only = [group[0] for group in filter_ if len(group) == 1]
        if len(only) == len(filter_) and all(
            (c.field, c.condition, c.negated) == ("urn", Condition.EQUAL, False) for c in only
        ):
            return await self._ids(caller, [urn for criterion in only for urn in criterion.values])
        return list(await self._search.all_ids(caller, Search(filter=filter_, include_removed=include_removed)))
