"""Reads for doors whose clients hold node ids rather than names."""

import re
from collections.abc import Collection

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.records import Node, State
from lakemark.store import nodes

_NUMBER = re.compile(r"[1-9][0-9]{0,17}")


def by_ids(snapshot: Snapshot, ids: Collection[int]) -> list[Node]:
    """Oldest first, and without the deleted."""
    found = snapshot.authorizer.seen(nodes.by_ids(snapshot.db, ids).values())
    return sorted((node for node in found if node.state in State.SHOWN), key=lambda node: node.id)


def identified(snapshot: Snapshot, ids: Collection[str]) -> dict[str, Node]:
    """By the text asked for, which is a node's id or any of its URNs. Soft-deleted nodes are found too."""
    numbered = nodes.by_ids(snapshot.db, [int(id_) for id_ in ids if _NUMBER.fullmatch(id_)])
    found = {str(id_): node for id_, node in numbered.items()}
    found.update(nodes.by_urns(snapshot.db, [id_ for id_ in ids if id_.startswith("urn:")]))
    return {
        id_: node
        for id_, node in snapshot.authorizer.seen_values(found).items()
        if node.state not in (State.GONE, State.ALIAS)
    }


def live_columns(snapshot: Snapshot, tables: Collection[Node]) -> dict[str, Node]:
    """The columns of many tables at once, by URN."""
    found = snapshot.authorizer.seen(nodes.columns_of(snapshot.db, [table.id for table in tables]) if tables else [])
    return {node.urn: node for node in found if node.state == State.LIVE and node.segment is not None}
