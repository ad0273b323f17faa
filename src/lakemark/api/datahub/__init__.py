"""DataHub's metadata service: its Rest.li and OpenAPI routes."""

from http import HTTPStatus

from lakemark.api.datahub import (
    discovery,
    events,
    graphql,
    openapi_graph,
    openapi_reads,
    openapi_v1,
    openapi_writes,
    restli_aspects,
    restli_entities,
    restli_operations,
    restli_runs,
    schema_registry,
    sign_up,
    timeline,
    timeseries,
)
from lakemark.api.door import STATUSES, Door, Failure
from lakemark.model import errors
from lakemark.model.codec import Json


def _restli_error(failure: Failure) -> Json:
    exception = "com.linkedin.restli.server.RestLiServiceException"
    return {"exceptionClass": exception, "message": failure.message, "status": failure.status}


def _openapi_error(failure: Failure) -> Json:
    # The emitter prints `message`.
    return {"error": HTTPStatus(failure.status).phrase, "message": failure.message}


RESTLI = Door(
    "datahub-restli",
    (
        "/config",
        "/aspects",
        "/entities",
        "/entitiesV2",
        "/relationships",
        "/runs",
        "/operations",
        "/usageStats",
        "/signUp",
        "/analytics",
    ),
    [
        discovery.config,
        sign_up.sign_up,
        openapi_graph.related_restli,
        timeseries.analytics.route,
        *restli_aspects.ROUTES,
        *restli_entities.ROUTES,
        *restli_operations.ROUTES,
        *restli_runs.ROUTES,
    ],
    _restli_error,
    {**STATUSES, errors.InvalidValue: 422, errors.AlreadyExists: 422},
    shortcuts=restli_aspects.SHORTCUTS,
    open_routes=frozenset({"GET /config"}),
    sees_twins=True,
)
OPENAPI = Door(
    "datahub-openapi",
    ("/openapi", "/api/graphql", "/api/v2/graphql", "/schema-registry"),
    [
        discovery.entity_specifications,
        timeline.timeline,
        timeseries.scroll,
        *openapi_v1.ROUTES,
        *events.ROUTES,
        *graphql.ROUTES,
        *schema_registry.ROUTES,
        *openapi_graph.ROUTES,
        *openapi_reads.ROUTES,
        *openapi_writes.ROUTES,
    ],
    _openapi_error,
    {**STATUSES, errors.AlreadyExists: 400},
    sees_twins=True,
)
