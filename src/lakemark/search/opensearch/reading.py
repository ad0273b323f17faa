"""Answering a plan from OpenSearch."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.queries import FacetValue, SortKey
from lakemark.search.clauses import TIER_SCORE, Clause, Plan, Weight, all_of
from lakemark.search.documents import ID_MASK
from lakemark.search.engine import SCORED_HITS, EngineFailure, Hits
from lakemark.search.fields import NAME, URN, Fields
from lakemark.search.opensearch.client import Client, Refusal
from lakemark.search.opensearch.mapping import POSITION, REBUILD, key
from lakemark.search.opensearch.queries import fitted, literal, query

# The most hits that OpenSearch gives at once.
_WINDOW = 10_000
_SECONDS = 30
_TEXT_SORTS = {NAME: "sort_name", URN: "urn"}
_NOTES = {"ids": {"values": [POSITION, REBUILD]}}
_WANTED = "hits.total.value,hits.hits.sort,aggregations.*.buckets"
_TOO_COMPLEX = {
    "too_many_clauses",
    "too_many_nested_clauses",
    "too_many_buckets_exception",
    "too_complex_to_determinize_exception",
    "fuzzy_terms_exception",
}
# A document's keywords are in order, so a field's first is its least. The mark puts documents without one last.
_KEYWORD_SORT = """
String found = null;
for (String one : doc['keywords']) {
  if (one.startsWith(params.head)) { found = one; if (!params.descending) break; }
}
return found == null ? (params.descending ? '0' : '2') : '1' + found;
"""


@contextmanager
def point_in_time(client: Client, index: str, keep_alive: str) -> Iterator[str]:
    pit = client.send("POST", f"/{index}/_search/point_in_time", keep_alive=keep_alive)["pit_id"]
    try:
        yield pit
    finally:
        # It expires anyway.
        with suppress(EngineFailure):
            client.send("DELETE", "/_search/point_in_time", {"pit_id": [pit]}, _SECONDS)


def _scored(clause: Clause, score: float) -> Json:
    return {"constant_score": {"filter": query(clause), "boost": score}}


class Reading:
    """Of an index as it is at each request or, with `pit`, as it was at that point in time."""

    def __init__(self, client: Client, index: str, fields: Fields, pit: str | None = None) -> None:
        self._client = client
        self._index = index
        self._fields = fields
        self._pit = pit

    def search(self, plan: Plan, limit: int | None) -> Hits:
        tiers, weights = ((), ()) if plan.sort else (plan.tiers, plan.weights)
        match, *rest = fitted(
            (all_of(plan.match, plan.guard), *tiers, *(weight.clause for weight in weights)), self._all
        )
        scores = [Weight(clause, weight.score) for clause, weight in zip(rest[len(tiers) :], weights, strict=True)]
        request = self._request(match, rest[: len(tiers)], scores, plan.sort)
        size = _WINDOW if limit is None else min(limit, _WINDOW)
        facets = {str(n): self._facet(name, plan.facet_values) for n, name in enumerate(plan.facets)}
        if plan.counted:
            facets["counted"] = {"filters": {"filters": [*map(query, fitted(plan.counted, self._all))]}}
        first = {**request, "size": size, "track_total_hits": True, "aggs": facets}
        reply = self._ask(first)
        if size == limit or reply["hits"]["total"]["value"] <= size or self._pit is not None:
            return self._hits(plan, limit, request, reply)
        # Between pages a write could move a hit, which would then come twice or never.
        with point_in_time(self._client, self._index, "2m") as pit:
            still = Reading(self._client, self._index, self._fields, pit)
            return still._hits(plan, limit, request, still._ask(first))

    def _all(self, clause: Clause) -> Sequence[int]:
        return self.search(Plan(clause), None).ids

    def _request(self, match: Clause, tiers: list[Clause], weights: list[Weight], sort: tuple[SortKey, ...]) -> Json:
        matching: Json = {"filter": query(match), "must_not": _NOTES}
        order: list[Json] = [*map(self._order, sort)]
        if tiers:
            best = {
                "dis_max": {"queries": [_scored(one, (len(tiers) - n) * TIER_SCORE) for n, one in enumerate(tiers)]}
            }
            matching["should"] = [best, *(_scored(*weight) for weight in weights)]
            order.append({"_score": "desc"})
        return {"query": {"bool": matching}, "sort": [*order, {"rank": "asc"}], "stored_fields": "_none_"}

    def _order(self, by: SortKey) -> Json:
        direction = "desc" if by.descending else "asc"
        if by.field in _TEXT_SORTS or by.field in self._fields.numbers:
            return {_TEXT_SORTS.get(by.field) or f"numbers.{key(by.field)}": {"order": direction, "missing": "_last"}}
        script = {"source": _KEYWORD_SORT, "params": {"head": f"{by.field}=", "descending": by.descending}}
        return {"_script": {"type": "string", "order": direction, "script": script}}

    def _facet(self, name: str, most: int) -> Json:
        # Ties go by the value, which is OpenSearch's own order. It refuses a size of 0, and allocates for a huge one.
        size = min(max(most, 1), 1_000_000)
        if name in self._fields.facets:
            return {"terms": {"field": f"facets.{key(name)}", "size": size}}
        return {"terms": {"field": "keywords", "include": literal(f"{name}=") + ".*", "size": size}}

    def _hits(self, plan: Plan, limit: int | None, request: Json, reply: Json) -> Hits:
        total, facets = reply["hits"]["total"]["value"], {}
        for n, name in enumerate(plan.facets):
            buckets = reply.get("aggregations", {}).get(str(n), {}).get("buckets", [])[: plan.facet_values]
            start = 0 if name in self._fields.facets else len(name) + 1
            facets[name] = [FacetValue(bucket["key"][start:], bucket["doc_count"]) for bucket in buckets]
        counts = [one["doc_count"] for one in reply["aggregations"]["counted"]["buckets"]] if plan.counted else []
        head = reply.get("hits", {}).get("hits", [])[:SCORED_HITS] if plan.tiers and not plan.sort else ()
        ids, wanted = array("q"), total if limit is None else min(limit, total)
        while page := reply.get("hits", {}).get("hits"):
            ids.extend(hit["sort"][-1] & ID_MASK for hit in page)
            if len(ids) >= wanted:
                break
            size = min(wanted - len(ids), _WINDOW)
            reply = self._ask({**request, "size": size, "track_total_hits": False, "search_after": page[-1]["sort"]})
        return Hits(ids, total, facets, [hit["sort"][0] for hit in head], counts)

    def _ask(self, request: Json) -> Json:
        path = "/_search" if self._pit else f"/{self._index}/_search"
        body = {**request, "pit": {"id": self._pit}} if self._pit else request
        try:
            reply: Json = self._client.send(
                "POST", path, body, _SECONDS, filter_path=_WANTED, allow_partial_search_results="false"
            )
        except Refusal as refusal:
            is_too_much = refusal.status in (400, 413) or refusal.kinds & _TOO_COMPLEX
            if is_too_much and not refusal.forbids_expensive_queries:
                raise Invalid(f"the search is more than OpenSearch takes ({refusal.reason}); simplify it") from None
            raise
        return reply
