"""Setting structured properties, within what their definitions allow."""

from datetime import datetime

from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import existing, mutation
from lakemark.catalog.core.editor import Editor
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, Invalid, NotFound, clip
from lakemark.model.records import Node

_PROPERTIES, _DEFINITION = "structuredProperties", "propertyDefinition"


def _type_name(urn: str) -> str:
    return urns.short_name(urn).removeprefix("datahub.")


def _check_text(edit: Editor, urn: str, definition: Json, text: str) -> None:
    type_ = _type_name(definition["valueType"])
    if type_ == "urn":
        kinds = [_type_name(one) for one in definition.get("typeQualifier", {}).get("allowedTypes", ())]
        if edit.registry.entity_of(text).name not in kinds and kinds:
            raise Invalid(f"each value of {urn} must be the URN of a {' or '.join(kinds)}")
    elif type_ == "date":
        try:
            datetime.fromisoformat(text)
        except ValueError:
            raise Invalid(f'each value of {urn} must be a date such as 2030-01-31, not "{clip(text)}"') from None


def _values(edit: Editor, node: Node, urn: str, given: list[Json]) -> list[Json]:
    if not (definition := edit.current(urn, _DEFINITION)):
        raise NotFound(f"{clip(urn)} has no definition")
    kinds = [_type_name(one) for one in definition["entityTypes"]]
    if kinds and node.kind not in kinds:
        raise Invalid(f"{urn} is for a {' or '.join(kinds)}, not a {node.kind}")
    is_single = definition.get("cardinality", "SINGLE") == "SINGLE"
    if not given or (is_single and len(given) > 1):
        raise Invalid(f"{urn} takes {'a single value' if is_single else 'at least one value'}")
    is_number = _type_name(definition["valueType"]) == "number"
    member, field = ("double", "numberValue") if is_number else ("string", "stringValue")
    values = [one.get(field) for one in given]
    allowed = [one["value"].get(member) for one in definition.get("allowedValues", ())]
    for value in values:
        if value is None:
            raise Invalid(f"each value of {urn} must be a {field}")
        if allowed and value not in allowed:
            raise Invalid(f"each value of {urn} must be one of {clip(', '.join(map(str, allowed)))}")
        if not is_number:
            _check_text(edit, urn, definition, value)
    return [{member: value} for value in values]


def _change(edit: Editor, given: Json) -> Json:
    node = existing(edit, given["assetUrn"])
    entries = {one["propertyUrn"]: one for one in edit.current(node.urn, _PROPERTIES).get("properties", ())}
    wanted: dict[str, list[Json] | None] = dict.fromkeys(given.get("structuredPropertyUrns", ()))
    for one in given.get("structuredPropertyInputParams", ()):
        urn = existing(edit, one["structuredPropertyUrn"], "structuredProperty").urn
        wanted[urn] = _values(edit, node, urn, one["values"])
    changed = {urn: values for urn, values in wanted.items() if entries.get(urn, {}).get("values") != values}
    for urn, values in changed.items():
        if urn in entries and edit.current(urn, _DEFINITION).get("immutable"):
            raise Conflict(f"{urn} is immutable, and {node.urn} already has a value")
        entries[urn] = {"propertyUrn": urn, "values": values}
    value = {"properties": [one for one in entries.values() if one["values"] is not None]}
    if changed:
        edit.put(node.urn, _PROPERTIES, value)
    return value


PROPERTIES: Resolvers = {
    "Mutation.upsertStructuredProperties": mutation(_change),
    "Mutation.removeStructuredProperties": mutation(_change),
}
