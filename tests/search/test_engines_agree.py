"""One catalog on each engine, and the same questions to both."""

import random

import pytest
from msgspec.structs import replace

from lakemark.model.queries import SortKey
from lakemark.search.clauses import EVERYTHING, NOTHING, And, Near, Not, Or, Pattern, Phrase, Plan, Range, Terms
from tests.support.build import STAMP, column, dataset, described, field, owners, removed, schema, tags
from tests.support.in_process import open_site
from tests.support.opensearch import shared_opensearch

pytestmark = pytest.mark.heavy

WORDS = [
    "order",
    "orders",
    "ordre",
    "border",
    "Customer",
    "custom",
    "région",
    "日本語",
    "a.b*c",
    "x1",
    "\\d",
    "😀",
    "ﬁn",
]
HUGE = {"word": "z" * 40_000, "name": "ﷺ" * 1000, "column": "語" * 12_000}
SORTS = ["name", "urn", "platform", "tags", "subType", "lastModifiedAt", "createdAt"]
FACETS = ("kind", "platform", "tags", "owners", "subType", "customProperties")


def text(rng, most, between=" "):
    return between.join(rng.choices(WORDS, k=rng.randint(1, most)))


def writes():
    rng = random.Random(0)
    for n in range(120):
        urn = dataset(f"t{n}", rng.choice(["hive", "kafka", "s3"]))
        times = {name: {**STAMP, "time": rng.randrange(5)} for name in rng.sample(["created", "lastModified"], n % 3)}
        yield described(urn, text(rng, 6), name=text(rng, 3, "_"), customProperties={"k": text(rng, 2)}, **times)
        columns = {text(rng, 2, "_") for _ in range(3)}
        yield urn, "schemaMetadata", schema(*(field(name, description=text(rng, 3)) for name in sorted(columns)))
        yield urn, "globalTags", tags(*rng.sample(["pii", "gold", "été", "Z"], n % 4))
        yield urn, "ownership", owners(*rng.sample(["ana", "bo", "cy"], n % 3))
        yield removed(urn, n % 11 == 0)
    # More near words than the 50 that OpenSearch would stop at.
    yield (
        dataset("near"),
        "schemaMetadata",
        schema(*(f"ord{a}{b}" for a in "abcdefghe" for b in "rstuvwxyz" if a != "e")),
    )
    yield dataset("nearer"), "schemaMetadata", schema(*(f"{a}rder" for a in "bcdfghjklmnp"))
    yield described(dataset("huge"), HUGE["word"], name=HUGE["name"], customProperties={"k": "Ab" * 600})
    yield dataset("huge"), "schemaMetadata", schema(HUGE["column"] + "1", HUGE["column"] + "2")


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with (
        shared_opensearch() as search,
        open_site(tmp_path_factory.mktemp("embedded")) as embedded,
        open_site(tmp_path_factory.mktemp("shared"), search=search, search_wait=60) as shared,
    ):
        for site in (embedded, shared):
            site.write(*writes())
            site.search()
        yield embedded, shared


def agreed(sites, plan, limit=None):
    found = [site.services.catalog.index.current.search(plan, limit) for site in sites]
    # A lone hit need not have a score.
    ours, theirs = (
        (list(hits.ids), hits.total, hits.facets, hits.scores if hits.total > 1 else None, hits.counts)
        for hits in found
    )
    assert ours == theirs, plan
    return ours[0]


def leaf(rng):
    word, place = rng.choice(["order", "customer", "region", "日", "b", "fin"]), rng.choice(["name", "text", "weak"])
    piece = rng.choice(WORDS)[rng.randrange(2) : rng.randint(2, 6)].swapcase()
    return rng.choice(
        [
            Phrase(place, (word,)),
            Phrase(rng.choice([place, "worded.description", "context"]), (word, rng.choice(["order", "本", "c"]))),
            Near(place, word[:3], prefix=True),
            Near(place, rng.choice(["ordur", "odrer", "custmoer", "ordxs"]), rng.randint(1, 2)),
            Terms(rng.choice(["id", "above"]), tuple(rng.sample(range(600), rng.choice([0, 1, 200])))),
            Terms("keywords", tuple(rng.sample(["kind=dataset", "tags", "removed=true", "tags=urn:li:tag:été"], 2))),
            Pattern(
                "keywords", rng.choice(["name=", "customProperties="]), piece, rng.random() < 0.7, rng.random() < 0.7
            ),
            Pattern("urn", "", f",T{rng.randrange(12)}", True, True),
            Range("lastModifiedAt", *rng.choice([(1.0, None), (None, 3.0), (2.0, 2.0)]), rng.random() < 0.5),
            rng.choice([EVERYTHING, NOTHING]),
        ]
    )


