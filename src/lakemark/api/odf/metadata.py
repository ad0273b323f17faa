"""The resource `metadata`, which only reads."""

from litestar import get, route

from lakemark import __version__
from lakemark.api.call import Call, Reply, reply
from lakemark.api.odf import query, searching
from lakemark.api.odf.containment import REFERENCE_TYPES, referenced
from lakemark.api.odf.objects import Objects
from lakemark.api.odf.references import REPOSITORY, in_path
from lakemark.api.odf.routing import BASE, reading
from lakemark.model.codec import Json

_METADATA = BASE + "/metadata"


@get(_METADATA)
async def store_properties() -> Reply:
    return reply(
        {
            "STORE_PROPERTY_ID": REPOSITORY,
            # The Java client picks its query dialect by this, and knows only "default" and "atlas".
            "STORE_PROPERTY_TYPE": "default",
            "STORE_PROPERTY_DESCRIPTION": f"Lakemark {__version__}",
        }
    )


@get(_METADATA + "/connectiontest")
async def connection_test(request: Call) -> Reply:
    await reading(request, lambda objects: objects.snapshot.metalakes())
    return Reply()


@get(_METADATA + "/referencetypes")
async def reference_types() -> Reply:
    return reply(list(REFERENCE_TYPES))


@get(_METADATA + "/asset/{rest:path}")
async def asset(request: Call) -> Reply:
    """An object, or one of its reference lists. In this protocol an unknown object is empty, not a 404."""
    reference, reference_type = in_path(request, "asset")

    def work(objects: Objects) -> Json | list[Json]:
        if (found := objects.find(reference.id)) is None:
            return [] if reference_type else {}
        if reference_type:
            return [one.attributes for one in objects.with_columns(referenced(objects, found, reference_type))]
        return objects.with_columns([found])[0].attributes

    return reply(await reading(request, work))


@get(_METADATA + "/search")
async def search(request: Call) -> Reply:
    parsed = query.parse(request.required("query"))
    return reply(await searching.search(request, parsed, request.text("resulttype") == "references"))


@route([_METADATA + "/sampledata", _METADATA + "/resetalldata"], http_method=["GET", "POST"])
async def read_only() -> Reply:
    refusal = "this API shares the whole catalog, so annotations are the only thing that it can write"
    return reply({"error": refusal}, 405, {"Allow": ""})


ROUTES = [store_properties, connection_test, reference_types, asset, search, read_only]
