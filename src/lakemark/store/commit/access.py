"""What a commit means for access: warning of tag rules that it affects, and outdating the caches of rights."""

from itertools import chain

from lakemark.model import twins, urns
from lakemark.model.placement import ALIASES
from lakemark.model.records import EdgeKind, Node
from lakemark.store import access_queries, roles
from lakemark.store.commit.workspace import Workspace

_BEARING_ON_ACCESS = (EdgeKind.TAG, EdgeKind.CONFIDENTIAL)


def altered_tag_rules(work: Workspace) -> dict[int, str]:
    """By tag, what the commit did to one that rules name, which changes what those rules cover."""
    actions = {}
    for id_, touched in work.touched.items():
        if touched.node.kind != "tag":
            continue
        if not touched.node.is_present and work.replaced.get(id_, touched.node).is_present:
            actions[id_] = "deleting"
        elif id_ in work.switched_tags:
            actions[id_] = "switching the propagation of"
        elif ALIASES in touched.changed:
            actions[id_] = "renaming"
    return {
        id_: f'{actions[id_]} the tag "{work.by_id[id_].name}" changes what is covered by {rules}'
        for id_, rules in roles.tag_rules(work.db, actions).items()
    }


def warn_of_tag_rules(work: Workspace) -> None:
    for id_, text in altered_tag_rules(work).items():
        work.warnings.append((max(work.touched[id_].changed.values()), text))


def update_access(work: Workspace) -> None:
    if gone := [id_ for id_, touched in work.touched.items() if touched.entity.key.name not in work.aspects[id_]]:
        roles.forget_nodes(work.db, gone)
    edges = chain(work.added_edges, work.ended_edges)
    has_moved = any(_place(old) != _place(work.by_id[id_]) for id_, old in work.replaced.items())
    flows = work.added_flows or work.ended_flows
    has_moved |= any(touched.born and touched.node.kind == "metalake" for touched in work.touched.values())
    if (
        gone
        or has_moved
        or flows
        or any(edge.kind in _BEARING_ON_ACCESS or edge.aspect == "ownership" for edge in edges)
        or _has_new_twin_parts(work)
        or _may_join_restricted_columns(work)
    ):
        roles.new_epoch(work.db)


def _place(node: Node) -> tuple[object, ...]:
    """A column's name says which column it is nested in."""
    return node.parent, node.is_present, twins.role_of(node), node.name if node.kind == urns.COLUMN else None


def _has_new_twin_parts(work: Workspace) -> bool:
    """A twin, and each of its columns, is restricted with the whole's."""
    return any(twins.is_twin(work.by_id.get(node.parent or 0, node)) or twins.is_twin(node) for node in work.new_nodes)


def _may_join_restricted_columns(work: Workspace) -> bool:
    """A new column is restricted with the sibling that it is nested in, or is another spelling of."""
    owners = {node.parent or 0 for node in work.new_nodes if node.kind == urns.COLUMN}
    stored = [id_ for id_ in owners if id_ and not work.is_new(work.by_id[id_])]
    return bool(stored) and access_queries.may_have_restricted_columns(work.db, stored)
