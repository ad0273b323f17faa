import logging
import random

import pytest

from tests.support import databases
from tests.support.api import ok
from tests.support.classifying import classify, suggested
from tests.support.databases import crawl, register
from tests.support.server import wait_until

SECRET = "kestrel"


def script(table, quote='"'):
    rng = random.Random(1)
    rows = (f"('{SECRET}{n}@example.org', 4{rng.randrange(10**15):015}, 'B-{n:06}')" for n in range(50))
    name = f"{quote}{table}{quote}"
    return f"CREATE TABLE {name} (c7 text, order_number bigint, c9 text); INSERT INTO {name} VALUES {', '.join(rows)};"


def configure(site, system, **settings):
    return ok(site.post("/v1/classify/settings", {"system": system, **settings}))


def kinds(site):
    return {name: one["kind"] for name, one in suggested(site).items()}


def test_values_are_read_only_if_the_source_opts_in_and_are_kept_nowhere(crawler, alter, caplog):
    caplog.set_level(logging.DEBUG)
    system = register(crawler, alter(script("t")))
    crawl(crawler, system)
    ok(crawler.post("/v1/classify/kinds", {"name": "badge", "tag": "ids", "values": r"B-\d{6}"}))
    classify(crawler)
    assert kinds(crawler) == {}
    configure(crawler, system, sample=True, on_crawl=True)
    crawl(crawler, system)
    assert wait_until(lambda: kinds(crawler)) == {"t.c7": "email", "t.c9": "badge"}
    configure(crawler, system, sample=False)
    classify(crawler)
    assert len(kinds(crawler)) == 2
    stored = b"".join(path.read_bytes() for path in crawler.settings.data.glob("catalog.db*") if path.is_file())
    assert SECRET.encode() not in stored + caplog.text.encode()


def test_a_source_that_cannot_be_read_is_still_judged_by_its_schema(crawler, alter, sources):
    system = register(crawler, alter("CREATE TABLE users (email text)"))
    crawl(crawler, system)
    configure(crawler, system, sample=True)
    (sources / "shop.db").unlink()
    assert "were sampled" in classify(crawler)["warnings"][0]
    assert kinds(crawler) == {"users.email": "email"}
    assert crawler.post("/v1/classify/settings", {"system": system, "region": "Mars"}).status_code == 400


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["postgres", "mariadb", "duckdb"])
def test_each_database_is_sampled_whatever_its_tables_are_called(crawler, sources, engine, request):
    name = "a%s; b"
    if engine == "postgres":
        (sources / "t.sql").write_text(script(name))
        url = databases.load_script(request.getfixturevalue("new_postgres")(), sources / "t.sql")
    elif engine == "mariadb":
        server = request.getfixturevalue("mariadb")
        url = server.url(server.create(script(name, "`")))
    else:
        import duckdb

        with duckdb.connect(sources / "t.duckdb") as connection:
            connection.execute(script(name))
        url = f"duckdb:///{sources}/t.duckdb"
    system = register(crawler, url, name="db")
    crawl(crawler, system)
    configure(crawler, system, sample=True)
    assert classify(crawler)["warnings"] == []
    assert kinds(crawler) == {f"{name}.c7": "email"}
