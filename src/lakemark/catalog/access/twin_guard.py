"""Who may make, end and change a twin. It gets the rules of its whole, and gives that its tags and owners."""

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.access.effect_guard import refuse
from lakemark.model import twins, urns
from lakemark.model.access import Right
from lakemark.model.records import Node
from lakemark.model.twin_values import SHARED
from lakemark.store import nodes
from lakemark.store.commit.twins import load_wholes, repaired
from lakemark.store.commit.workspace import Workspace

_OWNERS = "ownership"


def may_pair(authorizer: Authorizer, work: Workspace, twin: Node, whole: Node) -> bool:
    """Asked before a commit pairs two entities unasked, so that a writer who may not is not refused for it."""
    load_wholes(work, [whole])
    needed = {node.id: _needed_on_whole(work, twin) for node in twins.chain_of(work.by_id, whole)}
    for id_, right in (needed | {twin.id: Right.MANAGE}).items():
        node = work.by_id[id_]
        is_made = not (node.exists or node.segment) or work.is_new(node)
        if not (id_ in work.touched if is_made else right in authorizer.rights(work.replaced.get(id_, node))):
            return False
    return True


def check_twins(before: Authorizer, work: Workspace) -> None:
    for twin, *wholes in repaired(work):
        # Deleting a twin is judged as any deletion, and by what it takes from the whole.
        if twin.exists and Right.MANAGE not in before.rights(twin):
            refuse(before, "change what is one with", twin, ": that changes who has rights on it, and needs manage")
        for whole in filter(None, wholes):
            _need_on_wholes(before, work, twin, whole, _needed_on_whole(work, twin))
    changed = [one for one in work.touched.values() if not SHARED.isdisjoint(one.changed)]
    load_wholes(work, [one.node for one in changed])
    for touched in changed:
        node = touched.node
        if twins.is_twin(twin := work.by_id[node.parent] if node.kind == urns.COLUMN and node.parent else node):
            is_reowned = _owners(work.old_value(node, _OWNERS)) != _owners(work.value(node, _OWNERS))
            needed = Right.MANAGE if is_reowned and node is twin else Right.WRITE | Right.APPLY_TAG
            _need_on_wholes(before, work, node, twin.parent or 0, needed)


def _needed_on_whole(work: Workspace, twin: Node) -> Right:
    has_owners = _owners(work.old_value(twin, _OWNERS)) or _owners(work.value(twin, _OWNERS))
    return Right.MANAGE if has_owners else Right.WRITE


def _need_on_wholes(before: Authorizer, work: Workspace, node: Node, whole: int, any_of: Right) -> None:
    work.adopt(nodes.by_ids(work.db, {whole} - work.by_id.keys()).values())
    load_wholes(work, [work.by_id[whole]])
    for rights in before.rights_on(twins.chain_of(work.by_id, work.by_id[whole])).values():
        if not rights & any_of:
            needs = "manage" if any_of == Right.MANAGE else "write"
            refuse(before, "make this change to", node, f": it is part of another entity, and that needs {needs} there")


def _owners(value: dict[str, list[dict[str, str]]]) -> set[str]:
    return {entry["owner"] for entry in value.get("owners", ())}
