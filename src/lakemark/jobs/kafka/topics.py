"""Asking the brokers about our topics, and creating those that are missing."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from lakemark.jobs.kafka.cluster import Cluster
from lakemark.model.errors import Unavailable

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.2
ANSWER_SECONDS = 10
_NO_ANSWER = (KafkaError._TIMED_OUT, KafkaError._TIMED_OUT_QUEUE, KafkaError._TRANSPORT)
_SIZE_SETTING = "max.message.bytes"


class Topic(NamedTuple):
    id: str = ""
    partitions: int = 1
    # The largest batch that it takes, if the brokers let us know.
    size_limit: int | None = None


class Topics:
    def __init__(self, cluster: Cluster, role: str, interrupted: threading.Event) -> None:
        self._cluster, self._role, self._interrupted = cluster, role, interrupted
        self._client: AdminClient | None = None

    def find(self, topic: str) -> Topic:
        """Raises KafkaException if the brokers will not show the topic, or cannot create it."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            try:
                asked = self._admin().describe_topics(TopicCollection([topic]), request_timeout=ANSWER_SECONDS)
                found = self._answer(asked[topic])
                return Topic(str(found.topic_id), len(found.partitions))
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART or time.monotonic() > deadline:
                    raise
            self._create(topic)
            # The brokers learn of a new topic a moment after the controller.
            self._interrupted.wait(_POLL_SECONDS / 4)

    def describe(self, topic: str) -> Topic:
        """As much as the brokers will tell. A topic that is out of reach must not hold up messages for the others."""
        try:
            found = self.find(topic)
        except KafkaException as error:
            log.warning(
                "a Kafka topic cannot be found or created", extra={"topic": topic, "cause": error.args[0].str()}
            )
            return Topic()
        with suppress(KafkaException, KeyError):
            resource = ConfigResource(ResourceType.TOPIC, topic)
            asked = self._admin().describe_configs([resource], request_timeout=ANSWER_SECONDS)
            return found._replace(size_limit=int(self._answer(asked[resource])[_SIZE_SETTING].value))
        return found

    def serve_logs(self) -> None:
        if self._client is not None:
            self._client.poll(0)

    def close(self) -> None:
        self._client = None

    def _create(self, topic: str) -> None:
        """With the brokers' own number of partitions and replicas."""
        try:
            self._answer(self._admin().create_topics([NewTopic(topic)], request_timeout=ANSWER_SECONDS)[topic])
            log.info("created a Kafka topic", extra={"topic": topic})
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    def _admin(self) -> AdminClient:
        if self._client is None:
            self._client = self._cluster.admin(self._role)
        return self._client

    def _answer(self, asked: "Future[Any]") -> Any:
        while not self._interrupted.is_set():
            is_done = wait([asked], _POLL_SECONDS).done
            self.serve_logs()
            if is_done:
                error = asked.exception()
                if isinstance(error, KafkaException) and error.args[0].code() in _NO_ANSWER:
                    raise Unavailable(f"Kafka does not answer: {error.args[0].str()}")
                return asked.result()
        raise Unavailable("this process is shutting down, or no longer leads")
