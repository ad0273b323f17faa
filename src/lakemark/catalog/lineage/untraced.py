"""Columns whose lineage could not be traced. Their table says so."""

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.lineage import DETAILS
from lakemark.model.records import Node


def untraced_columns(snapshot: Snapshot, node: Node, at: int | None = None) -> dict[str, str]:
    """By URN, the reason. For a column, it holds that column alone."""
    is_column = node.kind == urns.COLUMN
    tables = list(snapshot.by_ids([node.parent or 0], at).values()) if is_column else [node]
    found = {
        urns.column(stored.node.urn, entry["fieldPath"]): entry["reason"]
        for stored in snapshot.load([table for table in tables if table.kind == "dataset"], [DETAILS], at)
        for entry in stored.value(DETAILS).get("untraced", ())
    }
    return {urn: reason for urn, reason in found.items() if not is_column or urn == node.urn}
