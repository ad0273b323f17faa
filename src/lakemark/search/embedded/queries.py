"""From clauses to Tantivy's queries, for one snapshot of an index."""

import re
from functools import cache
from typing import NamedTuple

import tantivy
from tantivy import FieldType, Occur, Query

from lakemark.model.errors import Invalid
from lakemark.search.clauses import EVERYTHING, NOTHING, And, Clause, Near, Not, Or, Pattern, Phrase, Range, Terms
from lakemark.search.documents import ID_MASK

_LONG_PREFIX = 100
# A set of terms is an automaton, which takes as long to make as this many terms take to look up.
_FEW_TERMS = 200
# Looking for a term before the search pays if that can drop a whole clause.
_CHECKED_TERMS = 32
_WORDED = "worded."
# A word in this many documents begins so many compounds that listing them is most of a search.
_COMMON_DOCUMENTS = 500
_REMEMBERED_PREFIXES = 5000


def number_field(name: str) -> str:
    return "n_" + re.sub(r"\W", "_", name)


def _literal(text: str, any_case: bool = False) -> str:
    def one(char: str) -> str:
        cases = {char, char.lower(), char.upper()} if any_case else {char}
        return "[" + "".join(f"\\x{{{ord(case):x}}}" for case in sorted(cases) if len(case) == 1) + "]"

    return "".join(map(one, text))


def options(clause: Clause) -> tuple[Clause, ...]:
    return clause.parts if isinstance(clause, Or) else (clause,)


class Guard(NamedTuple):
    """A plan's guard, in one snapshot."""

    # It is kept, so that its `id` is no other object's.
    given: Clause
    # With the same matches.
    cheaper: Clause
    queries: dict[Clause, Query]
    # The ids of all that it keeps out, unless those are very many.
    excluded: frozenset[int] | None
    # How many documents match it and both of two clauses. Every query asks how rare its words are.
    counts: dict[tuple[Clause, Clause], int]


class IndexSnapshot:
    """The index as one commit left it. What is learnt of it goes with it, and so is never stale."""

    def __init__(self, index: tantivy.Index) -> None:
        self.searcher = index.searcher()
        # For a prefix that is a common word, a cheaper clause with the same matches; None if there is none.
        self.prefixes: dict[Near, Or | None] = {}
        self.no_guard = Guard(EVERYTHING, EVERYTHING, {}, frozenset(), {})
        # By the `id` of the clause, as hashing it would take too long.
        self.guards: dict[int, Guard] = {}
        # How many more terms the clauses of remembered counts may have.
        self.room = 1_000_000


