"""A dry run: the real commit, with its checks, in a transaction that is then rolled back."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.warnings import warn
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import urns
from lakemark.model.records import Caller, State
from lakemark.model.writes import Proposal, Receipt
from lakemark.store import nodes


class DryRun(Struct):
    receipt: Receipt
    # The columns and assets that would go. A table stands for its columns.
    drops: list[Impact]


class _RollBack(Exception):
    def __init__(self, receipt: Receipt, dropped: set[int]) -> None:
        self.receipt, self.dropped = receipt, dropped


class DryRuns:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def run(self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool) -> DryRun:
        @operation
        def attempt(edit: Editor) -> _RollBack:
            db, head = unfiltered(edit), edit.head()
            receipt = edit.apply(proposals, ingestion)
            ids = {id_ for id_, _ in nodes.replaced_between(db, head + 1, receipt.revision)}
            now, before = nodes.by_ids(db, ids), nodes.by_ids(db, ids, head)
            lost = {id_ for id_, was in before.items() if was.state == State.LIVE and now[id_].state != State.LIVE}
            raise _RollBack(Receipt(head, receipt.changed, receipt.unchanged, receipt.warnings), lost)

        try:
            outcome = await self._executor.write(caller, attempt)
        except _RollBack as rolled_back:
            outcome = rolled_back
        warn(outcome.receipt.warnings)

        def report(snapshot: Snapshot) -> list[Impact]:
            types = snapshot.registry.entities
            lost = [node for _, node in sorted(snapshot.by_ids(outcome.dropped).items())]
            columns = [node for node in lost if node.kind == urns.COLUMN and node.parent not in outcome.dropped]
            assets = [node for node in lost if (type_ := types.get(node.kind)) and type_.tree == "asset"]
            return impact_of(snapshot, [*assets, *columns])

        return DryRun(outcome.receipt, await self._executor.read(caller, report))
