"""Brokers for tests, and DataHub's own way of reading from them and writing to them."""

import json
import secrets
from collections import defaultdict
from contextlib import closing, contextmanager
from functools import cached_property

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AclBinding, AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from lakemark.formats.stream_schemas import PROPOSALS, SCHEMA_IDS, VERSIONED
from lakemark.jobs.kafka.framing import framed, unframed
from tests.support.api import proposal
from tests.support.in_process import open_site
from tests.support.kafka_node import PARTITIONS, PASSWORD, shared_node
from tests.support.server import wait_until

LOGIN = ("security.protocol=SASL_PLAINTEXT", "sasl.username=lakemark")


class Brokers:
    """Each test has topics of its own, so that all can share one node."""

    def __init__(self, hosts):
        self.hosts = hosts
        self.prefix = f"test-{secrets.token_hex(4)}."
        self.topics = [self.prefix + topic for topic in SCHEMA_IDS]
        self.options = (f"lakemark.topic.prefix={self.prefix}", "reconnect.backoff.max.ms=200")
        self.flags = ("--kafka", hosts, *(f"--kafka-option={option}" for option in self.options))

    @cached_property
    def admin(self):
        return AdminClient({"bootstrap.servers": self.hosts, "log_level": 0})

    def existing(self):
        return {name for name in self.admin.list_topics(timeout=30).topics if name.startswith(self.prefix)}

    def create_topics(self, *topics):
        new = [NewTopic(self.prefix + topic, PARTITIONS) for topic in topics or SCHEMA_IDS]
        for created in self.admin.create_topics(new).values():
            created.result(60)
        wait_until(lambda: self.existing() == set(self.topics))

    def delete_topics(self, *topics):
        for deleted in self.admin.delete_topics([self.prefix + topic for topic in topics]).values():
            deleted.result(60)

    def limit_size(self, topic, size):
        name, resource = "max.message.bytes", ConfigResource("topic", self.prefix + topic)
        resource.add_incremental_config(ConfigEntry(name, str(size), incremental_operation=AlterConfigOpType.SET))
        self.admin.incremental_alter_configs([resource])[resource].result(60)
        wait_until(lambda: self.admin.describe_configs([resource])[resource].result(60)[name].value == str(size))

    def allow(self, *operations, topics=""):
        """What the user `lakemark` may do with the topics whose names begin so. It may also be in their group."""
        rights = [("group", self.prefix, "read"), *(("topic", self.prefix + topics, one) for one in operations)]
        acls = [AclBinding(on, name, "prefixed", "User:lakemark", "*", may, "allow") for on, name, may in rights]
        for created in self.admin.create_acls(acls).values():
            created.result(60)

    def members(self):
        """How many partitions each member of the catalog's group holds."""
        (group,) = self.admin.describe_consumer_groups([f"{self.prefix}lakemark"]).values()
        return [len(member.assignment.topic_partitions) for member in group.result(60).members]

    def connection(self, server):
        return {"bootstrap": self.hosts, "schema_registry_url": f"{server.url}/schema-registry/api/"}

    def consumer(self, group="reader"):
        return closing(Consumer({"bootstrap.servers": self.hosts, "group.id": self.prefix + group}))

    def partitions(self, topic, offset=OFFSET_BEGINNING):
        return [TopicPartition(self.prefix + topic, number, offset) for number in range(PARTITIONS)]

    def messages(self, topic):
        """All that a topic holds now."""
        found = []
        with self.consumer() as consumer:
            total = sum(consumer.get_watermark_offsets(one, 30)[1] for one in self.partitions(topic))
            consumer.assign(self.partitions(topic))
            wait_until(lambda: found.extend(consumer.consume(10_000, 0.1)) or len(found) >= total)
        assert [message.error() for message in found if message.error()] == []
        return found

    def records(self, server, topic):
        """Each message with its record, as Confluent's client reads it through the server's registry."""
        with SchemaRegistryClient({"url": self.connection(server)["schema_registry_url"]}) as registry:
            read, context = AvroDeserializer(registry), SerializationContext(self.prefix + topic, MessageField.VALUE)
            return [(message, read(message.value(), context)) for message in self.messages(topic)]

    def propose(self, *values, partition=0, **more):
        """To one partition, and so in order."""
        producer = Producer({"bootstrap.servers": self.hosts, "enable.idempotence": True})
        for value in values:
            producer.produce(self.prefix + PROPOSALS, value, partition=partition, **more)
        assert producer.flush(30) == 0

    def commit(self, offset):
        """Set the offset of the catalog's group, which must be empty, in the first partition."""
        with self.consumer("lakemark") as consumer:
            consumer.commit(offsets=self.partitions(PROPOSALS, offset)[:1], asynchronous=False)

    def wait_for_intake(self):
        """Until the catalog has committed the offset of every proposal."""
        with self.consumer("lakemark") as consumer:
            partitions = self.partitions(PROPOSALS)
            ends = [consumer.get_watermark_offsets(one, 30)[1] for one in partitions]
            wait_until(lambda: [max(one.offset, 0) for one in consumer.committed(partitions, 30)] == ends, 120)


@contextmanager
def open_brokers():
    """Five new topics on Apache Kafka."""
    brokers = Brokers(shared_node().hosts)
    brokers.create_topics()
    yield brokers
    brokers.delete_topics(*SCHEMA_IDS)


def site_on(brokers, folder, *options, hosts=None, **settings):
    options = (*brokers.options, *options)
    return open_site(folder / "data", kafka=hosts or brokers.hosts, kafka_options=options, **settings)


def logged_in(brokers, folder, *options, password=PASSWORD, **settings):
    options = (*LOGIN, "sasl.mechanism=PLAIN", f"sasl.password={password}", *options)
    return site_on(brokers, folder, *options, hosts=shared_node().sasl_hosts, **settings)


def proposed(*write, **more):
    record = proposal(*write, **more)
    record["aspect"]["value"] = record["aspect"]["value"].encode()
    return framed(PROPOSALS, record)


def read(brokers, topic):
    return [unframed(topic, message.value()) for message in brokers.messages(topic)]


def descriptions(api):
    return [change["value"]["description"] for change in api.changes() if change["aspect"] == "datasetProperties"]


def assert_complete_and_ordered(brokers, api):
    """Repeats aside, each URN's messages are its changes, in their order and with their values."""
    expected, arrived = defaultdict(list), defaultdict(dict)
    for change in api.changes():
        expected[change["urn"]].append((change["revision"], change["value"]))
    for message in brokers.messages(VERSIONED):
        value = json.loads(unframed(VERSIONED, message.value())["aspect"]["value"])
        arrived[message.key().decode()].setdefault(revision_of(message), value)
    assert {urn: list(changes.items()) for urn, changes in arrived.items()} == expected


def lag(api):
    """The changes that Kafka has not acknowledged, as the metrics show them."""
    lines = api.get("/metrics").text.splitlines()
    start = 'lakemark_follower_lag_changes{follower="kafka"} '
    return next((float(line.removeprefix(start)) for line in lines if line.startswith(start)), None)


def wait_for_publisher(api):
    wait_until(lambda: lag(api) == 0)


def revision_of(message):
    return int(dict(message.headers())["lakemark-revision"])
