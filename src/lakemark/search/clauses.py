"""What an engine has to answer. No clause scores by itself: relevance is a plan's tiers and weights."""

from typing import NamedTuple

from msgspec import Struct

from lakemark.model.queries import SortKey


class And(Struct, frozen=True):
    """With no parts, everything."""

    parts: "tuple[Clause, ...]" = ()


class Or(Struct, frozen=True):
    """With no parts, nothing."""

    parts: "tuple[Clause, ...]" = ()


class Not(Struct, frozen=True):
    part: "Clause"


class Phrase(Struct, frozen=True):
    """One word, or several in a row, in a text field of the document, such as `name` or `worded.title`."""

    field: str
    words: tuple[str, ...]


class Near(Struct, frozen=True):
    """A word that is at most `edits` away from this one or, with `prefix`, begins with it."""

    field: str
    word: str
    edits: int = 0
    prefix: bool = False


class Terms(Struct, frozen=True):
    """Any of these values in `id`, `above`, `urn`, `exact`, `keywords` or a field of stems."""

    field: str
    values: tuple[str, ...] | tuple[int, ...]


class Pattern(Struct, frozen=True):
    """A value of `urn` or `keywords` that is `head`, then `text` in any letter case."""

    field: str
    head: str
    text: str
    anything_before: bool
    anything_after: bool


class Range(Struct, frozen=True):
    number: str
    low: float | None
    high: float | None
    inclusive: bool = True


Clause = And | Or | Not | Phrase | Near | Terms | Pattern | Range
EVERYTHING = And()
NOTHING = Or()
_MOST_COMPARED = 24


def all_of(*parts: Clause) -> Clause:
    kept = tuple(part for part in parts if part != EVERYTHING)
    return kept[0] if len(kept) == 1 else And(kept)


def any_of(*parts: Clause) -> Clause:
    kept = tuple(part for part in parts if part != NOTHING)
    return kept[0] if len(kept) == 1 else Or(kept)


def conditions(clause: Clause) -> tuple[Clause, ...]:
    return clause.parts if isinstance(clause, And) else (clause,)


def narrowed(clause: Clause, by: Clause) -> Clause:
    """Both, without those parts of the first that the second makes sure of."""
    parts, own = conditions(clause), conditions(by)
    # Comparing takes the product of their sizes, which a long query would feel.
    if _size(by) <= _MOST_COMPARED:
        parts = tuple(part for part in parts if _size(part) > _MOST_COMPARED or not _implies(by, part))
    return all_of(*own, *parts)


def without_prefixes(clause: Clause) -> Clause:
    """Matches nothing that the clause does not, and is far cheaper: a common word begins thousands of others."""
    if isinstance(clause, And | Or):
        return type(clause)(tuple(map(without_prefixes, clause.parts)))
    return Phrase(clause.field, (clause.word,)) if isinstance(clause, Near) else clause


def terms_in(clause: Clause) -> int:
    if isinstance(clause, And | Or):
        return sum(map(terms_in, clause.parts))
    return terms_in(clause.part) if isinstance(clause, Not) else len(clause.values) if isinstance(clause, Terms) else 1


def _size(clause: Clause) -> int:
    return sum(map(_size, clause.parts)) if isinstance(clause, And | Or) else 1


def _implies(given: Clause, other: Clause) -> bool:
    """May say no where the answer is yes."""
    if given == other:
        return True
    if isinstance(other, And):
        return all(_implies(given, part) for part in other.parts)
    if isinstance(given, Or):
        return all(_implies(part, other) for part in given.parts)
    if isinstance(other, Or):
        return any(_implies(given, part) for part in other.parts)
    if isinstance(given, And):
        return any(_implies(part, other) for part in given.parts)
    return isinstance(given, Phrase) and other == Near(given.field, given.words[0], prefix=True)


class Weight(NamedTuple):
    clause: Clause
    score: float


# A hit's score is the sum of its weights, and this for each tier from its own to the last.
TIER_SCORE = 1024


class Plan(Struct, frozen=True):
    """Hits come by `sort`; or, without it, by the first tier that they match and then by score. Ties go by `rank`."""

    match: Clause
    tiers: tuple[Clause, ...] = ()
    sort: tuple[SortKey, ...] = ()
    facets: tuple[str, ...] = ()
    facet_values: int = 100
    weights: tuple[Weight, ...] = ()
    # The hits that match each of these are counted.
    counted: tuple[Clause, ...] = ()
    # Hits must match this too. It is the same object in many plans, so an engine can keep what it learns of it.
    guard: Clause = EVERYTHING
