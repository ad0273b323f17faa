import json
import threading
from contextlib import suppress

import httpx
import pytest

from lakemark.formats.stream_schemas import FAILED, PLATFORM, PROPOSALS, VERSIONED
from lakemark.jobs.kafka import topics
from lakemark.jobs.kafka.framing import framed, unframed
from lakemark.jobs.kafka.intake import Intake
from lakemark.model.errors import SetupError
from tests.support.api import ok, proposal
from tests.support.build import dataset, described, removed, tags, upstreams
from tests.support.cluster import Postgres
from tests.support.kafka import (
    assert_complete_and_ordered,
    descriptions,
    lag,
    logged_in,
    open_brokers,
    proposed,
    read,
    revision_of,
    site_on,
    wait_for_publisher,
)
from tests.support.kafka_node import shared_node
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

TABLE = dataset("shop.orders")
QUICK_GROUP = [f"--kafka-option=consumer.{one}" for one in ("session.timeout.ms=2000", "heartbeat.interval.ms=200")]


@pytest.fixture
def brokers():
    with open_brokers() as opened:
        yield opened


def test_every_change_arrives_in_order_though_the_server_is_killed_and_the_broker_cut_off(brokers, tmp_path):
    stopping, acknowledged = threading.Event(), []

    def keep_writing():
        while not stopping.wait(0.01):
            with suppress(httpx.TransportError):
                text = f"round {len(acknowledged)}"
                server.write(*(described(dataset(f"t{n}"), text) for n in range(8)))
                acknowledged.append(text)

    def let_writes_pass():
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 10)

    with Server(tmp_path, *brokers.flags, *QUICK_GROUP) as server:
        writer = threading.Thread(target=keep_writing)
        writer.start()
        try:
            wait_until(lambda: brokers.messages(VERSIONED))
            let_writes_pass()
            server.kill()
            server.start()
            let_writes_pass()
            with shared_node().frozen():
                let_writes_pass()
                server.kill()
                server.start()
                let_writes_pass()
                assert lag(server) >= 160
            let_writes_pass()
            with shared_node().frozen():
                let_writes_pass()
        finally:
            stopping.set()
            writer.join()
        wait_for_publisher(server)
        assert_complete_and_ordered(brokers, server)
        events = [json.loads(record["payload"]["value"]) for record in read(brokers, PLATFORM)]
        told = {(e["entityUrn"], e["parameters"]["description"]) for e in events if e["category"] == "DOCUMENTATION"}
        assert told >= {(dataset(f"t{n}"), text) for n in range(8) for text in acknowledged}

        server.write(described(TABLE, "once"))
        wait_for_publisher(server)
        counts = [len(brokers.messages(topic)) for topic in (VERSIONED, PLATFORM)]
        server.write(described(TABLE, "once"))
        server.stop()
        server.start()
        server.write((TABLE, "globalTags", tags("last")))
        wait_for_publisher(server)
        assert [len(brokers.messages(topic)) - 1 for topic in (VERSIONED, PLATFORM)] == counts


def test_one_of_two_servers_publishes_and_the_other_takes_over_with_no_duplicate(brokers, tmp_path, new_postgres):
    database = new_postgres()
    with site_on(brokers, tmp_path / "one", database=database) as one:
        wait_until(lambda: one.job("kafka").leads)
        with site_on(brokers, tmp_path / "two", database=database) as two:
            two.write(*(described(dataset(f"t{n}")) for n in range(20)))
            wait_for_publisher(two)
            one.job("kafka").stop()
            one.write(described(TABLE))
            wait_for_publisher(two)
            assert_complete_and_ordered(brokers, two)
    revisions = [revision_of(message) for message in brokers.messages(VERSIONED)]
    assert len(revisions) == len(set(revisions))


def test_a_refused_message_holds_the_cursor_and_is_not_overtaken(brokers, tmp_path):
    brokers.allow("read")
    brokers.allow("write", topics=PLATFORM)
    with logged_in(brokers, tmp_path, "producer.batch.num.messages=5") as site:
        site.write(*((TABLE, "subTypes", {"typeNames": [str(n)]}) for n in range(100)))
        wait_until(lambda: site.job("kafka").failures)
        assert lag(site) == site.head()
        brokers.allow("write")
        wait_for_publisher(site)
        assert_complete_and_ordered(brokers, site)


