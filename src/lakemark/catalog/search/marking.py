"""Where a query's words are in a text, by the rules that found the text."""

import re
from difflib import SequenceMatcher

from lakemark.search.analysis import words
from lakemark.search.relevance import is_filler, stem
from lakemark.search.text_plan import sought_words

_RUN = re.compile(r"(?:[^\W_][\u0300-\u036f]*)+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SHORTEST_PREFIX, _SHORTEST_PART = 2, 4
_LIKE_A_TYPO = 0.75


class Marker:
    def __init__(self, query: str, typos: bool = False) -> None:
        every = sought_words(query)
        self._words = sorted({word for word in every if not is_filler(word)} or set(every), key=len, reverse=True)
        self._stems, self._typos = set(map(stem, self._words)), typos
        self._known: dict[str, list[tuple[int, int]]] = {}
        # These are found anywhere: `salesregion` in `sales_region`, `2024` in `sales2024q1`, and unspaced scripts.
        parts = [
            "[_ ]?".join(map(re.escape, word)) if word.isalpha() and len(word) >= 2 * _SHORTEST_PART - 2 else word
            for word in self._words
            if len(word) >= _SHORTEST_PART or (len(word) == 1 and ord(word) >= 0xE00)
        ]
        self._parts = re.compile("|".join(parts), re.IGNORECASE) if parts else None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """In order, and none touches the next."""
        found = [match.span() for match in self._parts.finditer(text)] if self._parts else []
        for run in _RUN.finditer(text) if self._words else ():
            if run[0] not in self._known:
                self._known[run[0]] = self._in_run(run[0])
            found += [(run.start() + start, run.start() + end) for start, end in self._known[run[0]]]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def _in_run(self, run: str) -> list[tuple[int, int]]:
        found, at = [], 0
        for piece in _HUMP.split(run):
            if length := self._matched(piece):
                found.append((at, at + length))
            at += len(piece)
        return found

    def _matched(self, piece: str) -> int:
        """How many of a word's first characters."""
        folded = "".join(words(piece))
        if stem(folded) in self._stems:
            return len(piece)
        for word in self._words:
            if len(word) >= _SHORTEST_PREFIX and folded.startswith(word):
                return min(len(word), len(piece))
            is_near = self._typos and len(word) >= _SHORTEST_PART and abs(len(word) - len(folded)) <= 2
            if is_near and word.isalpha() and SequenceMatcher(None, word, folded).ratio() >= _LIKE_A_TYPO:
                return len(piece)
        return 0
