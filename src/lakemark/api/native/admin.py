"""The search index's state, and rebuilding it."""

from litestar import get, post

from lakemark.api.call import Call
from lakemark.api.native.shapes import Rebuilt, problems
from lakemark.catalog.search.index_state import Lag


@get("/v1/index", responses=problems())
async def index_lag(request: Call) -> Lag:
    """How far the search index is behind the log."""
    return await request.catalog.index.lag()


@post("/v1/reindex", status_code=200, responses=problems())
async def reindex(request: Call) -> Rebuilt:
    """Rebuild the search index beside the one in use. The reply comes once the new one has taken over."""
    return Rebuilt(await request.catalog.index.rebuild(request.caller))


ROUTES = [index_lag, reindex]
