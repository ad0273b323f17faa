"""How to reach a person or a group."""

from collections.abc import Collection

from msgspec import Struct

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.records import Node, Stored

# What people have edited comes before what a directory says.
PROFILES = ("corpUserEditableInfo", "corpUserInfo", "corpGroupEditableInfo", "corpGroupInfo")


class Contact(Struct):
    node: Node
    email: str | None
    slack: str | None


def contacts_of(snapshot: Snapshot, named: Collection[str], at: int | None = None) -> dict[str, Contact]:
    """By URN, for those that are neither hidden nor deleted."""
    found = {urn: node for urn, node in snapshot.by_urns(named, at).items() if node.is_present}
    contacts = {
        stored.node.id: Contact(stored.node, _first(stored, "email"), _first(stored, "slack"))
        for stored in snapshot.load(list(found.values()), PROFILES, at)
    }
    return {urn: contacts[node.id] for urn, node in found.items()}


def _first(stored: Stored, field: str) -> str | None:
    return next(filter(None, (stored.value(aspect).get(field, "").strip() for aspect in PROFILES)), None)
