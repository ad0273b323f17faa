"""Taking values out of history for good. The log keeps its rows, so revisions stay gapless."""

import asyncio
from collections.abc import Sequence
from functools import partial

from msgspec import UNSET, Struct, UnsetType

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.history.retention.passes import Pass
from lakemark.catalog.search.index_state import IndexState
from lakemark.model import writes
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.records import Caller, now_millis
from lakemark.model.retention import kinds_named
from lakemark.store import log, nodes, purges
from lakemark.store.database import Connection
from lakemark.store.store import Store

# Other writes get their turn after each stretch.
_REVISIONS_AT_ONCE = 2_000


class Purged(Struct):
    # How many were blanked.
    values: int
    # The oldest revision that can still be read.
    horizon: int
    # How many expired, if that was asked for.
    runs: int | UnsetType = UNSET
    points: int | UnsetType = UNSET


class Purges:
    def __init__(self, store: Store, executor: Executor, index: IndexState) -> None:
        self._store = store
        self._executor = executor
        self._index = index

    async def entity(self, caller: Caller, urn: str, keep_current: bool) -> Purged:
        """Hard-delete an entity unless `keep_current`, and blank every value that it and its columns once had."""
        require_admin(caller, "purge")
        registry = self._store.registry
        registry.entity_of(urn).key_of(urn)

        @operation
        def work(edit: Editor) -> Purged:
            db = unfiltered(edit)
            if (node := nodes.by_urn(db, urn)) is None:
                raise NotFound(f"{clip(urn)} does not exist, and never has")
            if not keep_current:
                edit.apply([writes.delete(node.urn)])
            return Purged(*purges.blank_entity(db, registry, caller.urn, nodes.by_ids(db, [node.id])[node.id]))

        return await self._finish(caller, await self._executor.write(caller, work))

    async def before(self, caller: Caller, time: int, expire: Sequence[str] = (), keep_history: bool = False) -> Purged:
        """Blank the values that were replaced before a time. The catalog from then on reads as it did.

        The runs and points of the kinds in `expire` go too, by retention's rules; with `keep_history`, only they do.
        """
        require_admin(caller, "purge")
        if time > now_millis():
            raise Invalid("before must not be in the future")
        cutoffs = dict.fromkeys(kinds_named(expire), time)
        if keep_history and not cutoffs:
            raise Invalid("keep_history leaves nothing to purge, unless something is to expire")
        if keep_history:
            done = Purged(0, (await self._store.read(purges.horizons)).get(purges.EVERYTHING, 0))
        else:
            done = await self._blank_before(caller, time)
        if cutoffs:
            work = Pass(self._store.registry, cutoffs, is_patient=False)
            while (steps := await self._store.read(work.plan)) is not None:
                for step in steps:
                    await self._store.transact(step)
            done.runs, done.points = work.runs, work.points
        return await self._finish(caller, done)

    async def _blank_before(self, caller: Caller, time: int) -> Purged:
        def begin(db: Connection) -> int:
            horizon = log.revision_at(db, time - 1)
            purges.record(db, caller.urn, purges.EVERYTHING, horizon)
            return horizon

        # Recorded first, so that an interrupted purge leaves no half-blank past to be read.
        done = Purged(0, await self._store.transact(begin))
        for after in range(0, done.horizon, _REVISIONS_AT_ONCE):
            last = min(after + _REVISIONS_AT_ONCE, done.horizon)
            done.values += await self._store.transact(partial(purges.blank_between, after=after, last=last))
        return done

    async def _finish(self, caller: Caller, done: Purged) -> Purged:
        if done.values or done.runs:
            # An index keeps the words of replaced documents until their files happen to be merged.
            self._index.request_rebuild(caller)
        await asyncio.to_thread(purges.forget_pages, self._store.database)
        return done
