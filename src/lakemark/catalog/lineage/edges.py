"""One hop of lineage, as a caller sees it."""

from collections.abc import Collection

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.records import Node
from lakemark.store import tag_propagation
from lakemark.store.tag_propagation import LineageStep


def shown_edges(
    snapshot: Snapshot, ids: Collection[int], into: bool, at: int | None = None
) -> tuple[list[LineageStep], dict[int, Node]]:
    """Those that lead into the nodes, or out of them, with their ends by id. None names what is deleted or hidden."""
    db = unfiltered(snapshot)
    if not (edges := tag_propagation.lineage_edges(db, ids, into, at)):
        return [], {}
    present = tag_propagation.shown_nodes(db, {id_ for edge in edges for id_ in edge.nodes}, at)
    shown = snapshot.authorizer.visible_values(present, at)
    return [edge for edge in edges if all(id_ in shown for id_ in edge.nodes)], shown
