"""What a crawl is told, and what it reports."""

from typing import Literal

from msgspec import Struct, field

from lakemark.catalog.ingestion.csv.job_state import JobState
from lakemark.catalog.lineage.impact import Impact

CRAWL = "crawl"


class CrawlSettings(Struct, omit_defaults=True):
    dry_run: bool = False
    # Go ahead with a mass deletion.
    force: bool = False
    # Or with the deletion of just the tables that this earlier job missed.
    confirms: int | None = None
    scheduled: bool = False
    # Stands for a URL that was given in place of the system's own. That has a password, so it is sealed.
    ticket: str | None = None


class CrawlWarning(Struct):
    table: str
    message: str


class ColumnChange(Struct):
    table: str
    column: str
    change: Literal["dropped", "renamed", "retyped"]
    # The new name, or the two types.
    detail: str | None = None
    is_suspected: bool = False


class TableRename(Struct):
    table: str
    former: str
    is_suspected: bool


class CrawlReport(Struct):
    schemas: int = 0
    tables: int = 0
    views: int = 0
    columns: int = 0
    view_edges: int = 0
    view_columns: int = 0
    traced_columns: int = 0
    dropped_tables: int = 0
    dropped_columns: int = 0
    needs_force: bool = False
    # The first ones. Only a dry run lists drops.
    missing_tables: list[str] = []
    drops: list[Impact] = []
    column_changes: list[ColumnChange] = []
    renamed_tables: list[TableRename] = []
    warnings: list[CrawlWarning] = []
    warning_count: int = 0


class CrawlState(JobState):
    stage: str = "queued"
    report: CrawlReport = field(default_factory=CrawlReport)
    # Of a crawl that met a mass deletion, the nodes of the tables that it missed.
    missing: list[int] = field(default_factory=list)
