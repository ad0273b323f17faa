import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags, upstreams
from tests.support.secured import METALAKE, secured_site

ORDERS, SALES, REPORT, TOPIC = dataset("orders"), dataset("sales"), dataset("report"), dataset("events", "kafka")
HIVE = "urn:li:dataPlatform:hive"


def texts(holder):
    return [one["text"] for one in holder["differences"]]


def diff(site, start, **params):
    return ok(site.get("/v1/diff", **{"from": start}, **params))


@pytest.fixture
def shop(site):
    site.write(
        (ORDERS, "schemaMetadata", schema("id", "email", "note")),
        (SALES, "schemaMetadata", schema("contact")),
        (SALES, "upstreamLineage", upstreams(ORDERS, columns=[(column(ORDERS, "email"), column(SALES, "contact"))])),
        (SALES, "ownership", owners("finance")),
        (REPORT, "upstreamLineage", upstreams(ORDERS)),
        described(TOPIC, "Clicks"),
    )
    return site


def test_a_schema_diff_reads_as_columns_added_dropped_and_retyped(shop):
    start = shop.head()
    shop.write((ORDERS, "schemaMetadata", schema(field("id", nativeDataType="bigint"), "email", "total")))
    shop.write((ORDERS, "globalTags", tags("gold")), described(TOPIC, "Views"), described(SALES, "Undone"))
    shop.delete(SALES, "datasetProperties")
    orders, topic = diff(shop, start)["entities"]
    assert texts(orders) == [
        "tag gold added",
        "column id retyped from text to bigint",
        "column total added (text)",
        "column note dropped (text)",
    ]
    assert texts(topic) == ['description changed from "Clicks" to "Views"']
    assert diff(shop, start, urn=HIVE)["entities"] == [orders]
    assert texts(diff(shop, start, urn=column(ORDERS, "note"))["entities"][0]) == ["column note dropped (text)"]
    assert "column note added (text)" in texts(diff(shop, shop.head(), to=start)["entities"][0])


@pytest.mark.parametrize("urn", [None, HIVE])
def test_the_pages_of_a_diff_give_each_entity_once(shop, urn):
    start, tables = shop.head(), [dataset(f"t{n}") for n in range(300)]
    for text in ("first", "second"):
        shop.write(*(described(table, text) for table in tables))
    shop.delete(REPORT)
    pages = [diff(shop, start, urn=urn, limit=70)]
    while pages[-1]["cursor"]:
        pages.append(diff(shop, start, urn=urn, limit=70, cursor=pages[-1]["cursor"]))
    found = [(one["urn"], one["change"]) for page in pages for one in page["entities"]]
    assert found == [*((table, "created") for table in tables), (REPORT, "deleted")]


def test_history_tells_each_commit_newest_first_for_a_table_and_for_one_column(shop):
    ok(shop.post("/v1/tags", {"urn": column(ORDERS, "email"), "add": ["pii"]}))
    shop.write(removed(ORDERS), run="cleanup")
    first = ok(shop.get("/v1/history", urn=ORDERS, limit=2))
    assert [texts(step) for step in first["steps"]] == [["soft-deleted"], ["tag pii on column email added"]]
    assert not shop.entity(ORDERS, first["steps"][1]["revision"])["removed"]
    rest = ok(shop.get("/v1/history", urn=ORDERS, cursor=first["cursor"]))
    assert ([step["change"] for step in rest["steps"]], rest["cursor"]) == (["created"], None)
    own = ok(shop.get("/v1/history", urn=column(ORDERS, "email")))["steps"]
    assert [texts(step) for step in own] == [["tag pii on column email added"], ["column email added (text)"]]


def test_history_names_an_indirect_source_and_leaves_out_dbt_s_bookkeeping(shop):
    start, used = shop.head(), {"upstream": column(ORDERS, "id"), "downstream": SALES}
    record = {"id": "model.shop.sales", "built": True, "allColumns": True}
    shop.write((SALES, "lineageDetails", {"indirect": [used]}), (SALES, "dbtRecord", record))
    assert list(map(texts, diff(shop, start)["entities"])) == [["indirect source orders.id added"]]


def test_a_purged_entity_does_not_spoil_the_diff_of_the_others(shop):
    start = shop.head()
    shop.write(described(TOPIC, "Views"), described(ORDERS, "Sold"))
    ok(shop.post("/v1/purge", {"urn": TOPIC, "keep_current": True}))
    assert [one["change"] for one in diff(shop, start)["entities"]] == ["purged", "changed"]
    assert "Clicks" not in shop.get("/v1/history", urn=TOPIC).text
    assert shop.get("/v1/diff", **{"from": start}, urn=TOPIC).status_code == 410


def test_children_come_in_pages_now_and_as_they_were(shop):
    start = shop.head()
    shop.write(removed(REPORT), described(dataset("added")))

    def names(**params):
        pages = [ok(shop.get("/v1/children", urn=HIVE, limit=2, **params))]
        while pages[-1]["cursor"]:
            pages.append(ok(shop.get("/v1/children", urn=HIVE, limit=2, cursor=pages[-1]["cursor"], **params)))
        return [child["name"] for page in pages for child in page["children"]]

    assert names() == ["added", "orders", "sales"]
    assert names(as_of=start) == ["orders", "report", "sales"]
    assert [child["urn"] for child in ok(shop.get("/v1/children"))["children"]] == [METALAKE]
    assert shop.get("/v1/children", urn=HIVE, cursor="nonsense").status_code == 400


def test_impact_names_owners_and_readers_that_state_no_columns(shop):
    found = ok(shop.get("/v1/impact", urn=column(ORDERS, "email")))["dependents"]
    assert [(one["urn"], one["owners"], one["certain"]) for one in found] == [
        (column(SALES, "contact"), ["urn:li:corpuser:finance"], True),
        (REPORT, [], False),
    ]


def test_a_dry_run_reports_what_would_go_and_stores_nothing(shop):
    head = shop.head()
    tried = shop.write((ORDERS, "schemaMetadata", schema("id", "note")), removed(TOPIC), dry_run=True)
    assert (tried["revision"], tried["changed"], shop.head()) == (head, 2, head)
    assert {one["urn"]: len(one["dependents"]) for one in tried["drops"]} == {TOPIC: 0, column(ORDERS, "email"): 2}
    assert shop.try_write((ORDERS, "schemaMetadata", {}), dry_run=True).status_code == 400


def test_what_is_hidden_is_in_no_history_diff_listing_or_impact(tmp_path):
    with secured_site(tmp_path) as admin:
        reader = admin.user("reader", ("read", METALAKE), ("read", "pii", "deny"))
        admin.write(
            (ORDERS, "schemaMetadata", schema("id", field("hidden_column", globalTags=tags("pii")))),
            (dataset("hidden_table"), "globalTags", tags("pii")),
            (dataset("hidden_table"), "upstreamLineage", upstreams(ORDERS)),
            (ORDERS, "upstreamLineage", upstreams(dataset("hidden_table"))),
        )
        asked = [("history", None), ("history", ORDERS), ("diff", None), ("children", HIVE), ("children", ORDERS)]
        for route, urn in [*asked, ("impact", ORDERS), ("impact", column(ORDERS, "id"))]:
            seen, whole = (str(ok(one.get(f"/v1/{route}", urn=urn, **{"from": 0}))) for one in (reader, admin))
            assert "hidden_" in whole
            assert "hidden_" not in seen
