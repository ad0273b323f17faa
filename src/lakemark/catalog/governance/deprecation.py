"""Telling people to stop using an entity, and what to use instead."""

from collections.abc import Iterable
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.relations import as_wholes, present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Node

DEPRECATION = "deprecation"


class Deprecation(NamedTuple):
    note: str
    ends: int | None
    # None too if it is hidden or deleted.
    replacement: Node | None


def deprecation_of(snapshot: Snapshot, node: Node, at: int | None = None) -> Deprecation | None:
    value: Json = next((stored.value(DEPRECATION) for stored in snapshot.load([node], [DEPRECATION], at)), {})
    if not value.get("deprecated"):
        return None
    instead = as_wholes(snapshot, present(snapshot, filter(None, [value.get("replacement")]), at), at)
    return Deprecation(value["note"], value.get("decommissionTime") or None, next(iter(instead), None))


@operation
def set_deprecated(
    edit: Editor,
    subjects: Iterable[Node],
    deprecated: bool,
    note: str,
    ends: int | None,
    replacement: Node | None = None,
) -> None:
    """`ends` is when it will be taken away, in epoch milliseconds."""
    for node in subjects:
        if replacement is not None and edit.whole(replacement).id == edit.whole(node).id:
            raise Invalid(f'"{clip(node.name)}" cannot be its own replacement')
        old = edit.current(node.urn, DEPRECATION).get("replacement")
        # One that the caller cannot see was not left out on purpose.
        kept = old if old and edit.authorizer.hidden_urns([old]) else None
        edit.update(
            node.urn,
            DEPRECATION,
            deprecated=deprecated,
            note=note,
            actor=edit.caller.urn,
            decommissionTime=ends,
            replacement=(replacement.urn if replacement else kept) if deprecated else None,
        )
