"""Creating, renaming and deleting tags, and attaching them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import attachments, owners
from lakemark.catalog.governance.tag_propagation import set_propagation
from lakemark.model import urns
from lakemark.model.errors import AlreadyExists, Invalid, clip
from lakemark.model.minting import scoped
from lakemark.model.names import check_name
from lakemark.model.placement import ALIASES, PLACEMENT
from lakemark.model.records import Node

TAG = "tag"
_URN_PREFIX = "urn:li:tag:"


def is_urn(name: str) -> bool:
    return name.startswith(_URN_PREFIX)


def urn_of(metalake: Node, name: str) -> str:
    return urns.make(TAG, scoped(metalake.urn, name))


def metalake_of(snapshot: Snapshot, node: Node) -> Node:
    """What has no place in the tree counts as the default metalake's."""
    top = next(snapshot.ancestor_chains([node]))[0]
    return top if top.kind == "metalake" else snapshot.existing(urns.DEFAULT_METALAKE)


def named(snapshot: Snapshot, metalake: Node, name: str) -> list[Node]:
    """Ingested tags can share a name. The name may be a tag's URN."""
    if is_urn(name):
        return [found] if (found := snapshot.node(name)) else []
    check_name(name)
    return snapshot.tags(metalake, name) or [one for one in unrenamed(snapshot, [urn_of(metalake, name)]) if one.exists]


def unrenamed(snapshot: Snapshot, tag_urns: Collection[str]) -> list[Node]:
    """Ingested tags answer to the name in their URN as well as to their display name; renamed ones do not."""
    found = [node for urn, node in snapshot.by_urns(tag_urns).items() if node.urn == urn and node.is_present]
    return [stored.node for stored in snapshot.load(found, [ALIASES]) if not stored.aspects]


@operation
def create(
    edit: Editor,
    metalake: Node,
    name: str,
    description: str | None = None,
    properties: Mapping[str, str] | None = None,
    *,
    id_: str | None = None,
    propagate: bool = False,
) -> str:
    """Gives the URN, which is made of `id_` or else of the name. A tag that was only in use becomes this one."""
    check_name(name)
    check_name(id_ or name)
    if any(tag.exists for tag in named(edit, metalake, id_ or name)):
        raise AlreadyExists(f'the tag "{clip(id_ or name)}" already exists')
    is_in_use = edit.node(urn_of(metalake, id_ or name)) is not None
    urn = edit.new_urn(id_ or name, partial(urn_of, metalake))
    edit.create(urn, name, description or None, properties or {})
    if metalake.urn != urns.DEFAULT_METALAKE:
        edit.update(urn, PLACEMENT, parent=metalake.urn)
    # Describing a tag that others already rely on does not make it one's own.
    if not is_in_use or urn != urn_of(metalake, id_ or name):
        owners.give_to_creator(edit, urn)
    if propagate:
        set_propagation(edit, urn, True)
    return urn


@operation
def rename(edit: Editor, tag: Node, name: str) -> None:
    """Its URN stays, and it also answers to the URN of its new name."""
    check_name(name)
    if name != tag.name:
        metalake = metalake_of(edit, tag)
        if any(other.id != tag.id for other in named(edit, metalake, name)):
            raise AlreadyExists(f'the tag "{clip(name)}" already exists')
        edit.rename(tag, name, urn_of(metalake, name))


@operation
def alter(edit: Editor, tag: Node, wanted: lifecycle.Alteration) -> None:
    """Its name, description and properties, in one commit."""
    if wanted.name is not None:
        rename(edit, tag, wanted.name)
    lifecycle.redescribe(edit, tag, wanted)


@operation
def delete(edit: Editor, tag: Node) -> None:
    """It is taken off everything too."""
    deletion.delete_everywhere(edit, tag)


@operation
def attach(edit: Editor, tagged: Iterable[Node], add: Sequence[Node] = (), remove: Sequence[Node] = ()) -> None:
    for node in tagged:
        attachments.attach(edit, node, list(dict.fromkeys(tag.urn for tag in add)), remove, attachments.TAGS)


@operation
def attach_by_name(
    edit: Editor, urn: str, add: Collection[str] = (), remove: Collection[str] = (), propagate: bool | None = None
) -> None:
    """With the tags of the entity's metalake, creating those that it lacks. A name may be a tag's URN.

    `propagate` says whether the added tags are to flow downstream, from wherever they are attached.
    """
    node = edit.existing(urn)
    metalake = metalake_of(edit, node)
    if both := set(add) & set(remove):
        raise Invalid(f'the tag "{clip(min(both))}" is both to add and to remove')
    added = []
    for name in dict.fromkeys(add):
        found = named(edit, metalake, name)
        added.append(found[0].urn if found else name if is_urn(name) else create(edit, metalake, name))
        if propagate is not None:
            set_propagation(edit, added[-1], propagate)
    removed = [tag for name in remove for tag in named(edit, metalake, name)]
    attachments.attach(edit, node, added, removed, attachments.TAGS)
