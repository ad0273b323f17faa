"""An entity's history as change events, each step with a computed semantic version."""

from collections.abc import Callable
from typing import NamedTuple

from litestar import get
from msgspec import Raw

from lakemark.api.call import Call, Reply, reply
from lakemark.catalog.catalog import Catalog
from lakemark.catalog.lineage.graph import Relationships
from lakemark.formats.change_events import ASPECTS_BY_CATEGORY, IMPACTS, ChangeEvent, Impact, events_of
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.queries import Criterion
from lakemark.model.records import Caller, Transition
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.model.version_sets import VERSION, VERSION_OF, VERSION_SET

_FOREVER = 2**63


class Step(NamedTuple):
    """All that one write changed."""

    time: int
    actor: str
    version: str
    impact: Impact
    events: list[ChangeEvent]
    transitions: list[Transition]


async def read_steps(
    catalog: Catalog, caller: Caller, urn: str, categories: set[str], visit: Callable[[Step], None], end: int = _FOREVER
) -> None:
    """Oldest first, and from the very first, as a step's version depends on every step before it."""
    aspects = {aspect for category in categories for aspect in ASPECTS_BY_CATEGORY.get(category, ())}
    steps = _Steps(categories, visit)
    if aspects:
        await catalog.changelog.replay(caller, urn, aspects, end, steps.add)
    steps.finish()


class _Steps:
    def __init__(self, categories: set[str], visit: Callable[[Step], None]) -> None:
        self._categories, self._visit = categories, visit
        self._version: tuple[int, int, int] | None = None
        self._events: list[ChangeEvent] = []
        self._transitions: list[Transition] = []
        self._aspects: set[str] = set()

    def add(self, transition: Transition) -> None:
        change = transition.change
        events = [event for event in events_of(transition) if event.category in self._categories]
        if not events:
            return
        first = self._transitions[0].change if self._transitions else change
        # Two writes can share a millisecond, which shows when both change one aspect.
        if (first.time, first.actor) != (change.time, change.actor) or change.aspect in self._aspects:
            self.finish()
        self._events += events
        self._transitions.append(transition)
        self._aspects |= {change.aspect} - {TAG_PROPAGATION}

    def finish(self) -> None:
        if not self._events:
            return
        impact = max((event.sem_ver_change for event in self._events), key=IMPACTS.index)
        self._version = (0, 0, 0) if self._version is None else _bumped(self._version, impact)
        first, version = self._transitions[0].change, "{}.{}.{}-computed".format(*self._version)
        self._visit(Step(first.time, first.actor, version, impact, self._events, self._transitions))
        self._events, self._transitions, self._aspects = [], [], set()


@get(["/openapi/v2/timeline/v1/{urn:str}", "/openapi/timeline/v1/{urn:str}"])
async def timeline(request: Call) -> Reply:
    start, end = (request.number(name, 0, -1, _FOREVER - 1) for name in ("startTime", "endTime"))
    is_raw, encoded, size = request.flag("raw"), list[tuple[int, Raw]](), 0

    def keep(step: Step) -> None:
        nonlocal size
        if step.time >= start:
            encoded.append((step.time, Raw(codec.encode(_rendered(step, is_raw)))))
            size += len(encoded[-1][1])
        if size > limits.REPLY_BYTES:
            raise TooLarge(
                f"the timeline is more than {limits.REPLY_BYTES:,} bytes by the time {step.time};"
                " ask for part of it with startTime and endTime, or leave out raw"
            )

    urn, until = request.segment("urn"), end if end > 0 else _FOREVER
    for one in await _versions(request, urn) if request.flag("includeVersionSet") else [urn]:
        await read_steps(request.catalog, request.caller, one, _categories(request), keep, until)
    return reply([step for _, step in sorted(encoded, key=lambda pair: pair[0])])


async def _versions(call: Call, urn: str) -> list[str]:
    """The entity, or all the versions of its set."""
    catalog, found = call.catalog, await call.catalog.entities.many(call.caller, [urn], [VERSION])
    if urn not in found or not (version := found[urn].value(VERSION)):
        return [urn]
    which = Relationships([VERSION_OF], target=((Criterion("urn", (version[VERSION_SET],)),),), include_removed=True)
    return [edge.source for edge in await catalog.graph.edges(call.caller, which, limits.PAGE_SIZE)]


def _rendered(step: Step, is_raw: bool) -> Json:
    shown: Json = {
        "timestamp": step.time,
        "actor": step.actor,
        "semVer": step.version,
        "semVerChange": step.impact,
        "changeEvents": step.events,
    }
    if is_raw:
        first, *others = step.transitions
        shown["rawDiff"] = _raw_diff(first)
        if others:
            shown["otherRawDiffs"] = [{"aspect": one.change.aspect, **_raw_diff(one)} for one in others]
    return shown


def _raw_diff(transition: Transition) -> Json:
    values = {"before": transition.before, "after": transition.change.value}
    return {name: value and Raw(value) for name, value in values.items()}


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
