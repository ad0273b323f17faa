"""Finding the structures that a group had, and that a load of it no longer lists."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from lakemark.catalog.core.deletion import soft_delete
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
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
    soft_delete(transaction, missing.doomed)
    return missing.after
