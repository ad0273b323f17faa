import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, field, schema, tags
from tests.support.gravitino import change

ORDERS = dataset("shop.sales.orders", "mysql")
SYSTEM = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:mysql,shop)"
ON_TABLE = "objects/table/shop.sales.orders/tags"


def effective(site, urn, **params):
    return [(tag["name"], tag["origin"], tag["via"]) for tag in ok(site.get("/v1/tags", urn=urn, **params))["tags"]]


def test_a_tag_on_parent_and_child_is_listed_as_each_route_family_promises(lake):
    lake.tag("catalog", "shop", "gold", "eu")
    assert lake.tag("table", "shop.sales.orders", "gold") == ["gold"]

    def listed(path):
        return [(tag["name"], tag["inherited"]) for tag in lake.get(f"{path}?details=true")["tags"]]

    assert listed(ON_TABLE) == [("gold", False), ("eu", True)]
    assert listed("tags/table/shop.sales.orders") == [("gold", False), ("gold", True), ("eu", True)]
    assert lake.get("tags/TABLE/shop.sales.orders")["names"] == ["gold", "eu"]
    assert lake.get("tags/column/shop.sales.orders.id/gold")["tag"]["inherited"]
    assert effective(lake.site, column(ORDERS, "id")) == [
        ("gold", "inherited", [ORDERS]),
        ("eu", "inherited", [SYSTEM]),
    ]
    assert [one["fullName"] for one in lake.get("tags/gold/objects")["metadataObjects"]] == [
        "shop",
        "shop.sales.orders",
    ]


def test_the_rules_of_association(lake):
    lake.tag("table", "shop.sales.orders", "a")
    lake.post("tags", name="b")
    assert lake.refusal("POST", ON_TABLE, {"tagsToAdd": ["b", "a"]}) == (409, 1004, "TagAlreadyAssociated")
    assert lake.post(ON_TABLE, tagsToAdd=["absent", "a", "b", "b"], tagsToRemove=["a", "unknown"])["names"] == [
        "a",
        "b",
    ]
    assert lake.tag("column", "shop.sales.orders.id", remove=["a"]) == []
    assert lake.tags("column", "shop.sales.orders.id") == ["a", "b"]
    for body in ({}, {"tagsToAdd": [" "]}, {"tagsToAdd": [None]}):
        assert lake.refusal("POST", ON_TABLE, body)[0] == 400
    assert lake.refusal("GET", f"{ON_TABLE}/c") == (404, 1003, "NoSuchTag")


def test_a_tag_with_no_comment_is_renamed_with_its_associations(lake):
    site = lake.site
    lake.tag("column", "shop.sales.orders.email", "pii")
    lake.post("tags", name="taken")
    assert lake.refusal("PUT", "tags/pii", {"updates": [change("rename", newName="taken")]})[2] == "TagAlreadyExists"
    assert "comment" not in lake.alter("tags/pii", change("rename", newName="a/b, c"))["tag"]
    site.write((dataset("other"), "globalTags", tags("a/b%2C c")))
    assert (site.names(tag="a/b, c"), site.names(tag="pii")) == (["other", "email"], [])
    assert (lake.get("tags")["names"], lake.refusal("GET", "tags/pii")[0]) == (["a/b, c", "taken"], 404)
    lake.tag("table", "shop.sales.orders", "pii")
    assert lake.tags("column", "shop.sales.orders.email") == ["a/b, c", "pii"]
    assert lake.drop("tags/a%2Fb%2C%20c")
    assert (lake.tags("column", "shop.sales.orders.email"), site.aspect(dataset("other"), "globalTags")) == (
        ["pii"],
        tags(),
    )


def test_tags_that_ingestion_only_named_are_tags_too(lake):
    lake.site.write((ORDERS, "schemaMetadata", schema(field("email", globalTags=tags("legacy")))))
    assert lake.get("tags?details=true")["tags"][0]["name"] == "legacy"
    assert lake.alter("tags/legacy", change("updateComment", newComment="Old"))["tag"]["comment"] == "Old"
    assert lake.tag("column", "shop.sales.orders.email", remove=["legacy"]) == []
    assert lake.site.aspect(ORDERS, "schemaMetadata")["fields"][0]["globalTags"] == tags()


def test_ingesting_again_keeps_a_person_s_tags(lake):
    site = lake.site
    lake.tag("table", "shop.sales.orders", "gold")
    ok(site.post("/v1/tags", {"urn": column(ORDERS, "email"), "add": ["pii"]}))
    edits = {"editableSchemaFieldInfo": []}
    run = (
        (ORDERS, "globalTags", tags("raw")),
        (ORDERS, "schemaMetadata", schema("email")),
        (ORDERS, "editableSchemaMetadata", edits),
    )
    site.write(*run, ingestion=True)
    assert lake.tags("column", "shop.sales.orders.email") == ["pii", "gold", "raw"]
    assert site.write(*run, ingestion=True)["changed"] == 0


def test_native_tag_writes_and_the_past(lake):
    site, before = lake.site, lake.site.head()
    added = ok(site.post("/v1/tags", {"urn": ORDERS, "add": ["gold", "urn:li:tag:eu"]}))["tags"]
    assert [(tag["name"], tag["origin"]) for tag in added] == [("gold", "direct"), ("eu", "direct")]
    tagged = site.head()
    ok(site.post("/v1/tags", {"urn": ORDERS, "add": ["gold"]}))
    assert site.head() == tagged
    ok(site.post("/v1/tags", {"urn": ORDERS, "remove": ["gold", "absent"]}))
    assert [len(effective(site, ORDERS, as_of=moment)) for moment in (before, tagged, None)] == [0, 2, 1]
    for body, status in (
        ({"urn": dataset("absent"), "add": ["a"]}, 404),
        ({"urn": ORDERS, "add": [""]}, 400),
        ({"urn": "urn:li:tag:gold", "add": ["a"]}, 400),
    ):
        assert site.post("/v1/tags", body).status_code == status


@pytest.mark.slow
def test_tagging_a_catalog_costs_the_same_for_ten_columns_as_for_a_hundred_thousand(lite_lake):
    lake, site, appended = lite_lake, lite_lake.site, []
    for platform, tables, columns in (("small", 1, 10), ("large", 100, 1000)):
        value = schema(*(f"c{n}" for n in range(columns)))
        for start in range(0, tables, 20):
            site.write(
                *((dataset(f"t{n}", platform), "schemaMetadata", value) for n in range(tables)[start : start + 20])
            )
        lake.post("tags", name=platform)
        head = site.head()
        lake.tag("catalog", platform, platform)
        appended.append(site.head() - head)
        assert site.search(tag=platform, kind="schemaField")["total"] == tables * columns
    assert appended == [1, 1]
