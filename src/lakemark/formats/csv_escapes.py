"""Apostrophes that keep a spreadsheet from running text as a formula, and that can be taken out again."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# The column whose presence says that a file's cells are escaped. Without it an apostrophe is a plain character.
ESCAPED = "lakemark:escaped"

# Excel in East Asian locales accepts the full-width signs too.
_SIGNS = r"-=+@\uff0d\uff1d\uff0b\uff20"
# Earlier apostrophes count as part of the danger, so that text which looks escaped gets one more and survives.
# Empty and blank text is escaped too, which tells it from an absent value and from a blank row.
_AT_START = rf"""(?=['" ]*[{_SIGNS}\t\r\n]|['\s]*\Z)"""
# A spreadsheet that expects another separator begins cells in the middle of ours.
_BREAK = r"(?<=[;,\t\r\n])"
_INSIDE = rf"""(?=['"]*[{_SIGNS}])"""
_NEEDED = re.compile(rf"\A{_AT_START}|{_BREAK}{_INSIDE}")
_ADDED = re.compile(rf"\A'{_AT_START}|{_BREAK}'{_INSIDE}")


def escape(text: str | None) -> str:
    return "" if text is None else _NEEDED.sub("'", text)


def unescape(cell: str) -> str:
    return _ADDED.sub("", cell) if "'" in cell else cell


def csv_lines(rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([escape(cell) if cell else "" for cell in row] for row in rows)
    return buffer.getvalue().encode(errors="replace")


def csv_header(names: Sequence[str]) -> bytes:
    # The byte order mark tells Excel that it is UTF-8.
    return "\ufeff".encode() + csv_lines([names])
