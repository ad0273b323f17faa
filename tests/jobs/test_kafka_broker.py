"""Apache Kafka's topics, limits, restarts, groups and logins."""

import json
import secrets
import time

import pytest

from lakemark.formats.stream_schemas import FAILED, PLATFORM, PROPOSALS, VERSIONED
from lakemark.jobs.kafka import inbox
from tests.support.build import dataset, described
from tests.support.kafka import (
    LOGIN,
    Brokers,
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
from tests.support.kafka_node import PARTITIONS, PASSWORD, shared_node
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

TABLE = dataset("shop.orders")


@pytest.fixture
def brokers():
    with open_brokers() as opened:
        yield opened


def saying(*texts):
    return [proposed(*described(TABLE, text)) for text in texts]


def omissions(brokers):
    changes = [record for record in read(brokers, VERSIONED) if record["aspectName"] == "datasetProperties"]
    by_revision = {int(one["headers"]["lakemark-revision"]): one["headers"].get("lakemark-omitted") for one in changes}
    return list(by_revision.values())


def test_missing_topics_are_created(tmp_path):
    brokers = Brokers(shared_node().hosts)
    with site_on(brokers, tmp_path) as site:
        wait_until(lambda: brokers.existing() == set(brokers.topics))
        brokers.propose(*saying("first"))
        brokers.wait_for_intake()
        wait_for_publisher(site)
        assert descriptions(site) == ["first"]
        assert_complete_and_ordered(brokers, site)


def test_a_topic_that_may_not_be_created_is_named_in_the_log_and_waited_for(tmp_path, caplog):
    brokers = Brokers(shared_node().hosts)
    brokers.allow("read", "write")
    with logged_in(brokers, tmp_path) as site:
        site.write(described(TABLE))
        wait_until(lambda: any(getattr(one, "topic", "") == brokers.prefix + VERSIONED for one in caplog.records))
        assert (brokers.existing(), lag(site)) == (set(), site.head())
        brokers.create_topics()
        wait_for_publisher(site)
        assert_complete_and_ordered(brokers, site)


@pytest.mark.parametrize("rights", [["all"], ["read", "write"]], ids=["limit told", "limit found by refusals"])
def test_an_aspect_larger_than_the_topic_takes_goes_without_its_value(brokers, tmp_path, caplog, rights):
    brokers.allow(*rights)
    for topic in (VERSIONED, PLATFORM):
        brokers.limit_size(topic, 300_000)
    with logged_in(brokers, tmp_path) as site:
        # Random, so that compression does not make it fit.
        site.write(*(described(TABLE, text) for text in ("a", secrets.token_urlsafe(450_000), "b", "c")))
        wait_for_publisher(site)
        assert (site.job("kafka").failures == 0) == (rights == ["all"])
    assert omissions(brokers) == [None, "previousAspectValue,aspect", "previousAspectValue", None]
    assert any("too large for Kafka" in record.message for record in caplog.records)


def test_a_limit_that_is_lowered_is_noticed_and_holds_for_batches_too(brokers, tmp_path):
    with site_on(brokers, tmp_path) as site:
        site.write(described(dataset("first")))
        wait_for_publisher(site)
        brokers.limit_size(VERSIONED, 20_000)
        site.write(*(described(TABLE, secrets.token_urlsafe(2000)) for _ in range(40)))
        wait_for_publisher(site)
        assert_complete_and_ordered(brokers, site)


def test_a_partition_s_first_message_is_not_overtaken_when_it_is_refused(brokers, tmp_path):
    brokers.allow("read", "write")
    brokers.limit_size(VERSIONED, 600_000)
    with site_on(brokers, tmp_path) as site:
        site.write(described(TABLE, "a"))
        wait_for_publisher(site)
        site.job("kafka").stop()
        site.write(*(described(TABLE, text) for text in (secrets.token_urlsafe(600_000), *"bcdefgh")))
    with logged_in(brokers, tmp_path, "producer.batch.num.messages=1") as site:
        wait_for_publisher(site)
        assert site.job("kafka").failures > 0
        expected = [change["revision"] for change in site.changes() if change["urn"] == TABLE]
    assert [revision_of(one) for one in brokers.messages(VERSIONED) if one.key() == TABLE.encode()] == expected


def test_an_aspect_beyond_the_default_limit_holds_up_nothing(brokers, tmp_path):
    with site_on(brokers, tmp_path, "message.max.bytes=5000000") as site:
        site.write(described(TABLE, secrets.token_urlsafe(1_000_000)), described(dataset("next")))
        wait_for_publisher(site)
    assert sorted(omissions(brokers), key=bool) == [None, "aspect"]


def test_an_event_that_fits_in_no_form_is_logged_and_passed(brokers, tmp_path, caplog):
    brokers.limit_size(PLATFORM, 10_000)
    with site_on(brokers, tmp_path) as site:
        field = {"fieldPath": "x" * 6000, "description": "long"}
        site.write((TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": [field]}), described(TABLE, "a"))
        wait_for_publisher(site)
        assert_complete_and_ordered(brokers, site)
    assert [record.topic for record in caplog.records if "left out" in record.message] == [brokers.prefix + PLATFORM]
    events = [json.loads(record["payload"]["value"]) for record in read(brokers, PLATFORM)]
    assert [event["entityUrn"] for event in events if event["category"] == "DOCUMENTATION"] == [TABLE]


def test_both_directions_carry_on_after_the_broker_is_killed(brokers, tmp_path):
    with site_on(brokers, tmp_path) as site:
        brokers.propose(*saying("1", "2"))
        wait_until(lambda: descriptions(site) == ["1", "2"])
        shared_node().kill()
        try:
            site.write(described(dataset("other"), "3"))
            assert lag(site) > 0
        finally:
            shared_node().start()
        brokers.propose(*saying("4"))
        wait_until(lambda: "4" in descriptions(site))
        wait_for_publisher(site)
        assert descriptions(site) == ["1", "2", "3", "4"]
        assert_complete_and_ordered(brokers, site)


@pytest.mark.parametrize("option", ["heartbeat.interval.ms=100", "group.protocol=consumer"])
def test_proposals_are_stored_once_and_in_order_while_servers_join_and_leave(brokers, tmp_path, new_postgres, option):
    database, sent = new_postgres(), []

    def send_until(condition):
        def send():
            for partition in range(PARTITIONS):
                texts = [f"{partition} {len(sent) + n}" for n in range(3)]
                table = dataset(f"t{partition}")
                brokers.propose(*(proposed(*described(table, text)) for text in texts), partition=partition)
                sent.extend(texts)
            return condition()

        wait_until(send)

    with site_on(brokers, tmp_path / "one", f"consumer.{option}", database=database) as one:
        send_until(one.head)
        with site_on(brokers, tmp_path / "two", f"consumer.{option}", database=database):
            send_until(lambda: brokers.members() == [2, 2])
        send_until(lambda: brokers.members() == [4])
        brokers.wait_for_intake()
        assert sorted(descriptions(one), key=lambda text: text[0]) == sorted(sent, key=lambda text: text[0])
    assert read(brokers, FAILED) == []


def test_a_proposal_that_is_read_again_undoes_nothing(brokers, tmp_path, database):
    brokers.propose(*saying("1"), b"bad", *saying("2"))
    with site_on(brokers, tmp_path, database=database) as site:
        brokers.wait_for_intake()
    # As after a crash between the database's commit and Kafka's.
    brokers.commit(0)
    brokers.propose(proposed(*described(dataset("new"), "new")))
    with site_on(brokers, tmp_path, database=database) as site:
        brokers.wait_for_intake()
        assert descriptions(site) == ["1", "2", "new"]
    assert len(read(brokers, FAILED)) == 1


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_a_topic_that_is_made_again_is_read_from_its_start(brokers, tmp_path, monkeypatch, strategy):
    monkeypatch.setattr(inbox, "_IDLE_CHECK_SECONDS", 0.3)
    option = f"consumer.partition.assignment.strategy={strategy}"
    # Older than all before them, so that only the topic's id tells that they are new.
    long_ago = {"timestamp": int(time.time() - 3600) * 1000}
    brokers.propose(*saying("1", "2"))
    with site_on(brokers, tmp_path, option) as site:
        brokers.wait_for_intake()
        brokers.delete_topics(PROPOSALS)
        wait_until(lambda: brokers.existing() == set(brokers.topics))
        brokers.propose(*saying("3", "4"), **long_ago)
        wait_until(lambda: "4" in descriptions(site))
    brokers.delete_topics(PROPOSALS)
    brokers.create_topics(PROPOSALS)
    brokers.propose(*saying("5", "6", "7"), **long_ago)
    # As a server would that had not yet noticed.
    brokers.commit(2)
    with site_on(brokers, tmp_path, option) as site:
        brokers.wait_for_intake()
        assert descriptions(site) == list("1234567")


def test_offsets_that_a_broker_gives_out_again_are_not_taken_for_repeats(brokers, tmp_path):
    brokers.propose(*saying("1"))
    with site_on(brokers, tmp_path) as site:
        brokers.wait_for_intake()
        # As if the broker had lost the eight messages that followed.
        site.job("kafka-proposals").write(lambda db: db.rows("UPDATE consumed_offsets SET next_offset = 9"))
        brokers.propose(*saying("2", "3"))
        brokers.wait_for_intake()
        assert descriptions(site) == ["1", "2", "3"]


@pytest.mark.parametrize(("mechanism", "password"), [("SCRAM-SHA-256", PASSWORD), ("PLAIN", "wrong-s3same")])
def test_a_login_works_or_its_failure_is_logged_and_no_password_is(brokers, tmp_path, mechanism, password):
    brokers.allow("read", "write")
    options = (*brokers.options, *LOGIN, f"sasl.mechanism={mechanism}", f"sasl.password={password}", "debug=all")
    brokers.propose(*saying("first"))
    env = {"LAKEMARK_KAFKA_OPTION": " ".join(options)}
    with Server(tmp_path, "--kafka", shared_node().sasl_hosts, "--log-level=debug", env=env) as server:
        if password == PASSWORD:
            brokers.wait_for_intake()
            wait_for_publisher(server)
            assert descriptions(server) == ["first"]
            assert_complete_and_ordered(brokers, server)
        else:
            wait_until(lambda: "Invalid username or password" in server.log.read_text())
            assert descriptions(server) == []
    assert "Sent SaslAuthenticateRequest" in server.log.read_text()
    assert "s3same" not in server.log.read_text()
