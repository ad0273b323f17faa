"""What a dry run makes of a change: each part of it, and whether that breaks something."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from lakemark.model import limits
from lakemark.model.errors import Invalid
from lakemark.model.schema_changes import ChangeKind


class Dependent(Struct):
    urn: str
    kind: str
    name: str
    path: list[str]
    depth: int
    # Its own or, where it has none, those of its nearest ancestor that has any.
    owners: list[str]
    # False for what reads a table on the way without saying which columns, and for all that lies behind that.
    certain: bool = True
    # True for a table that is only joined, filtered or grouped by the column.
    indirect: bool = False


class JudgedChange(Struct):
    # A table that a CSV file would add has only its external id.
    urn: str
    kind: str
    # Its path below the metalake, with dots between.
    name: str
    change: ChangeKind
    # Names for a rename, and otherwise types.
    before: str | None = None
    after: str | None = None
    # For a rename that the source did not tell of.
    suspected: bool = False
    breaking: bool = False
    # Of a breaking change: the nearest dependents, how many there are, and the owners of them all.
    dependents: list[Dependent] = []
    dependent_count: int = 0
    owners: list[str] = []


class FailOn(StrEnum):
    NEVER = "never"
    BREAKING = "breaking"
    # Those that break something, and every drop and rename.
    DROP = "drop"
    ANY = "any"


class Verdict(Struct):
    # How many of the catalog's tables were compared or would go.
    tables: int = 0
    breaking: int = 0
    harmless: int = 0
    # How many of both are drops and renames.
    drops: int = 0
    # The first ones, the breaking ones ahead.
    changes: list[JudgedChange] = []
    # Whether some of the catalog is hidden from the caller, and so was not judged.
    limited: bool = False

    def fails(self, on: FailOn) -> bool:
        harmless = {FailOn.DROP: self.drops, FailOn.ANY: self.harmless}.get(on, 0)
        return on is not FailOn.NEVER and bool(self.breaking or harmless)


def nothing_to_check(what: str) -> Invalid:
    """A step that failed to write its file must not pass for a change that breaks nothing."""
    return Invalid(f"{what}, so a dry run has nothing to check")


def listed(changes: Sequence[JudgedChange]) -> list[JudgedChange]:
    return sorted(changes, key=lambda one: (not one.breaking, one.change == "added"))[: limits.LISTED_CHANGES]


def combined(first: Verdict, second: Verdict) -> Verdict:
    """For a change that is tried in parts."""
    return Verdict(
        first.tables + second.tables,
        first.breaking + second.breaking,
        first.harmless + second.harmless,
        first.drops + second.drops,
        listed([*first.changes, *second.changes]),
        first.limited or second.limited,
    )
