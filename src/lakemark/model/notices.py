"""What people are told. It is stored as ids alone: the words are found when it is read, with the reader's rights."""

from enum import StrEnum

from msgspec import Struct


class CauseKind(StrEnum):
    """The values are stored. A message lists its causes in this order."""

    CHECK = "check_failed"
    CRAWL = "crawl_failed"
    DELETED = "table_deleted"
    DROPPED = "column_dropped"
    RETYPED = "column_retyped"
    TAG_REMOVED = "tag_removed"
    TAG_ADDED = "tag_added"


class Cause(Struct, frozen=True, array_like=True, gc=False):
    kind: CauseKind
    # The node that it happened to.
    subject: int
    # The node of the check or the tag, the id of the crawl's job, or the revision that changed the table.
    detail: int

    @property
    def nodes(self) -> tuple[int, ...]:
        """Only somebody who sees all of these may hear of it."""
        names_node = self.kind in (CauseKind.CHECK, CauseKind.TAG_ADDED, CauseKind.TAG_REMOVED)
        return (self.subject, self.detail) if names_node else (self.subject,)


class Notice(Struct, frozen=True, array_like=True):
    """One reader's share of what happened at about one time."""

    causes: tuple[Cause, ...]
    # What the causes reach, of all that the reader owns or watches.
    affected: tuple[int, ...]
    # Whether there were more causes than are kept.
    is_cut: bool = False
