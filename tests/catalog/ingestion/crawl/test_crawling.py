import pytest
from msgspec.structs import replace

from lakemark.catalog.ingestion.crawl import apply
from lakemark.store import schedules
from tests.support.api import ok
from tests.support.databases import column_urn, crawl, register, shop_urn, sqlite_file
from tests.support.server import wait_until

CUSTOMERS, ORDERS, NOTES, SPENDING = map(shop_urn, ("Customers", "orders", "notes", "spending"))
EMAIL, WHO = column_urn(CUSTOMERS, "email"), column_urn(SPENDING, "who")
on_both = pytest.mark.parametrize("shop", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)], indirect=True)


def columns(site, table):
    return {field["fieldPath"]: field["nativeDataType"] for field in site.aspect(table, "schemaMetadata")["fields"]}


def test_sqlite_gives_columns_keys_and_lineage_whatever_case_they_were_typed_in(shop):
    assert columns(shop, ORDERS) == {"id": "INTEGER", "customer": "INT", "total": "DECIMAL(9, 2)"}
    schema = shop.aspect(ORDERS, "schemaMetadata")
    assert (schema["primaryKeys"], schema["foreignKeys"][0]["foreignFields"]) == (["id"], [column_urn(CUSTOMERS, "id")])
    assert shop.depths(SPENDING) == {CUSTOMERS: 1, ORDERS: 1}
    assert shop.depths(WHO) == {EMAIL: 1}
    assert shop.depths(column_urn(SPENDING, "spent")) == {column_urn(ORDERS, "total"): 1}


@on_both
def test_peoples_values_stay_and_the_sources_changes_arrive(shop, alter):
    for urn in (CUSTOMERS, EMAIL):
        ok(shop.post("/v1/tags", {"urn": urn, "add": ["pii"]}))
    table = "/api/metalakes/default/catalogs/shop/schemas/main/tables/Customers"
    comments = [
        {"@type": "updateComment", "newComment": "Who buys"},
        {"@type": "updateColumnComment", "fieldName": ["email"], "newComment": "Never shared"},
    ]
    ok(shop.request("PUT", table, json={"updates": comments}))
    alter("ALTER TABLE Customers DROP city; ALTER TABLE Customers ADD phone TEXT")
    assert crawl(shop, "shop")["examples"] == {"added": [], "changed": ["main.Customers"], "deleted": []}
    loaded = ok(shop.get(table))["table"]
    assert loaded["comment"] == "Who buys"
    assert {one["name"]: one.get("comment") for one in loaded["columns"]} == {
        "id": None,
        "email": "Never shared",
        "phone": None,
    }
    for urn in (CUSTOMERS, EMAIL):
        assert [(tag["name"], tag["origin"]) for tag in ok(shop.get("/v1/tags", urn=urn))["tags"]] == [
            ("pii", "direct")
        ]


def test_a_redefined_view_loses_its_old_edges(shop, alter):
    alter("DROP VIEW spending; CREATE VIEW spending AS SELECT body AS who FROM notes")
    crawl(shop, "shop")
    assert (shop.depths(SPENDING), shop.depths(WHO)) == ({NOTES: 1}, {column_urn(NOTES, "body"): 1})


def test_a_dropped_table_is_soft_deleted_and_returns_with_its_tags(shop, alter):
    ok(shop.post("/v1/tags", {"urn": NOTES, "add": ["old"]}))
    by_hand = {"name": "planned", "columns": [{"name": "id", "type": "long"}]}
    ok(shop.post("/api/metalakes/default/catalogs/shop/schemas/main/tables", by_hand))
    alter("DROP TABLE notes")
    assert crawl(shop, "shop")["examples"]["deleted"] == ["main.notes"]
    assert sorted(shop.names(kind="dataset")) == ["Customers", "orders", "planned", "spending"]
    alter("CREATE TABLE notes (body)")
    assert crawl(shop, "shop")["examples"]["added"] == ["main.notes"]
    assert shop.found(kind="dataset", tag="old") == [NOTES]


def test_a_mass_deletion_needs_force(shop, alter):
    alter("DROP VIEW spending; DROP TABLE notes; DROP TABLE orders; CREATE TABLE fresh (a)")
    head, job = shop.head(), crawl(shop, "shop", "failed")
    assert "--force" in job["errors"][0]["message"]
    assert (job["report"]["needs_force"], shop.head()) == (True, head)
    assert crawl(shop, "shop", force=True)["counts"]["deleted"] == 3
    assert sorted(shop.names(kind="dataset")) == ["Customers", "fresh"]


def test_a_crawl_that_fails_while_it_stores_deletes_nothing(shop, alter, monkeypatch):
    wide = ", ".join(f"c{number}" for number in range(1000))
    alter(f"DROP TABLE notes; ALTER TABLE Customers DROP city; CREATE TABLE wide ({wide}); CREATE TABLE zz (a)")
    store = apply.store_tables

    def fail_on_the_last(edit, identity, tables):
        if any(table.name == "zz" for table in tables):
            raise OSError("no room")
        store(edit, identity, tables)

    monkeypatch.setattr(apply, "store_tables", fail_on_the_last)
    crawl(shop, "shop", "failed")
    assert (shop.exists(shop_urn("wide")), shop.exists(shop_urn("zz"))) == (True, False)
    assert (shop.entity(NOTES)["removed"], "city" in columns(shop, CUSTOMERS)) == (False, True)


