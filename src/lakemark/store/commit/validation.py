"""The rules that span entities, and so cannot be checked by the registry. They hold for every write.

Only what a commit changes is judged, so an entity that broke a rule before it existed can still be written to.
"""

from functools import partial

from lakemark.model.errors import Cycle
from lakemark.model.records import Node
from lakemark.store import graph
from lakemark.store.commit.depth import refuse_deep_nests
from lakemark.store.commit.structured_properties import check_properties
from lakemark.store.commit.version_sets import check_versions
from lakemark.store.commit.workspace import Touched, Workspace

# By entity type, the aspect and the field that name the parent in a hierarchy apart from the tree.
_PARENTS = {"domain": ("domainProperties", "parentDomain"), "glossaryNode": ("glossaryNodeInfo", "parentNode")}


def validate(work: Workspace) -> None:
    if moved := [touched.node for touched in work.touched.values() if _has_new_parent(work, touched)]:
        parents = _parents_above(work, moved)
        _refuse_cycles(moved, parents)
        _refuse_deep_nests(work, moved, parents)
    check_properties(work)
    check_versions(work)


def _has_new_parent(work: Workspace, touched: Touched) -> bool:
    if touched.node.kind not in _PARENTS:
        return False
    aspect, field = _PARENTS[touched.node.kind]
    return work.value(touched.node, aspect).get(field) != work.old_value(touched.node, aspect).get(field)


def _parents_above(work: Workspace, moved: list[Node]) -> dict[int, Node | None]:
    parents: dict[int, Node | None] = {}
    level = moved
    while level:
        named = {node.id: work.value(node, _PARENTS[node.kind][0]).get(_PARENTS[node.kind][1]) for node in level}
        found = work.stored({urn for urn in named.values() if urn})
        parents.update({id_: found.get(urn or "") for id_, urn in named.items()})
        level = [node for node in found.values() if node.id not in parents and node.kind in _PARENTS]
    return parents


def _refuse_deep_nests(work: Workspace, moved: list[Node], parents: dict[int, Node | None]) -> None:
    ids = {id_: parent.id if parent else None for id_, parent in parents.items()}
    children = partial(graph.stated_in, work.db, [aspect for aspect, _ in _PARENTS.values()], "IsPartOf")
    refuse_deep_nests(work, [node.id for node in moved if ids[node.id]], ids, children, top_level=1)


def _refuse_cycles(moved: list[Node], parents: dict[int, Node | None]) -> None:
    new, cleared = {node.id for node in moved}, set[int]()
    for start in moved:
        trail: dict[int, None] = {}
        at: Node | None = start
        while at is not None and at.id not in cleared and at.id not in trail:
            trail[at.id] = None
            at = parents.get(at.id)
        if at is not None and at.id in trail and not new.isdisjoint(list(trail)[list(trail).index(at.id) :]):
            raise Cycle(f"{at.urn} would be inside itself: its parents cannot form a cycle")
        cleared.update(trail)
