"""Editing and removing sources, their other names, and what their jobs say."""

import asyncio
import socket
import threading

import pytest

from lakemark.jobs.tasks.crawl import CrawlTask
from lakemark.model import limits
from lakemark.server.verification import verify
from tests.support import openlineage
from tests.support.api import ok
from tests.support.build import described
from tests.support.databases import column_urn, crawl, register, shop_urn, table_urn
from tests.support.secured import METALAKE, secured_site
from tests.support.server import free_port, wait_until
from tests.support.statements import say

PEOPLE = "CREATE TABLE people (id INT, email TEXT)"


@pytest.fixture
def admin(tmp_path, database, sources):
    with secured_site(tmp_path / "data", database=database, crawl_folders=(sources,)) as opened:
        yield opened
        assert not verify(opened.site.settings).faults


def edit(site, system="db", **changes):
    return site.request("PATCH", "/v1/databases", json={"system": system, **changes})


def remove(site, system="db", **params):
    return site.request("DELETE", "/v1/databases", params={"system": system, **params})


def output_of(site, namespace, name):
    table = openlineage.table(name, namespace=namespace)
    openlineage.send(site, openlineage.event(1, outputs=[table]))
    return openlineage.neighbours(site, openlineage.job_urn(), "downstream")


def test_a_new_password_is_tested_and_stored(admin, mariadb):
    name = mariadb.create(PEOPLE)
    register(admin, mariadb.url(name), name="db")
    mariadb.run(f"ALTER USER {name}@'127.0.0.1' IDENTIFIED BY 'an0ther'")
    crawl(admin, "db", "failed")
    head, wrong = admin.head(), edit(admin, password="n0t-this")
    assert (wrong.status_code, "n0t-this" in wrong.text, admin.head()) == (400, False, head)
    assert edit(admin, url="postgresql://me@127.0.0.1:1/db").status_code == 409
    ok(edit(admin, password="an0ther"))
    assert crawl(admin, "db")["counts"]["added"] == 1
    assert "an0ther" not in str(admin.changes())


def test_a_moved_source_keeps_its_tables_its_password_and_its_old_host(admin, mariadb):
    name, old = mariadb.create(PEOPLE), free_port()
    login = {"jdbc-user": name, "jdbc-password": mariadb.PASSWORD, "jdbc-driver": "any"}
    properties = {"jdbc-url": f"jdbc:mysql://127.0.0.1:{old}/{name}", **login}
    catalog = {"name": "db", "type": "relational", "provider": "jdbc-mysql", "properties": properties}
    ok(admin.post("/api/metalakes/default/catalogs", catalog))
    moved = ok(edit(admin, url=f"mysql://{name}@127.0.0.1:{mariadb.port}/{name}"))
    assert (moved["servers"], f":{mariadb.port}/" in moved["url"]) == ([f"localhost:{old}"], True)
    assert [one["properties"] for one in ok(admin.get("/v1/secrets/reveals"))["reveals"]] == [["jdbc-password"]]
    crawl(admin, "db")
    assert output_of(admin, f"mysql://127.0.0.1:{old}", f"{name}.people") == {table_urn(f"db.{name}.people", "mysql")}


def test_the_stored_password_goes_to_no_new_host_without_reveal(admin, mariadb):
    name = mariadb.create(PEOPLE)
    system = register(admin, mariadb.url(name), name="db")
    manager, writer = admin.user("max", ("manage", system)), admin.user("wes", ("write", system), ("reveal", system))
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        url = f"mariadb://{name}@127.0.0.1:{other.getsockname()[1]}/{name}"
        assert [edit(one, url=url).status_code for one in (manager, writer, admin.user("nobody"))] == [403, 403, 404]
        with pytest.raises(BlockingIOError):
            other.accept()
    assert [edit(one, password=mariadb.PASSWORD).status_code for one in (manager, writer)] == [403, 200]


def test_other_names_count_at_once_and_are_the_managers(admin, mariadb):
    name = mariadb.create(PEOPLE)
    system, people = register(admin, mariadb.url(name), name="db"), table_urn(f"db.{name}.people", "mariadb")
    crawl(admin, "db")
    assert output_of(admin, "mysql://replica", f"{name}.people") != {people}
    names = {"servers": ["mysql://me:s3cret@Replica"], "instances": ["eu"]}
    assert edit(admin.user("wes", ("write", system)), add=names).status_code == 403
    assert [edit(admin, add={kind: [" "]}).status_code for kind in names] == [400, 400]
    assert ok(edit(admin, add=names))["servers"] == ["mysql://replica"]
    say(admin, "connector", described(table_urn(f"eu.{name}.people", "mariadb"), "From the recipe"))
    assert admin.found(kind="dataset") == [people]
    left = ok(edit(admin.user("max", ("manage", system), ("reveal", system)), remove={"instances": ["eu"]}))
    assert (left["servers"], left["instances"]) == (["mysql://replica"], [])


