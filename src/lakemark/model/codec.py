"""JSON in and out, with the library's failures turned into our errors."""

import re
from typing import Any, TypeVar

import msgspec

from lakemark.model import limits
from lakemark.model.errors import Invalid, clip

T = TypeVar("T")
Json = dict[str, Any]

encode = msgspec.json.Encoder().encode
# For bytes that Lakemark wrote or has validated.
decode = msgspec.json.Decoder().decode


def parse(data: bytes | str | msgspec.Raw, shape: type[T], what: str = "the request body") -> T:
    """Read a caller's JSON."""
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError as error:
        raise Invalid(f"{what}: {clip(str(error))}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise Invalid(f"{what} is nested too deeply") from None


def convert(value: object, shape: type[T], what: str) -> T:
    """Check a part of a caller's JSON that is already decoded."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Invalid(f"{what}: {clip(str(error))}") from None


def depth_of(value: object) -> int:
    depth, level = 0, [value]
    while level := [holder for holder in level if isinstance(holder, dict | list)]:
        depth += 1
        level = [item for holder in level for item in (holder.values() if isinstance(holder, dict) else holder)]
    return depth


def check_depth(value: object, most: int = limits.JSON_DEPTH) -> None:
    """For decoded JSON that recursive code is about to walk."""
    if depth_of(value) > most:
        raise Invalid(f"the request body is nested more than {most} levels deep")


def integer(text: str, what: str, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    """Read a caller's whole number."""
    if not (re.fullmatch(r"-?[0-9]{1,19}", text) and low <= int(text) <= high):
        at_least = f" of at least {low}" if low >= 0 else ""
        bounds = f" from {low:,} to {high:,}" if high < 2**63 - 1 else at_least
        raise Invalid(f'{what} must be a whole number{bounds}, not "{clip(text)}"')
    return int(text)


def compact(value: Json) -> Json:
    """Without the fields that say nothing. A zero and a False do say something."""
    return {name: item for name, item in value.items() if item or item == 0}
