"""Catalogs: systems that engines find by name, so that the name must be plain, and unique in the metalake."""

from lakemark.catalog.assets import availability, descriptions, lifecycle, systems
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.assets.schemas import ASSET_KINDS
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.names import check_pattern
from lakemark.model.records import Node


def named(snapshot: Snapshot, metalake: Node, name: str) -> Node | None:
    system = snapshot.child(metalake, name)
    return system if system and system.kind in SYSTEM_KINDS else None


def check_new_name(snapshot: Snapshot, metalake: Node, name: str) -> None:
    check_pattern("catalog", name, r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", reserved="system")
    if snapshot.child(metalake, name) is not None:
        raise lifecycle.name_taken(name)


@operation
def create(edit: Editor, secrets: Secrets, new: systems.NewSystem) -> Node:
    check_new_name(edit, edit.named(new.metalake), new.name)
    return systems.create_system(edit, secrets, new)


@operation
def alter(edit: Editor, secrets: Secrets, metalake: Node, system: Node, wanted: Alteration) -> None:
    (stored,) = edit.described([system])
    if wanted.name is not None:
        check_new_name(edit, metalake, wanted.name)
        edit.free_name(metalake, wanted.name)
        systems.rename(edit, system, wanted.name)
    if wanted.description != description_of(stored):
        descriptions.describe(edit, system, wanted.description)
    if wanted.properties != properties_of(stored):
        systems.set_properties(edit, secrets, system, wanted.properties)


@operation
def drop(edit: Editor, system: Node, force: bool) -> None:
    """With all that it holds."""
    if not force:
        availability.require_droppable(edit, system, "container", *ASSET_KINDS)
    edit.hard_delete(system)
