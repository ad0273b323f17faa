"""Writing and finding documents, and their history."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.lineage import related
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, optional, owners_in, resource, resources
from lakemark.api.datahub.graphql.searching import facets_of, hidden_stages, number, window
from lakemark.catalog.core import deletion
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import documents
from lakemark.catalog.governance.documents import DOCUMENT, INFO, DocumentChange
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.queries import Condition, Criterion, Filter, Search
from lakemark.model.records import Change

# By the name of an argument, the search field that it filters.
_FIELDS = {
    "parentDocuments": "parentDocument",
    "types": "typeNames",
    "domains": "domains",
    "relatedAssets": "relatedAssets",
}
_CHANGES = {
    "title": ("TITLE_CHANGED", "The title was changed"),
    "contents": ("TEXT_CHANGED", "The text was changed"),
    "parentDocument": ("PARENT_CHANGED", "The document was moved"),
    "relatedDocuments": ("RELATED_DOCUMENTS_CHANGED", "The related documents were changed"),
    "relatedAssets": ("RELATED_ASSETS_CHANGED", "The related assets were changed"),
    "status": ("STATE_CHANGED", "The state was changed"),
}


def _change(transaction: Transaction, given: Json) -> DocumentChange:
    assets, others = given.get("relatedAssets"), given.get("relatedDocuments")
    return DocumentChange(
        title=given.get("title"),
        text=(given.get("contents") or {}).get("text"),
        state=given.get("state"),
        sub_type=given.get("subType"),
        assets=None if assets is None else resources(transaction, assets),
        documents=None if others is None else resources(transaction, others, DOCUMENT),
        is_listed=(given.get("settings") or given).get("showInGlobalContext"),
    )


def _create(transaction: Transaction, given: Json) -> str:
    parent = optional(transaction, given.get("parentDocument"), DOCUMENT)
    owners = owners_in(transaction, given.get("owners") or [])
    return documents.create(transaction, given.get("id"), _change(transaction, given), parent, owners)


def _update(transaction: Transaction, given: Json) -> None:
    documents.update(transaction, resource(transaction, given["urn"], DOCUMENT), _change(transaction, given))


def _set_sub_type(transaction: Transaction, given: Json) -> None:
    _update(transaction, {**given, "subType": given.get("subType") or ""})


def _move(transaction: Transaction, given: Json) -> None:
    parent = optional(transaction, given.get("parentDocument"), DOCUMENT)
    documents.move(transaction, resource(transaction, given["urn"], DOCUMENT), parent)


def _delete(transaction: Transaction, given: Json) -> None:
    deletion.soft_delete(transaction, [resource(transaction, given["urn"], DOCUMENT)])


def _criteria(given: Json) -> list[Criterion]:
    found = [Criterion(field, tuple(given[name])) for name, field in _FIELDS.items() if given.get(name)]
    if given.get("rootOnly") and not given.get("parentDocuments"):
        found.append(Criterion("parentDocument", (), Condition.EXISTS, negated=True))
    if given.get("sourceType"):
        # A document that names no source is native.
        found.append(Criterion("sourceType", ("EXTERNAL",), negated=given["sourceType"] == "NATIVE"))
    return found


async def _found(context: Context, given: Json, *filters: Filter) -> Json:
    search, wanted = Search(given.get("query") or "", (DOCUMENT,), also=filters), window(given, 20)
    async with context.meter.turn():
        page = await context.catalog.search.window(context.caller, search, *wanted)
    hits, facets = [one.node.urn for one in page.entities], partial(facets_of, context, search, given)
    return {"start": wanted.start, "count": len(hits), "total": page.total, "documents": hits, "facets": facets}


async def _search(context: Context, _: Any, input: Json) -> Json:
    """What is published and in no hidden stage, and what is the caller's own."""
    async with context.meter.turn():
        groups = await context.catalog.accounts.groups_of(context.caller)
    own = Criterion("owners", (context.caller.urn, *(urns.make("corpGroup", urns.escape(name)) for name in groups)))
    published = [Criterion("state", ("PUBLISHED",))]
    if stages := await hidden_stages(context):
        published.append(Criterion("lifecycleStage", tuple(stages), negated=True))
    listed = Criterion("showInGlobalContext", ("false",), negated=True)
    return await _found(context, input, ((listed, *_criteria(input)),), (tuple(published), (own,)))


