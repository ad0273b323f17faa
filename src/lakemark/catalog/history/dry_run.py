"""A dry run: the real commit, with its checks, in a transaction that is then rolled back."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.warnings import warn
from lakemark.catalog.lineage.gate import Gate, Proposed, assets_and_columns
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import sources
from lakemark.model.columns import SCHEMA
from lakemark.model.records import Caller, State
from lakemark.model.verdicts import Verdict, nothing_to_check
from lakemark.model.writes import Proposal, Receipt
from lakemark.store import nodes


class DryRun(Struct):
    receipt: Receipt
    # The columns and assets that would go. A table stands for its columns.
    drops: list[Impact]
    verdict: Verdict


class _RollBack(Exception):
    def __init__(self, receipt: Receipt, lost: set[int], stated: dict[str, list[Proposed]], removed: set[str]) -> None:
        self.receipt, self.lost, self.stated, self.removed = receipt, lost, stated, removed


class DryRuns:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def run(self, caller: Caller, proposals: Sequence[Proposal], ingestion: bool, skipped: int) -> DryRun:
        """`skipped` is the number of writes that were left out of the batch, as the registry lacks their aspects."""
        if not (proposals or skipped):
            raise nothing_to_check("the batch has no writes")
        try:
            tried = await self._executor.write(caller, partial(_attempt, proposals=proposals, ingestion=ingestion))
        except _RollBack as rolled_back:
            tried = rolled_back
        warn(tried.receipt.warnings)
        return await self._executor.read(caller, partial(_report, tried=tried))


@operation
def _attempt(edit: Editor, proposals: Sequence[Proposal], ingestion: bool) -> _RollBack:
    db, head = unfiltered(edit), edit.head()
    schemas, statuses = (_by_source(proposals, aspect, ingestion) for aspect in (SCHEMA, "status"))
    removed = _said_removed(edit, statuses)
    receipt = edit.apply(proposals, ingestion)
    ids = {id_ for id_, _ in nodes.replaced_between(db, head + 1, receipt.revision)}
    now, before = nodes.by_ids(db, ids), nodes.by_ids(db, ids, head)
    raise _RollBack(
        Receipt(head, receipt.changed, receipt.unchanged, receipt.warnings),
        {id_ for id_, was in before.items() if was.state == State.LIVE and now[id_].state != State.LIVE},
        {source: _said_schemas(edit, source, tables) for source, tables in schemas.items()},
        _said_removed(edit, statuses) - removed,
    )


def _by_source(proposals: Sequence[Proposal], aspect: str, ingestion: bool) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for one in (one for one in proposals if one.aspect == aspect):
        unnamed = sources.ingestion(*sources.pipeline_of(one.system)) if ingestion else sources.PEOPLE
        found[one.source or unnamed].append(one.urn)
    return found


def _said_schemas(edit: Editor, name: str, tables: list[str]) -> list[Proposed]:
    """With patches applied, and whether or not another source outranks this one."""
    source, found = Source(edit, name), edit.by_urns(tables)
    source.preload(tables)
    read = edit.current if name == sources.PEOPLE else source.said
    return [
        Proposed(urn, ".".join(node.name for node in chain[1:]), schema)
        for urn, chain in zip(found, edit.ancestor_chains([*found.values()]), strict=True)
        if chain[-1].state == State.LIVE and (schema := read(chain[-1].urn, SCHEMA))
    ]


def _said_removed(edit: Editor, statuses: dict[str, list[str]]) -> set[str]:
    found = set()
    for name in statuses.keys() - {sources.PEOPLE}:
        source = Source(edit, name)
        source.preload(statuses[name])
        found |= {urn for urn in statuses[name] if source.said(urn, "status").get("removed")}
    return found


def _report(snapshot: Snapshot, tried: _RollBack) -> DryRun:
    gate, lost = Gate(), [node for _, node in sorted(snapshot.by_ids(tried.lost).items())]
    for source, tables in tried.stated.items():
        gate.compare(snapshot, source, tables)
    outranked = [node for _, node in sorted(snapshot.by_urns(tried.removed).items()) if node.state == State.LIVE]
    gate.drop(snapshot, [*lost, *outranked])
    return DryRun(tried.receipt, impact_of(snapshot, assets_and_columns(snapshot, lost)), gate.verdict(snapshot))
