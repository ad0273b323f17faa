import asyncio
import json
import threading

import pytest

from lakemark.formats.stream_schemas import PLATFORM, TIMESERIES, VERSIONED
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags, terms

POLL = "/openapi/v1/events/poll"
TABLE = dataset("shop.orders")
ASPECT = "com.linkedin.pegasus2avro.mxe.GenericAspect"


def poll(site, topic, offset=None, **params):
    return ok(site.get(POLL, topic=topic, offsetId=offset, **{"pollTimeoutSeconds": 0, **params}))


def drain(site, topic, offset="0", limit=100):
    found = []
    while (page := poll(site, topic, offset, limit=limit))["events"]:
        assert page["count"] == len(page["events"]) <= limit
        found += [json.loads(event["value"]) for event in page["events"]]
        offset = page["offsetId"]
    return found


def meanings(site, offset, limit=100):
    return [json.loads(event["payload"]["value"]) for event in drain(site, PLATFORM, offset, limit)]


def test_a_change_comes_once_with_its_whole_value_and_the_one_before(site):
    site.write(described(TABLE, "old"))
    start = poll(site, VERSIONED)
    assert start["events"] == []
    site.patch(TABLE, "datasetProperties", {"op": "add", "path": "/description", "value": "新しい 🦆"})
    site.write(described(TABLE, "新しい 🦆"))
    site.delete(TABLE, "datasetProperties")
    patched, deleted = drain(site, VERSIONED, start["offsetId"])
    assert (patched["entityType"], patched["entityUrn"]) == ("dataset", {"string": TABLE})
    assert (patched["changeType"], deleted["changeType"], deleted["aspect"]) == ("UPSERT", "DELETE", None)
    assert json.loads(patched["previousAspectValue"][ASPECT]["value"])["description"] == "old"
    for encoding in ("latin-1", "utf-8"):
        assert json.loads(patched["aspect"][ASPECT]["value"].encode(encoding))["description"] == "新しい 🦆"
    assert deleted["headers"] == {"map": {"lakemark-revision": str(site.head())}}


def test_timeseries_points_have_a_topic_of_their_own(lite):
    lite.write(*(described(dataset(f"t{n}")) for n in range(400)))
    lite.write((TABLE, "datasetProfile", {"timestampMillis": 5, "rowCount": 7}))
    [point] = drain(lite, TIMESERIES, limit=1)
    assert json.loads(point["aspect"][ASPECT]["value"])["rowCount"] == 7
    assert len(drain(lite, VERSIONED, limit=500)) == lite.head() - 1


def test_each_change_gives_the_events_that_it_means(lite):
    def caused(act, *arguments):
        before = lite.head()
        act(*arguments)
        events = meanings(lite, before)
        return [(e["entityUrn"], e["category"], e["operation"], e.get("modifier")) for e in events]

    write, email = lite.write, column(TABLE, "email")
    assert (TABLE, "LIFECYCLE", "CREATE", None) in caused(write, removed(TABLE, False))
    assert caused(write, (TABLE, "globalTags", tags("a"))) == [(TABLE, "TAG", "ADD", "urn:li:tag:a")]
    assert caused(write, (TABLE, "globalTags", tags())) == [(TABLE, "TAG", "REMOVE", "urn:li:tag:a")]
    assert caused(write, (TABLE, "ownership", owners("jo"))) == [(TABLE, "OWNER", "ADD", "urn:li:corpuser:jo")]
    assert caused(write, (TABLE, "schemaMetadata", schema(field("email", glossaryTerms=terms("pii"))))) == [
        (TABLE, "TECHNICAL_SCHEMA", "ADD", email),
        (email, "GLOSSARY_TERM", "ADD", "urn:li:glossaryTerm:pii"),
    ]
    deprecation = {"deprecated": True, "note": "", "actor": "urn:li:corpuser:jo"}
    assert caused(write, (TABLE, "deprecation", deprecation)) == [(TABLE, "DEPRECATION", "MODIFY", "DEPRECATED")]
    assert caused(write, (TABLE, "deprecation", {**deprecation, "note": "use v2"})) == []
    for value, operation in ((True, "SOFT_DELETE"), (False, "REINSTATE"), (True, "SOFT_DELETE")):
        assert caused(write, removed(TABLE, value)) == [(TABLE, "LIFECYCLE", operation, None)]
    assert [e for e in caused(lite.delete, TABLE) if e[1] == "LIFECYCLE"] == [(TABLE, "LIFECYCLE", "HARD_DELETE", None)]


@pytest.mark.parametrize("limit", [1, 3, 10, 11])
def test_pages_may_end_inside_one_changes_events(lite, limit):
    for name in "ab":
        lite.write((dataset(name), "schemaMetadata", schema(*"0123456789")))
    whole = meanings(lite, 0, 1000)
    assert sum(event["category"] == "TECHNICAL_SCHEMA" for event in whole) == 20
    assert meanings(lite, 0, limit) == whole


def test_a_first_poll_starts_now_unless_it_looks_back(lite):
    lite.write(described(TABLE))
    assert poll(lite, VERSIONED)["count"] == 0
    for days in (1, 2**31):
        assert poll(lite, VERSIONED, lookbackWindowDays=days)["count"] == lite.head()
    assert poll(lite, VERSIONED, lite.head(), lookbackWindowDays=1)["count"] == 0


def test_waiting_polls_hold_no_thread_and_sleep_through_other_topics(lite):
    lite.write(described(TABLE))
    params = {"topic": PLATFORM, "offsetId": lite.head(), "pollTimeoutSeconds": 60}

    async def write(aspect, value):
        ok(await lite.http.post("/v1/write", json={"writes": [{"urn": TABLE, "aspect": aspect, "value": value}]}))

    async def scenario():
        threads = threading.active_count()
        polls = [asyncio.create_task(lite.http.get(POLL, params=params)) for _ in range(200)]
        await write("subTypes", {"typeNames": ["View"]})
        done, _ = await asyncio.wait(polls, timeout=0.5)
        assert not done
        assert threading.active_count() < threads + 50
        await write("globalTags", tags("a"))
        return await asyncio.gather(*polls)

    assert {ok(reply)["count"] for reply in lite.run(scenario())} == {1}


def test_a_shutdown_answers_a_waiting_poll(lite):
    lite.services.catalog.changelog.end_polls()
    assert poll(lite, PLATFORM, pollTimeoutSeconds=60) == {"offsetId": "0-0", "count": 0, "events": []}


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("topic", None, "topic is missing"),
        ("topic", "Other", PLATFORM),
        ("offsetId", "abc", "offsetId"),
        ("offsetId", "9" * 30, "offsetId"),
        ("offsetId", "99-0", "no revision 99"),
        ("limit", 0, "limit"),
        ("limit", 10_001, "limit"),
        ("pollTimeoutSeconds", -1, "pollTimeoutSeconds"),
        ("lookbackWindowDays", "x", "lookbackWindowDays"),
    ],
)
def test_a_bad_poll_is_refused(lite, name, value, words):
    reply = lite.get(POLL, **{"topic": PLATFORM, name: value})
    assert reply.status_code == 400
    assert words in reply.json()["message"]
