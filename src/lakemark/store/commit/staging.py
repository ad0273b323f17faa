"""Turning writes into log entries: preconditions, patches, merging with other sources, and dropping no-ops."""

from msgspec.structs import replace

from lakemark.model import codec, column_entries, sources, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA
from lakemark.model.errors import AlreadyExists, LakemarkError, PreconditionFailed, clip
from lakemark.model.facts import Facts
from lakemark.model.lineage import LINEAGE
from lakemark.model.patch import Patch, apply_patch
from lakemark.model.placement import ALIASES, platform_of
from lakemark.model.records import Node, State
from lakemark.model.registry import AspectType
from lakemark.model.sources import PEOPLE
from lakemark.model.statements import Statements, differs_only_in_stamps
from lakemark.model.writes import Batch, Conditions, Op, Receipt, Write
from lakemark.store import tables
from lakemark.store.commit.derived_fields import WITH_DERIVED_FIELDS, settled
from lakemark.store.commit.merging import Merger
from lakemark.store.commit.renames import follow_renames, follow_table_rename, with_edges_from_old_names
from lakemark.store.commit.statements import StatementBook
from lakemark.store.commit.timeseries import PointStager
from lakemark.store.commit.workspace import Author, Held, Workspace
from lakemark.store.database import Row

_ATTRIBUTED = {"globalTags": "tags", "glossaryTerms": "terms", "ownership": "owners"}


