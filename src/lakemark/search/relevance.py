"""BM25, worked out so that every engine gives the same scores and a caller's depend only on what it sees.

An engine's own BM25 counts hidden and deleted documents. So a document holds each stem with its level, which is the
part of BM25 that depends on the document alone, rounded. A query gives each level of a stem a constant score, from
the number of visible documents that have the stem.
"""

import math
import re
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from lakemark.search.clauses import NOTHING, Clause, Not, Terms, Weight, all_of, any_of
from lakemark.search.fields import COLUMN_STEMS, STEMS

_stemmed = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build().analyze
# BM25's usual constants.
_K1, _B = 1.2, 0.75
# How much a word counts in each part of a document, and that part's usual length in words.
_NAME, _PATH, _DESCRIPTION, _COLUMNS = (3.0, 2), (1.0, 3), (1.0, 25), (1.0, 20)
_LEVELS = (0.07, 0.2, 0.4, 0.6, 0.8, 1.0, 1.15, 1.3, 1.45, 1.6, 1.8)
_BOUNDS = [(low + high) / 2 for low, high in pairwise(_LEVELS)]
# Scores are multiples of this, so that sums are exact in any order.
_STEP = 1 / 64
# Marks a part of a word that was written without a separator, as `license` is of `fishinglicense`.
_PART = "~"
_SHORTEST_PART, _LONGEST_WORD = 4, 40
_DIGITS_OR_LETTERS = re.compile(r"[0-9]+|[^0-9]+")
# Words that questions are made of, and that say nothing of what is sought.
_FILLERS = frozenset(
    """a about all also an and any are as at be been both but by can could did do does each every find for from get give
    had has have how i if in into is it its list many me more most much my no not of on or our please return show some
    tell than that the their them there these they this those to us was we were what when where which who whose why
    with would you""".split()  # noqa: SIM905
)


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    if len(word) > _LONGEST_WORD:
        return f"{word[:_LONGEST_WORD]}{zlib.crc32(word.encode(errors='replace')):x}"
    return _stemmed(word)[0] if word.isascii() and word.isalpha() else word


def is_filler(word: str) -> bool:
    return word in _FILLERS


@lru_cache(maxsize=50_000)
def _parts(word: str) -> tuple[str, ...]:
    """The stems that a word may be made of: its runs of digits and of letters, or its two ends."""
    if len(word) > _LONGEST_WORD or not word.isascii():
        return ()
    if len(runs := _DIGITS_OR_LETTERS.findall(word)) > 1:
        return tuple(dict.fromkeys(part for run in runs for part in (stem(run), *_parts(run))))
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1) if word.isalpha() else ()
    return tuple({stem(part): None for at in cuts for part in (word[:at], word[at:]) if stem(part) != stem(word)})


def name_stems(name: str) -> str:
    """For finding something by a name, which is given as words."""
    return " ".join(map(_stem_and_parts, name.split()))


@lru_cache(maxsize=50_000)
def _stem_and_parts(word: str) -> str:
    return f" {_PART}".join((stem(word), *_parts(word)))


def scored_stems(
    name: str, path: Iterable[str], descriptions: Iterable[str], columns: Iterable[str]
) -> tuple[str, str]:
    """Each text is words with spaces between. Gives an entity's own stems, and what its columns add to them.

    The two are kept apart, as the second does not count for a caller from whom a column is hidden.
    """
    own: dict[str, float] = {}
    described = _count(own, descriptions, _DESCRIPTION)
    _count(own, [name], _NAME)
    _count(own, path, _PATH)
    own |= dict.fromkeys({part for word in name.split() for part in _parts(word)} - own.keys(), 1)
    added, share = _counted(columns, _COLUMNS)
    levelled = [one + _level(0, count) for one, count in own.items()]
    by_columns = [one + _level(own.get(one, 0), count * share) for one, count in added.items()]
    return " ".join([*described, *levelled]), " ".join([*added, *by_columns])


def _count(counts: dict[str, float], texts: Iterable[str], part: tuple[float, int]) -> list[str]:
    """Adds to the counts, and gives the stems."""
    found, share = _counted(texts, part)
    for one, count in found.items():
        counts[one] = counts.get(one, 0) + count * share
    return list(found)


def _counted(texts: Iterable[str], part: tuple[float, int]) -> tuple[Counter[str], float]:
    """How often each stem occurs, and how much each occurrence counts."""
    every = " ".join(texts).split()
    return Counter(map(stem, every)), part[0] / (1 - _B + _B * len(every) / part[1])


def _saturated(count: float) -> float:
    return count * (_K1 + 1) / (count + _K1)


@lru_cache(maxsize=10_000)
def _level(before: float, count: float) -> str:
    """The suffix for what a count adds to an earlier one."""
    return f"^{bisect(_BOUNDS, _saturated(before + count) - _saturated(before))}"


def having(word: str, with_parts: bool = False) -> Clause:
    """Has the word's stem in its name, its description or its columns."""
    found = stem(word)
    return any_of(Terms(STEMS, (found, _PART + found) if with_parts else (found,)), Terms(COLUMN_STEMS, (found,)))


class Sought(NamedTuple):
    """A word of a query."""

    stem: str
    # What has it through a label or an ancestor.
    related: Clause


def scoring(sought: Sought) -> Clause:
    """Gets a score for a word."""
    return any_of(_own(sought.stem), Terms(COLUMN_STEMS, (sought.stem,)), sought.related)


def _own(found: str) -> Clause:
    return Terms(STEMS, tuple(f"{found}^{level}" for level in range(len(_LEVELS))))


def weights(sought: Sequence[Sought], counts: Sequence[int], total: int) -> tuple[Weight, ...]:
    """`counts` has, for each word, how many of the `total` documents get a score for it."""
    found = []
    for (one, related), count in zip(sought, counts, strict=True):
        rarity = math.log(1 + (total - count + 0.5) / (count + 0.5))
        for field in (STEMS, COLUMN_STEMS):
            for level, value in enumerate(_LEVELS):
                found.append(Weight(Terms(field, (f"{one}^{level}",)), _rounded(rarity * value)))
        if related != NOTHING:
            # As much as a word of its path, which for many a table has the same word already.
            found.append(Weight(all_of(related, Not(_own(one))), _rounded(rarity * _saturated(_PATH[0]))))
    return tuple(found)


def _rounded(score: float) -> float:
    return max(round(score / _STEP), 1) * _STEP
