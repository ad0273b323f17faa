"""Metalakes and systems can be disabled, which is the step before dropping one."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.errors import Conflict, NotEmpty, clip
from lakemark.model.records import Node, Stored

AVAILABILITY = "availability"


class StillInUse(Conflict):
    pass


def in_use(stored: Stored) -> bool:
    return bool(stored.value(AVAILABILITY).get("inUse", True))


@operation
def set_in_use(edit: Editor, node: Node, wanted: bool) -> None:
    if in_use(edit.load_one(node, AVAILABILITY)) != wanted:
        edit.put(node.urn, AVAILABILITY, {"inUse": wanted})


def require_droppable(snapshot: Snapshot, node: Node, *contents: str) -> None:
    """It must be disabled, and hold no entity of these types."""
    if in_use(snapshot.load_one(node, AVAILABILITY)):
        raise StillInUse(f'"{clip(node.name)}" is in use; disable it first')
    if snapshot.has_child(node, *contents):
        raise NotEmpty(f'"{clip(node.name)}" is not empty')