def test_views_that_cannot_be_read_are_reported_and_the_rest_is_crawled(shop, alter):
    # SQLite takes any words for a type's name.
    alter("CREATE VIEW odd AS SELECT CAST(body AS my own type) AS b FROM notes")
    alter("CREATE VIEW broken AS SELECT a FROM absent")
    job = crawl(shop, "shop")
    warnings = {one["table"]: one["message"] for one in job["report"]["warnings"]}
    assert warnings.keys() == {"main.broken", "main.odd"}
    assert "not traced: b: the SQL cannot be parsed" in warnings["main.odd"]
    assert (job["examples"]["added"], shop.depths(shop_urn("odd"))) == (["main.odd"], {shop_urn("notes"): 1})


@on_both
def test_a_dry_run_lists_the_drops_with_their_dependents_and_stores_nothing(shop, alter):
    shop.write((SPENDING, "ownership", {"owners": [{"owner": "urn:li:corpuser:finance", "type": "DATAOWNER"}]}))
    alter("DROP VIEW spending; ALTER TABLE Customers DROP email; CREATE VIEW spending AS SELECT 1 AS who, 2 AS spent")
    alter("DROP TABLE notes")
    head, report = shop.head(), crawl(shop, "shop", dry_run=True)["report"]
    drops = [(drop["urn"], [(one["urn"], one["owners"]) for one in drop["dependents"]]) for drop in report["drops"]]
    assert drops == [(EMAIL, [(WHO, ["urn:li:corpuser:finance"])]), (NOTES, [])]
    assert shop.head() == head


def test_only_files_inside_the_allowed_folders_are_opened(shop, sources, tmp_path):
    outside = sqlite_file(tmp_path / "other.db", "CREATE TABLE t (a)")
    (sources / "link.db").symlink_to(tmp_path / "other.db")
    (sources / "text.db").write_text("not a database, " * 20)
    head = shop.head()
    for url, cause in {
        outside: "--crawl-folder",
        f"sqlite:///{sources}/../other.db": "--crawl-folder",
        f"sqlite:///{sources}/link.db": "--crawl-folder",
        f"sqlite:///{sources}/absent.db": "not a file",
        f"sqlite:///{sources}/text.db": "not a database",
    }.items():
        response = shop.post("/v1/databases", {"url": url})
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text
    assert shop.post("/v1/crawls", {"system": "shop", "dry_run": True, "url": outside}).status_code == 400
    assert (shop.head(), (sources / "absent.db").exists()) == (head, False)


def test_registering_again_changes_nothing_and_a_name_stays_with_its_database(shop, sources, alter):
    head = shop.head()
    assert register(shop, alter("")) == ok(shop.get("/v1/databases", system="shop"))["urn"]
    other = sqlite_file(sources / "other.db", "CREATE TABLE t (a)")
    assert shop.post("/v1/databases", {"url": other, "name": "shop"}).status_code == 409
    assert shop.head() == head


@on_both
def test_a_schedule_crawls_when_due_and_ends_with_its_system(shop, alter):
    assert shop.post("/v1/databases/schedule", {"system": "shop", "seconds": 1}).status_code == 400
    assert ok(shop.post("/v1/databases/schedule", {"system": "shop", "seconds": 3600}))["schedule"]["seconds"] == 3600
    alter("CREATE TABLE later (a)")
    shop.services.store.submit(lambda db: schedules.put(db, replace(schedules.due(db, 2**62)[0], due=0))).result()
    wait_until(lambda: [job["status"] for job in ok(shop.get("/v1/jobs", system="shop"))["jobs"]] == ["succeeded"] * 2)
    assert shop.names("later", kind="dataset") == ["later"]
    assert shop.sql("SELECT due > 0 FROM schedules")[0][0]
    ok(shop.request("DELETE", "/api/metalakes/default/catalogs/shop?force=true"))
    assert shop.sql("SELECT system FROM schedules") == []


def test_a_crawl_reports_the_tags_that_it_takes_off_columns(shop, alter):
    ok(shop.post("/v1/tags", {"urn": EMAIL, "add": ["pii"], "propagate": True}))
    alter("ALTER TABLE Customers RENAME email TO mail")
    assert crawl(shop, "shop")["warnings"] == []
    alter("DROP VIEW spending; CREATE VIEW spending AS SELECT city AS who, id AS spent FROM customers")
    job = crawl(shop, "shop")
    edge = "shop.main.Customers.mail → shop.main.spending.who"
    assert job["warnings"] == [f'the tag "pii" left shop.main.spending.who, because the lineage {edge} was removed']
    assert edge in shop.get(f"/ui/jobs/{job['id']}").text
