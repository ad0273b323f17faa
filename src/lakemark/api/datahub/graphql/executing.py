"""Parsing, checking and running a document. Clients send the same few large ones, so those are cached."""

import asyncio
import logging
from collections.abc import Callable
from functools import lru_cache
from inspect import isawaitable
from typing import Any

import graphql
from graphql import DocumentNode, GraphQLError, GraphQLSchema

from lakemark.api.call import Call
from lakemark.api.datahub.graphql.accounts import ACCOUNTS
from lakemark.api.datahub.graphql.browsing import BROWSING
from lakemark.api.datahub.graphql.context import Context, type_names
from lakemark.api.datahub.graphql.documents import DOCUMENTS
from lakemark.api.datahub.graphql.entities import ENTITIES
from lakemark.api.datahub.graphql.forms import FORMS
from lakemark.api.datahub.graphql.governance import GOVERNANCE
from lakemark.api.datahub.graphql.incidents import INCIDENTS
from lakemark.api.datahub.graphql.ingestion_sources import INGESTION_SOURCES
from lakemark.api.datahub.graphql.lineage import LINEAGE
from lakemark.api.datahub.graphql.mapping import build_schema
from lakemark.api.datahub.graphql.mutations import MUTATIONS
from lakemark.api.datahub.graphql.properties import PROPERTIES
from lakemark.api.datahub.graphql.quality import QUALITY
from lakemark.api.datahub.graphql.searching import SEARCHING
from lakemark.api.datahub.graphql.tags import TAG_FIELDS
from lakemark.api.datahub.graphql.timeline import TIMELINE
from lakemark.api.datahub.graphql.timeseries import TIMESERIES
from lakemark.api.datahub.graphql.versions import VERSIONS
from lakemark.api.door import STATUSES
from lakemark.model import codec, limits
from lakemark.model.budgets import Turns
from lakemark.model.codec import Json
from lakemark.model.errors import LakemarkError, clip
from lakemark.model.registry import Registry

log = logging.getLogger(__name__)
_ERRORS_SHOWN = 20
_TURNS = Turns(limits.TURNS_OF_CALLER)


@lru_cache(maxsize=2)
def schema_of(registry: Registry) -> tuple[GraphQLSchema, dict[str, str]]:
    types = type_names(registry)
    resolvers = {**ENTITIES, **SEARCHING, **BROWSING, **LINEAGE, **MUTATIONS, **PROPERTIES, **QUALITY, **TAG_FIELDS}
    resolvers |= {**ACCOUNTS, **DOCUMENTS, **FORMS, **GOVERNANCE, **INCIDENTS, **TIMESERIES}
    resolvers |= {**TIMELINE, **VERSIONS, **INGESTION_SOURCES}
    return build_schema(registry, types, resolvers), types


def _depth(node: Any, fragments: dict[str, Any], known: dict[str, int]) -> int:
    if isinstance(node, graphql.FragmentSpreadNode):
        name = node.name.value
        if name not in known:
            known[name] = _depth(fragments[name], fragments, known)
        return known[name]
    below = (_depth(one, fragments, known) for one in (node.selection_set.selections if node.selection_set else ()))
    return isinstance(node, graphql.FieldNode) + max(below, default=0)


@lru_cache(maxsize=128)
def _checked(registry: Registry, text: str) -> tuple[DocumentNode | None, list[GraphQLError]]:
    try:
        document = graphql.parse(text, max_tokens=limits.GRAPHQL_TOKENS)
        if errors := graphql.validate(
            schema_of(registry)[0], document, max_errors=_ERRORS_SHOWN, hide_suggestions=True
        ):
            return None, errors
        fragments = {d.name.value: d for d in document.definitions if isinstance(d, graphql.FragmentDefinitionNode)}
        known: dict[str, int] = {}
        if all(_depth(definition, fragments, known) <= limits.GRAPHQL_DEPTH for definition in document.definitions):
            return document, []
    except GraphQLError as error:
        return None, [error]
    except RecursionError:
        pass
    return None, [GraphQLError(f"the query is nested more than {limits.GRAPHQL_DEPTH} levels deep")]


def _shown(error: GraphQLError) -> Json:
    cause, shown = error.original_error, dict(error.formatted)
    if isinstance(cause, LakemarkError):
        code = next(STATUSES[base] for base in type(cause).__mro__ if base in STATUSES)
    elif cause is None or isinstance(cause, GraphQLError) or not error.path:
        code = 400
    else:
        log.error("a GraphQL field failed", extra={"field": error.path}, exc_info=cause)
        code, shown["message"] = 500, "Lakemark failed on this field; its log has the cause"
    return {**shown, "message": clip(str(shown["message"]), 1000), "extensions": {"code": code}}


def _size(text: str) -> int:
    """In a reply, where a character takes up to six bytes. That cannot add up to much in short texts."""
    return len(text) if len(text) < 32 else len(codec.encode(text))


def _metered(resolve: Callable[..., Any], source: Any, info: Any, **arguments: Any) -> Any:
    """Middleware, so that introspection counts too. Past the limit every field is null and the request is refused."""
    meter = info.context.meter

    def counted(value: Any) -> Any:
        if isinstance(value, str):
            meter.bytes += _size(value)
        elif isinstance(value, list):
            meter.cost += len(value)
            meter.bytes += sum(_size(item) for item in value if isinstance(item, str))
        return None if meter.is_spent else value

    async def later(pending: Any) -> Any:
        return counted(await pending)

    meter.cost += 1
    meter.bytes += len(info.path.key)
    value = None if meter.is_spent else resolve(source, info, **arguments)
    return later(value) if isawaitable(value) else counted(value)


async def execute(call: Call, text: str, variables: Json | None, operation: str | None) -> Json:
    # A request keeps all that it has read until it ends.
    async with _TURNS.of(call.caller.name):
        return await _execute(call, text, variables, operation)


async def _execute(call: Call, text: str, variables: Json | None, operation: str | None) -> Json:
    registry = call.catalog.registry
    document, errors = await asyncio.to_thread(_checked, registry, text)
    if document is None:
        return {"errors": [_shown(error) for error in errors]}
    schema, types = schema_of(registry)
    context = Context(call, types)
    # The library's "did you mean" crashes on a name that grows in lower case, as one with a dotted capital I does.
    pending: Any = graphql.execute(
        schema, document, None, context, variables, operation, middleware=[_metered], hide_suggestions=True
    )
    result = await pending if isawaitable(pending) else pending
    if context.meter.is_spent:
        return {"errors": [{"message": context.meter.refusal, "extensions": {"code": 413}}]}
    return {"data": result.data, **({"errors": [*map(_shown, result.errors[:_ERRORS_SHOWN])]} if result.errors else {})}
