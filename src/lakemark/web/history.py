"""An entity's timeline, and what differs between two moments."""

from typing import Any

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history import timeline
from lakemark.catalog.history.diff import changes_between
from lakemark.web.pages import page, read

_STEPS = 30


@get("/ui/history")
async def history(request: Call) -> Reply:
    urn, cursor = request.text("urn"), request.number("cursor", 0, 0, 2**62) or None

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn) if urn else None
        found = timeline.timeline(snapshot, urn, _STEPS, cursor)
        names = names_mentioned(snapshot, (one.text for step in found.steps for one in step.differences))
        return {"subject": subject, "timeline": found, "names": names}

    return await page(request, "history", is_first=cursor is None, **await read(request, work))


@get("/ui/diff")
async def diff(request: Call) -> Reply:
    urn, cursor = request.text("urn"), request.number("cursor", 0, 0, 2**62) or None
    start, end = Moment.parse(request.required("from"), "from"), Moment.parse(request.text("to"), "to")

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn) if urn else None
        found = changes_between(snapshot, start or Moment(0), end, urn, _STEPS, cursor)
        names = names_mentioned(snapshot, (one.text for entity in found.entities for one in entity.differences))
        return {"subject": subject, "diff": found, "names": names}

    return await page(request, "diff", **await read(request, work))


ROUTES = [history, diff]
