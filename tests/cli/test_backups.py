import itertools
import json
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from lakemark.server.settings import Settings
from tests.support.build import dataset, described, schema, upstreams
from tests.support.in_process import open_site
from tests.support.server import LAKEMARK, Server, wait_until
from tests.support.stored_data import ORDERS, contents, findings, profile, run_sql


@contextmanager
def under_load(server):
    """Gives the growing list of acknowledged (revision, urn)."""
    acknowledged, numbers, done = [], itertools.count(), threading.Event()

    def write():
        while not done.wait(0.05):
            urn = dataset(f"t{next(numbers)}")
            own = (urn, "schemaMetadata", schema("a", "b")), (urn, "upstreamLineage", upstreams(ORDERS))
            acknowledged.append((server.write(*own, described(ORDERS, urn))["revision"], urn))

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            wait_until(lambda: len(acknowledged) > 20)
            yield acknowledged
        finally:
            done.set()
        for writer in writers:
            writer.result()


@pytest.mark.slow
def test_a_backup_taken_under_load_restores_and_verifies(tmp_path, database, request):
    source = ("--data", "data", *(("--database", database) if database else ()))
    fresh = database and request.getfixturevalue("new_postgres")()
    with Server(tmp_path, database=database) as server:
        with under_load(server) as acknowledged:
            earlier = max(acknowledged)[0]
            revision = json.loads(server.lakemark("backup", "backup", *source, "--json").stdout)["revision"]
            assert "No faults" in server.lakemark("verify", *source).stdout
        log = server.changes()
        assert earlier <= revision < len(log)
        assert findings(Settings(tmp_path / "backup")) == []
        server.lakemark("restore", "backup", "--data", "new", *(("--database", fresh) if fresh else ()))
    with open_site(tmp_path / "new", database=fresh) as site:
        assert site.changes() == log[:revision]
        assert set(site.found(kind="dataset")) == {ORDERS, *(urn for at, urn in acknowledged if at <= revision)}
        assert findings(site.settings) == []


def test_an_export_pipes_into_an_import(lite, tmp_path, new_postgres):
    lite.write(described(ORDERS, "piped"))
    target = Settings(tmp_path / "new", database=new_postgres())
    with subprocess.Popen([*LAKEMARK, "export", "-", "--data", lite.settings.data], stdout=subprocess.PIPE) as export:
        command = [*LAKEMARK, "import", "-", "--data", target.data, "--database", target.database]
        subprocess.run(command, stdin=export.stdout, check=True)
    assert (export.returncode, contents(target)) == (0, contents(lite.settings))


def test_purge_asks_first_and_verify_fails_on_damage(server):
    server.write(described(ORDERS, "first"), described(ORDERS, "second"))
    server.lakemark("purge", code=2)
    refused = subprocess.run([*LAKEMARK, "purge", ORDERS], input=b"n\n", env=server.environment, capture_output=True)
    assert (refused.returncode, b"cannot be undone" in refused.stderr, server.exists(ORDERS)) == (1, True, True)
    assert "Blanked 1 value." in server.lakemark("purge", ORDERS, "--keep-current", "--yes").stdout
    run_sql(Settings(server.data), "DELETE FROM purges")
    printed = server.lakemark("verify", "--data", "data", code=6).stdout
    assert "log: the value of revision 2 is blank" in printed
    assert "Found 1 fault: 1 in log" in printed


def test_purge_removes_old_points_only_when_asked(server):
    server.write(*(profile(ORDERS, time, time) for time in (1, 2, 3)))
    purge = ("purge", "--before", "2020-01-01", "--yes")
    assert "add --expire all" in server.lakemark(*purge).stdout
    for bad in ((*purge, "--expire", "tables"), (*purge, "--keep-history"), ("purge", ORDERS, "--expire", "all")):
        server.lakemark(*bad, code=2)
    printed = server.lakemark(*purge, "--expire", "runs,profiles", "--keep-history").stdout
    assert printed == "Removed 0 runs and 2 points.\n"
    assert "is no age" in server.lakemark("worker", "--retention", "90", code=2).stderr


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process")
def test_a_disk_that_takes_no_more_fails_writes_cleanly_until_there_is_room(server):
    server.write(described(ORDERS, "kept"))
    server.search()
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    room = (server.data / "catalog.db-wal").stat().st_size + 500_000
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
    stored = [ORDERS]
    while (response := server.try_write(described(urn := dataset(f"t{len(stored)}"), "x " * 20_000))).is_success:
        stored.append(urn)
        assert len(stored) < 100
    assert (response.status_code, "retry-after" in response.headers) == (503, True)
    wait_until(lambda: server.get("/v1/search").is_success)
    # With no room at all, the index cannot write either.
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    assert server.post("/v1/reindex").status_code == 503
    assert [server.exists(one) for one in (ORDERS, stored[-1], urn)] == [True, True, False]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_until(lambda: server.get("/health").is_success)
    server.write(described(urn))
    assert sorted(server.found(kind="dataset")) == sorted([*stored, urn])
    assert findings(Settings(server.data)) == []