def test_a_server_stops_cleanly_in_an_outage_and_catches_up_later(brokers, tmp_path, database):
    with shared_node().frozen(), site_on(brokers, tmp_path, database=database) as site:
        site.write(described(TABLE))
        wait_until(lambda: lag(site) == site.head())
    with site_on(brokers, tmp_path, database=database) as site:
        wait_for_publisher(site)
        assert_complete_and_ordered(brokers, site)


def test_a_change_too_large_for_the_client_goes_without_its_values(brokers, tmp_path):
    with site_on(brokers, tmp_path, "message.max.bytes=10000") as site:
        site.write(*(described(TABLE, text) for text in ("a" * 6000, "b" * 6000, "c" * 20_000, "d")))
        wait_for_publisher(site)
    changes = [record for record in read(brokers, VERSIONED) if record["aspectName"] == "datasetProperties"]
    assert [(record["aspect"] is not None, record["headers"].get("lakemark-omitted")) for record in changes] == [
        (True, None),
        (True, "previousAspectValue"),
        (False, "previousAspectValue,aspect"),
        (True, "previousAspectValue"),
    ]
    events = [json.loads(record["payload"]["value"]) for record in read(brokers, PLATFORM)]
    parameters = [list(event["parameters"]) for event in events if event["category"] == "DOCUMENTATION"]
    assert parameters == [["description"], ["description"], ["lakemark-omitted"], ["description"]]


def test_bad_proposals_go_to_the_failed_topic_and_hold_up_no_good_one(brokers, tmp_path):
    good = proposed(*described(TABLE, "first"))
    not_text = {**proposal(*removed(TABLE)), "aspect": {"value": b"\xff", "contentType": "application/json"}}
    bad = {
        "framing": b"{}",
        "not Avro": None,
        "schema id 99": b"\0\0\0\0\x63" + good[5:],
        "does not fit": good[:-9],
        "fit its schema": good + b"more",
        "UTF-8": framed(PROPOSALS, not_text),
        "$.removed": proposed(*removed(TABLE, "no")),
        "nonsense": proposed(TABLE, "nonsense", {}),
        "RESTATE": proposed(*removed(TABLE), change="RESTATE"),
        "aspect already exists": proposed(*described(TABLE), change="CREATE"),
        "entity already exists": proposed(*removed(TABLE), change="CREATE_ENTITY"),
        "expected version 9": proposed(*removed(TABLE), headers={"If-Version-Match": "9"}),
    }
    patch = [{"op": "add", "path": "/description", "value": "last"}]
    brokers.propose(good, *bad.values(), proposed(TABLE, "datasetProperties", patch, change="PATCH", run="nightly"))
    with site_on(brokers, tmp_path) as site:
        brokers.wait_for_intake()
        stored = [change for change in site.changes() if change["aspect"] in ("datasetProperties", "status")]
    assert [(change["value"]["description"], change["run"]) for change in stored] == [
        ("first", None),
        ("last", "nightly"),
    ]
    assert stored[0]["actor"] == "urn:li:corpuser:kafka"
    failed = {record["error"].partition(":")[0]: record for record in read(brokers, FAILED)}
    assert len(failed) == len(bad)
    for offset, words in enumerate(bad, 1):
        assert words in failed[f"partition 0, offset {offset}"]["error"]
    assert failed["partition 0, offset 1"]["metadataChangeProposal"]["aspect"]["value"] == b"{}"
    assert failed["partition 0, offset 8"]["metadataChangeProposal"] == unframed(PROPOSALS, bad["nonsense"])


