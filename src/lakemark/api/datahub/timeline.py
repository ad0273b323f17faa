"""An entity's history as change events, each step with a computed semantic version."""

from litestar import get
from msgspec import Raw

from lakemark.api.call import Call, Reply, reply
from lakemark.formats.change_events import ASPECTS_BY_CATEGORY, IMPACTS, Impact, events_of
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip


@get("/openapi/v2/timeline/v1/{urn:str}")
async def timeline(request: Call) -> Reply:
    categories = _categories(request)
    start, end = (request.number(name, 0, -1, 2**63 - 1) for name in ("startTime", "endTime"))
    aspects = {aspect for category in categories for aspect in ASPECTS_BY_CATEGORY[category]}
    steps: list[Json] = []
    version = None
    for transition in await request.catalog.changelog.of_entity(request.caller, request.segment("urn"), aspects):
        change = transition.change
        events = [event for event in events_of(transition) if event.category in categories]
        if not events:
            continue
        impact = max((event.sem_ver_change for event in events), key=IMPACTS.index)
        version = (0, 0, 0) if version is None else _bumped(version, impact)
        if start <= change.time and (end <= 0 or change.time <= end):
            steps.append(
                {
                    "timestamp": change.time,
                    "actor": change.actor,
                    "semVer": "{}.{}.{}-computed".format(*version),
                    "semVerChange": impact,
                    "changeEvents": events,
                }
            )
            if request.flag("raw"):
                values = {"before": transition.before, "after": change.value}
                steps[-1]["rawDiff"] = {name: value and Raw(value) for name, value in values.items()}
    return reply(steps)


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
