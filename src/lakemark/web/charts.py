"""The geometry of a small chart over time. Places are percentages, so one drawing fits any width."""

from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.quality.series import DAY

# With fewer days, a few bars would fill the chart.
_SHORTEST_DAYS = 7


class Mark(NamedTuple):
    time: int
    value: int
    # Its left edge, and its distance from the top.
    x: float
    y: float


class Chart(NamedTuple):
    marks: list[Mark]
    # Of each mark.
    width: float
    # The time at the left edge, and the values at the bottom and at the top.
    start: int
    low: int
    high: int


def chart_of(series: Sequence[tuple[int, int]], as_bars: bool, days_each: int = 1) -> Chart | None:
    """`series` has (time, value), oldest first. Bars rise from zero, and a line spans its own values."""
    if len(series) < 2:
        return None
    values, step = [value for _, value in series], days_each * DAY
    end = series[-1][0] + step
    start = min(series[0][0], end - _SHORTEST_DAYS * DAY) if as_bars else series[0][0]
    low, high = min(values), max(values)
    if as_bars or low == high:
        low, high = min(low, 0), max(high, 1)
    marks = [
        Mark(time, value, round(100 * (time - start) / (end - start), 2), round(100 * (high - value) / (high - low), 2))
        for time, value in series
    ]
    return Chart(marks, round(100 * step / (end - start), 2), start, low, high)
