import threading
from contextlib import ExitStack

import pytest

from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import Unavailable
from lakemark.store import followers, postgres
from lakemark.store.leadership import PROCESS
from lakemark.store.migrate import open_database
from lakemark.store.store import Store
from tests.support.cluster import cut_lock_connections
from tests.support.server import wait_until


class Counter(BackgroundLoop):
    name = "counter"
    exclusive = True
    patience_seconds = 0.2

    def __init__(self, store):
        super().__init__(store)
        self.steps, self.deposed_on = 0, []
        self.is_broken = False
        self.may_end_step = threading.Event()
        self.may_end_step.set()

    def step(self):
        self.steps += 1
        self.may_end_step.wait()
        if self.is_broken and self.steps % 2:
            raise Unavailable("this process cannot do the job")
        self.stopping.wait(0.01)

    def deposed(self):
        self.deposed_on.append(threading.current_thread().name)


@pytest.fixture
def contend(tmp_path, registry):
    """Starts a job on a store of its own, as another process would."""
    with ExitStack() as stack:

        def start(database):
            store = Store(open_database(tmp_path, database), registry)
            stack.callback(store.close)
            job = Counter(store)
            job.start()
            stack.callback(job.stop)
            stack.callback(job.may_end_step.set)
            return job

        yield start


def test_one_process_leads_until_it_stops(contend, database):
    first = contend(database)
    wait_until(lambda: first.steps)
    second = contend(database)
    wait_until(lambda: first.steps > 60)
    assert (first.leads, second.leads, second.steps) == (True, False, 0)
    assert second.store.snapshot(lambda db: second.store.leadership.leader(db, "counter")) == PROCESS
    with pytest.raises(Unavailable, match="does not lead"):
        second.write(lambda db: None)
    first.stop()
    wait_until(lambda: second.steps)
    second.stop()
    assert second.store.snapshot(lambda db: second.store.leadership.leader(db, "counter")) is None


def test_a_leader_that_keeps_failing_hands_over_and_remains_a_candidate(contend, database):
    first = contend(database)
    wait_until(lambda: first.steps)
    second = contend(database)
    first.is_broken = True
    wait_until(lambda: second.steps)
    assert (first.leads, first.deposed_on, first.failures >= 3) == (False, ["counter"], True)
    first.is_broken = False
    second.stop()
    wait_until(lambda: first.leads)


def test_a_leader_that_lost_its_connection_cannot_write_and_is_told(contend, new_postgres):
    database = new_postgres()
    first = contend(database)
    first.may_end_step.clear()
    wait_until(lambda: first.steps)
    cut_lock_connections(database)
    second = contend(database)
    wait_until(lambda: second.steps)
    second.write(lambda db: followers.move(db, "counter", 7))
    with pytest.raises(Unavailable, match="lead"):
        first.write(lambda db: followers.move(db, "counter", 3))
    first.may_end_step.set()
    wait_until(lambda: first.deposed_on)
    assert first.deposed_on == ["counter"]
    assert first.store.snapshot(followers.positions) == {"counter": 7}
    steps = first.steps
    second.stop()
    wait_until(lambda: first.steps > steps)


def test_a_leader_that_falls_silent_is_replaced(contend, new_postgres, monkeypatch):
    database = new_postgres()
    with monkeypatch.context() as patch:
        patch.setattr(postgres, "SILENCE_SECONDS", 1)
        frozen = postgres.Postgres(database).locks("frozen")
    assert frozen.take("counter")
    successor = contend(database)
    wait_until(lambda: successor.steps)
    with pytest.raises(Unavailable):
        frozen.keep_alive()
