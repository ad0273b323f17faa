"""What reading a source finds."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from lakemark.model.lineage import QueryLineage

# A schema's name and a table's.
TableKey = tuple[str, str]
TableKind = Literal["table", "view", "materialized view"]


class PlainName(Struct, frozen=True):
    """A table's platform and its name there, as other tools put them in a URN."""

    platform: str
    name: str


class SourceColumn(Struct, gc=False):
    # A struct's field follows the struct, as `address.city`.
    name: str
    # As the database spells it, and its common name if it has one.
    native: str
    common: str | None
    nullable: bool
    comment: str | None
    # Where the database has one that survives a rename.
    id: int | None = None
    # For a field, the name of the column that holds it.
    parent: str | None = None


class NestedColumn(Struct):
    column: SourceColumn
    # Also those of a list's or a map's structs.
    fields: Sequence["NestedColumn"] = ()


def flattened(columns: Sequence[NestedColumn]) -> list[SourceColumn]:
    """Of two with one name, such as a column `a.b` and the field `b` of `a`, the outer one or the first stays."""
    taken = set[str]()

    def walk(level: Sequence[NestedColumn], parent: str | None) -> Iterator[SourceColumn]:
        named: dict[str, NestedColumn] = {}
        for one in level:
            named.setdefault(one.column.name if parent is None else f"{parent}.{one.column.name}", one)
        new = {name: one for name, one in named.items() if name and name not in taken}
        taken.update(new)
        for name, one in new.items():
            yield structs.replace(one.column, name=name, parent=parent)
            yield from walk(one.fields, name)

    return list(walk(columns, None))


def id_from(uuid: str) -> int:
    """A table's id, small enough for any reader of JSON."""
    return int(hashlib.sha256(uuid.encode()).hexdigest()[:13], 16)


class ForeignKey(Struct):
    name: str
    columns: list[str]
    target: TableKey
    target_columns: list[str]


class SourceTable(Struct):
    schema: str
    name: str
    kind: TableKind
    definition: str | None = None
    # Where the database has one that survives a rename.
    id: int | None = None
    # For a partition, the table at the top of its hierarchy.
    whole: TableKey | None = None
    comment: str | None = None
    columns: list[SourceColumn] = []
    primary_key: list[str] = []
    foreign_keys: list[ForeignKey] = []
    # False for one that is there, but that the database would not describe.
    is_described: bool = False
    # Its tables are `TableKey`s. None for a table, and for a view whose definition could not be read.
    lineage: QueryLineage | None = None
    warning: str | None = None
    # For one that is known by its path: the names that its URNs have, the best first.
    names: Sequence[PlainName] = ()
    # As far as the source knows without a scan: its rows, its bytes, and its last write in milliseconds.
    rows: int | None = None
    size: int | None = None
    written: int | None = None

    def leave_out(self, reason: str) -> None:
        self.is_described, self.warning, self.columns = False, f"left as it was: {reason}", []

    @property
    def top_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.parent is None]

    @property
    def key(self) -> TableKey:
        return self.schema, self.name

    @property
    def label(self) -> str:
        return f"{self.schema}.{self.name}"


class SourceDatabase(Struct):
    # With their comments.
    schemas: dict[str, str | None]
    tables: list[SourceTable]
    # The schemas, folders and files that could not be looked into, with the reason. What they held is not gone.
    unlisted: dict[str, str] = {}

    def may_hold(self, label: str) -> bool:
        """Whether the table with this label could lie in something that is unlisted."""
        return any(f"{label}.".replace("/", ".").startswith(f"{one}.".replace("/", ".")) for one in self.unlisted)
