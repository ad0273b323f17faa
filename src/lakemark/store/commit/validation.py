"""The rules that span entities, and so cannot be checked by the registry. They hold for every write.

Only what a commit changes is judged, so an entity that broke a rule before it existed can still be written to.
"""

from functools import partial

from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, Cycle, LakemarkError
from lakemark.model.records import Node
from lakemark.model.structured_properties import DEFINITION, PROPERTIES, check_values
from lakemark.store import graph
from lakemark.store.commit.depth import refuse_deep_nests
from lakemark.store.commit.workspace import Touched, Workspace

# By entity type, the aspect and the field that name the parent in a hierarchy apart from the tree.
_PARENTS = {"domain": ("domainProperties", "parentDomain"), "glossaryNode": ("glossaryNodeInfo", "parentNode")}


def validate(work: Workspace) -> None:
    if moved := [touched.node for touched in work.touched.values() if _has_new_parent(work, touched)]:
        parents = _parents_above(work, moved)
        _refuse_cycles(moved, parents)
        _refuse_deep_nests(work, moved, parents)
    _check_properties(work, [touched.node for touched in work.touched.values() if _sets_properties(work, touched)])


def _has_new_parent(work: Workspace, touched: Touched) -> bool:
    if touched.node.kind not in _PARENTS:
        return False
    aspect, field = _PARENTS[touched.node.kind]
    return work.value(touched.node, aspect).get(field) != work.old_value(touched.node, aspect).get(field)


def _sets_properties(work: Workspace, touched: Touched) -> bool:
    """Deleting the entity does not, and a rollback brings back what was there."""
    id_ = touched.node.id
    return PROPERTIES in touched.changed and bool(work.aspects[id_]) and (id_, PROPERTIES) not in work.rolled_back


def _stored(work: Workspace, wanted: set[str]) -> dict[str, Node]:
    """With their aspects loaded, by the URN asked for."""
    work.load(wanted)
    found = {urn: node for urn in wanted if (node := work.nodes.get(work.resolve(urn)))}
    work.load_aspects(list(found.values()))
    return found


def _parents_above(work: Workspace, moved: list[Node]) -> dict[int, Node | None]:
    parents: dict[int, Node | None] = {}
    level = moved
    while level:
        named = {node.id: work.value(node, _PARENTS[node.kind][0]).get(_PARENTS[node.kind][1]) for node in level}
        found = _stored(work, {urn for urn in named.values() if urn})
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


def _check_properties(work: Workspace, changed: list[Node]) -> None:
    """A value may arrive before its definition, as ingestion sends them in any order."""
    pairs = [
        (node, _values(work.old_value(node, PROPERTIES)), _values(work.value(node, PROPERTIES))) for node in changed
    ]
    properties = _stored(work, {urn for _, old, new in pairs for urn in (*old, *new)}) if pairs else {}
    for node, old, new in pairs:
        for urn in (urn for urn in {**old, **new} if urn in properties and old.get(urn) != new.get(urn)):
            # The values of a deleted property can be cleared away.
            definition = work.value(properties[urn], DEFINITION) if properties[urn].is_present else {}
            try:
                if urn in old and definition.get("immutable"):
                    raise Conflict(f"{urn} is immutable, and already has a value")
                if urn in new and definition:
                    check_values(urn, definition, node.kind, new[urn])
            except LakemarkError as error:
                raise error.within(node.urn) from None


def _values(aspect: Json) -> dict[str, list[Json]]:
    return {entry["propertyUrn"]: entry["values"] for entry in aspect.get("properties", ())}
