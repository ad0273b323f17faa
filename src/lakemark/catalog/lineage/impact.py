"""What depends on a table or a column, and who answers for it."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.owners import OWNERSHIP, owners_in
from lakemark.catalog.lineage.graph import start_of, walk
from lakemark.model import limits, urns
from lakemark.model.records import Node
from lakemark.store import nodes, tag_propagation
from lakemark.store.database import Connection


class Dependent(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    depth: int
    # Its own or, where it has none, those of its nearest ancestor that has any.
    owners: list[str]
    # False for what reads the column's table without saying which columns.
    certain: bool = True


class Impact(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    dependents: list[Dependent]
    truncated: bool


def impact_on(snapshot: Snapshot, urn: str, as_of: Moment | None = None) -> Impact:
    at = snapshot.revision(as_of, urn)
    return impact_of(snapshot, [start_of(snapshot, urn, at)], at)[0]


def impact_of(snapshot: Snapshot, starts: Sequence[Node], at: int | None = None) -> list[Impact]:
    """For each of the nodes that the caller sees. All of them together list at most `LINEAGE_NODES` dependents."""
    db, starts = unfiltered(snapshot), snapshot.authorizer.visible(starts, at)
    feeding = {edge.upstream for edge in tag_propagation.lineage_edges(db, [node.id for node in starts], False, at)}
    vague = _vague_readers(db, {node.parent for node in starts if node.kind == urns.COLUMN and node.parent}, at)
    room, depths, cut = limits.LINEAGE_NODES, dict[int, dict[str, int]](), set[int]()
    for node in starts:
        if node.id in feeding:
            found = walk(snapshot, node, False, None, room, at)
            depths[node.id] = {one.urn: one.depth for one in found.nodes}
            room -= len(found.nodes)
            if found.truncated:
                cut.add(node.id)
    reached = snapshot.by_urns({urn for some in depths.values() for urn in some}, at)
    readers = snapshot.by_ids({id_ for some in vague.values() for id_ in some}, at)
    known = snapshot.with_ancestors([*starts, *reached.values(), *readers.values()], at)
    owners = _owners(snapshot, known, at)

    def dependent(node: Node, depth: int, certain: bool = True) -> Dependent:
        chain = [*nodes.ancestors_in(known, node), node]
        nearest = next((owners[link.id] for link in reversed(chain) if owners.get(link.id)), [])
        return Dependent(node.urn, node.kind, node.name, [link.name for link in chain], depth, nearest, certain)

    impacts = []
    for node in starts:
        listed = [dependent(reached[urn], depth) for urn, depth in depths.get(node.id, {}).items()]
        maybe = sorted(vague.get(node.parent or 0, set()) & readers.keys()) if node.kind == urns.COLUMN else []
        listed += [dependent(readers[id_], 1, certain=False) for id_ in maybe[:room]]
        if len(maybe) > room:
            cut.add(node.id)
        room -= min(len(maybe), room)
        impacts.append(Impact(node.urn, node.kind, node.name, dependent(node, 0).path, listed, node.id in cut))
    return impacts


def _vague_readers(db: Connection, tables: set[int], at: int | None) -> dict[int, set[int]]:
    """By table, what lies one hop downstream of it with no lineage from any of its columns."""
    edges = tag_propagation.lineage_edges(db, tables, False, at)
    shown = tag_propagation.shown_nodes(db, {id_ for edge in edges for id_ in (edge.downstream, edge.origin)}, at)
    readers: dict[int, set[int]] = {}
    for edge in edges:
        if edge.downstream in shown and edge.origin in shown:
            readers.setdefault(edge.upstream, set()).add(edge.downstream)
    table_of = {column.id: column.parent for column in nodes.columns_of(db, readers)} if readers else {}
    fine = tag_propagation.lineage_edges(db, table_of, False, at)
    ends = nodes.by_ids(db, {edge.downstream for edge in fine}, at)
    for edge in fine:
        readers[table_of[edge.upstream] or 0] -= {edge.origin, ends[edge.downstream].parent or 0}
    return readers


def _owners(snapshot: Snapshot, known: dict[int, Node], at: int | None) -> dict[int, list[str]]:
    return {
        stored.node.id: list(dict.fromkeys(owner.urn for owner in owners_in(stored)))
        for stored in snapshot.load(list(known.values()), [OWNERSHIP], at)
    }
