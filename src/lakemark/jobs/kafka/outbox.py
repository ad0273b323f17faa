"""Sending records in order, and knowing when the brokers hold them all."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaError, KafkaException, Producer

from lakemark.jobs.kafka.cluster import Cluster
from lakemark.jobs.kafka.framing import framed
from lakemark.model.codec import Json
from lakemark.model.errors import TooLarge, Unavailable

_POLL_SECONDS = 0.2
# Waiting for ever would keep the job from a process that can reach the brokers.
SILENCE_SECONDS = 30


class Outbox:
    """After any error, call `discard` and send again all that `settle` had not confirmed."""

    def __init__(self, cluster: Cluster, interrupted: threading.Event) -> None:
        self._cluster = cluster
        self._interrupted = interrupted
        self._producer: Producer | None = cluster.producer()
        self._errors: list[KafkaError] = []
        self._silent_since: float | None = None

    def send(self, topic: str, key: str | None, forms: Iterable[Json], headers: dict[str, str]) -> None:
        """Queue the first form of a record that is small enough."""
        with self._producing() as producer:
            for record in forms:
                if self._queue(producer, self._cluster.prefix + topic, key, framed(topic, record), headers):
                    return
        raise TooLarge(f"a message for {topic} is too large even without its values; raise message.max.bytes")

    def settle(self) -> None:
        """Returns once the brokers have acknowledged everything."""
        with self._producing() as producer:
            while producer.flush(_POLL_SECONDS):
                self._check_waiting()
            self._check_deliveries()

    def serve_logs(self) -> None:
        with self._producing() as producer:
            producer.poll(0)

    def discard(self) -> None:
        """A producer that has met a gap refuses all further work, so a new one will take over."""
        if self._producer is not None:
            self._producer.purge()
            # Frees the purged messages, and may report again the fault that brought us here.
            with suppress(KafkaException):
                self._producer.poll(0)
        self._producer, self._errors, self._silent_since = None, [], None

    @contextmanager
    def _producing(self) -> Iterator[Producer]:
        try:
            if self._producer is None:
                self._producer = self._cluster.producer()
            yield self._producer
        except KafkaException as error:
            raise Unavailable(f"Kafka did not take a message: {error.args[0].str()}") from None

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

    def _delivered(self, error: KafkaError | None, message: object) -> None:
        self._silent_since = None
        if error is not None:
            self._errors.append(error)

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
