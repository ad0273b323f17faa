"""A PostgreSQL that turns read-only, is replaced by its standby, or stands behind a pooler."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lakemark.jobs.tasks.task import Task
from lakemark.model.errors import SetupError
from lakemark.server import backups
from lakemark.server.settings import Settings
from lakemark.server.verification import verify
from lakemark.store.migrate import open_database
from tests.server.test_chaos import begin_load, leader_of
from tests.support.api import ok, proposal
from tests.support.build import dataset, described
from tests.support.cluster import Postgres, pgbouncer
from tests.support.databases import SHOP, postgres_rows, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.server import Server, wait_until
from tests.support.truedat import System

pytestmark = pytest.mark.heavy

BEFORE, AFTER = dataset("before"), dataset("after")


def test_a_read_only_database_answers_reads_and_holds_writes_and_jobs(tmp_path, monkeypatch):
    about_to_store, go, edit = set(), threading.Event(), Task._edit

    def held_edit(task, work):
        if work is not None:
            about_to_store.add(type(task))
            go.wait(60)
        edit(task, work)

    monkeypatch.setattr(Task, "_edit", held_edit)
    with (
        Postgres() as postgres,
        open_site(tmp_path / "data", database=postgres.url, crawl_folders=(tmp_path,)) as site,
    ):
        site.write(described(BEFORE))
        shop = register(site, sqlite_file(tmp_path / "shop.db", SHOP))
        crawl = f"/v1/jobs/{ok(site.post('/v1/crawls', {'system': shop}))['id']}"
        load = System(site, "erp").upload(structures="external_id;name;type;group\nt;t;Table;g\n").headers["location"]
        wait_until(lambda: len(about_to_store) == 2)
        postgres.set_read_only()
        go.set()
        for response in (
            site.try_write(described(AFTER)),
            site.post("/aspects?action=ingestProposal", {"proposal": proposal(*described(AFTER))}),
            site.post("/api/metalakes", {"name": "lake"}),
        ):
            assert (response.status_code, "read-only" in response.text) == (503, True)
        wait_until(lambda: site.job("loader").failures > 2 and site.job("crawler").failures > 2)
        assert {ok(site.get(job))["status"] for job in (load, crawl)} == {"running"}
        assert (site.exists(BEFORE), site.names("before"), site.get("/health").status_code) == (True, ["before"], 200)
        wait_until(lambda: leader_of("loader", site) is None)
        postgres.set_read_only(False)
        site.write(described(AFTER))
        assert [ok(site.get(job, wait=60))["status"] for job in (load, crawl)] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("options", "old_primary"), [("?target_session_attrs=read-write", "is killed"), ("", "stays read-only")]
)
def test_a_url_of_two_hosts_follows_the_primary(tmp_path, options, old_primary):
    with Postgres() as first, Postgres(standby_of=first) as second:
        url = f"postgresql://lakemark:hunter2@{second.address},{first.address}/postgres{options}"
        with Server(tmp_path, database=url) as server:
            server.write(described(BEFORE))
            load = begin_load(server, "big")
            first.set_read_only()
            assert server.try_write(described(AFTER)).status_code == 503
            # Once a write that was open has ended. Synchronous replication would make this needless.
            wait_until(lambda: not postgres_rows(first.url, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
            second.catch_up()
            if old_primary == "is killed":
                first.kill()
            second.promote()
            server.write(described(AFTER))
            with ThreadPoolExecutor(8) as pool:
                assert all(pool.map(server.exists, [BEFORE, AFTER] * 20))
            assert ok(server.get(load, wait=60))["status"] == "succeeded"
            assert server.names("after") == ["after"]
            head = server.head()
        assert "hunter2" not in server.log.read_text()
        assert "Traceback" not in server.log.read_text()
        settings = Settings(server.data, database=url)
        assert verify(settings).findings == []
        server.lakemark("backup", tmp_path / "backup", "--data", server.data, "--database", url)
        postgres_rows(second.url, "CREATE DATABASE copy")
        copy = url.replace("/postgres" + options, "/copy" + options).replace("postgresql:", "postgres:")
        server.lakemark("restore", tmp_path / "backup", "--data", tmp_path / "copy", "--database", copy)
        with open_site(tmp_path / "copy", database=copy) as site:
            assert site.head() == head


@pytest.mark.parametrize(
    "settings",
    [
        ["pool_mode = transaction"],
        ["pool_mode = transaction", "default_pool_size = 1"],
        ["pool_mode = transaction", "server_round_robin = 1"],
        ["pool_mode = statement"],
    ],
)
def test_a_pooler_that_shares_sessions_is_refused_and_left_as_it_was(tmp_path, new_postgres, settings):
    with pgbouncer(new_postgres(), *settings) as url:
        with ThreadPoolExecutor(2) as pool:
            # Two at once make it open two connections, to take turns with.
            assert len([*pool.map(postgres_rows, [url] * 2, ["SELECT pg_sleep(0.2)"] * 2)]) == 2
        with pytest.raises(SetupError, match="pool_mode = session"):
            open_database(tmp_path, url)
        with pytest.raises(SetupError, match="pool_mode = session"):
            backups.export(Settings(tmp_path, database=url), tmp_path / "export")
        assert postgres_rows(url, "SELECT current_setting('enable_seqscan'), to_regclass('changes')") == [("on", None)]


def test_a_pooler_in_session_mode_serves(tmp_path, new_postgres):
    with (
        pgbouncer(new_postgres(), "pool_mode = session", "default_pool_size = 25") as url,
        open_site(tmp_path, database=url) as site,
    ):
        assert System(site, "shop").load()["added"]
        assert leader_of("loader", site)
