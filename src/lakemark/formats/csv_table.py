"""The header and rows of a CSV file, however a person or a spreadsheet saved it."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

from lakemark.model import limits
from lakemark.model.errors import Invalid, clip
from lakemark.model.structures import Fault

_SEPARATORS = ";,\t"
# How far down the header may lie, below a title and blank rows.
_HEAD_LINES = 100
_NAMED_COLUMNS = 50
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[;,\t]*\s*', re.IGNORECASE)
_SPACING = re.compile(r"[\s_-]+")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")

# A decoder works ahead of the parser, so its own error cannot name a line. This leaves a mark that no text holds.
_MARK = "lakemark.mark"
codecs.register_error(_MARK, lambda error: ("\udcff", getattr(error, "end", 0)))
# The limit belongs to the process, and its default would refuse a long view definition.
csv.field_size_limit(max(csv.field_size_limit(), limits.ASPECT_BYTES))


class Unreadable(Invalid):
    """No row of the file can be read."""

    def __init__(self, label: str, line: int | None, message: str) -> None:
        super().__init__(f"{label} line {line}: {message}" if line else f"{label}: {message}")
        self.fault = Fault(label, line, message)


def fold(name: str) -> str:
    """What is left of a column's name without its case and spacing."""
    return _SPACING.sub("", name).lower()


class CsvTable:
    def __init__(self, file: TextIO, label: str, encoding: str, required: Sequence[str], is_strict: bool) -> None:
        """With `is_strict`, a row that has too few or too many cells is a fault."""
        self.label, self._encoding, self._is_strict = label, encoding, is_strict
        head = list(islice(file, _HEAD_LINES))
        if head:
            head[0] = head[0].lstrip("\ufeff")
        self._skipped, self._separator = self._find_header(head, required)
        self.header_line = self._skipped + 1
        # Values are not trimmed, unless the header shows that the writer puts spaces around every separator.
        typed = head[self._skipped].rstrip("\r\n" + self._separator).split(self._separator)
        self._padded = len(typed) > 1 and all(a.endswith(" ") or b.startswith(" ") for a, b in pairwise(typed))
        lines = chain(head[self._skipped :], file)
        self._reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=self._padded, strict=True)
        try:
            self.header = next(self._reader)
        except csv.Error as error:
            raise Unreadable(label, self.header_line, _explain(error)) from None
        if problem := self._bad_character("".join(self.header)):
            raise Unreadable(label, self.header_line, problem)

    def _find_header(self, head: list[str], required: Sequence[str]) -> tuple[int, str]:
        filled = [at for at, line in enumerate(head) if line.strip().strip(_SEPARATORS + '" ')]
        declared = _SEP_LINE.fullmatch(head[filled[0]]) if filled else None
        if declared:
            del filled[0]
        if not filled:
            raise Unreadable(self.label, None, f"the file is empty; it needs a header with {listed(required)}")
        nearest, lacking = filled[0], list(required)
        for at in filled:
            for separator in declared[1] if declared else _SEPARATORS:
                names = set(map(fold, _first_row(head[at:], separator)))
                missing = [name for name in required if fold(name) not in names]
                if not missing:
                    return at, separator
                if len(missing) < len(lacking):
                    nearest, lacking = at, missing
        line = head[nearest].strip()
        if line.startswith(("PK\x03\x04", "\udcff\udcff\x11")):
            raise Unreadable(self.label, None, "this is a workbook or an archive, not CSV; save the sheet as CSV")
        message = f"the header lacks {listed(lacking)}; it reads: {clip(line)}"
        if len(lacking) == len(required) and not declared:
            message += ' (columns are separated by ";", "," or a tab)'
        raise Unreadable(self.label, nearest + 1, self._bad_character(line) or message)

    def _bad_character(self, text: str) -> str | None:
        found = _UNREADABLE.findall(text)
        if not found:
            return None
        remedy = "name the file's encoding in the `encoding` field (--encoding on the command line)"
        if set(found) == {"\0"}:
            return f"the row holds a NUL character; remove it or, if the text is not {self._encoding}, {remedy}"
        return f"the text is not valid {self._encoding}; save it as UTF-8, or {remedy}, such as cp1252 or utf-16"

    def rows(self) -> Iterator[tuple[int, list[str]] | Fault]:
        """Each row with its line. It has a cell for each column, then an empty one that stands for absent columns."""
        reader, header, padded, first = self._reader, self.header, self._padded, self.header_line
        width = len(header)
        following = reader.line_num + first
        while True:
            try:
                for cells in reader:
                    line, following = following, reader.line_num + first
                    text = "".join(cells)
                    # A header comes again where files were joined end to end, perhaps with a BOM in its first cell.
                    if not text or text.isspace() or (cells[-1] == header[-1] and cells[1:] == header[1:]):
                        continue
                    if "\0" in text or not (text.isascii() or _is_text(text)):
                        yield Fault(self.label, line, self._bad_character(text) or "")
                        continue
                    if len(cells) != width:
                        if problem := self._misfit(cells):
                            yield Fault(self.label, line, problem)
                            continue
                        cells = cells[:width] + [""] * (width - len(cells))
                    cells.append("")
                    yield line, [cell.strip(" ") for cell in cells] if padded else cells
                return
            except csv.Error as error:
                yield Fault(self.label, following, _explain(error))
                if "field limit" in str(error):
                    # The parser is somewhere inside a cell, and would take the rest of it for rows.
                    return
                following = reader.line_num + first

    def _misfit(self, cells: list[str]) -> str | None:
        if self._is_strict and "".join(self.header[len(cells) :]).strip():
            return f"the row has {len(cells)} cells and the header {len(self.header)}; write the empty ones too"
        # Truedat drops surplus cells, and its connectors may count on that. It reads only ";".
        if (self._separator == ";" and not self._is_strict) or not "".join(cells[len(self.header) :]).strip():
            return None
        return (
            f"the row has {len(cells)} cells and the header {len(self.header)}; "
            "put quotes around a value that holds the separator"
        )


