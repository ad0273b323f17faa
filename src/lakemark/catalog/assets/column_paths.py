"""Finding a column in its table's aspects."""

from collections.abc import Sequence

from lakemark.catalog.core.editor import Editor
from lakemark.model import urns
from lakemark.model.columns import COLUMN_ARRAYS
from lakemark.model.records import Node


def field_path(edit: Editor, column: Node) -> str:
    """As its table spells it, which the URN does not always tell."""
    return field_paths(edit, (urns.split_column(column.urn) or ("", ""))[0], [column])[0]


def field_paths(edit: Editor, table: str, columns: Sequence[Node]) -> list[str]:
    """The same for several columns of one table."""
    escaped = [(urns.split_column(column.urn) or ("", ""))[1] for column in columns]
    spelt: dict[str, str] = {}
    # Only an escape can stand for two spellings.
    for aspect, array in COLUMN_ARRAYS.items() if any("%" in one for one in escaped) else ():
        for entry in edit.current(table, aspect).get(array, ()):
            spelt.setdefault(urns.escape(entry["fieldPath"]), entry["fieldPath"])
    return [spelt.get(one, urns.unescape(one)) for one in escaped]
