"""The names that people give to tags, terms, systems, accounts and roles."""

from lakemark.model import limits
from lakemark.model.errors import Invalid, clip


def check_name(name: str, what: str = "the name") -> None:
    if not name or name != name.strip() or len(name) > limits.NAME_CHARS or not name.isprintable():
        rule = f"1 to {limits.NAME_CHARS} printable characters, with no space at either end"
        raise Invalid(f'{what} "{clip(name)}" must be {rule}')
