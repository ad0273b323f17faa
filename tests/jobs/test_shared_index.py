"""Several processes with one index in OpenSearch."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from lakemark.jobs.followers.index_feed import Feed
from lakemark.model.errors import Unavailable
from lakemark.model.records import Caller
from lakemark.search.clauses import EVERYTHING, Plan
from lakemark.server.services import open_services
from lakemark.server.settings import Settings
from lakemark.server.verification import verify
from tests.jobs.test_indexer import fill, held_up, index_fault
from tests.support.api import ok
from tests.support.build import dataset, described, schema
from tests.support.in_process import open_site
from tests.support.opensearch import OpenSearch, ask, shared_opensearch
from tests.support.server import wait_until


def generations(search):
    return set(ask(search, "GET", "/{}.*/_alias").json())


@pytest.fixture
def shared(new_postgres, opensearch):
    return {"database": new_postgres(), "search": opensearch}


@pytest.fixture
def worker(tmp_path, shared):
    """It indexes, until this stack is closed."""
    with ExitStack() as stack:
        services = stack.enter_context(open_services(Settings(tmp_path / "worker", **shared), False))
        wait_until(lambda: services.catalog.index.is_usable)
        yield stack


@pytest.fixture
def pair(tmp_path, shared, worker):
    """Two servers, of which neither indexes."""
    with open_site(tmp_path / "one", **shared) as one, open_site(tmp_path / "two", **shared) as two:
        yield one, two


def test_a_write_on_one_server_is_in_the_next_search_on_another_before_and_after_a_fail_over(pair, worker):
    for n in range(10):
        assert sum(site.job("search-index").leads for site in pair) == (n > 5)
        if n == 5:
            worker.close()
        pair[n % 2].write(described(dataset(f"t{n}"), "zebra"))
        assert pair[1 - n % 2].search("zebra")["total"] == n + 1
        assert ok(pair[1 - n % 2].get("/v1/index"))["changes"] == 0


def test_any_server_has_the_index_rebuilt_while_searches_go_on(pair, opensearch):
    one, two = pair
    fill(one, 10)
    assert two.search(kind="dataset")["total"] == 10
    before, index = generations(opensearch), two.services.catalog.index
    with ThreadPoolExecutor() as pool:
        rebuilt = pool.submit(lambda: [ok(one.post("/v1/reindex")) for _ in range(3)])
        while not rebuilt.done():
            assert two.search(kind="dataset")["total"] == 10
            assert len(index.current.search(Plan(EVERYTHING), None).ids) == 21
    assert rebuilt.result() == [{"documents": 21}] * 3
    wait_until(lambda: len(generations(opensearch)) == 1)
    assert generations(opensearch) != before


def test_a_rebuild_that_began_before_the_request_does_not_count(pair, opensearch, monkeypatch):
    go = held_up(monkeypatch, "fill")
    first = pair[0].services.catalog.index.request_rebuild(Caller.unlimited("admin"))
    wait_until(lambda: len(generations(opensearch)) == 2)
    begun, second = generations(opensearch), pair[1].services.catalog.index.request_rebuild(Caller.unlimited("admin"))
    wait_until(lambda: any(request.older for request in pair[1].job("index-watcher")._requests))
    go.set()
    assert first.result(60) == second.result(60) == 0
    assert set(ask(opensearch, "GET", "/{}.search/_alias").json()).isdisjoint(begun)


def test_a_failed_rebuild_is_reported_to_who_asked_and_leaves_the_index_in_use(pair, monkeypatch):
    def refuse(*_):
        raise Unavailable("no room")

    fill(pair[0], 3)
    monkeypatch.setattr(Feed, "fill", refuse)
    response = pair[1].post("/v1/reindex")
    assert (response.status_code, response.json()["detail"]) == (503, "the search index was not rebuilt: no room")
    fill(pair[0], 3, "more")
    assert pair[1].search(kind="dataset")["total"] == 6


def test_a_new_leader_drops_what_the_last_one_left_behind(pair, worker, opensearch):
    before = generations(opensearch)
    ok(ask(opensearch, "PUT", "/{}.index.left-behind"))
    worker.close()
    assert wait_until(lambda: generations(opensearch) == before)


def test_a_deleted_index_rebuilds_itself(pair, opensearch):
    fill(pair[0], 5)
    pair[1].search()
    ok(ask(opensearch, "DELETE", "/{}.index.*"))
    fill(pair[0], 5, "more")
    assert pair[1].search(kind="dataset")["total"] == 10
    assert len(generations(opensearch)) == 1


def test_an_index_of_another_log_is_replaced_and_one_with_another_prefix_is_left(tmp_path, opensearch):
    with shared_opensearch() as other, open_site(tmp_path / "other", search=other) as neighbour:
        neighbour.write(described(dataset("theirs")))
        neighbour.search()
        before = generations(other)
        for name in "ab":
            with open_site(tmp_path / name) as site:
                site.write(described(dataset(name)))
            with open_site(tmp_path / name, search=opensearch) as site:
                assert site.names(kind="dataset") == [name]
        assert (neighbour.names(kind="dataset"), generations(other)) == (["theirs"], before)


def test_verify_checks_the_index_as_it_was_while_writes_go_on(tmp_path, opensearch):
    with open_site(tmp_path, search=opensearch) as site:
        site.write(*((dataset(f"t{n}"), "schemaMetadata", schema(*"abcdefgh")) for n in range(60)))
        site.search()
        stop = threading.Event()

        def churn():
            for n in range(10**6):
                if stop.is_set():
                    return
                site.write(described(dataset(f"new{n}")), (dataset(f"t{n % 5}"), "schemaMetadata", schema(f"c{n}")))

        with ThreadPoolExecutor() as pool:
            writing = pool.submit(churn)
            try:
                report = verify(site.settings)
            finally:
                stop.set()
        writing.result()
        assert (report.findings, report.checked["documents"] > 450) == ([], True)
        site.search()
        ((node,),) = site.sql("SELECT id FROM nodes WHERE urn = ?", dataset("t9"))
        ok(ask(opensearch, "DELETE", f"/{{}}.search/_doc/{node}?refresh=true"))
        assert [finding.text for finding in verify(site.settings).findings] == [f"{dataset('t9')} is not indexed"]


def test_a_write_block_shows_in_the_health_of_every_server_until_it_is_lifted(tmp_path, shared, worker, caplog):
    with open_site(tmp_path / "server", lead=False, search_wait=1, **shared) as site:
        wait_until(lambda: site.get("/health").is_success)
        ok(ask(shared["search"], "PUT", "/{}.search/_settings", {"index.blocks.write": True}))
        fill(site, 5)
        assert site.get("/v1/search").status_code == 503
        assert "longer than a search waits" in index_fault(site)
        assert site.get("/health/live").is_success
        wait_until(lambda: any("lift the block" in getattr(record, "cause", "") for record in caplog.records))
        ok(ask(shared["search"], "PUT", "/{}.search/_settings", {"index.blocks.write": False}))
        wait_until(lambda: not index_fault(site))
        assert site.search(kind="dataset")["total"] == 5


@pytest.mark.heavy
def test_a_cluster_that_forbids_expensive_queries_is_named(tmp_path):
    setting = "search.allow_expensive_queries"
    with OpenSearch() as engine, open_site(tmp_path, search=engine.url) as site:
        site.write(described(dataset("orders")))
        assert site.names("orde") == ["orders"]
        ok(ask(engine.url, "PUT", "/_cluster/settings", {"persistent": {setting: False}}))
        response = site.get("/v1/search", q="orde")
        assert (response.status_code, f"{setting}=false" in response.json()["detail"]) == (503, True)
        assert f"{setting}=false" in wait_until(lambda: index_fault(site))
        assert site.names(kind="dataset") == ["orders"]
        ok(ask(engine.url, "PUT", "/_cluster/settings", {"persistent": {setting: None}}))
        wait_until(lambda: not index_fault(site))
        assert site.names("orde") == ["orders"]


@pytest.mark.heavy
def test_an_outage_stops_no_write_and_only_an_index_whose_files_it_took_is_rebuilt(tmp_path):
    def total(site):
        return wait_until(lambda: site.get("/v1/search", kind="dataset").json().get("total"))

    with (
        OpenSearch() as engine,
        open_site(tmp_path / "kept", search=engine.url, search_wait=1) as kept,
        open_site(tmp_path / "lost", search=f"{engine.url}-lost", search_wait=1) as lost,
    ):
        for site in (kept, lost):
            fill(site, 5)
            assert total(site) == 5
        before = generations(engine.url)
        (doomed,) = ask(lost.settings.search, "GET", "/_cat/indices/{}.*?format=json").json()
        engine.kill()
        shutil.rmtree(engine.folder / "data/nodes/0/indices" / doomed["uuid"] / "0")
        for site in (kept, lost):
            assert site.get("/v1/search").status_code == 503
            fill(site, 50, "more")
        wait_until(lambda: "OpenSearch cannot be reached" in kept.get("/v1/search").json()["detail"])
        assert (kept.get("/health").status_code, ok(kept.get("/v1/index"))["changes"] >= 50) == (503, True)
        assert lost.post("/v1/reindex").status_code == 503
        with pytest.raises(Unavailable, match="OpenSearch cannot be reached"):
            verify(kept.settings)
        engine.start()
        assert (total(kept), total(lost), generations(engine.url)) == (55, 55, before)
        assert kept.get("/health").is_success
