"""Sorting the columns of tables into those that are closed to a caller and the others."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from lakemark.model import urns
from lakemark.model.column_paths import ColumnFilter
from lakemark.model.records import Node, State
from lakemark.store import access_queries, nodes
from lakemark.store.database import Connection


def column_filters(
    db: Connection, tables_of: Mapping[int, Collection[int]], open_ids: Callable[[Iterable[Node]], Collection[int]]
) -> dict[int, ColumnFilter]:
    """For each entity, a filter over the columns of the tables that it speaks of. Former names count too."""
    columns = {node.id: node for node in nodes.columns_of(db, {id_ for ids in tables_of.values() for id_ in ids})}
    allowed = open_ids(columns.values())
    closed: dict[int | None, list[str]] = defaultdict(list)
    others: dict[int | None, list[str]] = defaultdict(list)
    for id_, urn in [(node.id, node.urn) for node in columns.values()] + access_queries.former_urns(db, columns):
        # A column that is only named, by lineage for example, may be a closed one under another name.
        if (parts := urns.split_column(urn)) and (id_ not in allowed or columns[id_].state != State.UNDECLARED):
            (others if id_ in allowed else closed)[columns[id_].parent].append(parts[1])
    filters = {
        ids: ColumnFilter(*([path for id_ in ids for path in paths[id_]] for paths in (closed, others)))
        for ids in set(map(frozenset, tables_of.values()))
    }
    return {entity: filters[frozenset(ids)] for entity, ids in tables_of.items()}
