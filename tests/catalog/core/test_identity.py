"""Every writer meets the same entity, and follows it through a rename."""

from urllib.parse import urlsplit

import pytest

from lakemark.model.minting import Minter
from tests.catalog.governance.test_tag_propagation import tag, tags_of
from tests.support.api import ok
from tests.support.build import column, described, removed, schema, tags, upstreams
from tests.support.databases import crawl, postgres_rows, register, sqlite_file, table_urn
from tests.support.in_process import open_site
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say
from tests.support.stored_data import findings

PLATFORM = "urn:li:dataPlatform:postgres"


class Database:
    def __init__(self, url):
        self.url, self.name = url, urlsplit(url).path[1:]
        self.run("CREATE TABLE people (id int, email text); CREATE VIEW mails AS SELECT email FROM people")

    def run(self, sql):
        postgres_rows(self.url, sql)

    def urn(self, table):
        """As a connector with no platform instance spells it."""
        return table_urn(f"{self.name}.public.{table}")

    def ingest(self, site, table, *columns):
        """What such a connector sends."""
        minter, urn = Minter("postgres", ""), self.urn(table)
        database, public = minter.container([self.name]), minter.container([self.name, "public"])
        say(
            site,
            "postgres",
            *((one, "dataPlatformInstance", {"platform": PLATFORM}) for one in (database, public, urn)),
            (database, "containerProperties", {"name": self.name}),
            (public, "containerProperties", {"name": "public"}),
            (public, "container", {"container": database}),
            (urn, "container", {"container": public}),
            (urn, "datasetProperties", {"name": table}),
            (urn, "schemaMetadata", schema(*columns)),
            removed(urn, False),
        )
        return database


@pytest.fixture
def source(new_postgres):
    return Database(new_postgres())


def test_lineage_that_named_a_table_before_its_crawl_reaches_its_columns(lite, source):
    people, mart = source.urn("people"), table_urn("mart", "hive")
    lite.write((mart, "schemaMetadata", schema("to")))
    lite.write((mart, "upstreamLineage", upstreams(people, columns=[(column(people, "email"), column(mart, "to"))])))
    crawl(lite, register(lite, source.url))
    tag(lite, column(people, "email"), "pii", propagate=True)
    assert (list(tags_of(lite, column(mart, "to"))), findings(lite.settings)) == (["pii"], [])


def test_a_crawl_takes_over_a_connector_s_tables_with_the_protection_that_they_inherited(tmp_path, source):
    with secured_site(tmp_path) as admin:
        database = source.ingest(admin, "people", "id", "email")
        admin.write((database, "globalTags", tags("internal")))
        bob = admin.user("bob", ("read", METALAKE), ("read", database, "deny"))
        crawl(admin, register(admin, source.url))
        people = admin.entity(source.urn("people"))
        assert (people["urn"], people["path"]) == (source.urn("people"), ["default", source.name, "public", "people"])
        assert (list(tags_of(admin, people["urn"])), bob.exists(people["urn"])) == (["internal"], False)


def test_a_crawler_who_cannot_manage_the_connector_s_tables_leaves_them(tmp_path, source):
    with secured_site(tmp_path) as admin:
        source.ingest(admin, "people", "id", "email")
        ana = admin.user("ana", ("write", METALAKE))
        crawl(ana, register(ana, source.url))
        assert admin.entity(source.urn("people"))["path"][1] == "postgres"
        assert admin.names("people", kind="dataset").count("people") == 2


def test_one_database_name_on_two_servers_stays_two(lite, source):
    crawl(lite, register(lite, source.url))
    crawl(lite, register(lite, source.url.replace("127.0.0.1", "localhost"), name="other"))
    assert lite.names("people", kind="dataset").count("people") == 2
    assert lite.entity(source.urn("people"))["path"][1] == source.name


def test_several_databases_can_do_without_a_platform_instance(lite, source, new_postgres):
    for one in (source, Database(new_postgres())):
        crawl(lite, register(lite, one.url, instance=""))
        people = lite.entity(one.urn("people"))
        assert (people["urn"], people["path"][1]) == (one.urn("people"), one.name)


