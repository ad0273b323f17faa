"""An entity's timeline, newest step first."""

from typing import Any

from lakemark.api.datahub.graphql.context import Context
from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.timeline import Step, read_steps
from lakemark.formats.change_events import ASPECTS_BY_CATEGORY, ChangeEvent
from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import TooLarge


def _event(event: ChangeEvent, step: Step) -> Json:
    parameters = (event.parameters or {}).items()
    return {
        "urn": event.entity_urn,
        "category": event.category,
        "operation": event.operation,
        "modifier": event.modifier,
        "description": event.description,
        "auditStamp": {"time": step.time, "actor": step.actor},
        "parameters": [
            {"key": key, "value": value if isinstance(value, str) else codec.encode(value).decode()}
            for key, value in parameters
        ],
    }


def _transaction(step: Step) -> Json:
    operations = {event.operation for event in step.events}
    return {
        "timestampMillis": step.time,
        "actor": step.actor,
        "lastSemanticVersion": step.version,
        "versionStamp": ";".join(f"{one.change.aspect}:{one.change.version}" for one in step.transitions),
        "changeType": operations.pop() if len(operations) == 1 else "MODIFY",
        "changes": [_event(event, step) for event in step.events],
    }


async def _timeline(context: Context, _: Any, input: Json) -> Json:
    categories, found, size = set(input.get("changeCategories") or ASPECTS_BY_CATEGORY), list[Json](), 0

    def keep(step: Step) -> None:
        nonlocal size
        found.append(_transaction(step))
        size += len(codec.encode(found[-1]))
        if size > limits.REPLY_BYTES:
            raise TooLarge(f"the timeline is more than {limits.REPLY_BYTES:,} bytes; ask for fewer categories")

    async with context.meter.turn():
        await read_steps(context.catalog, context.caller, input["urn"], categories, keep)
        context.meter.spend(sum(len(one["changes"]) for one in found))
    return {"changeTransactions": found[::-1]}


TIMELINE: Resolvers = {"Query.getTimeline": _timeline}
