"""Ingestion runs, and undoing one. A rollback appends changes; it never rewrites the log."""

from collections import defaultdict
from functools import partial

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.writes import Committer, Writes
from lakemark.model import codec, writes
from lakemark.model.records import Aspect, Caller, Change, SystemMetadata
from lakemark.model.writes import Op, Proposal
from lakemark.store import aspects, nodes, runs
from lakemark.store.database import Connection
from lakemark.store.store import Store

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


class IngestionRuns:
    def __init__(self, store: Store, writing: Writes) -> None:
        self._store = store
        self._writing = writing

    async def recent(self, caller: Caller, start: int, count: int, include_removed: bool) -> list[IngestionRun]:
        require_admin(caller, "list ingestion runs")
        return [
            IngestionRun(*row)
            for row in await self._store.read(lambda db: runs.summaries(db, include_removed, start, count))
        ]

    async def rows(self, caller: Caller, run: str, start: int, count: int, include_removed: bool) -> list[Change]:
        require_admin(caller, "list ingestion runs")
        return await self._store.read(lambda db: runs.rows_of(db, run, include_removed, start, count))

    async def roll_back(self, caller: Caller, run: str, hard: bool, dry_run: bool) -> Rollback:
        """Undo what the run changed and nobody has changed since.

        Entities that it created are soft-deleted, or with `hard` deleted with all that others added.
        """
        require_admin(caller, "roll a run back")
        report = Rollback()
        ids = await self._store.read(lambda db: runs.nodes_of(db, run))
        for start in range(0, len(ids), _ENTITIES_AT_ONCE):
            plan = partial(self._plan, run=run, ids=ids[start : start + _ENTITIES_AT_ONCE], hard=hard, report=report)
            if dry_run:
                await self._store.read(plan)
            else:
                await self._writing.transact(caller, partial(_carry_out, plan))
        return report

    async def delete_by_registry(self, caller: Caller, name: str, version: str, dry_run: bool) -> Rollback:
        """Delete the aspects whose writer said that they belong to a version of a custom registry."""
        require_admin(caller, "delete by registry")

        def belongs(system: bytes) -> bool:
            sent = codec.parse(system, SystemMetadata)
            return (sent.registry_name, sent.registry_version) == (name, version)

        found = await self._store.read(lambda db: runs.current_where(db, belongs))
        proposals = [] if dry_run else [writes.delete(change.urn, change.aspect) for change in found]
        for start in range(0, len(proposals), _ENTITIES_AT_ONCE):
            await self._writing.apply(caller, proposals[start : start + _ENTITIES_AT_ONCE])
        keys = {entity.key.name for entity in self._store.registry.entities.values()}
        return Rollback(found, len({c.node for c in found}), sum(c.aspect in keys for c in found))

    def _plan(self, db: Connection, run: str, ids: list[int], hard: bool, report: Rollback) -> list[Proposal]:
        registry = self._store.registry
        kinds = {id_: registry.entities.get(node.kind) for id_, node in nodes.by_ids(db, ids).items()}
        held = aspects.of_nodes(db, ids)
        changes = [
            change
            for change in runs.last_words(db, run, ids)
            if (entity := kinds[change.node])
            and (aspect := entity.aspects.get(change.aspect))
            and not aspect.timeseries
        ]
        changes += [point for point in runs.points_of(db, run, ids) if point.aspect in registry.aspects]
        before = runs.before_run(db, changes)
        by_node: dict[int, list[Change]] = defaultdict(list)
        for change in changes:
            # What a purged value was replaced with has to stay.
            if not ((earlier := before[change.revision]) and earlier.is_purged):
                by_node[change.node].append(change)
        proposals = []
        for id_, own in by_node.items():
            entity, urn = kinds[id_], own[0].urn
            assert entity is not None
            key = next((change for change in own if change.aspect == entity.key.name), None)
            created = key is not None and key.value is not None
            # A soft-deleted key stays with its run, so a second rollback finds nothing but the key.
            if created and not hard and len(own) == 1 and _is_removed(held[id_].get("status")):
                continue
            report.undone += own
            report.entities += 1
            if created:
                report.deleted_entities += 1
                if others := sum(aspect.change.run != run for aspect in held[id_].values()):
                    report.shared[urn] = others
            if created and (hard or "status" not in entity.aspects) and (hard or urn not in report.shared):
                proposals.append(writes.delete(urn))
                continue
            for change in own:
                if change is not key and not (created and change.aspect == "status"):
                    proposals.append(_undo(change, before[change.revision]))
            if created and "status" in entity.aspects:
                proposals.append(writes.upsert(urn, "status", {"removed": True}))
        return proposals


def _carry_out(plan: "partial[list[Proposal]]", db: Connection, apply: Committer) -> None:
    apply(plan(db))


def _is_removed(status: Aspect | None) -> bool:
    return status is not None and bool(status.change.decoded().get("removed"))


def _undo(change: Change, before: Change | None) -> Proposal:
    if before is None:
        return Proposal(change.urn, change.aspect, op=Op.DELETE, point=change.value if change.version == 0 else None)
    # The value goes back to the run that wrote it, so that run can be rolled back in its turn.
    system = codec.parse(before.system, SystemMetadata) if before.system else None
    return Proposal(change.urn, change.aspect, before.value, system=system, restores=before.revision)
