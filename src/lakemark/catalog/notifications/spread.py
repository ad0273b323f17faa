"""What some causes reach, and which of them reach one reader's entities by ways that this reader sees."""

from collections import defaultdict
from collections.abc import Collection

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.lineage.dependents import Dependents
from lakemark.catalog.lineage.edges import shown_edges
from lakemark.catalog.notifications.entities import meant_today
from lakemark.model import limits, urns
from lakemark.model.notices import Cause, CauseKind, Notice
from lakemark.model.records import Node
from lakemark.store import announcements, log, nodes, tag_propagation
from lakemark.store.tag_propagation import LineageStep

_STRUCTURAL = (CauseKind.DELETED, CauseKind.DROPPED, CauseKind.RETYPED)
_ORDER = {kind: place for place, kind in enumerate(CauseKind)}
_REMEMBERED = 50
_Pairs = set[tuple[Cause, int]]


class Spread:
    """Lineage below failing checks is read once, with nothing hidden. A reader then costs only its own part of it."""

    def __init__(self, everything: Snapshot, causes: Collection[Cause]) -> None:
        db = unfiltered(everything)
        present = tag_propagation.shown_nodes(db, {one.subject for one in causes})
        causes = [one for one in causes if one.subject in present or one.kind in _STRUCTURAL]
        self.subjects = {one.subject for one in causes}
        # By node: its own failing checks, the lineage that leads to it from one, and the other causes that reach it.
        self._failing: dict[int, list[Cause]] = defaultdict(list)
        self._into: dict[int, list[LineageStep]] = defaultdict(list)
        self._reaching: dict[int, set[Cause]] = defaultdict(set)
        inherited: dict[int, list[Cause]] = defaultdict(list)
        for cause in causes:
            if cause.kind not in _STRUCTURAL:
                (self._failing if cause.kind is CauseKind.CHECK else inherited)[cause.subject].append(cause)
        self._follow_lineage(everything)
        below = announcements.minded_below(db, inherited) if inherited else []
        meant = meant_today(db, {id_ for _, id_ in below})
        for root, id_ in (
            *((id_, id_) for id_ in inherited),
            *((r, meant[n].id) for r, n in below if meant[n].is_present),
        ):
            self._reaching[id_].update(inherited[root])
        structural = [one for one in causes if one.kind in _STRUCTURAL]
        pairs, self._passed = _dependents(everything, structural)
        self._structural = structural
        # By what is hidden along the way. Readers with the same roles share an entry.
        self._dependents_without = {frozenset[int](): pairs}
        for cause, id_ in pairs:
            self._reaching[id_].add(cause)
        self.reached = {*self._failing, *self._into, *self._reaching}

    def _follow_lineage(self, everything: Snapshot) -> None:
        seen, level = set(self._failing), set(self._failing)
        while level:
            steps, _ = shown_edges(everything, level, into=False)
            for step in steps:
                self._into[step.downstream].append(step)
            level = {step.downstream for step in steps} - seen
            seen |= level

    def notice_for(self, reader: Snapshot, minded: Collection[int]) -> Notice | None:
        """`minded` is what the reader wants to hear of, out of `reached`."""
        own = reader.authorizer.visible_ids(minded)
        causes, affected = self._failures_above(reader, own)
        others = _seen(reader, {cause for id_ in own for cause in self._reaching.get(id_, ())})
        pairs = {(cause, id_) for id_ in own for cause in self._reaching.get(id_, ()) if cause in others}
        if not reader.authorizer.sees_everything and any(one.kind in _STRUCTURAL for one in others):
            shown = self._dependents_for(reader)
            pairs = {pair for pair in pairs if pair[0].kind not in _STRUCTURAL or pair in shown}
        causes |= {cause for cause, _ in pairs}
        if not causes:
            return None
        found = nodes.by_ids(unfiltered(reader), affected | {id_ for _, id_ in pairs})
        entities = sorted({_table_of(node) for node in found.values()})
        listed = sorted(causes, key=lambda one: (_ORDER[one.kind], one.subject, one.detail))
        most = limits.MESSAGE_CAUSES
        return Notice(tuple(listed[:most]), tuple(entities[:most]), len(listed) > most)

    def _dependents_for(self, reader: Snapshot) -> _Pairs:
        hidden, known = frozenset(self._passed - reader.authorizer.visible_ids(self._passed)), self._dependents_without
        if (pairs := known.get(hidden)) is None:
            pairs = _dependents(reader, self._structural)[0]
            if len(known) < _REMEMBERED:
                known[hidden] = pairs
        return pairs

    def _failures_above(self, reader: Snapshot, own: set[int]) -> tuple[set[Cause], set[int]]:
        """With those of the nodes that they reach."""
        seen, level, onward = set(own), own, defaultdict[int, set[int]](set)
        while steps := [step for id_ in level for step in self._into.get(id_, ())]:
            shown = reader.authorizer.visible_ids({id_ for step in steps for id_ in step.nodes})
            steps = [step for step in steps if shown.issuperset(step.nodes)]
            for step in steps:
                onward[step.upstream].add(step.downstream)
            level = {step.upstream for step in steps} - seen
            seen |= level
        causes = _seen(reader, {cause for id_ in seen for cause in self._failing.get(id_, ())})
        reached = {cause.subject for cause in causes}
        level = set(reached)
        while level := {down for id_ in level for down in onward.get(id_, ())} - reached:
            reached |= level
        return causes, reached & own


def _table_of(node: Node) -> int:
    return node.parent or 0 if node.kind == urns.COLUMN else node.id


def _seen(reader: Snapshot, causes: set[Cause]) -> set[Cause]:
    shown = reader.authorizer.visible_ids({id_ for cause in causes for id_ in cause.nodes})
    return {cause for cause in causes if shown.issuperset(cause.nodes)}


def _dependents(snapshot: Snapshot, causes: list[Cause]) -> tuple[_Pairs, set[int]]:
    """Each with its own node and what depended on that just before, as the same load may take that lineage away.

    Also gives every node that was passed on the way.
    """
    pairs: _Pairs = set()
    passed: set[int] = set()
    db, by_commit = unfiltered(snapshot), defaultdict[int | None, list[Cause]](list)
    times = {revision: log.time_of(db, revision) for revision in {cause.detail for cause in causes}}
    for cause in causes:
        by_commit[times[cause.detail]].append(cause)
    for together in by_commit.values():
        starts = nodes.by_ids(db, {cause.subject for cause in together})
        graph = Dependents(snapshot, starts.values(), min(cause.detail for cause in together) - 1)
        found = {id_: graph.of(start, limits.LINEAGE_NODES)[0] for id_, start in starts.items()}
        today = meant_today(db, {id_ for some in found.values() for id_ in some})
        passed.update(graph.nodes)
        pairs.update((cause, cause.subject) for cause in together)
        pairs.update((cause, today[id_].id) for cause in together for id_ in found[cause.subject])
    return pairs, passed
