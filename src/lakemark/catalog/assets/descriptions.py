"""Descriptions that people write."""

from lakemark.catalog.assets.column_paths import field_path
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.governance import glossary
from lakemark.model import urns
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import Invalid
from lakemark.model.records import Node


@operation
def describe(edit: Editor, node: Node, text: str | None) -> None:
    """Where the type has a place for a person's description, it goes there, and ingestion leaves it alone.

    No text takes the description away. In that place it is stored as an empty one, which hides the source's.
    """
    if column := urns.split_column(node.urn):
        table, path, array = column[0], field_path(edit, node), COLUMN_ARRAYS[EDITS]
        entries = {entry["fieldPath"]: entry for entry in edit.current(table, EDITS).get(array, ())}
        entries[path] = {**entries.get(path, {"fieldPath": path}), "description": text or ""}
        edit.update(table, EDITS, **{array: [*entries.values()]})
    elif node.kind in glossary.INFO:
        glossary.update(edit, node.urn, definition=text or "")
    elif homes := description_fields(edit.registry.entities[node.kind]):
        aspect, field = homes[0]
        known = edit.registry.aspects[aspect]
        is_kept = "editable" in aspect.lower() or known.schema.records[known.record][field].required
        edit.update_described(node, aspect, **{field: text or ("" if is_kept else None)})
    else:
        raise Invalid(f"a {node.kind} has no description")
