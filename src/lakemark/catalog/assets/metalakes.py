"""Metalakes: the roots of the tree. The default one always exists, and holds all that ingestion brings."""

from functools import partial

from lakemark.catalog.assets import availability, lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.errors import Invalid
from lakemark.model.names import check_pattern
from lakemark.model.records import Node

_urn_of = partial(urns.make, "metalake")


def named(snapshot: Snapshot, name: str) -> Node | None:
    return next((node for node in snapshot.metalakes() if node.segment == name), None)


def listed(snapshot: Snapshot) -> list[Node]:
    """Oldest first."""
    return [node for node in snapshot.metalakes() if not _is_dormant(snapshot, node)]


@operation
def create(edit: Editor, new: NewObject) -> None:
    _check_new_name(edit, new.name)
    is_default = _urn_of(new.name) == urns.DEFAULT_METALAKE
    lifecycle.declare(edit, urns.DEFAULT_METALAKE if is_default else edit.new_urn(new.name, _urn_of), new)


@operation
def alter(edit: Editor, metalake: Node, wanted: Alteration) -> None:
    if wanted.name is not None:
        if urns.DEFAULT_METALAKE in (metalake.urn, _urn_of(wanted.name)):
            raise Invalid('the metalake "default" always exists, under that name')
        _check_new_name(edit, wanted.name)
        edit.rename(metalake, wanted.name, _urn_of(wanted.name))
    lifecycle.redescribe(edit, metalake, wanted)


@operation
def drop(edit: Editor, metalake: Node, force: bool) -> None:
    """With all that it holds. The default one is emptied instead."""
    if not force:
        availability.require_droppable(edit, metalake, *SYSTEM_KINDS)
    edit.hard_delete(metalake)
    if metalake.urn == urns.DEFAULT_METALAKE:
        # Its tags are not below it in the tree.
        for tag in edit.tags(metalake):
            deletion.delete_everywhere(edit, tag)
        for aspect in _written_aspects(edit, metalake):
            edit.put(metalake.urn, aspect, None)


def _check_new_name(snapshot: Snapshot, name: str) -> None:
    check_pattern("metalake", name, r"[A-Za-z0-9_]{1,64}", reserved="system")
    if (holder := named(snapshot, name)) and not _is_dormant(snapshot, holder):
        raise lifecycle.name_taken(name)


def _is_dormant(snapshot: Snapshot, node: Node) -> bool:
    """The default metalake, while it holds nothing and nobody has created it."""
    if node.urn != urns.DEFAULT_METALAKE or not snapshot.is_empty(node):
        return False
    return not snapshot.tags(node) and not _written_aspects(snapshot, node)


def _written_aspects(snapshot: Snapshot, metalake: Node) -> set[str]:
    return snapshot.load([metalake], None)[0].aspects.keys() - {"metalakeKey"}
