"""A crawl: read all of the database, store what changed in chunks, and only then delete."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import msgspec

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.governance.personal_data.jobs import queue_after_crawl
from lakemark.catalog.ingestion.crawl import apply, dry_run, reports
from lakemark.catalog.ingestion.crawl.apply import TableChange
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.ingestion.crawl.job_state import CrawlSettings, CrawlState
from lakemark.catalog.ingestion.openlineage.identity import DatasetIdentity
from lakemark.catalog.lineage.gate import Gate
from lakemark.jobs.tasks.task import Task
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.errors import Conflict, InvalidValue, KeyUnavailable, TooLarge, clip
from lakemark.model.records import Node
from lakemark.model.source_tables import SourceDatabase, SourceTable
from lakemark.model.verdicts import nothing_to_check
from lakemark.sources.reading import read_source
from lakemark.sources.registry import connector_of
from lakemark.store import jobs

# Tables and columns in one transaction, for which other writers wait.
_CHUNK_ROWS = 1000
# How much of the progress each of these stages ends at.
_READ, _TRACED, _STORED = 0.3, 0.5, 0.95


def _chunks(tables: Iterable[SourceTable]) -> Iterator[list[SourceTable]]:
    chunk: list[SourceTable] = []
    rows = 0
    for table in tables:
        chunk.append(table)
        rows += 1 + len(table.columns)
        if rows >= _CHUNK_ROWS:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk


class CrawlTask(Task):
    """A run that was interrupted begins again, as the database may have changed."""

    state: CrawlState
    state_type = CrawlState

    def _work(self, system: Node) -> None:
        settings = msgspec.convert(self._job.settings, CrawlSettings)
        self.state = CrawlState(stage="reading", warnings=self.state.warnings, warning_count=self.state.warning_count)
        try:
            address = self._read(lambda snapshot: self._catalog.crawls.address_for(snapshot, system, settings))
        except KeyUnavailable as error:
            # Waiting for the key would hold up every other crawl.
            raise ConnectionFailed(str(error)) from None
        database = self._while_source_answers(partial(self._introspect, address))
        identity = self._read(
            lambda snapshot: CrawlIdentity(snapshot, system, connector_of(address), database, not settings.dry_run)
        )
        schemas = [(name, comment) for name, comment in database.schemas.items() if identity.shows((name,))]
        tables = [
            table for table in database.tables if identity.shows(table.key) and identity.shows(table.whole or table.key)
        ]
        report = self.state.report = reports.summary(identity, len(schemas), tables, database.unlisted)
        gone = self._gone(identity, settings)
        if report.needs_force and not (settings.force or settings.dry_run):
            self._save_progress()
            raise Conflict(
                f"{report.dropped_tables:,} of the tables that earlier crawls found are gone, so nothing was changed;"
                " check the user's privileges, or crawl with --force to delete them"
            )
        self.state.stage = "comparing" if settings.dry_run else "storing"
        for batch in in_batches([] if settings.dry_run else schemas, _CHUNK_ROWS):
            self._edit(partial(apply.store_schemas, identity=identity, schemas=batch))
        narrowed, columns = self._store_tables(identity, [table for table in tables if table.is_described])
        if not settings.dry_run:
            report.column_changes = self._read(
                partial(reports.with_suspected, changes=report.column_changes, dropped=columns)
            )
        report.dropped_columns = len(columns) - (
            0 if settings.dry_run else sum(one.change == "renamed" for one in report.column_changes)
        )
        for name in self._read(partial(reports.labels, found=gone)):
            self.state.count("deleted", name)
        if settings.dry_run:
            report.drops = self._read(partial(reports.drops, doomed=[*gone, *columns]))
            self._judge(identity, tables, [*gone, *columns])
        else:
            for chunk in _chunks(narrowed):
                self._store_chunk(identity, chunk)
            for doomed in (gone, [node for node in identity.missing if node.kind == "container"]):
                for some in in_batches(doomed, _CHUNK_ROWS):
                    self._edit(partial(apply.remove, doomed=some))
            self._edit(lambda edit: DatasetIdentity(edit).meet_all(system))
            self._edit(partial(queue_after_crawl, system=system))
        self.state.stage = "indexing"

    def _judge(self, identity: CrawlIdentity, tables: Sequence[SourceTable], doomed: list[Node]) -> None:
        if not (tables or doomed):
            raise nothing_to_check("the database has no tables")
        gate = Gate()
        for chunk in _chunks(table for table in tables if table.is_described):
            self._read(partial(dry_run.compare, gate=gate, identity=identity, tables=chunk))
        self._read(partial(gate.drop, doomed=doomed))
        self.state.verdict = self._read(gate.verdict)

    def _gone(self, identity: CrawlIdentity, settings: CrawlSettings) -> list[Node]:
        """The tables to delete. Those that went after the job that is being confirmed are left for the next crawl."""
        report, gone = self.state.report, [node for node in identity.missing if node.kind == "dataset"]
        if settings.confirms is not None:
            earlier = self._store.snapshot(partial(jobs.by_id, id_=settings.confirms))
            agreed = set(msgspec.convert(earlier.state if earlier else {}, CrawlState).missing)
            spared = self._read(partial(reports.labels, found=[node for node in gone if node.id not in agreed]))
            self.state.warn([f"{name} is gone too, and was not deleted, as nobody was asked" for name in spared])
            gone = [node for node in gone if node.id in agreed]
            report.dropped_tables, report.needs_force = len(gone), False
        elif report.needs_force and (settings.dry_run or not settings.force):
            self.state.missing = [node.id for node in gone]
        report.missing_tables = sorted(self._read(partial(reports.labels, found=gone[: reports.LISTED_CHANGES])))
        return gone

    def _store_tables(
        self, identity: CrawlIdentity, tables: Sequence[SourceTable]
    ) -> tuple[list[SourceTable], list[Node]]:
        """Gives the columns that go, and the tables that are left for later because they lose some.

        Tags must not fall off on the way. So a table whose columns may have been renamed is stored before the views
        that name the new ones, and one that only loses columns after the views that have stopped reading them.
        """
        changes: list[TableChange] = []
        for chunk in _chunks(tables):
            changes += self._read(partial(apply.differences, identity=identity, tables=chunk))
        report, narrowed = self.state.report, [one for one in changes if one.dropped and not one.has_new_columns]
        report.column_changes = [column for one in changes for column in one.columns][: reports.LISTED_CHANGES]
        changes.sort(key=lambda one: not (one.dropped and one.has_new_columns))
        by_key, later = {one.table.key: one for one in changes}, {one.table.key for one in narrowed}
        for chunk in _chunks(one.table for one in changes):
            news = [table for table in chunk if by_key[table.key].is_news and table.key not in later]
            self._store_chunk(identity, [] if self.settings.dry_run else news)
            for table in (table for table in chunk if table.is_described):
                self.state.count(by_key[table.key].outcome, table.label)
            self.state.progress = round(_TRACED + (_STORED - _TRACED) * self.state.seen / len(tables), 4)
        return [one.table for one in narrowed], [
            column for one in changes if one.table.is_described for column in one.dropped
        ]

    def _store_chunk(self, identity: CrawlIdentity, tables: Sequence[SourceTable]) -> None:
        """A table that the catalog refuses, as for a name that is too long, is named and does not stop the others."""
        if not tables:
            self._save_progress()
            return
        try:
            self._edit(partial(apply.store_tables, identity=identity, tables=tables))
        except (InvalidValue, TooLarge) as error:
            if len(tables) == 1:
                tables[0].leave_out(clip(str(error), 600))
                reports.add_warning(self.state.report, tables[0])
            else:
                self._store_chunk(identity, tables[: len(tables) // 2])
                self._store_chunk(identity, tables[len(tables) // 2 :])

    def _introspect(self, address: Address, heard: Callable[[], None]) -> SourceDatabase:
        def advance(stage: str, start: float, end: float, share: float) -> None:
            heard()
            self.state.stage, self.state.progress = stage, round(start + (end - start) * share, 4)

        reading, tracing = partial(advance, "reading", 0, _READ), partial(advance, "tracing views", _READ, _TRACED)
        return read_source(address, reading, tracing)
