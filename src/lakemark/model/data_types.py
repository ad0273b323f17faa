"""Gravitino's type grammar. A type is a string, or for those that nest an object."""

import re

from lakemark.model import json_fields
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip

DataType = str | Json
INTEGERS = ("byte", "short", "integer", "long")
_PLAIN = {
    *INTEGERS,
    *(f"{name} unsigned" for name in INTEGERS),
    *("boolean", "float", "double", "date", "time", "timestamp", "timestamp_tz", "string", "uuid", "binary"),
    *("interval_year", "interval_day", "null"),
}
_SIZED = re.compile(r"([a-z_]+)\(\s*([0-9]{1,10})\s*(?:,\s*([0-9]{1,10})\s*)?\)")
_SIZES = {
    **dict.fromkeys(("char", "varchar", "fixed"), range(1, 2**31)),
    **dict.fromkeys(("time", "timestamp", "timestamp_tz"), range(13)),
}


def sized(name: str, size: int, scale: int | None = None) -> str | None:
    """None if the numbers are out of range."""
    if name == "decimal":
        return f"decimal({size},{scale})" if scale is not None and 1 <= size <= 38 and scale <= size else None
    return f"{name}({size})" if size in _SIZES.get(name, ()) else None


def read_type(given: object) -> DataType:
    if isinstance(given, str):
        return _primitive(given)
    value = json_fields.record(given, "a type")
    kind = json_fields.need(value, "type", str).lower()
    if kind == "struct":
        members = [read_member(member) for member in json_fields.need(value, "fields", list[object])]
        json_fields.distinct([member["name"] for member in members], "the field")
        return {"type": kind, "fields": members}
    if kind == "list":
        nulls = json_fields.flag(value, "containsNull", True)
        return {"type": kind, "containsNull": nulls, "elementType": type_in(value, "elementType")}
    if kind == "map":
        types = {name: type_in(value, name) for name in ("keyType", "valueType")}
        return {"type": kind, "valueContainsNull": json_fields.flag(value, "valueContainsNull", True), **types}
    if kind == "union":
        return {"type": kind, "types": [read_type(one) for one in json_fields.need(value, "types", list[object])]}
    if kind in ("external", "unparsed"):
        name = "catalogString" if kind == "external" else "unparsedType"
        return {"type": kind, name: json_fields.text(value, name)}
    raise Invalid(f'a type object must be a struct, list, map, union, external or unparsed, not "{clip(kind)}"')


def type_in(holder: Json, name: str) -> DataType:
    return read_type(json_fields.need(holder, name, object))


def read_member(given: object) -> Json:
    """What a column and a struct's field have in common."""
    value = json_fields.record(given, "a column or field")
    member = {"name": json_fields.text(value, "name"), "type": type_in(value, "type")}
    comment = json_fields.maybe(value, "comment", str)
    return json_fields.compact({**member, "nullable": json_fields.flag(value, "nullable", True), "comment": comment})


def _primitive(given: str) -> DataType:
    text = given.strip().lower()
    if not text:
        raise Invalid("a type must not be blank")
    if text in _PLAIN:
        return text
    match = _SIZED.fullmatch(text)
    if match is None or (match[1] not in _SIZES if match[3] is None else match[1] != "decimal"):
        return {"type": "unparsed", "unparsedType": given}
    found = sized(match[1], int(match[2]), None if match[3] is None else int(match[3]))
    if found is None:
        raise Invalid(f'the size in the type "{clip(given)}" is out of range')
    return found


def type_name(type_: DataType) -> str:
    return type_["type"] if isinstance(type_, dict) else type_.partition("(")[0].removesuffix(" unsigned")


def spelled(type_: DataType) -> str:
    """For people, and for DataHub's `nativeDataType`."""
    if isinstance(type_, str):
        return type_
    if text := type_.get("catalogString") or type_.get("unparsedType"):
        return str(text)
    members = [f"{member['name']}:{spelled(member['type'])}" for member in type_.get("fields", ())]
    inner = [type_[name] for name in ("elementType", "keyType", "valueType") if name in type_]
    return f"{type_['type']}<{','.join([*members, *map(spelled, inner + type_.get('types', []))])}>"
