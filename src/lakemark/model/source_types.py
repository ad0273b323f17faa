"""Between Gravitino's types and those of a DataHub schema field, which has its source's own spelling and a class."""

import re
from functools import lru_cache

from lakemark.model.codec import Json
from lakemark.model.column_types import CLASSES, common_name, type_class
from lakemark.model.data_types import INTEGERS, DataType, sized, spelled, type_name

_NUMBER = re.compile(r"[(=,]\s*([0-9]{1,10})\b")
_NESTING = re.compile(r"(array|list|map|struct)<(.*)>", re.DOTALL | re.IGNORECASE)
_BRACKET_OR_COMMA = re.compile(r"[<>(),]")
_DEEPEST = 16
_CACHED_CHARS = 200


def field_type(type_: DataType) -> Json:
    """The `type` and `nativeDataType` of a schema field."""
    return {"type": type_class(type_name(type_)), "nativeDataType": spelled(type_)}


def guess(field: Json, members: list[Json]) -> DataType:
    """The nearest type to an ingested field's. `members` are the fields that are nested in it."""
    native = field["nativeDataType"]
    ((member, details),) = field["type"]["type"].items()
    if not (members or details) and len(native) < _CACHED_CHARS and (name := _simple_guess(native, member)):
        return name
    return _guess(native, member, details, members)


@lru_cache(maxsize=2000)
def _simple_guess(native: str, member: str) -> str | None:
    """Most types are plain names, which can be shared."""
    return found if isinstance(found := _guess(native, member, {}, []), str) else None


def _guess(native: str, member: str, details: Json, members: list[Json]) -> DataType:
    class_ = member.rpartition(".")[2].removesuffix("Type")
    struct: Json | None = {"type": "struct", "fields": members} if members else None
    if struct is None and (found := _from_text(native, 0)) is not None:
        # Avro and BigQuery spell a repeated field with its element's name.
        if class_ != "Array" or type_name(found) == "list":
            return found
        return _list(found)
    if class_ == "Array":
        return _list(struct or _inner(next(iter(details.get("nestedType", ())), "string"), 0))
    if class_ == "Map":
        return _map(
            _inner(details.get("keyType", "string"), 0), struct or _inner(details.get("valueType", "string"), 0)
        )
    if struct is None and class_ in CLASSES and class_ not in ("Record", "Union"):
        return CLASSES[class_].split()[0]
    # SeaTunnel reads an external type as a string, and refuses an unparsed one.
    return struct or _external(native)


def _external(native: str) -> Json:
    return {"type": "external", "catalogString": native.strip() or "unknown"}


def _list(element: DataType) -> Json:
    return {"type": "list", "containsNull": True, "elementType": element}


def _map(key: DataType, value: DataType) -> Json:
    return {"type": "map", "valueContainsNull": True, "keyType": key, "valueType": value}


def _inner(native: str, depth: int) -> DataType:
    return (_from_text(native, depth + 1) if depth < _DEEPEST else None) or _external(native)


def _from_text(native: str, depth: int) -> DataType | None:
    native = native.strip()
    if native.endswith("[]"):
        return _list(_inner(native[:-2], depth))
    if nesting := _NESTING.fullmatch(native):
        return _nested(nesting[1].lower(), _split(nesting[2]), depth)
    return (_primitive if len(native) < _CACHED_CHARS else _primitive.__wrapped__)(native.lower())


@lru_cache(maxsize=2000)
def _primitive(text: str) -> str | None:
    name = common_name(text)
    numbers = [int(number) for number in _NUMBER.findall(text)[:2]]
    if name == "char" and "varying" in text:
        name = "varchar"
    if name == "timestamp" and ("with time zone" in text or "timezone=true" in text):
        name = "timestamp_tz"
    if name in INTEGERS and "unsigned" in text:
        return f"{name} unsigned"
    if name == "decimal":
        exact = sized(name, numbers[0], [*numbers, 0][1]) if numbers else None
        # With no size, BI tools mean any number by "number"; databases mean an exact one by the other words.
        return exact or ("double" if text == "number" else "decimal(38,18)")
    if name in ("varchar", "char"):
        return (sized(name, numbers[0]) if numbers else None) or "string"
    return (sized(name, numbers[0]) if name and numbers else None) or name


def _nested(kind: str, parts: list[str], depth: int) -> DataType | None:
    if kind == "struct":
        pairs = [re.split(r"\s*:\s*|\s+", part.strip(), maxsplit=1) for part in parts]
        if any(len(pair) != 2 for pair in pairs):
            return None
        members = [{"name": name, "type": _inner(type_, depth), "nullable": True} for name, type_ in pairs]
        return {"type": "struct", "fields": members}
    types = [_inner(part, depth) for part in parts]
    if kind == "map":
        return _map(*types) if len(types) == 2 else None
    return _list(types[0]) if len(types) == 1 else None


def _split(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for match in _BRACKET_OR_COMMA.finditer(text):
        depth += (match[0] in "<(") - (match[0] in ">)")
        if match[0] == "," and depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]