class Queries:
    """Those of one search."""

    def __init__(self, snapshot: IndexSnapshot, schema: tantivy.Schema) -> None:
        self._searcher = snapshot.searcher
        self._prefixes = snapshot.prefixes
        self._schema = schema
        self._made: dict[Clause, Query] = {}
        self._frequency = cache(self._searcher.doc_freq)

    def pruned(self, clause: Clause) -> Clause:
        """The same in this snapshot, flattened, and without the terms that no document has."""
        if isinstance(clause, Terms):
            if len(clause.values) > _CHECKED_TERMS:
                return clause
            held = [value for value in clause.values if self._frequency(clause.field, value)]
            return Terms(clause.field, tuple(held)) if held else NOTHING  # type: ignore[arg-type]
        if isinstance(clause, And | Or):
            kind, parts = type(clause), dict[Clause, None]()
            decisive = NOTHING if kind is And else EVERYTHING
            for part in map(self.pruned, clause.parts):
                if part == decisive:
                    return decisive
                for inner in part.parts if isinstance(part, kind) else (part,):
                    parts[inner] = None
            return next(iter(parts)) if len(parts) == 1 else kind(tuple(parts))
        if isinstance(clause, Not):
            inner = self.pruned(clause.part)
            return EVERYTHING if inner == NOTHING else NOTHING if inner == EVERYTHING else Not(inner)
        if isinstance(clause, Phrase) and not clause.field.startswith(_WORDED):
            return clause if all(self._frequency(clause.field, word) for word in clause.words) else NOTHING
        return clause

    def estimate(self, clause: Clause) -> float:
        """Roughly the most documents that a pass over a clause visits, going by its whole words."""
        match clause:
            case And(parts):
                return min(map(self.estimate, parts), default=self._searcher.num_docs)
            case Or(parts):
                return sum(map(self.estimate, parts))
            case Terms(field, values) if len(values) <= _CHECKED_TERMS:
                return sum(self._frequency(field, value) for value in values)
            case Terms(_, values):
                return len(values)
            case Phrase(field, (word, *_)) | Near(field, word) if not field.startswith(_WORDED):
                return self._frequency(field, word)
        return self._searcher.num_docs

    def reuse(self, made: dict[Clause, Query]) -> None:
        self._made |= made

    def of(self, clause: Clause) -> Query:
        if (query := self._made.get(clause)) is None:
            query = self._made[clause] = self._make(clause)
        return query

    def _make(self, clause: Clause) -> Query:
        schema = self._schema
        match clause:
            case And(parts):
                unwanted = [
                    (Occur.MustNot, self.of(one))
                    for part in parts
                    if isinstance(part, Not)
                    for one in options(part.part)
                ]
                wanted = [(Occur.Must, self.of(part)) for part in parts if not isinstance(part, Not)]
                return Query.boolean_query((wanted or [(Occur.Must, Query.all_query())]) + unwanted)
            case Or(parts):
                either = [(Occur.Should, one) for part in parts for one in self._alternatives(part)]
                return Query.boolean_query(either) if either else Query.empty_query()
            case Not():
                return self.of(And((clause,)))
            case Phrase(field, (word,)):
                return Query.term_query(schema, field, word, "basic")
            case Phrase(field, words):
                return Query.phrase_query(schema, field, list(words))
            case Near(field, word, 0, True) if len(word) > _LONG_PREFIX:
                # An automaton costs its length times its number of different letters: seconds, for a page of Chinese.
                if field.startswith(_WORDED):
                    # The terms of a JSON field cannot be listed. They are single words, so their start will do.
                    return self.of(Near(field, word[:_LONG_PREFIX], prefix=True))
                found = self._searcher.terms_with_prefix(field, word)
                return self.of(Terms(field, tuple(term for term, _ in found)))
            case Near() if cheaper := self._cheaper(clause):
                return self.of(cheaper)
            case Near(field, word, edits, prefix):
                return Query.fuzzy_term_query(schema, field, word, edits, prefix=prefix)
            case Terms(field, (value,)):
                return Query.term_query(schema, field, value, "basic")
            case Terms(_, values) if len(values) <= _FEW_TERMS:
                return self.of(Or((clause,)))
            case Terms(field, values):
                return Query.term_set_query(schema, field, values)
            case Pattern(field, head, text, before, after):
                anything = "(?s:.*)"
                pattern = _literal(head) + anything * before + _literal(text, any_case=True) + anything * after
                try:
                    return Query.regex_query(schema, field, pattern)
                except ValueError:
                    # The automaton has a size limit. Long values are pasted, so their case is right.
                    if before or after:
                        return self._long_pattern(clause)
                    return Query.term_query(schema, field, head + text, "basic")
            case Range(number, low, high, inclusive):
                bounds = (low is None or inclusive, high is None or inclusive)
                return Query.range_query(schema, number_field(number), FieldType.Float, low, high, *bounds)

    def _alternatives(self, clause: Clause) -> list[Query]:
        """One union is quicker than a union of unions."""
        if isinstance(clause, Terms) and len(clause.values) <= _FEW_TERMS:
            return [Query.term_query(self._schema, clause.field, value, "basic") for value in clause.values]
        if isinstance(clause, Near) and (cheaper := self._cheaper(clause)):
            return [query for part in cheaper.parts for query in self._alternatives(part)]
        return [self.of(clause)]

    def _cheaper(self, near: Near) -> Or | None:
        if near.edits or not near.prefix or near.field.startswith(_WORDED) or len(near.word) > _LONG_PREFIX:
            return None
        if near in self._prefixes:
            return self._prefixes[near]
        if self._frequency(near.field, near.word) < _COMMON_DOCUMENTS:
            return None
        cheaper = self._cover(near)
        if len(self._prefixes) < _REMEMBERED_PREFIXES:
            self._prefixes[near] = cheaper
        return cheaper

    def _cover(self, near: Near) -> Or | None:
        """Whatever has `orderid` for `order_id` has `order` too, so a few words and ids stand for all the terms."""
        every = Query.fuzzy_term_query(self._schema, near.field, near.word, 0, prefix=True)

        def missed_by(words: Terms) -> Query:
            return Query.boolean_query([(Occur.Must, every), (Occur.MustNot, self.of(words))])

        def with_the_rest(words: Terms) -> Or | None:
            hits = self._searcher.search(missed_by(words), _CHECKED_TERMS + 1, count=False, order_by_field="rank").hits
            ids = tuple(rank & ID_MASK for rank, _ in hits)
            return Or((words, Terms("id", ids))) if len(ids) <= _CHECKED_TERMS else None

        alone = Terms(near.field, (near.word,))
        if found := with_the_rest(alone):
            return found
        others = self._searcher.terms_with_prefix(near.field, near.word, missed_by(alone), limit=_FEW_TERMS * 10)
        shortest: list[str] = []
        for term in sorted(term for term, count in others if count):
            if not (shortest and term.startswith(shortest[-1])):
                shortest.append(term)
        return with_the_rest(Terms(near.field, (near.word, *shortest[:_CHECKED_TERMS])))

    def _long_pattern(self, clause: Pattern) -> Query:
        if not clause.anything_before:
            return self.of(Near(clause.field, clause.head + clause.text, prefix=True))
        # No index helps a match in the middle, so look at each of the field's values.
        text, start = clause.text.lower(), len(clause.head)
        values = self._searcher.terms_with_prefix(clause.field, clause.head, limit=200_001)
        if len(values) > 200_000:
            raise Invalid("the text of a partial match is too long; shorten it")
        test = str.__contains__ if clause.anything_after else str.endswith
        return self.of(Terms(clause.field, tuple(value for value, _ in values if test(value[start:].lower(), text))))
