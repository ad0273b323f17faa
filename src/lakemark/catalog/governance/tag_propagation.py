"""Making a tag flow along lineage, and blocking an edge. The commit does the carrying."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import propagation
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node
from lakemark.store import nodes, tag_propagation, twins


@operation
def set_propagation(edit: Editor, tag: str, flows_on: bool) -> None:
    properties = dict(edit.current(tag, "details").get("customProperties", {}))
    if propagation.propagates({"customProperties": properties}) != flows_on:
        edit.update(tag, "details", customProperties={**properties, propagation.PROPERTY: str(flows_on).lower()})


@operation
def set_block(edit: Editor, upstream: str, downstream: str, blocked: bool, reason: str | None = None) -> None:
    """A block outlasts its edge, so that lineage which is stated again stays blocked."""
    up, down = (_named(edit, urn) for urn in (upstream, downstream))
    wholes = twins.wholes(unfiltered(edit), [up, down])
    # Tags flow between wholes. A block that is lifted may have been set on the twins, or before they were any.
    for end in () if blocked else twins.parts_of(unfiltered(edit), wholes.get(down.id, down)):
        _set_block(edit, wholes.get(up.id, up), end, False, None)
    _set_block(edit, wholes.get(up.id, up), wholes.get(down.id, down), blocked, reason)


def _set_block(edit: Editor, up: Node, down: Node, blocked: bool, reason: str | None) -> None:
    entries = edit.current(down.urn, propagation.BLOCKS).get("blocks", [])
    meant = nodes.by_urns(unfiltered(edit), [entry["upstream"] for entry in entries])
    wholes = twins.wholes(unfiltered(edit), meant.values())
    meant = {urn: wholes.get(node.id, node) for urn, node in meant.items()}
    kept = [entry for entry in entries if meant[entry["upstream"]].id != up.id]
    if not blocked:
        edit.ensure(down.urn, propagation.BLOCKS, {"blocks": kept} if kept else None)
    elif all(edge.upstream != up.id for edge in tag_propagation.lineage_edges(unfiltered(edit), [down.id], into=True)):
        raise NotFound(f"no lineage leads straight from {clip(up.urn)} to {clip(down.urn)}")
    elif reason or len(kept) == len(entries):
        entry = {"upstream": up.urn, **({"reason": reason} if reason else {}), "created": edit.stamp}
        edit.put(down.urn, propagation.BLOCKS, {"blocks": [*kept, entry]})


def _named(snapshot: Snapshot, urn: str) -> Node:
    if (node := snapshot.find(urn)) is None or not node.is_present:
        raise NotFound(f"{clip(urn)} does not exist, and no lineage names it")
    return node
