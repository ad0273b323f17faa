"""A dry run: the real commit, with its checks, in a transaction that is then rolled back."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.writes import Committer
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import urns
from lakemark.model.records import Caller, State
from lakemark.model.writes import Proposal, Receipt
from lakemark.store import log, nodes
from lakemark.store.database import Connection
from lakemark.store.store import Store


class DryRun(Struct):
    receipt: Receipt
    # The columns and assets that would go. A table stands for its columns.
    drops: list[Impact]


class _RollBack(Exception):
    def __init__(self, receipt: Receipt, dropped: set[int]) -> None:
        self.receipt, self.dropped = receipt, dropped


class DryRuns:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def run(self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool) -> DryRun:
        registry = self._store.registry

        def attempt(db: Connection) -> _RollBack:
            head = log.head(db)
            receipt = Committer(db, registry, caller)(proposals, ingestion)
            ids = {id_ for id_, _ in nodes.replaced_between(db, head + 1, receipt.revision)}
            now, before = nodes.by_ids(db, ids), nodes.by_ids(db, ids, head)
            lost = {id_ for id_, was in before.items() if was.state == State.LIVE and now[id_].state != State.LIVE}
            raise _RollBack(Receipt(head, receipt.changed, receipt.unchanged), lost)

        try:
            outcome = await self._store.transact(attempt)
        except _RollBack as rolled_back:
            outcome = rolled_back

        def report(db: Connection) -> list[Impact]:
            lost = [node for _, node in sorted(nodes.by_ids(db, outcome.dropped).items())]
            columns = [node for node in lost if node.kind == urns.COLUMN and node.parent not in outcome.dropped]
            assets = [node for node in lost if (type_ := registry.entities.get(node.kind)) and type_.tree == "asset"]
            return impact_of(Snapshot(db, registry, caller), [*assets, *columns])

        return DryRun(outcome.receipt, await self._store.read(report))