class Stager:
    def __init__(self, work: Workspace, writes: list[Write]) -> None:
        self._work = work
        self._sightings: dict[tuple[int, str], Row] = {}
        self._batch_start = work.head
        self._warnings: dict[str, None] = {}
        work.load([write.proposal.urn for write in writes])
        # By write, the URN that it was sent to.
        self._sent_to = {id(write): write.proposal.urn for write in writes if write.aspect.name == "status"}
        for write in writes if work.meant else ():
            self._respell(write)
        doomed = [work.nodes[w.proposal.urn] for w in writes if w.deletes_entity and w.proposal.urn in work.nodes]
        work.load_columns(doomed)
        self.book = StatementBook(work, writes)
        self._timeseries = PointStager(work, writes, doomed)
        self._merger = Merger(work, self.book, self._timeseries)

    def stage(self, batch: Batch) -> Receipt:
        """The receipt has the revision of the batch's own last change."""
        changed, self._batch_start, self._warnings = 0, self._work.head, {}
        for write in batch.writes:
            try:
                changed += self._stage(write, batch)
            except LakemarkError as error:
                raise error.within(write.label) from None
        return Receipt(self._work.head, changed, len(batch.writes) - changed, list(self._warnings))

    def flush(self) -> None:
        self._timeseries.flush()
        self._work.db.insert(tables.SIGHTINGS, list(self._sightings.values()), replace=True)

    def _respell(self, write: Write) -> None:
        meant = self._work.resolve(write.proposal.urn)
        if meant != write.proposal.urn:
            write.proposal, write.key = replace(write.proposal, urn=meant), write.entity.key_of(meant)

    def _stage(self, write: Write, batch: Batch) -> bool:
        work, aspect = self._work, write.aspect
        if work.meant:
            self._respell(write)
        proposal, author = write.proposal, Author(batch.actor, write.run, write.system)
        node, source = work.nodes.get(proposal.urn), _source_of(write, batch)
        if node is not None and not node.exists and self._stays_deleted(node, write, source):
            return False
        if node is not None and _is_deletion_by_connector(write, source):
            # A connector that finds a table renamed deletes the old name.
            if self._sent_to[id(write)] in work.value(node, ALIASES).get("former", ()):
                return False
            if write.run and node.kind == "dataset" and follow_table_rename(self._merger, node, write.run, author):
                return True
        if aspect.timeseries:
            return self._timeseries.stage(write, author)
        old = work.aspects.get(node.id, {}).get(aspect.name) if node else None
        if proposal.undoes_run and node is not None:
            work.rolled_back.add((node.id, aspect.name))
        if proposal.conditions:
            _check(proposal.conditions, old)
        if write.deletes_entity:
            return node is not None and self._delete_entity(node, write, author)
        if (proposal.op is Op.CREATE and old) or (proposal.op is Op.CREATE_ENTITY and self._existed(node, write)):
            if proposal.conditions and proposal.conditions.skip_existing:
                return False
            raise AlreadyExists(f"the {'aspect' if proposal.op is Op.CREATE else 'entity'} already exists")
        if aspect is write.entity.key:
            # A key says only what its URN says.
            if old is None:
                work.touch(proposal.urn, write.entity, write.key, author)
                return True
            return self._put(node, write, old.body, author, source)
        if proposal.op is Op.MERGE:
            return self._merger.merge_entities(write, author)
        if proposal.undoes_run and node is not None and not self.book.has_rows(node, aspect.name):
            # What a run wrote before was the same source's, or there would be several.
            is_same = old is not None and (write.run or old.source == PEOPLE)
            return self._put(node, write, write.body, author, old.source if old and is_same else None)
        if node is not None and aspect.name == LINEAGE and source != PEOPLE:
            self._keep_edges_from_old_names(node, write, old, source)
        if aspect.name in WITH_DERIVED_FIELDS and proposal.op is not Op.REVERT and not proposal.undoes_run:
            write.body = settled(aspect.name, write.body, self._last_word(node, write, old, source), source == PEOPLE)
        is_shared = node is not None and aspect.name != ALIASES and self.book.is_shared(node, aspect.name, source)
        if is_shared or proposal.op is Op.REVERT:
            return node is not None and self._stage_shared(node, write, author, source)
        body = (
            write.body
            if write.patch is None
            else self._patched(write, write.patch, old.body if old else None, batch.actor)
        )
        if old and body and body != old.body and source != PEOPLE and not proposal.undoes_run and aspect.name != SCHEMA:
            body = old.body if differs_only_in_stamps(aspect, old.value, codec.decode(body)) else body
        if node is not None and aspect.name == SCHEMA and old and body and body != old.body:
            follow_renames(self._merger, node, write, body, author, source)
        return self._put(node, write, body, author, source)

    def _last_word(self, node: Node | None, write: Write, old: Held | None, source: str) -> bytes | None:
        """People's is the stored value."""
        if node is not None and source != PEOPLE and (own := self.book.statement(node, write.aspect.name, source)):
            return own
        return old.body if old and source in (PEOPLE, old.source) else None

    def _keep_edges_from_old_names(self, node: Node, write: Write, old: Held | None, source: str) -> None:
        said = self._last_word(node, write, old, source)
        if said and write.body and said != write.body:
            lineage = codec.decode(write.body)
            if (kept := with_edges_from_old_names(self._work, codec.decode(said), lineage)) is not lineage:
                write.body = codec.encode(kept)

    def _stage_shared(self, node: Node, write: Write, author: Author, source: str) -> bool:
        aspect, old = write.aspect, self._work.aspects[node.id].get(write.aspect.name)
        said, body = self._with_write(node, write, old, author, source)
        is_changed = aspect.name == SCHEMA and old and body and body != old.body
        if is_changed and follow_renames(self._merger, node, write, body or b"", author, source):
            said, body = self._with_write(node, write, old, author, source)
        changed = self._put(node, write, body, author, None)
        self.book.keep(node, aspect.name, said)
        return changed

    def _with_write(
        self, node: Node, write: Write, old: Held | None, author: Author, source: str
    ) -> tuple[Statements, bytes | None]:
        """The statements once a write is among them, and the value to store."""
        proposal, body, stored = write.proposal, write.body, old.value if old else None
        if write.patch is not None:
            body = self._patched(write, write.patch, self._patch_base(node, write, old, source), author.actor)
        said = self.book.open(node, write.aspect, None if proposal.op is Op.REVERT else body)
        if proposal.op is Op.REVERT:
            said.revert(tuple(codec.decode(body or b"[]")))
        elif proposal.undoes_run:
            said.undo(proposal.undoes_run, restored := _decoded(body))
            if said.value(restored) is restored:
                return said, body
        elif source == PEOPLE:
            said.edit(_decoded(body))
            return said, body
        else:
            said.state(source, write.run, body, self._claims(write, said, old, author))
        value = said.value(stored)
        return said, old.body if old and value is stored else self.book.checked(write.aspect, value)

    def _claims(self, write: Write, said: Statements, old: Held | None, author: Author) -> Facts:
        """An ingestion that deletes a value, or patches a part out of it, takes that for its own."""
        if write.proposal.claims is not None or old is None:
            return said.split(write.proposal.claims)
        if write.patch is None:
            return said.split(old.value if write.proposal.op is Op.DELETE else None)
        kept = said.split(_decoded(self._patched(write, write.patch, old.body, author.actor)))
        return {path: fact for path, fact in said.split(old.value).items() if path not in kept}

    def _patch_base(self, node: Node, write: Write, old: Held | None, source: str) -> bytes | None:
        """A source patches its own statement. A schema that listed only the patched columns would drop the others."""
        if source != PEOPLE and (own := self.book.statement(node, write.aspect.name, source)):
            return own
        return old.body if old and (source == PEOPLE or write.aspect.name == SCHEMA) else None

    def _put(self, node: Node | None, write: Write, body: bytes | None, author: Author, source: str | None) -> bool:
        work, aspect, proposal = self._work, write.aspect, write.proposal
        old = work.aspects.get(node.id, {}).get(aspect.name) if node else None
        if body is None and old is None:
            return False
        if node and old and body and _means_the_same(aspect, old, body):
            seen = (proposal.system and proposal.system.last_observed) or work.time
            self._sightings[node.id, aspect.name] = (node.id, aspect.name, old.revision, seen, write.run)
            return False
        touched = work.touch(proposal.urn, write.entity, write.key, author)
        work.put(touched, aspect.name, body, author, proposal.restores, source)
        return True

    def _stays_deleted(self, node: Node, write: Write, source: str) -> bool:
        if not self.book.is_buried(node, write.entity.key.name):
            return False
        if source == PEOPLE:
            self.book.set_buried(node, write.entity.key.name, False)
            return False
        self._warnings[f"{clip(node.urn)} was left out, as a person has deleted it; create it again to take it in"] = (
            None
        )
        return True

    def _existed(self, node: Node | None, write: Write) -> bool:
        """Whether the entity was there before this batch, which may create it in several writes."""
        key = self._work.aspects.get(node.id, {}).get(write.entity.key.name) if node else None
        return key is not None and key.revision <= self._batch_start

    def _patched(self, write: Write, patch: Patch, base: bytes | None, actor: str) -> bytes | None:
        registry = self._work.registry
        hints: dict[str, object] = {"actor": actor, "time": self._work.time}
        if platform := platform_of(registry, write.entity, write.key):
            hints["platform"] = platform
        value = apply_patch(registry.schema, write.aspect.record, _decoded(base), patch, hints)
        return settled(write.aspect.name, self.book.checked(write.aspect, value), base, by_person=False, is_patch=True)

    def _delete_entity(self, node: Node, write: Write, author: Author) -> bool:
        work, start = self._work, self._work.head
        is_ingested = any(
            self.book.is_shared(node, name, PEOPLE) for name in work.aspects[node.id] if name != write.aspect.name
        )
        columns = list(work.columns.get(node.id, {}).values())
        for doomed in (*columns, node):
            self._merger.erase(doomed, author)
        if work.head == start:
            return False
        for doomed in (*columns, node):
            if doomed.state != State.UNDECLARED or doomed.id in work.touched:
                work.change(doomed, work.head, state=State.HARD_DELETED)
                if doomed.kind == urns.COLUMN:
                    work.change(doomed, work.head, segment=None)
        self.book.set_buried(node, write.aspect.name, write.proposal.op is Op.BURY and is_ingested)
        return True


