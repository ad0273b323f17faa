"""Search and scroll, with their filters, flags and facets."""

from functools import partial
from typing import Any

from msgspec import structs

from lakemark.api.datahub.filters import WireFilter, read_filter, values_at
from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.queries import EFFECTIVE_TAGS, PROPAGATED_COLUMN_TAGS, Condition, Criterion, Filter, Search, SortKey
from lakemark.model.records import Entity, Node, State

# What a search with no types finds. `datahub delete` by filter acts on this, so columns and systems are not in it.
USUAL_KINDS = (
    *("dataset", "container", "chart", "dashboard", "dataFlow", "dataJob", "notebook", "document", "application"),
    *("mlModel", "mlModelGroup", "mlFeature", "mlFeatureTable", "mlPrimaryKey", "dataProduct", "domain"),
    *("glossaryTerm", "glossaryNode", "tag", "corpuser", "corpGroup", "businessAttribute"),
)
_FACETS = {
    "_entityType": "Type",
    "platform": "Platform",
    "typeNames": "Sub Type",
    "origin": "Environment",
    "domains": "Domain",
    "tags": "Tag",
    "glossaryTerms": "Glossary Term",
    "owners": "Owned By",
    "container": "Container",
}
# The one order that the MCP server offers. Operations are a timeseries, which is not indexed.
_SORTS = {"lastOperationTime": "lastModifiedAt"}
# As in DataHub, a filter on a tag or term also finds the tables that have it on a column. A tag of any origin counts.
_ON_COLUMNS = {
    "tags": ("fieldTags", "editedFieldTags", EFFECTIVE_TAGS, PROPAGATED_COLUMN_TAGS),
    "fieldTags": ("editedFieldTags", PROPAGATED_COLUMN_TAGS),
    "glossaryTerms": ("fieldGlossaryTerms", "editedFieldGlossaryTerms"),
    "fieldGlossaryTerms": ("editedFieldGlossaryTerms",),
}
_STAGE, _STAGE_INFO, _DRAFT = "lifecycleStage", "lifecycleStageTypeInfo", "urn:li:lifecycleStageType:DRAFT"


def number(given: Json, name: str, default: int, most: int = limits.PAGE_SIZE) -> int:
    value = default if given.get(name) is None else given[name]
    if not 0 <= value <= most:
        raise Invalid(f"{name} must be from 0 to {most:,}")
    return int(value)


def window(given: Json, count: int = 10) -> Window:
    return Window(number(given, "start", 0, 2**31), number(given, "count", count))


def kinds_in(context: Context, given: Json) -> tuple[str, ...]:
    names = [*(given.get("types") or ()), *filter(None, [given.get("type")])]
    return tuple(context.kinds.get(name, name) for name in names)


def filter_in(context: Context, given: Json) -> Filter:
    groups = [{"and": group.get("and") or []} for group in given.get("orFilters") or ()]
    wire = {"or": groups or [{"and": given.get("filters") or []}]}

    def spelled(one: Criterion) -> Criterion:
        if one.field == "lowercasedUrn":
            return structs.replace(one, field="urn", condition=Condition.IEQUAL)
        if one.field == "_entityType":
            return structs.replace(one, values=tuple(context.kinds.get(v, v) for v in one.values))
        return structs.replace(one, or_fields=_ON_COLUMNS.get(one.field.removesuffix(".keyword"), ()))

    return tuple(tuple(map(spelled, group)) for group in read_filter(codec.convert(wire, WireFilter, "the filters")))


async def hidden_stages(context: Context) -> list[str]:
    def read(snapshot: Snapshot) -> list[str]:
        stages = [node for node in snapshot.all_of("lifecycleStageType") if node.state == State.LIVE]
        found = snapshot.load(stages, [_STAGE_INFO]) if stages else []
        return [one.node.urn for one in found if one.value(_STAGE_INFO).get("settings", {}).get("hideInSearch")]

    async with context.meter.turn():
        return await context.catalog.read(context.caller, read, quick=True)


