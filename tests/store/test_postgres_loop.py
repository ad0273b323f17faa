"""Reads by key on PostgreSQL run on the event loop, and never hold it up."""

import asyncio
import threading

import psycopg
import pytest

from lakemark.store.postgres_loop import CONNECTIONS
from tests.support.api import encoded
from tests.support.build import dataset, described
from tests.support.in_process import open_site

TABLE = dataset("orders")
ASPECT = f"/aspects/{encoded(TABLE)}?aspect=datasetProperties&version=0"


@pytest.fixture
def site(tmp_path, new_postgres):
    with open_site(tmp_path, database=new_postgres()) as opened:
        opened.write(described(TABLE, "text"))
        yield opened


def test_a_read_that_waits_for_the_database_holds_up_no_other(site):
    store = site.services.store

    def locked(db):
        db.rows("SELECT pg_advisory_xact_lock(1)")
        return threading.current_thread()

    async def together(holder):
        waiting = asyncio.create_task(store.read(locked, quick=True))
        replies = await asyncio.gather(*(site.http.get(ASPECT) for _ in range(4 * CONNECTIONS)))
        assert ({reply.status_code for reply in replies}, waiting.done()) == ({200}, False)
        holder.rollback()
        return await waiting

    with psycopg.connect(site.settings.database) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(1)")
        assert site.run(together(holder)) is threading.current_thread()


def test_a_cancelled_read_leaves_its_reply_to_no_later_one(site):
    store = site.services.store

    async def cancelled_then_others():
        for _ in range(CONNECTIONS + 1):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(store.lookup(lambda db: db.value("SELECT 'late' FROM pg_sleep(1)")), 0.05)
        return await store.lookup(lambda db: db.value("SELECT 'mine'"))

    assert site.run(cancelled_then_others()) == "mine"


def test_a_lost_connection_is_replaced_without_failing_a_read(site):
    assert site.request("GET", ASPECT).is_success
    with psycopg.connect(site.settings.database) as db:
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
    assert "text" in site.request("GET", ASPECT).text
