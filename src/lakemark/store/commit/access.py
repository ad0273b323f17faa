"""Telling the caches of who may see what that they are out of date."""

from itertools import chain

from lakemark.model.records import EdgeKind
from lakemark.store import roles
from lakemark.store.commit.workspace import Workspace

_BEARING_ON_ACCESS = (EdgeKind.TAG, EdgeKind.CONFIDENTIAL)


def update_access(work: Workspace) -> None:
    if gone := [id_ for id_, touched in work.touched.items() if touched.entity.key.name not in work.aspects[id_]]:
        roles.forget_nodes(work.db, gone)
    edges = chain(work.added_edges, work.ended_edges)
    has_moved = any(
        (old.parent, old.is_present) != (work.by_id[id_].parent, work.by_id[id_].is_present)
        for id_, old in work.replaced.items()
    )
    flows = work.added_flows or work.ended_flows
    has_moved |= any(touched.born and touched.node.kind == "metalake" for touched in work.touched.values())
    if (
        gone
        or has_moved
        or flows
        or any(edge.kind in _BEARING_ON_ACCESS or edge.aspect == "ownership" for edge in edges)
    ):
        roles.new_epoch(work.db)
