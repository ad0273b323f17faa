"""Domains: the parts of a company that entities belong to. They nest, and the commit refuses a cycle."""

import uuid
from collections.abc import Iterable, Sequence

from msgspec import UNSET, Struct, UnsetType

from lakemark.catalog.core import deletion, external_ids
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.new_entities import unused_urn
from lakemark.catalog.core.relations import present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import nesting
from lakemark.model import urns
from lakemark.model.errors import NotEmpty
from lakemark.model.records import Node
from lakemark.model.structures import RECORD, space_of

DOMAIN, DOMAINS, _PROPERTIES = "domain", "domains", "domainProperties"


class Domain(Struct):
    node: Node
    external_id: str
    description: str | None
    parent: Node | None


class DomainChange(Struct):
    """What is unset stays."""

    name: str | UnsetType = UNSET
    external_id: str | UnsetType = UNSET
    description: str | UnsetType | None = UNSET
    parent: Node | UnsetType | None = UNSET


def all_domains(snapshot: Snapshot) -> dict[int, Domain]:
    """By id, oldest first."""
    loaded = snapshot.load(snapshot.all_of(DOMAIN), [RECORD, _PROPERTIES])
    by_urn = {stored.node.urn: stored.node for stored in loaded}
    return {
        stored.node.id: Domain(
            stored.node,
            stored.value(RECORD).get("externalId", stored.node.urn),
            stored.value(_PROPERTIES).get("description"),
            by_urn.get(stored.value(_PROPERTIES).get("parentDomain", "")),
        )
        for stored in loaded
    }


def with_subdomains(domains: dict[int, Domain], ids: set[int]) -> set[int]:
    found, level = set(ids), ids
    while level := {id_ for id_, one in domains.items() if one.parent and one.parent.id in level} - found:
        found |= level
    return found


@operation
def create(edit: Editor, name: str, external_id: str, details: DomainChange) -> Node:
    urn = edit.new_urn(external_id.strip(), lambda chosen: urns.make(DOMAIN, urns.escape(chosen)))
    external_ids.assign(edit, urn, external_id)
    _write(edit, urn, name, details)
    edit.flush()
    return edit.existing(urn)


@operation
def create_named(
    edit: Editor, name: str, description: str | None = None, parent: Node | None = None, id_: str | None = None
) -> Node:
    """For a person, who need give no external id. The name is that too, unless another domain has it."""
    nesting.require_free_name(edit, DOMAIN, name, parent)
    details = DomainChange(description=description or None, parent=parent)
    if id_ is not None:
        unused_urn(edit, DOMAIN, id_)
        return create(edit, name, id_, details)
    is_taken = edit.by_external_ids(space_of(DOMAIN), [name]) or edit.by_urns([urns.make(DOMAIN, urns.escape(name))])
    return create(edit, name, str(uuid.uuid4()) if is_taken else name, details)


@operation
def rename(edit: Editor, domain: Node, name: str) -> None:
    if name != domain.name:
        nesting.require_free_name(edit, DOMAIN, name, nesting.parents_of(edit, [domain]).get(domain.id), domain)
        update(edit, domain, DomainChange(name=name))


@operation
def move(edit: Editor, domain: Node, parent: Node | None) -> None:
    if parent != nesting.parents_of(edit, [domain]).get(domain.id):
        nesting.require_free_name(edit, DOMAIN, domain.name, parent, domain)
        update(edit, domain, DomainChange(parent=parent))


@operation
def update(edit: Editor, domain: Node, change: DomainChange) -> None:
    _write(edit, domain.urn, domain.name, change)


@operation
def delete(edit: Editor, domain: Node) -> None:
    """Its members stay, and lose it."""
    if any(one.parent and one.parent.id == domain.id for one in all_domains(edit).values()):
        raise NotEmpty(f'the domain "{domain.name}" has subdomains')
    deletion.delete_everywhere(edit, domain)


@operation
def assign(edit: Editor, members: Iterable[Node], domains: Sequence[Node]) -> None:
    """Replaces the domains that they had."""
    wanted, members = [domain.urn for domain in domains], list(members)
    # A whole shows its twin's domains until it has a list of its own, even an empty one.
    shown = [] if wanted else edit.as_shown().load(members, [DOMAINS])
    placed = {stored.node.id for stored in shown if stored.value(DOMAINS).get("domains")}
    for node in members:
        if edit.current(node.urn, DOMAINS).get("domains", []) != wanted or node.id in placed:
            edit.put(node.urn, DOMAINS, {"domains": wanted})


@operation
def take_out(edit: Editor, member: Node, domain: Node) -> None:
    """Its other domains stay."""
    shown = edit.as_shown().load_one(member, DOMAINS).value(DOMAINS).get("domains", ())
    assign(edit, [member], [one for one in present(edit, shown) if one.id != domain.id])


def _write(edit: Editor, urn: str, name: str, change: DomainChange) -> None:
    edit.update(urn, _PROPERTIES, name=name if change.name is UNSET else change.name)
    if change.description is not UNSET:
        edit.update(urn, _PROPERTIES, description=change.description)
    if change.parent is not UNSET:
        edit.update(urn, _PROPERTIES, parentDomain=change.parent.urn if change.parent else None)
    if change.external_id is not UNSET:
        external_ids.assign(edit, urn, change.external_id)
