"""Finding what people should be told, once the writes that belong together have ended."""

import time

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.notifications.channels import Channels
from lakemark.catalog.notifications.failures import pass_over_old_failures
from lakemark.catalog.notifications.fan_out import News, news_after, store_news
from lakemark.jobs.runner import BackgroundLoop
from lakemark.model.records import Caller
from lakemark.store import announcements
from lakemark.store.database import Connection
from lakemark.store.store import Store

_CALLER = Caller.unlimited("lakemark")
_POLL_SECONDS = 1.0
# A tool reports one run in many writes. It is taken to have ended when nothing has been written for this long.
QUIET_SECONDS = 5.0
# For a catalog that is never quiet, and for one in which a load or a crawl is still under way.
_LONGEST_WAIT_SECONDS, _LONGEST_JOB_WAIT_SECONDS = 60.0, 600.0
# A look that finds nothing is not worth a write each time.
_UNSAVED_SECONDS = 60.0


class Notifier(BackgroundLoop):
    name = "notifier"
    exclusive = True

    def __init__(self, store: Store, channels: Channels) -> None:
        super().__init__(store)
        self._channels = channels
        self.deposed()

    def deposed(self) -> None:
        self._last: News | None = None
        self._seen: object = None
        self._saved_at = self._moved_at = time.monotonic()
        self._unsaved = False
        # Since when something has waited to be looked at.
        self._waiting_since: float | None = None

    def failed(self) -> None:
        # A write whose reply was lost may have been stored all the same.
        self.deposed()

    def step(self) -> None:
        if self._seen is None and self.store.snapshot(lambda db: announcements.setting(db, "upgraded")):
            self.write(pass_over_old_failures)
        newest, unfinished = self.store.snapshot(announcements.job_progress)
        now, seen = time.monotonic(), (self.store.head.value, newest, unfinished)
        if seen != self._seen:
            self._seen, self._moved_at, self._waiting_since = seen, now, self._waiting_since or now
        longest = _LONGEST_JOB_WAIT_SECONDS if unfinished else _LONGEST_WAIT_SECONDS
        if self._waiting_since and (now - self._moved_at >= QUIET_SECONDS or now - self._waiting_since >= longest):
            self._waiting_since = None
            self.look()
        if self._last and self._unsaved and now - self._saved_at >= _UNSAVED_SECONDS:
            self._save(self._last)
        self.interrupted.wait(_POLL_SECONDS)

    def look(self) -> None:
        def read(db: Connection) -> tuple[int, News]:
            last, stored = self._last, announcements.setting(db, "position")
            after = (last.revision, last.job) if last else (stored, 0)
            return stored, news_after(Snapshot(db, self.store.registry, _CALLER), self._channels.login_mode(db), *after)

        stored, news = self.store.snapshot(read)
        self._unsaved = news.revision != stored
        if not news.is_empty:
            self._save(news)
        self._last = news

    def _save(self, news: News) -> None:
        self.write(lambda db: store_news(db, news))
        self._saved_at, self._unsaved = time.monotonic(), False
