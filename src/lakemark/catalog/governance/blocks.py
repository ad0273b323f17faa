"""The edges of lineage along which no tag flows into an entity, or into its columns."""

from typing import NamedTuple

from lakemark.catalog.assets.cards import full_names
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.access import Right
from lakemark.model.propagation import BLOCKS
from lakemark.model.records import Node
from lakemark.store import tag_propagation


class Block(NamedTuple):
    upstream: Node
    downstream: Node
    # A column's has its table's name too.
    upstream_name: str
    downstream_name: str
    reason: str
    may_lift: bool


def blocks_into(snapshot: Snapshot, node: Node, at: int | None) -> list[Block]:
    ends = [node.id, *(column.id for column in snapshot.columns_of([node]))]
    if not (pairs := tag_propagation.blocks(unfiltered(snapshot), ends, at)):
        return []
    known = snapshot.by_ids({id_ for pair in pairs for id_ in pair}, at)
    edges = [(known[up], known[down]) for up, down in pairs if up in known and down in known and known[down].is_present]
    names, rights = full_names(snapshot, list(known.values()), at), snapshot.authorizer.rights_on(known.values())
    reasons = {
        (entry["upstream"], stored.node.id): entry.get("reason", "")
        for stored in snapshot.load([*{down.id: down for _, down in edges}.values()], [BLOCKS], at)
        for entry in stored.value(BLOCKS).get("blocks", ())
    }
    found = []
    for up, down in edges:
        may_lift = at is None and Right.WRITE in rights[down.id]
        found.append(Block(up, down, names[up.urn], names[down.urn], reasons.get((up.urn, down.id), ""), may_lift))
    return sorted(found, key=lambda block: (block.downstream_name, block.upstream_name))
