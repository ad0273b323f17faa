"""Apache Gravitino's REST API."""

from lakemark.api.call import Call
from lakemark.api.door import Door
from lakemark.api.gravitino import (
    catalogs,
    credentials,
    filesets,
    functions,
    members,
    metalakes,
    models,
    owners,
    partitions,
    policies,
    roles,
    schemas,
    statistics,
    tables,
    tags,
    topics,
    views,
)
from lakemark.api.gravitino.errors import STATUSES, Unsupported, envelope
from lakemark.api.gravitino.routing import METALAKE, Method, on, shortcut
from lakemark.model.codec import Json

# The client refuses a server that is older than itself.
_GRAVITINO_VERSION = "1.3.1"
_ANY: list[Method] = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@on("GET", "/api/version")
async def _version(call: Call) -> Json:
    return {"version": {"version": _GRAVITINO_VERSION, "compileDate": "", "gitCommit": ""}}


@on("GET", "/api/authn/me")
async def _me(call: Call) -> Json:
    return {"principal": call.caller.name}


@on(_ANY, [METALAKE + "/jobs", METALAKE + "/jobs/{rest:path}"])
async def _jobs(call: Call) -> Json:
    raise Unsupported("Lakemark runs no shell or Spark jobs")


_MODULES = (metalakes, catalogs, schemas, tables, partitions, views, filesets, topics, models, functions)
GRAVITINO = Door(
    "gravitino",
    ("/api",),
    [
        *(
            route
            for module in (*_MODULES, tags, policies, owners, members, roles, statistics)
            for route in module.ROUTES
        ),
        *(credentials.credentials, _version, _me, _jobs),
    ],
    envelope,
    STATUSES,
    shortcuts=[shortcut(tables.TABLES.item, tables.load_table)],
)
