"""The tests' MariaDB checks passwords, so logins and secrets are tested here too."""

import pytest
from msgspec.structs import replace

from lakemark.store import schedules
from tests.support.api import ok
from tests.support.databases import column_urn, crawl, register, table_urn
from tests.support.gravitino import change
from tests.support.secured import METALAKE, secured_site
from tests.support.server import free_port, wait_until

SCHEMA = """
    CREATE TABLE People (id INT UNSIGNED PRIMARY KEY, `full name` VARCHAR(40) NOT NULL COMMENT 'Año 100%',
        mood ENUM('up', 'down')) COMMENT 'Everyone';
    CREATE TABLE visits (person INT UNSIGNED, at DATETIME,
        CONSTRAINT by_whom FOREIGN KEY (person) REFERENCES People (id));
    CREATE VIEW latest AS SELECT upper(`full name`) AS who, max(at) AS at
        FROM People JOIN visits ON person = id GROUP BY 1
"""
CATALOGS = "/api/metalakes/default/catalogs"


@pytest.fixture(scope="module")
def name(mariadb):
    return mariadb.create(SCHEMA)


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path / "data") as opened:
        yield opened


def test_a_small_schema_is_crawled(lite, mariadb, name):
    report = crawl(lite, register(lite, mariadb.url(name), name="db"))["report"]
    counts = ("schemas", "tables", "views", "columns", "view_edges", "traced_columns", "warning_count")
    assert [report[count] for count in counts] == [1, 2, 1, 7, 2, 2, 0]
    people, visits, latest = (table_urn(f"db.{name}.{table}", "mariadb") for table in ("People", "visits", "latest"))
    fields = lite.aspect(people, "schemaMetadata")["fields"]
    assert [(f["fieldPath"], f["nativeDataType"], f["isPartOfKey"], f.get("description")) for f in fields] == [
        ("id", "int(10) unsigned", True, None),
        ("full name", "varchar(40)", False, "Año 100%"),
        ("mood", "enum('up','down')", False, None),
    ]
    assert lite.aspect(people, "datasetProperties")["description"] == "Everyone"
    (key,) = lite.aspect(visits, "schemaMetadata")["foreignKeys"]
    assert (key["name"], key["foreignDataset"]) == ("by_whom", people)
    assert lite.depths(latest) == {people: 1, visits: 1}
    assert lite.depths(column_urn(latest, "who")) == {column_urn(people, "full name"): 1}
    head = lite.head()
    assert (crawl(lite, "db")["counts"]["unchanged"], lite.head()) == (3, head)
    assert "s3same" not in str([lite.changes(), lite.sql("SELECT settings, state FROM jobs")])


def test_a_view_that_breaks_keeps_what_was_known_of_it(lite, mariadb):
    name = mariadb.create(SCHEMA)
    crawl(lite, register(lite, mariadb.url(name), name="db"))
    mariadb.run("ALTER TABLE visits DROP at", name)
    job = crawl(lite, "db")
    assert [warning["table"] for warning in job["report"]["warnings"]] == [f"{name}.latest"]
    assert (job["counts"]["deleted"], job["report"]["dropped_columns"]) == (0, 1)
    assert len(lite.depths(table_urn(f"db.{name}.latest", "mariadb"))) == 2


def test_a_wrong_password_registers_nothing_and_is_not_quoted(lite, mariadb, name):
    response = lite.post("/v1/databases", {"url": mariadb.url(name, "n0t-this")})
    assert (response.status_code, "Access denied" in response.text, "n0t-this" in response.text) == (400, True, False)
    assert ok(lite.post("/v1/databases/test", {"url": mariadb.url(name, "n0t-this")}))["connected"] is False
    assert lite.head() == 0


