"""How far the proposals of each Kafka partition have been stored. It moves in the transaction that stores them."""

from collections.abc import Mapping
from typing import NamedTuple

from lakemark.store.database import Connection


class Subscription(NamedTuple):
    group: str
    topic: str
    # A topic that is deleted and made again keeps its name, but counts its offsets from 0 under a new id.
    topic_id: str


class Position(NamedTuple):
    next_offset: int
    # The latest timestamp among the messages before it.
    time: int


def positions(db: Connection, subscription: Subscription) -> dict[int, Position]:
    rows = db.rows(
        "SELECT part, next_offset, time FROM consumed_offsets WHERE consumer_group = ? AND topic = ? AND topic_id = ?",
        *subscription,
    )
    return {partition: Position(offset, time) for partition, offset, time in rows}


def has_namesake(db: Connection, subscription: Subscription) -> bool:
    """Whether the group has read another topic of this name."""
    query = "SELECT count(*) FROM consumed_offsets WHERE consumer_group = ? AND topic = ? AND topic_id <> ?"
    return bool(db.value(query, *subscription))


def move(db: Connection, subscription: Subscription, moved: Mapping[int, Position]) -> None:
    for partition, position in moved.items():
        db.rows(
            "INSERT INTO consumed_offsets (consumer_group, topic, topic_id, part, next_offset, time)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (consumer_group, topic, topic_id, part)"
            " DO UPDATE SET next_offset = excluded.next_offset, time = excluded.time",
            *subscription,
            partition,
            *position,
        )
