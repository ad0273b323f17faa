"""A load of a dbt project: trace it, check all that it says, then store what changed in chunks."""

import time
from collections.abc import Iterable, Iterator
from functools import partial

import msgspec

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import Path
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.dbt import apply, reports
from lakemark.catalog.ingestion.dbt.apply import Difference
from lakemark.catalog.ingestion.dbt.hidden import refuse_revealing
from lakemark.catalog.ingestion.dbt.job_state import DbtSettings, DbtState
from lakemark.catalog.ingestion.dbt.lineage import Known, ProjectTracer, Traced
from lakemark.catalog.ingestion.dbt.plan import Plan
from lakemark.catalog.ingestion.dbt.submit import subject_of
from lakemark.formats.dbt import read_project
from lakemark.jobs.tasks.csv_load import UploadTask
from lakemark.model.records import Node
from lakemark.store import jobs

# Entities and columns in one transaction, for which other writers wait.
_CHUNK_ROWS = 1000
# How much of the progress each of these stages ends at.
_TRACED, _COMPARED, _STORED = 0.3, 0.4, 0.95
_SAVE_SECONDS = 0.5


def _chunks(found: Iterable[Difference]) -> Iterator[list[Difference]]:
    chunk: list[Difference] = []
    rows = 0
    for one in found:
        chunk.append(one)
        rows += one.entry.rows
        if rows >= _CHUNK_ROWS:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk


class DbtTask(UploadTask):
    """A run that was interrupted begins again, and finds unchanged what it has stored."""

    state: DbtState
    state_type = DbtState
    _saved = 0.0

    def _work(self, subject: Node) -> None:
        settings = msgspec.convert(self._job.settings, DbtSettings)
        self.state = DbtState(stage="reading", warnings=self.state.warnings, warning_count=self.state.warning_count)
        with self._files() as folder:
            project = read_project(folder)
        plan, known = self._read(partial(Plan, project=project, settings=settings)), dict[Path, Known]()
        for paths in in_batches(table.path for table in project.tables):
            known |= self._read(partial(plan.known, paths=paths))
        traced = self._trace(plan, known)
        self._read(partial(refuse_revealing, plan=plan, known=known, traced=traced))
        self.state.dbt = self._read(partial(reports.summary, plan=plan, traced=traced))
        found = self._compare(plan, traced)
        warnings = [*reports.warnings(plan, traced), *dict.fromkeys(one.warning for one in found if one.warning)]
        self.state.warn([text for text in warnings if text not in self.state.warnings])
        if settings.dry_run:
            self._count(found)
            self.state.verdict = self._read(partial(reports.verdict, plan=plan, traced=traced))
            return
        self._store_all(plan, found)
        if subject.kind == "metalake":
            self._edit(partial(self._move_to_system, plan, settings))
        self.state.stage = "indexing"
        self._save_progress()

    def _trace(self, plan: Plan, known: dict[Path, Known]) -> dict[str, Traced]:
        def look_up(path: Path) -> Known:
            return self._read(partial(plan.known, paths=[path]))[path]

        tracer = ProjectTracer(plan.project, known, look_up, self.settings.dry_run)
        tables = [table for table in plan.project.tables if table is plan.tables[plan.urns[table.id]][0]]
        for number, table in enumerate(tables):
            self._advance("tracing", 0, _TRACED, number / len(tables))
            tracer.trace(table)
        tracer.follow_demand(self._interruptible(reversed(tables)))
        return tracer.traced

    def _compare(self, plan: Plan, traced: dict[str, Traced]) -> list[Difference]:
        entries, found = self._read(partial(plan.entries, traced=traced)), list[Difference]()
        for batch in in_batches(entries):
            self._advance("comparing", _TRACED, _COMPARED, len(found) / len(entries))
            found += self._read(partial(apply.differences, source=plan.source, entries=batch))
        return found

    def _store_all(self, plan: Plan, found: list[Difference]) -> None:
        news = [one for one in found if not one.entry.is_empty]
        total, done = sum(one.entry.rows for one in news), 0
        for chunk in _chunks(news):
            done += sum(one.entry.rows for one in chunk)
            self._count(chunk)
            self.state.stage = "storing"
            self.state.progress = round(_COMPARED + (_STORED - _COMPARED) * done / total, 4)
            self._edit(partial(apply.store, source=plan.source, entries=[one.entry for one in chunk]))
        self._count(one for one in found if one.entry.is_empty)

    def _count(self, found: Iterable[Difference]) -> None:
        for entry, outcome, _ in (one for one in found if one.entry.label):
            self.state.count("deleted" if entry.is_withdrawal and outcome != "unchanged" else outcome, entry.label)

    def _move_to_system(self, plan: Plan, settings: DbtSettings, edit: Editor) -> None:
        jobs.set_subject(unfiltered(edit), self._job.id, subject_of(edit, plan.project, settings).id)

    def _advance(self, stage: str, start: float, end: float, share: float) -> None:
        self._check_stop()
        self.state.stage, self.state.progress = stage, round(start + (end - start) * share, 4)
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self._save_progress()
            self._saved = time.monotonic()