def test_a_failed_topic_that_refuses_for_a_while_loses_no_report_and_repeats_no_write(brokers, tmp_path):
    brokers.propose(proposed(*described(TABLE, "1")), b"bad", proposed(*described(TABLE, "2")))
    brokers.allow("read")
    brokers.allow("write", topics=VERSIONED)
    with logged_in(brokers, tmp_path) as site:
        wait_until(lambda: site.job("kafka-proposals").failures)
        assert descriptions(site) == ["1"]
        brokers.allow("write")
        brokers.wait_for_intake()
        assert descriptions(site) == ["1", "2"]
    assert len(brokers.messages(FAILED)) == 1


@pytest.mark.parametrize("patience", [3600, 0], ids=["holding on", "leaving the group"])
def test_a_read_only_database_holds_proposals_and_fails_none(brokers, tmp_path, monkeypatch, caplog, patience):
    monkeypatch.setattr(Intake, "patience_seconds", patience)
    quick = "consumer.session.timeout.ms=6000"
    with Postgres() as postgres, site_on(brokers, tmp_path, quick, database=postgres.url) as site:
        postgres.set_read_only()
        brokers.propose(*(proposed(*described(dataset(f"t{n}")), change="CREATE") for n in range(5)))
        wait_until(lambda: site.job("kafka-proposals").failures >= 4)
        left = [r for r in caplog.records if "left to other" in r.message and r.job == "kafka-proposals"]
        assert bool(left) == (patience == 0)
        with brokers.consumer("lakemark") as consumer:
            assert max(one.offset for one in consumer.committed(brokers.partitions(PROPOSALS), 30)) <= 0
        postgres.set_read_only(False)
        brokers.wait_for_intake()
        assert site.search(kind="dataset")["total"] == 5
    assert read(brokers, FAILED) == []


def test_a_publisher_that_cannot_reach_the_brokers_hands_over(brokers, tmp_path, new_postgres, monkeypatch):
    database = new_postgres()
    monkeypatch.setattr(topics, "ANSWER_SECONDS", 2)
    with logged_in(brokers, tmp_path / "a", password="wrong", database=database) as cut_off:
        wait_until(lambda: cut_off.job("kafka").leads)
        with site_on(brokers, tmp_path / "b", database=database) as sound:
            sound.write(described(TABLE))
            wait_for_publisher(sound)
            assert_complete_and_ordered(brokers, sound)


def test_proposals_outlive_a_killed_server(brokers, tmp_path):
    brokers.propose(*(proposed(*described(dataset(f"t{n % 1500}"), str(n))) for n in range(3000)))
    with Server(tmp_path, *brokers.flags, *QUICK_GROUP) as server:
        wait_until(server.head)
        server.kill()
        server.start()
        brokers.wait_for_intake()
        assert descriptions(server) == [str(n) for n in range(3000)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["sasl.pasword=hunter2"], "sasl.pasword"),
        (["hunter2"], "name=value"),
        (["security.protocol=sasl_ssl", "sasl.mechanism=NONE", "sasl.password=hunter2"], "SASL mechanism"),
        (["security.protocol=ssl", "ssl.ca.location=absent.pem"], "ssl.ca.location"),
        (["consumer.fetch.min.bytes=many"], "fetch.min.bytes"),
        (["error_cb=print"], "error_cb"),
    ],
)
def test_settings_reach_the_client_and_a_bad_one_stops_the_start(brokers, tmp_path, options, words):
    with pytest.raises(SetupError, match=words) as caught, site_on(brokers, tmp_path, *options):
        pass
    assert "hunter2" not in str(caught.value)


def test_a_propagated_tag_is_an_event_and_no_change_to_an_aspect(brokers, tmp_path):
    mart = dataset("mart")
    with site_on(brokers, tmp_path) as site:
        site.write(described(TABLE), (mart, "upstreamLineage", upstreams(TABLE)))
        ok(site.post("/v1/tags", {"urn": TABLE, "add": ["pii"], "propagate": True}))
        wait_for_publisher(site)
    events = [json.loads(record["payload"]["value"]) for record in read(brokers, PLATFORM)]
    marks = {one["entityUrn"]: one["parameters"].get("propagated") for one in events if one["category"] == "TAG"}
    assert marks == {TABLE: None, mart: True}
    assert "tagPropagation" not in {record["aspectName"] for record in read(brokers, VERSIONED)}
