"""Schemas are containers, and can nest. What a system holds outside any container shows in a default schema."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import DEFAULT_SCHEMA, Place, put_in
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.errors import Invalid, NotEmpty, clip
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node

ASSET_KINDS = ("dataset", "mlModel", "function")
_DEEPEST = 16


def is_stand_in(schema: Node) -> bool:
    """Whether a schema is the default one that no container backs; its node is then the system's."""
    return schema.kind in SYSTEM_KINDS


def has_loose_assets(snapshot: Snapshot, system: Node) -> bool:
    return snapshot.has_child(system, *ASSET_KINDS)


def directly_in(snapshot: Snapshot, parents: Sequence[Node]) -> list[Node]:
    """A dataset that holds others is a schema as well as a table."""
    return snapshot.children(parents, "container") + snapshot.holding_assets(parents)


def containers_at(snapshot: Snapshot, system: Node, path: Sequence[str]) -> list[Node] | None:
    """A node for each name, but none for the default schema that no container backs. None if there is no schema."""
    steps = [system]
    for segment in path:
        node = snapshot.child(steps[-1], segment)
        if node is None or not (node.kind == "container" or snapshot.has_child(node, "dataset", "container")):
            return [] if list(path) == [DEFAULT_SCHEMA] and has_loose_assets(snapshot, system) else None
        steps.append(node)
    return steps[1:]


@operation
def create(edit: Editor, top: Place, above: Sequence[str], new: NewObject) -> None:
    """`above` names the schemas that it is nested in, from the `top` of its system. Missing ones are created."""
    if len(above) >= _DEEPEST:
        raise Invalid(f"schemas nest at most {_DEEPEST} deep")
    for name in (*above, new.name):
        top.check_name("schema", name)
    if containers_at(edit, top.system, above) is None:
        create(edit, top, above[:-1], NewObject(above[-1]))
        edit.flush()
    place = replace(top, containers=containers_at(edit, top.system, above) or ())
    if containers_at(edit, top.system, [*above, new.name]) is not None or edit.child(place.parent, new.name):
        raise lifecycle.name_taken(":".join([*above, new.name]))
    edit.free_name(place.parent, new.name)
    urn = edit.new_urn(new.name, partial(place.urn_of, "container"))
    lifecycle.declare(edit, urn, new)
    put_in(edit, place, urn, "Schema")
    # A connector would move it into a container for the database, and so rename it.
    if place.minter.database and not place.containers:
        edit.update(urn, PLACEMENT, parent=place.system.urn)


@operation
def alter(edit: Editor, schema: Node, wanted: Alteration) -> None:
    if wanted.name is not None:
        raise Invalid("a schema cannot be renamed")
    lifecycle.redescribe(edit, schema, wanted)


@operation
def drop(edit: Editor, schema: Node, cascade: bool) -> None:
    if not (cascade or edit.is_empty(schema)):
        raise NotEmpty(f'"{clip(schema.name)}" is not empty')
    for doomed in edit.children([schema], *ASSET_KINDS) if is_stand_in(schema) else [schema]:
        edit.hard_delete(doomed)
