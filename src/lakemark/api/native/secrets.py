"""Who has seen secrets, and changing the key that seals them."""

from typing import Annotated

from litestar import get, post
from litestar.params import QueryParameter

from lakemark.api.call import Call
from lakemark.api.native.shapes import RevealPage, RevealView, problems
from lakemark.catalog.secrets.vault import Rotation
from lakemark.model import limits
from lakemark.model.records import iso_time


@get("/v1/secrets/reveals", responses=problems())
async def reveals(
    request: Call,
    after: Annotated[int, QueryParameter(ge=0, le=2**62, description="The last id already seen.")] = 0,
    limit: Annotated[int, QueryParameter(ge=1, le=limits.PAGE_SIZE)] = 100,
) -> RevealPage:
    """The audit trail: a record for each reply that held a secret, oldest first."""
    found = await request.catalog.secrets.reveals(request.caller, after, limit)
    return RevealPage(
        [RevealView(one.id, iso_time(one.time), one.actor, one.urn, one.names, one.token) for one in found]
    )


@post("/v1/secrets/rotate", status_code=200, responses=problems())
async def rotate_key(request: Call) -> Rotation:
    """Seal every secret with a new key."""
    return await request.catalog.secrets.rotate(request.caller)


ROUTES = [reveals, rotate_key]
