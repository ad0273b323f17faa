"""Glossary terms, and the groups that hold them."""

import uuid
from collections.abc import Iterable, Sequence

from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.governance import attachments
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import AlreadyExists, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node

TERM, TERM_GROUP = "glossaryTerm", "glossaryNode"
INFO = {TERM: "glossaryTermInfo", TERM_GROUP: "glossaryNodeInfo"}


@operation
def create(edit: Editor, kind: str, name: str, definition: str, group: str | None) -> str:
    """`kind` is TERM or TERM_GROUP. Gives the URN."""
    check_name(name)
    parent = edit.named(group, TERM_GROUP).urn if group else None
    for other in edit.of_kind(kind, name):
        if other.exists and edit.current(other.urn, INFO[kind]).get("parentNode") == parent:
            raise AlreadyExists(f'"{clip(name)}" is in the glossary already')
    urn = urns.make(kind, str(uuid.uuid4()))
    update(edit, urn, name=name, definition=definition, parentNode=parent)
    return urn


@operation
def rename(edit: Editor, node: Node, name: str) -> None:
    check_name(name)
    if name != node.name:
        update(edit, node.urn, name=name)


@operation
def delete(edit: Editor, node: Node) -> None:
    """It is taken off everything too."""
    deletion.delete_everywhere(edit, node)


@operation
def attach(edit: Editor, subjects: Iterable[Node], add: Sequence[Node] = (), remove: Sequence[Node] = ()) -> None:
    for node in subjects:
        attachments.attach(edit, node, list(dict.fromkeys(term.urn for term in add)), remove, attachments.TERMS)


def update(edit: Editor, urn: str, **fields: str | None) -> None:
    """A term that has only been in use so far gets the fields that its aspect requires."""
    kind = urns.kind_of(urn)
    required: Json = {"definition": "", "termSource": "INTERNAL"} if kind == TERM else {"definition": ""}
    edit.update(urn, INFO[kind], **required | edit.current(urn, INFO[kind]) | fields)
