"""What an overview says of whether to trust its entity. All of it is today's."""

from msgspec import Struct

from lakemark.catalog.assets.cards import Card, cards, with_health
from lakemark.catalog.assets.entity_details import EntityDetails
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality import freshness, profiles, results, vitals
from lakemark.catalog.quality.checks import subjects_of, writers_of
from lakemark.catalog.quality.incidents import Incident, described_incidents
from lakemark.catalog.quality.profiles import Statistics
from lakemark.catalog.quality.report import Report, report_on
from lakemark.catalog.quality.results import Result, Run
from lakemark.catalog.quality.usage import Usage, usage_of
from lakemark.model import limits, urns
from lakemark.model.records import Node
from lakemark.web.charts import Chart, chart_of

_WRITERS = 10


class Figures(Struct):
    """A table's."""

    size: vitals.Size
    updated: int | None
    expected_hours: int | None
    usage: Usage | None
    rows_chart: Chart | None
    queries_chart: Chart | None


class Quality(Struct):
    report: Report | None = None
    figures: Figures | None = None
    # Of the columns on the page, or of the column that it is about.
    statistics: Statistics | None = None
    # The jobs that write it, each with its newest runs.
    writers: list[tuple[Card, list[Run]]] = []
    # A job's own runs, or the run that the page is about.
    runs: list[Run] = []
    # For the page of an assertion, an incident or a run.
    subjects: list[Card] = []
    results: list[Result] = []
    incident: Incident | None = None


def quality_of(snapshot: Snapshot, details: EntityDetails, checks: Window) -> Quality:
    node, found = details.subject.card.node, Quality()
    if details.subject.at is not None or not node.is_present:
        return found
    match node.kind:
        case "dataset":
            _add_table(found, snapshot, node, [card.node for card in details.columns])
        case urns.COLUMN if table := snapshot.by_id(node.parent or 0):
            found.statistics = profiles.statistics_of(snapshot, table, profiles.profiles_of(snapshot, table), [node])
        case "dataJob" | "dataFlow":
            found.runs = results.runs_of(snapshot, node, limits.LISTED_ON_PAGE)
        case "dataProcessInstance":
            found.runs = results.described_runs(snapshot, [node])
        case "assertion":
            found.results = results.results_of(snapshot, [node], limits.LISTED_ON_PAGE)[node.id]
        case "incident":
            found.incident = next(iter(described_incidents(snapshot, [node])), None)
    if node.kind in ("assertion", "incident", "dataProcessInstance"):
        found.subjects = with_health(snapshot, cards(snapshot, subjects_of(snapshot, node)[: limits.LISTED_ON_PAGE]))
    else:
        found.report = report_on(snapshot, node, checks)
    return found


def _add_table(found: Quality, snapshot: Snapshot, table: Node, columns: list[Node]) -> None:
    profiled, usage = profiles.profiles_of(snapshot, table), usage_of(snapshot, table)
    found.figures = Figures(
        vitals.size_of(snapshot, table, profiled),
        vitals.last_updated(snapshot, [table]).get(table.id),
        freshness.expected_hours(snapshot, table),
        usage,
        chart_of(profiles.rows_by_day(profiled), as_bars=False),
        chart_of(usage.history, as_bars=True, days_each=usage.days_each) if usage else None,
    )
    found.statistics = profiles.statistics_of(snapshot, table, profiled, columns)
    jobs = cards(snapshot, writers_of(snapshot, [table])[table.id][:_WRITERS])
    found.writers = [(job, results.runs_of(snapshot, job.node, limits.RECENT_RESULTS)) for job in jobs]
