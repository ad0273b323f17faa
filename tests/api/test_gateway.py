import asyncio
import threading

import pytest

from lakemark.api import exchange
from lakemark.model import limits
from lakemark.model.records import Caller
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.in_process import open_site


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8090"}, 200),
        ({"Host": "[::1]:8090"}, 200),
        ({"Host": "localhost:8090", "Origin": "http://localhost:8090"}, 200),
        ({"Host": "catalog.example"}, 403),
        ({"Origin": "https://catalog.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_this_machine_s_names_and_pages_are_answered(lite, headers, status):
    for path in ("/config", "/v1/search"):
        assert lite.request("GET", path, headers=headers).status_code == status


def test_credentials_name_the_caller(lite):
    body = {"writes": [{"urn": dataset("a"), "aspect": "status", "value": {}}]}
    ok(lite.post("/v1/write", body, auth=("ana", "anything")))
    assert {change["actor"] for change in lite.changes()} == {"urn:li:corpuser:ana"}


def test_a_batch_over_the_limit_is_refused(lite):
    response = lite.try_write(*[described(dataset("a"))] * (limits.BATCH_WRITES + 1))
    assert (response.status_code, lite.head()) == (413, 0)


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(server):
    chunk = b" " * 2**20
    for content in (chunk * 33, iter([chunk] * 33)):
        response = server.request("POST", "/aspects?action=ingestProposal", content=content)
        assert response.status_code == 413
        assert f"{limits.BODY_BYTES:,}" in response.json()["message"]


def test_close_is_accepted(server):
    assert server.request("CLOSE", "/").status_code == 200


def test_a_caller_gets_half_of_the_polls_and_the_next_half_of_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_POLLS", 8)

    async def served(*names):
        polls = (site.http.get("/v1/changes?wait=1", auth=(name, "")) for name in names)
        responses = await asyncio.gather(*polls)
        assert all(one.status_code == 429 and "retry-after" in one.headers for one in responses if one.is_error)
        return sum(one.is_success for one in responses)

    async def both():
        first = asyncio.create_task(served(*["ana"] * 8))
        await asyncio.sleep(0.5)
        return await served(*["bo"] * 8), await first

    with open_site(tmp_path) as site:
        assert site.run(both()) == site.run(both()) == (2, 4)


async def body_that_stops(size, arrived, finish):
    yield b" " * size
    arrived.set()
    await finish.wait()
    yield b'{"writes": []}'


async def in_pieces(content):
    for start in range(0, len(content), 10_000):
        yield content[start : start + 10_000]


def test_a_caller_s_large_bodies_are_bounded_together_and_stop_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES_AT_ONCE", 400_000)
    monkeypatch.setattr(exchange, "_STALLED_SECONDS", 60)

    async def statuses():
        arrived, finish = asyncio.Event(), asyncio.Event()
        first = asyncio.create_task(site.http.post("/v1/write", content=body_that_stops(190_000, arrived, finish)))
        await arrived.wait()
        small = b'{"writes": []}'
        large = b" " * 100_000 + small
        others = [
            await site.http.post("/v1/write", content=in_pieces(content), auth=auth)
            for content, auth in ((large, None), (small, None), (large, ("bo", "")))
        ]
        finish.set()
        return [one.status_code for one in (await first, *others)]

    with open_site(tmp_path) as site:
        assert site.run(statuses()) == site.run(statuses()) == [200, 429, 200, 200]


def test_a_trickle_runs_out_of_time_as_silence_does(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.2)

    async def trickle():
        while True:
            yield b" "
            await asyncio.sleep(0.01)

    with open_site(tmp_path) as site:
        assert site.request("POST", "/v1/write", content=trickle()).status_code == 408


@pytest.mark.parametrize("kind", ["read", "write"])
def test_a_caller_s_backlog_waits_behind_its_own_work(lite, kind):
    run, order, go = getattr(lite.services.catalog, kind), [], threading.Event()

    async def crowd():
        def work(name):
            return run(Caller.unlimited(name), lambda _: order.append(name) or (name == "ana" and go.wait(60)))

        tasks = [asyncio.create_task(work(name)) for name in (*["ana"] * 50, "bo")]
        await asyncio.sleep(0)
        go.set()
        await asyncio.gather(*tasks)

    lite.run(crowd())
    assert order.index("bo") <= limits.TURNS_OF_CALLER and len(order) == 51