def _means_the_same(aspect: AspectType, old: Held, body: bytes) -> bool:
    if body == old.body:
        return True
    if aspect.name in COLUMN_ARRAYS:
        edit = column_entries.edit_between(aspect.name, old.body, body)
        if not aspect.schema.same(aspect.record, edit.old, edit.new):
            return False
    return aspect.schema.same(aspect.record, old.value, codec.decode(body))


def _source_of(write: Write, batch: Batch) -> str:
    """Ingestions that give no name are one source, except those that put their name on what they attach."""
    if write.proposal.source or not batch.ingestion:
        return write.proposal.source or PEOPLE
    name, is_curated = sources.pipeline_of(write.proposal.system)
    if not name and write.aspect.name in _ATTRIBUTED and write.body and b'"attribution"' in write.body:
        entries = codec.decode(write.body)[_ATTRIBUTED[write.aspect.name]]
        name = " ".join(sorted(set(filter(None, map(sources.attributed_to, entries)))))
    return sources.ingestion(name, is_curated)


def _is_deletion_by_connector(write: Write, source: str) -> bool:
    is_status = write.aspect.name == "status" and source not in (PEOPLE, sources.CRAWL, sources.EVENTS)
    return is_status and bool((_decoded(write.body) or {}).get("removed"))


def _decoded(body: bytes | None) -> Json | None:
    return None if body is None else codec.decode(body)


def _check(conditions: Conditions, old: Held | None) -> None:
    version = old.version if old else -1
    if conditions.version not in (None, version):
        found = f"is at version {version}" if old else "is absent"
        raise PreconditionFailed(f"expected version {conditions.version}, but the aspect {found}")
    if old and conditions.unmodified_since is not None and old.time > conditions.unmodified_since:
        raise PreconditionFailed("the aspect was modified after the time given")
    if old and conditions.modified_since is not None and old.time <= conditions.modified_since:
        raise PreconditionFailed("the aspect was not modified after the time given")
