"""Finding the structures that a group had, and that a load of it no longer lists."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from lakemark.catalog.core.deletion import is_removed
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import sources, urns
from lakemark.model.codec import Json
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
    ids = nodes.live_column_ids(unfiltered(snapshot), [table.id for table in tables]) - {*besides}
    loaded = snapshot.load(list(snapshot.by_ids(ids).values()), [RECORD])
    return [stored.value(RECORD)["externalId"] for stored in loaded if stored.aspects]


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
    page = external_ids.live_in_group(unfiltered(snapshot), group, after, _AT_ONCE)
    present = kept([key for key, _ in page])
    absent = snapshot.by_ids([id_ for key, id_ in page if key not in present])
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


def delete_group(transaction: Transaction, system: Node, group: str, after: int) -> int | None:
    """Soft-delete the next structures of a group. Returns where to go on from, or None at the end."""
    missing = missing_from_group(transaction, system, group, after, lambda keys: (), [group])
    withdraw(transaction, missing.doomed)
    return missing.after


@operation
def withdraw(edit: Editor, doomed: Sequence[Node], source: Source | None = None) -> None:
    """Say that structures are gone. They are soft-deleted, or dropped from their table, unless a database has them."""
    source, columns = source or Source(edit, sources.CSV), defaultdict[int, set[str]](set)
    source.preload([node.urn for node in doomed if node.kind != urns.COLUMN])
    for node in doomed:
        if node.kind == urns.COLUMN:
            columns[node.parent or 0].add(node.urn)
        else:
            set_listed(edit, source, node.urn, False)
    for table in nodes.by_ids(unfiltered(edit), columns.keys() - {node.id for node in doomed}).values():
        said, unrecorded = source.said(table.urn, SCHEMA), source.unrecorded(table.urn, SCHEMA)

        def is_gone(field: Json, table: Node = table) -> bool:
            return urns.column(table.urn, field["fieldPath"]) in columns[table.id]

        value = said and {**said, "fields": [field for field in said["fields"] if not is_gone(field)]}
        source.say(table.urn, SCHEMA, value, unrecorded and {"fields": list(filter(is_gone, unrecorded["fields"]))}, {})


def set_listed(edit: Editor, source: Source, urn: str, is_listed: bool) -> None:
    """A load says that something is there only to bring it back, which spares the others an aspect."""
    if "status" not in edit.registry.entity_of(urn).aspects:
        return
    if not is_listed or is_removed(edit, urn) or (urns.kind_of(urn) != urns.COLUMN and source.said(urn, "status")):
        source.say(urn, "status", {"removed": not is_listed})
