"""Logging the tags that lineage has brought or taken away, and warning the writer where protection has lapsed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from lakemark.model import codec, urns
from lakemark.model.errors import clip
from lakemark.model.records import EdgeKind, Node, State
from lakemark.model.tag_changes import TAG_PROPAGATION, Cause, TagChange, reason
from lakemark.store import graph, nodes, roles, tag_propagation, twins
from lakemark.store.commit.tag_causes import Causes
from lakemark.store.commit.workspace import Workspace
from lakemark.store.graph import Visible
from lakemark.store.tag_propagation import Pair

_NAMED_IN_WARNING = 5


class TagAudit:
    """Compares the tags of nodes before and after a commit. `visible` limits what the warnings may name."""

    def __init__(self, visible: Visible = set) -> None:
        self._visible = visible
        self._is_waiting = False
        self._start: int | None = None
        self._flows: set[Pair] = set()
        self._detached: set[Pair] = set()

    def join_next_two(self) -> None:
        """For a change that takes two commits, the first of which takes away what the second puts back."""
        self._is_waiting = True

    def record(self, work: Workspace) -> None:
        start = self._start = work.start if self._start is None else self._start
        self._flows.update(work.added_flows, work.ended_flows)
        self._detached.update((edge.source, edge.target) for edge in work.ended_edges if edge.kind == EdgeKind.TAG)
        if self._is_waiting:
            self._is_waiting = False
            return
        flows, detached = self._flows, self._detached
        self._start, self._flows, self._detached = None, set(), set()
        moved = {id_ for id_, old in work.replaced.items() if old.exists and old.parent != work.by_id[id_].parent}
        if flows or detached or moved:
            _Comparison(work, start, self._visible).record(flows, detached, moved)


class _Comparison:
    def __init__(self, work: Workspace, start: int, visible: Visible) -> None:
        self._work, self._db, self._start, self._visible = work, work.db, start, visible
        aliases = (work.by_id[id_] for id_, old in work.replaced.items() if old.state != State.ALIAS)
        self._merged = {node.id: node.parent or 0 for node in aliases if node.state == State.ALIAS}
        self._causes = Causes(work, start, self._merged)

    def record(self, flows: set[Pair], detached: set[Pair], moved: set[int]) -> None:
        db, work = self._db, self._work
        watched = tag_propagation.flowing_tags(db) | work.switched_tags | roles.ruled_tags(db)
        if not watched:
            return
        pairs = flows | {pair for pair in detached if pair[1] in watched}
        shown = tag_propagation.shown_nodes(db, {id_ for id_, _ in self._today(pairs)} | moved)
        work.adopt([*shown.values(), *nodes.by_ids(db, watched).values()])
        ids = {*shown, *(old for old, new in self._merged.items() if new in shown)}
        attached, had_attached = (tag_propagation.sources(db, ids, watched, at) for at in (None, self._start))
        reached, had_reached = (tag_propagation.reached(db, ids, at) for at in (None, self._start))
        lost = self._today(had_attached | had_reached) - attached - reached
        lost -= self._on_wholes(lost, shown, watched)
        added = self._arrivals(reached - attached - (had_reached - had_attached), had_reached)
        gone = lost & self._today(had_reached - had_attached)
        removed = dict.fromkeys(gone) | self._causes.of(lost & self._today(had_reached), is_added=False)
        self._log({pair: removed[pair] for pair in gone}, added)
        lapses = {pair: removed.get(pair) for pair in lost}
        for id_, tag in lost - gone:
            lapses[id_, tag] = self._causes.on("tag", id_, self._causes.revision_of(id_, tag))
        for id_, tag in self._inherited(moved & shown.keys(), self._start) - attached - reached:
            if tag in watched:
                lapses.setdefault((id_, tag), self._causes.on("move", id_, shown[id_].since))
        kept = self._inherited({id_ for id_, _ in lapses}, None)
        self._warn({pair: cause for pair, cause in lapses.items() if pair not in kept})

    def _on_wholes(self, pairs: set[Pair], shown: dict[int, Node], watched: set[int]) -> set[Pair]:
        """What lineage brought to a twin, it brings to the whole instead."""
        wholes = twins.wholes(self._db, [shown[id_] for id_, _ in pairs if id_ in shown])
        ids = [whole.id for whole in wholes.values()]
        carried = tag_propagation.sources(self._db, ids, watched) | tag_propagation.reached(self._db, ids)
        return {(id_, tag) for id_, tag in pairs if id_ in wholes and (wholes[id_].id, tag) in carried}

    def _today(self, pairs: Iterable[Pair]) -> set[Pair]:
        return {(self._merged.get(id_, id_), self._merged.get(tag, tag)) for id_, tag in pairs}

    def _arrivals(self, pairs: set[Pair], had_reached: set[Pair]) -> dict[Pair, Cause | None]:
        """A tag that stayed under a new URN counts too, as followers of the log know things by their URNs."""
        work, causes = self._work, self._causes
        found = dict.fromkeys(pairs) | causes.of(pairs - had_reached, is_added=True)
        for id_, tag in had_reached:
            if (id_, tag) in pairs:
                found[id_, tag] = causes.on("detached", id_, causes.revision_of(id_, tag))
            elif (pair := (self._merged.get(id_, 0), tag)) in pairs:
                is_rename = work.by_id[id_].kind == urns.COLUMN and work.replaced[id_].parent not in self._merged
                found[pair] = causes.on("rename" if is_rename else "merge", id_, work.by_id[id_].since)
        return found

    def _inherited(self, ids: Collection[int], at: int | None) -> set[Pair]:
        if not ids:
            return set()
        own = nodes.by_ids(self._db, ids, at)
        tree = nodes.with_ancestors(self._db, own.values(), at)
        tags, attached = defaultdict(set), {(one.holder, one.tag) for one in graph.attachments(self._db, tree, at)}
        for holder, tag in attached | tag_propagation.reached(self._db, tree, at):
            tags[holder].add(tag)
        above = ((id_, up) for id_, node in own.items() for up in nodes.ancestors_in(tree, node))
        return {(id_, tag) for id_, up in above for tag in tags.get(up.id, ())}

    def _revision(self, cause: Cause | None) -> int:
        work = self._work
        return cause.revision if cause and cause.revision > work.start else work.start + 1

    def _log(self, removed: dict[Pair, Cause | None], added: dict[Pair, Cause | None]) -> None:
        """Each entry is by whoever made its cause."""
        work, causes = self._work, removed | added
        for revision, pair in sorted((self._revision(cause), pair) for pair, cause in causes.items()):
            value = TagChange(work.by_id[pair[1]].urn, "added" if pair in added else "removed", causes[pair])
            work.log(work.by_id[pair[0]], TAG_PROPAGATION, codec.encode(value), 0, None, work.author_of(revision))
        work.flush_log()

    def _warn(self, lapses: dict[Pair, Cause | None]) -> None:
        work = self._work
        named = nodes.by_urns(self._db, {urn for cause in set(lapses.values()) if cause for urn in cause.urns})
        seen = self._visible({*(id_ for pair in lapses for id_ in pair), *(node.id for node in named.values())})
        groups = defaultdict(list)
        for (id_, tag), cause in sorted(lapses.items(), key=lambda entry: entry[0]):
            if id_ in seen and tag in seen:
                is_open = cause is not None and all(named[urn].id in seen for urn in cause.urns)
                groups[self._revision(cause), tag, cause if is_open else None].append(id_)
        for (revision, tag, cause), ids in groups.items():
            left = _listed(ids, self._name)
            text = f'the tag "{clip(work.by_id[tag].name)}" left {left}, {reason(cause, is_added=False)}'
            work.warnings.append((revision, text))

    def _name(self, id_: int) -> str:
        node = self._work.by_id[id_]
        return f"{clip(node.name)} with all in it" if node.kind == "container" else clip(urns.label(node.urn))


def _listed(ids: list[int], name: Callable[[int], str]) -> str:
    names = list(map(name, ids[:_NAMED_IN_WARNING]))
    last = f"{len(ids) - len(names):,} more" if len(ids) > len(names) else names.pop()
    return f"{', '.join(names)} and {last}" if names else last
