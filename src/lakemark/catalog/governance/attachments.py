"""Attaching tags and glossary terms to entities and columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.assets.column_paths import field_paths
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.records import Node
from lakemark.store import nodes, twins

TAGS, TERMS = "globalTags", "glossaryTerms"


class Change(NamedTuple):
    node: Node
    # URNs.
    add: Sequence[str]
    remove: Sequence[Node]


def attach(edit: Editor, node: Node, add: Sequence[str], remove: Sequence[Node], home: str) -> None:
    attach_all(edit, [Change(node, add, remove)], home)


def attach_all(edit: Editor, changes: Sequence[Change], home: str) -> None:
    """The caller owns what it adds, so ingestion keeps it. A column's go where DataHub's UI puts them.

    `home` is TAGS or TERMS. What is removed is taken off the twins too, as it shows on their whole.
    Each table is read once, however many of its columns change.
    """
    db, losing = unfiltered(edit), [change for change in changes if change.remove]
    parts = {} if edit.caller.sees_twins else twins.parts_of_each(db, [change.node for change in losing])
    on_parts = [Change(part, (), change.remove) for change in losing for part in parts.get(change.node.id, ())]
    aliases = defaultdict(list)
    for alias in nodes.aliases_of(db, list({label.id for change in losing for label in change.remove})):
        aliases[alias.parent].append(alias)
    by_table = defaultdict(list)
    for node, add, remove in (*on_parts, *changes):
        unwanted = [one for label in remove for one in (label, *aliases[label.id])]
        column = urns.split_column(node.urn)
        if (own := edit.current(node.urn, home)) or (add and not column):
            edit.put(node.urn, home, _changed(edit, own, () if column else add, unwanted, home))
        if column:
            by_table[column[0]].append(Change(node, add, unwanted))
    for table, of_columns in by_table.items():
        _attach_to_columns(edit, table, of_columns, home)


def _attach_to_columns(edit: Editor, table: str, changes: Sequence[Change], home: str) -> None:
    paths = field_paths(edit, table, [change.node for change in changes])
    for aspect, array in COLUMN_ARRAYS.items():
        # Nothing is added to the schema, which is long.
        if aspect != EDITS and not any(change.remove for change in changes):
            continue
        value = edit.current(table, aspect)
        entries, by_path, is_changed = value.get(array, []), defaultdict(list), False
        for entry in entries:
            by_path[entry["fieldPath"]].append(entry)
        for path, (_, add, remove) in zip(paths, changes, strict=True):
            adding = add if aspect == EDITS else ()
            if adding and not by_path[path]:
                entries.append({"fieldPath": path})
                by_path[path].append(entries[-1])
            for entry in by_path[path]:
                if adding or home in entry:
                    entry[home] = _changed(edit, entry.get(home, {}), adding, remove, home)
                    adding, is_changed = (), True
        if is_changed:
            edit.put(table, aspect, {**value, array: entries})


def _changed(edit: Editor, value: Json, add: Sequence[str], remove: Sequence[Node], home: str) -> Json:
    listed, key, required = ("tags", "tag", {}) if home == TAGS else ("terms", "urn", {"auditStamp": edit.stamp})
    unwanted, stamp = {label.urn for label in remove}, edit.attribution
    kept = [entry for entry in value.get(listed, ()) if entry[key] not in unwanted]
    owned = {entry[key] for entry in kept if "attribution" in entry}
    # Adding what ingestion attached takes it over.
    kept = [entry for entry in kept if "attribution" in entry or entry[key] not in add]
    return {**required, **value, listed: kept + [{key: urn, "attribution": stamp} for urn in add if urn not in owned]}
