import json
import threading
from collections import defaultdict
from contextlib import closing, suppress

import httpx
import pytest
from confluent_kafka import KafkaError

from lakemark.formats.stream_schemas import FAILED, PLATFORM, PROPOSALS, VERSIONED
from lakemark.jobs.kafka import outbox
from lakemark.jobs.kafka.framing import framed, unframed
from lakemark.jobs.kafka.intake import Intake
from lakemark.model.errors import SetupError
from tests.support.api import ok, proposal
from tests.support.build import dataset, described, removed, tags, upstreams
from tests.support.cluster import Postgres
from tests.support.in_process import open_site
from tests.support.kafka import MockBrokers, lag, open_brokers, revision_of, wait_for_publisher
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

TABLE = dataset("shop.orders")


@pytest.fixture
def brokers():
    with open_brokers() as opened:
        yield opened


@pytest.fixture
def mock():
    """For faults, which a real cluster cannot be told to have."""
    with closing(MockBrokers()) as opened:
        yield opened


def site_on(brokers, folder, *options, **settings):
    return open_site(folder / "data", kafka=brokers.hosts, kafka_options=(*brokers.options, *options), **settings)


def proposed(*write, **more):
    record = proposal(*write, **more)
    record["aspect"]["value"] = record["aspect"]["value"].encode()
    return framed(PROPOSALS, record)


def read(brokers, topic):
    return [unframed(topic, message.value()) for message in brokers.messages(topic)]


def assert_complete_and_ordered(brokers, api):
    """Repeats aside, each URN's messages are its changes, in their order and with their values."""
    expected, arrived = defaultdict(list), defaultdict(dict)
    for change in api.changes():
        expected[change["urn"]].append((change["revision"], change["value"]))
    for message in brokers.messages(VERSIONED):
        value = json.loads(unframed(VERSIONED, message.value())["aspect"]["value"])
        arrived[message.key().decode()].setdefault(revision_of(message), value)
    assert {urn: list(changes.items()) for urn, changes in arrived.items()} == expected


def test_every_change_arrives_in_order_though_the_server_is_killed_and_the_broker_cut_off(mock, tmp_path):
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

    with Server(tmp_path, *mock.flags) as server:
        writer = threading.Thread(target=keep_writing)
        writer.start()
        try:
            wait_until(lambda: mock.messages(VERSIONED))
            # From here on some messages are always stored but not yet acknowledged.
            mock.delay_replies(100)
            let_writes_pass()
            server.kill()
            server.start()
            let_writes_pass()
            mock.cut_off()
            let_writes_pass()
            server.kill()
            server.start()
            let_writes_pass()
            assert lag(server) >= 160
            mock.restore()
            let_writes_pass()
            mock.cut_off()
            let_writes_pass()
            mock.restore()
            mock.delay_replies(0)
        finally:
            stopping.set()
            writer.join()
        wait_for_publisher(server)
        assert_complete_and_ordered(mock, server)
        events = [json.loads(record["payload"]["value"]) for record in read(mock, PLATFORM)]
        told = {(e["entityUrn"], e["parameters"]["description"]) for e in events if e["category"] == "DOCUMENTATION"}
        assert told >= {(dataset(f"t{n}"), text) for n in range(8) for text in acknowledged}

        server.write(described(TABLE, "once"))
        wait_for_publisher(server)
        counts = [len(mock.messages(topic)) for topic in (VERSIONED, PLATFORM)]
        server.write(described(TABLE, "once"))
        server.stop()
        server.start()
        server.write((TABLE, "globalTags", tags("last")))
        wait_for_publisher(server)
        assert [len(mock.messages(topic)) - 1 for topic in (VERSIONED, PLATFORM)] == counts


def test_one_of_two_servers_publishes_and_the_other_takes_over_with_no_duplicate(mock, tmp_path, new_postgres):
    database = new_postgres()
    with site_on(mock, tmp_path / "one", database=database) as one:
        wait_until(lambda: one.job("kafka").leads)
        with site_on(mock, tmp_path / "two", database=database) as two:
            two.write(*(described(dataset(f"t{n}")) for n in range(20)))
            wait_for_publisher(two)
            one.job("kafka").stop()
            one.write(described(TABLE))
            wait_for_publisher(two)
            assert_complete_and_ordered(mock, two)
    revisions = [revision_of(message) for message in mock.messages(VERSIONED)]
    assert len(revisions) == len(set(revisions))


def test_a_refused_message_holds_the_cursor_and_is_not_overtaken(mock, tmp_path):
    with site_on(mock, tmp_path, "producer.batch.num.messages=5") as site:
        site.write(described(TABLE))
        wait_for_publisher(site)
        mock.refuse_writes(0, KafkaError.NOT_ENOUGH_REPLICAS, 0, *[KafkaError.TOPIC_AUTHORIZATION_FAILED] * 3)
        site.write(*((TABLE, "subTypes", {"typeNames": [str(n)]}) for n in range(100)))
        wait_for_publisher(site)
        assert site.job("kafka").failures > 0
        assert_complete_and_ordered(mock, site)


def test_a_server_stops_cleanly_in_an_outage_and_catches_up_later(mock, tmp_path, database):
    mock.cut_off()
    with site_on(mock, tmp_path, database=database) as site:
        site.write(described(TABLE))
        wait_until(lambda: lag(site) == site.head())
    mock.restore()
    with site_on(mock, tmp_path, database=database) as site:
        wait_for_publisher(site)
        assert_complete_and_ordered(mock, site)


def test_a_change_too_large_for_kafka_goes_without_its_values(brokers, tmp_path):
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


def test_a_failed_topic_that_refuses_for_a_while_loses_no_report_and_repeats_no_write(mock, tmp_path):
    mock.propose(proposed(*described(TABLE, "1")), b"bad", proposed(*described(TABLE, "2")))
    mock.refuse_writes(*[KafkaError.TOPIC_AUTHORIZATION_FAILED] * 12)
    with site_on(mock, tmp_path) as site:
        mock.wait_for_intake()
        assert site.job("kafka-proposals").failures > 0
        assert [c["value"]["description"] for c in site.changes() if c["aspect"] == "datasetProperties"] == ["1", "2"]
    assert len(mock.messages(FAILED)) == 1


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


def test_a_publisher_that_cannot_reach_the_brokers_hands_over(mock, tmp_path, new_postgres, monkeypatch):
    database = new_postgres()
    with closing(MockBrokers()) as lost, site_on(lost, tmp_path / "a", database=database) as cut_off:
        wait_for_publisher(cut_off)
        lost.cut_off()
        monkeypatch.setattr(outbox, "SILENCE_SECONDS", 2)
        with site_on(mock, tmp_path / "b", database=database) as sound:
            sound.write(described(TABLE))
            wait_for_publisher(sound)
            assert_complete_and_ordered(mock, sound)


def test_proposals_outlive_a_killed_server(brokers, tmp_path):
    brokers.propose(*(proposed(*described(dataset(f"t{n % 1500}"), str(n))) for n in range(3000)))
    with Server(tmp_path, *brokers.flags, "--kafka-option=consumer.session.timeout.ms=6000") as server:
        wait_until(server.head)
        server.kill()
        server.start()
        brokers.wait_for_intake()
        final = {c["urn"]: c["value"]["description"] for c in server.changes() if c["aspect"] == "datasetProperties"}
    assert final == {dataset(f"t{n}"): str(n + 1500) for n in range(1500)}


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
def test_settings_reach_the_client_and_a_bad_one_stops_the_start(mock, tmp_path, options, words):
    with pytest.raises(SetupError, match=words) as caught, site_on(mock, tmp_path, *options):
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
