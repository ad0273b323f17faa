"""What events may say about a dataset: all of it if nobody else has, and never over a crawl or a connector."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.ingestion.crawl.identity import RECORD
from lakemark.catalog.ingestion.openlineage.clocks import Clock, digest, stamp
from lakemark.formats.openlineage import Column, Dataset
from lakemark.model.codec import Json
from lakemark.model.column_types import common_name, type_class
from lakemark.model.columns import SCHEMA, blank_schema, column_name

PROPERTIES = "datasetProperties"


def has_other_source(edit: Editor, urn: str) -> bool:
    """A schema that events wrote carries its own digest, which no longer fits once somebody else changes it."""
    schema = edit.current(urn, SCHEMA)
    return bool(edit.current(urn, RECORD) or (schema and schema["hash"] != _hash(schema["fields"])))


def column_speller(edit: Editor, urn: str) -> Callable[[str], str]:
    """Gives the field path that a name means in a dataset's schema. Case counts only where it tells two apart."""
    exact = {column_name(f["fieldPath"]): f["fieldPath"] for f in edit.current(urn, SCHEMA).get("fields", ())}
    counts = Counter(name.lower() for name in exact)
    folded = {name.lower(): path for name, path in exact.items() if counts[name.lower()] == 1}
    return lambda name: str(exact.get(name) or folded.get(name.lower(), name))


def describe(edit: Editor, urn: str, time: datetime, dataset: Dataset, is_written: bool) -> None:
    clock, old = Clock(edit, urn), edit.current(urn, PROPERTIES).get("description")
    is_ours = not old or clock["description"].endswith(digest(old))
    if dataset.description and is_ours and clock.advance("description", stamp(time, dataset.description)):
        edit.update(urn, PROPERTIES, description=dataset.description)
    if dataset.columns and not has_other_source(edit, urn):
        _set_schema(edit, urn, clock, stamp(time, dataset.columns), dataset.columns, is_written)


def _set_schema(edit: Editor, urn: str, clock: Clock, at: str, columns: list[Column], is_written: bool) -> None:
    """A reader may list only the columns that it used, so only a writer's schema drops any."""
    if at < clock["written"]:
        return
    if is_written:
        clock.advance("written", at)
    is_newest = clock.advance("schema", at)
    old, spell = edit.current(urn, SCHEMA), column_speller(edit, urn)
    stored = {field["fieldPath"]: field for field in old.get("fields", ())}
    fields = {} if is_written and is_newest else dict(stored)
    own = {column.path for column in columns}
    for column in columns:
        path = column.path if spell(column.path) in own else spell(column.path)
        if is_newest or path not in stored:
            fields[path] = _field(path, column, stored.get(path, {}))
    platform = edit.registry.entity_of(urn).key_of(urn)["platform"]
    listed = list(fields.values())
    edit.update(urn, SCHEMA, **{**blank_schema(urn, platform), **old, "fields": listed, "hash": _hash(listed)})


def _field(path: str, column: Column, old: Json) -> Json:
    native = column.type or old.get("nativeDataType", "")
    described = {"description": column.description} if column.description else {}
    found = {"fieldPath": path, "nativeDataType": native, "type": type_class(common_name(native))}
    return {"nullable": True, **old, **found, **described}


def _hash(fields: list[Json]) -> str:
    return digest([(field["fieldPath"], field["nativeDataType"]) for field in fields])
