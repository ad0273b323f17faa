"""Two servers on one PostgreSQL database, each with an embedded index of its own."""

import asyncio
import base64
import io
import logging
import random
import threading
from contextlib import ExitStack

import pytest

from lakemark.catalog.ingestion.upload_spool import CHUNK_BYTES
from lakemark.server import backups
from lakemark.server.settings import Settings
from lakemark.store import uploads
from lakemark.store.leadership import PROCESS
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.cluster import cut_lock_connections
from tests.support.databases import SHOP, crawl, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server, wait_until
from tests.support.truedat import STRUCTURES, System

KEY = base64.b64encode(bytes(32)).decode()
HOOK = {"name": "hook", "url": "http://127.0.0.1:9/"}


@pytest.fixture
def join(tmp_path, new_postgres):
    """Adds a server. The first one leads every job."""
    database, sites = new_postgres(), []
    with ExitStack() as stack:

        def add(**options):
            site = stack.enter_context(open_site(tmp_path / f"data{len(sites)}", database=database, **options))
            sites.append(site)
            wait_until(lambda: all(job.leads for job in sites[0].services.jobs if job.exclusive))
            return site

        yield add


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_write_is_in_the_other_servers_next_search_and_a_scroll_goes_on_there(join):
    one, two = join(), join()
    one.write(described(dataset("early"), "zebra"))
    assert two.names("zebra") == ["early"]
    system = System(one)
    system.load()
    first = ok(two.post("/api/data_structures/search", {"size": 4, "scroll": "1m"}))
    expected = [row["id"] for row in system.search()]
    system.load(STRUCTURES + "db/late;late;Table;g;\n")
    rest = ok(one.post("/api/data_structures/search", {"scroll_id": first["scroll_id"], "scroll": "1m"}))
    assert sorted(row["id"] for row in first["data"] + rest["data"]) == sorted(expected)


def test_a_long_poll_wakes_for_another_servers_write(join):
    one, two = join(), join()

    async def poll_across_a_write():
        poll = asyncio.create_task(two.http.get("/v1/changes", params={"after": head, "wait": 60}))
        await asyncio.to_thread(wait_until, lambda: two.services.catalog.changelog._polls._used)
        await asyncio.to_thread(one.write, described(dataset("news")))
        return await poll

    head = one.head()
    assert dataset("news") in [change["urn"] for change in ok(two.run(poll_across_a_write()))["changes"]]


def test_the_leader_runs_what_another_server_took_and_keeps_nothing_of_it(join, tmp_path):
    options = {"secret_key": KEY, "crawl_folders": (tmp_path,)}
    one, two = join(**options), join(**options)
    assert System(two).load() == {"added": 7}
    register(two, sqlite_file(tmp_path / "shop.db", SHOP))
    crawl(two, "shop")
    other = sqlite_file(tmp_path / "next.db", SHOP + "DROP TABLE notes")
    assert crawl(two, "shop", dry_run=True, url=other)["counts"]["deleted"] == 1
    assert not two.job("loader").leads
    assert one.sql("SELECT token FROM upload_chunks") + one.sql("SELECT name FROM secrets") == []
    assert f'lakemark_job_leader{{job="loader",process="{PROCESS}"}} 1.0' in two.get("/metrics").text


def test_jobs_outlive_the_server_that_took_them(tmp_path, new_postgres):
    database, tables = new_postgres(), 200
    structures = "external_id;name;type;group\n" + "".join(f"t{n};t{n};Table;g\n" for n in range(tables))
    fields = "external_id;field_name;type\n" + "".join(f"t{n};c{c};text\n" for n in range(tables) for c in range(19))
    with Server(tmp_path / "one", database=database) as one, Server(tmp_path / "two", database=database) as two:
        system = System(one)
        first = system.upload(structures=structures, fields=fields)
        second = system.upload(structures=structures.replace("t0;t0", "t0;zero"), fields=fields)
        wait_until(lambda: ok(one.get(first.headers["location"]))["progress"])
        one.kill()
        system.site = two
        counts = [system.ended(response)["counts"] for response in (first, second)]
        assert [(found["added"], found["changed"]) for found in counts] == [(20 * tables, 0), (0, 1)]
        assert two.search(kind="dataset,schemaField")["total"] == 20 * tables


