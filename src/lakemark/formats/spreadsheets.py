"""Telling what a spreadsheet did to a cell from what a person did."""

import re

# Excel keeps no more of a cell. Escapes and line ends count, so what it leaves of a text can be a little shorter.
_EXCEL_CHARS, _NEARLY = 32_767, 30_000
_CONTROL = re.compile(r"[\x00-\t\x0e-\x1f\ufeff\ufffd]")
_TRUTHS = frozenset(("true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso", "vero", "waar", "onwaar"))
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WORD_OF_VALUE = re.compile(rf"(?:{_MONTHS})[a-z]{{0,6}}|[ap]m|(?<=\d)[et](?=[-+\d])")
_NUMERIC = re.compile(r"[-+\d\s.,:/%$€£¥()]{1,60}")
_SAFE_NUMBER = re.compile(r"0|[1-9]\d{0,10}")
_FORMULA_ERROR = re.compile(r"#(NAME\?|N/A|REF!|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!)|Err:\d{3}")


def plain(text: str) -> str:
    """What is left of a text without its line ends, tabs and control characters, which spreadsheets respell or drop."""
    return _CONTROL.sub("", "\n".join(text.replace("\xa0", " ").splitlines())).strip()


def is_same(written: str, cell: str, encoding: str) -> bool:
    """A file that is saved in a narrow encoding has "?" for each character that this lacks."""
    return cell == written or plain(cell) in (
        plain(written),
        plain(written.encode(encoding, "replace").decode(encoding)),
    )


def damage(written: str, cell: str) -> str | None:
    """What a spreadsheet has probably done to a text, if that explains a cell which differs from it."""
    if len(written) > _EXCEL_CHARS and _NEARLY < len(cell) <= _EXCEL_CHARS:
        return f"cut it to {_EXCEL_CHARS:,} characters"
    written, cell = written.strip().lower(), cell.strip().lower()
    if written in _TRUTHS and cell in _TRUTHS and {written, cell} != {"true", "false"}:
        return "took it for a truth value"
    if _is_value(written) and _is_value(cell) and not _SAFE_NUMBER.fullmatch(written):
        return "took it for a number or a date"
    return None


def is_formula_error(cell: str) -> bool:
    return bool(_FORMULA_ERROR.fullmatch(cell.strip()))


def _is_value(text: str) -> bool:
    return bool(_NUMERIC.fullmatch(_WORD_OF_VALUE.sub("", text))) and any(map(str.isdigit, text))
