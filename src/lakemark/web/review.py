"""What a person has to settle: suggested tags, suspected renames, and tables that may exist twice."""

from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.abilities import having
from lakemark.catalog.assets import merges, renames
from lakemark.catalog.assets.duplicates import possible_duplicates
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.personal_data.finding import MAY_TAG
from lakemark.catalog.governance.personal_data.review import Choice, decide, open_suggestions
from lakemark.catalog.governance.personal_data.settings import configure
from lakemark.catalog.ingestion.crawl.databases import find_database
from lakemark.model import codec, urns
from lakemark.model.access import Right
from lakemark.model.errors import Invalid
from lakemark.web.forms import Form
from lakemark.web.pages import page, read, see, write

_PAGE, _SUGGESTIONS = 50, 200


@get(["/ui/review", "/ui/duplicates"])
async def review(request: Call) -> Reply:
    cursors = {name: request.text(name) for name in ("cursor", "renames_cursor", "tags_cursor")}
    under = request.text("under")

    def work(snapshot: Snapshot) -> dict[str, Any]:
        root = snapshot.whole(snapshot.named(under)) if under else snapshot.node(urns.DEFAULT_METALAKE)
        found = possible_duplicates(snapshot, _PAGE, cursors["cursor"])
        paired = snapshot.by_urns({one.urn for pair in found.duplicates for one in (pair.keep, pair.other)})
        return {
            "under": root if under else None,
            "classifiable": root if root and snapshot.authorizer.rights(root) & MAY_TAG else None,
            "suggested": open_suggestions(snapshot, under, _SUGGESTIONS, cursors["tags_cursor"]),
            "found": found,
            "writable": having(snapshot, paired.values(), Right.WRITE),
            "suspected": renames.suspected_renames(snapshot, _PAGE, cursors["renames_cursor"]),
        }

    return await page(request, "review", **cursors, **await read(request, work))


@post("/ui/suggestions")
async def decide_suggestions(request: Call) -> Reply:
    form = await Form.of(request)
    if not (chosen := [codec.parse(one.encode(), Choice, "a ticked row") for one in form.all("choice")]):
        raise Invalid("tick the suggestions that you mean")
    accept, reject = ([], chosen) if form.flag("reject") else (chosen, [])
    await write(request, lambda transaction: decide(transaction, accept, reject))
    return see(form.back("/ui/review"))


@post("/ui/classify")
async def classify(request: Call) -> Reply:
    job = await request.catalog.crawls.classify(request.caller, (await Form.of(request)).required("urn"))
    return see(f"/ui/jobs/{job.id}")


@post("/ui/classify/settings")
async def configure_source(request: Call) -> Reply:
    form = await Form.of(request)
    urn, given = form.required("urn"), {name: form.flag(name) for name in ("on_crawl", "sample")}
    await write(request, lambda transaction: configure(transaction, find_database(transaction, urn), **given))
    return await page(request, "notice", message="Saved.")


@post("/ui/merge")
async def merge(request: Call) -> Reply:
    form = await Form.of(request)
    is_dry = form.flag("dry_run")
    merged = await merges.merge(request.catalog, request.caller, form.required("keep"), form.required("other"), is_dry)
    return await page(request, "merge", merged=merged, is_dry=is_dry)


@post("/ui/renames")
async def decide_rename(request: Call) -> Reply:
    form = await Form.of(request)
    await write(request, lambda transaction: renames.decide(transaction, form.required("urn"), form.flag("renamed")))
    return see(form.back("/ui/review"))


ROUTES = [review, decide_suggestions, classify, configure_source, merge, decide_rename]
