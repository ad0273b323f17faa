"""What happened to an entity or to the whole catalog, commit by commit."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, TypeVar

from msgspec import Struct

from lakemark.catalog.access.redaction import visible_transitions
from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.formats.differences import Difference, differences, put_in_words, urns_in
from lakemark.model import codec, urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node, Transition, iso_time
from lakemark.store import log

Outcome = Literal["created", "changed", "deleted", "purged"]
_AT_ONCE = 500
# How long a read goes on past changes that it cannot use, before it answers with what it has.
SKIPPING_SECONDS = 2
# Of encoded differences, which take about ten times that in memory.
_PAGE_BYTES = 4 * 1024 * 1024
T = TypeVar("T")


class PageMeter:
    """Ends a page early, by its size or its time. Ask only once the cursor has moved."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + SKIPPING_SECONDS
        self._bytes = 0

    def counted(self, item: T) -> T:
        self._bytes += len(codec.encode(item))
        return item

    @property
    def is_full(self) -> bool:
        return self._bytes >= _PAGE_BYTES or time.monotonic() > self._deadline


class Step(Struct):
    """What one commit did to one entity."""

    # The commit's last revision: read `as_of` this to see the outcome.
    revision: int
    time: str
    actor: str
    run: str | None
    urn: str
    kind: str
    name: str
    change: Outcome
    differences: list[Difference]


class Timeline(Struct):
    steps: list[Step]
    cursor: int | None


def timeline(snapshot: Snapshot, urn: str | None, limit: int, cursor: int | None = None) -> Timeline:
    """Newest first: of an entity with its columns, or of the whole catalog. Timeseries are left out."""
    ids, column = None, None
    if urn is not None:
        node = ever_existed(snapshot, urn)
        column = node if node.kind == urns.COLUMN else None
        ids = [node.id, node.parent or 0] if column else [node.id, *(c.id for c in snapshot.columns_of([node]))]
    skipped = [name for name, aspect in snapshot.registry.aspects.items() if aspect.timeseries]
    page = PageMeter()
    steps: list[Step] = []
    position = None
    for some in _commits(snapshot, cursor or snapshot.head() + 1, min(limit * 8, _AT_ONCE), ids, skipped):
        if position is not None and (len(steps) >= limit or page.is_full):
            return Timeline(_named(snapshot, steps), position)
        visible = visible_transitions(snapshot.authorizer, snapshot.registry, some)
        steps += map(page.counted, _steps(snapshot, visible, column))
        position = some[-1].change.revision
    return Timeline(_named(snapshot, steps), None)


def _commits(
    snapshot: Snapshot, position: int, size: int, ids: list[int] | None, skipped: list[str]
) -> Iterator[list[Transition]]:
    """Newest first. One that is larger than a page of the log comes in parts."""
    more = True
    while more:
        found, more = log.before(unfiltered(snapshot), position, size, ids, skipped)
        commits = [list(some) for _, some in groupby(found, lambda t: (t.change.time, t.change.actor, t.change.run))]
        # The oldest commit may go on in the next page.
        for some in commits[:-1] if more and commits[1:] else commits:
            yield some
            position = some[-1].change.revision


def _steps(snapshot: Snapshot, found: list[Transition], column: Node | None) -> Iterator[Step]:
    by_node: dict[int, list[Transition]] = defaultdict(list)
    for one in found:
        by_node[one.change.node].append(one)
    known = snapshot.by_ids(by_node)
    # A commit's changes share their time, and the tags that it carried arrive with the last of them.
    ended = log.revision_at(unfiltered(snapshot), found[0].change.time) if found else 0
    for id_, own in by_node.items():
        node, last = known[id_], own[0].change
        listed, outcome = _outcome(node, own[::-1])
        if column is not None and id_ != column.id:
            node, listed, outcome = column, [one for one in listed if one.column == column.name], "changed"
        if listed or outcome != "changed":
            when = iso_time(last.time)
            yield Step(ended, when, last.actor, last.run, node.urn, node.kind, node.name, outcome, listed)


def _outcome(node: Node, own: list[Transition]) -> tuple[list[Difference], Outcome]:
    listed: list[Difference] = []
    outcome: Outcome = "changed"
    for one in own:
        change = one.change
        if change.is_purged or (change.previous is not None and change.value and one.before is None):
            outcome = "purged"
        # A column is there for as long as its table lists it, with or without aspects of its own.
        elif change.aspect.endswith("Key") and node.kind != urns.COLUMN:
            outcome = "created" if change.value else "deleted"
        else:
            listed += differences(change.aspect, one.before, change.value)
    return [] if outcome == "deleted" else listed, outcome


def _named(snapshot: Snapshot, steps: list[Step]) -> list[Step]:
    name_what_differs(snapshot, [difference for step in steps for difference in step.differences])
    return steps


def name_what_differs(snapshot: Snapshot, found: list[Difference]) -> None:
    """Put the names of tags, terms and owners where the differences have their URNs."""
    put_in_words(found, names_of(snapshot, urns_in(found)))


def ever_existed(snapshot: Snapshot, urn: str) -> Node:
    node = snapshot.find(urn)
    if node is None:
        raise NotFound(f"{clip(urn)} has never existed")
    return node
