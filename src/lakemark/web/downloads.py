"""CSV files for people to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from lakemark.formats.csv_escapes import escape
from lakemark.web.pages import HEADERS


def csv_lines(rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows([escape(cell) if cell else "" for cell in row] for row in rows)
    return buffer.getvalue().encode(errors="replace")


def csv_header(names: Sequence[str]) -> bytes:
    # The byte order mark tells Excel that it is UTF-8.
    return "\ufeff".encode() + csv_lines([names])


def attachment(name: str) -> dict[str, str]:
    return {**HEADERS, "Content-Disposition": f'attachment; filename="{name}"'}
