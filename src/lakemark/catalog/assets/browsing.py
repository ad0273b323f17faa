"""Listing the tree, a page at a time, now or as it was."""

from msgspec import Struct

from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot, absent
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec, urns
from lakemark.model.records import Node, State
from lakemark.store import access_queries, nodes

_ROWS_AT_ONCE = 2000


class Children(Struct):
    nodes: list[Node]
    cursor: str | None


def children(
    snapshot: Snapshot,
    urn: str | None,
    limit: int,
    cursor: str | None,
    as_of: Moment | None = None,
    with_columns: bool = True,
) -> Children:
    """In the order of their segments; with no URN, the metalakes. Tags, policies and partitions are not listed."""
    db, at = unfiltered(snapshot), snapshot.revision(as_of, urn)
    if urn is None:
        tops = snapshot.by_ids(access_queries.metalakes(db), at).values()
        return Children(sorted((node for node in tops if node.state == State.LIVE), key=lambda node: node.name), None)
    parent = _parent(snapshot, urn, at)
    after, size, found = _read_cursor(cursor), limit + 1, list[Node]()
    while len(found) <= limit and (rows := nodes.page_of_children(db, parent.id, after, size, at)):
        wanted = (node for node in rows if with_columns or node.kind != urns.COLUMN)
        found += [node for node in snapshot.authorizer.visible(wanted, at) if _is_listed(snapshot, node, at)]
        after, size = (rows[-1].segment or "", rows[-1].id), _ROWS_AT_ONCE
    last = found[limit - 1] if len(found) > limit else None
    return Children(found[:limit], f"{last.id}-{last.segment}" if last else None)


def counted_children(snapshot: Snapshot, urn: str, window: Window, at: int | None) -> tuple[list[Node], int]:
    """Some of what `children` lists, by position, and how many there are in all."""
    every = _listed_ids(snapshot, urn, at)
    found = snapshot.by_ids(ids := window.of(every), at)
    return [found[id_] for id_ in ids], len(every)


def position_after(snapshot: Snapshot, urn: str, cursor: str, at: int | None) -> int:
    """How many come before what a cursor of `children` leads to. If its child has gone, none."""
    every, last = _listed_ids(snapshot, urn, at), _read_cursor(cursor)[1]
    return every.index(last) + 1 if last in every else 0


def _read_cursor(cursor: str | None) -> tuple[str, int]:
    id_, _, segment = (cursor or "0-").partition("-")
    return segment, codec.integer(id_, "the cursor's number", 0, 2**62)


def _listed_ids(snapshot: Snapshot, urn: str, at: int | None) -> list[int]:
    db = unfiltered(snapshot)
    rows = nodes.outline_of_children(db, [_parent(snapshot, urn, at).id], at)
    kinds = {kind for kind in {kind for _, _, kind, _ in rows} if _is_listed_kind(snapshot, kind)}
    states = {id_: state for id_, _, kind, state in rows if kind in kinds}
    undescribed = {id_ for id_, state in states.items() if state != State.LIVE}
    holding = {parent for _, parent, _, _ in nodes.outline_of_children(db, undescribed, at)} if undescribed else set()
    shown = snapshot.authorizer.visible_ids(states.keys() - (undescribed - holding))
    return [id_ for id_ in states if id_ in shown]


def _parent(snapshot: Snapshot, urn: str, at: int | None) -> Node:
    parent = snapshot.find(urn, at)
    if parent is None or not (parent.exists or (parent.state == State.UNDECLARED and parent.segment)):
        raise absent(urn, at)
    return parent


def _is_listed_kind(snapshot: Snapshot, kind: str) -> bool:
    entity = snapshot.registry.entities.get(kind)
    return entity is not None and bool(entity.tree or kind == "function")


def _is_listed(snapshot: Snapshot, node: Node, at: int | None) -> bool:
    """A parent that nobody has described shows while it holds something."""
    if not _is_listed_kind(snapshot, node.kind):
        return False
    return node.state == State.LIVE or bool(nodes.page_of_children(unfiltered(snapshot), node.id, ("", 0), 1, at))


def with_hidden_descendants(snapshot: Snapshot, node: Node, columns: bool) -> list[Node]:
    """For a change to all of them, which the write guard refuses if any is hidden. Soft-deleted ones count."""
    db = unfiltered(snapshot)
    ids = nodes.subtree_ids(db, node.id)
    found = [*nodes.by_ids(db, ids).values(), *(nodes.columns_of(db, ids) if columns else ())]
    return [one for one in found if one.exists and snapshot.registry.entities[one.kind].tree]