def test_a_deposed_loader_cannot_touch_the_job_that_its_successor_has_ended(join):
    one, reached, resume = join(), threading.Event(), threading.Event()
    join()
    loader = one.job("loader")
    write = loader.write

    def stall_before_ending(work):
        """As a leader that is paused would."""
        loader.write = write
        reached.set()
        resume.wait()
        return write(work)

    loader.write = stall_before_ending
    system = System(one)
    response = system.upload(structures=STRUCTURES)
    try:
        wait_until(reached.is_set)
        cut_lock_connections(one.settings.database)
        ended = system.ended(response)
    finally:
        resume.set()
    wait_until(lambda: loader.failures)
    assert (ended["status"], ended["counts"]["added"]) == ("succeeded", 4)
    assert system.ended(response) == ended


def test_an_upload_comes_back_whole_and_is_swept_unless_a_job_needs_it(site, tmp_path):
    store, spool = site.services.store, site.services.catalog.jobs.spool
    site.job("loader").stop()
    System(site).upload(structures=STRUCTURES)
    files = {"big": random.Random(1).randbytes(2 * CHUNK_BYTES + 1), "empty": b""}
    assert spool.keep("orphan", {name: io.BytesIO(content) for name, content in files.items()}, None) == 4
    list(spool.fetch("orphan", tmp_path))
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    assert [store.submit(lambda db, t=t: uploads.sweep(db, t)).result() for t in (0, 2**62)] == [0, 1]
    assert site.sql("SELECT file FROM upload_chunks") == [("structures",)]


def test_a_waiting_load_comes_along_in_an_export(site, tmp_path):
    site.job("loader").stop()
    place = System(site).upload(structures=STRUCTURES).headers["location"]
    backups.export(site.settings, tmp_path / "all.jsonl")
    backups.import_(Settings(tmp_path / "new"), tmp_path / "all.jsonl")
    with open_site(tmp_path / "new") as copy:
        job = ok(copy.get(place, wait=60))
    assert (job["status"], job["counts"]["added"]) == ("succeeded", 4)


def test_revocations_new_passwords_and_throttling_hold_on_every_server(join):
    one, two = (join(auth=True, admin_token=ADMIN_TOKEN) for _ in range(2))
    admin, password = bearer(ADMIN_TOKEN), "a-long-enough-password"
    ok(one.post("/v1/users", {"name": "ana", "password": password, "admin": True}, headers=admin))
    token = ok(one.post("/v1/tokens", {"account": "ana"}, headers=admin))
    ok(two.request("GET", "/v1/users", headers=bearer(token["token"])))
    ok(one.request("DELETE", f"/v1/tokens/{token['id']}", headers=admin))
    assert two.request("GET", "/v1/users", headers=bearer(token["token"])).status_code == 401

    ok(two.request("GET", "/v1/users", auth=("ana", password)))
    ok(one.request("PATCH", "/v1/users/ana", json={"password": password + "2"}, headers=admin))
    tries = [site.request("GET", "/v1/users", auth=("ana", password)).status_code for site in (two, one) * 3]
    assert tries == [401] * 5 + [429]


def test_a_server_with_another_admin_token_says_that_it_replaces_the_first(join, caplog):
    one = join(auth=True, admin_token=ADMIN_TOKEN)
    join(auth=True, admin_token=ADMIN_TOKEN)
    assert "LAKEMARK_ADMIN_TOKEN" not in caplog.text
    join(auth=True, admin_token=ADMIN_TOKEN + "2")
    assert "replaces it on every server" in caplog.text
    assert one.request("GET", "/v1/users", headers=bearer(ADMIN_TOKEN)).status_code == 401


def test_a_server_that_lacks_the_key_says_so_and_seals_nothing(join, caplog):
    one, two = (join(webhook_allow=("127.0.0.1",)) for _ in range(2))
    for site in (one, two):
        site.job("webhooks").stop()
    ok(one.post("/v1/webhooks", HOOK))
    wait_until(lambda: "lakemark_key_missing 1.0" in two.get("/metrics").text)
    assert any("the same keys" in record.message for record in caplog.records if record.levelno == logging.ERROR)
    assert two.post("/v1/webhooks", {**HOOK, "name": "second"}).status_code == 503
    (two.settings.data / "secret.key").write_text((one.settings.data / "secret.key").read_text())
    wait_until(lambda: "lakemark_key_missing 0.0" in two.get("/metrics").text)
