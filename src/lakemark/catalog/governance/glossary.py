"""Glossary terms, and the groups that hold them."""

from collections.abc import Iterable, Sequence

from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.new_entities import unused_urn
from lakemark.catalog.governance import attachments, nesting
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Node

TERM, TERM_GROUP = "glossaryTerm", "glossaryNode"
INFO = {TERM: "glossaryTermInfo", TERM_GROUP: "glossaryNodeInfo"}
_RELATED = "glossaryRelatedTerms"


@operation
def create(edit: Editor, kind: str, name: str, definition: str, group: str | None, id_: str | None = None) -> str:
    """`kind` is TERM or TERM_GROUP. Gives the URN."""
    parent = edit.named(group, TERM_GROUP) if group else None
    nesting.require_free_name(edit, kind, name, parent)
    urn = unused_urn(edit, kind, id_)
    update(edit, urn, name=name, definition=definition, parentNode=parent.urn if parent else None)
    return urn


@operation
def rename(edit: Editor, node: Node, name: str) -> None:
    if name != node.name:
        nesting.require_free_name(edit, node.kind, name, nesting.parents_of(edit, [node]).get(node.id), node)
        update(edit, node.urn, name=name)


@operation
def move(edit: Editor, node: Node, group: Node | None) -> None:
    if group != nesting.parents_of(edit, [node]).get(node.id):
        nesting.require_free_name(edit, node.kind, node.name, group, node)
        update(edit, node.urn, parentNode=group.urn if group else None)


@operation
def delete(edit: Editor, node: Node) -> None:
    """It is taken off everything too. What a group holds moves up, to where the group was."""
    if held := nesting.children_of(edit, node):
        above = nesting.parents_of(edit, [node]).get(node.id)
        others = [one for kind in INFO for one in edit.all_of(kind) if one != node]
        parents = nesting.parents_of(edit, others)
        there = {(one.kind, one.name.casefold()): one for one in others if parents.get(one.id) == above}
        for one in held:
            if other := there.get((one.kind, one.name.casefold())):
                raise nesting.taken(other, above).within(f'rename or move the one in "{clip(node.name)}" first')
            update(edit, one.urn, parentNode=above.urn if above else None)
        edit.flush()
    deletion.delete_everywhere(edit, node)


@operation
def attach(edit: Editor, subjects: Iterable[Node], add: Sequence[Node] = (), remove: Sequence[Node] = ()) -> None:
    for node in subjects:
        attachments.attach(edit, node, list(dict.fromkeys(term.urn for term in add)), remove, attachments.TERMS)


@operation
def relate(edit: Editor, term: Node, relation: str, others: Sequence[Node], are_related: bool) -> None:
    """`relation` is a list of the aspect `glossaryRelatedTerms`, which the others are put in or taken out of."""
    if are_related and term in others:
        raise Invalid(f'the term "{clip(term.name)}" cannot be related to itself')
    old, named = edit.current(term.urn, _RELATED).get(relation, []), dict.fromkeys(one.urn for one in others)
    new = list(dict.fromkeys([*old, *named])) if are_related else [urn for urn in old if urn not in named]
    if new != old:
        edit.update(term.urn, _RELATED, **{relation: new})


def update(edit: Editor, urn: str, **fields: str | None) -> None:
    """A term that has only been in use so far gets the fields that its aspect requires."""
    kind = urns.kind_of(urn)
    required: Json = {"definition": "", "termSource": "INTERNAL"} if kind == TERM else {"definition": ""}
    edit.update(urn, INFO[kind], **required | edit.current(urn, INFO[kind]) | fields)
