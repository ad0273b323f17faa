"""Running one search: its scope, its text as strictly as finds something, and the order of its hits."""

from array import array
from functools import cached_property

from lakemark.catalog.access.search_filter import search_as
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.search import signals
from lakemark.catalog.search.coverage_clauses import coverage_field
from lakemark.catalog.search.current_names import CurrentNames
from lakemark.catalog.search.derived_clauses import derived_fields
from lakemark.catalog.search.health_clauses import health_field
from lakemark.catalog.search.tag_clauses import tag_fields, tagged
from lakemark.model import urns
from lakemark.model.queries import Relaxation, Search
from lakemark.search import relevance
from lakemark.search.clauses import EVERYTHING, Clause, Not, Plan, Terms, Weight, all_of
from lakemark.search.documents import IS_ASSET, IS_INCIDENTAL
from lakemark.search.engine import SCORED_HITS, Hits, Index
from lakemark.search.fields import KIND, Fields
from lakemark.search.filter_plan import IS_REMOVED, FilterPlanner, containers_named
from lakemark.search.text_plan import TextPlan, TextPlanner
from lakemark.search.twins import combining

# A question can match a long text or two by chance.
_ENOUGH_FOR_A_QUESTION = 5


class Execution:
    def __init__(self, snapshot: Snapshot, index: Index, fields: Fields, search: Search) -> None:
        self._snapshot, self._search = snapshot, search
        named = {urn for one in (search.filter, *search.also) for urn in containers_named(one)}
        ids = {urn: node.id for urn, node in snapshot.by_urns({*named, *filter(None, [search.under])}).items()}
        sees_twins = snapshot.caller.sees_twins
        unindexed = tag_fields(snapshot) | health_field(snapshot) | coverage_field(snapshot) | derived_fields(snapshot)
        self._filters = FilterPlanner(snapshot.registry, fields, ids, unindexed, sees_twins)
        self._searcher = index.search if sees_twins else combining(index.search)
        self._names = CurrentNames(snapshot, index, search.is_lenient)
        self._text = TextPlanner(self._filters, self._names, search.text)

    def run(self, limit: int | None) -> Hits:
        search, text = self._search, self._text
        strict = text.every_word(parts=search.is_lenient)
        if search.is_lenient and text.is_question and (loose := text.some_words(urns.COLUMN in search.kinds)):
            # Few questions match strictly, so that is counted before anything is ranked.
            total = self._ask(Plan(self._matching(strict)), 0).total
            if total < _ENOUGH_FOR_A_QUESTION and (hits := self._attempt(loose, limit, "some words")).total > total:
                return hits
            return self._attempt(strict, limit, None)
        hits = self._attempt(strict, limit, None)
        if not hits.total and (search.forgive_typos or search.is_lenient) and (plan := text.with_typos()):
            hits = self._attempt(plan, limit, "typos")
        if not hits.total and search.is_lenient and (plan := text.some_words(urns.COLUMN in search.kinds)):
            hits = self._attempt(plan, limit, "some words")
        return hits

    def _matching(self, text: TextPlan) -> Clause:
        return all_of(text.match, self._scope, self._names.findable(self._search.kinds))

    def _attempt(self, text: TextPlan, limit: int | None, relaxed: Relaxation | None) -> Hits:
        search, filters = self._search, self._filters
        is_ranked = text.is_scored and not search.sort and limit != 0
        sort, facets = filters.sort(search.sort), filters.facets(search.facets)
        weights = self._weights if is_ranked else ()
        plan = Plan(self._matching(text), text.tiers, sort, facets, search.facet_values, weights)
        # The same hits are reordered for every page, however short it is.
        hits = self._ask(plan, max(limit, SCORED_HITS) if is_ranked and limit else limit)
        if is_ranked:
            head = signals.reordered(self._snapshot, hits.ids, hits.scores)
            hits.ids = (array("q", head) + array("q", hits.ids[len(head) :]))[:limit]
        hits.relaxed = relaxed if hits.total else None
        return hits

    @cached_property
    def _weights(self) -> tuple[Weight, ...]:
        """Rarity is counted among the assets that the caller sees. With one word it makes no difference."""
        if len(sought := self._text.sought) == 1:
            return relevance.weights(sought, [1], 10)
        assets = all_of(Terms("keywords", (IS_ASSET,)), Not(IS_REMOVED))
        found = self._ask(Plan(assets, counted=tuple(map(relevance.scoring, sought))), 0)
        return relevance.weights(sought, found.counts, found.total)

    def _ask(self, plan: Plan, limit: int | None) -> Hits:
        return search_as(self._snapshot.authorizer, self._filters.fields, self._searcher, plan, limit)

    @cached_property
    def _scope(self) -> Clause:
        search, filters = self._search, self._filters
        internal = tuple(entity.name for entity in self._snapshot.registry.entities.values() if entity.internal)
        return all_of(
            filters.kinds(search.kinds) if search.kinds else Not(filters.kinds(internal)),
            EVERYTHING if search.include_removed else Not(IS_REMOVED),
            Not(Terms("keywords", (IS_INCIDENTAL,))) if self._leaves_out_incidental else EVERYTHING,
            *map(filters.filter, (search.filter, *search.also)),
            *(tagged(self._snapshot, tags) for tags in (search.tags, search.also_tags) if tags),
            filters.below([search.under]) if search.under else EVERYTHING,
        )

    @property
    def _leaves_out_incidental(self) -> bool:
        """A query with no words is a listing, and scripts count on that being whole."""
        return self._search.is_lenient and self._text.has_words and not self._names_kind

    @property
    def _names_kind(self) -> bool:
        search, find = self._search, self._filters.fields.find
        filtered = (find(criterion.field) for group in search.filter for criterion in group)
        return bool(search.kinds) or "urn:li:" in search.text or KIND in (*filtered, *map(find, self._text.fields))
