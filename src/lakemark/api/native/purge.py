"""Taking values out of history."""

from typing import Annotated

from litestar import post
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.shapes import problems
from lakemark.catalog.history.purge import Purged
from lakemark.model.errors import Invalid
from lakemark.model.writes import parse_time


class PurgeRequest(Struct, forbid_unknown_fields=True):
    urn: Annotated[Text | None, Meta(description="An entity to delete, and whose values to blank.")] = None
    keep_current: Annotated[bool, Meta(description="With `urn`: keep the entity, and blank only its past.")] = False
    before: Annotated[str | None, Meta(description="An ISO 8601 time: blank what was replaced before it.")] = None
    expire: Annotated[
        list[Text],
        Meta(description="With `before`: remove older `runs`, `profiles`, `usage`, `checks`, `operations`, or `all`."),
    ] = []
    keep_history: Annotated[bool, Meta(description="With `expire`: blank no other values.")] = False


@post("/v1/purge", status_code=200, responses=problems(404), body=PurgeRequest)
async def purge(request: Call) -> Purged:
    """Blank the values of one entity, or of all history before a time. It cannot be undone."""
    match await request.parse(PurgeRequest):
        case PurgeRequest(str(urn), keep_current, None, [], False):
            return await request.catalog.purges.entity(request.caller, urn, keep_current)
        case PurgeRequest(None, False, str(before), expire, keep_history):
            time = parse_time(before, "before")
            return await request.catalog.purges.before(request.caller, time, expire, keep_history)
    raise Invalid("give either urn, with or without keep_current, or before, with or without expire")


ROUTES = [purge]
