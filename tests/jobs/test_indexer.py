import asyncio
import shutil
import threading

import pytest

from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.tasks import task
from lakemark.jobs.tasks.queue import TaskQueue
from lakemark.model.records import Caller
from lakemark.search.documents import Documents
from tests.support.api import ok
from tests.support.build import dataset, described, schema
from tests.support.databases import SHOP, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.server import wait_until
from tests.support.truedat import System


@pytest.fixture
def site(tmp_path, back_ends):
    with open_site(tmp_path, **back_ends) as opened:
        yield opened


def fill(site, count, prefix="t"):
    site.write(*((dataset(f"{prefix}{n}"), "schemaMetadata", schema("id")) for n in range(count)))


def held_up(monkeypatch, method):
    """Makes a method of the feed wait until the event is set."""
    go, original = threading.Event(), getattr(Feed, method)
    monkeypatch.setattr(Feed, method, lambda *args: go.wait(60) and original(*args))
    return go


def index_fault(site, path="/health"):
    response = site.get(path)
    [check] = [check for check in response.json()["checks"] if check["name"] == "searchIndex"]
    reason = check["details"].get("reason", "")
    assert (response.status_code, check["status"]) == ((503, "down") if reason else (200, "up"))
    return reason


def test_a_stalled_indexer_stops_no_write_shows_its_lag_and_catches_up(tmp_path, back_ends, monkeypatch):
    with open_site(tmp_path, search_wait=0.2, **back_ends) as site:
        wait_until(lambda: site.get("/health").is_success)
        go = held_up(monkeypatch, "follow")
        fill(site, 2000)
        response = site.get("/v1/search")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert f"{site.head():,} changes" in response.json()["detail"]
        assert f'lakemark_follower_lag_changes{{follower="search-index"}} {site.head()}.0' in site.get("/metrics").text
        for path in ("/health", "/health/ready", "/api/health"):
            assert "longer than a search waits" in index_fault(site, path)
        assert site.get("/health/live").is_success
        go.set()
        wait_until(lambda: ok(site.get("/v1/index"))["changes"] == 0)
        assert index_fault(site) == ""
        stored = site.action("entities", "listUrns", entity="dataset")["total"]
        assert site.search(kind="dataset")["total"] == stored == 2000


def test_a_load_goes_to_another_server_when_the_index_of_its_leader_stalls(tmp_path, new_postgres, monkeypatch):
    monkeypatch.setattr(task, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(TaskQueue, "patience_seconds", 0)
    database = new_postgres()
    with open_site(tmp_path / "stalled", database=database) as stalled:
        wait_until(lambda: stalled.job("loader").leads and stalled.get("/health").is_success)
        stalled.job("search-index").stopping.set()
        with open_site(tmp_path / "sound", database=database) as sound:
            assert System(stalled, "shop").load().keys() == {"added"}
            assert sound.job("loader").leads


def test_a_crawl_that_outwaits_a_stalled_index_is_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(task, "STALL_SECONDS", 0.1)
    with open_site(tmp_path / "data", crawl_folders=(tmp_path,)) as site:
        system = register(site, sqlite_file(tmp_path / "shop.db", SHOP))
        site.search()
        go = held_up(monkeypatch, "follow")
        job = ok(site.post("/v1/crawls", {"system": system}))
        wait_until(lambda: site.job("crawler").failures > 1)
        assert ok(site.get(f"/v1/jobs/{job['id']}"))["status"] == "running"
        go.set()
        job = ok(site.get(f"/v1/jobs/{job['id']}", wait=60))
        assert (job["status"], job["counts"]["added"], job["report"]["tables"]) == ("succeeded", 4, 3)


def test_searches_see_new_writes_while_the_index_is_rebuilt(site, monkeypatch):
    fill(site, 10)
    assert site.search(kind="dataset")["total"] == 10
    go = held_up(monkeypatch, "fill")
    rebuilt = site.services.catalog.index.request_rebuild(Caller.unlimited("admin"))
    fill(site, 5, "new")
    assert (site.search(kind="dataset")["total"], rebuilt.done()) == (15, False)
    go.set()
    assert rebuilt.result(60) == 31
    assert site.search(kind="dataset")["total"] == 15


def lose(folder):
    shutil.rmtree(folder)


def scramble(pattern):
    def damage(folder):
        for path in folder.glob(pattern):
            path.write_bytes(b"\xff" * 40)

    return damage


@pytest.mark.parametrize("damage", [lose, *map(scramble, ("published", "*/meta.json", "*/*.term", "*/position.json"))])
def test_a_lost_or_damaged_index_rebuilds_itself(tmp_path, damage):
    with open_site(tmp_path) as site:
        fill(site, 10)
        before = site.search("id")
    damage(tmp_path / "index")
    with open_site(tmp_path) as site:
        assert site.search("id") == before


def test_an_index_of_another_catalog_is_not_trusted(tmp_path):
    for name in "ab":
        with open_site(tmp_path / name) as site:
            site.write(described(dataset(f"only_{name}")))
            site.search()
    shutil.rmtree(tmp_path / "b" / "index")
    shutil.copytree(tmp_path / "a" / "index", tmp_path / "b" / "index")
    with open_site(tmp_path / "b") as site:
        assert (site.names('"only a"'), site.names('"only b"')) == ([], ["only_b"])


def test_each_of_many_concurrent_writers_finds_its_own_write(site):
    async def write_and_find(n):
        await site.http.post("/v1/write", json={"writes": [{"urn": dataset(f"t{n}"), "aspect": "status", "value": {}}]})
        return (await site.http.get("/v1/search", params={"q": f'"t{n}"'})).json()["total"]

    async def together():
        return await asyncio.gather(*map(write_and_find, range(40)))

    assert site.run(together()) == [1] * 40


def unwritable(document):
    document.numbers["created"] = float("nan")


def unreadable(document):
    raise KeyError("tags")


@pytest.mark.parametrize("fault", [unwritable, unreadable])
def test_an_entity_that_cannot_be_indexed_whole_is_found_by_name_and_stalls_nothing(lite, monkeypatch, fault):
    add_aspects = Documents._add_aspects

    def add_badly(self, document, aspects):
        add_aspects(self, document, aspects)
        if aspects and document.urn == dataset("odd"):
            fault(document)

    monkeypatch.setattr(Documents, "_add_aspects", add_badly)
    lite.write((dataset("odd"), "schemaMetadata", schema("id")), described(dataset("plain"), "ordinary"))
    assert [lite.names(word, kind="dataset") for word in ("odd", "ordinary")] == [["odd"], ["plain"]]
    assert lite.names(kind="schemaField") == ["id"]
