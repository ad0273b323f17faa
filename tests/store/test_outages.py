"""What is an outage, which is tried again, and what is bad input, which is not."""

import sqlite3
from contextlib import closing

import pytest

from lakemark.model.errors import Invalid, Unavailable
from lakemark.store.database import Damaged
from lakemark.store.migrate import open_database
from tests.support.build import dataset, described
from tests.support.server import wait_until
from tests.support.truedat import System


def test_each_sqlstate_is_an_outage_or_bad_input_or_our_own_fault(tmp_path, new_postgres):
    database = open_database(tmp_path, new_postgres())
    outages = "08006 25006 25P03 25P04 26000 40001 40P01 42501 42P05 53100 53300 55P03 57014 57P01 58030 72000"
    meanings = {
        Unavailable: outages,
        Damaged: "XX000 XX001 XX002 42P01 42703",
        Invalid: "22021 22003 54000 54001",
        database.fault: "23505 42601",
    }
    with closing(database.connect()) as db:
        for kind, states in meanings.items():
            for state in states.split():
                with pytest.raises(kind) as caught, db.transaction(write=True):
                    db.rows(f"DO $$ BEGIN RAISE SQLSTATE '{state}' USING DETAIL = 'a row'; END $$")
                assert kind is database.fault or (caught.type, "a row" in str(caught.value)) == (kind, False), state


@pytest.mark.parametrize(("pragma", "words"), [("query_only = ON", "readonly"), ("max_page_count = 1", "full")])
def test_sqlite_that_takes_no_write_is_an_outage(lite, pragma, words):
    def on_the_writer(pragma):
        lite.services.store.submit(lambda db: db.rows(f"PRAGMA {pragma}")).result()

    wait_until(lambda: all(job.leads for job in lite.services.jobs if job.exclusive))
    for job in lite.services.jobs:
        if job.exclusive:
            job.stop()
    write = described(dataset("orders"), "x " * 50_000)
    on_the_writer(pragma)
    response = lite.try_write(write)
    assert (response.status_code, words in response.text, lite.exists(write[0])) == (503, True, False)
    # A read-only connection is opened again, and so cures itself.
    if words == "full":
        on_the_writer("max_page_count = 1000000")
    lite.write(write)


def test_a_corrupt_sqlite_file_is_an_outage(tmp_path):
    database = open_database(tmp_path, None)
    with closing(database.connect()) as db:
        page, size = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'changes'"), db.value("PRAGMA page_size")
    with database.path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    with closing(database.connect()) as db:
        for read in (db.rows, db.stream):
            with pytest.raises(Damaged, match="malformed"):
                list(read("SELECT * FROM changes"))


def test_a_load_waits_for_room_for_its_scratch_file(lite, monkeypatch):
    real = sqlite3.connect

    def cramped(path, **options):
        db = real(path, **options)
        if str(path).endswith("scratch"):
            db.execute("PRAGMA max_page_count = 1")
        return db

    system = System(lite, "shop")
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        accepted = system.upload(structures="external_id;name;type;group\nt;t;Table;g\n")
        wait_until(lambda: lite.job("loader").failures)
    assert system.ended(accepted)["status"] == "succeeded"
