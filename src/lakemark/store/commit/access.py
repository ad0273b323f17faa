"""What a commit means for access: warning of tag rules that it affects, and outdating the caches of rights."""

from lakemark.model import twins, urns
from lakemark.model.placement import ALIASES
from lakemark.model.records import EdgeKind, Node
from lakemark.store import access_queries, roles
from lakemark.store.commit.workspace import Workspace
from lakemark.store.tables import EdgeRow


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
    edges = [*work.added_edges, *work.ended_edges]
    has_moved = any(_place(old) != _place(work.by_id[id_]) for id_, old in work.replaced.items())
    tags = {edge.target for edge in edges if edge.kind == EdgeKind.TAG}
    tags.update(tag for _, tag in (*work.added_flows, *work.ended_flows))
    has_moved |= any(touched.born and touched.node.kind == "metalake" for touched in work.touched.values())
    if (
        gone
        or has_moved
        or (tags and not tags.isdisjoint(roles.ruled_tags(work.db)))
        or any(edge.kind == EdgeKind.CONFIDENTIAL or _is_unlogged_ownership(work, edge) for edge in edges)
        or _has_new_twin_parts(work)
        or _may_join_restricted_columns(work)
    ):
        roles.new_epoch(work.db)


def _is_unlogged_ownership(work: Workspace, edge: EdgeRow) -> bool:
    """From the log, readers learn only of the owners of an entity that was written to, and of its whole."""
    if edge.aspect != "ownership":
        return False
    touched = work.touched.get(edge.origin)
    return not (touched and "ownership" in touched.changed and edge.source in (edge.origin, touched.node.parent))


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
