"""What depends on a table or a column, and who answers for it."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict

from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.contacts import contacts_of
from lakemark.catalog.governance.owners import OWNERSHIP, owners_in
from lakemark.catalog.lineage.dependents import Dependents, Reach
from lakemark.catalog.lineage.graph import start_of
from lakemark.model import limits
from lakemark.model.records import Node
from lakemark.model.verdicts import Dependent
from lakemark.store import nodes


class Impact(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    dependents: list[Dependent]
    truncated: bool


class AffectedOwner(Struct):
    urn: str
    kind: str
    name: str
    email: str | None
    slack: str | None
    # How many of the dependents it owns.
    dependents: int


class ImpactWithOwners(Impact):
    # Each once, those with the most dependents first.
    owners: list[AffectedOwner]


def impact_on(snapshot: Snapshot, urn: str, as_of: Moment | None = None) -> ImpactWithOwners:
    at = snapshot.revision(as_of, urn)
    return impact_with_owners(snapshot, start_of(snapshot, urn, at), at)


def impact_with_owners(snapshot: Snapshot, start: Node, at: int | None) -> ImpactWithOwners:
    found = impact_of(snapshot, [start], at)[0]
    counts = Counter(urn for one in found.dependents for urn in one.owners)
    owners = [
        AffectedOwner(urn, one.node.kind, one.node.name, one.email, one.slack, counts[urn])
        for urn, one in contacts_of(snapshot, counts, at).items()
    ]
    owners.sort(key=lambda one: (-one.dependents, one.name.casefold(), one.urn))
    return ImpactWithOwners(**asdict(found), owners=owners)


def impact_of(snapshot: Snapshot, starts: Sequence[Node], at: int | None = None) -> list[Impact]:
    """For each of the nodes that the caller sees. All of them together list at most `LINEAGE_NODES` dependents."""
    starts = snapshot.authorizer.visible(starts, at)
    graph, room, found = Dependents(snapshot, starts, at), limits.LINEAGE_NODES, []
    for node in starts:
        found.append(graph.of(node, room))
        room -= len(found[-1][0])
    known = snapshot.with_ancestors([*starts, *(graph.nodes[id_] for reached, _ in found for id_ in reached)], at)
    owners = _owners(snapshot, known, at)

    def dependent(id_: int, reach: Reach) -> Dependent:
        chain = [*nodes.ancestors_in(known, node := known[id_]), node]
        nearest = next((owners[link.id] for link in reversed(chain) if owners.get(link.id)), [])
        path = [link.name for link in chain]
        return Dependent(
            node.urn, node.kind, node.name, path, reach.depth, nearest, reach.is_certain, reach.is_indirect
        )

    return [
        Impact(
            node.urn,
            node.kind,
            node.name,
            dependent(node.id, Reach(0, True)).path,
            [dependent(*pair) for pair in reached.items()],
            is_cut,
        )
        for node, (reached, is_cut) in zip(starts, found, strict=True)
    ]


def _owners(snapshot: Snapshot, known: dict[int, Node], at: int | None) -> dict[int, list[str]]:
    return {
        stored.node.id: list(dict.fromkeys(owner.urn for owner in owners_in(stored)))
        for stored in snapshot.load(list(known.values()), [OWNERSHIP], at)
    }
