"""Background work, each piece on a thread of its own, so that one that is stuck delays no other."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.store.database import Connection
from lakemark.store.leadership import Term
from lakemark.store.store import Store

T = TypeVar("T")
log = logging.getLogger(__name__)
_LONGEST_BACKOFF = 5.0
_STANDBY_SECONDS = 0.5
_FAILURES_BEFORE_HANDING_OVER = 3
# Failures this far apart have nothing to do with each other. Steps between them prove little: most find no work.
_RECOVERED_SECONDS = 60.0
# Time for every other candidate to try, even one that has just handed over itself.
_STAND_BACK_SECONDS = 3.0


@dataclass
class _Streak:
    """Failures that followed each other."""

    first: float
    last: float
    count: int = 0


class BackgroundLoop(ABC):
    name: str
    # Whether only one process of the catalog, the leader of this name, runs it at a time.
    exclusive = False
    # For how long it may keep failing before it lets another process try.
    patience_seconds = 5.0

    def __init__(self, store: Store) -> None:
        self.store = store
        self.stopping = threading.Event()
        # Set on stopping, and on losing the lead: a long step should give up when it sees this.
        self.interrupted = threading.Event()
        self.failures = 0
        self._term: Term | None = None
        self._streak: _Streak | None = None
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)

    @abstractmethod
    def step(self) -> None:
        """Wait a moment for work, and do it. After a failure it is called again, with a growing pause."""

    def failed(self) -> None:  # noqa: B027
        """Called after a step that raised."""

    def deposed(self) -> None:  # noqa: B027
        """Called on the job's thread when it has lost the lead. Another may do any amount before the next step."""

    def hand_over(self) -> bool:
        """Called when the job keeps failing, as the cause may lie in this process. Says whether it let go."""
        if self._term is None:
            return False
        self._step_down()
        return True

    def finish(self) -> None:  # noqa: B027
        """Called once, on the job's thread, when it stops. A leader keeps the lead until this returns."""

    @property
    def leads(self) -> bool:
        return self._term is not None and not self.interrupted.is_set()

    def confirm(self, db: Connection) -> None:
        """Raises unless this process leads. A write that begins with this ends before any successor's first step."""
        if self.exclusive:
            if self._term is None:
                raise Unavailable(f"this process does not lead {self.name}")
            self.store.leadership.confirm(db, self._term)

    def write(self, work: Callable[[Connection], T]) -> T:
        """A transaction that a deposed leader cannot make."""

        def confirmed(db: Connection) -> T:
            self.confirm(db)
            return work(db)

        result: T = self.store.submit(confirmed).result()
        return result

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self.interrupted.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        pause = 0.1
        while not self.stopping.is_set():
            began = time.monotonic()
            try:
                if not self.exclusive or self._lead():
                    self.step()
                pause = 0.1
            except Exception as error:
                if self.stopping.is_set():
                    break
                self.failures += 1
                details = {"job": self.name, "cause": str(error), "retry_seconds": pause}
                log.error("a background job failed", extra=details, exc_info=not isinstance(error, LakemarkError))
                if self._term is not None or not self.exclusive:
                    self.failed()
                    if self._keeps_failing(began) and self.hand_over():
                        log.warning("a job that keeps failing is left to other processes", extra={"job": self.name})
                        self._streak, pause = None, _STAND_BACK_SECONDS
                self.stopping.wait(pause)
                pause = min(pause * 2, _LONGEST_BACKOFF)
        try:
            self.finish()
        finally:
            self._resign()

    def _keeps_failing(self, step_began: float) -> bool:
        now, streak = time.monotonic(), self._streak
        if streak is None or step_began - streak.last > _RECOVERED_SECONDS:
            streak = self._streak = _Streak(now, now)
        streak.last, streak.count = now, streak.count + 1
        return streak.count >= _FAILURES_BEFORE_HANDING_OVER and now - streak.first >= self.patience_seconds

    def _lead(self) -> bool:
        if self._term is not None:
            if not self.interrupted.is_set():
                return True
            if self.stopping.is_set():
                return False
            self._step_down()
        self.interrupted.clear()
        self._term = self.store.leadership.take(self.name, self.interrupted)
        if self._term is None:
            self.stopping.wait(_STANDBY_SECONDS)
            return False
        try:
            # Writes exclude each other, so this waits for one that the last leader may still have open.
            self.write(lambda db: None)
        except Exception:
            self._resign()
            raise
        log.info("leading", extra={"job": self.name})
        # A stop may have come just before the event was cleared.
        return not self.stopping.is_set()

    def _step_down(self) -> None:
        self.interrupted.set()
        self._resign()
        log.warning("no longer leading", extra={"job": self.name})
        self.deposed()

    def _resign(self) -> None:
        term, self._term = self._term, None
        if term is not None:
            self.store.leadership.resign(term)
