"""A change as DataHub's consumers expect it: one MetadataChangeLog, and a PlatformEvent for each thing it means."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct

from lakemark.formats.change_events import ChangeEvent, events_of
from lakemark.formats.change_views import type_of
from lakemark.formats.stream_schemas import PLATFORM, TIMESERIES, VERSIONED
from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.records import Change, Transition
from lakemark.model.registry import Registry
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.model.writes import NO_RUN

REVISION_HEADER = "lakemark-revision"
OMITTED_HEADER = "lakemark-omitted"
_EVENT_NAME = "entityChangeEvent"
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_DEPRECATIONS = ("deprecation", "datasetDeprecation")


class Message(Struct, gc=False):
    topic: str
    key: str
    record: Json


def messages_of(registry: Registry, transition: Transition, topic: str) -> list[Message]:
    """What a change adds to one of the CHANGE_TOPICS. The same change always gives the same list."""
    change = transition.change
    if change.is_purged:
        return []
    if topic == PLATFORM:
        return [_platform_event(change, event) for event in _events(registry, transition)]
    aspect = registry.aspects.get(change.aspect)
    # DataHub's consumers take each record of these topics for an aspect that they can read back.
    if change.aspect == TAG_PROPAGATION or topic != (TIMESERIES if aspect and aspect.timeseries else VERSIONED):
        return []
    sent = codec.decode(change.system) if change.system else {}
    system = {"lastObserved": change.time, "runId": NO_RUN, "lastRunId": NO_RUN, **sent}
    record = {
        "entityType": urns.kind_of(change.urn),
        "entityUrn": change.urn,
        "changeType": type_of(change),
        "aspectName": change.aspect,
        "aspect": _payload(change.value),
        "systemMetadata": {
            **system,
            "version": str(change.version) if change.version else None,
            "schemaVersion": aspect.schema_version if aspect else None,
            "aspectModified": _stamp(change),
        },
        "headers": {REVISION_HEADER: str(change.revision)},
        "previousAspectValue": _payload(transition.before),
        "created": _stamp(change),
    }
    return [Message(topic, change.urn, record)]


def shrinking(message: Message) -> Iterator[Json]:
    """A message's record, then ever smaller forms of it, for a broker that cannot take the whole."""
    yield (record := message.record)
    if message.topic == PLATFORM:
        event = codec.decode(record["payload"]["value"])
        yield {**record, "payload": _payload(codec.encode({**event, "parameters": {OMITTED_HEADER: "parameters"}}))}
        return
    omitted = []
    for field in ("previousAspectValue", "aspect", "systemMetadata"):
        if record[field] is not None:
            omitted.append(field)
            record = {**record, field: None, "headers": {**record["headers"], OMITTED_HEADER: ",".join(omitted)}}
            yield record


def _events(registry: Registry, transition: Transition) -> list[ChangeEvent]:
    change = transition.change
    entity = registry.entities.get(urns.kind_of(change.urn))
    is_key = entity is not None and change.aspect == entity.key.name
    if transition.successor:
        return [ChangeEvent(change.urn, "LIFECYCLE", "MERGE", "NONE", "", transition.successor)] if is_key else []
    if is_key:
        return [_lifecycle(change, "HARD_DELETE" if change.value is None else "CREATE")]
    # A hard delete also drops the status, and that reinstates nothing.
    if change.aspect == "status" and change.value is not None:
        removed = _turned(transition, "removed")
        return [] if removed is None else [_lifecycle(change, "SOFT_DELETE" if removed else "REINSTATE")]
    if change.aspect in _DEPRECATIONS and (deprecated := _turned(transition, "deprecated")) is not None:
        status = {"status": "DEPRECATED" if deprecated else "ACTIVE"}
        return [ChangeEvent(change.urn, "DEPRECATION", "MODIFY", "NONE", "", "DEPRECATED", status)]
    return events_of(transition)


def _lifecycle(change: Change, operation: str) -> ChangeEvent:
    return ChangeEvent(change.urn, "LIFECYCLE", operation, "NONE", "")


def _turned(transition: Transition, flag: str) -> bool | None:
    """A flag's new value, if it has changed."""
    was, now = (bool(codec.decode(body or b"{}").get(flag)) for body in (transition.before, transition.change.value))
    return None if was == now else now


def _platform_event(change: Change, event: ChangeEvent) -> Message:
    fields = {
        "entityType": urns.kind_of(event.entity_urn),
        "entityUrn": event.entity_urn,
        # The timeline and the stream differ in this one name.
        "category": "OWNER" if event.category == "OWNERSHIP" else event.category,
        "operation": event.operation,
        "modifier": event.modifier,
        "parameters": event.parameters,
        "auditStamp": _stamp(change),
        "version": 0,
    }
    payload = _payload(codec.encode({name: value for name, value in fields.items() if value is not None}))
    record = {"header": {"timestampMillis": change.time}, "name": _EVENT_NAME, "payload": payload}
    return Message(PLATFORM, f"{_EVENT_NAME}-{event.entity_urn}", record)


def _stamp(change: Change) -> Json:
    return {"time": change.time, "actor": change.actor}


def _payload(body: bytes | None) -> Json | None:
    if body is None:
        return None
    if not body.isascii():
        # Avro's JSON holds bytes as Latin-1, and DataHub's Python client reads them as UTF-8. Escapes suit both.
        body = _BEYOND_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], body.decode()).encode()
    return {"value": body, "contentType": "application/json"}
