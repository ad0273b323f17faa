"""How numbers, sizes and spans of time read on a page."""

from lakemark.model.records import moment_of

_SIZES = ("bytes", "kB", "MB", "GB", "TB", "PB")


def grouped(number: int) -> str:
    return f"{number:,}"


def byte_size(size: float) -> str:
    for unit in _SIZES:
        if abs(size) < 999.5 or unit == _SIZES[-1]:
            break
        size /= 1000
    return f"{size:.1f} {unit}" if abs(size) < 10 and unit != _SIZES[0] else f"{size:,.0f} {unit}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def duration(millis: int) -> str:
    minutes, seconds = divmod(round(millis / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return (
        f"{minutes} min {seconds} s".removesuffix(" 0 s")
        if minutes > 0
        else f"{millis / 1000:.1f}".removesuffix(".0") + " s"
    )


def interval(hours: int) -> str:
    """What follows "every"."""
    count, unit = (hours, "hour") if hours % 24 else (hours // 24, "day")
    return unit if count == 1 else f"{count:,} {unit}s"


def day(millis: int, with_year: bool = True) -> str:
    """In UTC, as the days of usage are."""
    moment = moment_of(millis)
    return f"{moment:%b} {moment.day}" + (f", {moment.year}" if with_year else "")


def period(days: tuple[int, int]) -> str:
    first, last = days
    return day(last) if first == last else f"{day(first, moment_of(first).year != moment_of(last).year)} – {day(last)}"


FILTERS = (byte_size, day, duration, grouped, interval, percent, period)
