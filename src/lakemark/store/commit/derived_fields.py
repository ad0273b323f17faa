"""The fields of a value that follow from others, and that a client may send back with what it has read."""

from lakemark.model import codec
from lakemark.model.domains import ASSOCIATIONS, DOMAINS, in_step
from lakemark.model.version_sets import IS_LATEST, VERSION

WITH_DERIVED_FIELDS = frozenset({DOMAINS, VERSION})
_ASSOCIATIONS = ASSOCIATIONS.encode()


def settled(
    aspect: str, body: bytes | None, before: bytes | None, by_person: bool, is_patch: bool = False
) -> bytes | None:
    """What to store for `body`. `before` is the same writer's last word."""
    if body is None or body == before:
        return body
    if aspect == DOMAINS and (_ASSOCIATIONS in body or _ASSOCIATIONS in (before or b"")):
        return codec.encode(in_step(codec.decode(body), codec.decode(before or b"{}"), by_person, is_patch))
    if aspect == VERSION and IS_LATEST in (value := codec.decode(body)):
        del value[IS_LATEST]
        return codec.encode(value)
    return body
