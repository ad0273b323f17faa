"""Views as each database prints them back, which is not as they were typed."""

import pytest

from tests.support.api import ok
from tests.support.databases import column_urn, crawl, postgres_rows, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.secured import secured_site

TABLES = "CREATE TABLE a (id int, email text); CREATE TABLE b (aid int, phone text); CREATE TABLE t (doc json);"
EVERYWHERE = {
    "SELECT email FROM a EXCEPT SELECT phone FROM b": ["a.email"],
    "SELECT (SELECT concat(a.email, b.phone) FROM b LIMIT 1) AS v FROM a": ["a.email b.phone"],
}


def check(site, run, views, url):
    run(TABLES + "".join(f"CREATE VIEW v{number} AS {sql};" for number, sql in enumerate(views)))
    assert crawl(site, register(site, url, name="db"))["report"]["warnings"] == []
    urns = {hit["name"]: hit["urn"] for hit in site.search(kind="dataset", limit=100)["hits"]}
    for number, (sql, expected) in enumerate(views.items()):
        view = urns[f"v{number}"]
        columns = [column_urn(view, field["fieldPath"]) for field in site.aspect(view, "schemaMetadata")["fields"]]
        sources = [[".".join(site.entity(urn)["path"][-2:]) for urn in site.depths(one)] for one in columns]
        assert [" ".join(sorted(found)) for found in sources] == expected, sql


@pytest.mark.heavy
def test_postgresql(lite, new_postgres):
    postgres_rows(
        url := new_postgres(),
        'CREATE TABLE "User" (email text); CREATE TABLE "Orders" (one int); CREATE TABLE orders (two int);'
        " CREATE TABLE ev (email text) PARTITION BY LIST (email); CREATE TABLE ev_0 PARTITION OF ev DEFAULT",
    )
    views = {
        'SELECT email FROM "User"': ["User.email"],
        'SELECT one, two FROM "Orders", orders': ["Orders.one", "orders.two"],
        "SELECT l.phone FROM a, LATERAL (SELECT phone FROM b WHERE b.aid = a.id) l": ["b.phone"],
        "SELECT to_jsonb(b), row_to_json(b.*) FROM b": ["b.aid b.phone"] * 2,
        "SELECT (s.r).* FROM (SELECT b AS r FROM b) s": ["b.aid", "b.phone"],
        "SELECT email FROM ev_0": ["ev.email"],
    }
    check(lite, lambda sql: postgres_rows(url, sql), EVERYWHERE | views, url)


@pytest.mark.heavy
def test_mariadb(lite, mariadb):
    name = mariadb.create("CREATE TABLE Users (email text); CREATE TABLE users (nick text)")
    views = {
        "SELECT email, nick FROM Users JOIN users": ["Users.email", "users.nick"],
        "SELECT j.v FROM t, json_table(t.doc, '$[*]' COLUMNS (v int PATH '$.a')) j": ["t.doc"],
    }
    check(lite, lambda sql: mariadb.run(sql, name), EVERYWHERE | views, mariadb.url(name))


def test_sqlite(tmp_path):
    url = sqlite_file(path := tmp_path / "db.sqlite", "CREATE TABLE x (id); CREATE TABLE y (id)")
    views = {sql.replace("concat", "max"): sources for sql, sources in EVERYWHERE.items()} | {
        "SELECT j.value FROM t, json_each(t.doc) j": ["t.doc"],
        "SELECT * FROM x JOIN y ON x.id = y.id": ["x.id", "y.id"],
    }
    with open_site(tmp_path / "data", crawl_folders=(tmp_path,)) as site:
        check(site, lambda sql: sqlite_file(path, sql), views, url)


@pytest.mark.heavy
def test_a_limited_user_gets_the_views_that_join_by_a_column_and_that_they_may_see(tmp_path, pagila):
    with secured_site(tmp_path) as admin:
        crawl(admin, system := register(admin, pagila))
        urns = {hit["name"]: hit["urn"] for hit in admin.search(kind="dataset", limit=100)["hits"]}
        views = []
        for caller in (admin, admin.user("ana", ("read", system), ("read", urns["staff_list"], "deny"))):
            found = ok(caller.get("/v1/impact", urn=column_urn(urns["address"], "city_id")))["dependents"]
            views.append(sorted({one["path"][3] for one in found}))
        assert views == [["customer_list", "sales_by_store", "staff_list"], ["customer_list", "sales_by_store"]]
