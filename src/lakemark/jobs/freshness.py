"""Judging freshness, which fails by nothing happening."""

import time

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.quality import freshness
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.records import Caller, now_millis
from lakemark.store.store import Store

_CALLER = Caller.unlimited("lakemark")
_JUDGED_AT_ONCE = 500
# It pauses this many times as long as a look took, so many assertions make it slower to notice, and not costlier.
_REST = 20


class FreshnessJudge(BackgroundLoop):
    name = "freshness"
    exclusive = True

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._revision: int | None = None
        self._next_due: int | None = None

    def step(self) -> None:
        began, head = time.monotonic(), self.store.head.value
        if head != self._revision or (self._next_due is not None and now_millis() > self._next_due):
            self.look()
            self._revision = head
        self.interrupted.wait(max(1.0, _REST * (time.monotonic() - began)))

    def look(self) -> None:
        registry, now = self.store.registry, now_millis()
        found = self.store.snapshot(lambda db: freshness.verdicts(Snapshot(db, registry, _CALLER)))
        self._next_due = min((one.due for one in found if one.due >= now), default=None)
        for some in in_batches([one.assertion.id for one in found if one.status_at(now) != one.was], _JUDGED_AT_ONCE):
            self._judge([*some])

    def _judge(self, assertions: list[int]) -> None:
        self.write(lambda db: freshness.judge(Transaction(db, self.store.registry, _CALLER), assertions))
