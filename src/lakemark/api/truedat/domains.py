"""Domains are DataHub's. Truedat keeps them in another service, so these routes are Lakemark's own."""

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError, RuleError, blaming
from lakemark.api.truedat.requests import (
    body_of,
    data,
    editing,
    identified,
    node_of,
    number_in,
    optional,
    reading,
    text,
)
from lakemark.catalog.assets.structures import ExternalRef
from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound
from lakemark.model.structures import RECORD

_ONE, _PROPERTIES = "/api/domains/{domain:str}", "domainProperties"


def all_domains(snapshot: Snapshot) -> dict[str, Json]:
    """By URN."""
    loaded = snapshot.load(snapshot.all_of("domain"), [RECORD, _PROPERTIES])
    ids = {stored.node.urn: stored.node.id for stored in loaded}
    return {
        stored.node.urn: {
            "id": stored.node.id,
            "name": stored.node.name,
            "external_id": ExternalRef.of(stored).external_id,
            "description": stored.value(_PROPERTIES).get("description"),
            "parent_id": ids.get(stored.value(_PROPERTIES).get("parentDomain", "")),
        }
        for stored in loaded
    }


def with_subdomains(domains: dict[str, Json], ids: set[int]) -> set[int]:
    found, level = set(ids), ids
    while level := {one["id"] for one in domains.values() if one["parent_id"] in level} - found:
        found |= level
    return found


def _urn_in(call: Call, snapshot: Snapshot) -> str:
    id_ = number_in(call, "domain")
    if (urn := node_of(snapshot, "domain", id_).urn) not in all_domains(snapshot):
        raise NotFound(f"there is no domain {id_}")
    return urn


def _write(edit: Editor, urn: str, given: Json) -> Json:
    domains = all_domains(edit)
    changes: Json = {"name": text(given, "name") if "name" in given else domains[urn]["name"]}
    if "description" in given:
        changes["description"] = optional(given, "description", str)
    if "parent_id" in given:
        parent = optional(given, "parent_id", int)
        changes["parentDomain"] = next((one for one, domain in domains.items() if domain["id"] == parent), None)
        is_below = urn in domains and parent in with_subdomains(domains, {domains[urn]["id"]})
        if parent is not None and (changes["parentDomain"] is None or is_below):
            raise FieldError("parent_id", "must be another domain, and not one below this one")
    if "external_id" in given:
        external_id = text(given, "external_id")
        if (holder := edit.by_external_ids("domain", [external_id]).get(external_id)) and holder.urn != urn:
            raise FieldError("external_id", "has already been taken")
        edit.update(urn, RECORD, externalId=external_id)
    edit.update(urn, _PROPERTIES, **changes)
    edit.flush()
    return all_domains(edit)[urn]


@get("/api/domains")
async def list_domains(request: Call) -> Reply:
    return data([*(await reading(request, all_domains)).values()])


@post("/api/domains")
async def create_domain(request: Call) -> Reply:
    given = await body_of(request, "domain")
    given["external_id"] = given.get("external_id") or text(given, "name")
    text(given, "name")

    def work(edit: Editor) -> Json:
        with blaming("external_id"):
            urn = edit.new_urn(text(given, "external_id").strip(), lambda name: urns.make("domain", urns.escape(name)))
        return _write(edit, urn, given)

    domain = await editing(request, work)
    return data(domain, 201, location=f"/api/domains/{domain['id']}")


@get(_ONE)
async def load_domain(request: Call) -> Reply:
    return data(await reading(request, lambda snapshot: all_domains(snapshot)[_urn_in(request, snapshot)]))


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_domain(request: Call) -> Reply:
    given = await body_of(request, "domain")
    return data(await editing(request, lambda edit: _write(edit, _urn_in(request, edit), given)))


@delete(_ONE, status_code=200)
async def delete_domain(request: Call) -> Reply:
    def work(edit: Editor) -> None:
        node = identified(edit, "domain", _urn_in(request, edit))
        if any(one["parent_id"] == node.id for one in all_domains(edit).values()):
            raise RuleError("domain_has_subdomains")
        deletion.delete_everywhere(edit, node)

    await editing(request, work)
    return Reply(status=204)


ROUTES = [list_domains, create_domain, load_domain, update_domain, delete_domain]
