"""An entity's timeline, and what differs between two moments."""

from typing import Any

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.cards import last_names_of
from lakemark.catalog.assets.entity_details import header_of
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.history import timeline
from lakemark.catalog.history.diff import changes_between
from lakemark.catalog.history.shown_descriptions import fill_in
from lakemark.formats.differences import Difference, put_in_words, urns_in
from lakemark.model.writes import parse_time
from lakemark.web.pages import page, read

_STEPS = 30


def _reword(snapshot: Snapshot, found: list[Difference]) -> dict[str, str]:
    """For a page, which names a column with its table. Gives the names of the URNs that are left in the texts."""
    put_in_words(found, last_names_of(snapshot, urns_in(found)), plainly=True)
    return names_mentioned(snapshot, (text for one in found for text in (one.text, one.before, one.after)))


@get("/ui/history")
async def history(request: Call) -> Reply:
    urn, cursor = request.text("urn"), request.number("cursor", 0, 0, 2**62) or None

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn) if urn else None
        found = timeline.timeline(snapshot, urn, _STEPS, cursor)
        for step in (step for step in found.steps if step.change == "changed"):
            just_before = Moment(parse_time(step.time, "the step's time") - 1, is_time=True)
            fill_in(snapshot, step.urn, step.differences, just_before, Moment(step.revision))
        names = _reword(snapshot, [one for step in found.steps for one in step.differences])
        names |= last_names_of(snapshot, {step.urn for step in found.steps})
        return {"subject": subject, "timeline": found, "names": names}

    return await page(request, "history", is_first=cursor is None, **await read(request, work))


@get("/ui/diff")
async def diff(request: Call) -> Reply:
    urn, cursor = request.text("urn"), request.number("cursor", 0, 0, 2**62) or None
    start, end = Moment.parse(request.required("from"), "from"), Moment.parse(request.text("to"), "to")

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn) if urn else None
        found = changes_between(snapshot, start or Moment(0), end, urn, _STEPS, cursor)
        for changed in (one for one in found.entities if one.change == "changed"):
            fill_in(snapshot, changed.urn, changed.differences, Moment(found.start), Moment(found.end))
        names = _reword(snapshot, [one for entity in found.entities for one in entity.differences])
        return {"subject": subject, "diff": found, "names": names}

    return await page(request, "diff", **await read(request, work))


ROUTES = [history, diff]
