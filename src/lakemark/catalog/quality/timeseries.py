"""Timeseries aspects: profiles, usage, run events, ingestion checkpoints."""

from collections.abc import Callable
from itertools import islice

from lakemark.catalog.access.authorizer import Authorizer, require_admin
from lakemark.catalog.access.redaction import changes_seen
from lakemark.catalog.core.writes import Committer, Writes
from lakemark.model.errors import InvalidValue
from lakemark.model.records import Caller, Change
from lakemark.model.registry import EntityType
from lakemark.model.writes import Op, Proposal
from lakemark.store import nodes, points
from lakemark.store.database import Connection
from lakemark.store.store import Store

ALL_TIME = points.ALL_TIME
_ENTITIES_AT_ONCE = 100


class Timeseries:
    def __init__(self, store: Store, writing: Writes) -> None:
        self._store = store
        self._writing = writing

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
        name = self._name(self._store.registry.entity_of(urn), aspect)

        def read(db: Connection) -> list[Change]:
            node = (authorizer := Authorizer(db, caller)).node(urn)
            found = points.newest_first(db, node.id, name, span, min(limit or 1000, 1000)) if node else ()
            return changes_seen(authorizer, self._store.registry, list(islice(filter(wanted, found), limit)))

        return await self._store.read(read)

    async def delete(self, caller: Caller, urn: str, aspect: str | None, span: tuple[int, int]) -> int:
        """Delete the points of one aspect, or of all, in a span of time. Says how many there were."""
        entity = self._store.registry.entity_of(urn)
        names = [self._name(entity, aspect)] if aspect else [a.name for a in entity.aspects.values() if a.timeseries]

        def work(db: Connection, apply: Committer) -> int:
            node = nodes.by_urn(db, urn)
            count = sum(points.count(db, node.id, name, span) for name in names) if node else 0
            apply([Proposal(urn, name, op=Op.DELETE, span=span) for name in names])
            return count

        return await self._writing.transact(caller, work)

    async def truncate(self, caller: Caller, kind: str, aspect: str, end: int, dry_run: bool) -> int:
        """Delete an aspect's points up to a time, for every entity of a type."""
        require_admin(caller, "truncate timeseries")
        entity = self._store.registry.entity(kind)
        name = self._name(entity, aspect)
        counts = await self._store.read(lambda db: points.counts_by_urn(db, entity.name, name, end))
        proposals = [] if dry_run else [Proposal(urn, name, op=Op.DELETE, span=(ALL_TIME[0], end)) for urn in counts]
        for start in range(0, len(proposals), _ENTITIES_AT_ONCE):
            await self._writing.apply(caller, proposals[start : start + _ENTITIES_AT_ONCE])
        return sum(counts.values())

    def _name(self, entity: EntityType, aspect: str) -> str:
        found = self._store.registry.aspect(entity, aspect)
        if not found.timeseries:
            raise InvalidValue(f"{found.name} is not a timeseries aspect")
        return found.name
