"""Delivering mail and chat. A message leaves the outbox only once a server has taken it."""

import logging
import time
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

from lakemark.catalog.core.background import in_background
from lakemark.catalog.notifications.apprise_targets import Refused
from lakemark.catalog.notifications.channels import Channels
from lakemark.jobs.followers.webhooks import retry_seconds
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model import limits
from lakemark.model.errors import KeyUnavailable, Unavailable
from lakemark.model.records import now_millis
from lakemark.store import channels
from lakemark.store.channels import Channel, Waiting
from lakemark.store.database import Connection
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0
_SHUTDOWN_SECONDS = 2.0


class _Delivery(NamedTuple):
    channel: Channel
    message: Waiting
    done: "Future[None]"
    deadline: float


class MessageCourier(BackgroundLoop):
    """Each channel makes one delivery at a time, on a thread of its own, so one that is stuck delays no other."""

    name = "messages"
    exclusive = True

    def __init__(self, store: Store, known: Channels) -> None:
        super().__init__(store)
        self._channels = known
        self._under_way: dict[int, _Delivery] = {}

    def step(self) -> None:
        found = [one.id for one in self.store.snapshot(channels.every) if one.id not in self._under_way]
        # Every channel gets its turn before any gets a second.
        is_busy = sum(map(self._begin, found))
        if self._under_way:
            wait([one.done for one in self._under_way.values()], 0.2, "FIRST_COMPLETED")
            self._settle_ended()
        elif not is_busy:
            self.interrupted.wait(_POLL_SECONDS)

    def finish(self) -> None:
        wait([one.done for one in self._under_way.values()], _SHUTDOWN_SECONDS)
        try:
            self._settle_ended()
        except Unavailable:
            log.warning("the end of a delivery could not be recorded, so its message will be sent again")

    def _begin(self, id_: int) -> bool:
        """Whether the channel had a message that was due."""

        def read(db: Connection) -> tuple[Channel, Waiting] | None:
            channel, now = next((one for one in channels.every(db) if one.id == id_), None), now_millis()
            message = channels.next_due(db, id_, now) if channel and channel.retry_at <= now else None
            return (channel, message) if channel and message else None

        if (due := self.store.snapshot(read)) is None:
            return False
        channel, message = due
        try:
            letter = self.store.snapshot(lambda db: self._channels.letter(db, channel, message))
        except KeyUnavailable as error:
            self.write(partial(_record, channel, message, error))
            return True
        if letter is None:
            self.write(lambda db: channels.dequeue(db, message.id))
            return True
        # If the lead changes meanwhile, the next leader leaves this message alone until the delivery must have ended.
        self.write(lambda db: channels.postpone(db, message.id, now_millis() + 2000 * limits.SEND_SECONDS))
        done = in_background(partial(self._channels.send, letter))
        self._under_way[id_] = _Delivery(channel, message, done, time.monotonic() + limits.SEND_SECONDS)
        return True

    def _settle_ended(self) -> None:
        for id_, one in list(self._under_way.items()):
            if one.done.done() or time.monotonic() > one.deadline:
                late = Unavailable("the channel's server did not answer in time")
                error = one.done.exception() if one.done.done() else late
                # Not a leader's write: a delivery that has happened is to be recorded by whoever made it.
                self.store.submit(partial(_record, one.channel, one.message, error)).result()
                del self._under_way[id_]


def _record(channel: Channel, message: Waiting, error: BaseException | None, db: Connection) -> None:
    now = now_millis()
    if error is None:
        channels.dequeue(db, message.id)
        channels.note_success(db, channel.id, now)
        return
    details = {"channel": channel.name, "cause": str(error)}
    if not isinstance(error, Refused):
        log.warning("a message could not be delivered", extra=details)
        channels.postpone(db, message.id, 0)
        channels.note_failure(db, channel.id, str(error), now + int(retry_seconds(channel.failures + 1) * 1000))
    elif message.refusals >= limits.MESSAGE_REFUSALS:
        log.error("a message was refused too often, and is given up", extra=details)
        channels.dequeue(db, message.id)
    else:
        log.warning("a message was refused", extra=details)
        channels.note_refusal(db, message.id, str(error), now + int(retry_seconds(message.refusals + 1) * 1000))
