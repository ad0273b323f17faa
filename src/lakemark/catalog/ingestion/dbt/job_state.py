"""What a load of a dbt project is told, and what it reports."""

from msgspec import Struct, field

from lakemark.catalog.ingestion.csv.job_state import JobState

DBT = "dbt"


class DbtSettings(Struct, omit_defaults=True):
    dry_run: bool = False
    # The warehouse's URN or name, where several systems could be meant.
    system: str | None = None
    # In place of the manifest's name for it, so that two targets of one project can be two sources.
    project: str | None = None
    # Go ahead although most models are now other tables.
    force: bool = False


class Untraced(Struct):
    table: str
    # `*` for those whose names are not known.
    column: str
    reason: str


class DbtReport(Struct):
    project: str = ""
    platform: str = ""
    # Ephemeral models are no tables, and are not counted.
    models: int = 0
    seeds: int = 0
    snapshots: int = 0
    sources: int = 0
    exposures: int = 0
    tests: int = 0
    freshness_checks: int = 0
    # How many of the tests and freshness checks ended in SUCCESS, FAILURE and ERROR.
    results: dict[str, int] = {}
    # Those of models and snapshots.
    columns: int = 0
    traced_columns: int = 0
    untraced_count: int = 0
    # The first ones.
    untraced: list[Untraced] = []


class DbtState(JobState):
    stage: str = "queued"
    dbt: DbtReport = field(default_factory=DbtReport)
