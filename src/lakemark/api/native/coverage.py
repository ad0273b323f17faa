"""How well the tables are looked after."""

from litestar import get

from lakemark.api.call import Call
from lakemark.api.native.shapes import problems
from lakemark.catalog.governance.coverage.survey import Coverage, coverage_of


@get("/v1/coverage", responses=problems())
async def coverage(request: Call) -> Coverage:
    """How many tables are in each state, by system and by domain. A search for `coverage:STATE` lists them."""
    return await request.catalog.read(request.caller, coverage_of)


ROUTES = [coverage]
