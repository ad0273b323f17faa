"""Carrying tags downstream, in the commit that causes it, so that no read and no permission check can miss one.

Whatever may have lost its support is taken away, with all that it fed, and then derived again from what is left.
That ends on cycles, and the work is that of the part of the graph that the change reaches.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from lakemark.model import propagation
from lakemark.model.records import EdgeKind, State
from lakemark.store import nodes, tables, tag_propagation
from lakemark.store.commit.workspace import Workspace
from lakemark.store.database import Connection
from lakemark.store.tables import EdgeRow
from lakemark.store.tag_propagation import Pair


def propagate_tags(work: Workspace) -> None:
    if not work.touched:
        return
    db, before = work.db, tag_propagation.flowing_tags(work.db)
    tags = _flowing_now(work, before)
    work.switched_tags = tags ^ before
    if not (tags or before):
        return
    losing, gaining = _affected(work, tags, started=tags - before)
    doubted = _with_all_fed(db, tag_propagation.reached(db, losing)) | tag_propagation.of_tags(db, before - tags)
    kept, new = _derive(db, tags, doubted, gaining | {node for node, tag in doubted if tag in tags})
    work.added_flows += sorted(new)
    work.ended_flows += sorted(doubted - kept)
    _store(work)


def _flowing_now(work: Workspace, before: set[int]) -> set[int]:
    changed = [touched.node for touched in work.touched.values() if touched.node.kind == "tag"]
    flowing = {
        tag.id for tag in changed if tag.state == State.LIVE and propagation.propagates(work.value(tag, "details"))
    }
    stopped = before & {tag.id for tag in changed} - flowing
    if stopped:
        work.db.rows("DELETE FROM flowing_tags WHERE tag IN ?list", list(stopped))
    work.db.insert(tables.FLOWING_TAGS, [(id_,) for id_ in flowing - before])
    return before - stopped | flowing


def _affected(work: Workspace, tags: set[int], started: set[int]) -> tuple[set[int], set[int]]:
    """The nodes that may have lost a tag that came straight to them, and those that may have gained one."""
    db = work.db
    hidden, shown = set[int](), set[int]()
    for id_, old in work.replaced.items():
        if old.is_present != (work.by_id[id_].is_present):
            (hidden if old.is_present else shown).add(id_)
    added, ended = _ends(work.added_edges), _ends(work.ended_edges)
    # Most new lineage starts at something that has no tag to pass on.
    feeding = {node for node, _ in _carried(db, {up for up, _ in added}, tags)}
    losing = {down for _, down in ended} | _blocked(work.added_edges) | _around(db, hidden)
    gaining = {down for up, down in added if up in feeding} | _blocked(work.ended_edges) | _around(db, shown)
    losing |= _next_to(db, _tagged(work.ended_edges, tags))
    gaining |= _next_to(db, _tagged(work.added_edges, tags) | tag_propagation.holders(db, started))
    return losing, gaining


def _ends(edges: Iterable[EdgeRow]) -> list[tuple[int, int]]:
    return [(edge.upstream, edge.downstream) for edge in edges if edge.is_lineage]


def _blocked(edges: Iterable[EdgeRow]) -> set[int]:
    return {edge.source for edge in edges if edge.kind == EdgeKind.BLOCK}


def _tagged(edges: Iterable[EdgeRow], tags: set[int]) -> set[int]:
    return {edge.source for edge in edges if edge.kind == EdgeKind.TAG and edge.target in tags}


def _next_to(db: Connection, ids: Collection[int]) -> set[int]:
    return {edge.downstream for edge in tag_propagation.lineage_edges(db, ids, into=False)}


def _around(db: Connection, ids: set[int]) -> set[int]:
    """For nodes that came or went: they, their columns, what those feed, and the ends of the lineage they state."""
    own = ids | {column.id for column in nodes.columns_of(db, ids)} if ids else ids
    return own | _next_to(db, own) | tag_propagation.stated_by(db, own)


def _carried(db: Connection, ids: Collection[int], tags: set[int]) -> set[Pair]:
    return tag_propagation.sources(db, ids, tags) | {
        pair for pair in tag_propagation.reached(db, ids) if pair[1] in tags
    }


def _passed_on(pairs: Iterable[Pair], edges: Iterable[tuple[int, int]]) -> set[Pair]:
    tags_of = defaultdict(list)
    for node, tag in pairs:
        tags_of[node].append(tag)
    return {(down, tag) for up, down in edges for tag in tags_of.get(up, ())}


def _with_all_fed(db: Connection, doubted: set[Pair]) -> set[Pair]:
    level = set(doubted)
    while level:
        edges = tag_propagation.lineage_edges(db, {node for node, _ in level}, into=False)
        fed = _passed_on(level, (edge.ends for edge in edges)) - doubted
        level = fed & tag_propagation.reached(db, {node for node, _ in fed})
        doubted |= level
    return doubted


def _derive(db: Connection, tags: set[int], doubted: set[Pair], ends: set[int]) -> tuple[set[Pair], set[Pair]]:
    """Those of the doubted pairs that still hold, and the new ones."""
    edges = tag_propagation.open_edges(db, ends, into=True)
    feeders = {up for up, _ in edges}
    sound = tag_propagation.sources(db, feeders, tags) | (tag_propagation.reached(db, feeders) - doubted)
    kept, new = set[Pair](), set[Pair]()
    level = _passed_on(sound, edges)
    while level := level - kept - new:
        stored = tag_propagation.reached(db, {node for node, _ in level})
        kept |= level & doubted
        new |= level - stored
        level -= stored - doubted
        level = _passed_on(level, tag_propagation.open_edges(db, {node for node, _ in level}, into=False))
    return kept, new


def _store(work: Workspace) -> None:
    db = work.db
    by_tag = defaultdict(list)
    for node, tag in work.ended_flows:
        by_tag[tag].append(node)
    for tag, ids in by_tag.items():
        ended = db.rows("DELETE FROM flows WHERE tag = ? AND node IN ?list RETURNING node, tag, since", tag, ids)
        db.insert(tables.PAST_FLOWS, [(*row, work.head) for row in ended])
    db.insert(tables.FLOWS, [(*pair, work.head) for pair in work.added_flows])