@contextmanager
def open_table(
    source: Path | bytes, label: str, encoding: str, required: Sequence[str], is_strict: bool = False
) -> Iterator[CsvTable]:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        message = f'the encoding "{clip(encoding)}" is unknown; utf-8, cp1252 and utf-16 are examples of known ones'
        raise Unreadable(label, None, message) from None
    with (
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as raw,
        io.TextIOWrapper(raw, encoding, _MARK, newline="") as file,
    ):
        try:
            yield CsvTable(file, label, encoding, required, is_strict)
        except UnicodeError as error:
            message = f"the text is not valid {encoding} ({error}); correct the `encoding` field (--encoding)"
            raise Unreadable(label, None, message) from None


def ignored_columns(table: CsvTable, used: Collection[int]) -> list[str]:
    """A warning that names the columns at other places, if there are any."""
    titles = [clip(title.strip(), 60) for at, title in enumerate(table.header) if at not in used and title.strip()]
    if not titles:
        return []
    more = f" and {len(titles) - _NAMED_COLUMNS:,} more" if titles[_NAMED_COLUMNS:] else ""
    named = listed(titles[:_NAMED_COLUMNS]) + more
    return [f"{table.label}: the {f'columns {named} are' if titles[1:] else f'column {named} is'} ignored"]


def _is_text(text: str) -> bool:
    # Several times faster than searching for a surrogate.
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _first_row(lines: Iterable[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {csv.field_size_limit():,} characters, or a quote is never closed"
    cause = "is never closed" if "end of data" in str(error) else "is not closed at the end of the cell"
    return f'a quote that opens a cell {cause}; write such a value inside quotes, with each " doubled'


def listed(names: Iterable[str]) -> str:
    *others, last = (f'"{name}"' for name in names)
    return f"{', '.join(others)} and {last}" if others else last
