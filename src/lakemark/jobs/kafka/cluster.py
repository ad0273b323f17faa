"""Reaching the brokers: the user's settings, and those that our promises rest on."""

import logging
from collections.abc import Mapping
from typing import Any

from confluent_kafka import Consumer, Producer

from lakemark.model.records import Caller

log = logging.getLogger(__name__)
# librdkafka warns at every start that this setting of ours is experimental, which a user can do nothing about.
log.addFilter(lambda record: "enable.gapless.guarantee is experimental" not in record.getMessage())

# Whoever may use the topics sees and changes everything: the broker's own rules are the guard.
CALLER = Caller.unlimited("kafka")
_PREFIX_OPTION = "lakemark.topic.prefix"
_ROLES = ("producer.", "consumer.")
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
_CONSUMER_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "allow.auto.create.topics": True,
    # How long a killed server keeps its partitions, and the most that an outage delays a shutdown.
    "session.timeout.ms": 10_000,
}
_CONSUMER_FIXED = {"enable.auto.commit": False, "enable.partition.eof": False}


class Cluster:
    def __init__(self, hosts: str, options: Mapping[str, str]) -> None:
        self._hosts = hosts
        self._options = dict(options)
        self.prefix = self._options.pop(_PREFIX_OPTION, "")

    def producer(self) -> Producer:
        return Producer({**_PRODUCER_DEFAULTS, **self._settings("producer."), **_PRODUCER_FIXED})

    def consumer(self) -> Consumer:
        group = {"group.id": f"{self.prefix}lakemark"}
        return Consumer({**group, **_CONSUMER_DEFAULTS, **self._settings("consumer."), **_CONSUMER_FIXED})

    def _settings(self, role: str) -> dict[str, Any]:
        shared = {name: value for name, value in self._options.items() if not name.startswith(_ROLES)}
        own = {name.removeprefix(role): value for name, value in self._options.items() if name.startswith(role)}
        return {**_SHARED, "bootstrap.servers": self._hosts, **shared, **own}
