"""A load: check all of it, store it in chunks with deletions last, then wait for the index."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lakemark.catalog.assets.structures import external_ids_of
from lakemark.catalog.assets.systems import NewSystem, create_system, delete_empty, find_system
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv import apply, dry_run, foreign_rows, missing_rows, relations
from lakemark.catalog.ingestion.csv.job_state import BODY, JsonUpload, MutablePatch
from lakemark.catalog.ingestion.csv.submit import PARTS
from lakemark.catalog.ingestion.csv.upload import Unit, Upload
from lakemark.catalog.lineage.gate import Gate
from lakemark.formats import structure_csv
from lakemark.jobs.tasks.task import Refused, Task
from lakemark.model import codec
from lakemark.model.errors import Conflict, Forbidden, Invalid, NotEmpty, NotFound, TooLarge, clip
from lakemark.model.records import Node
from lakemark.model.structures import MUTABLE, STRUCTURE, Fault
from lakemark.model.verdicts import nothing_to_check
from lakemark.store import jobs
from lakemark.store.scratch import Scratch

# Other writers wait for one chunk at most, which takes a fraction of a second.
_CHUNK_ROWS = 1000


class UploadTask(Task):
    @contextmanager
    def _files(self) -> Iterator[Path]:
        spool = self._catalog.jobs.spool
        with spool.workplace() as folder:
            for _ in spool.fetch(self._job.token, folder):
                self._check_stop()
            if not any(folder.iterdir()):
                raise Invalid("this job's upload is no longer kept; send it again")
            yield folder


class LoadTask(UploadTask):
    def _work(self, subject: Node) -> None:
        with self._files() as folder, closing(Scratch(folder / "scratch")) as scratch:
            upload = self._checked(folder, scratch)
            graft_parent, name = self._graft_parent(upload), self.settings.new_system
            system = self._read(partial(_found, name=name)) if name and subject.kind == "metalake" else subject
            references = self._references(upload, system, graft_parent)
            if system is not None or self.settings.dry_run:
                self._load(upload, system or subject, graft_parent, references)
            else:
                with self._new_system(name or "") as system:
                    self._load(upload, system, graft_parent, references)

    def _references(self, upload: Upload, system: Node | None, graft_parent: Node | None) -> set[str]:
        """Refuses the other rows that another system holds. A graft goes into its parent's system."""
        systems, found = [system] if system else [], set[str]()
        if graft_parent:
            systems += self._read(lambda snapshot: next(snapshot.ancestor_chains([graft_parent]))[1:2])
        for numbers in in_batches(range(upload.scratch.count)):
            found |= self._read(partial(foreign_rows.check, upload=upload, numbers=numbers, systems=systems))
        if upload.fault_count:
            raise Refused(upload.faults, upload.fault_count)
        return found

    @contextmanager
    def _new_system(self, name: str) -> Iterator[Node]:
        """It is taken back if the commit refuses the first rows."""

        def create(edit: Editor) -> None:
            made = create_system(edit, self._catalog.secrets, NewSystem(name=name, external_id=name))
            jobs.set_subject(unfiltered(edit), self._job.id, made.id)

        self._edit(create)
        system = self._read(lambda snapshot: find_system(snapshot, name))
        try:
            yield system
        except (Invalid, TooLarge, Conflict, Forbidden):
            with suppress(NotEmpty, Forbidden):
                self._catalog.submit(self._caller, lambda transaction: delete_empty(transaction, system)).result()
            raise

    def _load(self, upload: Upload, system: Node, graft_parent: Node | None, references: set[str]) -> None:
        given, scratch, gate = self.settings, upload.scratch, Gate()
        if given.dry_run and not scratch.count:
            raise nothing_to_check("the upload has no rows")
        load = apply.Load(
            system,
            lambda id_: bool(scratch.find([id_])),
            given.merge,
            given.domain,
            given.source,
            given.inherit_domains,
        )

        def count(outcomes: apply.Outcomes) -> None:
            for id_, outcome in outcomes:
                self.state.count(outcome, id_)
            self.state.chunks += 1
            self.state.progress = round(0.95 * self.state.seen / scratch.count, 4)

        def store(edit: Editor, units: list[Unit]) -> None:
            count(apply.apply_units(edit, load, units))

        for heads in islice(upload.chunks(_CHUNK_ROWS), self.state.chunks, None):
            units = [self._grafted(unit) for unit in upload.units(heads) if unit.head.row.external_id not in references]
            self.state.counts["unchanged"] += len(heads) - len(units)
            if given.dry_run:
                count(self._read(partial(apply.outcomes, load=load, units=units)))
                self._read(partial(dry_run.compare, gate=gate, units=units))
                self._save_progress()
            else:
                self._edit(partial(store, units=units))
        self._relate(upload, references)
        if graft_parent is not None:
            self._store_unless_dry(partial(relations.rehash_upwards, start=graft_parent))
        for group in sorted(upload.groups):
            self._delete_missing(system, group, upload, gate)
        if given.dry_run:
            self.state.verdict = self._read(gate.verdict)

    def _store_unless_dry(self, work: Callable[[Editor], None]) -> None:
        if self.settings.dry_run:
            self._save_progress()
        else:
            self._edit(work)

    def _checked(self, folder: Path, scratch: Scratch) -> Upload:
        labels = self.settings.labels
        upload = Upload(scratch, labels or {"structures": "data_structures", "relations": "data_structure_relations"})

        def csv(part: str, read: Callable[..., Iterator[Any]]) -> Iterator[Any]:
            rows = read(folder / part, labels[part], self.settings.encoding) if part in labels else ()
            return self._interruptible(rows)

        if labels:
            for part in (part for part in PARTS if part in labels):
                ignored = structure_csv.header_warnings(folder / part, part, labels[part], self.settings.encoding)
                # A job that is resumed has said so already.
                self.state.warn([warning for warning in ignored if warning not in self.state.warnings])
            upload.add_structures(csv("structures", structure_csv.read_structures))
            upload.add_fields(csv("fields", structure_csv.read_fields))
            upload.add_relations(csv("relations", structure_csv.read_relations))
        else:
            body = codec.parse((folder / BODY).read_bytes(), JsonUpload)
            upload.add_structures(body.structures)
            upload.add_relations(body.relations)
        upload.finish()
        for name, line in upload.systems.items() if self.settings.system_name else ():
            if name != self.settings.system_name:
                upload.fault(
                    Fault(labels["structures"], line, f'"system" is "{clip(name)}", but a load has one system')
                )
        if self.settings.root and not upload.fault_count and (roots := upload.roots()) != [self.settings.root]:
            message = f'the upload must be one tree with the root "{clip(self.settings.root)}"'
            upload.fault(Fault("", None, f"{message}; its roots are {clip(', '.join(roots))}"))
        if upload.fault_count:
            raise Refused(upload.faults, upload.fault_count)
        return upload

    def _graft_parent(self, upload: Upload) -> Node | None:
        if (id_ := self.settings.graft_onto) is None:
            return None
        if upload.scratch.find([id_]):
            raise Invalid(f"vertex exists: {clip(id_)}")
        parent = self._read(lambda snapshot: snapshot.by_external_ids(STRUCTURE, [id_]).get(id_))
        if parent is None:
            raise Invalid(f'the parent "{clip(id_)}" does not exist')
        above = self._read(
            lambda snapshot: external_ids_of(snapshot, [n.urn for n in next(snapshot.ancestor_chains([parent]))[2:]])
        )
        if inside := upload.scratch.find(above.values()):
            raise Invalid(f"vertex exists: {clip(min(inside))}, which is above the parent")
        return parent

    def _grafted(self, unit: Unit) -> Unit:
        if self.settings.graft_onto and unit.head.row.external_id == self.settings.root:
            return unit._replace(head=unit.head._replace(parent=self.settings.graft_onto))
        return unit

    def _relate(self, upload: Upload, references: set[str]) -> None:
        for batch in in_batches(upload.other_parents.items(), _CHUNK_ROWS):
            rows = upload.scratch.rows([n for child, pairs in batch for n in (child, *(parent for parent, _ in pairs))])
            parents = {
                rows[child].external_id: [(rows[parent].external_id, relation) for parent, relation in pairs]
                for child, pairs in batch
            }
            self._store_unless_dry(partial(relations.set_other_parents, parents=parents, foreign=references))

    def _delete_missing(self, system: Node, group: str, upload: Upload, gate: Gate) -> None:
        find = partial(missing_rows.missing_from_group, system=system, group=group, groups=upload.groups)
        after: int | None = 0
        while after is not None:
            doomed, ids, after = self._read(partial(find, after=after, kept=upload.scratch.numbers))
            for id_ in ids:
                self.state.count("deleted", id_)
            if self.settings.dry_run:
                self._read(partial(gate.drop, doomed=doomed))
            elif doomed:
                self._edit(partial(missing_rows.withdraw, doomed=doomed))


