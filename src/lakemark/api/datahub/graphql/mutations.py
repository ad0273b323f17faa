"""Mutations of tags, terms, owners, domains, descriptions and deprecations. Each is one transaction."""

from collections.abc import Callable
from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.mapping import Resolver, Resolvers
from lakemark.catalog.assets import descriptions
from lakemark.catalog.core.snapshot import Snapshot, Transaction, absent
from lakemark.catalog.governance import deprecation, domains, glossary, owners, tags
from lakemark.model import limits, urns
from lakemark.model.access import OWNER_KINDS
from lakemark.model.codec import Json
from lakemark.model.errors import TooLarge
from lakemark.model.records import Node, State


def mutation(work: Callable[[Transaction, Json], Any]) -> Resolver:
    async def resolve(context: Context, _: Any, input: Json | None = None, **others: Any) -> Any:
        given = {**(input or {}), **others}
        if sum(len(value) for value in given.values() if isinstance(value, list)) > limits.UPDATES:
            raise TooLarge(f"a mutation can name at most {limits.UPDATES:,} things")
        async with context.meter.turn():
            result = await context.catalog.write(context.caller, lambda transaction: work(transaction, given))
        context.forget()
        return True if result is None else result

    return resolve


def resource(snapshot: Snapshot, urn: str, *kinds: str) -> Node:
    """What a mutation changes must have been written, while what it attaches need only be in use."""
    if not (node := snapshot.named(urn, *kinds)).exists:
        raise absent(urn)
    return node


def resources(snapshot: Snapshot, named: list[str], *kinds: str) -> list[Node]:
    """In one read, unless one of them is refused."""
    live = ((urn, node) for urn, node in snapshot.by_urns(named).items() if node.state == State.LIVE)
    found = {urn: node for urn, node in live if not kinds or node.kind in kinds}
    return [found.get(urn) or resource(snapshot, urn, *kinds) for urn in named]


def optional(snapshot: Snapshot, urn: str | None, kind: str) -> Node | None:
    return resource(snapshot, urn, kind) if urn else None


def as_map(entries: list[Json] | None) -> Json | None:
    return {entry["key"]: entry.get("value") or "" for entry in entries} if entries else None


def _resources(snapshot: Snapshot, given: Json) -> list[Node]:
    found = []
    for one in given.get("resources", [given]):
        urn = one.get("resourceUrn") or one.get("urn") or one.get("entityUrn") or ""
        found.append(resource(snapshot, urns.column(urn, one["subResource"]) if one.get("subResource") else urn))
    return found


def _one_or_many(given: Json, name: str) -> list[str]:
    """`addTag` takes a `tagUrn`, and `addTags` takes `tagUrns`."""
    named: list[str] = given.get(f"{name}s", [given.get(name)])
    return named


def _add_tags(transaction: Transaction, given: Json) -> None:
    added = [transaction.named(urn, tags.TAG) for urn in _one_or_many(given, "tagUrn")]
    tags.attach(transaction, _resources(transaction, given), add=added)


def _remove_tags(transaction: Transaction, given: Json) -> None:
    removed = [transaction.named(urn, tags.TAG) for urn in _one_or_many(given, "tagUrn") if transaction.node(urn)]
    tags.attach(transaction, _resources(transaction, given), remove=removed)


def _add_terms(transaction: Transaction, given: Json) -> None:
    added = [transaction.named(urn, glossary.TERM) for urn in _one_or_many(given, "termUrn")]
    glossary.attach(transaction, _resources(transaction, given), add=added)


def _remove_terms(transaction: Transaction, given: Json) -> None:
    removed = [transaction.named(urn, glossary.TERM) for urn in _one_or_many(given, "termUrn") if transaction.node(urn)]
    glossary.attach(transaction, _resources(transaction, given), remove=removed)


def _create_tag(transaction: Transaction, given: Json) -> str:
    metalake = transaction.named(urns.DEFAULT_METALAKE)
    return tags.create(transaction, metalake, given["name"], given.get("description"), id_=given.get("id"))


def owners_in(snapshot: Snapshot, entries: list[Json], role: str | None = None) -> list[owners.Owner]:
    found = []
    for one in entries:
        found.append(owners.in_role(snapshot, one["ownerUrn"], one.get("type"), one.get("ownershipTypeUrn") or role))
        # DataHub's clients expect a refusal for an unknown owner. A caller need not have been ingested.
        if one["ownerUrn"] != snapshot.caller.urn:
            snapshot.named(one["ownerUrn"], *OWNER_KINDS)
    return found


def _add_owners(transaction: Transaction, given: Json) -> None:
    added = owners_in(transaction, given.get("owners", [given]), given.get("ownershipTypeUrn"))
    owners.add(transaction, _resources(transaction, given), added)


def _remove_owners(transaction: Transaction, given: Json) -> None:
    people = _one_or_many(given, "ownerUrn")
    owners.remove(transaction, _resources(transaction, given), people, given.get("ownershipTypeUrn"))


def _set_domain(transaction: Transaction, given: Json) -> None:
    chosen = [transaction.named(given["domainUrn"], domains.DOMAIN)] if given.get("domainUrn") else []
    domains.assign(transaction, _resources(transaction, given), chosen)


def _describe(transaction: Transaction, given: Json) -> None:
    (node,) = _resources(transaction, given)
    descriptions.describe(transaction, node, given["description"])


def _deprecate(transaction: Transaction, given: Json) -> None:
    note, ends = given.get("note") or "", given.get("decommissionTime")
    replacement = transaction.named(given["replacement"]) if given.get("replacement") else None
    subjects = _resources(transaction, given)
    deprecation.set_deprecated(transaction, subjects, given["deprecated"], note, ends, replacement)


_WORK: dict[str, Callable[[Transaction, Json], Any]] = {
    "createTag": _create_tag,
    "addTag addTags batchAddTags": _add_tags,
    "removeTag batchRemoveTags": _remove_tags,
    "addTerm addTerms batchAddTerms": _add_terms,
    "removeTerm batchRemoveTerms": _remove_terms,
    "addOwner addOwners batchAddOwners": _add_owners,
    "removeOwner batchRemoveOwners": _remove_owners,
    "setDomain unsetDomain batchSetDomain": _set_domain,
    "updateDescription": _describe,
    "updateDeprecation batchUpdateDeprecation": _deprecate,
}
MUTATIONS: Resolvers = {f"Mutation.{name}": mutation(work) for names, work in _WORK.items() for name in names.split()}
