"""Sending records in order, and knowing when the brokers hold them all."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from lakemark.jobs.kafka.cluster import PRODUCER, Cluster
from lakemark.jobs.kafka.framing import framed
from lakemark.jobs.kafka.topics import Topics
from lakemark.model.codec import Json
from lakemark.model.errors import TooLarge, Unavailable

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.2
# Waiting for ever would keep the job from a process that can reach the brokers.
SILENCE_SECONDS = 30
# The most that Kafka wraps around a message's key and value: the batch's header, the record's, and ours.
_ENVELOPE_BYTES = 200
# Under a lower limit ordinary messages may not fit, so they wait until it is raised.
_SOUND_LIMIT_BYTES = 10_000
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class _Opening:
    """A broker checks a producer's sequence only once it holds a message of that producer in the partition.

    If it refuses the very first, it takes those behind it. So a message that may be the first is sent alone.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._keys: set[str | None] = set()
        self.partitions: set[int | None] = set()

    def is_first(self, key: str | None) -> bool:
        if len(self.partitions) >= self._count or key in self._keys:
            return False
        self._keys.add(key)
        return True


class Outbox:
    """After any error, call `discard` and send again all that `settle` had not confirmed."""

    def __init__(self, cluster: Cluster, topics: Sequence[str], interrupted: threading.Event) -> None:
        self._cluster = cluster
        self._interrupted = interrupted
        self._names = [cluster.prefix + topic for topic in topics]
        self._topics = Topics(cluster, PRODUCER, interrupted)
        # Only to check its settings: the one that sends has to know the topics' limits.
        cluster.producer()
        self._producer: Producer | None = None
        # By topic: the size that its messages are kept within, and one that has proved too large.
        self._limits: dict[str, int] = {}
        self._refused_limits: dict[str, int] = {}
        self._openings: dict[str, _Opening] = {}
        self._errors: list[KafkaError] = []
        self._silent_since: float | None = None

    def send(self, topic: str, key: str | None, forms: Iterable[Json], headers: dict[str, str]) -> None:
        """Queue the first form of a record that is small enough."""
        name = self._cluster.prefix + topic
        with self._producing() as producer:
            limit = self._limits[name]
            room = limit - _ENVELOPE_BYTES - len((key or "").encode())
            details = {"topic": name, "limit_bytes": limit, **headers}
            for is_cut, record in enumerate(forms):
                value = framed(topic, record)
                if len(value) <= room and self._queue(producer, name, key, value, headers):
                    if is_cut:
                        log.warning("a message is too large for Kafka, and goes without some values", extra=details)
                    if self._openings[name].is_first(key):
                        self.settle()
                    return
        if limit < _SOUND_LIMIT_BYTES:
            self._refused_limits.pop(name, None)
            raise TooLarge(f"{name} takes {limit} bytes; raise its max.message.bytes, or the option message.max.bytes")
        log.error("a message is too large for Kafka even without its values, and is left out", extra=details)

    def settle(self) -> None:
        """Returns once the brokers have acknowledged everything."""
        with self._producing() as producer:
            while producer.flush(_POLL_SECONDS):
                self._check_waiting()
            self._check_deliveries()

    def serve_logs(self) -> None:
        with self._producing() as producer:
            producer.poll(0)
        self._topics.serve_logs()

    def discard(self) -> None:
        """A producer that has met a gap refuses all further work, so a new one will take over."""
        if self._producer is not None:
            self._producer.purge()
            # Frees the purged messages, and may report again the fault that brought us here.
            with suppress(KafkaException):
                self._producer.poll(0)
        self._producer, self._errors, self._silent_since = None, [], None
        self._topics.close()

    @contextmanager
    def _producing(self) -> Iterator[Producer]:
        try:
            if self._producer is None:
                told = {name: self._topics.describe(name) for name in self._names}
                self._limits = {name: self._limit(name, one.size_limit) for name, one in told.items()}
                self._openings = {name: _Opening(one.partitions) for name, one in told.items()}
                self._producer = self._cluster.producer(max(min(self._limits.values()) - _ENVELOPE_BYTES, 1))
            yield self._producer
        except KafkaException as error:
            raise Unavailable(f"Kafka did not take a message: {error.args[0].str()}") from None

    def _limit(self, topic: str, told: int | None) -> int:
        """Where the brokers do not tell a topic's limit, each refusal halves our guess."""
        limit = min(self._cluster.largest_message, told or self._cluster.largest_message)
        if topic in self._refused_limits and limit >= self._refused_limits[topic]:
            return self._refused_limits[topic] // 2
        self._refused_limits.pop(topic, None)
        return limit

    def _queue(self, producer: Producer, topic: str, key: str | None, value: bytes, headers: dict[str, str]) -> bool:
        while True:
            try:
                producer.produce(topic, value, key, headers=list(headers.items()), on_delivery=self._delivered)
            except BufferError:
                producer.poll(_POLL_SECONDS)
                self._check_waiting()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.MSG_SIZE_TOO_LARGE:
                    raise
                return False
            else:
                return True

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        self._silent_since = None
        topic = message.topic() or ""
        if error is None:
            self._openings[topic].partitions.add(message.partition())
            return
        self._errors.append(error)
        if error.code() in _TOO_LARGE:
            self._refused_limits[topic] = self._limits[topic]

    def _check_waiting(self) -> None:
        self._check_deliveries()
        if self._interrupted.is_set():
            raise Unavailable("this process is shutting down, or no longer leads")
        self._silent_since = self._silent_since or time.monotonic()
        if time.monotonic() - self._silent_since > SILENCE_SECONDS:
            raise Unavailable(f"Kafka has acknowledged nothing for {SILENCE_SECONDS} seconds")

    def _check_deliveries(self) -> None:
        if self._errors:
            raise KafkaException(self._errors[0])
