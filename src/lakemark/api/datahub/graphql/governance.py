"""Domains, the glossary, data products, links and lifecycle stages."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.listing import page_of
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, optional, resource, resources
from lakemark.catalog.core import deletion
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.governance import data_products, domains, glossary, lifecycle_stages, links, nesting
from lakemark.catalog.governance.data_products import PRODUCT
from lakemark.catalog.governance.domains import DOMAIN
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.catalog.governance.lifecycle_stages import STAGE
from lakemark.model.codec import Json

_RELATIONS = {"isA": "isRelatedTerms", "hasA": "hasRelatedTerms"}


def _create_domain(transaction: Transaction, given: Json) -> str:
    parent = optional(transaction, given.get("parentDomain"), DOMAIN)
    return domains.create_named(transaction, given["name"], given.get("description"), parent, given.get("id")).urn


def _move_domain(transaction: Transaction, given: Json) -> None:
    parent = optional(transaction, given.get("parentDomain"), DOMAIN)
    domains.move(transaction, resource(transaction, given["resourceUrn"], DOMAIN), parent)


def _delete_domain(transaction: Transaction, given: Json) -> None:
    domains.delete(transaction, resource(transaction, given["urn"], DOMAIN))


def _create_entry(kind: str, transaction: Transaction, given: Json) -> str:
    definition = given.get("description") or ""
    return glossary.create(transaction, kind, given["name"], definition, given.get("parentNode"), given.get("id"))


def _move_entry(transaction: Transaction, given: Json) -> None:
    group = optional(transaction, given.get("parentNode"), TERM_GROUP)
    glossary.move(transaction, resource(transaction, given["resourceUrn"], TERM, TERM_GROUP), group)


def _delete_entry(transaction: Transaction, given: Json) -> None:
    glossary.delete(transaction, resource(transaction, given["urn"], TERM, TERM_GROUP))


def _relate(are_related: bool, transaction: Transaction, given: Json) -> None:
    term, others = resource(transaction, given["urn"], TERM), resources(transaction, given["termUrns"], TERM)
    glossary.relate(transaction, term, _RELATIONS[given["relationshipType"]], others, are_related)


def _rename(transaction: Transaction, given: Json) -> None:
    node = resource(transaction, given["urn"], DOMAIN, TERM, TERM_GROUP, PRODUCT)
    if node.kind == PRODUCT:
        data_products.update(transaction, node, given["name"])
    else:
        (domains.rename if node.kind == DOMAIN else glossary.rename)(transaction, node, given["name"])


def _create_product(transaction: Transaction, given: Json) -> str:
    domain, own = optional(transaction, given.get("domainUrn"), DOMAIN), given["properties"]
    return data_products.create(transaction, given.get("id"), own["name"], own.get("description"), domain)


def _update_product(transaction: Transaction, given: Json) -> str:
    product = resource(transaction, given["urn"], PRODUCT)
    data_products.update(transaction, product, given.get("name"), given.get("description"))
    return product.urn


def _delete_product(transaction: Transaction, given: Json) -> None:
    deletion.delete_everywhere(transaction, resource(transaction, given["urn"], PRODUCT))


def _set_product(transaction: Transaction, given: Json) -> None:
    product = optional(transaction, given.get("dataProductUrn"), PRODUCT)
    data_products.assign(transaction, resources(transaction, given["resourceUrns"]), product)


def _change_products(change: Callable[..., None], transaction: Transaction, given: Json) -> None:
    products = resources(transaction, given["dataProductUrns"], PRODUCT)
    change(transaction, resources(transaction, given["resourceUrns"]), products)


def _link(given: Json) -> links.Link:
    return links.Link(given["linkUrl"], given["label"], (given.get("settings") or {}).get("showInAssetPreview"))


def _add_link(may_exist: bool, transaction: Transaction, given: Json) -> None:
    links.add(transaction, resource(transaction, given["resourceUrn"]), _link(given), may_exist)


def _update_link(transaction: Transaction, given: Json) -> None:
    old = links.Link(given["currentUrl"], given["currentLabel"])
    links.replace(transaction, resource(transaction, given["resourceUrn"]), old, _link(given))


def _remove_link(transaction: Transaction, given: Json) -> None:
    links.remove(transaction, resource(transaction, given["resourceUrn"]), given["linkUrl"], given.get("label"))


def _set_stage(transaction: Transaction, given: Json) -> None:
    stage = optional(transaction, given.get("lifecycleStageUrn"), STAGE)
    lifecycle_stages.set_stage(transaction, resource(transaction, given["urn"]), stage)


async def _nested(kind: str, name: str, context: Context, _: Any, input: Json) -> Json:
    """Those directly in the parent, or with none those at the top, by name."""
    text = (input.get("query") or "").strip("* ").casefold()

    def read(snapshot: Snapshot) -> list[str]:
        parent, found = optional(snapshot, input.get("parentDomain"), kind), snapshot.all_of(kind)
        parents = nesting.parents_of(snapshot, found)
        inside = (node for node in found if parents.get(node.id) == parent and text in node.name.casefold())
        return [node.urn for node in sorted(inside, key=lambda node: node.name.casefold())]

    async with context.meter.turn():
        return page_of(name, await context.catalog.read(context.caller, read), input)


async def _stages(context: Context, _: Any) -> list[str]:
    async with context.meter.turn():
        return [node.urn for node in await context.catalog.read(context.caller, lambda view: view.all_of(STAGE))]


_WORK: dict[str, Callable[[Transaction, Json], Any]] = {
    "createDomain": _create_domain,
    "moveDomain": _move_domain,
    "deleteDomain": _delete_domain,
    "createGlossaryTerm": partial(_create_entry, TERM),
    "createGlossaryNode": partial(_create_entry, TERM_GROUP),
    "updateParentNode": _move_entry,
    "deleteGlossaryEntity": _delete_entry,
    "addRelatedTerms": partial(_relate, True),
    "removeRelatedTerms": partial(_relate, False),
    "updateName": _rename,
    "createDataProduct": _create_product,
    "updateDataProduct": _update_product,
    "deleteDataProduct": _delete_product,
    "batchSetDataProduct": _set_product,
    "batchAddToDataProducts": partial(_change_products, data_products.put_in),
    "batchRemoveFromDataProducts": partial(_change_products, data_products.take_out),
    "addLink": partial(_add_link, False),
    "upsertLink": partial(_add_link, True),
    "updateLink": _update_link,
    "removeLink": _remove_link,
    "setLifecycleStage": _set_stage,
}
GOVERNANCE: Resolvers = {
    **{f"Mutation.{name}": mutation(work) for name, work in _WORK.items()},
    "Query.listDomains": partial(_nested, DOMAIN, "domains"),
    "Query.getRootGlossaryTerms": partial(_nested, TERM, "terms"),
    "Query.getRootGlossaryNodes": partial(_nested, TERM_GROUP, "nodes"),
    "Query.listLifecycleStages": _stages,
}
