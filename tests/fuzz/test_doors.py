"""Each door's stories, told with spoiled requests before each valid one.

What a spoiled request manages to store is there for the rest of its story to read, change and delete.
Webhooks, channels, crawls, sources and connection tests are in no story, as they make the server connect somewhere.
"""

import asyncio
import itertools
import logging
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lakemark.model import limits
from tests.fuzz.effort import PATIENCE, examples
from tests.fuzz.mutations import ANY_JSON, Request, mutated
from tests.fuzz.stories import datahub, graphql, gravitino, native, odf, openlineage, truedat, web
from tests.support.api import ok
from tests.support.secured import METALAKE, secured_site
from tests.support.stored_data import findings

_TOLD = (native, datahub, graphql, gravitino, truedat, odf, openlineage, web)
DOORS = {door.__name__.rpartition(".")[2]: door.STORIES for door in _TOLD}
MUTANTS = 4


class Derailed(Exception):
    """The story needs a reply that it did not get."""


class Teller:
    def __init__(self, site, token=None):
        self.site, self.headers = site, {"Authorization": f"Bearer {token}"} if token else {}
        self.spoil, self.reads, self.seen = lambda request: [], [], 0
        self.accepted, self.refused, self.faults = 0, [], []

    def __call__(self, method, path, body=None, **query):
        """Gives the last reply that was a success. A path is text, or a list of segments."""
        request = Request(method, path[1:].split("/") if isinstance(path, str) else path, query, body)
        if (method == "GET" and "wait" not in query) or request.segments[-1] == "search":
            self.reads.append(request)
        # A valid upsert would repair what the spoiled ones have stored, and a valid create would be in their way.
        batch = [request, *self.spoil(request)] if path == "/v1/write" else [*self.spoil(request), request]
        return next(filter(None, [self._send(one) for one in batch][::-1]), None)

    def rewrite(self):
        """Any aspect that a door has stored can be written through /v1 too, and the door must still read it."""
        page = self._send(Request("GET", ["v1", "changes"], {"after": self.seen, "limit": 10_000}, None)).json()
        for (urn, aspect), value in {(one["urn"], one["aspect"]): one["value"] for one in page["changes"]}.items():
            if value and not aspect.endswith("Key"):
                write = Request("POST", ["v1", "write"], {}, value)
                for one in (write, *(one for one in self.spoil(write) if one.body not in (None, value))):
                    self._send(replace(write, body={"writes": [{"urn": urn, "aspect": aspect, "value": one.body}]}))
        for request in self.reads:
            self._send(request)

    def tell(self, story, name):
        self.reads, self.seen = [], self._send(Request("GET", ["v1", "index"], {}, None)).json()["head"]
        with suppress(Derailed):
            story(self, name)

    def value(self, path, *request, **query):
        """The part of the reply that a dotted path leads to."""
        try:
            found = self(*request, **query).json()
            for step in path.split("."):
                found = found[int(step) if step.isdigit() else step]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Derailed(request) from None
        return found

    def _send(self, request):
        sending = self.site.http.request(request.method, request.target, headers=self.headers, **request.options)
        reply = self.site.run(asyncio.wait_for(sending, PATIENCE))
        errors = reply.json().get("errors", []) if reply.is_success and request.segments[-1:] == ["graphql"] else []
        status = max([reply.status_code, *(error.get("extensions", {}).get("code", 400) for error in errors)])
        assert status != 503, f"every later search would wait too: {request} -> {reply.text}"
        if status >= 400:
            (self.faults if status >= 500 else self.refused).append(f"{request} -> {status} {reply.text[:300]}")
            return None
        self.accepted += 1
        return reply


def fuzz(teller, door, caplog):
    numbers = itertools.count()

    @examples(1, shrink=False)
    @given(st.randoms(use_true_random=True), st.lists(ANY_JSON, min_size=10, max_size=20))
    def tell(random, extra):
        teller.spoil = lambda request: [mutated(request, random, extra) for _ in range(mutants(request))]
        for story in DOORS[door]:
            teller.tell(story, f"n{next(numbers)}")

    tell()
    teller.spoil = lambda request: []
    assert teller("GET", "/v1/search"), "the index has stopped"
    assert teller.faults == []
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
    assert teller.accepted and teller.refused
    assert findings(teller.site.settings) == []


def mutants(request):
    return MUTANTS * (1 + len(str(request.body)) // 300)


@pytest.fixture(autouse=True)
def short_polls(monkeypatch):
    monkeypatch.setattr(limits, "POLL_SECONDS", 1)


def test_the_stories_are_valid_before_they_are_spoiled(lite):
    teller = Teller(lite)
    for number, story in enumerate(itertools.chain(*DOORS.values())):
        teller.tell(story, f"n{number}")
    assert teller.refused + teller.faults == []


@pytest.mark.parametrize("door", DOORS)
def test_no_request_is_a_server_error(site, door, caplog):
    fuzz(Teller(site), door, caplog)


@pytest.mark.parametrize("door", DOORS)
def test_nor_is_one_from_a_caller_with_limited_rights(tmp_path, door, caplog):
    with secured_site(tmp_path / "data") as admin:
        ok(admin.post("/api/metalakes", {"name": "other"}))
        rights = [(privilege, METALAKE) for privilege in ("manage", "reveal", "confidential")]
        ana = admin.user("ana", *rights, ("read", "hidden", "deny"))
        fuzz(Teller(admin.site, ana.token), door, caplog)
