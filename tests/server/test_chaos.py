"""Two servers and two workers take writes and loads, while each part of the cluster is killed in turn."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import httpx
import pytest

from lakemark.model.errors import SetupError
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.cluster import Postgres, Worker
from tests.support.databases import postgres_rows
from tests.support.in_process import open_site
from tests.support.opensearch import OpenSearch
from tests.support.server import Server, wait_until
from tests.support.truedat import System

TABLES, COLUMNS = 110, 19


class Writers:
    """Two clients of each server. A write that is refused or cut off may or may not be stored."""

    def __init__(self, servers):
        self._servers, self._numbers, self._stopping = servers, count(), threading.Event()
        self.acknowledged = {server: [] for server in servers}

    def __enter__(self):
        self._pool = ThreadPoolExecutor(4)
        self._clients = [self._pool.submit(self._keep_writing, server) for server in self._servers * 2]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for client in self._clients:
            client.result()
        self._pool.shutdown()

    def _keep_writing(self, server):
        while not self._stopping.wait(0.2):
            name = f"w{next(self._numbers)}"
            with suppress(httpx.TransportError):
                response = server.try_write(described(dataset(name), f"written {name}"))
                assert response.status_code in (200, 503), response.text
                if response.is_success:
                    self.acknowledged[server].append(name)

    def see_progress(self, *servers):
        for server in servers:
            wanted = len(self.acknowledged[server]) + 5
            wait_until(lambda server=server, wanted=wanted: len(self.acknowledged[server]) >= wanted)


def leader_of(job, server):
    """Its process id."""
    found = re.search(rf'lakemark_job_leader{{job="{job}",process=".*:(\d+)"}} 1', server.get("/metrics").text)
    return found and int(found[1])


def begin_load(server, name):
    """Gives the job's address once some of it is stored."""
    structures = "external_id;name;type;group\n" + "".join(f"{name}{n};t{n};Table;g\n" for n in range(TABLES))
    fields = "".join(f"{name}{n};c{c};text\n" for n in range(TABLES) for c in range(COLUMNS))
    response = System(server, name).upload(structures=structures, fields="external_id;field_name;type\n" + fields)
    assert response.status_code == 202, response.text
    wait_until(lambda: ok(server.get(response.headers["location"]))["progress"])
    return response.headers["location"]


def assert_each_finds_the_others_write(servers, word):
    for server in servers:
        wait_until(lambda server=server: server.get("/health").is_success and server.get("/v1/search").is_success, 120)
    for number, (writer, reader) in enumerate((servers, servers[::-1])):
        writer.write(described(dataset(f"probe-{word}{number}"), word))
        assert reader.search(word, kind="dataset")["total"] == number + 1


@pytest.mark.heavy
def test_nothing_acknowledged_is_lost_though_every_part_is_killed(tmp_path):
    with ExitStack() as stack:
        engine, postgres = stack.enter_context(OpenSearch()), stack.enter_context(Postgres())
        shared = ("--database", postgres.url, "--search", engine.url)
        workers = [stack.enter_context(Worker(tmp_path / f"worker{n}", *shared)) for n in range(2)]
        flags = (*shared, "--no-lead", "--search-wait", "60")
        one, two = servers = [stack.enter_context(Server(tmp_path / f"server{n}", *flags)) for n in range(2)]
        with Writers(servers) as writers:
            writers.see_progress(one, two)
            loads = [begin_load(one, "crm")]
            one.kill()
            writers.see_progress(two)
            one.start()
            assert_each_finds_the_others_write(servers, "aardvark")

            loads.append(begin_load(two, "erp"))
            leading = {leader_of(job, one) for job in ("search-index", "loader")}
            assert leading <= {worker.process.pid for worker in workers}
            # The two jobs may have different leaders.
            for worker in [worker for worker in workers if worker.process.pid in leading]:
                [other] = set(workers) - {worker}
                worker.kill()
                for job in ("search-index", "loader"):
                    wait_until(lambda job=job, other=other: leader_of(job, one) == other.process.pid)
                worker.start()
                wait_until(worker.is_working)
            assert_each_finds_the_others_write(servers, "buffalo")

            loads.append(begin_load(one, "pos"))
            postgres.kill()
            assert [server.get("/health").status_code for server in servers] == [503, 503]
            postgres.start()
            writers.see_progress(one, two)
            assert_each_finds_the_others_write(servers, "cheetah")

            engine.kill()
            loads.append(begin_load(two, "web"))
            writers.see_progress(one, two)
            assert one.get("/v1/search").status_code == 503
            assert ok(one.get(loads[-1], wait=2))["status"] == "running"
            engine.start()
            assert_each_finds_the_others_write(servers, "dolphin")

        for job in (ok(two.get(load, wait=60)) for load in loads):
            assert (job["status"], job["counts"]["added"]) == ("succeeded", TABLES * (COLUMNS + 1)), job
        changes = one.changes()
        assert [change["revision"] for change in changes] == list(range(1, two.head() + 1))
        expected = {dataset(name): f"written {name}" for names in writers.acknowledged.values() for name in names}
        logged = {change["urn"]: text for change in changes if (text := (change["value"] or {}).get("description"))}
        assert expected.items() <= logged.items()
        for server in servers:
            assert expected.keys() <= set(server.found("written"))
            assert server.search(kind="schemaField")["total"] == len(loads) * TABLES * COLUMNS
        assert postgres_rows(postgres.url, "SELECT token FROM upload_chunks") == []
        report = json.loads(one.lakemark("verify", "--json", *shared).stdout)
        assert (report["findings"], report["notes"]) == ([], [])
        assert [part.process.poll() for part in (*servers, *workers)] == [None] * 4


def test_a_server_with_an_embedded_index_cannot_leave_the_jobs_to_workers(tmp_path):
    with pytest.raises(SetupError, match="needs --search"), open_site(tmp_path, lead=False):
        pass
