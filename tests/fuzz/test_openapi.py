"""Schemathesis on the native API's own document, against a real server with logins."""

import re

import pytest
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.fuzz.effort import PATIENCE, examples
from tests.fuzz.stories.native import writes
from tests.support.api import ok
from tests.support.build import column, dataset
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server

pytestmark = pytest.mark.heavy

# Generated input must never make the server connect somewhere, so a new route that writes is left out until it is
# named here.
WRITING = re.compile(r"/v1/(write|tags|purge|me|users|groups|tokens|roles|secrets|reindex)\b")
CONNECTING = re.compile(r"webhook|channel|crawl|source|connection", re.IGNORECASE)
KNOWN = st.sampled_from([None, dataset("orders"), column(dataset("orders"), "id")])


@pytest.fixture
def server(tmp_path, database):
    with Server(tmp_path, database=database, token=ADMIN_TOKEN) as started:
        started.write(*writes("orders"))
        yield started


def fuzz(server, operation):
    faults = []

    @examples(10, shrink=False)
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), KNOWN)
    def send(case, urn):
        if isinstance(case.query, dict):
            # A made-up URN gets no further than a 400, and a poll would wait as long as it was asked to.
            case.query |= {name: value for name, value in (("urn", urn), ("wait", "0")) if value and name in case.query}
        login = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        reply = case.call(server.url, headers=login, timeout=PATIENCE, allow_redirects=False)
        if reply.status_code >= 500:
            faults.append(f"{operation.label} {case.path_parameters} {case.query} {case.body!r}")

    send()
    return faults


def test_no_generated_request_is_a_server_error(server, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    document = schemathesis.openapi.from_dict(ok(server.get("/v1/openapi.json")))
    operations = [
        operation
        for operation in (result.ok() for result in document.get_all_operations())
        if (operation.method == "get" or WRITING.match(operation.path)) and not CONNECTING.search(operation.path)
    ]
    assert len(operations) > 25
    assert [fault for operation in operations for fault in fuzz(server, operation)] == [], server.log.read_text()
    assert ok(server.get("/v1/me"))["admin"]
    assert '"error"' not in server.log.read_text()