def test_removal_ends_the_schedule_forgets_the_password_and_keeps_the_tables(admin, mariadb):
    name = mariadb.create(PEOPLE)
    system = register(admin, mariadb.url(name), name="db")
    crawl(admin, "db")
    ok(admin.post("/v1/databases/schedule", {"system": "db", "seconds": 3600}))
    assert remove(admin.user("wes", ("write", system))).status_code == 403
    said = ok(remove(admin.user("max", ("manage", system))))
    assert said == {"name": "db", "had_connection": True, "had_schedule": True, "tables": 1, "deleted": False}
    assert [admin.site.sql(f"SELECT * FROM {table}") for table in ("secrets", "schedules")] == [[], []]
    assert (admin.post("/v1/crawls", {"system": "db"}).status_code, admin.names(kind="dataset")) == (400, ["people"])

    assert register(admin, mariadb.url(name), name="db") == system
    assert crawl(admin, "db")["counts"]["unchanged"] == 1
    assert ok(remove(admin, delete_tables=True))["deleted"]
    assert (admin.exists(system), admin.names(kind="dataset"), admin.site.sql("SELECT * FROM secrets")) == (
        False,
        [],
        [],
    )
    register(admin, mariadb.url(name), name="db")
    assert ok(remove(admin))["deleted"]


def test_a_confirmed_deletion_takes_only_the_tables_that_were_named(shop, alter):
    alter("CREATE TABLE extra (a)")
    crawl(shop, "shop")
    alter("DROP VIEW spending; DROP TABLE orders; DROP TABLE notes")
    asked = crawl(shop, "shop", "failed")
    assert asked["report"]["missing_tables"] == ["main.notes", "main.orders", "main.spending"]
    alter("DROP TABLE extra; CREATE TABLE notes (body)")
    job = crawl(shop, "shop", confirms=asked["id"])
    assert (job["report"]["missing_tables"], job["counts"]["deleted"]) == (["main.orders", "main.spending"], 2)
    assert [warning.split()[0] for warning in job["warnings"]] == ["main.extra"]
    assert sorted(shop.names(kind="dataset")) == ["Customers", "extra", "notes"]
    assert shop.post("/v1/crawls", {"system": "shop", "confirms": job["id"]}).status_code == 409


def test_a_job_names_the_columns_that_changed_but_only_to_its_sender(admin, alter):
    system = register(admin, alter("CREATE TABLE t (a TEXT, b INT, c INT)"))
    crawl(admin, "shop")
    ok(admin.post("/v1/tags", {"urn": column_urn(shop_urn("t"), "a"), "add": ["pii"]}))
    alter("DROP TABLE t; CREATE TABLE t (z TEXT, b TEXT)")
    job = crawl(admin, "shop")
    assert [tuple(one.values()) for one in job["report"]["column_changes"]] == [
        ("main.t", "a", "renamed", "z", True),
        ("main.t", "c", "dropped", None, False),
        ("main.t", "b", "retyped", "INT to TEXT", False),
    ]
    assert job["report"]["dropped_columns"] == 1
    manager = admin.user("max", ("manage", system), ("read", "pii", "deny"))
    assert ok(manager.get(f"/v1/jobs/{job['id']}"))["report"]["column_changes"] == []


def test_each_caller_has_a_share_of_the_queue_and_they_take_turns(admin, alter, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_JOBS", 6)
    for name in ("one", "two"):
        register(admin, alter(""), name=name)
    ana, bob = (admin.user(name, ("write", METALAKE)) for name in ("ana", "bob"))
    order, go = [], threading.Event()
    monkeypatch.setattr(CrawlTask, "_work", lambda task, _: go.wait(60) and order.append(task._job.actor))
    assert [ana.post("/v1/crawls", {"system": "one"}).status_code for _ in range(4)] == [202, 202, 202, 429]
    assert bob.post("/v1/crawls", {"system": "two"}).status_code == 202
    go.set()
    wait_until(lambda: len(order) == 4)
    assert order == ["ana", "bob", "ana", "ana"]


def test_each_caller_has_a_share_of_the_connection_tests(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CONNECTION_TESTS_AT_ONCE", 4)
    with secured_site(tmp_path / "data") as admin, socket.create_server(("127.0.0.1", 0)) as silent:
        ana, bob = (admin.user(name, ("write", METALAKE)) for name in ("ana", "bob"))

        def test(who, port):
            body, headers = {"url": f"mysql://me@127.0.0.1:{port}/db"}, {"Authorization": f"Bearer {who.token}"}
            return admin.site.http.post("/v1/databases/test", json=body, headers=headers)

        async def crowd():
            held = [asyncio.create_task(test(ana, silent.getsockname()[1])) for _ in range(2)]
            links = [(await asyncio.to_thread(silent.accept))[0] for _ in held]
            statuses = [(await test(who, free_port())).status_code for who in (ana, bob)]
            for link in links:
                link.close()
            await asyncio.gather(*held)
            return [*statuses, (await test(ana, free_port())).status_code]

        assert admin.site.run(crowd()) == [429, 200, 200]


def test_a_new_instance_reaches_schemas_tables_and_partitions(lite, pagila):
    crawl(lite, register(lite, pagila, name="db"))
    ok(edit(lite, add={"instances": ["eu"]}))
    for name in ("customer", "payment_p2022_02"):
        path = f"{pagila.rpartition('/')[2]}.public.{name}"
        assert lite.entity(table_urn(f"eu.{path}"))["urn"] == table_urn(f"db.{path}")
    head = lite.head()
    crawl(lite, "db")
    assert lite.head() == head
