"""The facets with a dataset's test results and statistics."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Raw, Struct

from lakemark.formats.openlineage_facets import ABSENT, FacetReader, Name
from lakemark.model import limits
from lakemark.model.writes import parse_time

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_RESULTS = {"pass": "SUCCESS", "fail": "FAILURE", "error": "ERROR", "skip": None}


class QualityFacets(Struct, rename="camel"):
    """Producers put these among a dataset's own facets, or among those that it has as an input or an output."""

    data_quality_assertions: Raw = ABSENT
    data_quality_metrics: Raw = ABSENT
    output_statistics: Raw = ABSENT
    subset: Raw = ABSENT


class Assertion(Struct):
    # Its kind, such as `not_null`.
    assertion: Name
    success: bool
    column: str | None = None
    name: str | None = None
    description: str | None = None
    severity: str | None = None
    status: str | None = None
    expected: str | float | None = None
    actual: str | float | None = None
    content: str | None = None

    @property
    def outcome(self) -> str:
        return self.status if self.status in _RESULTS else "pass" if self.success else "fail"

    @property
    def result(self) -> str | None:
        """DataHub's word; None if it did not run. A mere warning passes, as it does in a load of dbt's results."""
        is_warning = self.outcome == "fail" and (self.severity or "").lower() == "warn"
        return "SUCCESS" if is_warning else _RESULTS[self.outcome]


class ColumnMetrics(Struct, rename="camel"):
    null_count: _Count | None = None
    distinct_count: _Count | None = None
    min: int | float | str | None = None
    max: int | float | str | None = None
    quantiles: dict[str, int | float] | None = None


class _Assertions(Struct):
    assertions: Annotated[list[Assertion], Meta(max_length=limits.EVENT_ASSERTIONS)] = []


class _Metrics(Struct, rename="camel"):
    row_count: _Count | None = None
    bytes: _Count | None = None
    column_metrics: Annotated[dict[str, ColumnMetrics], Meta(max_length=limits.TABLE_FIELDS)] | None = None
    last_updated: str | None = None
    capture_date: str | None = None


class Metrics(NamedTuple):
    rows: int | None
    bytes: int | None
    columns: dict[str, ColumnMetrics]
    updated: int | None
    captured: int | None


class Written(Struct, rename="camel"):
    row_count: _Count | None = None
    size: _Count | None = None


class Quality(NamedTuple):
    assertions: list[Assertion] | None = None
    metrics: Metrics | None = None
    written: Written | None = None
    # Whether the run read or wrote only a part of the dataset.
    is_partial: bool = False


def read_quality(reader: FacetReader, *places: QualityFacets | None) -> Quality:
    def sent(name: str) -> Raw:
        return next((facet for place in places if place and (facet := getattr(place, name)) != ABSENT), ABSENT)

    return Quality(
        reader.read("dataQualityAssertions", sent("data_quality_assertions"), _Assertions, lambda one: one.assertions),
        reader.read("dataQualityMetrics", sent("data_quality_metrics"), _Metrics, _metrics),
        reader.read("outputStatistics", sent("output_statistics"), Written, lambda one: one),
        sent("subset") != ABSENT,
    )


def _metrics(facet: _Metrics) -> Metrics:
    times = {"lastUpdated": facet.last_updated, "captureDate": facet.capture_date}
    updated, captured = (parse_time(text, name) if text else None for name, text in times.items())
    return Metrics(facet.row_count, facet.bytes, facet.column_metrics or {}, updated, captured)
