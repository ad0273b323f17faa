"""Reading the JSON that stays JSON: the recursive grammars of types and expressions, from a request or an aspect.

Clients send explicit nulls, and enums in any letter case.
"""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip

T = TypeVar("T")
Strings = dict[str, str]


def record(value: object, what: str) -> Json:
    """An object without its nulls."""
    return compact(codec.convert(value, Json, what))


def compact(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def need(fields: Json, name: str, shape: type[T]) -> T:
    if fields.get(name) is None:
        raise Invalid(f'"{name}" is required')
    return codec.convert(fields[name], shape, f'"{name}"')


def maybe(fields: Json, name: str, shape: type[T]) -> T | None:
    return None if fields.get(name) is None else need(fields, name, shape)


def flag(fields: Json, name: str, default: bool) -> bool:
    return default if fields.get(name) is None else need(fields, name, bool)


def text(fields: Json, name: str) -> str:
    return not_blank(need(fields, name, str), name)


def not_blank(value: str, name: str) -> str:
    if not value.strip() or "\x00" in value:
        raise Invalid(f'"{name}" must not be blank, nor hold a NUL character')
    return value


def items(fields: Json, name: str) -> list[Any]:
    return maybe(fields, name, list[Any]) or []


def choice(fields: Json, name: str, options: Collection[str], default: str | None = None) -> str:
    return one_of(default if default and fields.get(name) is None else need(fields, name, str), name, options)


def one_of(given: str, name: str, options: Collection[str]) -> str:
    """The option as `options` spells it."""
    found = next((option for option in options if option.lower() == given.lower()), None)
    if found is None:
        raise Invalid(f'"{name}" must be one of {", ".join(options)}, not "{clip(given)}"')
    return found


def number(fields: Json, name: str, least: int, default: int | None = None) -> int:
    value = default if default is not None and fields.get(name) is None else need(fields, name, int)
    if not least <= value < 2**31:
        raise Invalid(f'"{name}" must be a 32-bit number of at least {least}')
    return value


def path(value: object, what: str) -> list[str]:
    """A column, or a field inside one."""
    steps = codec.convert(value, list[str], what)
    if not steps or not all(step.strip() for step in steps):
        raise Invalid(f"{what} must be a list of one or more names")
    return steps


def paths(fields: Json, name: str) -> list[list[str]]:
    found = [path(item, f'an item of "{name}"') for item in items(fields, name)]
    if not found:
        raise Invalid(f'"{name}" must name at least one field')
    return found


def readable(read: Callable[[object], T], stored: object) -> T | None:
    """A free-form part of an aspect. Other doors can store anything there, and what makes no sense is left out."""
    try:
        return None if stored is None else read(stored)
    except Invalid:
        return None


def each_readable(read: Callable[[object], T], stored: object) -> list[T]:
    found = (readable(read, item) for item in (stored if isinstance(stored, list) else ()))
    return [item for item in found if item is not None]


def distinct(names: list[Any], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise Invalid(f'{what} "{clip(str(name))}" is given twice')
        seen.add(name)
