"""Naming a moment of the past, by revision or by time."""

from msgspec import Struct

from lakemark.model.errors import Invalid
from lakemark.model.writes import parse_time
from lakemark.store import log
from lakemark.store.database import Connection


class Moment(Struct, frozen=True):
    """A revision, or a time in epoch milliseconds."""

    number: int
    is_time: bool = False

    @classmethod
    def parse(cls, text: str | None, name: str = "as_of") -> "Moment | None":
        if not text:
            return None
        if text.isascii() and text.isdigit() and len(text) < 19:
            return cls(int(text))
        # An unescaped "+" in a query string arrives as a space.
        day, mark, clock = text.partition("T")
        return cls(parse_time(day + mark + clock.replace(" ", "+"), f"{name}, unless it is a revision,"), is_time=True)


def place_in_log(db: Connection, moment: Moment) -> int:
    if moment.is_time:
        return log.revision_at(db, moment.number)
    if moment.number > (head := log.head(db)):
        raise Invalid(f"there is no revision {moment.number} yet: the newest is {head}")
    return moment.number
