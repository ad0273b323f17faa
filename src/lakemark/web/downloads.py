"""CSV files for people to open in a spreadsheet."""

from lakemark.web.pages import HEADERS


def attachment(name: str) -> dict[str, str]:
    return {**HEADERS, "Content-Disposition": f'attachment; filename="{name}"'}
