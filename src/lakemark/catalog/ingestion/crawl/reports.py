"""What a crawl says of the database that it has read."""

from collections.abc import Sequence

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.crawl.identity import CrawlIdentity
from lakemark.catalog.ingestion.crawl.job_state import CrawlReport, CrawlWarning, TableRename
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import limits
from lakemark.model.records import Node
from lakemark.model.source_tables import SourceTable

_LISTED_WARNINGS, _LISTED_DROPS, LISTED_CHANGES = 100, 1000, 1000


def summary(identity: CrawlIdentity, schemas: int, tables: Sequence[SourceTable]) -> CrawlReport:
    views = [table for table in tables if table.kind != "table"]
    traced = [view.lineage for view in views if view.lineage]
    warnings = [CrawlWarning(table.label, table.warning) for table in tables if table.warning]
    known, gone = (sum(node.kind == "dataset" for node in found) for found in (identity.crawled, identity.missing))
    return CrawlReport(
        schemas=schemas,
        tables=len(tables) - len(views),
        views=len(views),
        columns=sum(len(table.columns) for table in tables),
        view_edges=sum(len(lineage.tables) for lineage in traced),
        view_columns=sum(len(view.columns) for view in views),
        traced_columns=sum(len(lineage.columns) for lineage in traced),
        dropped_tables=gone,
        # A user who has lost privileges sees the same as one whose tables were dropped.
        needs_force=gone > min(known / 2, limits.UNFORCED_DELETIONS),
        renamed_tables=[
            TableRename(".".join(key), one.former, one.is_suspected) for key, one in identity.renames.items()
        ][:LISTED_CHANGES],
        warnings=warnings[:_LISTED_WARNINGS],
        warning_count=len(warnings),
    )


def drops(snapshot: Snapshot, doomed: Sequence[Node]) -> list[Impact]:
    """Those on which something depends come first."""
    return sorted(impact_of(snapshot, doomed), key=lambda impact: not impact.dependents)[:_LISTED_DROPS]


def labels(snapshot: Snapshot, found: Sequence[Node]) -> list[str]:
    """Each one's path inside its system."""
    return [".".join(node.name for node in chain[2:]) for chain in snapshot.ancestor_chains(found)]
