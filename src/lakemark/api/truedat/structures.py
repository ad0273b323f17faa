"""Changing one structure: its domains, whether it is confidential, and deleting it."""

from litestar import delete, get, post, route

from lakemark.api.call import Call, Reply
from lakemark.api.truedat.errors import FieldError
from lakemark.api.truedat.requests import body_of, data, number_in, optional, reading, structure_of, text, writing
from lakemark.api.truedat.versions import identity
from lakemark.catalog.assets import structure_changes
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance.domains import all_domains
from lakemark.catalog.ingestion.csv.relations import register_relation_types, relation_types
from lakemark.model.codec import Json

_ONE = "/api/data_structures/{structure:str}"


@route(_ONE, http_method=["PUT", "PATCH"])
async def update_structure(request: Call) -> Reply:
    inherit, given = (await body_of(request)).get("inherit") is True, await body_of(request, "data_structure")
    confidential, domain_ids = optional(given, "confidential", bool), optional(given, "domain_ids", list[int])

    def work(transaction: Transaction) -> Json:
        node, known = structure_of(transaction, number_in(request, "structure")).node, all_domains(transaction)
        if domain_ids is not None and not (domain_ids and known.keys() >= set(domain_ids)):
            raise FieldError("domain_ids", "must name one or more domains that exist")
        structure_changes.update(
            transaction, node, confidential, [known[id_].node for id_ in domain_ids or ()], inherit
        )
        return identity(structure_of(transaction, node.id))

    return data(await writing(request, work))


@delete(_ONE, status_code=200)
async def delete_structure(request: Call) -> Reply:
    def work(transaction: Transaction) -> None:
        node = structure_of(transaction, number_in(request, "structure")).node
        structure_changes.delete(transaction, node, soft=request.flag("logical"))

    await writing(request, work)
    return Reply(status=204)


def _types(names: list[str]) -> list[Json]:
    return [{"id": id_, "name": name} for id_, name in enumerate(names, 1)]


@get("/api/relation_types")
async def list_relation_types(request: Call) -> Reply:
    return data(_types(await reading(request, relation_types)))


@post("/api/relation_types")
async def create_relation_type(request: Call) -> Reply:
    name = text(await body_of(request, "relation_type"), "name")
    await writing(request, lambda transaction: register_relation_types(transaction, [name]))
    return data(next(one for one in _types(await reading(request, relation_types)) if one["name"] == name), 201)


ROUTES = [update_structure, delete_structure, list_relation_types, create_relation_type]
