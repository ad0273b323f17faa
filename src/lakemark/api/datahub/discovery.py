"""What clients ask before they write: the server's features and its registry."""

from litestar import get

from lakemark import __version__
from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.core.paging import Window
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.registry import AspectType

# Clients choose their protocol and features by this version.
_DATAHUB_VERSION = "v1.7.0"


@get("/config")
async def config(request: Call) -> Reply:
    # Clients cache the registry listing by `commit`, and take a `baseUrl` to mean DataHub Cloud.
    datahub = {"version": _DATAHUB_VERSION, "commit": request.catalog.registry.fingerprint}
    return reply(
        {
            "noCode": "true",
            "versions": {"acryldata/datahub": datahub, "lakemark": {"version": __version__}},
            "statefulIngestionCapable": True,
            "patchCapable": True,
            "supportsImpactAnalysis": True,
            "datahub": {"serverEnv": "core", "serverType": "prod"},
            "telemetry": {"enabledCli": False, "enabledIngestion": False},
            "managedIngestion": {"enabled": False},
            "datasetUrnNameCasing": False,
            "timeZone": "UTC",
        }
    )


@get("/openapi/v1/registry/models/entity/specifications")
async def entity_specifications(request: Call) -> Reply:
    start, count = request.number("start", 0), request.number("count", 100, high=limits.PAGE_SIZE)
    entities = list(request.catalog.registry.entities.values())
    elements = [
        {
            "name": entity.name,
            "keyAspectName": entity.key.name,
            "keyAspectSpec": _specification(entity.key),
            "aspectSpecs": [_specification(aspect) for aspect in entity.aspects.values()],
        }
        for entity in Window(start, count).of(entities)
    ]
    return reply({"start": start, "count": len(elements), "total": len(entities), "elements": elements})


def _specification(aspect: AspectType) -> Json:
    facts = {"name": aspect.name, "schemaVersion": aspect.schema_version, "timeseries": aspect.timeseries}
    return {"aspectAnnotation": facts}
