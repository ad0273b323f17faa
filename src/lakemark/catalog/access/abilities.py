"""What a caller can expect to be allowed, so that a page offers nothing else. The write guard still decides."""

from collections.abc import Collection

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.records import Node
from lakemark.store import access_queries, roles, secrets

_CREATING = {"tag": Right.CREATE_TAG, **dict.fromkeys(SYSTEM_KINDS, Right.CREATE_SYSTEM)}


def may_create(snapshot: Snapshot, kind: str, metalake: Node | None = None) -> bool:
    """For a system, or a word of the vocabulary. The metalake is by default the default one."""
    id_ = metalake.id if metalake else access_queries.DEFAULT_METALAKE_ID
    return _CREATING.get(kind, Right.WRITE) in snapshot.authorizer.rights_of([id_])[id_]


def having(snapshot: Snapshot, found: Collection[Node], any_of: Right) -> set[str]:
    """The URNs of those on which the caller has one of some rights."""
    rights = snapshot.authorizer.rights_on(found)
    return {node.urn for node in found if rights[node.id] & any_of}


def may_redefine(snapshot: Snapshot, node: Node) -> bool:
    """Rename or move a word of the vocabulary, or switch a tag's propagation."""
    return Right.WRITE in snapshot.authorizer.rights(node) and not _is_ruled(snapshot, node)


def may_delete(snapshot: Snapshot, node: Node) -> bool:
    """For a word of the vocabulary."""
    if not may_redefine(snapshot, node):
        return False
    metalake = snapshot.by_id(node.parent) if node.parent else None
    return Right.MANAGE in snapshot.authorizer.rights(node) or may_create(snapshot, node.kind, metalake)


def may_untag(snapshot: Snapshot, node: Node, tag: Node) -> bool:
    """For whoever may tag it."""
    return not _is_ruled(snapshot, tag) or Right.MANAGE in snapshot.authorizer.rights(node)


def is_barred_by_secrets(snapshot: Snapshot, node: Node, rights: Right) -> bool:
    """Whoever may not see a system's secrets can change little of it."""
    is_open = node.kind not in SYSTEM_KINDS or Right.REVEAL in rights
    return not is_open and bool(secrets.of_node(unfiltered(snapshot), node.id))


def _is_ruled(snapshot: Snapshot, tag: Node) -> bool:
    return snapshot.caller.limited and bool(roles.tag_rules(unfiltered(snapshot), [tag.id]))
