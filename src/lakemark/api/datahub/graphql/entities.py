"""Entities by URN, and the few fields that are no plain path into an aspect."""

from functools import partial
from typing import Any

from lakemark.api.datahub.graphql.context import OTHER, Context, Ref
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.searching import window
from lakemark.api.datahub.graphql.tags import fields_with_tags
from lakemark.catalog.governance.owners import SYSTEM_ROLES
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.owner_roles import SYSTEM_ROLE_PREFIX
from lakemark.model.placement import name_in_urn
from lakemark.model.records import State

# `datahub search diagnose` asks what is switched on.
_APP_CONFIG = {
    "telemetryConfig": {"enableThirdPartyLogging": False},
    "semanticSearchConfig": {"enabled": False, "enabledEntities": []},
}
_PARENTS = {
    "glossaryTerm": ("glossaryTermInfo", "parentNode"),
    "glossaryNode": ("glossaryNodeInfo", "parentNode"),
    "domain": ("domainProperties", "parentDomain"),
}


def _checked(context: Context, urn: str) -> str:
    """As in DataHub, any well-formed URN is an entity, and `exists` says whether it is stored."""
    context.catalog.entities.type_of(urn)
    return urn


async def _exists(context: Context, urn: str) -> bool:
    return await context.entities.get(urn) is not None


async def _parents(plural: str, context: Context, source: Ref) -> Json:
    chain = [source.urn]
    while len(chain) <= limits.TREE_DEPTH and (place := _PARENTS.get(urns.kind_of(chain[-1]))):
        parent = (await context.aspect(chain[-1], place[0])).get(place[1])
        if parent is None or parent in chain:
            break
        chain.append(parent)
    return {"count": len(chain) - 1, plural: chain[1:]}


async def _containers(context: Context, source: Ref) -> Json:
    entity = await context.entities.get(source.urn)
    found = [node.urn for node in reversed(entity.ancestors if entity else []) if node.kind == "container"]
    return {"count": len(found), "containers": found}


async def _schema(context: Context, source: Ref, version: int | None = None) -> Json | None:
    if version:
        async with context.meter.turn():
            found = await context.catalog.entities.version(context.caller, source.urn, SCHEMA, version)
            context.meter.bytes += len(found.change.value or b"") if found else 0
        schema = found.change.decoded() if found else {}
    else:
        schema = await context.aspect(source.urn, SCHEMA)
    if not schema:
        return None
    ((_, raw),) = schema["platformSchema"].items()
    text = next((value for name, value in raw.items() if name.lower().endswith("schema") and name != "keySchema"), None)

    async def fields() -> list[Json]:
        listed = schema["fields"] if version else await fields_with_tags(context, source.urn, schema["fields"])
        return [{**one, "schemaFieldEntity": urns.column(source.urn, one["fieldPath"])} for one in listed]

    shown = raw if "valueSchema" in raw else text and {"schema": text}
    return {"dataset": source.urn, **schema, "fields": fields, "platformSchema": shown}


async def _dataset_properties(context: Context, source: Ref) -> Json:
    """Clients take a dataset's name from here, and many sources send none."""
    stored = await context.aspect(source.urn, "datasetProperties")
    return {**(context.part(source.urn, "node") or {}), **stored}


async def _ownership_type_info(context: Context, source: Ref) -> Json | None:
    stored = await context.aspect(source.urn, "ownershipTypeInfo")
    is_system = source.urn.startswith(SYSTEM_ROLE_PREFIX)
    return stored or (
        {"name": source.urn.removeprefix(SYSTEM_ROLE_PREFIX).replace("_", " ").title()} if is_system else None
    )


async def _ownership_types(context: Context, _: Any, input: Json) -> Json:
    async with context.meter.turn():
        stored = await context.catalog.read(context.caller, lambda view: view.all_of("ownershipType"))
    named = {SYSTEM_ROLE_PREFIX + name.lower(): name.replace("_", " ") for name in SYSTEM_ROLES}
    named |= {node.urn: node.name for node in stored if node.state == State.LIVE}
    text, wanted = (input.get("query") or "").strip("*").replace("_", " ").casefold(), window(input, 20)
    found = [urn for urn, name in named.items() if text in name.replace("_", " ").casefold()]
    page = wanted.of(found)
    return {"start": wanted.start, "count": len(page), "total": len(found), "ownershipTypes": page}


def _type_info(context: Context, source: Ref) -> Json:
    name = name_in_urn(context.catalog.registry, source.urn)
    short = name.removeprefix("datahub.")
    return {"qualifiedName": name, "displayName": short, "type": context.types.get(short, short.upper())}


async def _views_settings(context: Context, _: Any) -> Json | None:
    return (await context.aspect("urn:li:globalSettings:0", "globalSettingsInfo")).get("views")


ENTITIES: Resolvers = {
    "Query.entity": lambda context, _, urn: _checked(context, urn),
    "Query.entities": lambda context, _, urns: [_checked(context, urn) for urn in urns],
    "Query.entityExists": lambda context, _, urn: _exists(context, _checked(context, urn)),
    "Query.me": lambda context, _: {"corpUser": context.caller.urn},
    "Query.appConfig": lambda context, _: _APP_CONFIG,
    "Query.globalViewsSettings": _views_settings,
    "Query.listOwnershipTypes": _ownership_types,
    "Entity.urn": lambda context, source: source.urn,
    "Entity.type": lambda context, source: context.types.get(urns.kind_of(source.urn), OTHER),
    "Entity.exists": lambda context, source: _exists(context, source.urn),
    "Entity.parentContainers": _containers,
    "Entity.parentNodes": partial(_parents, "nodes"),
    "Entity.parentDomains": partial(_parents, "domains"),
    "Dataset.properties": _dataset_properties,
    "Dataset.schemaMetadata": _schema,
    "QuerySubject.dataset": lambda context, urn: (urns.split_column(urn) or [urn])[0],
    "QuerySubject.schemaField": lambda context, urn: urn,
    "OwnershipTypeEntity.info": _ownership_type_info,
    "DataTypeEntity.info": _type_info,
    "EntityTypeEntity.info": _type_info,
}
