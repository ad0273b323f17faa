"""A search's CSV, as it is written and as it comes back edited. docs/how-to/edit-in-bulk.md describes it."""

import re
from typing import Literal, NamedTuple

from lakemark.formats.csv_escapes import unescape
from lakemark.formats.csv_table import CsvTable, Unreadable, fold, ignored_columns, listed, open_table
from lakemark.model import limits
from lakemark.model.errors import TooLarge, clip
from lakemark.model.structures import Fault

Field = Literal["description", "tags", "owners", "terms", "domain"]
FIELDS: tuple[Field, ...] = ("description", "tags", "owners", "terms", "domain")
# The revision comes last, so that no spreadsheet leaves out the empty cells at the end of a row.
HEADER = (
    *("name", "type", "path", "tags", "owners", "description", "urn", "environment", "matching columns"),
    *("terms", "domain", "revision"),
)
_TITLES = {fold(title): title for title in HEADER} | {
    "tag": "tags",
    "owner": "owners",
    "term": "terms",
    "glossaryterms": "terms",
    "domains": "domain",
}
_ORIGIN = r"\((?i:(?P<origin>direct|inherited|propagated))\)"
_ITEM = re.compile(rf'\s*(?:"(?P<quoted>(?:[^"]|"")*)" *(?:{_ORIGIN} *)?|(?P<bare>[^;\n]*))(?:[;\n]|\Z)')
_ENDS_IN_ORIGIN = re.compile(rf"{_ORIGIN}\Z")
_NEEDS_QUOTES = re.compile(r'[;\r\n]|\A["\s]|\s\Z')
# A spreadsheet saves a number as it shows it, perhaps in groups of thousands.
_REVISION = re.compile(r"([0-9]{1,18}|[0-9]{1,3}(?:[.,'\s][0-9]{3}){1,5})(?:[.,]0{1,2})?")


class Item(NamedTuple):
    """One name in a cell that lists several."""

    name: str
    # Of a tag.
    origin: str | None = None


class Line(NamedTuple):
    number: int
    urn: str
    # That of the catalog when the row was downloaded.
    revision: int | None
    name: str
    # Only for the columns that the file has.
    cells: dict[Field, str]


class Sheet(NamedTuple):
    encoding: str
    lines: list[Line]
    faults: list[Fault]
    warnings: list[str]


def join_items(items: list[Item]) -> str:
    def written(item: Item) -> str:
        needs_quotes = _NEEDS_QUOTES.search(item.name)
        name = '"' + item.name.replace('"', '""') + '"' if needs_quotes else item.name
        return f"{name} ({item.origin})" if item.origin else name

    return "; ".join(map(written, items))


def split_items(cell: str, field: Field) -> list[Item]:
    items = []
    for found in _ITEM.finditer(cell):
        name, origin = (found["bare"] or "").strip(), found["origin"]
        if found["quoted"] is not None:
            name = found["quoted"].replace('""', '"')
        elif field == "tags" and (end := _ENDS_IN_ORIGIN.search(name)):
            name, origin = name[: end.start()].rstrip(), end["origin"]
        if name:
            items.append(Item(name, origin and origin.lower()))
    return items


def read_sheet(content: bytes, label: str, encoding: str) -> Sheet:
    """Raises Invalid if no row can be read."""
    if len(content) > limits.BODY_BYTES:
        raise TooLarge(f"{label} has more than {limits.BODY_BYTES:,} bytes; load it in parts")
    with open_table(content, label, encoding, ["urn"], is_strict=True) as table:
        places = _places(table)
        sheet = Sheet(encoding, [], [], ignored_columns(table, places.values()))
        fields = [field for field in FIELDS if field in places]
        for count, row in enumerate(table.rows(), 1):
            if count > limits.EDIT_ROWS:
                raise TooLarge(f"{label} has more than {limits.EDIT_ROWS:,} rows; load it in parts")
            if isinstance(row, Fault):
                sheet.faults.append(row)
                continue
            number, cells = row
            urn, revision, name = (cells[places.get(title, -1)].strip() for title in ("urn", "revision", "name"))
            found = _REVISION.fullmatch(revision)
            if not urn:
                sheet.faults.append(Fault(label, number, '"urn" is empty; a row can only edit what exists'))
            elif revision and not found:
                message = f'"revision" is "{clip(revision)}"; it must stay the whole number that was downloaded'
                sheet.faults.append(Fault(label, number, message))
            else:
                own = {field: _text(cells[places[field]]) for field in fields}
                at = int(re.sub(r"\D", "", found[1])) if found else None
                sheet.lines.append(Line(number, unescape(urn), at, unescape(name), own))
    return sheet


def _text(cell: str) -> str:
    return unescape(cell).replace("\r\n", "\n").replace("\r", "\n")


def _places(table: CsvTable) -> dict[str, int]:
    places: dict[str, int] = {}
    for at, given in enumerate(table.header):
        if (title := _TITLES.get(fold(given))) and places.setdefault(title, at) != at:
            message = f'the column "{title}" is given twice, as columns {places[title] + 1} and {at + 1}'
            raise Unreadable(table.label, table.header_line, message)
    if places.keys().isdisjoint(FIELDS):
        message = f"the header has none of {listed(FIELDS)}; it has {clip(listed(table.header))}"
        raise Unreadable(table.label, table.header_line, message)
    return places
