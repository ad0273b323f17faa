"""Looking at a few entries of an aspect that lists columns, without decoding the thousands of others."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Raw, json

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS

# One pass over a value, which leaves the items of its arrays encoded.
_TOP: json.Decoder[Any] = json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None])
# Looking for more paths than this costs more than decoding every entry.
_FEW_PATHS = 20


class Edit(NamedTuple):
    """Two values, each without the entries that the other has too. They are shared: do not change them."""

    old: Json
    new: Json
    # The field paths of the entries that are left in each.
    old_paths: set[str]
    new_paths: set[str]


# The values of one edit are looked at by the operation, by the commit and by the indexer.
@lru_cache(maxsize=4)
def split(aspect: str, body: bytes | None) -> tuple[Json, list[bytes]]:
    """The value with no entries, and its entries, still encoded. Both are shared: do not change them."""
    array, parts = COLUMN_ARRAYS[aspect], _TOP.decode(body or b"{}")
    entries = list(map(bytes, parts.pop(array, ())))
    return codec.decode(codec.encode(parts)) | {array: []}, entries


def only(aspect: str, body: bytes | None, escaped_paths: Collection[str]) -> Json:
    """The value with just the entries of some columns, which are given as their URNs spell them."""
    value, entries = split(aspect, body)
    if len(escaped_paths) <= _FEW_PATHS and not any("%" in path for path in escaped_paths):
        # An entry has its path as it is, unless the JSON has escapes.
        texts = [b"\\", *(path.encode() for path in escaped_paths)]
        places = {at for text in texts if text in (body or b"") for at, one in enumerate(entries) if text in one}
        entries = [entries[at] for at in sorted(places)]
    kept = [entry for entry in map(codec.decode, entries) if urns.escape(entry["fieldPath"]) in escaped_paths]
    return value | {COLUMN_ARRAYS[aspect]: kept}


@lru_cache(maxsize=1)
def edit_between(aspect: str, before: bytes | None, after: bytes | None) -> Edit:
    array, sides = COLUMN_ARRAYS[aspect], [split(aspect, body) for body in (before, after)]
    old, new = (set(entries) for _, entries in sides)
    # Sets would not show that an entry is repeated once more.
    shared = old & new if len(old) + len(new) == sum(len(entries) for _, entries in sides) else set()
    left = [value | {array: [codec.decode(one) for one in entries if one not in shared]} for value, entries in sides]
    return Edit(left[0], left[1], *({entry["fieldPath"] for entry in value[array]} for value in left))
