"""Applying `--retention`."""

import logging
import time
from collections.abc import Mapping

from lakemark.catalog.history.retention.passes import Pass
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.records import now_millis
from lakemark.store.store import Store

log = logging.getLogger(__name__)
# Deleting a run outdates everybody's cached permissions, so runs go together, and not each at its moment.
_PAUSE_SECONDS = 3600


class Retention(BackgroundLoop):
    name = "retention"
    exclusive = True

    def __init__(self, store: Store, ages: Mapping[str, int]) -> None:
        super().__init__(store)
        self._ages = ages

    def step(self) -> None:
        self.apply(now_millis())
        self.interrupted.wait(_PAUSE_SECONDS)

    def apply(self, now: int) -> None:
        work = Pass(self.store.registry, {kind: now - age for kind, age in self._ages.items()}, is_patient=True)
        while not self.interrupted.is_set() and (steps := self.store.snapshot(work.plan)) is not None:
            for step in steps:
                began = time.monotonic()
                self.write(step)
                # SQLite has no queue for its lock, so the writers of other processes need to find it free.
                if self.interrupted.wait(time.monotonic() - began):
                    break
        if work.runs or work.points:
            log.info("old runs and points have expired", extra={"runs": work.runs, "points": work.points})
