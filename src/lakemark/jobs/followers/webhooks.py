"""Delivering webhooks. Each that is behind has a task of its own, so one that is stuck delays no other."""

import asyncio
import logging
import random
import secrets
from collections.abc import Callable
from typing import TypeVar

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.notifications.webhooks import Webhooks
from lakemark.formats.webhook_payloads import signed_headers
from lakemark.jobs.followers.webhook_batches import WebhookBatch, next_batch
from lakemark.jobs.followers.webhook_sender import Sender
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.model.records import now_millis
from lakemark.store import webhooks
from lakemark.store.database import Connection
from lakemark.store.store import Store
from lakemark.store.webhooks import Webhook

T = TypeVar("T")
log = logging.getLogger(__name__)

DELIVERY_SECONDS = 15.0
# What a lease has beyond its delivery's time: room to record the outcome, and for clocks that differ.
_LEASE_MARGIN_SECONDS = 15.0
FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 600.0
# Also gathers a stream of small writes into batches.
_POLL_SECONDS = 0.2
_SHUTDOWN_SECONDS = 1.0


def webhook_jobs(store: Store, catalog: Catalog) -> list[BackgroundLoop]:
    return [WebhookCourier(store, catalog.webhooks)]


def retry_seconds(failures: int) -> float:
    """Spread a little, so that the webhooks of one receiver do not all come back at once."""
    return min(FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 30), _LONGEST_RETRY_SECONDS) * random.uniform(0.8, 1)


class WebhookCourier(BackgroundLoop):
    name = "webhooks"

    def __init__(self, store: Store, subscriptions: Webhooks) -> None:
        super().__init__(store)
        self._subscriptions = subscriptions
        self._sender = Sender(subscriptions.guard)
        self._holder = secrets.token_hex(8)
        self._has_leased = False

    def step(self) -> None:
        if not self.stopping.wait(_POLL_SECONDS) and self.store.snapshot(self._due):
            asyncio.run(self._deliver_until_idle())

    def finish(self) -> None:
        # Lets the next process go on at once. The store finishes this before it closes; if it fails, leases expire.
        if self._has_leased:
            self.store.submit(lambda db: webhooks.release(db, self._holder))

    def _due(self, db: Connection, id_: int | None = None) -> list[Webhook]:
        return webhooks.due(db, self._holder, id_)

    async def _deliver_until_idle(self) -> None:
        # However many webhooks there are, a request waits behind at most one of their reads or writes.
        self._reading, self._writing = asyncio.Lock(), asyncio.Lock()
        tasks: dict[int, asyncio.Task[None]] = {}
        while not self.stopping.is_set():
            tasks = {id_: task for id_, task in tasks.items() if not task.done()}
            for webhook in await self._read(self._due):
                if webhook.id not in tasks:
                    tasks[webhook.id] = asyncio.create_task(self._catch_up(webhook.id))
            if not tasks:
                return
            await asyncio.sleep(_POLL_SECONDS)
        if tasks:
            # `asyncio.run` cancels what is left, and those batches are sent again after the restart.
            await asyncio.wait(tasks.values(), timeout=_SHUTDOWN_SECONDS)

    async def _catch_up(self, id_: int) -> None:
        try:
            while not self.stopping.is_set() and await self._handle_batch(id_):
                pass
        except Exception as error:
            self.failures += 1
            details = {"webhook": id_, "cause": str(error)}
            log.error("a webhook could not be handled", extra=details, exc_info=not isinstance(error, LakemarkError))
            await asyncio.sleep(FIRST_RETRY_SECONDS)

    async def _handle_batch(self, id_: int) -> bool:
        """Whether to go straight on to another."""
        found = await self._read(lambda db: [(webhook, next_batch(db, webhook)) for webhook in self._due(db, id_)])
        if not found:
            return False
        [(webhook, batch)] = found
        deadline = await self._write(lambda db: self._claim(db, webhook, batch))
        if deadline is None:
            return False
        error = None
        if batch.body is not None:
            error = await self._send(id_, batch.message_id, batch.body, deadline)
            await self._write(lambda db: self._settle(db, webhook, batch, error))
        return error is None and not batch.reaches_head

    def _claim(self, db: Connection, seen: Webhook, batch: WebhookBatch) -> int | None:
        """The time by which the delivery must end; None if another process or an admin got there first."""
        if webhooks.by_id(db, seen.id) != seen:
            return None
        deadline = now_millis() + int(DELIVERY_SECONDS * 1000)
        if batch.body is None:
            webhooks.advance(db, seen.id, batch.end)
        else:
            self._has_leased = True
            webhooks.lease(db, seen.id, self._holder, deadline + int(_LEASE_MARGIN_SECONDS * 1000), batch.end)
        return deadline

    async def _send(self, id_: int, message_id: str, body: bytes, deadline: int) -> str | None:
        """Gives the error, if there is one."""
        try:
            target, secret = await self._read(lambda db: self._subscriptions.destination(db, id_))
            now = now_millis()
            if now >= deadline:
                # The lease may be another's by now, and this batch an old one.
                raise Unavailable("the server was too busy to start the delivery in time")
            headers = signed_headers(secret, message_id, now // 1000, body)
            await self._sender.post(target, headers, body, (deadline - now) / 1000)
        except Exception as error:
            # A library's message could quote the URL.
            cause = str(error) if isinstance(error, LakemarkError) else f"unexpected {type(error).__name__}"
            log.warning("a webhook's delivery failed", extra={"webhook": id_, "cause": cause})
            return cause
        return None

    def _settle(self, db: Connection, sent: Webhook, batch: WebhookBatch, error: str | None) -> None:
        webhook = webhooks.by_id(db, sent.id)
        if webhook is None or webhook.holder != self._holder:
            return
        webhooks.release(db, self._holder, webhook.id)
        # A replay, or a process that found our lease expired, may have moved the cursor meanwhile.
        if (webhook.replays, webhook.position) != (sent.replays, sent.position):
            return
        if error is None:
            webhooks.advance(db, webhook.id, batch.end)
        else:
            webhooks.note_failure(db, webhook.id, error, now_millis() + int(retry_seconds(webhook.failures + 1) * 1000))

    async def _read(self, read: Callable[[Connection], T]) -> T:
        async with self._reading:
            return await self.store.read(read)

    async def _write(self, work: Callable[[Connection], T]) -> T:
        async with self._writing:
            return await self.store.transact(work)
