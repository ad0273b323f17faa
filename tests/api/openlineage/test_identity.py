"""Events about the tables of a real PostgreSQL database, before and after it is crawled."""

from urllib.parse import urlsplit

import pytest

from tests.support.api import ok
from tests.support.build import column, dataset
from tests.support.openlineage import (
    changed,
    column_names,
    event,
    job_urn,
    neighbours,
    repeat,
    send,
    source,
    table,
    tag_names,
    urn,
)
from tests.support.secured import METALAKE, secured_site
from tests.support.server import wait_until


class Shop:
    def __init__(self, url):
        self.url, parts = url, urlsplit(url)
        self.name, self.namespace = parts.path[1:], f"postgres://{parts.hostname}:{parts.port or 5432}"
        self.run('CREATE TABLE people (id integer PRIMARY KEY, email text); CREATE TABLE "People" (other text)')

    def run(self, sql):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as db:
            db.execute(sql)

    def crawl(self, site):
        ok(site.post("/v1/databases", {"url": self.url, "name": "shop"}))
        path = f"/v1/jobs/{ok(site.post('/v1/crawls', {'system': 'shop'}))['id']}"
        wait_until(lambda: ok(site.get(path))["status"] not in ("queued", "running"))
        assert ok(site.get(path))["status"] == "succeeded", site.get(path).text

    def urn(self, name):
        return dataset(f"shop.{self.name}.public.{name}", "postgres")

    def export(self, name="PUBLIC.PEOPLE", minute=1):
        read = {"name": f"{self.name}.{name}", "namespace": self.namespace}
        output = table("out", "mail", derived={"mail": [read | source(**read, field="EMAIL")]})
        return event(
            minute, f"r{minute}", inputs=[table(read["name"], "EMAIL", namespace=self.namespace)], outputs=[output]
        )


@pytest.fixture
def shop(new_postgres):
    return Shop(new_postgres())


def assert_met(site, shop):
    people = shop.urn("people")
    assert neighbours(site, job_urn()) == {people}
    assert neighbours(site, column(urn("out"), "mail")) == {column(people, "email")}
    assert column_names(site, people) == ["id", "email"]
    assert set(site.found("people", kind="dataset")) == {people, shop.urn("People")}
    head = site.head()
    send(site, shop.export())
    shop.crawl(site)
    assert site.head() == head


def test_an_event_meets_a_crawled_table_and_leaves_its_schema(lite, shop):
    shop.crawl(lite)
    send(lite, shop.export())
    assert_met(lite, shop)
    send(lite, event(2, "r2", outputs=[table(f"{shop.name}.public.People", "poor", namespace=shop.namespace)]))
    assert neighbours(lite, job_urn(), "downstream") == {shop.urn("People")}
    assert column_names(lite, shop.urn("People")) == ["other"]


def test_a_crawl_takes_over_what_earlier_events_and_people_said(site, shop):
    send(site, shop.export())
    (stand_in,) = neighbours(site, job_urn())
    ok(site.post("/v1/tags", {"urn": column(stand_in, "EMAIL"), "add": ["PII"], "propagate": True}))
    ok(site.post("/v1/tags", {"urn": stand_in, "add": ["Gold"]}))
    shop.crawl(site)
    assert_met(site, shop)
    assert site.entity(stand_in)["urn"] == shop.urn("people")
    assert [tag["name"] for tag in ok(site.get("/v1/tags", urn=shop.urn("people")))["tags"]] == ["Gold"]
    (flowed,) = ok(site.get("/v1/tags", urn=column(urn("out"), "mail")))["tags"]
    assert (flowed["name"], column(shop.urn("people"), "email") in flowed["via"]) == ("PII", True)


def test_a_crawl_with_a_writer_s_rights_merges_too(tmp_path, shop):
    with secured_site(tmp_path) as admin:
        ana = admin.user("ana", ("write", METALAKE))
        send(ana, shop.export())
        shop.crawl(ana)
        assert neighbours(ana, job_urn()) == {shop.urn("people")}


@pytest.mark.parametrize("spelling", ["public.fresh", "public.FRESH"])
def test_a_table_made_since_the_last_crawl_is_met_by_the_next(lite, shop, spelling):
    shop.crawl(lite)
    shop.run("CREATE TABLE fresh (id integer, email text)")
    send(lite, shop.export(spelling))
    shop.crawl(lite)
    assert lite.found("fresh", kind="dataset") == [shop.urn("fresh")]
    assert neighbours(lite, column(urn("out"), "mail")) == {column(shop.urn("fresh"), "email")}


def test_another_host_port_or_database_is_another_table(lite, shop):
    shop.crawl(lite)
    name = f"{shop.name}.public.people"
    elsewhere = [
        (name, "postgres://other.example"),
        (name, "postgres://localhost:1"),
        ("b.public.people", shop.namespace),
    ]
    send(lite, event(1, inputs=[table(name, namespace=namespace) for name, namespace in elsewhere]))
    shop.crawl(lite)
    assert len(neighbours(lite, job_urn()) - {shop.urn("people")}) == 3


def test_a_crawled_table_is_renamed_by_an_event_and_then_by_the_crawl(lite, shop):
    shop.crawl(lite)
    people, old, new = shop.urn("people"), *(f"{shop.name}.public.{name}" for name in ("people", "folk"))
    ok(lite.post("/v1/tags", {"urn": column(people, "email"), "add": ["PII"], "propagate": True}))
    shop.run("ALTER TABLE people RENAME TO folk")
    renamed = table(new, namespace=shop.namespace, **changed("RENAME", old, shop.namespace))
    events = [event(1, "r0", state, outputs=[renamed], job="ddl") for state in ("START", "COMPLETE")]
    send(lite, *events, shop.export("public.folk", 2))
    assert tag_names(lite, column(urn("out"), "mail")) == ["PII"]
    shop.crawl(lite)
    assert lite.found("folk", kind="dataset") == [people]
    assert tag_names(lite, column(urn("out"), "mail")) == ["PII"]
    repeat(lite, *events, shop.export("public.folk", 2))
    send(lite, event(3, "r3", outputs=[table(new, namespace=shop.namespace, **changed("DROP"))], job="ddl"))
    assert lite.found("folk", kind="dataset") == [people]


@pytest.mark.parametrize(("entry", "namespace"), [("Pool", "postgres://pool:5432"), ("our shop", "our shop")])
def test_a_system_s_other_names_lead_events_to_its_crawled_tables(lite, shop, entry, namespace):
    shop.crawl(lite)
    lite.write((dataset_system(lite, shop.urn("people")), "otherNames", {"servers": [entry]}))
    shop.run("CREATE TABLE fresh (id integer)")
    names = ("people", "fresh")
    send(lite, event(1, inputs=[table(f"{shop.name}.public.{name}", namespace=namespace) for name in names]))
    shop.crawl(lite)
    assert neighbours(lite, job_urn()) == set(map(shop.urn, names))


def dataset_system(site, table_urn):
    return site.aspect(table_urn, "dataPlatformInstance")["instance"]
