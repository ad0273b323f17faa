"""Incidents: a person's word that something is wrong with an entity, until somebody resolves it."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.check_names import incident_name
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.health import INCIDENT
from lakemark.model.records import Node


class Incident(NamedTuple):
    node: Node
    title: str
    description: str
    is_open: bool
    # Who raised it and when, and who last changed its status, with what message. A person is given by URN.
    raised_by: str
    raised: int
    changed_by: str
    changed: int
    message: str
    may_resolve: bool


def described_incidents(snapshot: Snapshot, found: Sequence[Node]) -> list[Incident]:
    rights, described = snapshot.authorizer.rights_on(found), []
    for stored in snapshot.load(found, [INCIDENT]) if found else ():
        if info := stored.value(INCIDENT):
            status, is_open = info["status"], info["status"]["state"] == "ACTIVE"
            described.append(
                Incident(
                    stored.node,
                    incident_name(info),
                    info.get("description", ""),
                    is_open,
                    info["created"]["actor"],
                    info["created"]["time"],
                    status["lastUpdated"]["actor"],
                    status["lastUpdated"]["time"],
                    status.get("message", ""),
                    is_open and bool(rights[stored.node.id] & Right.WRITE),
                )
            )
    return described


def can_have_incidents(snapshot: Snapshot, node: Node) -> bool:
    return node.kind == urns.COLUMN or "incidentsSummary" in snapshot.registry.entity(node.kind).aspects


@operation
def raise_incident(edit: Editor, subject: Node, title: str, description: str | None = None) -> str:
    """Gives its URN."""
    if not can_have_incidents(edit, subject):
        raise Invalid(f"an incident cannot be about a {subject.kind}")
    if not title.strip():
        raise Invalid("an incident needs a title")
    edit.authorizer.require(subject, Right.WRITE, "raise an incident on")
    urn, stamp = urns.make("incident", str(uuid.uuid4())), edit.stamp
    edit.update(
        urn,
        INCIDENT,
        type="OPERATIONAL",
        title=title.strip(),
        description=description or None,
        entities=[subject.urn],
        status={"state": "ACTIVE", "lastUpdated": stamp},
        source={"type": "MANUAL"},
        created=stamp,
    )
    return urn


@operation
def resolve(edit: Editor, incident: Node, message: str | None = None) -> None:
    """Resolving it again changes only its message."""
    if not (status := edit.current(incident.urn, INCIDENT).get("status")):
        raise NotFound(f"{clip(incident.urn)} does not exist")
    if status["state"] == "ACTIVE":
        status = {"state": "RESOLVED", "stage": "FIXED", "lastUpdated": edit.stamp}
    edit.update(incident.urn, INCIDENT, status=status | ({"message": message} if message else {}))
