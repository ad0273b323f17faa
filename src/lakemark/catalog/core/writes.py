"""Writing aspects as they are sent, in batches."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from lakemark.catalog.core import deletion
from lakemark.catalog.core.deletion import Referrer
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.warnings import warn
from lakemark.catalog.search.index_state import IndexState
from lakemark.model import limits, writes
from lakemark.model.budgets import Turns
from lakemark.model.records import Caller
from lakemark.model.writes import Batch, Proposal, Receipt
from lakemark.store.database import Connection
from lakemark.store.store import Store

_BULK_WRITES = 20
# Larger batches are validated off the event loop.
_INLINE_BYTES = 1024 * 1024
_REFERRERS_AT_ONCE = 500
Step = Callable[[Connection], None]


@operation
def apply_now(edit: Editor, proposals: Sequence[Proposal]) -> Receipt:
    return edit.apply(proposals)


class Writes:
    def __init__(self, store: Store, executor: Executor, index: IndexState) -> None:
        self._store, self._executor, self._index = store, executor, index
        self._bulk = Turns(limits.TURNS_OF_CALLER)

    async def apply(
        self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool = False, first: Step | None = None
    ) -> Receipt:
        """Store all of the proposals, or none. `first` runs in their transaction, and may raise to stop it."""
        writes.check_batch_size(len(proposals))
        is_large = sum(len(proposal.body or b"") for proposal in proposals) > _INLINE_BYTES
        # Small batches need no turn, as those that wait together share a transaction.
        if not is_large and len(proposals) < _BULK_WRITES:
            return await self._apply(caller, proposals, ingestion, is_large, first)
        async with self._bulk.of(caller.name):
            return await self._apply(caller, proposals, ingestion, is_large, first)

    async def _apply(
        self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool, is_large: bool, first: Step | None
    ) -> Receipt:
        if is_large:
            checked = await asyncio.to_thread(writes.prepare, self._store.registry, proposals)
        else:
            checked = writes.prepare(self._store.registry, proposals)
        if len(checked) >= _BULK_WRITES:
            await self._index.keep_pace()
        batch = Batch(checked, caller.urn, ingestion)

        def work(transaction: Transaction) -> Receipt:
            if first:
                first(unfiltered(transaction))
            return Editor(transaction).commit(batch)

        if caller.limited or first:
            return await self._executor.write(caller, work)
        # With nothing to guard, batches that wait together can share a transaction.
        receipt = await self._store.commit(batch)
        warn(receipt.warnings)
        return receipt

    async def delete_references(self, caller: Caller, urn: str, dry_run: bool) -> list[Referrer]:
        """Take an entity out of every aspect that names it."""
        found = await self._executor.read(caller, partial(deletion.referrers, urn=urn))
        for some in in_batches([] if dry_run else found, _REFERRERS_AT_ONCE):
            await self._executor.write(caller, partial(deletion.remove_references, urn=urn, found=some))
        return found
