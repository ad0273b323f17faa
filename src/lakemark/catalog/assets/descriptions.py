"""Descriptions that people write."""

import hashlib

from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.column_paths import field_path
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.governance import glossary
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import Conflict, Invalid
from lakemark.model.records import Node


class EditedMeanwhile(Conflict):
    pass


def fingerprint(text: str) -> str:
    """The same after a browser has sent the text back, with its own line ends."""
    return hashlib.sha256("\n".join(text.replace("\x00", "\ufffd").strip().splitlines()).encode()).hexdigest()[:32]


@operation
def revise(edit: Editor, node: Node, text: str, seen: str | None) -> None:
    """`describe`, for a person who began from the text with the fingerprint `seen`.

    An unchanged text is not stored, or it would hide whatever the source says later.
    """
    edit.authorizer.require(node, Right.WRITE, "describe")
    shown = fingerprint(cards(edit.as_shown(), [node])[0].description)
    if fingerprint(text) in (seen, shown):
        return
    if seen not in (None, shown):
        raise EditedMeanwhile(f'the description of "{node.name}" has changed since you began, so yours was not saved')
    describe(edit, node, text)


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
