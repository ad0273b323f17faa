"""Reaching the brokers: the user's settings, and those that our promises rest on."""

import logging
from collections.abc import Mapping
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient

from lakemark.model.records import Caller

log = logging.getLogger(__name__)
# librdkafka warns at every start that this setting of ours is experimental, which a user can do nothing about.
log.addFilter(lambda record: "enable.gapless.guarantee is experimental" not in record.getMessage())
# The client that asks about topics is given the consumer's settings, for the login among them.
log.addFilter(lambda record: "is a consumer property and will be ignored" not in record.getMessage())

# Whoever may use the topics sees and changes everything: the broker's own rules are the guard.
CALLER = Caller.unlimited("kafka")
_PREFIX_OPTION = "lakemark.topic.prefix"
_ROLES = PRODUCER, CONSUMER = "producer.", "consumer."
_LARGEST_MESSAGE = 1_000_000
_SHARED = {"client.id": "lakemark", "enable.metrics.push": False, "logger": log}
_PRODUCER_DEFAULTS = {
    # Java's clients, and so DataHub, put a key in this partition.
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    # The outbox decides how long to wait, and then starts again from the first message that is in doubt.
    "message.timeout.ms": 0,
}
# No message may overtake one that is retried, or one that has failed.
_PRODUCER_FIXED = {"enable.idempotence": True, "enable.gapless.guarantee": True, "acks": "all"}
_CONSUMER_DEFAULTS = {"auto.offset.reset": "earliest"}
# How long a killed server keeps its partitions, and the most that an outage delays a shutdown.
_SESSION = {"session.timeout.ms": 10_000}
_CONSUMER_FIXED = {"enable.auto.commit": False, "enable.partition.eof": False}


class Cluster:
    def __init__(self, hosts: str, options: Mapping[str, str]) -> None:
        self._hosts = hosts
        self._options = dict(options)
        self.prefix = self._options.pop(_PREFIX_OPTION, "")
        consuming = self._settings(CONSUMER)
        self.group: str = consuming.get("group.id", f"{self.prefix}lakemark")
        self.assigns_incrementally = consuming.get("group.protocol") == "consumer" or "cooperative" in consuming.get(
            "partition.assignment.strategy", ""
        )

    @property
    def largest_message(self) -> int:
        return int(self._settings(PRODUCER).get("message.max.bytes", _LARGEST_MESSAGE))

    def producer(self, largest_batch: int | None = None) -> Producer:
        settings = {**_PRODUCER_DEFAULTS, **self._settings(PRODUCER), **_PRODUCER_FIXED}
        if largest_batch is not None:
            # A topic's limit is on a batch, and librdkafka does not split one that is refused.
            settings["batch.size"] = min(largest_batch, int(str(settings.get("batch.size", _LARGEST_MESSAGE))))
        return Producer(settings)

    def consumer(self) -> Consumer:
        own = self._settings(CONSUMER)
        # With Kafka 4's group protocol the brokers set the timeout, and the client refuses one of its own.
        timeout = {} if own.get("group.protocol") == "consumer" else _SESSION
        return Consumer({"group.id": self.group, **_CONSUMER_DEFAULTS, **timeout, **own, **_CONSUMER_FIXED})

    def admin(self, role: str) -> AdminClient:
        return AdminClient(self._settings(role))

    def _settings(self, role: str) -> dict[str, Any]:
        shared = {name: value for name, value in self._options.items() if not name.startswith(_ROLES)}
        own = {name.removeprefix(role): value for name, value in self._options.items() if name.startswith(role)}
        return {**_SHARED, "bootstrap.servers": self._hosts, **shared, **own}
