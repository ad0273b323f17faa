"""From what has happened to a message for each person and channel. Only storing them holds up other writes."""

from dataclasses import dataclass, field

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.owners import USER
from lakemark.catalog.notifications.changes import changes_after
from lakemark.catalog.notifications.failures import Failures, new_failures
from lakemark.catalog.notifications.recipients import LoginMode, address_of, audience_of, rights_of
from lakemark.catalog.notifications.spread import Spread
from lakemark.model import urns
from lakemark.model.notices import Cause, Notice
from lakemark.model.records import now_millis
from lakemark.store import announcements, channels, notices
from lakemark.store.database import Connection


@dataclass
class News:
    # The last revision and the last job that it accounts for.
    revision: int
    job: int
    failures: Failures
    causes: set[Cause]
    inboxes: dict[str, Notice] = field(default_factory=dict)
    outbox: list[tuple[int, str, Notice]] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.causes or self.failures.begun or self.failures.ended)


def news_after(everything: Snapshot, mode: LoginMode, revision: int, job: int) -> News:
    db = unfiltered(everything)
    failures, (newest, unfinished) = new_failures(db, job), announcements.job_progress(db)
    causes = failures.causes | changes_after(db, revision)
    news = News(everything.head(), min(unfinished, default=newest + 1) - 1, failures, causes)
    if causes:
        _address(everything, mode, news)
    return news


def _address(everything: Snapshot, mode: LoginMode, news: News) -> None:
    db, spread = unfiltered(everything), Spread(everything, news.causes)

    def notice_for(recipient: str, minded: set[int]) -> Notice | None:
        caller = rights_of(db, mode, recipient)
        return spread.notice_for(Snapshot(db, everything.registry, caller), minded) if caller else None

    every, mailed = channels.every(db), set[tuple[str, tuple[Cause, ...]]]()
    mail = next((one for one in every if one.kind == "mail"), None)
    for recipient, minded in sorted(audience_of(everything, spread.reached).items()):
        if (notice := notice_for(recipient, minded)) is None:
            continue
        if urns.kind_of(recipient) == USER:
            news.inboxes[recipient] = notice
        address = mail and not notices.refuses_mail(db, recipient) and address_of(db, mode, recipient)
        # One person often has two URNs: dbt names owners by their addresses.
        if mail and address and (key := (address.lower(), notice.causes)) not in mailed:
            mailed.add(key)
            news.outbox.append((mail.id, recipient, notice))
    for channel in every:
        if channel.reader and (notice := notice_for(channel.reader, spread.reached)):
            news.outbox.append((channel.id, channel.reader, notice))


def store_news(db: Connection, news: News) -> None:
    """The messages and the position are one write, so no crash can lose or repeat a cause."""
    now = now_millis()
    announcements.update(db, news.failures.begun, news.failures.ended)
    announcements.put_setting(db, "position", news.revision)
    notices.add(db, news.inboxes, now)
    channels.enqueue(db, news.outbox, now)
