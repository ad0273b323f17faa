"""What reading a database finds."""

from typing import Literal

from msgspec import Struct

from lakemark.model.lineage import QueryLineage

# A schema's name and a table's.
TableKey = tuple[str, str]
TableKind = Literal["table", "view", "materialized view"]


class SourceColumn(Struct, gc=False):
    name: str
    # As the database spells it, and its common name if it has one.
    native: str
    common: str | None
    nullable: bool
    comment: str | None
    # Where the database has one that survives a rename.
    id: int | None = None


class ForeignKey(Struct):
    name: str
    columns: list[str]
    target: TableKey
    target_columns: list[str]


class SourceTable(Struct):
    schema: str
    name: str
    kind: TableKind
    definition: str | None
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
