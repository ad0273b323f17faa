"""Incidents: a person's word that something is wrong with an entity, until somebody resolves it."""

import uuid

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.health import INCIDENT
from lakemark.model.records import Node


@operation
def raise_incident(edit: Editor, subject: Node, title: str, description: str | None = None) -> str:
    """Gives its URN."""
    if subject.kind != urns.COLUMN and "incidentsSummary" not in edit.registry.entity(subject.kind).aspects:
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
