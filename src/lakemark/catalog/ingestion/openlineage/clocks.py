"""Which event last spoke about each part of an entity, so that late and repeated ones change nothing."""

import hashlib
from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.model import codec
from lakemark.model.retention import CLOCK

# Parts of a dataset's clock: that an event created it, and when a job last wrote it.
MADE, WROTE = "made", "wrote"


def digest(value: object) -> str:
    return hashlib.sha256(codec.encode(value)).hexdigest()[:16]


def stamp(time: datetime, value: object) -> str:
    """Stamps sort by time. The digest settles a tie the same way whichever event comes first."""
    return f"{time.isoformat(timespec='microseconds')} {digest(value)}"


def is_stamp_of(at: str, value: object) -> bool:
    return at.endswith(digest(value))


def part_of(part: str, source: str) -> str:
    """For what each job says apart from the others."""
    return f"{part} {digest(source)}"


class Clock:
    def __init__(self, edit: Editor, urn: str) -> None:
        self._edit, self._urn = edit, urn
        self.stamps: dict[str, str] = edit.current(urn, CLOCK).get("stamps", {})

    def __getitem__(self, part: str) -> str:
        return self.stamps.get(part, "")

    def of_all_sources(self, part: str) -> list[str]:
        return [at for name, at in self.stamps.items() if name.startswith(f"{part} ")]

    def advance(self, part: str, to: str) -> bool:
        """False if something newer has spoken."""
        if to > self[part]:
            self.stamps = dict(sorted({**self.stamps, part: to}.items()))
            self._edit.put(self._urn, CLOCK, {"stamps": self.stamps})
        return to == self[part]
