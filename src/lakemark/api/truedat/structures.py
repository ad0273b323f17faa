"""Changing one structure: its domains, whether it is confidential, and deleting it."""

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.domains import all_domains
from lakemark.api.truedat.errors import FieldError
from lakemark.api.truedat.requests import body_of, data, editing, number_in, optional, reading, structure_of, text
from lakemark.api.truedat.versions import identity
from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.deletion import soft_delete
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.ingestion.csv.relations import register_relation_types, relation_types
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.structures import CONFIDENTIALITY

_ONE = "/api/data_structures/{structure:str}"


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_structure(request: Call) -> Reply:
    inherit, given = (await body_of(request)).get("inherit") is True, await body_of(request, "data_structure")
    confidential, domain_ids = optional(given, "confidential", bool), optional(given, "domain_ids", list[int])

    def work(edit: Editor) -> Json:
        node = structure_of(edit, number_in(request, "structure")).node
        known = {domain["id"]: urn for urn, domain in all_domains(edit).items()}
        if domain_ids is not None and not (domain_ids and known.keys() >= set(domain_ids)):
            raise FieldError("domain_ids", "must name one or more domains that exist")
        targets = with_hidden_descendants(edit, node, columns=True) if inherit else [node]
        edit.preload(targets)
        for target in targets:
            if confidential is not None:
                edit.ensure(target.urn, CONFIDENTIALITY, {"confidential": True} if confidential else None)
            if domain_ids and "domains" in edit.registry.entities[target.kind].aspects:
                # A column with no domain of its own has its table's.
                follows = target.kind == urns.COLUMN and target.id != node.id
                edit.ensure(target.urn, "domains", None if follows else {"domains": [known[id_] for id_ in domain_ids]})
        edit.flush()
        return identity(structure_of(edit, node.id))

    return data(await editing(request, work))


@delete(_ONE, status_code=200)
async def delete_structure(request: Call) -> Reply:
    def work(edit: Editor) -> None:
        node = structure_of(edit, number_in(request, "structure")).node
        if request.flag("logical") or node.kind == urns.COLUMN:
            soft_delete(edit, with_hidden_descendants(edit, node, columns=False))
        if not request.flag("logical"):
            edit.hard_delete(node)

    await editing(request, work)
    return Reply(status=204)


def _types(names: list[str]) -> list[Json]:
    return [{"id": id_, "name": name} for id_, name in enumerate(names, 1)]


@get("/api/relation_types")
async def list_relation_types(request: Call) -> Reply:
    return data(_types(await reading(request, relation_types)))


@post("/api/relation_types")
async def create_relation_type(request: Call) -> Reply:
    name = text(await body_of(request, "relation_type"), "name")
    await editing(request, lambda edit: register_relation_types(edit, [name]))
    return data(next(one for one in _types(await reading(request, relation_types)) if one["name"] == name), 201)


ROUTES = [update_structure, delete_structure, list_relation_types, create_relation_type]
