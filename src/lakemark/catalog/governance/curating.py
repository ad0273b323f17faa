"""What stewards change by hand: descriptions, owners, and the vocabulary of tags and terms."""

import uuid
from collections.abc import Collection

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import tagging
from lakemark.catalog.governance.tag_propagation import set_propagation
from lakemark.model import attribution, urns
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import AlreadyExists, Invalid, NotFound, clip
from lakemark.model.records import Node
from lakemark.store import nodes

TERM, TERM_GROUP = "glossaryTerm", "glossaryNode"
OWNER_KINDS = ("corpuser", "corpGroup")


def named(snapshot: Snapshot, urn: str, *kinds: str) -> Node:
    """What exists or is in use, and is of one of the kinds if any are given."""
    entity = snapshot.registry.entity_of(urn)
    if kinds and entity.name not in kinds:
        raise Invalid(f"{clip(urn)} is not a {' or '.join(kinds)}")
    if (node := snapshot.node(urn)) is None:
        raise NotFound(f"{clip(urn)} does not exist")
    return node


def describe(edit: Editor, node: Node, text: str) -> None:
    """Where the type has a place for a person's description, it goes there, and ingestion leaves it alone."""
    fields = description_fields(edit.registry.entities[node.kind])
    if column := urns.split_column(node.urn):
        path, array = tagging.field_path(edit, node), COLUMN_ARRAYS[EDITS]
        entries = {entry["fieldPath"]: entry for entry in edit.current(column[0], EDITS).get(array, ())}
        entries[path] = {**entries.get(path, {"fieldPath": path}), "description": text}
        edit.update(column[0], EDITS, **{array: [*entries.values()]})
    elif not fields:
        raise Invalid(f"a {node.kind} has no description")
    elif node.kind == TERM and not edit.current(node.urn, fields[0][0]):
        edit.put(node.urn, fields[0][0], {"definition": text, "termSource": "INTERNAL"})
    elif node.kind in ("tag", "dataPlatformInstance"):
        edit.set_description(node, text)
    else:
        edit.update(node.urn, fields[0][0], **{fields[0][1]: text})


def vocabulary(snapshot: Snapshot, *kinds: str) -> list[Node]:
    """All of some types that have few, by name. What is only in use counts too."""
    found = snapshot.authorizer.seen(node for kind in kinds for node in nodes.of_kind(snapshot.db, kind))
    return sorted(found, key=lambda node: node.name.casefold())


def add_owner(edit: Editor, node: Node, who: str, kind: str, role: str) -> None:
    """`who` is a URN or a name. A name that no user or group has is taken for a new one of `kind`."""
    if kind not in OWNER_KINDS:
        raise Invalid(f"an owner is a {' or a '.join(OWNER_KINDS)}")
    if not who.startswith("urn:li:"):
        same = _with_name(edit, who, (kind, *OWNER_KINDS))
        who = same.urn if same else urns.make(kind, urns.escape(who))
    elif edit.registry.entity_of(who).name not in OWNER_KINDS:
        raise Invalid(f"{clip(who)} is neither a user nor a group")
    stamp = attribution.stamp(edit.caller.urn, edit.caller.urn, edit.stamp["time"])
    others = [one for one in edit.current(node.urn, "ownership").get("owners", ()) if one["owner"] != who]
    edit.update(node.urn, "ownership", owners=[*others, {"owner": who, "type": role, "attribution": stamp}])


def _with_name(snapshot: Snapshot, name: str, kinds: Collection[str]) -> Node | None:
    return next(
        iter(snapshot.authorizer.seen(node for kind in kinds for node in nodes.of_kind(snapshot.db, kind, name))), None
    )


def remove_owner(edit: Editor, node: Node, who: str) -> None:
    if owners := edit.current(node.urn, "ownership").get("owners"):
        edit.update(node.urn, "ownership", owners=[one for one in owners if one["owner"] != who])


def create_tag(edit: Editor, name: str, description: str, propagate: bool) -> str:
    metalake = named(edit, urns.DEFAULT_METALAKE)
    if any(tag.exists for tag in tagging.tags_named(edit, metalake, name)):
        raise AlreadyExists(f'the tag "{clip(name)}" exists')
    urn = tagging.create_tag(edit, metalake, name, description or None, {})
    set_propagation(edit, urn, propagate)
    return urn


def create_term(edit: Editor, name: str, definition: str, group: str | None, is_group: bool) -> str:
    tagging.check_tag_name(name)
    kind = TERM_GROUP if is_group else TERM
    parent = named(edit, group, TERM_GROUP).urn if group else None
    aspect = f"{kind}Info"
    for twin in edit.authorizer.seen(nodes.of_kind(edit.db, kind, name)):
        if twin.exists and edit.current(twin.urn, aspect).get("parentNode") == parent:
            raise AlreadyExists(f'"{clip(name)}" is in the glossary already')
    urn = urns.make(kind, str(uuid.uuid4()))
    source = None if is_group else "INTERNAL"
    edit.update(urn, aspect, name=name, definition=definition, parentNode=parent, termSource=source)
    return urn


def rename(edit: Editor, node: Node, name: str) -> None:
    """A tag, a term or a group of terms."""
    tagging.check_tag_name(name)
    if name == node.name:
        return
    if node.kind != "tag":
        describe(edit, node, edit.current(node.urn, f"{node.kind}Info").get("definition", ""))
        edit.update(node.urn, f"{node.kind}Info", name=name)
        return
    metalake = tagging.metalake_of(edit, node)
    if any(other.id != node.id for other in tagging.tags_named(edit, metalake, name)):
        raise AlreadyExists(f'the tag "{clip(name)}" exists')
    edit.rename(node, name, tagging.tag_urn(metalake, name))


def retire(edit: Editor, node: Node) -> None:
    """Delete a tag, a term or a group of terms, and take it off everything."""
    edit.forget(node)
    edit.delete(node)
