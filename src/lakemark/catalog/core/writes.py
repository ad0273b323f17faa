"""Changing metadata."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from msgspec import Struct

from lakemark.catalog.access import write_guard
from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.search.index_state import IndexState
from lakemark.model import codec, writes
from lakemark.model.links import without_reference
from lakemark.model.records import Caller
from lakemark.model.registry import Registry
from lakemark.model.writes import Batch, Proposal, Receipt
from lakemark.store import aspects, graph, log, nodes, points
from lakemark.store.commit import commit
from lakemark.store.database import Connection
from lakemark.store.store import Store

T = TypeVar("T")
_BULK_WRITES = 20
# Larger batches are validated off the event loop.
_INLINE_BYTES = 1024 * 1024
_REFERRERS_AT_ONCE = 500


class Deletion(Struct):
    aspects: int
    points: int


class Referrer(Struct):
    urn: str
    aspect: str
    relationship: str


class Committer:
    """Commits proposals inside a transaction that is already open, if the caller may make them."""

    def __init__(self, db: Connection, registry: Registry, caller: Caller) -> None:
        self._db, self._registry, self._caller = db, registry, caller
        self.authorizer = Authorizer(db, caller)

    def __call__(self, proposals: Sequence[Proposal], ingestion: bool = False) -> Receipt:
        return self.commit(Batch(writes.prepare(self._registry, proposals), self._caller.urn, ingestion))

    def commit(self, batch: Batch) -> Receipt:
        inspect = None
        if self._caller.limited:
            write_guard.check_targets(self.authorizer, batch.writes)
            inspect = partial(write_guard.check_commit, self.authorizer, log.head(self._db))
        return commit(self._db, self._registry, [batch], inspect)[0]


class Writes:
    def __init__(self, store: Store, index: IndexState) -> None:
        self._store = store
        self._index = index

    async def apply(self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool = False) -> Receipt:
        """Store all of the proposals, or none."""
        writes.check_batch_size(len(proposals))
        if sum(len(proposal.body or b"") for proposal in proposals) > _INLINE_BYTES:
            checked = await asyncio.to_thread(writes.prepare, self._store.registry, proposals)
        else:
            checked = writes.prepare(self._store.registry, proposals)
        if len(checked) >= _BULK_WRITES:
            await self._index.keep_pace()
        batch = Batch(checked, caller.urn, ingestion)
        if caller.limited:
            return await self.transact(caller, lambda _, apply: apply.commit(batch))
        return await self._store.commit(batch)

    async def transact(self, caller: Caller, work: Callable[[Connection, Committer], T]) -> T:
        """Read, decide and write with no other write in between."""
        return await asyncio.wrap_future(self.submit(caller, work))

    def submit(self, caller: Caller, work: Callable[[Connection, Committer], T]) -> "Future[T]":
        return self._store.submit(lambda db: work(db, Committer(db, self._store.registry, caller)))

    async def delete(self, caller: Caller, urn: str) -> Deletion:
        """Hard-delete an entity with its columns. Its history stays in the log."""

        def work(db: Connection, apply: Committer) -> Deletion:
            node = nodes.by_urn(db, urn)
            found = (
                Deletion(len(aspects.values_of(db, [node.id])), points.count(db, node.id)) if node else Deletion(0, 0)
            )
            apply([writes.delete(urn)])
            return found

        return await self.transact(caller, work)

    async def delete_references(self, caller: Caller, urn: str, dry_run: bool) -> list[Referrer]:
        """Take an entity out of every aspect that names it."""
        registry = self._store.registry
        registry.entity_of(urn)

        def seen(db: Connection) -> list[Referrer]:
            authorizer, found = Authorizer(db, caller), _references(db, urn)
            hidden = authorizer.hidden_urns({urn, *(reference.urn for reference in found)})
            return [] if urn in hidden else [reference for reference in found if reference.urn not in hidden]

        references = await self._store.read(seen)

        def remove(some: list[Referrer], db: Connection, apply: Committer) -> None:
            apply(removals(db, registry, urn, some))

        for start in range(0, 0 if dry_run else len(references), _REFERRERS_AT_ONCE):
            await self.transact(caller, partial(remove, references[start : start + _REFERRERS_AT_ONCE]))
        return references


def _references(db: Connection, urn: str) -> list[Referrer]:
    node = nodes.by_urn(db, urn)
    return [Referrer(*row) for row in graph.referrers(db, node.id)] if node else []


def removals(db: Connection, registry: Registry, urn: str, references: list[Referrer] | None = None) -> list[Proposal]:
    """The writes that take a URN out of some of the aspects that name it, or out of all."""
    references = _references(db, urn) if references is None else references
    holders = nodes.by_urns(db, {reference.urn for reference in references})
    held = aspects.of_nodes(db, [node.id for node in holders.values()], {r.aspect for r in references})
    proposals = []
    for reference in references:
        holder = holders[reference.urn]
        entity, current = registry.entities.get(holder.kind), held[holder.id].get(reference.aspect)
        # A key names its parent for good.
        if entity and current and reference.aspect in entity.aspects and reference.aspect != entity.key.name:
            value = without_reference(entity.aspects[reference.aspect], current.change.decoded(), urn)
            if value is None:
                proposals.append(writes.delete(holder.urn, reference.aspect))
            else:
                proposals.append(Proposal(holder.urn, reference.aspect, codec.encode(value)))
    return proposals
