"""Raising, changing and listing incidents."""

from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.listing import newest_first, page_of, referring
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, resource, resources
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.quality import incidents
from lakemark.model.codec import Json
from lakemark.model.health import INCIDENT

# By the number that is stored.
_PRIORITIES = ("CRITICAL", "HIGH", "MEDIUM", "LOW")


def _change(transaction: Transaction, given: Json) -> incidents.IncidentChange:
    status, named = given.get("status") or {}, given.get("resourceUrns") or []
    subjects = [*filter(None, [given.get("resourceUrn")]), *named]
    return incidents.IncidentChange(
        subjects=resources(transaction, subjects) if subjects else None,
        type=given.get("type"),
        custom_type=given.get("customType"),
        title=given.get("title"),
        description=given.get("description"),
        started=given.get("startedAt"),
        priority=_PRIORITIES.index(given["priority"]) if given.get("priority") else None,
        assignees=given.get("assigneeUrns"),
        source=(given.get("source") or {}).get("type"),
        state=status.get("state"),
        stage=status.get("stage"),
        message=status.get("message"),
    )


def _raise(transaction: Transaction, given: Json) -> str:
    return incidents.create(transaction, _change(transaction, given))


def _update(transaction: Transaction, given: Json) -> None:
    incidents.update(transaction, resource(transaction, given["urn"], "incident"), _change(transaction, given))


def _update_status(transaction: Transaction, given: Json) -> None:
    _update(transaction, {"urn": given["urn"], "status": given})


def _priority_in(info: Json) -> str | None:
    return dict(enumerate(_PRIORITIES)).get(info.get("priority", -1))


async def _priority(context: Context, source: Ref) -> str | None:
    return _priority_in(await context.aspect(source.urn, INCIDENT))


async def _status(context: Context, source: Ref) -> Json | None:
    return (await context.aspect(source.urn, INCIDENT)).get("status")


async def _incidents(context: Context, source: Ref, **given: Any) -> Json:
    def is_wanted(info: Json) -> bool:
        own, people = {**info["status"], "priority": _priority_in(info)}, set(given.get("assigneeUrns") or ())
        return all(given.get(name) in (None, own.get(name)) for name in ("state", "stage", "priority")) and (
            not people or any(one["actor"] in people for one in info.get("assignees", ()))
        )

    found = await referring(context, source.urn, ["IncidentOn"], "incident", INCIDENT)
    return page_of("incidents", [urn for urn in newest_first(found) if is_wanted(found[urn])], given)


INCIDENTS: Resolvers = {
    "Mutation.raiseIncident": mutation(_raise),
    "Mutation.updateIncident": mutation(_update),
    "Mutation.updateIncidentStatus": mutation(_update_status),
    "Entity.incidents": _incidents,
    "Incident.priority": _priority,
    "Incident.status": _status,
}