async def _related(context: Context, source: Ref, input: Json | None = None) -> Json:
    given = input or {}
    if criteria := _criteria(given):
        return await _found(context, given, ((Criterion("relatedAssets", (source.urn,)), *criteria),))
    # The MCP server asks this of every hit, and edges are read in batches.
    edges, wanted = await related(context, source.urn, "INCOMING", ["RelatedAsset"]), window(given, 100)
    page = [one["entity"] for one in wanted.of(edges)]
    return {"start": wanted.start, "count": len(page), "total": len(edges), "documents": page}


async def _info(context: Context, source: Ref) -> Json | None:
    """The text to embed is an aspect of its own, which GraphQL shows among the contents."""
    info, embedded = await context.aspect(source.urn, INFO), await context.aspect(source.urn, "semanticText")
    return {**info, "contents": {**info["contents"], "semanticText": embedded.get("text")}} if info else None


async def _parents(context: Context, source: Ref) -> Json:
    chain = [source.urn]
    while len(chain) <= limits.TREE_DEPTH:
        parent = (await context.aspect(chain[-1], INFO)).get("parentDocument", {}).get("document")
        if parent is None or parent in chain:
            break
        chain.append(parent)
    return {"count": len(chain) - 1, "documents": chain[1:]}


async def _version(context: Context, urn: str, number: int) -> Change | None:
    async with context.meter.turn():
        found = await context.catalog.entities.version(context.caller, urn, INFO, number)
        context.meter.bytes += len(found.change.value or b"") if found else 0
    return found.change if found and found.change.value else None


def _differences(change: Change, before: Change | None) -> Iterator[Json]:
    stamp, new = {"actor": change.actor, "timestamp": change.time}, change.decoded()
    if before is None:
        if change.version == 1:
            yield {**stamp, "changeType": "CREATED", "description": "The document was created"}
        return
    old = before.decoded()
    for field, (type_, words) in _CHANGES.items():
        if (old.get(field) or None) != (new.get(field) or None):
            details = {**_details("old", field, old), **_details("new", field, new)}
            yield {**stamp, "changeType": type_, "description": words, "details": details}


def _details(side: str, field: str, info: Json) -> dict[str, str]:
    name, value = {
        "title": ("Title", info.get("title")),
        "contents": ("Content", info["contents"]["text"]),
        "parentDocument": ("Parent", info.get("parentDocument", {}).get("document")),
        "status": ("State", info["status"]["state"]),
    }.get(field, ("", None))
    return {} if value is None else {side + name: value}


async def _history(context: Context, source: Ref, **given: Any) -> list[Json]:
    """Newest first."""
    limit, start, end = number(given, "limit", 50), given.get("startTimeMillis") or 0, given.get("endTimeMillis")
    found, change = list[Json](), await _version(context, source.urn, 0)
    while change is not None and change.time >= start and len(found) < limit:
        before = await _version(context, source.urn, change.version - 1) if change.version > 1 else None
        if end is None or change.time <= end:
            found += _differences(change, before)
        change = before
    return found[:limit]


_UPDATES = ("Contents", "RelatedEntities", "Status", "Settings")
DOCUMENTS: Resolvers = {
    **{f"Mutation.updateDocument{part}": mutation(_update) for part in _UPDATES},
    "Mutation.updateDocumentSubType": mutation(_set_sub_type),
    "Mutation.createDocument": mutation(_create),
    "Mutation.moveDocument": mutation(_move),
    "Mutation.deleteDocument": mutation(_delete),
    "Query.searchDocuments": _search,
    "Entity.relatedDocuments": _related,
    "Document.info": _info,
    "Document.parentDocuments": _parents,
    "Document.changeHistory": _history,
}
