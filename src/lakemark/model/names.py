"""The names that people give to tags, terms, systems, accounts and roles."""

import re

from lakemark.model import limits
from lakemark.model.errors import Invalid, clip


def check_name(name: str, what: str = "the name") -> None:
    if not name or name != name.strip() or len(name) > limits.NAME_CHARS or not name.isprintable():
        rule = f"1 to {limits.NAME_CHARS} printable characters, with no space at either end"
        raise Invalid(f'{what} "{clip(name)}" must be {rule}')


def check_pattern(word: str, name: str, pattern: str, reserved: str | None = None) -> None:
    """`word` says what the name is of."""
    if not re.fullmatch(pattern, name):
        raise Invalid(f'the {word} name "{clip(name)}" must match {pattern}')
    if name.lower() == reserved:
        raise Invalid(f'the name "{reserved}" is reserved')
