"""Whether a column's new type holds all that its old one did."""

import re
from math import inf, log10
from typing import Literal, NamedTuple

from lakemark.model.column_types import common_name

TypeChange = Literal["widened", "narrowed", "retyped"]

_BITS = {"byte": 8, "short": 16, "mediumint": 24, "integer": 32, "long": 64, "hugeint": 128}
_UNSIGNED = re.compile(r"u(?=(?:tiny|small|big|huge)?int)")
_LENGTHS = {"tinytext": 255, "tinyblob": 255, "mediumtext": 2**24, "mediumblob": 2**24}
# Their common name is `string`, but no query treats them as text.
_OWN_FAMILIES = ("json", "jsonb", "xml")
_SIZE = re.compile(r"[(,]\s*(?:(?:length|precision|scale)=)?([0-9]{1,10})\b")
_LIST = re.compile(r"(.*)\[[0-9]*\]|(?:array|list)\b\s*(?:[<(](.*)[>)])?", re.DOTALL)
_ZONED = re.compile(r"with (?:local )?time zone|timezone=true|timetz")
_LABEL = re.compile(r"'(?:[^']|'')*'")
_NOISE = re.compile(r'^\w+\.|\(\)$|["`\s]')
_LONGEST = 2000


class _Type(NamedTuple):
    # Empty if it is not known.
    family: str
    # Within a family, a type holds another's values if none of these is smaller and no label is missing.
    sizes: tuple[float, ...] = ()
    labels: frozenset[str] = frozenset()


def type_change(before: str, after: str) -> TypeChange | None:
    """Between two types as their sources spell them. None if they are one type, or if either is not known."""
    if before == after:
        return None
    if max(len(before), len(after)) > _LONGEST:
        return "retyped"
    texts = [before.strip().lower(), after.strip().lower()]
    while all(lists := [_LIST.fullmatch(text) for text in texts]):
        texts = [(one[1] or one[2] or "").strip() for one in lists if one]
    old, new = map(_read, texts)
    if old == new or not (old.family and new.family):
        return None
    if old.family != new.family:
        return "retyped"
    holds = old.labels <= new.labels and all(was <= now for was, now in zip(old.sizes, new.sizes, strict=True))
    return "widened" if holds else "narrowed"


def _read(text: str) -> _Type:
    if _LIST.fullmatch(text):
        return _Type("list")
    is_unsigned = bool(_UNSIGNED.match(text)) or "unsigned" in text
    text = text.removeprefix("u") if _UNSIGNED.match(text) else text
    word, name, sizes = re.split(r"\W", text)[0], common_name(text), [int(size) for size in _SIZE.findall(text)]
    if bits := _BITS.get(word) or _BITS.get(name or ""):
        # Digits before the point, digits after it, and the sign. MySQL's `int(11)` is only a width for display.
        return _Type("exact", (log10(2) * (bits - (not is_unsigned)), 0, not is_unsigned))
    if name == "decimal":
        scale = [*sizes, 0, 0][1]
        return _Type("exact", (sizes[0] - scale, scale, not is_unsigned) if sizes else (inf, inf, not is_unsigned))
    if name in ("float", "double"):
        return _Type("approximate", (name == "double",))
    if word in ("enum", "set"):
        return _Type(word, labels=frozenset(_LABEL.findall(text)))
    if word in _OWN_FAMILIES:
        return _Type(word)
    if name in ("string", "varchar", "char", "binary"):
        return _Type("binary" if name == "binary" else "text", (sizes[0] if sizes else _LENGTHS.get(word, inf),))
    if name in ("time", "timestamp", "timestamp_tz"):
        family = f"{name}_tz" if _ZONED.search(text) and name != "timestamp_tz" else name
        # With no precision, MySQL's `datetime` keeps whole seconds, and the standard's types microseconds.
        return _Type(family, (sizes[0] if sizes else 0 if word == "datetime" else 6,))
    return _Type(name or ("" if text in ("null", "nulltype", "nulltype()", "unknown") else _NOISE.sub("", text)))
