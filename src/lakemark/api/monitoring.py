"""/health and /metrics."""

import asyncio
from collections.abc import Callable

from litestar import get

from lakemark.api.call import Call, Reply, reply
from lakemark.api.door import STATUSES, Door, Failure
from lakemark.model.codec import Json
from lakemark.model.errors import Unavailable

_PROMETHEUS_TEXT = b"text/plain; version=0.0.4; charset=utf-8"


def _check(name: str, up: bool, **details: object) -> Json:
    return {
        "name": name,
        "status": "up" if up else "down",
        "details": {k: str(v) for k, v in details.items() if v is not None},
    }


def _report(*checks: Json) -> Reply:
    up = all(check["status"] == "up" for check in checks)
    return reply({"code": 0, "status": "up" if up else "down", "checks": checks}, 200 if up else 503)


@get(["/health", "/health/ready", "/api/health", "/api/health/ready"])
async def ready(request: Call) -> Reply:
    index = request.catalog.index
    try:
        lag = await index.lag()
    except Unavailable as error:
        return _report(_check("httpServer", True), _check("entityStore", False, reason=error))
    fault = await index.fault(lag)
    return _report(
        _check("httpServer", True),
        _check("entityStore", True, revision=lag.head),
        _check("searchIndex", fault is None, lagChanges=lag.changes, lagSeconds=lag.seconds, reason=fault),
    )


@get(["/health/live", "/api/health/live"])
async def live() -> Reply:
    return _report(_check("httpServer", True))


def _error(failure: Failure) -> Json:
    """In Gravitino's form, as the health routes are."""
    return {"code": 1000, "type": "RESTException", "message": failure.message}


def monitoring_door(render_metrics: Callable[[], bytes]) -> Door:
    @get("/metrics")
    async def metrics() -> Reply:
        return Reply(await asyncio.to_thread(render_metrics), media_type=_PROMETHEUS_TEXT)

    routes = [ready, live, metrics]
    checks = frozenset(f"GET {path}" for route in (ready, live) for path in route.paths)
    return Door("monitoring", ("/health", "/api/health", "/metrics"), routes, _error, STATUSES, open_routes=checks)
