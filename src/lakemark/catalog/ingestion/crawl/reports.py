"""What a crawl says of the database that it has read."""

from collections.abc import Mapping, Sequence

import msgspec

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.ingestion.crawl.job_state import (
    CRAWL,
    ColumnChange,
    CrawlReport,
    CrawlState,
    CrawlWarning,
    TableRename,
)
from lakemark.catalog.ingestion.job_records import JobRecord, is_as_seen_by
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import limits
from lakemark.model.records import Caller, Node
from lakemark.model.source_tables import SourceTable
from lakemark.model.twins import is_twin

_LISTED_WARNINGS, _LISTED_DROPS, LISTED_CHANGES = 100, 1000, 1000


def summary(
    identity: CrawlIdentity, schemas: int, tables: Sequence[SourceTable], unlisted: Mapping[str, str]
) -> CrawlReport:
    views = [table for table in tables if table.kind != "table"]
    traced = [view.lineage for view in views if view.lineage]
    warnings = [CrawlWarning(name, f"not read: {reason}") for name, reason in unlisted.items()]
    warnings += [CrawlWarning(table.label, table.warning) for table in tables if table.warning]
    # Old partitions are dropped by the hundred, as a matter of routine.
    known, gone = (
        sum(node.kind == "dataset" and not is_twin(node) for node in found)
        for found in (identity.crawled, identity.missing)
    )
    return CrawlReport(
        schemas=schemas,
        tables=len(tables) - len(views),
        views=len(views),
        columns=sum(len(table.columns) for table in tables),
        view_edges=sum(len(lineage.tables) for lineage in traced),
        view_columns=sum(len(view.columns) for view in views),
        # A constant or a count(*) has no sources, and that is all there is to know of it.
        traced_columns=sum(name not in one.untraced for one in traced for name in one.columns),
        dropped_tables=gone,
        # A user who has lost privileges sees the same as one whose tables were dropped.
        needs_force=gone > min(known / 2, limits.UNFORCED_DELETIONS),
        renamed_tables=[
            TableRename(".".join(key), one.former, one.is_suspected) for key, one in identity.renames.items()
        ][:LISTED_CHANGES],
        warnings=warnings[:_LISTED_WARNINGS],
        warning_count=len(warnings),
    )


def add_warning(report: CrawlReport, table: SourceTable) -> None:
    report.warnings = [*report.warnings, CrawlWarning(table.label, table.warning or "")][:_LISTED_WARNINGS]
    report.warning_count += 1


def drops(snapshot: Snapshot, doomed: Sequence[Node]) -> list[Impact]:
    """Those on which something depends come first."""
    return sorted(impact_of(snapshot, doomed), key=lambda impact: not impact.dependents)[:_LISTED_DROPS]


def labels(snapshot: Snapshot, found: Sequence[Node]) -> list[str]:
    """Each one's path inside its system."""
    return [".".join(node.name for node in chain[2:]) for chain in snapshot.ancestor_chains(found)]


def with_suspected(snapshot: Snapshot, changes: Sequence[ColumnChange], dropped: Sequence[Node]) -> list[ColumnChange]:
    """Once the tables are stored. It is the commit that takes a dropped column for a renamed one."""
    now = snapshot.by_urns([node.urn for node in dropped])
    renamed = [(node, now[node.urn]) for node in dropped if node.urn in now and now[node.urn].id != node.id]
    tables = (chain[-3:-1] for chain in snapshot.ancestor_chains([new for _, new in renamed]))
    names = {
        (".".join(one.name for one in table), old.name): new.name
        for table, (old, new) in zip(tables, renamed, strict=True)
    }
    return [
        ColumnChange(one.table, one.column, "renamed", names[one.table, one.column], is_suspected=True)
        if one.change == "dropped" and (one.table, one.column) in names
        else one
        for one in changes
    ]


def report_of(caller: Caller, job: JobRecord) -> CrawlReport | None:
    if job.kind != CRAWL:
        return None
    report = msgspec.convert(job.state, CrawlState).report
    hidden: dict[str, list[object]] = {"drops": [], "missing_tables": [], "column_changes": []}
    return report if is_as_seen_by(caller, job) else msgspec.structs.replace(report, **hidden)
