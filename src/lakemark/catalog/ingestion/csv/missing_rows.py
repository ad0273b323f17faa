"""Soft-deleting structures."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.columns import SCHEMA
from lakemark.model.records import Node, State
from lakemark.model.structures import RECORD
from lakemark.store import external_ids, nodes

_AT_ONCE = 1000


class Missing(NamedTuple):
    doomed: list[Node]
    # The external ids of those, and of the columns that go with them.
    external_ids: list[str]
    # Where to go on from; None at the end.
    after: int | None


def loaded_columns(snapshot: Snapshot, tables: Sequence[Node], besides: Collection[int] = ()) -> list[str]:
    """The external ids of the live columns that loads have given these tables."""
    live = [
        *nodes.by_ids(
            snapshot.db, nodes.live_column_ids(snapshot.db, [table.id for table in tables]) - {*besides}
        ).values()
    ]
    return [stored.value(RECORD)["externalId"] for stored in snapshot.load(live, [RECORD]) if stored.aspects]


def missing_from_group(
    snapshot: Snapshot,
    system: Node,
    group: str,
    after: int,
    kept: Callable[[list[str]], Collection[str]],
    groups: Collection[str],
) -> Missing:
    """The next live structures of a system's group whose keys `kept` does not give back.

    The columns of a table in one of `groups` are not among them: they stay or go with their table.
    """
    page = external_ids.live_in_group(snapshot.db, group, after, _AT_ONCE)
    present = kept([key for key, _ in page])
    absent = nodes.by_ids(snapshot.db, [id_ for key, id_ in page if key not in present])
    chains = snapshot.ancestor_chains([absent[id_] for id_ in sorted(absent)])
    own = [chain for chain in chains if len(chain) > 2 and chain[1].id == system.id]
    involved = {node.id: node for chain in own for node in chain[-2:]}
    records = {stored.node.id: stored.value(RECORD) for stored in snapshot.load([*involved.values()], [RECORD])}
    doomed = [
        node
        for *_, parent, node in own
        if node.kind != urns.COLUMN or (parent.state == State.LIVE and records[parent.id].get("group") not in groups)
    ]
    ids = [records[node.id]["externalId"] for node in doomed] + loaded_columns(snapshot, doomed)
    return Missing(doomed, ids, page[-1][1] if len(page) == _AT_ONCE else None)


def soft_delete(edit: Editor, doomed: Sequence[Node]) -> None:
    """A column is dropped from its table's schema, unless the table goes too."""
    columns: dict[int, set[str]] = defaultdict(set)
    for node in doomed:
        if node.kind == urns.COLUMN:
            columns[node.parent or 0].add(node.urn)
        elif "status" in edit.registry.entities[node.kind].aspects:
            edit.put(node.urn, "status", {"removed": True})
    for table in nodes.by_ids(edit.db, columns.keys() - {node.id for node in doomed}).values():
        if fields := edit.current(table.urn, SCHEMA).get("fields"):
            kept = [field for field in fields if urns.column(table.urn, field["fieldPath"]) not in columns[table.id]]
            edit.update(table.urn, SCHEMA, fields=kept)


def with_descendants(snapshot: Snapshot, node: Node, columns: bool) -> list[Node]:
    ids, level = [node.id], [node.id]
    while level := [child for _, child in nodes.child_ids(snapshot.db, level)]:
        ids += level
    found = [*nodes.by_ids(snapshot.db, ids).values(), *(nodes.columns_of(snapshot.db, ids) if columns else ())]
    return [one for one in found if one.exists and snapshot.registry.entities[one.kind].tree]
