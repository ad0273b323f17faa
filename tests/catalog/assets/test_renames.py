from functools import partial

import pytest

from lakemark.server.verification import verify
from tests.support.api import ok
from tests.support.build import column, dataset, field, removed, schema, tags, upstreams
from tests.support.databases import SHOP, crawl, register, shop_urn, sqlite_file
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

CUSTOMERS, MART = shop_urn("Customers"), dataset("mart")


@pytest.fixture
def alter(tmp_path):
    return partial(sqlite_file, tmp_path / "shop.db")


@pytest.fixture
def admin(tmp_path, database, alter):
    """It has crawled shop.db, whose column `email` has a tag that reaches a mart."""
    with secured_site(tmp_path / "data", database=database, crawl_folders=(tmp_path,)) as admin:
        crawl(admin, register(admin, alter(SHOP)))
        edge = column(CUSTOMERS, "email"), column(MART, "who")
        admin.write((MART, "schemaMetadata", schema("who")), (MART, "upstreamLineage", upstreams(columns=[edge])))
        ok(admin.post("/v1/tags", {"urn": edge[0], "add": ["pii"], "propagate": True}))
        yield admin
        assert not verify(admin.site.settings).faults


def suspected(site):
    return [(one["name"], one["former"]) for one in ok(site.get("/v1/renames"))["renames"]]


def decide(site, urn, renamed):
    return site.post("/v1/renames", {"urn": urn, "renamed": renamed})


def tags_of(site, urn):
    return [one["name"] for one in ok(site.get("/v1/tags", urn=urn))["tags"]]


def rename_column(admin, alter, old="email", new="phone"):
    alter(f"ALTER TABLE Customers RENAME COLUMN {old} TO {new}")
    crawl(admin, "shop")
    return column(CUSTOMERS, new)


def test_a_confirmed_rename_keeps_its_tags_and_leaves_the_list(admin, alter):
    phone = rename_column(admin, alter)
    assert suspected(admin) == [("phone", "email")]
    ok(decide(admin, phone, True))
    assert (suspected(admin), tags_of(admin, phone), tags_of(admin, column(MART, "who"))) == ([], ["pii"], ["pii"])
    assert decide(admin, phone, False).status_code == 409


def test_a_rejected_column_loses_only_the_carried_tags_and_the_alias(admin, alter):
    say(admin, "dbt", (CUSTOMERS, "schemaMetadata", schema(field("email", globalTags=tags("dbt")))), curated=True)
    phone = rename_column(admin, alter)
    ok(admin.post("/v1/tags", {"urn": phone, "add": ["checked"]}))
    assert ok(decide(admin, phone, False))["removed_tags"] == ["dbt", "pii"]
    crawl(admin, "shop")
    assert (suspected(admin), tags_of(admin, phone)) == ([], ["checked"])
    assert tags_of(admin, column(shop_urn("spending"), "who")) == []
    assert admin.get("/v1/entity", urn=column(CUSTOMERS, "email")).json().get("urn") != phone

    alter("ALTER TABLE Customers ADD COLUMN email TEXT")
    crawl(admin, "shop")
    assert "pii" in tags_of(admin, column(CUSTOMERS, "email"))


def test_a_rejected_table_of_a_crawl_becomes_a_new_one(admin, alter):
    alter("ALTER TABLE Customers RENAME TO leads")
    crawl(admin, "shop")
    assert suspected(admin) == [("leads", "main.Customers")]
    assert ok(decide(admin, shop_urn("leads"), False))["removed_tags"] == ["pii"]
    for _ in range(2):
        old, new = admin.entity(CUSTOMERS), admin.entity(shop_urn("leads"))
        assert (old["name"], old["removed"], new["urn"], new["removed"]) == (
            "Customers",
            True,
            shop_urn("leads"),
            False,
        )
        assert (suspected(admin), tags_of(admin, column(new["urn"], "email"))) == ([], [])
        crawl(admin, "shop")
    assert new["urn"] in admin.depths(shop_urn("spending"))


def test_a_rejected_table_of_a_connector_gives_its_tags_back(admin):
    old, new = dataset("users"), dataset("staff")
    say(admin, "hive", (old, "schemaMetadata", schema("id", "email")), run="1")
    for urn in (old, column(old, "email")):
        ok(admin.post("/v1/tags", {"urn": urn, "add": ["pii"]}))
    say(admin, "hive", (new, "schemaMetadata", schema("id", "email")), (new, "globalTags", tags("raw")), run="2")
    say(admin, "hive", removed(old), run="2")
    assert suspected(admin) == [("staff", "users")]
    ok(decide(admin, new, False))
    assert (tags_of(admin, new), tags_of(admin, column(new, "email"))) == (["raw"], ["raw"])
    assert (admin.entity(old)["removed"], tags_of(admin, old)) == (True, ["pii"])


def test_rejecting_cannot_lift_a_tag_rule_without_manage(admin, alter):
    denied = admin.user("dan", ("manage", METALAKE), ("read", "pii", "deny"))
    writer, manager = admin.user("wes", ("write", METALAKE)), admin.user("max", ("manage", METALAKE))
    phone = rename_column(admin, alter)
    assert (suspected(denied), decide(denied, phone, False).status_code) == ([], 404)
    assert decide(admin.user("rita", ("read", METALAKE)), phone, True).status_code == 403
    assert (decide(writer, phone, False).status_code, tags_of(admin, phone)) == (403, ["pii"])

    alter("ALTER TABLE Customers RENAME TO leads")
    crawl(admin, "shop")
    assert [decide(one, CUSTOMERS, False).status_code for one in (denied, writer)] == [403, 403]
    assert [decide(manager, urn, False).status_code for urn in (phone, CUSTOMERS)] == [200, 200]