class PatchTask(UploadTask):
    def _work(self, system: Node) -> None:
        with self._files() as folder:
            entries = codec.parse((folder / BODY).read_bytes(), list[MutablePatch])
        chunks = list(in_batches(entries, _CHUNK_ROWS))
        known: dict[str, Node] = {}
        for chunk in chunks:
            known |= self._read(partial(_in_system, system=system, ids=[entry.external_id for entry in chunk]))
        faults = [
            Fault("values", number, f'the external id "{clip(entry.external_id)}" is not in this system')
            for number, entry in enumerate(entries, 1)
            if entry.external_id not in known
        ]
        if faults:
            raise Refused(faults[:100], len(faults))
        for chunk in chunks[self.state.chunks :]:
            self.state.chunks += 1
            self.state.progress = round(self.state.chunks / len(chunks), 4)
            self._edit(partial(self._patch, chunk, known))

    def _patch(self, chunk: list[MutablePatch], known: dict[str, Node], edit: Editor) -> None:
        edit.preload([known[entry.external_id] for entry in chunk])
        for entry in chunk:
            urn = known[entry.external_id].urn
            old = edit.current(urn, MUTABLE).get("values", {})
            new = apply.merged_mutable(old, entry.mutable_metadata, self.settings.merge)
            self.state.count("unchanged" if new == old else "changed", entry.external_id)
            edit.ensure(urn, MUTABLE, {"values": new} if new else None)


def _found(snapshot: Snapshot, name: str) -> Node | None:
    """An earlier job may have created it meanwhile."""
    with suppress(NotFound):
        return find_system(snapshot, name)
    return None


def _in_system(snapshot: Snapshot, system: Node, ids: list[str]) -> dict[str, Node]:
    found = snapshot.by_external_ids(STRUCTURE, ids)
    chains = zip(found, snapshot.ancestor_chains([*found.values()]), strict=True)
    return {id_: chain[-1] for id_, chain in chains if len(chain) > 2 and chain[1].id == system.id}
