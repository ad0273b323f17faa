from contextlib import nullcontext

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.build import column, dataset, described, field, owners, schema, tags
from tests.support.in_process import open_site
from tests.support.opensearch import shared_opensearch

TABLES = {
    "core_dataset": "",
    "core_dataset_daily_snapshot": "core dataset core dataset",
    "my_core_dataset": "",
    "SalesRegion": "Quota by territory",
    "region_history": "",
    "public-data": "",
    "raw_data": "data that is public",
    "warehouse.finance.invoices": "",
    "warehouse.finance.invoices_v2": "Replaces warehouse.finance.invoices",
    "café_receipts": "Crème brûlée für Straße",
    "kunden": "这个表包含客户订单信息",
    "uriage": "毎日の売上データを集計します",
    "HTTPServerLogs": "",
    "customers": "People who buy",
}


@pytest.fixture(
    scope="module",
    params=[nullcontext, pytest.param(shared_opensearch, marks=pytest.mark.heavy)],
    ids=["embedded", "opensearch"],
)
def shop(request, tmp_path_factory):
    with request.param() as search, open_site(tmp_path_factory.mktemp("shop"), search=search) as site:
        site.write(*(described(dataset(name), text) for name, text in TABLES.items()))
        customers = dataset("customers")
        site.write(
            (
                customers,
                "schemaMetadata",
                schema(field("email_address", description="Where mail goes", globalTags=tags("pii")), "zip"),
            ),
            (customers, "globalTags", tags("gold")),
            (customers, "ownership", owners("ana")),
            described(dataset("events", "kafka"), "People who click", customProperties={"team": "growth"}),
        )
        yield site


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("core dataset", "core_dataset"),
        ("CoreDataset", "core_dataset"),
        ("warehouse.finance.invoices", "warehouse.finance.invoices"),
        ("invoices", "warehouse.finance.invoices"),
        ("finance.invoices_v2", "warehouse.finance.invoices_v2"),
        ("salesregion", "SalesRegion"),
        ("sales reg", "SalesRegion"),
        ("server logs", "HTTPServerLogs"),
        ("cafe", "café_receipts"),
        ("CREME strasse", "café_receipts"),
        ("客户订单", "kunden"),
        ("売上", "uriage"),
        ("データ", "uriage"),
        ("cust", "customers"),
        ("custmers", "customers"),
        ("terrritory", "SalesRegion"),
        ("customers.zip", "zip"),
        (dataset("raw_data"), "raw_data"),
    ],
)
def test_the_expected_hit_comes_first(shop, query, first):
    assert shop.names(query)[0] == first


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("Region", {"SalesRegion", "region_history"}),
        ('"public-data"', {"public-data"}),
        ('"who buy"', {"customers"}),
        ('"buy who"', set()),
        ('"订单客户"', set()),
        ("people AND click", {"events"}),
        ("people NOT click", {"customers"}),
        ("people -click", {"customers"}),
        ("(quota OR click) people", {"events"}),
        ("quota | click", {"SalesRegion", "events"}),
        ("/q people+buy", {"customers"}),
        ("platform:kafka", {"events"}),
        ("description:territory", {"SalesRegion"}),
        ("name:region*", {"SalesRegion", "region_history"}),
        ("owner:ana", {"customers"}),
        ("tag:pii", {"email_address"}),
        ("tag:gold", {"customers", "email_address", "zip"}),
        ("tags:gold", {"customers"}),
        ("column:zip", {"customers"}),
        ("kind:schemaField", {"email_address", "zip"}),
        ("mail goes", {"email_address", "customers"}),
    ],
)
def test_a_query_matches_exactly(shop, query, names):
    assert set(shop.names(query)) == names


def test_a_column_is_a_hit_and_finds_its_table(shop):
    assert shop.found("email") == [dataset("customers"), column(dataset("customers"), "email_address")]


@pytest.mark.parametrize(
    ("params", "names"),
    [
        ({"filter": "platform=kafka"}, ["events"]),
        ({"filter": ["platform!=hive"], "kind": "dataset"}, ["events"]),
        ({"filter": "customProperties=team=growth"}, ["events"]),
        ({"filter": "hasOwners=true"}, ["customers"]),
        ({"tag": "gold"}, ["customers", "zip", "email_address"]),
        ({"q": "core", "sort": "-name"}, ["my_core_dataset", "core_dataset_daily_snapshot", "core_dataset"]),
        ({"q": "people", "sort": "-platform"}, ["events", "customers"]),
    ],
)
def test_filters_and_sorting(shop, params, names):
    assert shop.names(**params) == names


def test_facets_count_all_hits_and_not_only_the_page(shop):
    facets = shop.search(kind="dataset", limit=1)["facets"]
    assert facets["platform"] == [
        {"value": "urn:li:dataPlatform:hive", "count": len(TABLES)},
        {"value": "urn:li:dataPlatform:kafka", "count": 1},
    ]
    assert facets["tags"] == [{"value": "urn:li:tag:gold", "count": 1}]


PIECES = st.sampled_from(
    [
        *'"()|+-!*:\\/.~^[]{}<>= ',
        " AND ",
        " OR ",
        " NOT ",
        "name:",
        "urn:",
        "urn:li:",
        "kind:",
        "tags:",
        "rowCount:",
        "createdAt:",
        "core",
        "1",
        "売",
    ]
)


@settings(max_examples=400)
@given(st.lists(PIECES | st.text(max_size=4), max_size=12).map("".join))
@example("(" * 2000)
@example("a " * 2000)
@example("x" * 4000)
@example("platform:" + "é" * 3000 + "*")
def test_no_query_text_is_a_server_error(shop, text):
    assert shop.get("/v1/search", q=text).status_code in (200, 400)
    assert not shop.services.catalog.index.damaged.is_set()
