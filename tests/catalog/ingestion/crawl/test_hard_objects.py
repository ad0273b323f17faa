"""Tables that are awkward to read, and the figures that a database gives with no scan."""

import sys
from urllib.parse import urlsplit

import pytest

from lakemark.model import limits
from tests.support.certificates import self_signed, tls_relay
from tests.support.databases import (
    assert_crawling_again_adds_nothing,
    columns_of,
    crawl,
    points_of,
    postgres_rows,
    register,
    shop_urn,
    table_urn,
    warnings_of,
)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.heavy) for name in ("mariadb", "mysql")])
def either(request):
    return request.getfixturevalue(request.param)


def in_postgres(url, name):
    return table_urn(f"db.{urlsplit(url).path[1:]}.public.{name}")


def test_a_mysql_type_that_is_new_is_crawled(lite, mysql):
    name = mysql.create("CREATE TABLE t (v VECTOR(3)); CREATE TABLE fine (i INT)")
    assert crawl(lite, register(lite, mysql.url(name), name="db"))["counts"]["added"] == 2
    assert columns_of(lite, table_urn(f"db.{name}.t", "mysql")) == {"v": "vector(3)"}


def test_names_keys_and_counts_come_as_mysql_has_them(lite, either):
    name = either.create("""
        CREATE TABLE t (`a``b` INT, `c\nd` INT, PRIMARY KEY (`c\nd`, `a``b`));
        CREATE TABLE u (x INT, y INT, CONSTRAINT k FOREIGN KEY (y, x) REFERENCES t (`c\nd`, `a``b`));
        CREATE TABLE gone (i INT); CREATE VIEW broken AS SELECT i FROM gone; DROP TABLE gone;
        CREATE VIEW v AS SELECT `a``b` AS a FROM t;
        CREATE TABLE counted (i INT) ENGINE = MyISAM; INSERT INTO counted VALUES (1), (2), (3)
    """)
    job = crawl(lite, register(lite, either.url(name), name="db"))
    t, u, v, counted = (table_urn(f"db.{name}.{one}", either.platform) for one in ("t", "u", "v", "counted"))
    assert (list(warnings_of(job)), lite.depths(v)) == ([f"{name}.broken"], {t: 1})
    assert list(columns_of(lite, t)) == lite.aspect(t, "schemaMetadata")["primaryKeys"][::-1] == ["a`b", "c\nd"]
    (key,) = lite.aspect(u, "schemaMetadata")["foreignKeys"]
    assert ([field[-2] for field in key["sourceFields"]], key["foreignDataset"]) == (["y", "x"], t)
    (profile,), (write,) = (points_of(lite, counted, aspect) for aspect in ("datasetProfile", "operation"))
    assert (profile["rowCount"], profile["sizeInBytes"] > 0, write["lastUpdatedTimestamp"] > 10**12) == (3, True, True)
    assert_crawling_again_adds_nothing(lite, "db")


def test_a_user_with_grants_on_some_columns_gets_those(lite, either):
    name = either.create("CREATE TABLE t (a INT, b INT, c INT)")
    user = f"{name}@'127.0.0.1'"
    either.run(f"REVOKE ALL ON {name}.* FROM {user}; GRANT SELECT (a, c) ON {name}.t TO {user}")
    crawl(lite, register(lite, either.url(name), name="db"))
    assert list(columns_of(lite, table_urn(f"db.{name}.t", either.platform))) == ["a", "c"]


@pytest.mark.parametrize("option", ["sslmode=verify-full", "sslrootcert=system"])
def test_postgres_is_verified_with_the_authorities_that_the_system_trusts(
    lite, new_postgres, tmp_path, monkeypatch, option
):
    url, (certificate, key) = new_postgres(), self_signed(tmp_path)
    with tls_relay(certificate, key, urlsplit(url).port, is_postgres=True) as port:
        secure = f"{url.replace(f':{urlsplit(url).port}/', f':{port}/')}?{option}"
        assert "certificate verify failed" in lite.post("/v1/databases", {"url": secure}).text
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert crawl(lite, register(lite, secure))["report"]["schemas"] == 1


def test_a_view_on_a_locked_table_is_named_and_stays_as_it_was(lite, new_postgres, monkeypatch):
    import psycopg

    monkeypatch.setattr(limits, "SOURCE_LOCK_SECONDS", 0.05)
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE busy (i int); CREATE VIEW v AS SELECT i FROM busy")
    crawl(lite, register(lite, url, name="db"))
    postgres_rows(url, "CREATE TABLE idle (i int); CREATE VIEW w AS SELECT i FROM idle")
    with psycopg.connect(url) as migration:
        migration.execute("LOCK busy")
        job = crawl(lite, "db")
    assert (list(warnings_of(job)), job["counts"]["added"], job["counts"]["deleted"]) == (["public.v"], 2, 0)
    assert [lite.depths(in_postgres(url, view)) for view in "vw"] == [
        {in_postgres(url, t): 1} for t in ("busy", "idle")
    ]


def test_postgres_counts_are_recorded_when_they_change(site, new_postgres):
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE t AS SELECT generate_series(1, 7) i; CREATE TABLE unknown (i int); ANALYZE t")
    crawl(site, register(site, url, name="db"))
    assert_crawling_again_adds_nothing(site, "db")
    postgres_rows(url, "INSERT INTO t VALUES (8); ANALYZE t")
    head = site.head()
    crawl(site, "db", dry_run=True)
    assert (site.head(), crawl(site, "db")["counts"]["unchanged"]) == (head, 2)
    profiles = points_of(site, in_postgres(url, "t"), "datasetProfile")
    assert [(one["rowCount"], one["sizeInBytes"]) for one in profiles] == [(8, 8192), (7, 8192)]
    assert points_of(site, in_postgres(url, "unknown"), "datasetProfile") == []


def test_sqlite_gives_counts_once_it_is_analysed(shop, alter):
    alter("INSERT INTO notes VALUES (1), (2); ANALYZE")
    crawl(shop, "shop")
    assert [one["rowCount"] for one in points_of(shop, shop_urn("notes"), "datasetProfile")] == [2]


def test_a_table_that_cannot_be_stored_is_named_and_the_rest_is_stored(shop, alter):
    alter(f"CREATE TABLE a (i); CREATE TABLE long ({'x' * limits.COLUMN_URN_CHARS}); CREATE TABLE z (i)")
    job = crawl(shop, "shop")
    assert (list(warnings_of(job)), job["examples"]["added"]) == (["main.long"], ["main.a", "main.z"])


@pytest.mark.parametrize(
    ("url", "library", "extra"),
    [
        ("duckdb:///{}/shop.db", "duckdb", "duckdb"),
        ("file://{}", "deltalake", "files"),
        ("iceberg+sqlite:///{}/shop.db", "lakemark.sources.iceberg.catalogs", "iceberg"),
    ],
)
def test_a_missing_library_names_its_extra(shop, sources, monkeypatch, url, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    assert f"its {extra} extra" in shop.post("/v1/databases", {"url": url.format(sources), "name": "new"}).text
