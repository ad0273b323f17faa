"""From clauses to OpenSearch's query language."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from lakemark.model.codec import Json
from lakemark.search.clauses import NOTHING, And, Clause, Near, Not, Or, Pattern, Phrase, Range, Terms
from lakemark.search.opensearch.mapping import TERM_CHARS, key, term

# OpenSearch takes 1,024 leaves in a query unless the whole cluster is told otherwise. This leaves room for our own.
_MOST_LEAVES = 1000
_LEAVES_AT_ONCE = 900
# Enough for the longest text that a pattern can have.
_AUTOMATON_WORK = 200_000
_WORDED = "worded."


def query(clause: Clause) -> Json:
    match clause:
        case And(parts):
            wanted = [query(part) for part in parts if not isinstance(part, Not)]
            unwanted = [query(part.part) for part in parts if isinstance(part, Not)]
            return {"bool": {"filter": wanted or [{"match_all": {}}], "must_not": unwanted}}
        case Or(()):
            return {"match_none": {}}
        case Or(parts):
            return {"bool": {"should": [*map(query, parts)], "minimum_should_match": 1}}
        case Not():
            return query(And((clause,)))
        case Phrase(field, (word,)):
            return {"term": {_path(field): word[:TERM_CHARS]}}
        case Phrase(field, words):
            return {"match_phrase": {_path(field): " ".join(words)}}
        case Near(field, word, _, True):
            return {"prefix": {_path(field): word[:TERM_CHARS]}}
        case Near(field, word, edits):
            # By default only the 50 nearest words would count.
            return {"fuzzy": {_path(field): {"value": word, "fuzziness": edits, "rewrite": "constant_score"}}}
        case Terms(field, values):
            spelt = [term(value) if isinstance(value, str) else value for value in values]
            return {"term": {field: spelt[0]}} if len(spelt) == 1 else {"terms": {field: spelt}}
        case Pattern(_, head) if len(head) > TERM_CHARS:
            return query(NOTHING)
        case Pattern(field, head, text, before, after):
            leading, trailing = ".*" if before else "", ".*" if after else ""
            pattern = literal(head) + leading + "".join(map(_any_case, text)) + trailing
            return {"regexp": {field: {"value": pattern, "flags": "NONE", "max_determinized_states": _AUTOMATON_WORK}}}
        case Range(number, low, high, inclusive):
            bounds = {"gte": low, "lte": high} if inclusive else {"gt": low, "lt": high}
            return {"range": {f"numbers.{key(number)}": {name: at for name, at in bounds.items() if at is not None}}}


def literal(text: str) -> str:
    """In a regular expression. A backslash before a letter could make a class of it."""
    return "".join(char if char.isalnum() else f"\\{char}" for char in text)


def _any_case(char: str) -> str:
    cases = sorted(case for case in {char, char.lower(), char.upper()} if len(case) == 1)
    return literal(char) if len(cases) == 1 else f"[{''.join(cases)}]"


def _path(field: str) -> str:
    return _WORDED + key(field.removeprefix(_WORDED)) if field.startswith(_WORDED) else field


def fitted(clauses: Sequence[Clause], find: Callable[[Clause], Sequence[int]]) -> list[Clause]:
    """Clauses that mean the same, and fit one query together. What does not fit is asked first, and becomes ids."""

    def found(clause: Clause) -> Clause:
        return Terms("id", tuple(find(clause)))

    def fit(clause: Clause) -> Clause:
        if _leaves(clause) <= _LEAVES_AT_ONCE:
            return clause
        if isinstance(clause, Not):
            inner = fit(clause.part)
            return Not(inner if _leaves(inner) < _LEAVES_AT_ONCE else found(inner))
        assert isinstance(clause, And | Or)
        kind, size = type(clause), 1
        kept: list[Clause] = []
        for part in map(fit, _merged(clause.parts) if kind is Or else dict.fromkeys(clause.parts)):
            if kept and size + _leaves(part) > _LEAVES_AT_ONCE:
                kept, size = [found(kind(tuple(kept)))], 2
                if kind is And and kept == [Terms("id", ())]:
                    return NOTHING
            kept.append(part)
            size += _leaves(part)
        return kind(tuple(kept)) if size <= _LEAVES_AT_ONCE else found(kind(tuple(kept)))

    fitting = [*map(fit, clauses)]
    while sum(sizes := [*map(_leaves, fitting)]) > _MOST_LEAVES:
        largest = sizes.index(max(sizes))
        fitting[largest] = found(fitting[largest])
    return fitting


def _merged(options: Sequence[Clause]) -> list[Clause]:
    """Any number of values of one field make one leaf."""
    values: dict[str, list[str | int]] = defaultdict(list)
    others = []
    for option in dict.fromkeys(options):
        if isinstance(option, Terms):
            values[option.field] += option.values
        else:
            others.append(option)
    return [*(Terms(field, tuple(own)) for field, own in values.items()), *others]  # type: ignore[arg-type]


def _leaves(clause: Clause) -> int:
    """At least as many as Lucene counts."""
    match clause:
        case And(parts):
            return sum(map(_leaves, parts)) + all(isinstance(part, Not) for part in parts)
        case Or(parts):
            return sum(map(_leaves, parts)) or 1
        case Not(part):
            return _leaves(part) + 1
        # Where a field has both an index and doc values, there is a query on each.
        case Range() | Pattern() | Terms("keywords" | "urn", (_, _, *_)):
            return 3
        case _:
            return 1
