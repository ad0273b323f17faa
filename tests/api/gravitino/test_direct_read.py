"""A table that is loaded in one statement reads as it does step by step."""

import pytest

from lakemark.catalog.assets import by_path
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, removed, schema, tags
from tests.support.secured import METALAKE, secured_site

SCHEMAS = "/api/metalakes/default/catalogs/hive/schemas"
DATABASE, SHOP = "urn:li:container:db", "urn:li:container:shop"
PLAIN, NESTED, PAIRED, GONE, SECRET = (dataset(name) for name in ("plain", "nested", "paired", "gone", "secret"))


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path, database=database) as admin:
        hive = {"platform": "urn:li:dataPlatform:hive"}
        for urn, name in ((DATABASE, "db"), (SHOP, "shop")):
            admin.write((urn, "containerProperties", {"name": name}), (urn, "dataPlatformInstance", hive))
        for urn in (SHOP, PLAIN, NESTED, PAIRED, GONE, SECRET):
            admin.write((urn, "container", {"container": DATABASE if urn == SHOP else SHOP}))
        model = dataset("paired", "dbt")
        admin.write(
            *((urn, "schemaMetadata", schema("id", "email")) for urn in (PLAIN, PAIRED, GONE, SECRET)),
            (NESTED, "schemaMetadata", schema("a", "a.b", "x:y", "x_y", field("email", globalTags=tags("pii")))),
            (PLAIN, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": "id", "description": "Key"}]}),
            (column(PLAIN, "id"), "columnDetails", {"autoIncrement": True}),
            (model, "siblings", {"siblings": [PAIRED], "primary": True}),
            described(model, "From dbt"),
            removed(GONE),
            (SECRET, "globalTags", tags("pii")),
        )
        yield admin


def test_both_ways_give_the_same_reply_to_an_admin_and_a_limited_user(admin, monkeypatch):
    reader, direct, table_at = admin.user("reader", ("read", METALAKE), ("read", "pii", "deny")), [], by_path.table_at

    def replies():
        names = ("plain", "nested", "paired", "gone", "secret", "nothing")
        sent = (one.get(f"{SCHEMAS}/db:shop/tables/{name}") for one in (admin, reader) for name in names)
        return [(reply.status_code, reply.json()) for reply in sent]

    def noting(snapshot, names):
        if found := table_at(snapshot, names):
            direct.append(names[-1])
        return found

    monkeypatch.setattr(by_path, "table_at", noting)
    quick = replies()
    monkeypatch.setattr(by_path, "table_at", lambda *_: None)
    assert replies() == quick
    assert direct == ["plain", "nested", "secret", "plain", "nested"]
    assert [status for status, _ in quick] == [200, 200, 200, 404, 200, 404, 200, 200, 200, 404, 404, 404]
    names = [[one["name"] for one in quick[at][1]["table"]["columns"]] for at in (1, 7)]
    assert names[1] == names[0][:-1] and names[0][:2] == ["a", "x_y"] and len(set(names[0])) == 4
    assert (quick[0][1]["table"]["columns"][0]["autoIncrement"], quick[2][1]["table"]["comment"]) == (True, "From dbt")


def test_a_disabled_catalog_gives_no_table(admin):
    ok(admin.request("PATCH", SCHEMAS.removesuffix("/schemas"), json={"inUse": False}))
    assert admin.get(f"{SCHEMAS}/db:shop/tables/plain").json()["type"] == "CatalogNotInUseException"
