"""What happened to an entity or to the whole catalog, commit by commit."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.history.transitions import readable
from lakemark.formats.differences import Difference, differences, of_merge, put_in_words, urns_in
from lakemark.model import codec, urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node, Transition, iso_time
from lakemark.model.retention import CLOCK, STUB
from lakemark.store import former_names, log, nodes

Outcome = Literal["created", "changed", "deleted", "purged", "merged"]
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


class _Scope(NamedTuple):
    """The nodes whose changes make up an entity's history."""

    ids: list[int]
    # If the entity is a column: it, and every name that it has had.
    column: Node | None
    names: set[str]


def _scope_of(snapshot: Snapshot, node: Node) -> _Scope:
    db, is_column = unfiltered(snapshot), node.kind == urns.COLUMN
    ids = [node.id, node.parent or 0] if is_column else [node.id, *(c.id for c in snapshot.columns_of([node]))]
    merged = [alias.id for alias in nodes.aliases_of(db, ids)]
    return _Scope(ids + merged, node, column_names(snapshot, node)) if is_column else _Scope(ids + merged, None, set())


def column_names(snapshot: Snapshot, column: Node) -> set[str]:
    """Today's and the former ones."""
    db = unfiltered(snapshot)
    return {column.name, *former_names.past_names(db, [column.id, *(a.id for a in nodes.aliases_of(db, [column.id]))])}


def timeline(snapshot: Snapshot, urn: str | None, limit: int, cursor: int | None = None) -> Timeline:
    """Newest first: of the whole catalog, or of an entity with its columns and all that was merged into them.

    Timeseries are left out.
    """
    scope = None if urn is None else _scope_of(snapshot, ever_existed(snapshot, urn))
    ids = scope.ids if scope else None
    skipped = [STUB, CLOCK, *(name for name, aspect in snapshot.registry.aspects.items() if aspect.timeseries)]
    page = PageMeter()
    steps: list[Step] = []
    position = None
    for some in _commits(snapshot, cursor or snapshot.head() + 1, min(limit * 8, _AT_ONCE), ids, skipped):
        if position is not None and (len(steps) >= limit or page.is_full):
            return Timeline(_named(snapshot, steps), position)
        # An entry whose cause is hidden has lost its writer, and must not share a step with one that has not.
        for _, visible in groupby(readable(snapshot, some), _commit_of):
            steps += map(page.counted, _steps(snapshot, list(visible), scope))
        position = some[-1].change.revision
    return Timeline(_named(snapshot, steps), None)


def _commit_of(one: Transition) -> tuple[int, str, str | None]:
    return one.change.time, one.change.actor, one.change.run


def _commits(
    snapshot: Snapshot, position: int, size: int, ids: list[int] | None, skipped: list[str]
) -> Iterator[list[Transition]]:
    """Newest first. One that is larger than a page of the log comes in parts."""
    more = True
    while more:
        found, more = log.before(unfiltered(snapshot), position, size, ids, skipped)
        commits = [list(some) for _, some in groupby(found, _commit_of)]
        # The oldest commit may go on in the next page.
        for some in commits[:-1] if more and commits[1:] else commits:
            yield some
            position = some[-1].change.revision


def _steps(snapshot: Snapshot, found: list[Transition], scope: _Scope | None) -> Iterator[Step]:
    by_node: dict[int, list[Transition]] = defaultdict(list)
    successors = snapshot.by_urns({one.successor for one in found if one.successor})
    for one in found:
        by_node[successors[one.successor].id if one.successor in successors else one.change.node].append(one)
    known = snapshot.by_ids(by_node)
    # A commit's changes share their time, and the tags that it carried arrive with the last of them.
    ended = log.revision_at(unfiltered(snapshot), found[0].change.time) if found else 0
    for id_, own in by_node.items():
        node, last = known[id_], own[0].change
        listed, outcome = _outcome(node, own[::-1])
        if scope and scope.column and node.kind != urns.COLUMN:
            node, listed, outcome = scope.column, [one for one in listed if one.column in scope.names], "changed"
        if listed or outcome != "changed":
            when = iso_time(last.time)
            yield Step(ended, when, last.actor, last.run, node.urn, node.kind, node.name, outcome, listed)


def _outcome(node: Node, own: list[Transition]) -> tuple[list[Difference], Outcome]:
    listed: list[Difference] = []
    # What came along in a rename or a merge, and so is no news.
    moved: set[bytes] = set()
    outcome: Outcome = "changed"
    for one in own:
        change = one.change
        # A column is there for as long as its table lists it, with or without aspects of its own.
        is_key = change.aspect.endswith("Key") and node.kind != urns.COLUMN
        if one.successor:
            listed += [of_merge(change.urn)] if is_key else []
            if node.kind == urns.COLUMN:
                moved.update(map(codec.encode, differences(change.aspect, None, one.before)))
        elif change.is_purged or (change.previous is not None and change.value and one.before is None):
            outcome = "purged"
        elif is_key:
            outcome = "created" if change.value else "deleted"
        else:
            listed += differences(change.aspect, one.before, change.value, one.renames)
    if moved:
        listed = [one for one in listed if codec.encode(one) not in moved]
    return [] if outcome == "deleted" else listed, outcome


def _named(snapshot: Snapshot, steps: list[Step]) -> list[Step]:
    name_what_differs(snapshot, [difference for step in steps for difference in step.differences])
    return steps


def name_what_differs(snapshot: Snapshot, found: list[Difference]) -> None:
    """Put the names of tags, terms and owners where the differences have their URNs. Deleted ones have names too."""
    put_in_words(found, {urn: node.name for urn, node in snapshot.by_urns(urns_in(found)).items()})


def ever_existed(snapshot: Snapshot, urn: str) -> Node:
    node = snapshot.find(urn)
    if node is None:
        raise NotFound(f"{clip(urn)} has never existed")
    return node


def first_seen(snapshot: Snapshot, node: Node) -> int | None:
    """The time of the commit that first named it."""
    return snapshot.time_of(former_names.first_revision(unfiltered(snapshot), node))
