"""Making a tag flow along lineage, and blocking an edge. The commit does the carrying."""

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import propagation
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node
from lakemark.store import nodes, tag_propagation


def set_propagation(edit: Editor, tag: str, flows_on: bool) -> None:
    properties = dict(edit.current(tag, "details").get("customProperties", {}))
    if propagation.propagates({"customProperties": properties}) != flows_on:
        edit.update(tag, "details", customProperties={**properties, propagation.PROPERTY: str(flows_on).lower()})


def set_block(edit: Editor, upstream: str, downstream: str, blocked: bool, reason: str | None = None) -> None:
    """A block outlasts its edge, so that lineage which is stated again stays blocked."""
    up, down = (_named(edit, urn) for urn in (upstream, downstream))
    entries = edit.current(down.urn, propagation.BLOCKS).get("blocks", [])
    meant = nodes.by_urns(edit.db, [entry["upstream"] for entry in entries])
    kept = [entry for entry in entries if meant[entry["upstream"]].id != up.id]
    if not blocked:
        edit.ensure(down.urn, propagation.BLOCKS, {"blocks": kept} if kept else None)
    elif all(edge.upstream != up.id for edge in tag_propagation.lineage_edges(edit.db, [down.id], into=True)):
        raise NotFound(f"no lineage leads straight from {clip(upstream)} to {clip(downstream)}")
    elif reason or len(kept) == len(entries):
        entry = {"upstream": up.urn, **({"reason": reason} if reason else {}), "created": edit.stamp}
        edit.put(down.urn, propagation.BLOCKS, {"blocks": [*kept, entry]})


def _named(snapshot: Snapshot, urn: str) -> Node:
    snapshot.registry.entity_of(urn).key_of(urn)
    if (node := snapshot.node(urn)) is None:
        raise NotFound(f"{clip(urn)} does not exist, and no lineage names it")
    return node
