"""Reordering the best hits by what the index does not hold: use, dependents, foreign keys and deprecation."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.search.clauses import TIER_SCORE
from lakemark.store import aspects, graph, points, tag_propagation

# By how much a score grows for each tenfold number of queries, and of dependents.
_PER_QUERIES, _PER_DEPENDENTS = 0.05, 0.1
# The share that a table gets of the best score among the hits that it is joined to.
_FROM_JOINED = 0.3
_DEPRECATED = 0.5
_MOST_DEPENDENTS = 100


class _Usage(Struct, rename="camel"):
    total_sql_queries: int = 0


class _Deprecation(Struct):
    deprecated: bool = False


def reordered(snapshot: Snapshot, ids: Sequence[int], scores: Sequence[float]) -> list[int]:
    """The hits that have scores. None leaves its tier, and nothing that is hidden from the caller counts."""
    own = {id_: 1 + score % TIER_SCORE for id_, score in zip(ids, scores, strict=False)}
    tiers = {id_: score // TIER_SCORE for id_, score in zip(ids, scores, strict=False)}
    if len(set(tiers.values())) == len(tiers):
        return list(own)
    db, joined = unfiltered(snapshot), defaultdict[int, float](float)
    for one, other in graph.between(db, own, "ForeignKeyToDataset"):
        joined[one], joined[other] = max(joined[one], own[other]), max(joined[other], own[one])
    factors = dict.fromkeys(own, 1.0)
    for id_, count in _dependents(snapshot, list(own)).items():
        factors[id_] += _PER_DEPENDENTS * math.log10(1 + min(count, _MOST_DEPENDENTS))
    for id_, body in points.newest(db, own, "datasetUsageStatistics"):
        factors[id_] += _PER_QUERIES * math.log10(1 + max(msgspec.json.decode(body, type=_Usage).total_sql_queries, 0))
    for id_, held in aspects.of_nodes(db, own, ["deprecation"]).items():
        if msgspec.json.decode(held["deprecation"].change.value or b"{}", type=_Deprecation).deprecated:
            factors[id_] *= _DEPRECATED
    return sorted(own, key=lambda id_: (-tiers[id_], -(own[id_] + _FROM_JOINED * joined[id_]) * factors[id_]))


def _dependents(snapshot: Snapshot, ids: list[int]) -> Counter[int]:
    db = unfiltered(snapshot)
    if snapshot.authorizer.sees_everything:
        return Counter(dict(graph.count_dependents(db, ids, _MOST_DEPENDENTS)))
    ends = {edge.ends for edge in tag_propagation.lineage_edges(db, ids, into=False)}
    visible = snapshot.authorizer.visible_ids({downstream for _, downstream in ends})
    return Counter(upstream for upstream, downstream in ends if downstream in visible)
