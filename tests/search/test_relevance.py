"""The order of hits, and what is found when the words do not match as they are."""

import pytest

from tests.support.build import dataset, described, field, schema, upstreams
from tests.support.in_process import open_site
from tests.support.secured import METALAKE, secured_site

TABLES = {
    "category": ["id", "name"],
    "city": ["id", "name", "country_id"],
    "country": ["id", "name", "population"],
    "singer": ["id", "name", "age", "country"],
    "concert": ["id", "year", "singer_id"],
    "fishinglicense": ["holder"],
    "sales2024q1": ["total"],
    "customers": ["customer", "cust_email"],
    "customer_addresses": ["customer", "cust_email"],
}


@pytest.fixture
def site(tmp_path, back_ends):
    with open_site(tmp_path, **back_ends) as opened:
        opened.write(*((dataset(name), "schemaMetadata", schema(*columns)) for name, columns in TABLES.items()))
        yield opened


def strictly(site, text):
    return [
        one["entity"]
        for one in site.action("entities", "search", input=text, entity="dataset", start=0, count=10)["entities"]
    ]


def test_the_table_that_is_meant_comes_first(site):
    wanted = {"categories": "category", "cities": "city", "license": "fishinglicense", "2024": "sales2024q1"}
    wanted |= dict.fromkeys(("cust", "customer", "Customers"), "customers") | {"population": "population"}
    found = {text: site.search(text) for text in wanted}
    assert {text: (one["hits"][0]["name"], one["relaxed"]) for text, one in found.items()} == {
        text: (name, None) for text, name in wanted.items()
    }
    assert site.names("cust")[:2] == ["customers", "customer_addresses"]


def test_a_question_is_ranked_by_the_words_that_match_and_says_so(site):
    found = site.search("How many singers do we have?")
    assert ([hit["name"] for hit in found["hits"]], found["relaxed"]) == (["singer", "concert"], "some words")
    assert site.names('What is the population of the country called "New Atlantis"?')[0] == "country"
    assert site.names("How many singers do we have? -concert") == ["singer"]
    assert (site.search("singre")["relaxed"], site.names("singre nonsense")[0]) == ("typos", "singer")


def test_datahub_s_route_takes_other_forms_of_a_word_and_nothing_looser(site):
    assert strictly(site, "cities") == [dataset("city")]
    assert [strictly(site, text) for text in ("How many singers do we have?", "singre", "license")] == [[], [], []]


def test_use_dependents_and_deprecation_order_tables_that_match_alike(site):
    plain, old, read, queried = (dataset(f"{name}.invoices") for name in "abcd")
    site.write(
        *(described(urn, name="invoices") for urn in (old, plain, read, queried)),
        (old, "deprecation", {"deprecated": True, "note": "", "actor": "urn:li:corpuser:ana"}),
        (dataset("report"), "upstreamLineage", upstreams(read)),
        (queried, "datasetUsageStatistics", {"timestampMillis": 1, "totalSqlQueries": 2030}),
    )
    assert site.found("invoices") == [queried, read, plain, old]
    assert [site.search("invoices", limit=n)["hits"][-1]["urn"] for n in (1, 2)] == [queried, read]


def test_a_table_that_is_joined_to_a_good_hit_rises(site):
    key = {"name": "k", "sourceFields": [], "foreignFields": [], "foreignDataset": dataset("singer")}
    site.write(
        (dataset("a_songs"), "schemaMetadata", schema("id")),
        (dataset("b_songs"), "schemaMetadata", schema("id") | {"foreignKeys": [key]}),
    )
    assert [name for name in site.names("Which songs does each singer have?") if "songs" in name] == [
        "b_songs",
        "a_songs",
    ]


def test_runs_and_checks_named_by_a_hash_are_found_only_when_asked_for(site):
    check = "urn:li:assertion:0123456789abcdef0123456789abcdef"
    site.write((check, "assertionInfo", {"type": "DATASET", "description": "singer is not empty"}))
    assert check not in site.found("singer")
    assert site.found("singer", kind="assertion") == site.found("singer kind:assertion") == site.found(check) == [check]


def test_nothing_that_is_hidden_changes_a_limited_caller_s_result(tmp_path):
    """The same catalog with and without the hidden things gives the same order and totals."""
    results = []
    for has_secrets in (False, True):
        with secured_site(tmp_path / str(has_secrets)) as admin:
            hidden = [field("rare", globalTags={"tags": [{"tag": "urn:li:tag:secret"}]})] * has_secrets
            admin.write(("urn:li:tag:secret", "tagProperties", {"name": "secret"}))
            admin.write(*((dataset(name), "schemaMetadata", schema("id")) for name in ("rare", "plain", "plain_too")))
            admin.write((dataset("other"), "schemaMetadata", schema("id", *hidden)))
            for urn in (dataset(f"rare{n}.rare") for n in range(20 * has_secrets)):
                admin.write(
                    (urn, "globalTags", hidden[0]["globalTags"]),
                    (urn, "upstreamLineage", upstreams(dataset("plain_too"))),
                )
            bob = admin.user("bob", ("read", METALAKE), ("read", "secret", "deny"))
            results.append([(bob.names(text), bob.search(text)["total"]) for text in ("rare", "Is it plain or rare?")])
    assert results[0] == results[1] == [(["rare"], 1), (["rare", "plain", "plain_too"], 3)]


@pytest.mark.slow
def test_the_showcase_s_tables_come_before_columns(server, public_data):
    server.lakemark("load", public_data / "datahub" / "showcase-ecommerce")
    for text, name in {
        "cust": "customers",
        "customer": "customers",
        "warehouse": "warehouses",
        "product": "products",
    }.items():
        first = server.search(text)["hits"][0]
        assert (first["kind"], first["name"].lower()) == ("dataset", name), text
