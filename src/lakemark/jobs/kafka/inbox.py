"""Receiving messages as a member of the consumer group, and knowing which topic they came from."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, TopicPartition

from lakemark.jobs.kafka.cluster import CONSUMER, Cluster
from lakemark.jobs.kafka.topics import Topics
from lakemark.model.errors import Unavailable
from lakemark.store import consumed_offsets
from lakemark.store.consumed_offsets import Subscription
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_BATCH_MESSAGES = 500
_WAIT_SECONDS = 0.2
_IDLE_CHECK_SECONDS = 3.0


class Inbox:
    def __init__(self, store: Store, cluster: Cluster, topic: str, interrupted: threading.Event) -> None:
        self._store, self._cluster = store, cluster
        self._topics = Topics(cluster, CONSUMER, interrupted)
        # Only to check its settings: a job joins the group when it runs, or it would hold partitions idle.
        cluster.consumer().close()
        self._consumer: Consumer | None = None
        self._checked = 0.0
        self._received: list[Message] = []
        self.subscription = Subscription(cluster.group, cluster.prefix + topic, "")

    def receive(self) -> list[Message]:
        """The next messages of `subscription`. If the brokers are silent, they are kept for the next call."""
        try:
            consumer = self._consumer or self._join()
            self._received = self._received or self._consume(consumer)
            if self._is_replaced():
                log.warning("a Kafka topic was deleted and made again", extra={"topic": self.subscription.topic})
                self.leave()
        except KafkaException as error:
            self.leave()
            raise Unavailable(f"cannot read {self.subscription.topic}: {error.args[0].str()}") from None
        received, self._received = self._received, []
        return received

    def commit(self, ends: Mapping[int, int]) -> None:
        """Spares the next member some reading, and shows the group's lag. Nothing is stored twice if it is lost."""
        if self._consumer is not None and ends:
            offsets = [TopicPartition(self.subscription.topic, partition, end) for partition, end in ends.items()]
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def leave(self) -> None:
        """The next member starts from the committed offsets, and so takes again whatever this one had received."""
        consumer, self._consumer, self._received = self._consumer, None, []
        if consumer is not None:
            with suppress(KafkaException):
                consumer.close()
        self._topics.close()

    def _join(self) -> Consumer:
        self.subscription = self.subscription._replace(topic_id=self._topics.find(self.subscription.topic).id)
        self._consumer = self._cluster.consumer()
        self._consumer.subscribe([self.subscription.topic], on_assign=self._assigned)
        return self._consumer

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """A late commit can leave a deleted topic's offsets on its namesake, whose first messages they would skip."""
        if not self._store.snapshot(lambda db: consumed_offsets.has_namesake(db, self.subscription)):
            return
        begun = self._store.snapshot(lambda db: consumed_offsets.positions(db, self.subscription))
        for one in partitions:
            one.offset = begun[one.partition].next_offset if one.partition in begun else OFFSET_BEGINNING
        (consumer.incremental_assign if self._cluster.assigns_incrementally else consumer.assign)(partitions)

    def _consume(self, consumer: Consumer) -> list[Message]:
        try:
            received = consumer.consume(_BATCH_MESSAGES, _WAIT_SECONDS)
        except Exception:
            self.leave()
            raise
        for message in received:
            if (fault := message.error()) is not None:
                if fault.fatal():
                    raise KafkaException(fault)
                log.warning("Kafka reported a fault", extra={"topic": self.subscription.topic, "cause": fault.str()})
        return [message for message in received if message.error() is None]

    def _is_replaced(self) -> bool:
        """Messages do not carry their topic's id. If it is the same before and after they arrive, it is theirs."""
        if not self._received and time.monotonic() - self._checked < _IDLE_CHECK_SECONDS:
            return False
        try:
            return self._topics.find(self.subscription.topic).id != self.subscription.topic_id
        finally:
            self._checked = time.monotonic()
