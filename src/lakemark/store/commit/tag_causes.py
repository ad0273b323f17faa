"""Why a commit brought a tag to a node, or took it away.

Both are one question: the tag has a way to the node at one end of the commit and not at the other, so where does
that way break? The nodes below a break share its cause.
"""

from collections import defaultdict, deque
from collections.abc import Collection
from functools import cached_property

from lakemark.model import urns
from lakemark.model.records import EdgeKind, Node, State
from lakemark.model.tag_changes import Cause, CauseKind
from lakemark.store import nodes, tag_propagation
from lakemark.store.commit.workspace import Workspace
from lakemark.store.tag_propagation import LineageStep, Pair


class _Lineage:
    """The edges into some nodes at a revision, by their ends. `meant` reads a merged node as the one that stayed."""

    def __init__(self, work: Workspace, ids: Collection[int], at: int | None, meant: dict[int, int]) -> None:
        self.at, self._db, self._meant = at, work.db, meant
        self._ids = {*ids, *(old for old, new in meant.items() if new in ids)}
        self.open = self.today(tag_propagation.open_edges(work.db, self._ids, True, at))

    @cached_property
    def blocked(self) -> set[Pair]:
        return self.today(tag_propagation.blocks(self._db, self._ids, self.at))

    @cached_property
    def steps(self) -> dict[Pair, list[LineageStep]]:
        """Open or not."""
        found = defaultdict(list)
        for step in tag_propagation.lineage_edges(self._db, self._ids, True, self.at):
            found[self._pair(*step.ends)].append(step)
        return found

    def today(self, pairs: Collection[Pair]) -> set[Pair]:
        return {self._pair(*pair) for pair in pairs}

    def _pair(self, first: int, second: int) -> Pair:
        return self._meant.get(first, first), self._meant.get(second, second)


class Causes:
    def __init__(self, work: Workspace, start: int, merged: dict[int, int]) -> None:
        self._work, self._start, self._merged = work, start, merged

    def of(self, pairs: set[Pair], is_added: bool) -> dict[Pair, Cause]:
        """A tag that one commit both attaches and switches on has come because it was attached."""
        switches = {tag: self._switch(tag) for tag in self._work.switched_tags}
        found = {pair: switches[pair[1]] for pair in pairs if pair[1] in switches}
        rest = pairs if is_added else pairs - found.keys()
        return found | self._along_lineage(rest, is_added) if rest else found

    def _along_lineage(self, pairs: set[Pair], is_added: bool) -> dict[Pair, Cause]:
        work, found = self._work, dict[Pair, Cause]()
        ids, tags, merged = {id_ for id_, _ in pairs}, {tag for _, tag in pairs}, {} if is_added else self._merged
        then, now = _Lineage(work, ids, self._start, merged), _Lineage(work, ids, None, {})
        having, lacking = (now, then) if is_added else (then, now)
        feeders = {up for up, _ in having.open}
        feeders |= {old for old, new in merged.items() if new in feeders}
        attached = having.today(tag_propagation.sources(work.db, feeders, tags, having.at))
        still_attached = lacking.today(tag_propagation.sources(work.db, feeders, tags, lacking.at))
        carried = attached | having.today(tag_propagation.reached(work.db, feeders, having.at))
        broken = self._breaks(having, lacking)
        work.adopt(nodes.by_ids(work.db, feeders).values())
        below = defaultdict(list)
        for up, down in sorted(having.open):
            for tag in (tag for tag in tags if (down, tag) in pairs and (up, tag) in carried):
                if (up, down) in broken:
                    found.setdefault((down, tag), broken[up, down])
                elif (up, tag) in attached and (up, tag) not in still_attached:
                    found.setdefault((down, tag), self.on("tag", up, self.revision_of(up, tag)))
                else:
                    below[up, tag].append((down, tag))
        waiting = deque(found)
        while waiting:
            above = waiting.popleft()
            for pair in below.pop(above, ()):
                if pair not in found:
                    found[pair] = found[above]
                    waiting.append(pair)
        return found

    def on(self, kind: CauseKind, id_: int, revision: int) -> Cause:
        return Cause(kind, revision, self._work.by_id[id_].urn)

    def revision_of(self, source: int, target: int) -> int:
        """Of the change that added or ended an edge. Lineage runs from its source here, whichever end states it."""
        return self._edge_revisions.get((source, target), self._work.head)

    def _switch(self, tag: int) -> Cause:
        work = self._work
        is_gone = not work.by_id[tag].is_present
        return self.on("deletion" if is_gone else "switch", tag, max(work.touched[tag].changed.values()))

    def _breaks(self, having: _Lineage, lacking: _Lineage) -> dict[Pair, Cause]:
        work, edges = self._work, having.open - lacking.open
        ids = {id_ for edge in edges for step in having.steps[edge] for id_ in (*edge, step.origin)}
        work.adopt(nodes.by_ids(work.db, ids).values())
        known = nodes.by_ids(work.db, ids, lacking.at)
        known |= nodes.by_ids(work.db, {_table_of(node) for node in known.values()} - {0}, lacking.at)
        gone = {id_: node for id_, node in known.items() if not node.is_present and node.state != State.ALIAS}
        work.adopt(nodes.by_ids(work.db, gone).values())
        found = {}
        for up, down in edges:
            origin, ends = having.steps[up, down][0].origin, (work.by_id[up].urn, work.by_id[down].urn)
            parts = (one for id_ in (up, down, origin) if id_ in known for one in (_table_of(known[id_]), id_))
            if deleted := next((id_ for id_ in parts if id_ in gone), None):
                found[up, down] = self.on("deletion", deleted, work.by_id[deleted].since)
            elif (up, down) in lacking.blocked and lacking.steps[up, down]:
                found[up, down] = Cause("block", self.revision_of(down, up), ends[1], *ends)
            else:
                kind: CauseKind = "mask" if any(step.masks for step in lacking.steps[up, down]) else "lineage"
                found[up, down] = Cause(kind, self.revision_of(up, down), work.by_id[origin].urn, *ends)
        return found

    @cached_property
    def _edge_revisions(self) -> dict[Pair, int]:
        work, found = self._work, {}
        for edge in (*work.ended_edges, *work.added_edges):
            if edge.kind != EdgeKind.PLAIN:
                changed = work.touched[edge.origin].changed if edge.origin in work.touched else {}
                revision = changed.get(edge.aspect) or work.restated.get((edge.origin, edge.aspect), work.head)
                found[(edge.upstream, edge.downstream) if edge.is_lineage else (edge.source, edge.target)] = revision
        return found


def _table_of(node: Node) -> int:
    return node.parent or 0 if node.kind == urns.COLUMN and node.state != State.ALIAS else 0
