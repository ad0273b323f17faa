"""Reading the three CSV files of a bulk load. docs/reference/csv.md describes them."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import UNSET

from lakemark.formats.csv_escapes import ESCAPED, unescape
from lakemark.formats.csv_metadata import METADATA, MUTABLE, NULLABLE, MetadataColumns, is_true, json_column
from lakemark.formats.csv_table import CsvTable, Unreadable, fold, ignored_columns, listed, open_table
from lakemark.model.errors import Invalid
from lakemark.model.structures import DEFAULT_RELATION, FIELD, Fault, RelationRow, StructureRow

Part = Literal["structures", "fields", "relations"]
Row = TypeVar("Row")

_REQUIRED: dict[Part, tuple[str, ...]] = {
    "structures": ("external_id", "name", "group", "type"),
    "fields": ("external_id", "field_name", "type"),
    "relations": ("parent_external_id", "child_external_id"),
}
_OPTIONAL: dict[Part, tuple[str, ...]] = {
    "structures": ("description", "system", "class"),
    "fields": ("description", "system", "field_external_id", NULLABLE, "precision"),
    "relations": ("relation_type_name",),
}
_OF_BULK_EDITS = frozenset(("owner", "owners", "tag", "tags", "term", "terms", "domain", "domains"))


def check_header(path: Path, part: Part, label: str, encoding: str = "utf-8") -> None:
    """Raise Invalid if no row of the file could be read. Only its first lines are looked at."""
    with open_table(path, label, encoding, _REQUIRED[part]) as table:
        _Layout(table, part)


def header_warnings(path: Path, part: Part, label: str, encoding: str = "utf-8") -> list[str]:
    """For the columns that a load does not read."""
    with open_table(path, label, encoding, _REQUIRED[part]) as table:
        used = _Layout(table, part).used
        warnings = ignored_columns(table, used)
        if any(fold(title) in _OF_BULK_EDITS for at, title in enumerate(table.header) if at not in used):
            warnings[0] += "; owners, tags, terms and domains are set by a bulk edit (`lakemark edit`)"
        return warnings


def read_structures(path: Path, label: str, encoding: str = "utf-8") -> Iterator[StructureRow | Fault]:
    return _read(path, "structures", label, encoding, _Layout.structure)


def read_fields(path: Path, label: str, encoding: str = "utf-8") -> Iterator[StructureRow | Fault]:
    return _read(path, "fields", label, encoding, _Layout.field)


def read_relations(path: Path, label: str, encoding: str = "utf-8") -> Iterator[RelationRow | Fault]:
    return _read(path, "relations", label, encoding, _Layout.relation)


class _Layout:
    """Where a file keeps each value. An absent column is at -1, where every row has an empty cell."""

    def __init__(self, table: CsvTable, part: Part) -> None:
        self._required = _REQUIRED[part]
        self._folded = [fold(title) for title in table.header]
        self.used: set[int] = set()
        try:
            self._pick = itemgetter(*map(self._place, self._required + _OPTIONAL[part]))
            self._text = unescape if self._place(ESCAPED) >= 0 else None
            if part != "relations":
                self._description = self._place("description")
                self._metadata = MetadataColumns(
                    table.header, METADATA, self._place(json_column(METADATA)), typed_nullable=part == "structures"
                )
                self._mutable = MetadataColumns(table.header, MUTABLE, self._place(json_column(MUTABLE)))
                self.used.update(self._metadata.places, self._mutable.places)
        except Invalid as error:
            raise Unreadable(table.label, table.header_line, str(error)) from None

    def _place(self, name: str) -> int:
        places = [at for at, title in enumerate(self._folded) if title == fold(name)]
        if len(places) > 1:
            raise Invalid(f'the column "{name}" is given twice, as columns {places[0] + 1} and {places[1] + 1}')
        self.used.update(places)
        return places[0] if places else -1

    def _values(self, cells: list[str]) -> tuple[str, ...]:
        values: tuple[str, ...] = self._pick(cells)
        if self._text:
            values = tuple(map(self._text, values))
        if "" in values[: len(self._required)]:
            empty = [name for name, value in zip(self._required, values, strict=False) if not value]
            raise Invalid(f"{listed(empty)} {'is' if len(empty) == 1 else 'are'} empty")
        return values

    def structure(self, line: int, cells: list[str]) -> StructureRow:
        external_id, name, group, type_, description, system, class_ = self._values(cells)
        return StructureRow(
            line,
            external_id,
            name,
            group,
            type_,
            class_ or None,
            UNSET if self._description < 0 else description if cells[self._description] else None,
            self._metadata.read(cells, self._text),
            self._mutable.read(cells, self._text) if self._mutable.present else None,
            system or None,
        )

    def field(self, line: int, cells: list[str]) -> StructureRow:
        parent, name, type_, description, system, external_id, nullable, precision = self._values(cells)
        metadata = self._metadata.read(cells, self._text)
        metadata["type"] = type_
        if nullable:
            metadata[NULLABLE] = is_true(nullable)
        if precision:
            metadata["precision"] = precision
        return StructureRow(
            line,
            external_id or f"{parent}/{name}",
            name,
            "",
            "",
            FIELD,
            UNSET if self._description < 0 else description if cells[self._description] else None,
            metadata,
            self._mutable.read(cells, self._text) if self._mutable.present else None,
            system or None,
            parent,
        )

    def relation(self, line: int, cells: list[str]) -> RelationRow:
        parent, child, type_ = self._values(cells)
        return RelationRow(line, parent, child, type_ or DEFAULT_RELATION)


def _read(
    path: Path, part: Part, label: str, encoding: str, build: Callable[[_Layout, int, list[str]], Row]
) -> Iterator[Row | Fault]:
    try:
        with open_table(path, label, encoding, _REQUIRED[part]) as table:
            layout = _Layout(table, part)
            for row in table.rows():
                if isinstance(row, Fault):
                    yield row
                    continue
                line, cells = row
                try:
                    yield build(layout, line, cells)
                except Invalid as error:
                    yield Fault(label, line, str(error))
    except Unreadable as error:
        yield error.fault
