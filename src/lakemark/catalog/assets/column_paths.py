"""Finding a column in its table's aspects."""

from lakemark.catalog.core.editor import Editor
from lakemark.model import urns
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Node


def field_path(edit: Editor, column: Node) -> str:
    """As its table spells it, which the URN does not always tell."""
    table, escaped = urns.split_column(column.urn) or ("", "")
    entries = (entry for aspect, array in COLUMN_ARRAYS.items() for entry in edit.current(table, aspect).get(array, ()))
    return next((e["fieldPath"] for e in entries if urns.escape(e["fieldPath"]) == escaped), urns.unescape(escaped))
