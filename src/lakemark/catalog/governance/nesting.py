"""Terms in groups, and domains in domains. They nest apart from the tree, and the commit refuses a cycle."""

from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.errors import AlreadyExists, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node


class Nesting(NamedTuple):
    word: str
    # Where its parent is named, and the parent's type.
    aspect: str
    field: str
    parent_kind: str


NESTINGS = {
    "glossaryTerm": Nesting("term", "glossaryTermInfo", "parentNode", "glossaryNode"),
    "glossaryNode": Nesting("group", "glossaryNodeInfo", "parentNode", "glossaryNode"),
    "domain": Nesting("domain", "domainProperties", "parentDomain", "domain"),
}


def parents_of(snapshot: Snapshot, found: Sequence[Node], at: int | None = None) -> dict[int, Node]:
    """By id, for those that have one."""
    nested = [node for node in found if node.kind in NESTINGS]
    loaded = snapshot.load(nested, {NESTINGS[node.kind].aspect for node in nested}, at) if nested else []
    named = {
        stored.node.id: urn
        for stored in loaded
        if (urn := stored.value(NESTINGS[stored.node.kind].aspect).get(NESTINGS[stored.node.kind].field))
    }
    known = snapshot.by_urns(set(named.values()), at) if named else {}
    return {id_: known[urn] for id_, urn in named.items() if urn in known and known[urn].is_present}


def paths_of(snapshot: Snapshot, found: Sequence[Node], at: int | None = None) -> dict[str, list[Node]]:
    """By URN, what each is in, from the top down."""
    parents, level = dict[int, Node](), found
    while above := parents_of(snapshot, level, at):
        parents |= above
        level = list({node.id: node for node in above.values() if node.id not in parents}.values())

    def path(node: Node) -> list[Node]:
        steps = {node.id: node}
        # A cycle may have been stored before they were refused.
        while (node := parents.get(node.id, node)).id not in steps:
            steps[node.id] = node
        return [*steps.values()][:0:-1]

    return {node.urn: path(node) for node in found}


def children_of(snapshot: Snapshot, parent: Node) -> list[Node]:
    found = [node for kind, own in NESTINGS.items() if own.parent_kind == parent.kind for node in snapshot.all_of(kind)]
    parents = parents_of(snapshot, found)
    return [node for node in found if node.id in parents and parents[node.id].id == parent.id]


def places_for(snapshot: Snapshot, node: Node) -> list[Node]:
    """What it can be moved into: not itself, nor what is inside it."""
    found = snapshot.of_kind(NESTINGS[node.kind].parent_kind)
    paths = paths_of(snapshot, found)
    return [one for one in found if all(step.id != node.id for step in (*paths[one.urn], one))]


def require_free_name(
    snapshot: Snapshot, kind: str, name: str, parent: Node | None, besides: Node | None = None
) -> None:
    """People may not put two of one name in one place, whatever their case. Sources and the protocols may."""
    check_name(name)
    same = [node for node in snapshot.all_of(kind) if node.name.casefold() == name.casefold() and node != besides]
    parents = parents_of(snapshot, same)
    for other in same:
        if parents.get(other.id) == parent:
            raise taken(other, parent)


def taken(other: Node, parent: Node | None) -> AlreadyExists:
    where = f'in "{clip(parent.name)}"' if parent else "at the top level"
    return AlreadyExists(f'there is a {NESTINGS[other.kind].word} "{clip(other.name)}" {where} already')
