"""Turning writes into log entries: preconditions, patches, the ingestion merge, and dropping no-ops."""

from msgspec.structs import replace

from lakemark.model import codec, urns
from lakemark.model.attribution import SHARED_ASPECTS, merge_ingested
from lakemark.model.errors import AlreadyExists, LakemarkError, PreconditionFailed
from lakemark.model.patch import Patch, apply_patch
from lakemark.model.placement import platform_of, typed_key
from lakemark.model.records import Node, State
from lakemark.model.writes import Batch, Conditions, Op, Write
from lakemark.store import tables
from lakemark.store.commit.timeseries import PointStager
from lakemark.store.commit.workspace import Author, Held, Workspace
from lakemark.store.database import Row


def _deletes_entity(write: Write) -> bool:
    return write.proposal.op is Op.DELETE and write.aspect is write.entity.key


class Stager:
    def __init__(self, work: Workspace, writes: list[Write]) -> None:
        self._work = work
        self._sightings: dict[tuple[int, str], Row] = {}
        self._batch_start = work.head
        work.load([write.proposal.urn for write in writes])
        for write in writes if work.meant else ():
            if meant := work.meant.get(write.proposal.urn):
                write.proposal, write.key = replace(write.proposal, urn=meant), write.entity.key_of(meant)
        doomed = [work.nodes[w.proposal.urn] for w in writes if _deletes_entity(w) and w.proposal.urn in work.nodes]
        work.load_columns(doomed)
        work.load_aspects(list(work.nodes.values()))
        self._timeseries = PointStager(work, writes, doomed)

    def stage(self, batch: Batch) -> int:
        """Says how many of the writes changed something."""
        changed, self._batch_start = 0, self._work.head
        for write in batch.writes:
            try:
                changed += self._stage(write, batch)
            except LakemarkError as error:
                raise error.within(write.label) from None
        return changed

    def flush(self) -> None:
        self._timeseries.flush()
        self._work.db.insert(tables.SIGHTINGS, list(self._sightings.values()), replace=True)

    def _stage(self, write: Write, batch: Batch) -> bool:
        work, proposal, aspect = self._work, write.proposal, write.aspect
        author = Author(batch.actor, write.run, write.system)
        if aspect.timeseries:
            return self._timeseries.stage(write, author)
        node = work.nodes.get(proposal.urn)
        held = work.aspects.get(node.id, {}) if node else {}
        old = held.get(aspect.name)
        if proposal.undoes_run and node is not None:
            work.rolled_back.add((node.id, aspect.name))
        if proposal.conditions:
            _check(proposal.conditions, old)
        if proposal.op is Op.DELETE:
            return node is not None and self._delete(node, write, author)
        if (proposal.op is Op.CREATE and old) or (proposal.op is Op.CREATE_ENTITY and self._existed(node, write)):
            if proposal.conditions and proposal.conditions.skip_existing:
                return False
            raise AlreadyExists(f"the {'aspect' if proposal.op is Op.CREATE else 'entity'} already exists")
        if aspect is write.entity.key:
            # A key says only what its URN says.
            body = old.body if old else None
            if old is None:
                work.touch(proposal.urn, write.entity, write.key, author)
                return True
        elif write.patch is not None:
            body = self._patched(write, write.patch, old, batch.actor)
        else:
            body = write.body
            if batch.ingestion and old and body and body != old.body and aspect.name in SHARED_ASPECTS:
                body = codec.encode(merge_ingested(aspect.name, old.value, codec.decode(body)))
        if body is None:
            return False
        if node and old and (body == old.body or aspect.schema.same(aspect.record, old.value, codec.decode(body))):
            seen = (proposal.system and proposal.system.last_observed) or work.time
            self._sightings[node.id, aspect.name] = (node.id, aspect.name, old.revision, seen, write.run)
            return False
        touched = work.touch(proposal.urn, write.entity, write.key, author)
        work.put(touched, aspect.name, body, author, proposal.restores)
        return True

    def _existed(self, node: Node | None, write: Write) -> bool:
        """Whether the entity was there before this batch, which may create it in several writes."""
        key = self._work.aspects.get(node.id, {}).get(write.entity.key.name) if node else None
        return key is not None and key.revision <= self._batch_start

    def _patched(self, write: Write, patch: Patch, old: Held | None, actor: str) -> bytes | None:
        registry = self._work.registry
        hints: dict[str, object] = {"actor": actor, "time": self._work.time}
        if platform := platform_of(registry, write.entity, write.key):
            hints["platform"] = platform
        current = codec.decode(old.body) if old else None
        value = apply_patch(registry.schema, write.aspect.record, current, patch, hints)
        return None if value is None else registry.validator.check(write.aspect.record, codec.encode(value))

    def _delete(self, node: Node, write: Write, author: Author) -> bool:
        work = self._work
        if not _deletes_entity(write):
            if write.aspect.name not in work.aspects.get(node.id, {}):
                return False
            work.put(work.touch(node.urn, write.entity, write.key, author), write.aspect.name, None, author)
            return True
        start = work.head
        columns = list(work.columns.get(node.id, {}).values())
        for doomed in (*columns, node):
            self._erase(doomed, author)
        if work.head == start:
            return False
        for doomed in (*columns, node):
            if doomed.state != State.UNDECLARED or doomed.id in work.touched:
                work.change(doomed, work.head, state=State.HARD_DELETED)
                if doomed.kind == urns.COLUMN:
                    work.change(doomed, work.head, segment=None)
        return True

    def _erase(self, node: Node, author: Author) -> None:
        """Log a tombstone for everything that an entity has, its key last."""
        work = self._work
        held = work.aspects.get(node.id)
        if not held or (typed := typed_key(work.registry, node.urn)) is None:
            return
        touched = work.touch(node.urn, *typed, author)
        self._timeseries.delete(node, None, None, author)
        for aspect in sorted(held, key=lambda name: name == touched.entity.key.name):
            work.put(touched, aspect, None, author)
        touched.born = None


def _check(conditions: Conditions, old: Held | None) -> None:
    version = old.version if old else -1
    if conditions.version not in (None, version):
        found = f"is at version {version}" if old else "is absent"
        raise PreconditionFailed(f"expected version {conditions.version}, but the aspect {found}")
    if old and conditions.unmodified_since is not None and old.time > conditions.unmodified_since:
        raise PreconditionFailed("the aspect was modified after the time given")
    if old and conditions.modified_since is not None and old.time <= conditions.modified_since:
        raise PreconditionFailed("the aspect was not modified after the time given")
