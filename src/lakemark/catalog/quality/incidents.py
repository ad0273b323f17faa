"""Incidents: a person's word that something is wrong with an entity, until somebody resolves it."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.check_names import incident_name
from lakemark.model import urns
from lakemark.model.access import OWNER_KINDS, Right
from lakemark.model.codec import Json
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


class IncidentChange(Struct, kw_only=True):
    """What is None stays."""

    subjects: Sequence[Node] | None = None
    type: str | None = None
    custom_type: str | None = None
    title: str | None = None
    description: str | None = None
    started: int | None = None
    # 0 is the most urgent.
    priority: int | None = None
    # URNs of users and groups.
    assignees: Sequence[str] | None = None
    source: str | None = None
    state: str | None = None
    stage: str | None = None
    message: str | None = None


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
    if not title.strip():
        raise Invalid("an incident needs a title")
    return create(edit, IncidentChange(subjects=[subject], title=title.strip(), description=description or None))


@operation
def create(edit: Editor, details: IncidentChange) -> str:
    """It is an active, operational one unless the details say otherwise. Gives its URN."""
    if not details.subjects:
        raise Invalid("an incident needs something that it is about")
    if details.type == "CUSTOM" and not details.custom_type:
        raise Invalid("a custom incident needs a customType")
    urn, stamp = urns.make("incident", str(uuid.uuid4())), edit.stamp
    status = {"state": "ACTIVE", "lastUpdated": stamp}
    edit.update(urn, INCIDENT, type="OPERATIONAL", status=status, source={"type": "MANUAL"}, created=stamp)
    _change(edit, urn, details)
    return urn


@operation
def update(edit: Editor, incident: Node, change: IncidentChange) -> None:
    if not edit.current(incident.urn, INCIDENT):
        raise NotFound(f"{clip(incident.urn)} does not exist")
    _change(edit, incident.urn, change)


def _change(edit: Editor, urn: str, change: IncidentChange) -> None:
    old = edit.current(urn, INCIDENT)
    fields: Json = {
        "type": change.type,
        "customType": change.custom_type,
        "title": change.title,
        "description": change.description,
        "startedAt": change.started,
        "priority": change.priority,
        "source": change.source and {"type": change.source},
        "status": _status(edit, old["status"], change),
    }
    if change.subjects:
        for subject in change.subjects:
            if not can_have_incidents(edit, subject):
                raise Invalid(f"an incident cannot be about a {subject.kind}")
            edit.authorizer.require(subject, Right.WRITE, "raise an incident on")
        hidden = sorted(edit.authorizer.hidden_urns(old.get("entities", ())))
        fields["entities"] = list(dict.fromkeys([*(subject.urn for subject in change.subjects), *hidden]))
    if change.assignees is not None:
        if any(edit.registry.entity_of(who).name not in OWNER_KINDS for who in change.assignees):
            raise Invalid("an incident can be assigned only to users and groups")
        known = {one["actor"]: one for one in old.get("assignees", ())}
        people = dict.fromkeys(change.assignees)
        fields["assignees"] = [known.get(who) or {"actor": who, "assignedAt": edit.stamp} for who in people]
    edit.update(urn, INCIDENT, **{name: value for name, value in fields.items() if value is not None})


def _status(edit: Editor, old: Json, change: IncidentChange) -> Json:
    """The stage and the message belong to a state, and end with it."""
    given = {"state": change.state, "stage": change.stage, "message": change.message}
    new = (old if change.state in (None, old["state"]) else {}) | {k: v for k, v in given.items() if v is not None}
    return old if new == old else {**new, "lastUpdated": edit.stamp}


@operation
def resolve(edit: Editor, incident: Node, message: str | None = None) -> None:
    """Resolving it again changes only its message."""
    if not (status := edit.current(incident.urn, INCIDENT).get("status")):
        raise NotFound(f"{clip(incident.urn)} does not exist")
    if status["state"] == "ACTIVE":
        status = {"state": "RESOLVED", "stage": "FIXED", "lastUpdated": edit.stamp}
    edit.update(incident.urn, INCIDENT, status=status | ({"message": message} if message else {}))
