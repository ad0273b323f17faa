"""An entity's history as change events, each step with a computed semantic version."""

from litestar import get
from msgspec import Raw

from lakemark.api.call import Call, Reply, reply
from lakemark.formats.change_events import ASPECTS_BY_CATEGORY, IMPACTS, Impact, events_of
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.records import Transition


@get("/openapi/v2/timeline/v1/{urn:str}")
async def timeline(request: Call) -> Reply:
    categories = _categories(request)
    start, end = (request.number(name, 0, -1, 2**63 - 1) for name in ("startTime", "endTime"))
    aspects = {aspect for category in categories for aspect in ASPECTS_BY_CATEGORY[category]}
    steps = _Steps(categories, start, request.flag("raw"))
    until = end if end > 0 else 2**63
    await request.catalog.changelog.replay(request.caller, request.segment("urn"), aspects, until, steps.add)
    return reply(steps.encoded)


class _Steps:
    """A step's version depends on every step before it, shown or not."""

    def __init__(self, categories: set[str], start: int, is_raw: bool) -> None:
        self._categories, self._start, self._is_raw = categories, start, is_raw
        self._version: tuple[int, int, int] | None = None
        self._bytes = 0
        self.encoded: list[Raw] = []

    def add(self, transition: Transition) -> None:
        change = transition.change
        events = [event for event in events_of(transition) if event.category in self._categories]
        if not events:
            return
        impact = max((event.sem_ver_change for event in events), key=IMPACTS.index)
        self._version = (0, 0, 0) if self._version is None else _bumped(self._version, impact)
        if change.time < self._start:
            return
        step: Json = {
            "timestamp": change.time,
            "actor": change.actor,
            "semVer": "{}.{}.{}-computed".format(*self._version),
            "semVerChange": impact,
            "changeEvents": events,
        }
        if self._is_raw:
            values = {"before": transition.before, "after": change.value}
            step["rawDiff"] = {name: value and Raw(value) for name, value in values.items()}
        self.encoded.append(Raw(codec.encode(step)))
        self._bytes += len(self.encoded[-1])
        if self._bytes > limits.REPLY_BYTES:
            raise TooLarge(
                f"the timeline is more than {limits.REPLY_BYTES:,} bytes by the time {change.time};"
                " ask for part of it with startTime and endTime, or leave out raw"
            )


def _categories(call: Call) -> set[str]:
    names = {"OWNERSHIP" if name.upper() == "OWNER" else name.upper() for name in call.texts("categories")}
    for name in names - ASPECTS_BY_CATEGORY.keys():
        raise Invalid(f'the category "{clip(name)}" is not one of {", ".join(ASPECTS_BY_CATEGORY)}')
    return names or set(ASPECTS_BY_CATEGORY)


def _bumped(version: tuple[int, int, int], impact: Impact) -> tuple[int, int, int]:
    major, minor, patch = version
    if impact == "MAJOR":
        return major + 1, 0, 0
    return (major, minor + 1, 0) if impact == "MINOR" else (major, minor, patch + 1)
