"""What the definition of a structured property allows its values to be."""

import re
from collections.abc import Collection
from datetime import datetime

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import InvalidValue, clip

PROPERTIES, DEFINITION = "structuredProperties", "propertyDefinition"


def check_values(urn: str, definition: Json, kind: str, values: list[Json]) -> None:
    """`urn` is the property's, and `kind` the type of the entity that is to have the values."""
    kinds = [_type_name(one) for one in definition["entityTypes"]]
    if kinds and kind not in kinds:
        raise InvalidValue(f"{urn} is for a {' or '.join(kinds)}, not a {kind}")
    is_single = definition.get("cardinality", "SINGLE") == "SINGLE"
    if not values or (is_single and len(values) > 1):
        raise InvalidValue(f"{urn} takes {'a single value' if is_single else 'at least one value'}")
    type_ = _type_name(definition["valueType"])
    member = "double" if type_ == "number" else "string"
    allowed = [one["value"].get(member) for one in definition.get("allowedValues", ())]
    for value in (one.get(member) for one in values):
        if value is None:
            raise InvalidValue(f"each value of {urn} must be a {'numberValue' if type_ == 'number' else 'stringValue'}")
        if allowed and value not in allowed:
            raise InvalidValue(f"each value of {urn} must be one of {clip(', '.join(map(str, allowed)))}")
        if type_ == "urn":
            _check_urn(urn, definition, value)
        elif type_ == "date":
            _check_date(urn, value)


def _type_name(urn: str) -> str:
    return urns.short_name(urn).removeprefix("datahub.")


def _check_urn(urn: str, definition: Json, text: str) -> None:
    kinds = [_type_name(one) for one in definition.get("typeQualifier", {}).get("allowedTypes", ())]
    if urns.split(text)[0] not in kinds and kinds:
        raise InvalidValue(f"each value of {urn} must be the URN of a {' or '.join(kinds)}")


def _check_date(urn: str, text: str) -> None:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise InvalidValue(f'each value of {urn} must be a date such as 2030-01-31, not "{clip(text)}"') from None


def check_change(old: Json, new: Json) -> None:
    """Values that fitted the old definition must fit the new one, unless that has a higher `version`."""
    version = new.get("version", "")
    if version != old.get("version", "") and version and not re.fullmatch("[0-9]{14}", version):
        raise InvalidValue("a version is 14 digits, such as 20300131120000")
    if old and old["qualifiedName"] != new["qualifiedName"]:
        raise InvalidValue("the qualifiedName cannot be changed")
    if old and version <= old.get("version", "") and (change := _narrowing(old, new)):
        raise InvalidValue(f"{change} could break existing values; give the definition a higher version to do so")


def _narrowing(old: Json, new: Json) -> str | None:
    if _type_name(old["valueType"]) != _type_name(new["valueType"]):
        return "changing the valueType"
    if old.get("cardinality") == "MULTIPLE" != new.get("cardinality"):
        return "changing the cardinality to SINGLE"
    was, now = ({next(iter(one["value"].items())) for one in d.get("allowedValues", ())} for d in (old, new))
    return "allowing fewer values" if now and not (was and was <= now) else None


def without(value: Json, properties: Collection[str]) -> Json:
    """Of the aspect that holds an entity's values."""
    return {**value, "properties": [one for one in value["properties"] if one["propertyUrn"] not in properties]}
