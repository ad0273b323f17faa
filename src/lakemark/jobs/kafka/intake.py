"""Storing the proposals that arrive by Kafka, each once: its offset is kept in the transaction that stores it."""

import asyncio
import logging
from functools import partial
from typing import NamedTuple

from confluent_kafka import Message

from lakemark.catalog.catalog import Catalog
from lakemark.formats.proposals import Record, read_records
from lakemark.formats.stream_schemas import FAILED, PROPOSALS
from lakemark.jobs.kafka.cluster import CALLER, Cluster
from lakemark.jobs.kafka.framing import unframed
from lakemark.jobs.kafka.inbox import Inbox
from lakemark.jobs.kafka.outbox import Outbox
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, LakemarkError, Overloaded, Unavailable, clip
from lakemark.model.writes import Op, Proposal
from lakemark.store import consumed_offsets
from lakemark.store.consumed_offsets import Position
from lakemark.store.database import Connection
from lakemark.store.store import Store

log = logging.getLogger(__name__)


class _Arrival(NamedTuple):
    partition: int
    offset: int
    time: int
    record: Json
    # Or why the message holds none.
    proposal: Proposal | Exception


class _Repeated(Exception):
    """Some of a group were stored before: by this process ahead of a crash, or by the partition's next owner."""

    def __init__(self, others: list[_Arrival]) -> None:
        self.others = others


class Intake(BackgroundLoop):
    """What a failed step had not finished stays in its list for the next."""

    name = "kafka-proposals"
    # Well within max.poll.interval.ms, after which the group takes the partitions away unnoticed.
    patience_seconds = 30.0

    def __init__(self, store: Store, catalog: Catalog, cluster: Cluster) -> None:
        super().__init__(store)
        self._catalog = catalog
        self._outbox = Outbox(cluster, [FAILED], self.stopping)
        self._inbox = Inbox(store, cluster, PROPOSALS, self.stopping)
        # Groups that are each tried in one commit, the earliest last.
        self._waiting: list[list[_Arrival]] = []
        # The offset to commit for each partition.
        self._ends: dict[int, int] = {}

    def step(self) -> None:
        if not self._waiting and (arrivals := [self._read(message) for message in self._inbox.receive()]):
            self._waiting = [arrivals]
            self._ends = {arrival.partition: arrival.offset + 1 for arrival in arrivals}
        if self._waiting:
            asyncio.run(self._store_waiting())
            self._inbox.commit(self._ends)
        self._outbox.serve_logs()

    def failed(self) -> None:
        self._outbox.discard()

    def hand_over(self) -> bool:
        if not self._waiting:
            return False
        self._inbox.leave()
        self._waiting = []
        return True

    def finish(self) -> None:
        self._outbox.discard()
        self._inbox.leave()

    def _read(self, message: Message) -> _Arrival:
        place = message.partition() or 0, message.offset() or 0, message.timestamp()[1]
        value = message.value() or b""
        # The failed topic wants a proposal even for a message that holds none.
        raw = {"value": value, "contentType": "application/octet-stream"}
        record: Json = {"entityType": "", "changeType": "UPSERT", "aspect": raw}
        try:
            record = unframed(PROPOSALS, value)
            [proposal] = read_records(self._catalog.registry, [_as_sent_by_rest(record)])
        except Exception as error:
            return _Arrival(*place, record, error)
        return _Arrival(*place, record, proposal)

    async def _store_waiting(self) -> None:
        while self._waiting:
            group = self._waiting[-1]
            try:
                rest = [] if await self._try(group) else [group[len(group) // 2 :], group[: len(group) // 2]]
            except _Repeated as repeated:
                rest = [repeated.others] if repeated.others else []
            self._waiting[-1:] = rest

    async def _try(self, group: list[_Arrival]) -> bool:
        """False if the group has to be split, which is how a bad proposal is found among good ones."""
        # CREATE_ENTITY overlooks what its own batch created, and these proposals share one only by chance.
        if len(group) > 1 and any(
            isinstance(one.proposal, Exception) or one.proposal.op is Op.CREATE_ENTITY for one in group
        ):
            return False
        if isinstance(group[0].proposal, Exception):
            self._refuse(group[0], group[0].proposal)
            return True
        proposals = [one.proposal for one in group if not isinstance(one.proposal, Exception)]
        try:
            await self._catalog.writes.apply(CALLER, proposals, ingestion=True, first=partial(self._claim, group))
        except (Unavailable, Overloaded, _Repeated):
            raise
        except Exception as error:
            if len(group) > 1:
                return False
            self._refuse(group[0], error)
        return True

    def _claim(self, group: list[_Arrival], db: Connection) -> None:
        consumed_offsets.move(db, self._inbox.subscription, self._positions_after(group, db))

    def _positions_after(self, group: list[_Arrival], db: Connection) -> dict[int, Position]:
        """Raises unless every message of the group is new."""
        stored = consumed_offsets.positions(db, self._inbox.subscription)
        moved: dict[int, Position] = {}
        new = []
        for one in group:
            at = moved.get(one.partition) or stored.get(one.partition) or Position(0, one.time)
            # A broker that lost the end of its log gives those offsets out again, to messages of a later time.
            if one.offset >= at.next_offset or one.time > at.time:
                moved[one.partition] = Position(one.offset + 1, max(one.time, at.time))
                new.append(one)
        if len(new) < len(group):
            raise _Repeated(new)
        return moved

    def _refuse(self, arrival: _Arrival, error: Exception) -> None:
        """Even for a fault of our own: one message must not hold up all that follow it.

        The report comes before any later proposal is stored, as this one is never read again after that.
        """
        # As a write, so that a database which takes none does not make us report it again and again.
        self.write(partial(self._positions_after, [arrival]))
        is_ours = not isinstance(error, LakemarkError)
        where = f"partition {arrival.partition}, offset {arrival.offset}"
        log.warning("a proposal from Kafka was refused", extra={"at": where}, exc_info=error if is_ours else None)
        cause = "Lakemark failed on this proposal; its log has the cause" if is_ours else clip(str(error), 2000)
        record = arrival.record
        names = {name: clip(record.get(name) or "", 5000) for name in ("entityType", "entityUrn", "aspectName")}
        outline = {**names, "changeType": record["changeType"]}
        forms = [{"metadataChangeProposal": form, "error": f"{where}: {cause}"} for form in (record, outline)]
        self._outbox.send(FAILED, names["entityUrn"] or None, forms, {})
        self._outbox.settle()
        self.write(partial(self._claim, [arrival]))


def _as_sent_by_rest(record: Json) -> Record:
    fields = dict(record)
    for name in ("aspect", "entityKeyAspect"):
        if payload := record[name]:
            try:
                fields[name] = {**payload, "value": payload["value"].decode()}
            except UnicodeDecodeError:
                raise Invalid(f"{name} is not UTF-8") from None
    return codec.convert(fields, Record, "the proposal")
