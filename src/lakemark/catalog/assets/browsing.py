"""Listing the tree, a page at a time, now or as it was."""

from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history.changelog import Moment, revision_of
from lakemark.model import access, codec, urns
from lakemark.model.errors import NotFound, clip
from lakemark.model.minting import SETTINGS
from lakemark.model.records import Node, State
from lakemark.model.structures import RECORD
from lakemark.store import access_queries, nodes

_ROWS_AT_ONCE = 2000


class Children(Struct):
    nodes: list[Node]
    cursor: str | None


def children(
    snapshot: Snapshot,
    urn: str | None,
    limit: int,
    cursor: str | None,
    as_of: Moment | None = None,
    with_columns: bool = True,
) -> Children:
    """In the order of their segments; with no URN, the metalakes. Tags, policies and partitions are not listed."""
    db, at = snapshot.db, revision_of(snapshot.db, as_of, urn)
    if urn is None:
        tops = snapshot.authorizer.seen(nodes.by_ids(db, access_queries.metalakes(db), at).values(), at)
        return Children(sorted((node for node in tops if node.state == State.LIVE), key=lambda node: node.name), None)
    snapshot.registry.entity_of(urn).key_of(urn)
    parent = snapshot.authorizer.node(urn, at)
    if parent is None or not (parent.exists or (parent.state == State.UNDECLARED and parent.segment)):
        raise NotFound(f"{clip(urn)} {'does' if at is None else 'did'} not exist")
    id_, _, segment = (cursor or "0-").partition("-")
    after, size, found = (segment, codec.integer(id_, "the cursor's number", 0, 2**62)), limit + 1, list[Node]()
    while len(found) <= limit and (rows := nodes.page_of_children(db, parent.id, after, size, at)):
        wanted = (node for node in rows if with_columns or node.kind != urns.COLUMN)
        found += [node for node in snapshot.authorizer.seen(wanted, at) if _is_listed(snapshot, node, at)]
        after, size = (rows[-1].segment or "", rows[-1].id), _ROWS_AT_ONCE
    last = found[limit - 1] if len(found) > limit else None
    return Children(found[:limit], f"{last.id}-{last.segment}" if last else None)


def _is_listed(snapshot: Snapshot, node: Node, at: int | None) -> bool:
    """A parent that nobody has described shows while it holds something."""
    entity = snapshot.registry.entities.get(node.kind)
    if entity is None or not (entity.tree or node.kind == "function"):
        return False
    return node.state == State.LIVE or bool(nodes.page_of_children(snapshot.db, node.id, ("", 0), 1, at))


def systems(snapshot: Snapshot) -> list[Node]:
    """Of every metalake, by name, less the platforms that are only described."""
    found = snapshot.load(snapshot.children(snapshot.metalakes(), *access.SYSTEM_KINDS), [RECORD, SETTINGS])
    kept = (
        one.node for one in found if one.aspects or one.node.kind != "dataPlatform" or not snapshot.is_empty(one.node)
    )
    return sorted(kept, key=lambda node: node.name.casefold())