async def search_in(context: Context, given: Json, *also: Criterion) -> Search:
    filter_, kinds, flags = filter_in(context, given), kinds_in(context, given), given.get("searchFlags") or {}
    more: list[Filter] = [(also,)] if also else []
    if given.get("viewUrn"):
        view = (await context.aspect(given["viewUrn"], "dataHubViewInfo")).get("definition")
        if view is None:
            raise Invalid("the view does not exist")
        more.append(read_filter(codec.convert(view["filter"], WireFilter, "the view's filter")))
        if view["entityTypes"]:
            more.append(((Criterion("_entityType", tuple(view["entityTypes"])),),))
    asked = {one.field.removesuffix(".keyword") for group in filter_ for one in group if not one.negated}
    if _STAGE not in asked and not flags.get("includeHiddenLifecycleStages"):
        stages = await context.once(_STAGE, lambda: hidden_stages(context))
        if hidden := tuple(urn for urn in stages if urn != _DRAFT or not flags.get("includeDraft")):
            more.append(((Criterion(_STAGE, hidden, negated=True),),))
    order = given.get("sortInput") or {}
    keys = order.get("sortCriteria") or filter(None, [order.get("sortCriterion")])
    return Search(
        given.get("query") or "",
        kinds or (() if asked & {"_entityType", "urn"} else USUAL_KINDS),
        filter_,
        sort=tuple(SortKey(_SORTS.get(key["field"], key["field"]), key["sortOrder"] == "DESCENDING") for key in keys),
        also=tuple(more),
        include_removed="removed" in asked or bool(flags.get("includeSoftDeleted")),
    )


async def facets_of(context: Context, search: Search, given: Json) -> list[Json]:
    flags = given.get("searchFlags") or {}
    if flags.get("skipAggregates"):
        return []
    counting = structs.replace(search, facets=tuple(_FACETS), facet_values=number(flags, "maxAggValues", 20))
    async with context.meter.turn():
        found = (await context.catalog.search.hits(context.caller, counting, 0)).facets
    found["_entityType"] = [
        structs.replace(one, value=context.types.get(one.value, one.value)) for one in found["kind"]
    ]
    return [
        {"field": field, "displayName": label, "aggregations": [structs.asdict(one) for one in found[field]]}
        for field, label in _FACETS.items()
        if found[field]
    ]


def _results(context: Context, search: Search, given: Json, entities: list[Entity], total: int) -> Json:
    extra = (given.get("searchFlags") or {}).get("fetchExtraFields") or []
    hits: list[Json] = [
        {"entity": one.node.urn, "extraProperties": partial(_extras, context, one.node, extra) if extra else []}
        for one in entities
    ]
    facets = partial(facets_of, context, search, given)
    return {"count": len(hits), "total": total, "searchResults": hits, "facets": facets}


async def _extras(context: Context, node: Node, names: list[str]) -> list[Json]:
    """Search fields of a hit, each as JSON: a list where the field can repeat, and `key=value` items for a map."""
    entity = await context.entities.get(node.urn)
    found: dict[str, Any] = {"urn": node.urn}
    for aspect in entity.aspects if entity else ():
        known = context.catalog.registry.aspects.get(aspect)
        for path, (own, note) in known.searchable.items() if known else ():
            if (name := note.field_name or own) not in names:
                continue
            values = values_at(context.part(node.urn, aspect), ".".join(step for step in path if step != "*"))
            if values and isinstance(values[0], dict):
                found[name] = [f"{key}={item}" for value in values for key, item in value.items()]
            elif values:
                found[name] = values if "*" in path else values[0]
    return [{"name": name, "value": codec.encode(found[name]).decode()} for name in names if name in found]


async def results_of(context: Context, given: Json, *also: Criterion) -> Json:
    search, (start, count) = await search_in(context, given, *also), window(given)
    async with context.meter.turn():
        page = await context.catalog.search.window(context.caller, search, start, count)
    return {"start": start, **_results(context, search, given, page.entities, page.total)}


async def _scroll(context: Context, _: Any, input: Json) -> Json:
    search, count = await search_in(context, input), number(input, "count", 10)
    async with context.meter.turn():
        page = await context.catalog.search.page(context.caller, search, count, input.get("scrollId"))
    return {"nextScrollId": page.cursor, **_results(context, search, input, page.entities, page.total)}


SEARCHING: Resolvers = {
    "Query.search": lambda context, _, input: results_of(context, input),
    "Query.searchAcrossEntities": lambda context, _, input: results_of(context, input),
    "Query.scrollAcrossEntities": _scroll,
}
