"""The recipes that `datahub ingest` has reported running, and their runs."""

from typing import Any

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.api.datahub.graphql.lineage import related
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.searching import results_of, window
from lakemark.model.codec import Json


async def _sources(context: Context, _: Any, input: Json) -> Json:
    found = await results_of(context, {**input, "type": "dataHubIngestionSource"})
    return {**found, "ingestionSources": [hit["entity"] for hit in found["searchResults"]]}


async def _executions(context: Context, source: Ref, **given: Any) -> Json:
    """The one that was reported last comes first."""
    found = [one["entity"] for one in await related(context, source.urn, "INCOMING", ["ingestionSource"])]
    page = (wanted := window(given)).of(found[::-1])
    return {"start": wanted.start, "count": len(page), "total": len(found), "executionRequests": page}


INGESTION_SOURCES: Resolvers = {"Query.listIngestionSources": _sources, "IngestionSource.executions": _executions}