def test_gravitino_tests_connections_and_its_catalogs_are_crawled(lite, mariadb, name):
    def outcome(path, body):
        return ok(lite.post(f"{CATALOGS}{path}/testConnection", body))["code"]

    def catalog(url=f"jdbc:mysql://127.0.0.1:{mariadb.port}", password=mariadb.PASSWORD):
        properties = {"jdbc-url": url, "jdbc-driver": "any", "jdbc-user": name, "jdbc-password": password}
        return {"name": "db", "type": "relational", "provider": "jdbc-mysql", "properties": properties}

    assert [outcome("", catalog()), outcome("", catalog(password="wrong")), lite.head()] == [0, 1007, 0]
    assert outcome("", catalog(f"jdbc:mysql://127.0.0.1:{free_port()}")) == 1007
    assert lite.post(f"{CATALOGS}/testConnection", catalog("jdbc:h2:mem:db")).json()["code"] == 1006
    ok(lite.post(CATALOGS, catalog()))
    assert outcome("/db", {"updates": []}) == 0
    assert outcome("/db", {"updates": [change("setProperty", property="jdbc-password", value="wrong")]}) == 1007
    assert crawl(lite, "db")["counts"]["added"] == 3
    ok(lite.request("PATCH", f"{CATALOGS}/db", json={"inUse": False}))
    assert (outcome("/db", {"updates": []}), lite.post("/v1/crawls", {"system": "db"}).status_code) == (1009, 409)


def test_connecting_takes_the_right_to_create_a_catalog_or_to_write_one(admin, mariadb, name):
    url = mariadb.url(name)
    system = register(admin, url, name="db")
    reader, stranger = admin.user("reader", ("read", METALAKE)), admin.user("stranger")
    for path, body in (
        ("/v1/databases", {"url": url, "name": "mine"}),
        ("/v1/databases", {"url": url, "name": "db"}),
        ("/v1/databases/test", {"url": url}),
        ("/v1/databases/test", {"system": "db"}),
        ("/v1/databases/schedule", {"system": "db", "seconds": 60}),
        ("/v1/crawls", {"system": "db"}),
        ("/v1/crawls", {"system": "db", "dry_run": True, "url": url}),
    ):
        assert reader.post(path, body).status_code == 403, (path, body)
        assert stranger.post(path, body).status_code in (403, 404), (path, body)
    assert [one.post(f"{CATALOGS}/db/testConnection", {}).json()["code"] for one in (reader, stranger)] == [1008, 1003]
    job = crawl(admin.user("writer", ("write", system)), "db")
    assert (job["counts"]["added"], reader.get(f"/v1/jobs/{job['id']}").status_code) == (3, 404)
    creator = admin.user("creator", ("create_catalog", METALAKE))
    assert crawl(creator, register(creator, url, name="mine"))["counts"]["added"] == 3


def test_a_stored_password_goes_elsewhere_only_for_those_who_may_see_it(admin, mariadb, name):
    system = register(admin, mariadb.url(name), name="db")
    writer, owner = admin.user("writer", ("write", system)), admin.user("owner", ("write", system), ("reveal", system))
    # The same server under another name, so a password that was sent along would be accepted.
    elsewhere = f"localhost:{mariadb.port}/{name}"
    moved = {"updates": [change("setProperty", property="jdbc-url", value=f"jdbc:mariadb://{elsewhere}")]}
    assert ok(writer.post("/v1/databases/test", {"system": "db"}))["connected"]
    assert writer.post(f"{CATALOGS}/db/testConnection", moved).status_code == 403
    assert writer.request("PUT", f"{CATALOGS}/db", json=moved).status_code == 403
    assert writer.post("/v1/databases", {"url": f"mariadb://{name}@{elsewhere}", "name": "db"}).status_code == 409
    assert writer.post("/v1/databases", {"url": mariadb.url(name), "name": "db"}).status_code == 403
    job = crawl(writer, "db", "failed", dry_run=True, url=f"mariadb://{name}@{elsewhere}")
    assert "using password: NO" in job["errors"][0]["message"]
    assert ok(admin.get("/v1/secrets/reveals"))["reveals"] == []
    assert ok(owner.post(f"{CATALOGS}/db/testConnection", moved)) == {"code": 0}
    assert [one["actor"] for one in ok(admin.get("/v1/secrets/reveals"))["reveals"]] == ["urn:li:corpuser:owner"]


def test_a_schedule_stops_working_when_its_account_is_disabled(admin, mariadb, name):
    writer = admin.user("writer", ("write", register(admin, mariadb.url(name), name="db")))
    ok(writer.post("/v1/databases/schedule", {"system": "db", "seconds": 3600}))
    ok(admin.request("PATCH", "/v1/users/writer", json={"disabled": True}))
    admin.site.services.store.submit(lambda db: schedules.put(db, replace(schedules.due(db, 2**62)[0], due=0))).result()
    (job,) = wait_until(lambda: ok(admin.get("/v1/jobs", system="db"))["jobs"])
    assert (job["status"], "disabled" in job["errors"][0]["message"]) == ("failed", True)
