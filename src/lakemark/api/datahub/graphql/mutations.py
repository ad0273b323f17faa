"""Mutations. Each is one transaction. The tags, terms and owners it adds are the caller's, so ingestion keeps them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.entities import SYSTEM_OWNERSHIP, SYSTEM_OWNERSHIP_TYPES
from lakemark.api.datahub.graphql.mapping import Resolver, Resolvers
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.governance import curating, tagging
from lakemark.model import attribution, limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import AlreadyExists, NotFound, TooLarge, clip
from lakemark.model.records import Node


def mutation(work: Callable[[Editor, Json], Any]) -> Resolver:
    async def resolve(context: Context, _: Any, input: Json | None = None, **others: Any) -> Any:
        given = {**(input or {}), **others}
        if sum(len(value) for value in given.values() if isinstance(value, list)) > limits.UPDATES:
            raise TooLarge(f"a mutation can name at most {limits.UPDATES:,} things")
        async with context.meter.turn():
            result = await context.catalog.tree.edit(context.caller, lambda edit: work(edit, given))
        context.forget()
        return True if result is None else result

    return resolve


def existing(edit: Editor, urn: str, *kinds: str) -> Node:
    """`kinds` are for what is attached, which may be known only from being in use."""
    node = curating.named(edit, urn, *kinds)
    if not (kinds or node.exists):
        raise NotFound(f"{clip(urn)} does not exist")
    return node


def _resources(edit: Editor, given: Json) -> Iterator[Node]:
    for one in given.get("resources", [given]):
        urn = one.get("resourceUrn") or one.get("urn") or one.get("entityUrn") or ""
        yield existing(edit, urns.column(urn, one["subResource"]) if one.get("subResource") else urn)


def _stamp(edit: Editor) -> Json:
    return attribution.stamp(edit.caller.urn, edit.caller.urn, edit.stamp["time"])


def _label(kind: str, adding: bool, edit: Editor, given: Json) -> None:
    word, aspect = ("tag", tagging.TAGS) if kind == "tag" else ("term", tagging.TERMS)
    named = given.get(f"{word}Urns", [given.get(f"{word}Urn")])
    labels = [existing(edit, urn, kind) for urn in named if adding or edit.node(urn)]
    for node in _resources(edit, given):
        tagging.attach(edit, node, list({one.urn: 0 for one in labels}) * adding, labels * (not adding), aspect)


def _create_tag(edit: Editor, given: Json) -> str:
    id_ = given.get("id") or given["name"]
    tagging.check_tag_name(id_)
    urn = urns.make("tag", urns.escape(id_))
    if (found := edit.node(urn)) and found.exists:
        raise AlreadyExists(f"{urn} already exists")
    urn = edit.mint(id_, lambda name: urns.make("tag", urns.escape(name)))
    edit.describe(urn, given["name"], given.get("description"), {})
    return urn


def _role(entry: Json) -> str:
    return str(entry.get("typeUrn") or SYSTEM_OWNERSHIP + entry["type"].lower())


def _add_owners(edit: Editor, given: Json) -> None:
    added = []
    for one in given.get("owners", [given]):
        role = one.get("ownershipTypeUrn") or given.get("ownershipTypeUrn")
        name = (role or "").removeprefix(SYSTEM_OWNERSHIP).upper()
        type_ = one.get("type") or (name if name in SYSTEM_OWNERSHIP_TYPES else "CUSTOM" if role else "NONE")
        if role and name not in SYSTEM_OWNERSHIP_TYPES:
            existing(edit, role, "ownershipType")
        # A caller need not have been ingested to take something on.
        if one["ownerUrn"] != edit.caller.urn:
            existing(edit, one["ownerUrn"], "corpuser", "corpGroup")
        added.append({"owner": one["ownerUrn"], "type": type_, **({"typeUrn": role} if role else {})})
    for node in _resources(edit, given):
        owners = {(one["owner"], _role(one)): one for one in edit.current(node.urn, "ownership").get("owners", ())}
        for one in added:
            if "attribution" not in owners.get((one["owner"], _role(one)), {}):
                owners[one["owner"], _role(one)] = {**one, "attribution": _stamp(edit)}
        edit.update(node.urn, "ownership", owners=[*owners.values()])


def _remove_owners(edit: Editor, given: Json) -> None:
    people, role = given.get("ownerUrns", [given.get("ownerUrn")]), given.get("ownershipTypeUrn")
    for node in _resources(edit, given):
        if owners := edit.current(node.urn, "ownership").get("owners"):
            kept = [one for one in owners if one["owner"] not in people or role not in (None, _role(one))]
            edit.update(node.urn, "ownership", owners=kept)


def _set_domain(edit: Editor, given: Json) -> None:
    domains = [existing(edit, given["domainUrn"], "domain").urn] if given.get("domainUrn") else []
    for node in _resources(edit, given):
        if edit.current(node.urn, "domains").get("domains", []) != domains:
            edit.put(node.urn, "domains", {"domains": domains})


def _describe(edit: Editor, given: Json) -> None:
    (node,) = _resources(edit, given)
    curating.describe(edit, node, given["description"])


def _deprecate(edit: Editor, given: Json) -> None:
    value = {"deprecated": given["deprecated"], "note": given.get("note") or "", "actor": edit.caller.urn}
    for node in _resources(edit, given):
        edit.update(node.urn, "deprecation", **value, decommissionTime=given.get("decommissionTime"))


_WORK: dict[str, Callable[[Editor, Json], Any]] = {
    "createTag": _create_tag,
    "addTag addTags batchAddTags": partial(_label, "tag", True),
    "removeTag batchRemoveTags": partial(_label, "tag", False),
    "addTerm addTerms batchAddTerms": partial(_label, "glossaryTerm", True),
    "removeTerm batchRemoveTerms": partial(_label, "glossaryTerm", False),
    "addOwner addOwners batchAddOwners": _add_owners,
    "removeOwner batchRemoveOwners": _remove_owners,
    "setDomain unsetDomain batchSetDomain": _set_domain,
    "updateDescription": _describe,
    "updateDeprecation batchUpdateDeprecation": _deprecate,
}
MUTATIONS: Resolvers = {f"Mutation.{name}": mutation(work) for names, work in _WORK.items() for name in names.split()}
