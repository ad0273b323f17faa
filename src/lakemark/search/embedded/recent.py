"""The few documents of the latest commits, which each commit writes again.

Every commit makes a segment, and Tantivy merges eight small ones with any other of under about 17,000 documents.
So an edit of one document would pay for rewriting a thousand. But a segment whose documents have all been replaced is
dropped for nothing. Carrying the last edits along keeps them in one segment, until that is worth keeping.
"""

from collections.abc import Collection
from typing import NamedTuple

# Where writing them again costs about as much as the merges that it spares.
_MOST_CHARS = 128_000


class _Entry(NamedTuple):
    owner: int | None
    text: str


class RecentDocuments:
    def __init__(self) -> None:
        self._carried: dict[int, _Entry] = {}
        self._added: dict[int, _Entry] = {}
        self._added_chars = 0

    def remove(self, ids: Collection[int], owners: Collection[int]) -> None:
        ids, owners = set(ids), set(owners)
        self._carried, self._added = (
            {id_: entry for id_, entry in held.items() if id_ not in ids and entry.owner not in owners}
            for held in (self._carried, self._added)
        )

    def add(self, id_: int, owner: int | None, text: str) -> None:
        self._added_chars += len(text)
        if self._added_chars <= _MOST_CHARS:
            self._added[id_] = _Entry(owner, text)

    def take(self) -> dict[int, str]:
        """At a commit: by id, the documents of earlier ones that are to be written again."""
        again = {id_: entry.text for id_, entry in self._carried.items()}
        is_small = self._added_chars + sum(map(len, again.values())) <= _MOST_CHARS
        self._carried, self._added, self._added_chars = self._carried | self._added if is_small else {}, {}, 0
        return again
