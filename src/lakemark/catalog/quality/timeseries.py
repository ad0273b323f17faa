"""Timeseries aspects: profiles, usage, run events, ingestion checkpoints."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.access.redaction import visible_changes
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.writes import apply_now
from lakemark.model import limits
from lakemark.model.errors import InvalidValue, TooLarge
from lakemark.model.records import Caller, Change
from lakemark.model.registry import EntityType
from lakemark.model.writes import Op, Proposal
from lakemark.store import points

ALL_TIME = points.ALL_TIME
_ENTITIES_AT_ONCE = 100
T = TypeVar("T")


class Points(NamedTuple):
    kind: str
    aspect: str
    # None for every entity of the type.
    urns: list[str] | None = None
    start: int = ALL_TIME[0]
    # A time, and for the points of that very time a revision.
    before: tuple[int, int] = (ALL_TIME[1], ALL_TIME[1])


class Timeseries:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def newest(
        self,
        caller: Caller,
        urn: str,
        aspect: str,
        limit: int | None,
        span: tuple[int, int] = ALL_TIME,
        wanted: Callable[[Change], bool] | None = None,
    ) -> list[Change]:
        """Points, newest first. Soft-deleting an entity does not hide them: stateful ingestion needs that."""
        name = self._name(self._executor.registry.entity_of(urn), aspect)

        def read(snapshot: Snapshot) -> list[Change]:
            db, node = unfiltered(snapshot), snapshot.by_urns([urn]).get(urn)
            size = min(limit or 1000, 1000)
            found = points.newest_first(db, node.id, name, span, size) if node else ()
            # Redacted first, or a filter could ask about hidden values.
            shown = (visible_changes(snapshot.authorizer, snapshot.registry, some) for some in found)
            kept, total = [], 0
            for point in islice(filter(wanted, chain.from_iterable(shown)), limit):
                kept.append(point)
                total += len(point.value or b"")
                if total > limits.REPLY_BYTES:
                    raise TooLarge(f"the points are more than {limits.REPLY_BYTES:,} bytes; ask for fewer")
            return kept

        return await self._executor.read(caller, read)

    async def scan(self, caller: Caller, which: Points, work: Callable[[Iterator[Change]], T], page: int = 1000) -> T:
        """Give `work` the points of many entities, newest first, off the event loop."""
        entity = self._executor.registry.entity(which.kind)
        name = self._name(entity, which.aspect)

        def read(snapshot: Snapshot) -> T:
            ids = None if which.urns is None else [node.id for node in snapshot.by_urns(which.urns).values()]
            found = points.of_kind(unfiltered(snapshot), entity.name, name, which.start, which.before, ids, page)
            return work(chain.from_iterable(visible_changes(snapshot.authorizer, snapshot.registry, p) for p in found))

        return await self._executor.read(caller, read)

    async def delete(self, caller: Caller, urn: str, aspect: str | None, span: tuple[int, int]) -> int:
        """Delete the points of one aspect, or of all, in a span of time. Says how many there were."""
        entity = self._executor.registry.entity_of(urn)
        names = [self._name(entity, aspect)] if aspect else [a.name for a in entity.aspects.values() if a.timeseries]

        @operation
        def work(edit: Editor) -> int:
            db, node = unfiltered(edit), edit.by_urns([urn]).get(urn)
            count = sum(points.count(db, node.id, name, span) for name in names) if node else 0
            edit.apply([Proposal(urn, name, op=Op.DELETE, span=span) for name in names])
            return count

        return await self._executor.write(caller, work)

    async def truncate(self, caller: Caller, kind: str, aspect: str, end: int, dry_run: bool) -> int:
        """Delete an aspect's points up to a time, for every entity of a type."""
        require_admin(caller, "truncate timeseries")
        entity = self._executor.registry.entity(kind)
        name = self._name(entity, aspect)
        counts = await self._executor.read(
            caller, lambda snapshot: points.counts_by_urn(unfiltered(snapshot), entity.name, name, end)
        )
        proposals = [] if dry_run else [Proposal(urn, name, op=Op.DELETE, span=(ALL_TIME[0], end)) for urn in counts]
        for some in in_batches(proposals, _ENTITIES_AT_ONCE):
            await self._executor.write(caller, partial(apply_now, proposals=some))
        return sum(counts.values())

    def _name(self, entity: EntityType, aspect: str) -> str:
        found = self._executor.registry.aspect(entity, aspect)
        if not found.timeseries:
            raise InvalidValue(f"{found.name} is not a timeseries aspect")
        return found.name
