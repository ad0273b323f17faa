"""Following relationships other than lineage, as they are today."""

from collections.abc import Collection, Iterable, Iterator

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.records import Node
from lakemark.store import graph, twins

_AT_ONCE = 200


def pointing_at(snapshot: Snapshot, targets: Collection[Node], *relationships: str) -> Iterator[Node]:
    """Oldest edge first, and read only as far as it is taken. One with several such edges can come again."""
    query = graph.EdgeQuery(targets=[node.id for node in targets], relationships=relationships)
    edges = graph.visible_edges(unfiltered(snapshot), query, snapshot.authorizer.visible_ids)
    for some in in_batches((edge.source for edge in edges), _AT_ONCE):
        yield from present(snapshot, some)


def present(snapshot: Snapshot, named: Iterable[str], at: int | None = None) -> list[Node]:
    """Those that are neither hidden nor deleted, each once and in the order given."""
    wanted = list(named)
    found = snapshot.by_urns(wanted, at) if wanted else {}
    return list({found[urn].id: found[urn] for urn in wanted if urn in found and found[urn].is_present}.values())


def as_wholes(snapshot: Snapshot, found: Collection[Node], at: int | None = None) -> list[Node]:
    """With its whole in the place of each twin, and each once."""
    meant = snapshot.authorizer.visible_values(twins.wholes(unfiltered(snapshot), found, at), at)
    return list({whole.id: whole for whole in (meant.get(node.id, node) for node in found)}.values())
