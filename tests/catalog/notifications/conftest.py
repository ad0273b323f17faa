from math import inf

import pytest

from lakemark.jobs.followers import notifier, webhooks
from tests.support.secured import secured_site


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """The tests say when the notifier looks."""
    for name in ("QUIET_SECONDS", "_LONGEST_WAIT_SECONDS", "_LONGEST_JOB_WAIT_SECONDS"):
        monkeypatch.setattr(notifier, name, inf)
    monkeypatch.setattr(webhooks, "FIRST_RETRY_SECONDS", 0.05)


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path / "data", database=database, webhook_allow=("127.0.0.1",)) as opened:
        yield opened
