"""The entities that free text names by URN."""

import re
from collections.abc import Iterable
from itertools import islice

from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.core.snapshot import Snapshot

# A URN has brackets in brackets.
IN_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
URN_IN_TEXT = re.compile(rf"urn:li:\w+:(?:{IN_BRACKETS}|[\w.@%:+-]*\w)")
_MOST, _READ_CHARS = 500, 100_000


def names_mentioned(snapshot: Snapshot, texts: Iterable[object], at: int | None = None) -> dict[str, str]:
    """By URN, for those that the caller may see."""
    # Markdown editors put a backslash before an underscore.
    plain = (text[:_READ_CHARS].replace("\\_", "_") for text in texts if isinstance(text, str))
    named = {match[0] for match in islice((one for text in plain for one in URN_IN_TEXT.finditer(text)), _MOST)}
    return names_of(snapshot, named, at) if named else {}
