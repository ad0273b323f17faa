"""How to reach a person or a group, and who belongs to which. These are the sources' groups, not those of accounts."""

from itertools import chain, islice
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.relations import pointing_at, present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.contacts import PROFILES
from lakemark.catalog.governance.owners import GROUP
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.records import Node

_DETAILS = {
    "title": "Title",
    "departmentName": "Department",
    "email": "E-mail",
    "phone": "Phone",
    "slack": "Slack",
    "teams": "Teams",
    "skills": "Skills",
}


class Contact(NamedTuple):
    # By label.
    details: dict[str, str]
    about: str
    manager: Node | None
    has_left: bool
    groups: list[Node]
    members: list[Node]


def contact_of(snapshot: Snapshot, node: Node, aspects: dict[str, Json], at: int | None) -> Contact:
    """The past has only the memberships that the entity's own aspects state."""
    info = {name: value for aspect in reversed(PROFILES) for name, value in aspects.get(aspect, {}).items() if value}
    details = {label: info[name] for name, label in _DETAILS.items() if name in info}

    def related(stated: list[str], *relationships: str) -> list[Node]:
        others = pointing_at(snapshot, [node], *relationships) if at is None else ()
        found = islice(chain(present(snapshot, stated, at), others), limits.LISTED_MEMBERS)
        return sorted({one.id: one for one in found}.values(), key=lambda one: one.name.casefold())

    groups = [
        *aspects.get("groupMembership", {}).get("groups", ()),
        *aspects.get("nativeGroupMembership", {}).get("nativeGroups", ()),
    ]
    members = [urn for name in ("admins", "members", "groups") for urn in info.get(name, ())]
    return Contact(
        {label: ", ".join(value) if isinstance(value, list) else value for label, value in details.items()},
        info.get("aboutMe", ""),
        next(iter(present(snapshot, filter(None, [info.get("managerUrn")]), at)), None),
        aspects.get("corpUserInfo", {}).get("active") is False,
        related(groups, "IsPartOf"),
        related(members, "IsMemberOfGroup", "IsMemberOfNativeGroup") if node.kind == GROUP else [],
    )


@operation
def describe_user(edit: Editor, urn: str, name: str, email: str, title: str | None) -> None:
    """What else a source has said of the user stays."""
    edit.update(urn, "corpUserInfo", active=True, displayName=name, fullName=name, email=email)
    if title:
        edit.update(urn, "corpUserInfo", title=title)
