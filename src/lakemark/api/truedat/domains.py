"""Domains are DataHub's. Truedat keeps them in another service, so these routes are Lakemark's own."""

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError, blaming, coding
from lakemark.api.truedat.requests import (
    body_of,
    data,
    number_in,
    optional,
    reading,
    text,
    writing,
)
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import domains
from lakemark.catalog.governance.domains import DomainChange
from lakemark.model.codec import Json
from lakemark.model.errors import Cycle, NotEmpty, NotFound
from lakemark.model.records import Node

_ONE = "/api/domains/{domain:str}"
_BAD_PARENT = ("parent_id", "must be another domain, and not one below this one")


def shown_domains(snapshot: Snapshot) -> dict[str, Json]:
    """By URN."""
    return {
        one.node.urn: {
            "id": one.node.id,
            "name": one.node.name,
            "external_id": one.external_id,
            "description": one.description,
            "parent_id": one.parent.id if one.parent else None,
        }
        for one in domains.all_domains(snapshot).values()
    }


def _addressed(call: Call, snapshot: Snapshot) -> Node:
    id_ = number_in(call, "domain")
    if (domain := domains.all_domains(snapshot).get(id_)) is None:
        raise NotFound(f"there is no domain {id_}")
    return domain.node


def _change(snapshot: Snapshot, given: Json) -> DomainChange:
    change = DomainChange()
    if "name" in given:
        change.name = text(given, "name")
    if "external_id" in given:
        change.external_id = text(given, "external_id")
    if "description" in given:
        change.description = optional(given, "description", str)
    if "parent_id" in given:
        parent, known = optional(given, "parent_id", int), domains.all_domains(snapshot)
        if parent is not None and parent not in known:
            raise FieldError(*_BAD_PARENT)
        change.parent = None if parent is None else known[parent].node
    return change


@get("/api/domains")
async def list_domains(request: Call) -> Reply:
    return data([*(await reading(request, shown_domains)).values()])


@post("/api/domains")
async def create_domain(request: Call) -> Reply:
    given = await body_of(request, "domain")
    name = text(given, "name")
    given["external_id"] = given.get("external_id") or name

    def work(transaction: Transaction) -> Json:
        with blaming("external_id"):
            node = domains.create(transaction, name, text(given, "external_id"), _change(transaction, given))
        return shown_domains(transaction)[node.urn]

    domain = await writing(request, work)
    return data(domain, 201, location=f"/api/domains/{domain['id']}")


@get(_ONE)
async def load_domain(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: shown_domains(snapshot)[_addressed(request, snapshot).urn]))


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_domain(request: Call) -> Reply:
    given = await body_of(request, "domain")

    def work(transaction: Transaction) -> Json:
        node = _addressed(request, transaction)
        try:
            with blaming("external_id"):
                domains.update(transaction, node, _change(transaction, given))
        except Cycle:
            raise FieldError(*_BAD_PARENT) from None
        return shown_domains(transaction)[node.urn]

    return data(await writing(request, work))


@delete(_ONE, status_code=200)
async def delete_domain(request: Call) -> Reply:
    with coding(NotEmpty, "domain_has_subdomains"):
        await writing(request, lambda transaction: domains.delete(transaction, _addressed(request, transaction)))
    return Reply(status=204)


ROUTES = [list_domains, create_domain, load_domain, update_domain, delete_domain]
