"""The change stream over HTTP: DataHub's Events API, which its Actions framework polls."""

import asyncio
import re
import time
from typing import NamedTuple

from litestar import get

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.history.changelog import Changes
from lakemark.formats.change_stream import messages_of
from lakemark.formats.stream_schemas import CHANGE_TOPICS, avro_json
from lakemark.model import limits
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import now_millis
from lakemark.model.registry import Registry

_DAY_MILLIS = 86_400_000
# Even a poll that will not wait looks this long through changes that give its topic nothing, this many at a time.
_SCAN_SECONDS = 2
_SCAN_CHANGES = 1000


class _Offset(NamedTuple):
    """One change can give more events than fit in a page."""

    revision: int
    # How many events of the next revision have been given.
    given: int = 0


@get("/openapi/v1/events/poll")
async def poll(request: Call) -> Reply:
    topic = request.required("topic")
    if topic not in CHANGE_TOPICS:
        raise Invalid(f'topic must be one of {", ".join(CHANGE_TOPICS)}, not "{clip(topic)}"')
    limit = request.number("limit", 100, 1, limits.PAGE_SIZE)
    wait = min(request.number("pollTimeoutSeconds", 10), limits.POLL_SECONDS)
    offset = await _start(request)
    started, size = time.monotonic(), limit
    values: list[str] = []
    while not values and (spent := time.monotonic() - started) < max(wait, _SCAN_SECONDS):
        page = await request.catalog.changelog.after(request.caller, offset.revision, size, max(wait - spent, 0))
        if page.until == offset.revision:
            break
        values, offset = await asyncio.to_thread(_cut, request.catalog.registry, topic, page, offset, limit)
        size = max(limit, _SCAN_CHANGES)
    events = [{"contentType": "application/json", "value": value} for value in values]
    return reply({"offsetId": f"{offset.revision}-{offset.given}", "count": len(events), "events": events})


async def _start(call: Call) -> _Offset:
    days = call.number("lookbackWindowDays", 0)
    if text := call.text("offsetId"):
        if not (parts := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,9}))?", text)):
            raise Invalid(f'offsetId must be a revision or come from an earlier poll, and "{clip(text)}" does not')
        return _Offset(int(parts[1]), int(parts[2] or 0))
    if days:
        return _Offset(await call.catalog.changelog.revision_at(call.caller, now_millis() - days * _DAY_MILLIS))
    return _Offset(await call.catalog.changelog.head(call.caller))


def _cut(registry: Registry, topic: str, page: Changes, start: _Offset, limit: int) -> tuple[list[str], _Offset]:
    values: list[str] = []
    for transition in page.transitions:
        before = transition.change.revision - 1
        messages = messages_of(registry, transition, topic)
        first = start.given if before == start.revision else 0
        end = first + limit - len(values)
        values += (avro_json(topic, message.record) for message in messages[first:end])
        if end < len(messages):
            return values, _Offset(before, end)
    return values, _Offset(page.until)


ROUTES = [poll]
