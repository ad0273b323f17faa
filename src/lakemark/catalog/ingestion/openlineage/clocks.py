"""Which event last spoke about each part of an entity, so that late and repeated ones change nothing."""

import hashlib
from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.model import codec

CLOCK = "openLineageClock"


def digest(value: object) -> str:
    return hashlib.sha256(codec.encode(value)).hexdigest()[:16]


def stamp(time: datetime, value: object) -> str:
    """Stamps sort by time. The digest settles a tie the same way whichever event comes first."""
    return f"{time.isoformat(timespec='microseconds')} {digest(value)}"


class Clock:
    def __init__(self, edit: Editor, urn: str) -> None:
        self._edit, self._urn = edit, urn
        self._stamps: dict[str, str] = edit.current(urn, CLOCK).get("stamps", {})

    def __getitem__(self, part: str) -> str:
        return self._stamps.get(part, "")

    def advance(self, part: str, to: str) -> bool:
        """False if something newer has spoken."""
        if to > self[part]:
            self._stamps = dict(sorted({**self._stamps, part: to}.items()))
            self._edit.put(self._urn, CLOCK, {"stamps": self._stamps})
        return to == self[part]
