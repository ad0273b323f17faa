"""Making two entities one, and moving an entity without losing what it inherits."""

from collections.abc import Sequence

from lakemark.catalog.core import twins
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import codec
from lakemark.model.access import Right
from lakemark.model.errors import Conflict, Forbidden, Invalid, clip
from lakemark.model.placement import ALIASES
from lakemark.model.records import Node, State
from lakemark.model.structures import CONFIDENTIALITY
from lakemark.model.twins import Role
from lakemark.model.writes import Op, Proposal
from lakemark.store import access_queries, nodes, points, roles
from lakemark.store import twins as stored_twins

_POINTS_AT_ONCE = 500
# The aspects that hold for all below an entity, with the array of each.
_INHERITED = {"globalTags": "tags", "ownership": "owners", "policies": "policies"}


@operation
def merge(edit: Editor, keep: Node, other: Node) -> None:
    """`other` becomes an alias of `keep`, which takes in all that is said of it. Where both speak, `keep` wins.

    Of two containers, the children that have one name are merged too, and the rest move. A dbt entity and a table
    become twins instead.
    """
    if twins.are_siblings(keep, other):
        _require_rights(edit, keep, other)
        twins.make_siblings(edit, keep, other)
        return
    _check(edit, keep, other)
    db = unfiltered(edit)
    edit.flush()
    own = {(node.kind, node.name): node for node in _children(edit, keep)}
    for child in _children(edit, other):
        if namesake := own.get((child.kind, child.name)):
            merge(edit, namesake, child)
    keep_inherited(edit, [(other, keep)])
    for some in in_batches(points.values_of(db, other.id), _POINTS_AT_ONCE):
        edit.apply([Proposal(keep.urn, aspect, value) for aspect, value in some])
    edit.apply([Proposal(keep.urn, ALIASES, codec.encode({"urns": [other.urn]}), Op.MERGE)])


def may_merge(edit: Editor, keep: Node, other: Node) -> bool:
    """A merge changes who has rights on both, unless `other` has only those of the ancestors that they share."""
    if not edit.caller.limited:
        return True
    db, authorizer = unfiltered(edit), edit.authorizer
    parts = [keep, other, *nodes.columns_of(db, [keep.id, other.id])]
    rights = authorizer.rights_on(parts)
    is_plain = not (edit.current(other.urn, "ownership") or roles.grants_on(db, [node.id for node in parts]))
    ours, theirs = edit.ancestor_chains([keep, other])
    left = {node.id for node in theirs[:-1] if node not in ours}
    is_inside = not left or not (roles.grants_on(db, left) or access_queries.any_owned_or_confidential(db, left))
    needed = Right.WRITE if is_plain and is_inside else Right.MANAGE
    return all(needed in rights[node.id] for node in parts)


def keep_inherited(edit: Editor, moves: Sequence[tuple[Node, Node]]) -> None:
    """Give each entity the tags, owners, grants and confidentiality of the ancestors that it is about to leave.

    A move is an entity, and the one that it goes under or into.
    """
    db = unfiltered(edit)
    known = nodes.with_ancestors(db, [node for move in moves for node in move]) if moves else {}
    left = {
        node.id: [up for up in nodes.ancestors_in(known, node) if up not in (*nodes.ancestors_in(known, to), to)]
        for node, to in moves
    }
    passed = {up.id: up for ancestors in left.values() for up in ancestors}
    edit.preload(passed.values())
    grants = [grant for grant in roles.grants_on(db, passed) if not grant.by_tag]
    for node, _ in moves:
        for above in left[node.id]:
            for aspect, array in _INHERITED.items():
                if entries := edit.current(above.urn, aspect).get(array):
                    own = edit.current(node.urn, aspect).get(array, [])
                    edit.update(node.urn, aspect, **{array: own + [one for one in entries if one not in own]})
            if edit.current(above.urn, CONFIDENTIALITY).get("confidential"):
                edit.update(node.urn, CONFIDENTIALITY, confidential=True)
            for grant in (grant for grant in grants if grant.node == above.id):
                roles.add_grant(db, grant._replace(node=node.id))


def _children(edit: Editor, parent: Node) -> list[Node]:
    """Partitions come first, as the other container may hold them as plain tables."""
    found = nodes.children(unfiltered(edit), [parent.id], ["container", "dataset"])
    found[:0] = stored_twins.of(unfiltered(edit), [node.id for node in found], roles=[Role.PARTITION])
    return [node for node in found if node.state == State.LIVE]


def _check(edit: Editor, keep: Node, other: Node) -> None:
    if keep.id == other.id:
        raise Conflict(f"{clip(keep.urn)} cannot be merged with itself")
    if keep.kind != other.kind or edit.registry.entities[keep.kind].tree not in ("asset", "container"):
        raise Invalid("only two assets or two containers of one type can be merged")
    chains = list(edit.ancestor_chains([keep, other]))
    if other in chains[0] or keep in chains[1]:
        raise Invalid("an entity cannot be merged with one that holds it")
    _require_rights(edit, keep, other)


def _require_rights(edit: Editor, keep: Node, other: Node) -> None:
    if not may_merge(edit, keep, other):
        raise Forbidden(
            f"{clip(edit.caller.name)} may not merge these: that changes who has rights on both, and needs manage"
        )
