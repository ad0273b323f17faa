"""Finding what a grant or a token is to be about. What the caller may not see is not found."""

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import tags
from lakemark.model import access
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node, State

DEFAULT = "default"


def metalake_named(snapshot: Snapshot, name: str) -> Node:
    if found := next((node for node in snapshot.metalakes() if node.segment == name), None):
        return found
    raise NotFound(f'there is no metalake "{clip(name)}"')


def catalog_urn(snapshot: Snapshot, name: str) -> str:
    """From a URN, `metalake/catalog`, or the name of a catalog in the default metalake."""
    if name.startswith("urn:li:"):
        return name
    metalake, slash, catalog = name.partition("/")
    for outer, inner in [(metalake, catalog), (DEFAULT, name)] if slash else [(DEFAULT, name)]:
        holder = next((node for node in snapshot.metalakes() if node.segment == outer), None)
        if holder and (found := snapshot.child(holder, inner)) and found.kind in access.SYSTEM_KINDS:
            return found.urn
    raise NotFound(f'there is no catalog "{clip(name)}"')


def entity(snapshot: Snapshot, urn: str, deleted_too: bool) -> Node:
    """A denial outlasts a hard delete, so revoking has to find what is gone."""
    node = snapshot.find(urn)
    if node is None or (node.state == State.HARD_DELETED and not deleted_too):
        raise NotFound(f"{clip(urn)} does not exist")
    return node


@operation
def tags_for_rule(edit: Editor, metalake: Node, name: str) -> list[Node]:
    """Every tag of that name or URN. A rule may come before its tag's first use, so a missing one is created."""
    if found := tags.named(edit, metalake, name):
        return found
    if tags.is_urn(name):
        urn, kind = name, edit.registry.entity_of(name)
        edit.put(urn, kind.key.name, kind.key_of(urn))
    else:
        urn = tags.create(edit, metalake, name)
    edit.flush()
    return [entity(edit, urn, False)]
