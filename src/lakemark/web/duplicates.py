"""What a person has to settle: tables that may exist twice, and suspected renames."""

from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets import merges, renames
from lakemark.catalog.assets.duplicates import possible_duplicates
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.web.forms import Form
from lakemark.web.pages import page, read, see, write

_PAGE = 50


@get("/ui/duplicates")
async def duplicates(request: Call) -> Reply:
    cursors = {name: request.text(name) for name in ("cursor", "renames_cursor")}

    def work(snapshot: Snapshot) -> dict[str, Any]:
        return {
            "found": possible_duplicates(snapshot, _PAGE, cursors["cursor"]),
            "suspected": renames.suspected_renames(snapshot, _PAGE, cursors["renames_cursor"]),
        }

    return await page(request, "duplicates", **cursors, **await read(request, work))


@post("/ui/merge")
async def merge(request: Call) -> Reply:
    form = await Form.of(request)
    is_dry = form.flag("dry_run")
    merged = await merges.merge(request.catalog, request.caller, form.required("keep"), form.required("other"), is_dry)
    return await page(request, "merge", merged=merged, is_dry=is_dry)


@post("/ui/renames")
async def decide(request: Call) -> Reply:
    form = await Form.of(request)
    await write(request, lambda transaction: renames.decide(transaction, form.required("urn"), form.flag("renamed")))
    return see(form.back("/ui/duplicates"))


ROUTES = [duplicates, merge, decide]
