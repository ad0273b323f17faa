"""Looking at a few entries of an aspect that lists columns, without decoding the thousands of others."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS

# One pass over a value, which leaves the items of its arrays encoded.
_TOP: json.Decoder[Any] = json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None])


class _Named(Struct, rename="camel", gc=False):
    field_path: str


_NAMED = json.Decoder(_Named)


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
    paths: Iterable[str] = _paths(aspect, body)
    if any("%" in path for path in escaped_paths):
        paths = map(urns.escape, paths)
    kept = compress(entries, map(escaped_paths.__contains__, paths))
    return value | {COLUMN_ARRAYS[aspect]: list(map(codec.decode, kept))}


@lru_cache(maxsize=2)
def _paths(aspect: str, body: bytes | None) -> list[str]:
    return [entry.field_path for entry in map(_NAMED.decode, split(aspect, body)[1])]


@lru_cache(maxsize=1)
def edit_between(aspect: str, before: bytes | None, after: bytes | None) -> Edit:
    (old_value, old), (new_value, new) = split(aspect, before), split(aspect, after)
    # Comparing from both ends spares hashing most entries.
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    olds, news = set(old), set(new)
    # Sets would not show that an entry is repeated once more.
    shared = olds & news if len(olds) + len(news) == len(old) + len(new) else set()
    array, left = COLUMN_ARRAYS[aspect], [[codec.decode(one) for one in own if one not in shared] for own in (old, new)]
    paths = ({entry["fieldPath"] for entry in entries} for entries in left)
    return Edit(old_value | {array: left[0]}, new_value | {array: left[1]}, *paths)


def _shared_start(one: list[bytes], other: list[bytes]) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))
