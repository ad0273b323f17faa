"""What a bulk edit is told, and what it reports."""

from typing import Literal

from msgspec import Struct

from lakemark.formats.edit_csv import Field
from lakemark.model import limits
from lakemark.model.errors import Conflict, Invalid, clip

OnConflict = Literal["refuse", "skip", "overwrite"]
OwnerRole = Literal["TECHNICAL_OWNER", "BUSINESS_OWNER", "DATA_STEWARD"]
_QUOTED = 5


class EditOptions(Struct, kw_only=True, forbid_unknown_fields=True):
    dry_run: bool = False
    # Whether tags, owners, terms and domains that do not exist are created.
    create: bool = False
    conflicts: OnConflict = "refuse"
    # That of each owner who is added.
    role: OwnerRole = "TECHNICAL_OWNER"


class CellChange(Struct):
    # None for a hit that was ticked.
    line: int | None
    urn: str
    kind: str
    name: str
    # From its system down to its parent.
    path: list[str]
    field: Field
    before: str
    after: str
    # For a conflict: what the cell held when it was downloaded.
    downloaded: str | None = None


class LineError(Struct):
    line: int | None
    message: str


class EditReport(Struct):
    """Each list has only its first entries, and `counts` has their numbers."""

    rows: int
    counts: dict[str, int]
    # None unless something was stored.
    run: str | None = None
    changes: list[CellChange] = []
    conflicts: list[CellChange] = []
    errors: list[LineError] = []
    warnings: list[str] = []
    # Such as 'the tag "gold"'.
    created: list[str] = []
    # Whether `create` would settle an error.
    has_unknown_names: bool = False

    @classmethod
    def of(cls, rows: int) -> "EditReport":
        return cls(rows, dict.fromkeys(("changes", "conflicts", "errors", "warnings", "created"), 0))

    def add(self, kind: str, entry: CellChange | LineError | str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= limits.LISTED_CHANGES:
            getattr(self, kind).append(entry)

    def refuse(self, line: int | None, message: str) -> None:
        self.add("errors", LineError(line, message))

    def warn(self, line: int | None, message: str) -> None:
        self.add("warnings", _at(line, message))

    def refusal(self, options: EditOptions) -> Invalid | Conflict | None:
        if self.errors:
            return Invalid(self._summary("errors", [_at(one.line, one.message) for one in self.errors]))
        if self.conflicts and options.conflicts == "refuse":
            texts = [f'"{one.field}" of "{clip(one.name)}" has changed since the download' for one in self.conflicts]
            return Conflict(self._summary("conflicts", list(map(_at, (one.line for one in self.conflicts), texts))))
        return None

    def _summary(self, kind: str, texts: list[str]) -> str:
        distinct = list(dict.fromkeys(texts))
        more = [f"{self.counts[kind]:,} {kind} in all"] if len(distinct) > _QUOTED else []
        return "nothing was changed: " + "; ".join([*distinct[:_QUOTED], *more])


def _at(line: int | None, message: str) -> str:
    return f"line {line}: {message}" if line else message
