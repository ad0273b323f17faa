"""What can expire, and how its age is given."""

import re
from collections.abc import Iterable

from lakemark.model import limits
from lakemark.model.errors import Invalid, clip
from lakemark.model.health import ASSERTION_RUN

RUN, RUN_KEY = "dataProcessInstance", "dataProcessInstanceKey"
# Every OpenLineage event rewrites this aspect on its job and its datasets.
CLOCK = "openLineageClock"
# By kind, the aspects that expire. A run expires as a whole, and its key stands for it.
KINDS = {
    "runs": (RUN_KEY, CLOCK),
    "profiles": ("datasetProfile",),
    "usage": tuple(f"{of}UsageStatistics" for of in ("dataset", "chart", "dashboard", "document", "query")),
    "checks": (ASSERTION_RUN,),
    "operations": ("operation",),
}
# The aspect of a stub, which is what is left in the log of a change that has expired.
STUB = ""
HOUR = 3_600_000
_UNITS = {"h": HOUR, "d": 24 * HOUR, "y": 365 * 24 * HOUR}
_ALL, _NEVER = "all", "never"


def kinds_named(names: Iterable[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        if name != _ALL and name not in KINDS:
            raise Invalid(f'"{clip(name)}" cannot expire; give {", ".join(KINDS)} or {_ALL}')
        found += KINDS if name == _ALL else [name]
    return found


def words_of(values: Iterable[str]) -> list[str]:
    """A flag can be repeated, or hold a list."""
    return [word for value in values for word in value.replace(",", " ").split()]


def parse_ages(values: Iterable[str]) -> dict[str, int]:
    """By kind, in milliseconds, from such as `90d` and `usage=1y`. A kind's own age wins, wherever it stands."""
    given: dict[str, int | None] = {}
    for word in words_of(values):
        name, _, age = word.rpartition("=") if "=" in word else (_ALL, "", word)
        kinds_named([name])
        if given.setdefault(name, millis := _millis(age)) != millis:
            raise Invalid(f"there are two ages for {name}")
    return {kind: found for kind in KINDS if (found := given.get(kind, given.get(_ALL)))}


def _millis(age: str) -> int | None:
    if age == _NEVER:
        return None
    match = re.fullmatch(r"([0-9]{1,9})([hdy])", age)
    if not match or not HOUR <= (millis := int(match[1]) * _UNITS[match[2]]) <= limits.RETENTION_YEARS * _UNITS["y"]:
        raise Invalid(
            f'"{clip(age)}" is no age; give one from 1h to {limits.RETENTION_YEARS}y, such as 90d, or {_NEVER}'
        )
    return millis
