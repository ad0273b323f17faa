"""A PostgreSQL partition is part of its table."""

import pytest

from tests.catalog.core.test_twins import faults, tag_names
from tests.support.api import ok
from tests.support.build import column, dataset, schema, upstreams
from tests.support.databases import crawl, postgres_rows, register, table_urn
from tests.support.gravitino import names
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

EVENTS = """
    CREATE TABLE kind (id int PRIMARY KEY);
    CREATE TABLE ev (id int PRIMARY KEY, email text, kind int REFERENCES kind) PARTITION BY RANGE (id);
    CREATE TABLE ev_0 PARTITION OF ev FOR VALUES FROM (0) TO (10);
    CREATE TABLE ev_1 PARTITION OF ev FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
    CREATE SCHEMA archive;
    CREATE TABLE archive.ev_1a PARTITION OF ev_1 FOR VALUES FROM (10) TO (15);
    CREATE TABLE note (ev int REFERENCES ev);
    CREATE VIEW first AS SELECT email FROM ev_0;
"""
MART = dataset("mart")


@pytest.fixture
def url(new_postgres):
    postgres_rows(made := new_postgres(), EVENTS)
    return made


@pytest.fixture
def urn(url):
    """As DataHub's connector spells it."""
    return lambda name: table_urn(f"{url.rpartition('/')[2]}.{name if '.' in name else f'public.{name}'}")


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as opened:
        yield opened


def keys(site, table):
    found = site.aspect(table, "schemaMetadata").get("foreignKeys", ())
    return [site.entity(key["foreignDataset"])["name"] for key in found]


def test_partitions_are_listed_nowhere_and_their_keys_do_not_repeat(lite, url, urn):
    system = register(lite, url, name="db")
    crawl(lite, system)
    assert sorted(lite.names(kind="dataset")) == ["ev", "first", "kind", "note"]
    assert names(ok(lite.get("/api/metalakes/default/catalogs/db/schemas"))) == ["archive", "public"]
    listed = ok(lite.get("/api/metalakes/default/catalogs/db/schemas/public/tables"))
    assert names(listed) == ["ev", "first", "kind", "note"]
    assert lite.entity(urn("archive.ev_1a"))["path"][-3:] == ["public", "ev", "ev_1a"]
    assert [keys(lite, urn(name)) for name in ("ev", "ev_0", "note")] == [["kind"], [], ["ev"]]
    assert list(lite.depths(column(urn("first"), "email"))) == [lite.entity(column(urn("ev"), "email"))["urn"]]
    head = lite.head()
    crawl(lite, system)
    assert (lite.head(), faults(lite)) == (head, [])


def test_keys_that_only_the_partitions_have_are_their_tables(lite, pagila):
    crawl(lite, register(lite, pagila, name="db"))
    (payment,) = lite.found(filter="name=payment")
    assert sorted(keys(lite, payment)) == ["customer", "rental", "staff"]


@pytest.mark.parametrize("crawl_first", [True, False])
def test_what_names_a_partition_obeys_its_tables_tags_and_rules(admin, url, urn, crawl_first):
    system, part = register(admin, url, name="db"), urn("archive.ev_1a")
    samples = [{"fieldPath": "email", "sampleValues": ["a@b.c"]}, {"fieldPath": "kind", "sampleValues": ["seven"]}]
    if crawl_first:
        crawl(admin, system)
    say(
        admin,
        "postgres",
        (part, "schemaMetadata", schema("id", "email", "kind")),
        (part, "datasetProfile", {"timestampMillis": 1, "fieldProfiles": samples}),
        (MART, "schemaMetadata", schema("who")),
        (MART, "upstreamLineage", upstreams(part, columns=[(column(part, "email"), column(MART, "who"))])),
    )
    crawl(admin, system)
    ok(admin.post("/v1/tags", {"urn": column(urn("ev"), "email"), "add": ["pii"], "propagate": True}))
    user = admin.user("carl", ("read", METALAKE), ("read", "pii", "deny"))

    def check():
        seen = str(user.changes())
        assert "seven" in seen
        assert "a@b.c" not in seen
        assert not faults(admin)

    check()
    read = user.action("aspects", "getTimeseriesAspectValues", urn=part, entity="dataset", aspect="datasetProfile")
    assert ("seven" in str(read), "a@b.c" in str(read)) == (True, False)
    assert [node["name"] for node in admin.lineage(MART)["nodes"]] == ["ev"]
    postgres_rows(url, "ALTER TABLE ev RENAME email TO mail; DROP TABLE note; DROP TABLE ev_1")
    crawl(admin, system)
    assert tag_names(admin, column(MART, "who")) == ["pii"]
    assert "a@b.c" not in str(user.changes())
    admin.delete(part)
    assert "a@b.c" not in str(user.changes())
    assert not faults(admin)


def test_a_crawler_who_is_no_admin_files_and_drops_partitions(admin, url):
    system = register(admin, url, name="db")
    user = admin.user("cora", ("write", system), ("reveal", system))
    crawl(user, system)
    postgres_rows(url, "CREATE TABLE ev_2 PARTITION OF ev FOR VALUES FROM (20) TO (30); DROP TABLE ev_1 CASCADE")
    crawl(user, system)
    assert sorted(user.names(kind="dataset")) == ["ev", "first", "kind", "note"]
    assert not faults(admin)


def test_dropping_many_partitions_needs_no_force(lite, url):
    numbers, system = range(100, 201), register(lite, url, name="db")
    postgres_rows(
        url, ";".join(f"CREATE TABLE p{n} PARTITION OF ev FOR VALUES FROM ({n}) TO ({n + 1})" for n in numbers)
    )
    crawl(lite, system)
    postgres_rows(url, f"DROP TABLE note; DROP TABLE {', '.join(f'p{n}' for n in numbers)}")
    assert crawl(lite, system)["report"]["dropped_tables"] == 1
    assert len(lite.entity(lite.found(filter="name=ev")[0])["twins"]) == 3


def test_a_detached_partition_is_a_table_again(lite, url):
    system = register(lite, url, name="db")
    crawl(lite, system)
    postgres_rows(url, "ALTER TABLE ev DETACH PARTITION ev_0")
    crawl(lite, system)
    assert "ev_0" in lite.names(kind="dataset")
    assert [node["name"] for node in lite.lineage(lite.found(filter="name=first")[0])["nodes"]] == ["ev_0"]
    assert not faults(lite)
