"""Folding a stand-in into the table that it stood for."""

from typing import Any

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.datasets import column_speller
from lakemark.catalog.ingestion.openlineage.jobs import COLUMNS
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.links import with_urns_replaced
from lakemark.model.placement import ALIASES
from lakemark.model.propagation import BLOCKS
from lakemark.model.records import Node, Stored
from lakemark.store import aspects, graph, nodes

# What people add. The rest of a stand-in is what events said, and the table's own source knows better.
_KEPT = (
    *("globalTags", "glossaryTerms", "ownership", "domains", "institutionalMemory", "documentation", "deprecation"),
    *("structuredProperties", "policies", "editableDatasetProperties", "upstreamLineage", EDITS, BLOCKS),
)
_ENTRY_KEYS = ("fieldPath", "tag", "urn", "owner", "propertyUrn", "dataset", "upstream")


def merge(edit: Editor, stand_in: Node, table: Node) -> None:
    """Its lineage and its annotations move, and its URN becomes an alias. Without the rights to that, nothing does."""
    edit.flush()
    spell, columns = column_speller(edit, table.urn), nodes.columns_of(unfiltered(edit), [stand_in.id])
    moves = {stand_in.urn: table.urn}
    for column in columns:
        if parts := urns.split_column(column.urn):
            moves[column.urn] = urns.column(table.urn, spell(urns.unescape(parts[1])))
    parts_by_id = {node.id: node for node in (stand_in, *columns)}
    mentions = [
        (id_, aspect) for id_, aspect in graph.mentions(unfiltered(edit), parts_by_id) if id_ not in parts_by_id
    ]
    origins = nodes.by_ids(unfiltered(edit), {id_ for id_, _ in mentions})
    if not _may_merge(edit, stand_in, table, [*parts_by_id, *origins]):
        return
    for id_, aspect in (*mentions, *((id_, COLUMNS) for id_ in origins)):
        if value := edit.current(origins[id_].urn, aspect):
            edit.put(origins[id_].urn, aspect, with_urns_replaced(value, moves))
    for id_, held in aspects.of_nodes(unfiltered(edit), parts_by_id, _KEPT).items():
        stored, target = Stored(parts_by_id[id_], held), moves[parts_by_id[id_].urn]
        for aspect in held:
            value = with_urns_replaced(stored.value(aspect), moves)
            for entry in value[COLUMN_ARRAYS[EDITS]] if aspect == EDITS else ():
                entry["fieldPath"] = spell(entry["fieldPath"])
            edit.put(target, aspect, _joined(edit.current(target, aspect), value))
    edit.hard_delete(stand_in)
    edit.put(table.urn, ALIASES, {"urns": [*edit.current(table.urn, ALIASES).get("urns", ()), stand_in.urn]})
    edit.flush()


def _may_merge(edit: Editor, stand_in: Node, table: Node, changed: list[int]) -> bool:
    rights = edit.authorizer.rights_of({table.id, *changed})
    takes_owners = not edit.current(stand_in.urn, "ownership") or rights[table.id] & Right.MANAGE
    return bool(
        takes_owners and rights[stand_in.id] & Right.CREATE_ASSET and all(one & Right.WRITE for one in rights.values())
    )


def _joined(own: Any, added: Any) -> Any:
    """Where both say something, the table's own value wins."""
    if isinstance(own, dict) and isinstance(added, dict):
        return {**added, **{name: _joined(item, added.get(name)) for name, item in own.items()}}
    if isinstance(own, list) and isinstance(added, list):
        return list(_joined(_keyed(own), _keyed(added)).values())
    return own


def _keyed(entries: list[Any]) -> dict[str, Any]:
    def key(entry: Any) -> Any:
        return next((entry[name] for name in _ENTRY_KEYS if name in entry), entry) if isinstance(entry, dict) else entry

    return {repr(key(entry)): entry for entry in entries}
