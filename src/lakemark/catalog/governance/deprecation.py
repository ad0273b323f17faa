"""Telling people to stop using an entity."""

from collections.abc import Iterable

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.records import Node


@operation
def set_deprecated(edit: Editor, subjects: Iterable[Node], deprecated: bool, note: str, ends: int | None) -> None:
    """`ends` is when it will be taken away, in epoch milliseconds."""
    for node in subjects:
        edit.update(
            node.urn, "deprecation", deprecated=deprecated, note=note, actor=edit.caller.urn, decommissionTime=ends
        )
