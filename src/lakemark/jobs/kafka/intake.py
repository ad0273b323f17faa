"""Storing the proposals that arrive by Kafka. An offset is committed once its proposal is stored or reported."""

import asyncio
import logging
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from lakemark.catalog.catalog import Catalog
from lakemark.formats.proposals import Record, read_records
from lakemark.formats.stream_schemas import FAILED, PROPOSALS
from lakemark.jobs.kafka.cluster import CALLER, Cluster
from lakemark.jobs.kafka.framing import unframed
from lakemark.jobs.kafka.outbox import Outbox
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, LakemarkError, Overloaded, Unavailable, clip
from lakemark.model.writes import Op, Proposal
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_BATCH_MESSAGES = 500
_WAIT_SECONDS = 0.2


class _Arrival(NamedTuple):
    message: Message
    record: Json
    proposal: Proposal


class _Refusal(NamedTuple):
    record: Json
    cause: str


class Intake(BackgroundLoop):
    """What a failed step had not finished stays in its lists, so the next repeats nothing that was stored."""

    name = "kafka-proposals"
    # Well within max.poll.interval.ms, after which the group takes the partitions away unnoticed.
    patience_seconds = 30.0

    def __init__(self, store: Store, catalog: Catalog, cluster: Cluster) -> None:
        super().__init__(store)
        self._catalog = catalog
        self._cluster = cluster
        self._topic = cluster.prefix + PROPOSALS
        self._outbox = Outbox(cluster, self.stopping)
        # Only to check its settings: a job joins the group when it runs, or it would hold partitions idle.
        cluster.consumer().close()
        self._consumer: Consumer | None = None
        # Groups that are each tried in one commit, the earliest last.
        self._waiting: list[list[_Arrival]] = []
        self._refused: list[_Refusal] = []
        # The offset to commit for each partition.
        self._ends: dict[int, int] = {}

    def step(self) -> None:
        self._outbox.serve_logs()
        if not self._ends:
            self._take()
        if self._waiting:
            asyncio.run(self._store_waiting())
        if self._refused:
            self._report_refused()
        if self._ends and self._consumer is not None:
            offsets, self._ends = self._offsets(), {}
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def failed(self) -> None:
        self._outbox.discard()

    def hand_over(self) -> bool:
        """Leave the group, and forget what is not stored: stored later, it could undo a successor's newer writes."""
        if not self._waiting or self._consumer is None:
            return False
        for group in self._waiting:
            for message, _, _ in group:
                partition = message.partition() or 0
                self._ends[partition] = min(self._ends[partition], message.offset() or 0)
        if not self._refused:
            with suppress(KafkaException):
                self._consumer.commit(offsets=self._offsets(), asynchronous=True)
        self._close_consumer()
        self._waiting, self._refused, self._ends = [], [], {}
        return True

    def finish(self) -> None:
        self._outbox.discard()
        self._close_consumer()

    def _offsets(self) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, end) for partition, end in self._ends.items()]

    def _take(self) -> None:
        arrivals = []
        for message in self._receive():
            self._ends[message.partition() or 0] = (message.offset() or 0) + 1
            arrivals += self._read(message)
        self._waiting = [arrivals] if arrivals else []

    def _receive(self) -> list[Message]:
        try:
            if self._consumer is None:
                self._consumer = self._subscribed()
            received = self._consumer.consume(_BATCH_MESSAGES, _WAIT_SECONDS)
            for fault in _faults(received):
                if fault.fatal():
                    raise KafkaException(fault)
                log.warning("Kafka reported a fault", extra={"job": self.name, "cause": fault.str()})
        except KafkaException as error:
            # Its successor starts from the committed offsets, and so takes again whatever this one had received.
            self._close_consumer()
            raise Unavailable(f"the Kafka consumer failed: {error.args[0].str()}") from None
        return [message for message in received if message.error() is None]

    def _subscribed(self) -> Consumer:
        consumer = self._cluster.consumer()
        consumer.subscribe([self._topic])
        return consumer

    def _close_consumer(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            with suppress(KafkaException):
                consumer.close()

    def _read(self, message: Message) -> list[_Arrival]:
        value = message.value() or b""
        # The failed topic wants a proposal even for a message that holds none.
        raw = {"value": value, "contentType": "application/octet-stream"}
        record: Json = {"entityType": "", "changeType": "UPSERT", "aspect": raw}
        try:
            record = unframed(PROPOSALS, value)
            [proposal] = read_records(self._catalog.registry, [_as_sent_by_rest(record)])
        except Exception as error:
            self._refuse(message, record, error)
            return []
        return [_Arrival(message, record, proposal)]

    async def _store_waiting(self) -> None:
        while self._waiting:
            group = self._waiting[-1]
            is_done = await self._try(group)
            self._waiting.pop()
            if not is_done:
                self._waiting += group[len(group) // 2 :], group[: len(group) // 2]

    async def _try(self, group: list[_Arrival]) -> bool:
        """False if the group has to be split, which is how a bad proposal is found among good ones."""
        proposals = [arrival.proposal for arrival in group]
        # CREATE_ENTITY overlooks what its own batch created, and these proposals share one only by chance.
        if len(group) > 1 and any(proposal.op is Op.CREATE_ENTITY for proposal in proposals):
            return False
        try:
            await self._catalog.writes.apply(CALLER, proposals, ingestion=True)
        except (Unavailable, Overloaded):
            raise
        except Exception as error:
            if len(group) > 1:
                return False
            self._refuse(group[0].message, group[0].record, error)
        return True

    def _refuse(self, message: Message, record: Json, error: Exception) -> None:
        """Even for a fault of our own: one message must not hold up all that follow it."""
        is_ours = not isinstance(error, LakemarkError)
        where = f"partition {message.partition()}, offset {message.offset()}"
        log.warning("a proposal from Kafka was refused", extra={"at": where}, exc_info=is_ours)
        cause = "Lakemark failed on this proposal; its log has the cause" if is_ours else clip(str(error), 2000)
        self._refused.append(_Refusal(record, f"{where}: {cause}"))

    def _report_refused(self) -> None:
        for record, cause in self._refused:
            names = {name: clip(record.get(name) or "", 5000) for name in ("entityType", "entityUrn", "aspectName")}
            outline = {**names, "changeType": record["changeType"]}
            forms = [{"metadataChangeProposal": form, "error": cause} for form in (record, outline)]
            self._outbox.send(FAILED, names["entityUrn"] or None, forms, {})
        self._outbox.settle()
        self._refused = []


def _as_sent_by_rest(record: Json) -> Record:
    fields = dict(record)
    for name in ("aspect", "entityKeyAspect"):
        if payload := record[name]:
            try:
                fields[name] = {**payload, "value": payload["value"].decode()}
            except UnicodeDecodeError:
                raise Invalid(f"{name} is not UTF-8") from None
    return codec.convert(fields, Record, "the proposal")


def _faults(messages: list[Message]) -> list[KafkaError]:
    return [fault for message in messages if (fault := message.error()) is not None]
