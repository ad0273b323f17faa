"""Version sets: entities that are versions of one thing, in the order of their `sortId`."""

import re
from string import ascii_uppercase

from lakemark.model.codec import Json
from lakemark.model.errors import InvalidValue

VERSION_SET, VERSION_OF = "versionSet", "VersionOf"
VERSION, SET_PROPERTIES, IS_LATEST = "versionProperties", "versionSetProperties", "isLatest"
# The scheme in which the server gives the sort ids: eight capital letters, counting up.
GENERATED = "ALPHANUMERIC_GENERATED_BY_DATAHUB"
_LETTERS = 8


def scheme_of(value: Json) -> str:
    return str(value.get("versioningScheme", "LEXICOGRAPHIC_STRING"))


def is_generated(sort_id: str) -> bool:
    return re.fullmatch(f"[A-Z]{{{_LETTERS}}}", sort_id) is not None


def sort_id_after(last: str | None) -> str:
    if last is None:
        return "A" * _LETTERS
    if not is_generated(last) or not (head := last.rstrip("Z")):
        raise InvalidValue("the version set has sort ids of its own; write the entity's versionProperties instead")
    return (head[:-1] + ascii_uppercase[ascii_uppercase.index(head[-1]) + 1]).ljust(_LETTERS, "A")
