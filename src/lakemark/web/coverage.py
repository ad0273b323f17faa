"""The coverage page. Each figure is a link to the search that has those tables."""

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.governance.coverage.survey import CoverageRow, coverage_of
from lakemark.model import limits
from lakemark.model.coverage import ALL, COVERAGE, MEASURES, NO_DOMAIN, NO_SYSTEM
from lakemark.web.pages import Paging, page, read
from lakemark.web.text import link

_ROWS = 50


def _list_link(row: CoverageRow, state: str, group: str | None) -> str:
    """`group` is "systems" or "domains", and None for the total."""
    parameter, rest = ("under", NO_SYSTEM) if group == "systems" else ("domain", NO_DOMAIN)
    states = [state] if row.urn or group is None else [rest] if state == ALL else [state, rest]
    return link("/ui/search", q=" ".join(f"{COVERAGE}:{one}" for one in states), **{parameter: row.urn}, sort="name")


def _percent(part: int, whole: int) -> int:
    """It is 0 only for none, and 100 only for all."""
    return min(max(round(100 * part / whole), part > 0), 100 - (part < whole))


@get("/ui/coverage")
async def coverage(request: Call) -> Reply:
    pagings = {name: Paging.of(request, _ROWS, f"{name}_page") for name in ("systems", "domains")}
    helpers = {"list_link": _list_link, "percent": _percent, "measures": MEASURES, "limits": limits}
    return await page(request, "coverage", found=await read(request, coverage_of), pagings=pagings, **helpers)


ROUTES = [coverage]
