"""One caller misbehaves, over real sockets and against a server whose memory is capped. Another must not notice."""

import http.client
import json
import re
import resource
import select
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import pytest

from lakemark.model import limits
from tests.support.api import encoded, ok
from tests.support.build import dataset, described, field, schema
from tests.support.secured import ADMIN_TOKEN, METALAKE, Admin
from tests.support.server import Server, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")]
MB = 1024 * 1024
CAP = 1536 * MB


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    with Server(tmp_path_factory.mktemp("overload"), token=ADMIN_TOKEN) as started:
        resource.prlimit(started.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
        yield started


@pytest.fixture(scope="module")
def admin(server):
    return Admin(server, ADMIN_TOKEN)


@pytest.fixture(scope="module")
def greedy(admin):
    return admin.user("greedy", ("read", METALAKE), ("write", METALAKE))


@pytest.fixture(scope="module")
def calm(admin):
    admin.write(*(described(dataset(f"calm_{n}")) for n in range(110)))
    return admin.user("calm", ("read", METALAKE), ("write", METALAKE))


@pytest.fixture(autouse=True)
def ordinary_work(server, calm):
    """Goes on throughout each test, which can also call it at the worst moment."""
    rounds, done = count(), threading.Event()

    def once():
        assert server.request("GET", "/health/live").status_code == 200
        calm.write(described(dataset("diary"), f"{next(rounds)} " + "x" * 100_000))
        assert calm.exists(dataset("diary"))
        assert len(calm.found("calm", limit=101)) == 110

    def repeat():
        while not done.wait(0.2):
            once()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        yield once
        done.set()
        repeating.result()
    once()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def begin(server):
    """Sends the head of a request and some of its body, and leaves the connection open."""
    with ExitStack() as stack:

        def send(route, length=0, sent=b"", caller=None):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
            login = f"Authorization: Bearer {caller.token}\r\n" if caller else ""
            head = f"{route} HTTP/1.1\r\nHost: localhost\r\n{login}Content-Length: {length}\r\n\r\n"
            connection.sendall(head.encode() + sent)
            return connection

        yield send


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def answered(connections):
    poll = select.poll()
    for one in connections:
        poll.register(one, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [one for one in connections if one.fileno() in ready]


@contextmanager
def growing_less_than(server, most):
    folder = Path(f"/proc/{server.process.pid}")

    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[1]) * 1024

    (folder / "clear_refs").write_text("5")
    before = peak()
    yield
    assert peak() - before < most


def test_strangers_cannot_send_large_bodies(begin, ordinary_work):
    almost = b" " * (limits.BODY_BYTES - 1)
    stalled = [begin("POST /api/sessions", limits.BODY_BYTES, almost) for _ in range(8)]
    ordinary_work()
    assert {status_of(one) for one in stalled} == {413}


def test_stalled_strangers_give_way_and_then_time_out(server, admin, begin, ordinary_work):
    admin.user("ana", password="a long enough password")
    stalled = [begin("POST /api/sessions", 10, b"{") for _ in range(2001)]
    wait_until(lambda: len(answered(stalled)) >= 2001 - limits.STRANGER_REQUESTS_AT_ONCE)
    ordinary_work()
    ok(server.post("/api/sessions", {"user": {"user_name": "ana", "password": "a long enough password"}}))
    assert {status_of(one) for one in stalled} == {408}


def test_a_caller_s_stalled_bodies_stay_within_its_share(server, greedy, begin, ordinary_work):
    almost = b" " * (limits.BODY_BYTES - 1)
    with growing_less_than(server, 400 * MB):
        stalled = [begin("POST /v1/write", limits.BODY_BYTES, almost, greedy) for _ in range(24)]
        ordinary_work()
        wait_until(lambda: len(answered(stalled)) >= 19, 20)
    assert {status_of(one) for one in answered(stalled)} <= {408, 429}


def test_a_caller_s_stalled_requests_stay_within_its_share(greedy, begin, ordinary_work):
    stalled = [begin("POST /v1/write", 10, b"{", greedy) for _ in range(limits.REQUESTS_AT_ONCE // 2 + 100)]
    wait_until(lambda: len(answered(stalled)) >= 100)
    ordinary_work()
    assert {status_of(one) for one in answered(stalled)} == {408}


@pytest.mark.parametrize(("token", "status"), [(ADMIN_TOKEN, 413), ("wrong", 401)])
def test_a_client_that_sends_all_before_it_reads_can_read_the_refusal(server, token, status):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/v1/write", b" " * (100 * MB), {"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    assert response.status == json.load(response)["status"] == status
    connection.close()


@pytest.fixture(scope="module")
def huge(admin):
    admin.write((dataset("huge"), "datasetProperties", {"externalUrl": "x" * 16_000_000}))
    return dataset("huge")


def test_graphql_counts_bytes(server, greedy, huge):
    def ask(selection):
        return ok(greedy.post("/api/graphql", {"query": f'{{ dataset(urn: "{huge}") {{ {selection} }} }}'}))

    assert len(ask("properties { externalUrl }")["data"]["dataset"]["properties"]["externalUrl"]) == 16_000_000
    with growing_less_than(server, 200 * MB):
        reply = ask("properties { " + " ".join(f"a{n}: externalUrl" for n in range(300)) + " }")
    assert [error["extensions"]["code"] for error in reply["errors"]] == [413]


def test_graphql_counts_the_bytes_of_aliases(greedy):
    urns = json.dumps([dataset("calm_0")] * 1000)
    reply = ok(greedy.post("/api/graphql", {"query": f"{{ entities(urns: {urns}) {{ {'a' * 100_000}: urn }} }}"}))
    assert [error["extensions"]["code"] for error in reply["errors"]] == [413]


def test_replies_that_are_not_read_are_given_up(server, greedy, huge, begin):
    with growing_less_than(server, 800 * MB):
        for _ in range(80):
            assert status_of(begin(f"GET /v1/entity?urn={encoded(huge)}", caller=greedy)) == 200


def test_a_reader_s_cursors_push_out_only_its_own(greedy, calm):
    kept = calm.search("calm", limit=101)["cursor"]
    cursors = [greedy.search("calm", limit=101)["cursor"] for _ in range(limits.OPEN_SCROLLS // 2 + 10)]
    assert len(calm.search("calm", limit=101, cursor=kept)["hits"]) == 9
    assert len(greedy.search("calm", limit=101, cursor=cursors[-1])["hits"]) == 9
    assert greedy.get("/v1/search", q="calm", cursor=cursors[0]).status_code == 410


def test_a_long_history_of_a_large_schema_is_read_in_pages(server, admin, greedy):
    urn, versions, start = dataset("wide"), 150, admin.head()
    raw = {"com.linkedin.schema.OtherSchema": {"rawSchema": "x" * 1_700_000}}
    for n in range(versions):
        admin.write((urn, "schemaMetadata", {**schema(field("id", description=f"take {n}")), "platformSchema": raw}))
    timeline = f"/openapi/v2/timeline/v1/{encoded(urn)}"
    with growing_less_than(server, 250 * MB):
        assert greedy.get("/").status_code == 200
        assert len(ok(greedy.get(timeline))) == versions
        assert greedy.get(timeline, raw="true").status_code == 413
        pages = [ok(greedy.get("/v1/history", urn=urn, limit=1000))]
        while cursor := pages[-1]["cursor"]:
            pages.append(ok(greedy.get("/v1/history", urn=urn, limit=1000, cursor=cursor)))
            assert (pages[-1]["cursor"] or 0) < cursor
        assert sum(len(page["steps"]) for page in pages) == versions
        assert len(greedy.get("/v1/changes", after=start, limit=10_000).content) < 2 * limits.LOG_PAGE_BYTES


def test_a_deep_nest_is_refused(greedy):
    nest = [(f"urn:li:container:c{n}", "container", {"container": f"urn:li:container:c{n + 1}"}) for n in range(3000)]
    response = greedy.try_write(*nest)
    assert response.status_code == 400 and f"{limits.TREE_DEPTH} levels deep" in response.text
    assert not greedy.exists("urn:li:container:c0")