def test_postgresql_tells_a_rename_from_a_drop_and_an_add(lite, source):
    system, people = register(lite, source.url), source.urn("people")
    source.run("ALTER TABLE people ADD phone text")
    crawl(lite, system)
    for name in ("email", "phone"):
        tag(lite, column(people, name), "pii", propagate=True)
    head = lite.head()
    source.run(
        "ALTER TABLE people RENAME email TO mail; ALTER TABLE people DROP phone; ALTER TABLE people ADD note text"
    )
    report = crawl(lite, system)["report"]
    assert [(one["column"], one["change"], one["detail"]) for one in report["column_changes"]] == [
        ("email", "renamed", "mail"),
        ("phone", "dropped", None),
    ]
    assert [list(tags_of(lite, column(people, name))) for name in ("mail", "note")] == [["pii"], []]
    assert "suspectedRename" not in lite.entity(column(people, "mail"))["aspects"]
    view = lite.entity(column(source.urn("mails"), "email"))["urn"]
    assert (
        lite.sql("SELECT 1 FROM past_flows f, nodes n WHERE n.id = f.node AND n.urn = ? AND until > ?", view, head)
        == []
    )
    assert (list(tags_of(lite, view)), findings(lite.settings)) == (["pii"], [])


@pytest.mark.parametrize("connector_is_first", [True, False])
def test_a_renamed_table_stays_one_when_a_connector_deletes_its_old_name(lite, source, connector_is_first):
    system = register(lite, source.url)
    crawl(lite, system)
    source.ingest(lite, "people", "id", "email")
    tag(lite, source.urn("people"), "gold")
    source.run("ALTER TABLE people RENAME TO persons")

    def connector():
        source.ingest(lite, "persons", "id", "email")
        say(lite, "postgres", removed(source.urn("people")))

    for step in (connector, lambda: crawl(lite, system))[:: 1 if connector_is_first else -1]:
        step()
    renamed = lite.entity(source.urn("persons"))
    assert (renamed["name"], renamed["removed"], list(tags_of(lite, renamed["urn"]))) == ("persons", False, ["gold"])
    assert (lite.entity(source.urn("people"))["urn"], findings(lite.settings)) == (renamed["urn"], [])


def test_a_new_table_with_a_renamed_one_s_old_name_is_another(lite, source):
    system = register(lite, source.url)
    crawl(lite, system)
    tag(lite, source.urn("people"), "gold")
    source.run("ALTER TABLE people RENAME TO persons")
    crawl(lite, system)
    source.run("CREATE TABLE people (n int)")
    crawl(lite, system)
    source.ingest(lite, "people", "n")
    found = [lite.entity(source.urn(name)) for name in ("people", "persons")]
    assert [(one["name"], list(tags_of(lite, one["urn"]))) for one in found] == [("people", []), ("persons", ["gold"])]
    assert (crawl(lite, system)["counts"]["unchanged"], findings(lite.settings)) == (3, [])


def test_elsewhere_a_tagged_table_with_the_same_columns_is_taken_for_a_rename(tmp_path):
    with open_site(tmp_path / "data", crawl_folders=(tmp_path,)) as site:
        tables = "CREATE TABLE a (email TEXT); CREATE TABLE b (n INT); CREATE TABLE c (x INT); CREATE TABLE d (y INT)"
        system, a = register(site, sqlite_file(tmp_path / "s.db", tables)), table_urn("s.main.a", "sqlite")
        crawl(site, system)
        tag(site, column(a, "email"), "pii")
        site.write(described(a, "Kept", name="a"))
        sqlite_file(tmp_path / "s.db", "ALTER TABLE a RENAME TO z; ALTER TABLE b RENAME TO y")
        job = crawl(site, system)
        assert job["report"]["renamed_tables"] == [{"table": "main.z", "former": "main.a", "is_suspected": True}]
        assert (job["examples"]["added"], job["examples"]["deleted"]) == (["main.y"], ["main.b"])
        assert list(tags_of(site, column(table_urn("s.main.z", "sqlite"), "email"))) == ["pii"]
        assert ok(site.get("/v1/entity", urn=a))["aspects"]["datasetProperties"] == {"name": "z", "description": "Kept"}
