"""A classification: sample the sources that allow it, then judge the tables in chunks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.personal_data import finding
from lakemark.catalog.governance.personal_data.by_values import Test, built_in_tests, judge_values
from lakemark.catalog.governance.personal_data.finding import Found, WantedTag
from lakemark.catalog.governance.personal_data.jobs import ClassifySettings
from lakemark.catalog.governance.personal_data.own_kinds import OwnKind, own_kinds
from lakemark.catalog.governance.personal_data.settings import DEFAULT_REGION, settings_of
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.ingestion.crawl.job_state import CrawlSettings
from lakemark.catalog.ingestion.csv.job_state import JobState
from lakemark.jobs.tasks.task import Task
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.addresses import Address
from lakemark.model.errors import Invalid, KeyUnavailable, LakemarkError, Unavailable, clip
from lakemark.model.personal_data import DEFAULT_TAG, Finding
from lakemark.model.records import Node, State
from lakemark.model.source_tables import SourceDatabase, SourceTable, TableKey
from lakemark.sources.reading import failing_clearly
from lakemark.sources.registry import connector_of
from lakemark.sources.sampling import sample

_TABLES_AT_ONCE = 100
# By table and column, what its values gave.
_Sampled = dict[int, dict[str, list[tuple[WantedTag, Finding]]]]


class ClassifyTask(Task):
    """A run that was interrupted begins again."""

    def _subject(self, snapshot: Snapshot) -> Node:
        """A system can be only named, by the tables in it."""
        if (root := snapshot.by_ids([self._job.subject]).get(self._job.subject)) is None or not root.is_present:
            raise Invalid("what was to be classified has been deleted")
        return root

    def _work(self, root: Node) -> None:
        self.state = JobState()
        own, groups = self._read(own_kinds), self._read(partial(_by_system, root=root))
        asked = msgspec.convert(self._job.settings, ClassifySettings).tag
        total, done = sum(len(tables) for _, tables in groups), 0
        for system, tables in groups:
            settings = self._read(partial(settings_of, system=system))
            tag = self._read(partial(finding.wanted_tag, place=system, name=asked or settings.tag or DEFAULT_TAG))
            region = settings.region or DEFAULT_REGION
            sampled = self._sample(system, tables, region, tag, own) if settings.sample else {}
            for some in in_batches(tables, _TABLES_AT_ONCE):
                done += len(some)
                self.state.progress = round(0.99 * done / total, 4)
                found = self._read(partial(finding.by_schemas, tables=some, tag=tag, own=own))
                self._edit(partial(self._keep, root=root, tables=some, found=found, sampled=sampled))

    def _keep(self, edit: Editor, root: Node, tables: Sequence[Node], found: list[Found], sampled: _Sampled) -> None:
        columns = [node for node in edit.columns(*tables) if root.kind != urns.COLUMN or node.id == root.id]
        by_values = [
            Found(column, tag, one, "values")
            for column in columns
            for tag, one in sampled.get(column.parent or 0, {}).get(column.name, ())
            if column.state == State.LIVE
        ]
        for outcome, count in finding.keep(edit, columns, [*found, *by_values], sampled).items():
            self.state.counts[outcome] += count

    def _sample(
        self, system: Node, tables: Sequence[Node], region: str, tag: WantedTag, own: list[OwnKind]
    ) -> _Sampled:
        """A source that cannot be read is still judged by its schemas."""
        try:
            tests = [(tag, built_in_tests(region)), *self._own_tests(own)]
            address = self._read(lambda snapshot: self._catalog.crawls.address_for(snapshot, system, CrawlSettings()))
            database = self._while_source_answers(partial(_list, address))
            ids = self._read(partial(_ids_of, system=system, address=address, database=database))
            wanted = {table.id for table in tables}
            listed = [one for one in database.tables if one.kind == "table" and ids.get(one.key) in wanted]
            return self._while_source_answers(partial(self._judge, address, listed, ids, tests))
        except LakemarkError as error:
            if isinstance(error, Unavailable) and not isinstance(error, KeyUnavailable):
                raise
            self.state.warn([f'no values of "{system.name}" were sampled: {error}'])
            return {}

    def _own_tests(self, own: Sequence[OwnKind]) -> list[tuple[WantedTag, list[Test]]]:
        found = []
        for kind in own:
            try:
                if test := kind.by_values():
                    found.append((WantedTag(kind.tag.urn, kind.tag.name), [test]))
            except LakemarkError as error:
                self.state.warn([f'the kind "{clip(kind.definition.name)}" was not tried on values: {error}'])
        return found

    def _judge(
        self,
        address: Address,
        tables: Sequence[SourceTable],
        ids: dict[TableKey, int],
        tests: Sequence[tuple[WantedTag, list[Test]]],
        heard: Callable[[], None],
    ) -> _Sampled:
        """Values do not leave this function."""
        found: _Sampled = {}
        for table, values in sample(address, tables):
            heard()
            if isinstance(values, str):
                self.state.warn([f"{clip(table.label)} could not be sampled ({values})"])
                continue
            found[ids[table.key]] = {
                name: [(tag, one) for tag, some in tests if (one := judge_values(own, some))]
                for name, own in values.items()
            }
        return found


def _by_system(snapshot: Snapshot, root: Node) -> list[tuple[Node, list[Node]]]:
    """A table that is in no system is with the top of its tree."""
    groups, known = defaultdict(list), {}
    for chain in snapshot.ancestor_chains(finding.tables_under(snapshot, root)):
        system = next((node for node in chain if node.kind in SYSTEM_KINDS), chain[0])
        known[system.id] = system
        groups[system.id].append(chain[-1])
    return [(known[id_], tables) for id_, tables in groups.items()]


def _list(address: Address, heard: Callable[[], None]) -> SourceDatabase:
    with failing_clearly(address):
        return connector_of(address).read(address, lambda _: heard())


def _ids_of(snapshot: Snapshot, system: Node, address: Address, database: SourceDatabase) -> dict[TableKey, int]:
    matches = CrawlIdentity(snapshot, system, connector_of(address), database, follow_renames=False).matches
    return {table.key: node.id for table in database.tables if (node := matches[table.key].node)}
