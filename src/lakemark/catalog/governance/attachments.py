"""Attaching tags and glossary terms to entities and columns."""

from collections.abc import Sequence

from lakemark.catalog.assets.column_paths import field_path
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.records import Node
from lakemark.store import nodes, twins

TAGS, TERMS = "globalTags", "glossaryTerms"


def attach(edit: Editor, node: Node, add: Sequence[str], remove: Sequence[Node], home: str) -> None:
    """The caller owns what it adds, so ingestion keeps it. A column's go where DataHub's UI puts them.

    `home` is TAGS or TERMS. What is removed is taken off the twins too, as it shows on their whole.
    """
    for part in twins.parts_of(unfiltered(edit), node) if remove and not edit.caller.sees_twins else ():
        _attach(edit, part, (), remove, home)
    _attach(edit, node, add, remove, home)


def _attach(edit: Editor, node: Node, add: Sequence[str], remove: Sequence[Node], home: str) -> None:
    unwanted = {tag.urn for tag in (*remove, *nodes.aliases_of(unfiltered(edit), [tag.id for tag in remove]))}
    listed, key, required = ("tags", "tag", {}) if home == TAGS else ("terms", "urn", {"auditStamp": edit.stamp})
    stamp = edit.attribution

    def changed(value: Json, adding: Sequence[str]) -> Json:
        kept = [entry for entry in value.get(listed, ()) if entry[key] not in unwanted]
        owned = {entry[key] for entry in kept if "attribution" in entry}
        # Adding what ingestion attached takes it over.
        kept = [entry for entry in kept if "attribution" in entry or entry[key] not in adding]
        return {
            **required,
            **value,
            listed: kept + [{key: tag, "attribution": stamp} for tag in adding if tag not in owned],
        }

    column = urns.split_column(node.urn)
    if (own := edit.current(node.urn, home)) or (add and not column):
        edit.put(node.urn, home, changed(own, () if column else add))
    if column is None:
        return
    table, values = column[0], {aspect: edit.current(column[0], aspect) for aspect in COLUMN_ARRAYS}
    path = field_path(edit, node)
    for aspect, array in COLUMN_ARRAYS.items():
        entries, adding = values[aspect].get(array, []), add if aspect == EDITS else ()
        if adding and all(entry["fieldPath"] != path for entry in entries):
            entries.append({"fieldPath": path})
        for entry in entries:
            if entry["fieldPath"] == path and (adding or home in entry):
                entry[home], adding = changed(entry.get(home, {}), adding), ()
                edit.put(table, aspect, {**values[aspect], array: entries})
