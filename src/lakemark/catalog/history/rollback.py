"""Ingestion runs, and undoing one or a bulk edit. A rollback appends changes; it never rewrites the log."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.writes import apply_now
from lakemark.catalog.history import edit_runs
from lakemark.model import codec, writes
from lakemark.model.records import Caller, Change, State, SystemMetadata
from lakemark.model.writes import Op, Proposal
from lakemark.store import aspects, nodes, runs

_ENTITIES_AT_ONCE = 200


class IngestionRun(Struct):
    id: str
    time: int
    rows: int


class Rollback(Struct):
    # The run's changes that were undone.
    undone: list[Change] = []
    entities: int = 0
    deleted_entities: int = 0
    # Entities that the run created and others have written to since, with the number of those aspects.
    shared: dict[str, int] = {}
    # Values of a bulk edit that stay, as they have been changed or purged since.
    kept: int = 0


class IngestionRuns:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def recent(self, caller: Caller, start: int, count: int, include_removed: bool) -> list[IngestionRun]:
        require_admin(caller, "list ingestion runs")
        return [
            IngestionRun(*row)
            for row in await self._executor.read(
                caller, lambda snapshot: runs.summaries(unfiltered(snapshot), include_removed, start, count)
            )
        ]

    async def rows(self, caller: Caller, run: str, start: int, count: int, include_removed: bool) -> list[Change]:
        require_admin(caller, "list ingestion runs")
        return await self._executor.read(
            caller, lambda snapshot: runs.rows_of(unfiltered(snapshot), run, include_removed, start, count)
        )

    async def roll_back(self, caller: Caller, run: str, hard: bool, dry_run: bool) -> Rollback:
        """Undo what the run changed and nobody has changed since.

        Entities that it created are soft-deleted, or with `hard` deleted with all that others added.
        """
        require_admin(caller, "roll a run back")
        report = Rollback()
        ids = await self._executor.read(caller, lambda snapshot: runs.nodes_of(unfiltered(snapshot), run))
        for some in in_batches(ids, _ENTITIES_AT_ONCE):
            plan = partial(_plan, run=run, ids=some, hard=hard, report=report)
            if dry_run:
                await self._executor.read(caller, plan)
            else:
                await self._executor.write(caller, partial(_carry_out, plan=plan))
        return report

    async def roll_back_edit(self, caller: Caller, run: str, dry_run: bool) -> Rollback:
        """A bulk edit is undone in one transaction. Its author may do that too, with the rights that it has now."""
        report = Rollback()

        def plan(snapshot: Snapshot) -> _Plan:
            edit_runs.require_own(snapshot, run)
            return _plan(snapshot, run, runs.nodes_of(unfiltered(snapshot), run), False, report)

        if dry_run:
            await self._executor.read(caller, plan)
        else:
            await self._executor.write(caller, partial(_carry_out, plan=plan))
        return report

    async def delete_by_registry(self, caller: Caller, name: str, version: str, dry_run: bool) -> Rollback:
        """Delete the aspects whose writer said that they belong to a version of a custom registry."""
        require_admin(caller, "delete by registry")

        def belongs(system: bytes) -> bool:
            sent = codec.parse(system, SystemMetadata)
            return (sent.registry_name, sent.registry_version) == (name, version)

        found = await self._executor.read(caller, lambda snapshot: runs.current_where(unfiltered(snapshot), belongs))
        proposals = [] if dry_run else [writes.delete(change.urn, change.aspect) for change in found]
        for some in in_batches(proposals, _ENTITIES_AT_ONCE):
            await self._executor.write(caller, partial(apply_now, proposals=some))
        keys = {entity.key.name for entity in self._executor.registry.entities.values()}
        return Rollback(found, len({c.node for c in found}), sum(c.aspect in keys for c in found))


class _Plan(NamedTuple):
    proposals: list[Proposal]
    # URNs.
    soft_deleted: list[str]


def _plan(snapshot: Snapshot, run: str, ids: list[int], hard: bool, report: Rollback) -> _Plan:
    db, registry = unfiltered(snapshot), snapshot.registry
    found = nodes.by_ids(db, ids)
    kinds = {id_: registry.entities.get(node.kind) for id_, node in found.items()}
    held = aspects.of_nodes(db, ids)
    changes = [
        change
        for change in runs.last_words(db, run, ids)
        if (entity := kinds[change.node]) and (aspect := entity.aspects.get(change.aspect)) and not aspect.timeseries
    ]
    changes += [point for point in runs.points_of(db, run, ids) if point.aspect in registry.aspects]
    before = runs.before_run(db, changes)
    by_node: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        # What a purged value was replaced with has to stay.
        if not ((earlier := before[change.revision]) and earlier.is_purged):
            by_node[change.node].append(change)
        else:
            report.kept += 1
    plan, partly_undone = _Plan([], []), set()
    for change, proposal, kept in edit_runs.undo_overtaken(snapshot, run, ids):
        report.kept += kept
        if proposal:
            plan.proposals.append(proposal)
            report.undone.append(change)
            partly_undone.add(change.node)
    report.entities += len(partly_undone - by_node.keys())
    for id_, own in by_node.items():
        entity, urn = kinds[id_], own[0].urn
        assert entity is not None
        key = next((change for change in own if change.aspect == entity.key.name), None)
        created = key is not None and key.value is not None
        # A soft-deleted key stays with its run, so a second rollback finds nothing but the key.
        if created and not hard and len(own) == 1 and found[id_].state == State.SOFT_DELETED:
            continue
        report.undone += own
        report.entities += 1
        if created:
            report.deleted_entities += 1
            if others := sum(aspect.change.run != run for aspect in held[id_].values()):
                report.shared[urn] = others
        if created and (hard or "status" not in entity.aspects) and (hard or urn not in report.shared):
            plan.proposals.append(writes.delete(urn))
            continue
        for change in own:
            if change is not key and not (created and change.aspect == "status"):
                plan.proposals.append(_undo(change, before[change.revision]))
        if created:
            plan.soft_deleted.append(urn)
    return plan


@operation
def _carry_out(edit: Editor, plan: Callable[[Snapshot], _Plan]) -> None:
    proposals, soft_deleted = plan(edit)
    edit.apply(proposals)
    for urn in soft_deleted:
        deletion.set_removed(edit, urn, True)


def _undo(change: Change, before: Change | None) -> Proposal:
    if before is None:
        return Proposal(
            change.urn,
            change.aspect,
            op=Op.DELETE,
            undoes_run=change.run,
            point=change.value if change.version == 0 else None,
        )
    # The value goes back to the run that wrote it, so that run can be rolled back in its turn.
    system = codec.parse(before.system, SystemMetadata) if before.system else None
    return Proposal(
        change.urn, change.aspect, before.value, system=system, restores=before.revision, undoes_run=change.run
    )
