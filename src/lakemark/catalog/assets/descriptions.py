"""Descriptions that people write."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.column_paths import field_paths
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
    if urns.split_column(node.urn):
        describe_all(edit, [(node, text or "")])
    elif node.kind in glossary.INFO:
        glossary.update(edit, node.urn, definition=text or "")
    elif homes := description_fields(edit.registry.entities[node.kind]):
        aspect, field = homes[0]
        known = edit.registry.aspects[aspect]
        is_kept = "editable" in aspect.lower() or known.schema.records[known.record][field].required
        edit.update_described(node, aspect, **{field: text or ("" if is_kept else None)})
    else:
        raise Invalid(f"a {node.kind} has no description")


@operation
def describe_all(edit: Editor, texts: Iterable[tuple[Node, str]]) -> None:
    """`describe` for many. Each table is read once, however many of its columns are among them."""
    by_table, array = defaultdict(list), COLUMN_ARRAYS[EDITS]
    for node, text in texts:
        if column := urns.split_column(node.urn):
            by_table[column[0]].append((node, text))
        else:
            describe(edit, node, text)
    for table, own in by_table.items():
        entries = {entry["fieldPath"]: entry for entry in edit.current(table, EDITS).get(array, ())}
        for path, (_, text) in zip(field_paths(edit, table, [node for node, _ in own]), own, strict=True):
            entries[path] = {**entries.get(path, {"fieldPath": path}), "description": text}
        edit.update(table, EDITS, **{array: [*entries.values()]})
