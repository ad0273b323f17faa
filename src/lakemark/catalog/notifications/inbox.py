"""A person's own messages. Each is judged again, with today's rights, whenever it is read or counted."""

from collections.abc import Collection
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.notifications.messages import Message, causes_shown, compose, nodes_shown
from lakemark.catalog.notifications.watches import person_of
from lakemark.model import limits
from lakemark.model.notices import Notice
from lakemark.store import notices
from lakemark.store.notices import LAST_ID

__all__ = ["LAST_ID", "Entry", "Page", "count_unread", "mark_read", "page_of", "set_wants_mail"]


class Entry(NamedTuple):
    id: int
    time: int
    is_unread: bool
    message: Message


class Page(NamedTuple):
    # Newest first.
    entries: list[Entry]
    # The `before` of the next page, if there is one.
    cursor: int | None


def page_of(snapshot: Snapshot, before: int, limit: int, only_unread: bool) -> Page:
    db, person, found = unfiltered(snapshot), person_of(snapshot), list[Entry]()
    while rows := notices.newest(db, person, before, limit + 1, only_unread):
        for row in rows:
            if message := compose(snapshot, row.notice):
                if len(found) == limit:
                    return Page(found, found[-1].id)
                found.append(Entry(row.id, row.time, row.is_unread, message))
        before = rows[-1].id
    return Page(found, None)


def count_unread(snapshot: Snapshot) -> int:
    """Every page shows this, so the first cause and entity of each message are tried before all of them are."""
    rows = notices.newest(unfiltered(snapshot), snapshot.caller.urn, LAST_ID, limits.INBOX_MESSAGES, True)
    whole = [row.notice for row in rows]
    firsts = [Notice(one.causes[:1], one.affected[:1]) for one in whole]
    shown = nodes_shown(snapshot, firsts)
    doubtful = [one for one, first in zip(whole, firsts, strict=True) if not causes_shown(first, shown)]
    shown = nodes_shown(snapshot, doubtful)
    return len(whole) - sum(not causes_shown(one, shown) for one in doubtful)


def mark_read(transaction: Transaction, ids: Collection[int] = (), through: int = 0) -> None:
    """Some messages, and all up to one. What has arrived since the reader last looked stays unread."""
    notices.mark_read(unfiltered(transaction), person_of(transaction), ids, through)


def set_wants_mail(transaction: Transaction, wants: bool) -> None:
    notices.set_refuses_mail(unfiltered(transaction), person_of(transaction), not wants)
