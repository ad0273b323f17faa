"""Answering a plan from one snapshot of a Tantivy index."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby, islice

import tantivy
from tantivy import FieldType, Occur, Order, Query

from lakemark.model.queries import Facets, FacetValue, SortKey
from lakemark.search.clauses import (
    EVERYTHING,
    NOTHING,
    TIER_SCORE,
    And,
    Clause,
    Not,
    Plan,
    Terms,
    Weight,
    all_of,
    conditions,
    narrowed,
    terms_in,
    without_prefixes,
)
from lakemark.search.documents import ID_MASK
from lakemark.search.embedded.queries import Guard, IndexSnapshot, Queries, number_field, options
from lakemark.search.engine import SCORED_HITS, Hits
from lakemark.search.fields import KIND, NAME, URN, Fields

# Long results are read in pieces, as every hit is a Python object while it is read.
_PIECE = 50_000
_LONGEST_SORTED_TIE = 200
_SMALLEST_ENTRY, _REMEMBERED_GUARDS = 200, 50
# A part of a guard that keeps out this few is replaced by their ids. Up to the second number, all such ids are kept.
_FEW_EXCLUDED, _MOST_EXCLUDED = 32, 20_000
# Tantivy lets go of the GIL, so this many are counted on another thread while they are ranked.
_MANY_MATCHES = 10_000
_COUNTERS = ThreadPoolExecutor(6, thread_name_prefix="counter")
FACET_ESCAPE = "~"
_TEXT_SORTS = {NAME: "sort_name", URN: "urn"}


def _both(*queries: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def _but_not(query: Query, unwanted: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, unwanted)])


def _guarded(clause: Clause, guard: Guard) -> Clause:
    return all_of(*conditions(clause), *conditions(guard.cheaper))


def _without_exception(clause: Clause) -> tuple[Clause, Clause]:
    """A clause but for the ids that it ends by leaving out, and those ids."""
    match clause:
        case And((*rest, Not(Terms("id") as ids))):
            return all_of(*rest), ids
    return clause, NOTHING


def _first(scored: Iterator[tuple[int, float]], wanted: int) -> tuple[Sequence[int], list[float]]:
    """Ids, and the scores of the best of them."""
    head = list(islice(scored, min(wanted, SCORED_HITS)))
    return array("q", (id_ for id_, _ in chain(head, islice(scored, wanted - len(head))))), [s for _, s in head]


class Reading:
    def __init__(self, snapshot: IndexSnapshot, schema: tantivy.Schema, fields: Fields) -> None:
        self._searcher = snapshot.searcher
        self._snapshot = snapshot
        self._schema = schema
        self._fields = fields
        self._queries = Queries(snapshot, schema)

    def search(self, plan: Plan, limit: int | None) -> Hits:
        """Every pass over the matches costs about the same, so there are as few as can be."""
        guard = self._guard(plan.guard)
        counts = [self._count_of_both(one, plan.match, guard) for one in plan.counted]
        if counts and limit == 0 and not plan.facets:
            return Hits([], self._count_of_both(EVERYTHING, plan.match, guard), {}, [], counts)
        clause = self._queries.pruned(plan.match)
        if clause == NOTHING:
            return Hits([], 0, {name: [] for name in plan.facets}, [], counts)
        match, is_ranked = self._queries.of(_guarded(clause, guard)), bool(plan.tiers) and not plan.sort
        if is_ranked and limit and self._queries.estimate(clause) > _MANY_MATCHES:
            counting = _COUNTERS.submit(self._totals, match, plan)
            ids, scores = _first(self._tiered_within(guard, clause, plan, limit), limit)
            return Hits(ids, *counting.result(), scores, counts)
        total, facets = self._totals(match, plan)
        wanted = total if limit is None else min(limit, total)
        if not is_ranked or total == 1:
            return Hits(array("q", islice(self._sorted(match, plan.sort, wanted), wanted)), total, facets, [], counts)
        is_few = total < _LONGEST_SORTED_TIE
        scored = self._at_once(match, plan) if is_few else self._tiered_within(guard, clause, plan, wanted)
        ids, scores = _first(scored, wanted)
        return Hits(ids, total, facets, scores, counts)

    def _guard(self, given: Clause) -> Guard:
        if given == EVERYTHING:
            return self._snapshot.no_guard
        guards = self._snapshot.guards
        if (guard := guards.get(id(given))) is None:
            if len(guards) >= _REMEMBERED_GUARDS:
                guards.clear()
            guard = guards[id(given)] = self._examined(given)
        self._queries.reuse(guard.queries)
        return guard

    def _examined(self, given: Clause) -> Guard:
        """A grant on nearly everything is cheaper as the few that it leaves out."""
        queries, parts = self._queries, list[Clause]()
        excluded: frozenset[int] | None = frozenset()
        for part in conditions(queries.pruned(given)):
            others = queries.of(part.part if isinstance(part, Not) else Not(part))
            ids = tuple(self._ranked(others, count)) if (count := self._count(others)) <= _MOST_EXCLUDED else None
            excluded = None if ids is None or excluded is None else excluded.union(ids)
            if count:
                parts.append(Not(Terms("id", ids)) if ids and count <= _FEW_EXCLUDED else part)
        pieces = (one for part in parts for one in (options(part.part) if isinstance(part, Not) else (part,)))
        return Guard(given, all_of(*parts), {one: queries.of(one) for one in pieces}, excluded, {})

    def _tiered_within(self, guard: Guard, match: Clause, plan: Plan, wanted: int) -> Iterator[tuple[int, float]]:
        """There is a pass for each tier, so dropping what a guard keeps out costs less than asking it every time."""
        if not guard.excluded:
            return self._tiered(_guarded(match, guard), plan, wanted)
        spare = _FEW_EXCLUDED
        while True:
            kept, dropped = list[tuple[int, float]](), 0
            for hit in self._tiered(match, plan, wanted + spare):
                if hit[0] in guard.excluded:
                    dropped += 1
                else:
                    kept.append(hit)
                if len(kept) == wanted or dropped > spare:
                    break
            if dropped <= spare:
                return iter(kept)
            spare *= 8

    def _totals(self, match: Query, plan: Plan) -> tuple[int, Facets]:
        facets = self._facets(match, plan.facets, plan.facet_values)
        if KIND in facets and len(facets[KIND]) < plan.facet_values:
            # Each document has one kind.
            return sum(kind.count for kind in facets[KIND]), facets
        return self._count(match), facets

    def _count(self, query: Query) -> int:
        count: int = self._searcher.search(query, 1, count=True, order_by_field="rank").count  # type: ignore[attr-defined]
        return count

    def _count_of_both(self, one: Clause, other: Clause, guard: Guard) -> int:
        if (count := guard.counts.get((one, other))) is None:
            clause = self._queries.pruned(all_of(one, other))
            count = 0 if clause == NOTHING else self._count(self._queries.of(_guarded(clause, guard)))
            if (size := _SMALLEST_ENTRY + terms_in(one) + terms_in(other)) <= self._snapshot.room:
                guard.counts[one, other] = count
                self._snapshot.room -= size
        return count

    def _at_once(self, match: Query, plan: Plan) -> Iterator[tuple[int, float]]:
        """Ids with their scores, where the matches are few: then starting a pass costs more than the pass."""
        scores = range(len(plan.tiers) * TIER_SCORE, 0, -TIER_SCORE)
        tiers = [query for tier in map(Weight, plan.tiers, scores) for query in self._scoring([tier])]
        best = [Query.disjunction_max_query(tiers)] if tiers else []
        return self._by_score(match, [*best, *self._scoring(plan.weights)], _LONGEST_SORTED_TIE)

    def _tiered(self, match: Clause, plan: Plan, wanted: int) -> Iterator[tuple[int, float]]:
        """The same where they are many, and the first tiers are likely to be enough."""
        queries, seen, asked = self._queries, set[int](), set[Clause]([NOTHING])
        weights = self._scoring(plan.weights)
        for above, tier in enumerate(map(queries.pruned, (*plan.tiers, EVERYTHING))):
            if tier not in asked:
                asked.add(tier)
                query, base = queries.of(self._narrowed(match, tier)), (len(plan.tiers) - above) * TIER_SCORE
                for id_, score in self._by_score(query, weights, wanted):
                    if id_ not in seen:
                        seen.add(id_)
                        yield id_, base + score

    def _scoring(self, weights: Iterable[Weight]) -> list[Query]:
        """Weights that leave out the same ids do so together, as a set of ids is looked up anew for each use."""
        queries, by_exception = self._queries, defaultdict[Clause, list[Query]](list)
        for clause, score in weights:
            if (held := queries.pruned(clause)) != NOTHING:
                rest, exception = _without_exception(held)
                by_exception[exception].append(Query.const_score_query(queries.of(rest), score))
        plain = by_exception.pop(NOTHING, [])
        sums = ((Query.boolean_query([(Occur.Should, one) for one in own]), but) for but, own in by_exception.items())
        return plain + [_but_not(total, queries.of(but)) for total, but in sums]

    def _by_score(self, query: Query, scoring: list[Query], wanted: int) -> Iterator[tuple[int, float]]:
        """A long tie stays in the index's order, so that every page agrees on it. What has no score goes by rank."""
        if scoring:
            parts = [(Occur.Must, Query.const_score_query(query, 0)), *((Occur.Should, one) for one in scoring)]
            hits = self._searcher.search(Query.boolean_query(parts), wanted + _LONGEST_SORTED_TIE, count=False).hits
            ranks = self._searcher.fast_field_values("rank", [address for _, address in hits]) if hits else []
            is_whole = len(hits) < wanted + _LONGEST_SORTED_TIE
            for score, tie in groupby(zip(hits, ranks, strict=True), key=lambda hit: hit[0][0]):
                tied = [int(rank or 0) for _, rank in tie]
                if score or is_whole:
                    is_sorted = len(tied) < _LONGEST_SORTED_TIE or not score
                    yield from ((rank & ID_MASK, score) for rank in (sorted(tied) if is_sorted else tied))
            if is_whole:
                return
        yield from ((id_, 0.0) for id_ in self._ranked(query, wanted))

    def _narrowed(self, match: Clause, tier: Clause) -> Clause:
        """What has a whole name nearly always has its words too, and asking that is cheaper than listing prefixes."""
        both = narrowed(match, tier)
        if not (isinstance(tier, Terms) and tier.field == "exact" and isinstance(both, And)):
            return both

        def is_needed(part: Clause) -> bool:
            if (sure := without_prefixes(part)) == part:
                return True
            return any(True for _ in self._ranked(self._queries.of(all_of(tier, Not(sure))), 1))

        return all_of(*filter(is_needed, both.parts))

    def _ranked(self, query: Query, wanted: int) -> Iterator[int]:
        piece, rest = min(wanted, _PIECE), query
        while wanted > 0:
            hits = self._searcher.search(rest, piece, count=False, order_by_field="rank", order=Order.Asc).hits
            yield from (rank & ID_MASK for rank, _ in hits)
            if len(hits) < piece:
                return
            wanted -= piece
            rest = _both(query, Query.range_query(self._schema, "rank", FieldType.Unsigned, hits[-1][0] + 1))

    def _sorted(self, query: Query, keys: tuple[SortKey, ...], wanted: int) -> Iterator[int]:
        """Tantivy sorts by one field and breaks ties arbitrarily, so each tie is sorted in its turn."""
        if not keys:
            yield from self._ranked(query, wanted)
            return
        field = keys[0].field
        if field in _TEXT_SORTS or field in self._fields.numbers:
            column = _TEXT_SORTS.get(field) or number_field(field)
            has_value = Query.exists_query(column)
            yield from self._by_column(_both(query, has_value), column, keys, wanted)
        else:
            has_value = self._queries.of(Terms("keywords", (field,)))
            seen: set[int] = set()
            values = (term for term, _ in self._searcher.terms_with_prefix("keywords", f"{field}=", query))
            for term in sorted(values, reverse=keys[0].descending):
                for id_ in self._sorted(_both(query, self._queries.of(Terms("keywords", (term,)))), keys[1:], wanted):
                    if id_ not in seen:
                        seen.add(id_)
                        yield id_
            yield from (id_ for id_ in self._sorted(_but_not(query, has_value), keys[1:], wanted) if id_ not in seen)
            return
        yield from self._sorted(_but_not(query, has_value), keys[1:], wanted)

    def _by_column(self, query: Query, column: str, keys: tuple[SortKey, ...], wanted: int) -> Iterator[int]:
        order = Order.Desc if keys[0].descending else Order.Asc
        hits = self._searcher.search(query, wanted, count=False, order_by_field=column, order=order).hits
        ranks = self._searcher.fast_field_values("rank", [address for _, address in hits])
        for value, tie in groupby(zip(hits, ranks, strict=True), key=lambda hit: hit[0][0]):
            tied = sorted(int(rank or 0) for _, rank in tie)
            may_be_cut = len(hits) == wanted and value == hits[-1][0]
            if may_be_cut or (len(tied) > 1 and len(keys) > 1):
                if isinstance(value, str):
                    equal = Query.term_query(self._schema, column, value, "basic")
                else:
                    equal = Query.range_query(self._schema, column, FieldType.Float, value, value)
                yield from self._sorted(_both(query, equal), keys[1:], wanted)
            else:
                yield from (rank & ID_MASK for rank in tied)

    def _facets(self, match: Query, names: tuple[str, ...], most: int) -> dict[str, list[FacetValue]]:
        # Asking each segment for far more values than are shown makes the counts exact in practice.
        terms = {"size": max(most, 1000), "segment_size": max(2 * most, 5000)}
        # Each facet costs something in each segment, even one that no document has.
        held = [name for name in names if name == KIND or self._searcher.doc_freq("keywords", name)]
        request = {
            name: {"terms": {"field": f"facets.{name}", **terms}} for name in held if name in self._fields.facets
        }
        found = self._searcher.aggregate(match, request) if request else {}
        facets = {}
        for name in names:
            if name in found:
                counts = [(one["key"].removeprefix(FACET_ESCAPE), one["doc_count"]) for one in found[name]["buckets"]]
            elif name in self._fields.facets:
                counts = []
            else:
                values = self._searcher.terms_with_prefix("keywords", f"{name}=", match)
                counts = [(term[len(name) + 1 :], count) for term, count in values]
            counts.sort(key=lambda pair: (-pair[1], pair[0]))
            facets[name] = [FacetValue(value, count) for value, count in counts[:most] if count]
        return facets
