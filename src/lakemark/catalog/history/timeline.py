"""The log as people read it: what happened to an entity, and what differs between two moments."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from lakemark.catalog.access.redaction import aspects_of, transitions_seen
from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history.changelog import Moment, revision_of
from lakemark.formats.differences import Difference, differences, put_in_words, urns_in
from lakemark.model import urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Aspect, Node, Transition, iso_time
from lakemark.store import log, nodes, purges

Outcome = Literal["created", "changed", "deleted", "purged"]
# Up to this size a subtree's changes are looked up; those of a larger one are picked out of the log.
_SMALL_SUBTREE = 20_000
_AT_ONCE = 500
# How long a read goes on past changes that it cannot use, before it answers with what it has.
_SKIPPING_SECONDS = 2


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


class Changed(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    change: Outcome
    differences: list[Difference]


class Diff(Struct, rename={"start": "from", "end": "to"}):
    start: int
    end: int
    entities: list[Changed]
    cursor: int | None


T = TypeVar("T", Step, Changed)


def timeline(snapshot: Snapshot, urn: str | None, limit: int, cursor: int | None = None) -> Timeline:
    """Newest first: of an entity with its columns, or of the whole catalog. Timeseries are left out."""
    ids, column = None, None
    if urn is not None:
        node = _ever(snapshot, urn)
        column = node if node.kind == urns.COLUMN else None
        ids = (
            [node.id, node.parent or 0]
            if column
            else [node.id, *(c.id for c in nodes.columns_of(snapshot.db, [node.id]))]
        )
    skipped = [name for name, aspect in snapshot.registry.aspects.items() if aspect.timeseries]
    position, deadline = cursor or log.head(snapshot.db) + 1, time.monotonic() + _SKIPPING_SECONDS
    steps: list[Step] = []
    size = min(limit * 8, _AT_ONCE)
    while found := log.before(snapshot.db, position, size, ids, skipped):
        commits = [list(some) for _, some in groupby(found, lambda t: (t.change.time, t.change.actor, t.change.run))]
        # The oldest commit may go on in the next page.
        for some in commits[:-1] if len(found) == size and commits[1:] else commits:
            if len(steps) >= limit or time.monotonic() > deadline:
                return Timeline(_in_words(snapshot, steps), position)
            steps += _steps(snapshot, transitions_seen(snapshot.authorizer, snapshot.registry, some), column)
            position = some[-1].change.revision
    return Timeline(_in_words(snapshot, steps), None)


def _steps(snapshot: Snapshot, found: list[Transition], column: Node | None) -> Iterator[Step]:
    by_node: dict[int, list[Transition]] = defaultdict(list)
    for one in found:
        by_node[one.change.node].append(one)
    known = nodes.by_ids(snapshot.db, by_node)
    # A commit's changes share their time, and the tags that it carried arrive with the last of them.
    ended = log.revision_at(snapshot.db, found[0].change.time) if found else 0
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


def diff(
    snapshot: Snapshot, start: Moment, end: Moment | None, urn: str | None, limit: int, cursor: int | None = None
) -> Diff:
    """Entities come in the order of their first change between the moments. What was undone again is no difference."""
    db = snapshot.db
    first, second = (revision_of(db, moment or Moment(log.head(db)), urn) or 0 for moment in (start, end))
    low, high = sorted((first, second))
    root = None if urn is None else _ever(snapshot, urn)
    result, deadline = Diff(first, second, [], None), time.monotonic() + _SKIPPING_SECONDS
    for reached, touched in _touched(snapshot, root, low, high, max(cursor or 0, low)):
        for revision, changed in _compared(snapshot, root, touched, first, second):
            result.entities.append(changed)
            if len(result.entities) == limit:
                return replace(result, entities=_in_words(snapshot, result.entities), cursor=revision)
        if time.monotonic() > deadline:
            result.cursor = reached
            break
    return replace(result, entities=_in_words(snapshot, result.entities))


def _in_words(snapshot: Snapshot, told: list[T]) -> list[T]:
    found = [difference for one in told for difference in one.differences]
    put_in_words(found, names_of(snapshot, urns_in(found)))
    return told


# By node, its changed aspects with the first revision of each.
_Touched = dict[int, dict[str, int]]


def _touched(snapshot: Snapshot, root: Node | None, low: int, high: int, after: int) -> Iterator[tuple[int, _Touched]]:
    """In parts, each with the revision that it reaches: the nodes whose first change comes later than `after`."""
    db = snapshot.db

    def firsts(ids: set[int], since: int) -> list[tuple[int, dict[str, int]]]:
        found: _Touched = defaultdict(dict)
        for id_, aspect, revision in log.first_changes(db, ids, low, high):
            found[id_][aspect] = revision
        later = (entry for entry in found.items() if min(entry[1].values()) > since)
        return sorted(later, key=lambda entry: min(entry[1].values()))

    if root is not None and (below := nodes.ever_below(db, root.id, _SMALL_SUBTREE)) is not None:
        entries = firsts(below | {root.parent or 0} if root.kind == urns.COLUMN else below, after)
        for at in range(0, len(entries), _AT_ONCE):
            part = entries[at : at + _AT_ONCE]
            yield min(part[-1][1].values()), dict(part)
        return
    for at in range(after, high, _AT_ONCE):
        last = min(at + _AT_ONCE, high)
        yield last, dict(firsts({row[0] for row in log.touched(db, at + 1, last)}, at))


def _compared(
    snapshot: Snapshot, root: Node | None, touched: _Touched, first: int, second: int
) -> Iterator[tuple[int, Changed]]:
    db, authorizer, ids = snapshot.db, snapshot.authorizer, snapshot.authorizer.seen_ids(touched)
    trees = [nodes.with_ancestors(db, nodes.by_ids(db, ids, at).values(), at) for at in (first, second)]
    column = root if root is not None and root.kind == urns.COLUMN else None
    if root is not None and column is None:
        chains = (
            (id_, [*nodes.ancestors_in(tree, tree[id_]), tree[id_]]) for tree in trees for id_ in ids & tree.keys()
        )
        ids = {id_ for id_, chain in chains if any(link.id == root.id for link in chain)}
    purged = {id_ for id_, horizon in purges.horizons(db).items() if horizon > min(first, second)}
    now = nodes.by_ids(db, ids)
    blank = {id_ for id_, node in now.items() if id_ in purged or (node.kind == urns.COLUMN and node.parent in purged)}
    names = {aspect for id_ in ids for aspect in touched[id_]}
    olds, news = (aspects_of(authorizer, snapshot.registry, ids - blank, names, at) for at in (first, second))
    trees = [authorizer.seen_values(tree, first) for tree in trees]
    for id_ in (id_ for id_ in touched if id_ in ids):
        was, is_ = (id_ in tree and tree[id_].exists for tree in trees)
        if not (was or is_):
            continue
        tree = trees[is_]
        node, path = tree[id_], [link.name for link in (*nodes.ancestors_in(tree, tree[id_]), tree[id_])]
        listed = _between(olds[id_], news[id_]) if is_ else []
        outcome: Outcome = "changed" if was == is_ or node.kind == urns.COLUMN else "created" if is_ else "deleted"
        if column is not None and id_ != column.id:
            node, path, listed = column, [*path, column.name], [one for one in listed if one.column == column.name]
        if listed or id_ in blank or outcome != "changed":
            changed = Changed(node.urn, node.kind, node.name, path, "purged" if id_ in blank else outcome, listed)
            yield min(touched[id_].values()), changed


def _between(old: Mapping[str, Aspect], new: Mapping[str, Aspect]) -> list[Difference]:
    return [
        one
        for name in sorted({*old, *new})
        for one in differences(name, *(held[name].change.value if name in held else None for held in (old, new)))
    ]


def _ever(snapshot: Snapshot, urn: str) -> Node:
    snapshot.registry.entity_of(urn).key_of(urn)
    node = snapshot.authorizer.node(urn)
    if node is None:
        raise NotFound(f"{clip(urn)} has never existed")
    return node