def clause(rng, depth):
    if depth == 0:
        return leaf(rng)
    parts = tuple(clause(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 3)))
    return rng.choice([And(parts), Or(parts), Or(parts), Not(parts[0])])


def test_random_plans_give_the_same_hits_order_totals_and_facets(sites):
    rng, with_hits = random.Random(1), 0
    for _ in range(200):
        sort = tuple(SortKey(name, rng.random() < 0.5) for name in rng.sample(SORTS, rng.choice([0, 0, 1, 2])))
        tiers = tuple(clause(rng, 1) for _ in range(rng.randrange(4)))
        plan = Plan(clause(rng, 3), tiers, sort, tuple(rng.sample(FACETS, 2)), rng.choice([0, 2, 100]))
        plan = replace(plan, counted=(leaf(rng), leaf(rng)))
        with_hits += bool(agreed(sites, plan, rng.choice([None, 0, 7, 20_000])))
    assert with_hits > 80


@pytest.mark.parametrize("by", SORTS)
def test_a_result_longer_than_the_window_keeps_its_order(sites, monkeypatch, by):
    monkeypatch.setattr("lakemark.search.opensearch.reading._WINDOW", 50)
    for descending, limit in ((False, None), (True, 333)):
        assert len(agreed(sites, Plan(EVERYTHING, sort=(SortKey(by, descending),)), limit)) >= 333
    assert len(agreed(sites, Plan(EVERYTHING, (Phrase("name", ("order",)),)))) > 333


def test_a_clause_holds_hundreds_of_thousands_of_ids(sites):
    ids = tuple(range(1, 600_000, 2))
    assert len(agreed(sites, Plan(Or((Terms("id", ids), Terms("above", ids)))))) > 300


def test_a_plan_holds_thousands_of_clauses(sites):
    rng = random.Random(2)
    wide = Or(tuple(And((Terms("id", (n,)), clause(rng, 1))) for n in range(700)))
    narrow = And(tuple(Not(And((Terms("id", (n,)), leaf(rng)))) for n in range(700)))
    numbers = Or(tuple(Range("lastModifiedAt", float(n), float(n)) for n in range(3, 1500)))
    assert agreed(sites, Plan(And((wide, narrow)), (numbers, Not(wide), narrow), facets=FACETS))


@pytest.mark.parametrize(
    "query",
    [
        *WORDS,
        "custmer ordres",
        '"order customer" OR -région',
        "日本語日本語日本語 日本語日",
        "".join(map(chr, range(0x4E00, 0x4E00 + 40))),
        "".join(map(chr, range(0x4E00, 0x4E00 + 4000))),
        " OR ".join(f"order_{n}s custom_Customer{n}" for n in range(49)) + " OR order",
        ".".join(f"a{n}_b" for n in range(400)),
        "-(" * 19 + "order (x1" + ")" * 20,
        "z" * 4000,
        "customProperties:k=" + "aB" * 40 + "*",
        "structuredProperties.a:b",
    ],
    ids=lambda query: ascii(query[:20]),
)
def test_query_text_gives_the_same_page(sites, query):
    ours, theirs = (site.search(query, limit=100) for site in sites)
    assert ours == theirs


def test_values_too_long_for_lucene_are_indexed_and_told_apart(sites):
    for last in "12":
        assert len(agreed(sites, Plan(Terms("urn", (column(dataset("huge"), HUGE["column"] + last),))))) == 1
    assert sites[1].found(HUGE["name"])[0] == dataset("huge")


@pytest.mark.parametrize("text", ["Ab" * 499, "b" * 1000, "k=" + "Ab" * 499], ids=["inside", "repeated", "whole"])
def test_the_longest_partial_match_is_answered(sites, text):
    found = agreed(sites, Plan(Pattern("keywords", "customProperties=", text, True, True)))
    assert len(found) == ("A" in text)
