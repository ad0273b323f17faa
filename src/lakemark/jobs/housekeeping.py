"""Small chores."""

import logging

from lakemark.catalog.secrets.keys import KeySource
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.errors import KeyUnavailable
from lakemark.model.records import now_millis
from lakemark.store import log as change_log
from lakemark.store import notices, scrolls, secrets, uploads
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_ABANDONED_MILLIS = 3600 * 1000


class Sweeper(BackgroundLoop):
    """Deletes expired scrolls and messages, and the uploads that a killed server left with no job."""

    name = "sweeper"
    exclusive = True

    def step(self) -> None:
        if swept := self.write(scrolls.sweep):
            log.info("expired scrolls were deleted", extra={"scrolls": swept})
        if swept := self.write(lambda db: uploads.sweep(db, now_millis() - _ABANDONED_MILLIS)):
            log.info("abandoned uploads were deleted", extra={"uploads": swept})
        self.write(lambda db: notices.sweep(db, now_millis()))
        self.interrupted.wait(60)


class KeyWatcher(BackgroundLoop):
    """Another process may seal a secret with a key that this one lacks. That is said now, not at its first use."""

    name = "key-watcher"

    def __init__(self, store: Store, keys: KeySource) -> None:
        super().__init__(store)
        self._keys = keys
        self.fault: str | None = None

    def step(self) -> None:
        needed, fault = self.store.snapshot(secrets.key_ids), None
        try:
            self._keys.read().require(needed)
        except KeyUnavailable as error:
            fault = str(error)
        if fault is not None and fault != self.fault:
            log.error("this process cannot open secrets; give every process the same keys", extra={"cause": fault})
        self.fault = fault
        self.stopping.wait(2)


class HeadWatcher(BackgroundLoop):
    """Notices other processes' writes, which wakes this one's followers and long polls."""

    name = "head-watcher"

    def step(self) -> None:
        self.store.head.advance(self.store.snapshot(change_log.head))
        self.stopping.wait(0.2)
