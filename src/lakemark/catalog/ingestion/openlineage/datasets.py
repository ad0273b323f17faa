"""What events say about a dataset. They are one source, whose word counts where no other has spoken."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import CRAWL_RECORD, DEPTHS
from lakemark.catalog.core.statements import Source
from lakemark.catalog.ingestion.openlineage.clocks import Clock, digest, is_stamp_of, stamp
from lakemark.formats.openlineage import Column, Dataset
from lakemark.model.codec import Json
from lakemark.model.column_types import common_name, type_class
from lakemark.model.columns import SCHEMA, blank_schema, column_name
from lakemark.model.locations import Location

PROPERTIES = "datasetProperties"


def names_of(location: Location) -> Json:
    """A stand-in has no schema above it, so its name says which one it is in, until a crawl can."""
    return {"name": location.path[-1] if location.platform in DEPTHS else location.name, "qualifiedName": location.name}


def is_described(edit: Editor, events: Source, urn: str) -> bool:
    """Whether a crawl or a connector has seen it."""
    return bool(edit.current(urn, CRAWL_RECORD)) or any(events.is_outranked(urn, one) for one in (PROPERTIES, SCHEMA))


def column_speller(schema: Json) -> Callable[[str], str]:
    """Gives the field path that a name means in a schema. Case counts only where it tells two apart."""
    exact = {column_name(field["fieldPath"]): field["fieldPath"] for field in schema.get("fields", ())}
    counts = Counter(name.lower() for name in exact)
    folded = {name.lower(): path for name, path in exact.items() if counts[name.lower()] == 1}
    return lambda name: str(exact.get(name) or folded.get(name.lower(), name))


def describe(edit: Editor, events: Source, urn: str, time: datetime, dataset: Dataset, is_written: bool) -> None:
    clock, unrecorded = Clock(edit, urn), events.unrecorded(urn, PROPERTIES).get("description")
    is_ours = unrecorded and is_stamp_of(clock["description"], unrecorded)
    if dataset.description and clock.advance("description", stamp(time, dataset.description)):
        value = {**events.said(urn, PROPERTIES), "description": dataset.description}
        events.say(urn, PROPERTIES, value, {"description": unrecorded} if is_ours else None)
    if dataset.columns:
        _set_schema(edit, events, urn, clock, stamp(time, dataset.columns), dataset.columns, is_written)


def _set_schema(
    edit: Editor, events: Source, urn: str, clock: Clock, at: str, columns: Sequence[Column], is_written: bool
) -> None:
    """A reader may list only the columns that it used, so only a writer's schema drops any."""
    # A schema that events wrote before sources were recorded has its own digest, until somebody else changes it.
    unrecorded = events.unrecorded(urn, SCHEMA)
    if at < clock["written"] or (unrecorded and unrecorded["hash"] != _hash(unrecorded["fields"])):
        return
    if is_written:
        clock.advance("written", at)
    is_newest = clock.advance("schema", at)
    old = events.said(urn, SCHEMA) or unrecorded
    spell = column_speller(old)
    stored = {field["fieldPath"]: field for field in old.get("fields", ())}
    fields = {} if is_written and is_newest else dict(stored)
    own = {column.path for column in columns}
    for column in columns:
        path = column.path if spell(column.path) in own else spell(column.path)
        if is_newest or path not in stored:
            fields[path] = _field(path, column, stored.get(path, {}))
    platform = edit.registry.entity_of(urn).key_of(urn)["platform"]
    listed = list(fields.values())
    events.say(urn, SCHEMA, {**blank_schema(urn, platform), **old, "fields": listed, "hash": _hash(listed)}, unrecorded)


def _field(path: str, column: Column, old: Json) -> Json:
    native = column.type or old.get("nativeDataType", "")
    described = {"description": column.description} if column.description else {}
    found = {"fieldPath": path, "nativeDataType": native, "type": type_class(common_name(native))}
    return {"nullable": True, **old, **found, **described}


def _hash(fields: list[Json]) -> str:
    return digest([(field["fieldPath"], field["nativeDataType"]) for field in fields])
