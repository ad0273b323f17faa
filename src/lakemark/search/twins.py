"""Searching with twins taken into their wholes.

DataHub's clients filter by what is stored, so a document keeps the values that come from twins under other names.
"""

from collections import Counter

from msgspec.structs import replace

from lakemark.model.queries import FacetValue
from lakemark.search.clauses import And, Clause, Not, Or, Pattern, Plan, Terms, all_of
from lakemark.search.documents import IS_TWIN
from lakemark.search.engine import Hits, Searcher
from lakemark.search.fields import KIND, OF_TWIN, REMOVED, TWIN_FACETS


def combining(search: Searcher) -> Searcher:
    """Finds no twin, and finds a whole by what is said on its twins."""

    def combined(plan: Plan, limit: int | None) -> Hits:
        extra = {name: TWIN_FACETS[name] for name in plan.facets if name in TWIN_FACETS}
        match = all_of(_widened(plan.match), Not(Terms("keywords", tuple(IS_TWIN.values()))))
        tiers, facets = tuple(map(_widened, plan.tiers)), (*plan.facets, *extra.values())
        hits = search(replace(plan, match=match, tiers=tiers, facets=facets), limit)
        for name, twins_name in extra.items():
            if added := hits.facets.pop(twins_name):
                counts = Counter({one.value: one.count for one in hits.facets[name]})
                counts.update({one.value: one.count for one in added})
                ordered = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
                hits.facets[name] = [FacetValue(*pair) for pair in ordered[: plan.facet_values]]
        return hits

    return combined


def _widened(clause: Clause) -> Clause:
    if isinstance(clause, And | Or):
        return type(clause)(tuple(map(_widened, clause.parts)))
    if isinstance(clause, Not):
        return Not(_widened(clause.part))
    if isinstance(clause, Terms) and clause.field == "keywords":
        own = [str(value) for value in clause.values]
        shared = (OF_TWIN + value for value in own if value.partition("=")[0] not in (KIND, REMOVED))
        return Terms("keywords", (*own, *shared))
    if isinstance(clause, Pattern) and clause.field == "keywords":
        return Or((clause, replace(clause, head=OF_TWIN + clause.head)))
    return clause
