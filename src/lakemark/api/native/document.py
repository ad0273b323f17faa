"""The OpenAPI document, made on first use."""

import re
from collections.abc import Sequence
from functools import cache

import msgspec
from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig

from lakemark import __version__
from lakemark.api.call import Call, Reply, reply
from lakemark.model.codec import Json


def document_route(routes: Sequence[HTTPRouteHandler]) -> HTTPRouteHandler:
    """A route that parses its own body names its shape as `body=`, and `body_type=` if it is not JSON."""

    @cache
    def document() -> Json:
        config = OpenAPIConfig(
            "Lakemark",
            __version__,
            use_handler_docstrings=True,
            operation_id_creator=lambda handler, *_: handler.handler_name,
        )
        app = Litestar(routes, request_class=Call, openapi_config=config, logging_config=None)
        made: Json = app.openapi_schema.to_schema()
        for route in routes:
            if shape := route.opt.get("body"):
                (schema,), parts = msgspec.json.schema_components([shape], ref_template="#/components/schemas/{name}")
                made["components"]["schemas"].update(parts)
                (path,), (method,) = route.paths, route.http_methods
                body = {
                    "required": True,
                    "content": {route.opt.get("body_type", "application/json"): {"schema": schema}},
                }
                made["paths"][re.sub(r":\w+}", "}", path)][method.lower()]["requestBody"] = body
        return made

    @get("/v1/openapi.json")
    async def openapi() -> Reply:
        return reply(document())

    return openapi
