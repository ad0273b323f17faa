"""Elasticsearch's date math, which Truedat's filters pass on to it: `now-1d/d`, or `2024-01-31||+1M`. All in UTC."""

import calendar
import re
from datetime import UTC, datetime, timedelta

from lakemark.api.truedat.errors import FieldError
from lakemark.model.errors import clip
from lakemark.model.writes import parse_time

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_STEP = re.compile(r"(/|[+-][0-9]{0,9})([yMwdhHms])")
_MOST_STEPS = 20
_MONTHS = {"y": 12, "M": 1}
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "H": 3600, "m": 60, "s": 1}


def read_date(text: str, field: str, now: int, round_up: bool) -> int:
    """In epoch milliseconds. With `round_up`, which `gt` and `lte` want, `/d` is the day's last moment."""
    if text.startswith("now"):
        start, math = now, text.removeprefix("now")
    else:
        anchor, _, math = text.partition("||")
        start = parse_time(anchor, field)
    steps = _STEP.findall(math)
    if _STEP.sub("", math) or len(steps) > _MOST_STEPS:
        raise FieldError(field, f'must be an ISO 8601 time or date math such as now-1d/d, not "{clip(text)}"')
    try:
        moment = _EPOCH + start * _MILLISECOND
        for operator, unit in steps:
            if operator != "/":
                moment = _moved(moment, int(operator if operator[1:] else operator + "1"), unit)
            else:
                moment = _moved(_floor(moment, unit), 1, unit) - _MILLISECOND if round_up else _floor(moment, unit)
    except (ValueError, OverflowError):
        raise FieldError(field, f'must lie between the years 1 and 9999, unlike "{clip(text)}"') from None
    return (moment - _EPOCH) // _MILLISECOND


def _moved(moment: datetime, count: int, unit: str) -> datetime:
    if unit in _SECONDS:
        return moment + timedelta(seconds=count * _SECONDS[unit])
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS[unit], 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    return first.replace(day=min(moment.day, calendar.monthrange(year, month + 1)[1]))


def _floor(moment: datetime, unit: str) -> datetime:
    if unit in _MONTHS:
        return datetime(moment.year, 1 if unit == "y" else moment.month, 1, tzinfo=UTC)
    # The calendar's first day is a Monday, on which weeks begin.
    return moment - (moment - datetime.min.replace(tzinfo=UTC)) % timedelta(seconds=_SECONDS[unit])
