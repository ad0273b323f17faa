"""A scanner for HOCON, and so for JSON, that keeps the place of every value and merges nothing.

Messages never quote the text, which may hold passwords.
"""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto

from lakemark.model import limits
from lakemark.model.errors import Invalid

_SPACE = re.compile(r"(?:[^\S\n]|\ufeff)+")
_GAP = re.compile(r"[\s\ufeff]+|(?:#|//)[^\n]*")
# A plus sign is reserved, except in a number's exponent.
_BARE = re.compile(r'-?[0-9.]+[eE]\+[0-9]+|[^\s\ufeff$"{}\[\]:=,+#`^?!@*&\\/]+|/(?!/)')
_SUBSTITUTION = re.compile(r"\$\{\??([^{}\n]*)\}")
# Quotes beyond the closing three belong to the string.
_TRIPLE_END = re.compile(r'"{3,}')
_SEPARATOR = re.compile(r"[:=]|\+=")
_INCLUDE = re.compile(r'include\s+(?="|(?:required|file|url|classpath)\()')
_INCLUDE_FORM = re.compile(r"(required\(\s*)?(?:(file|url|classpath)\(\s*)?")
_CLOSING = re.compile(r"\s*\)")
_STRINGS = json.JSONDecoder()


class Kind(Enum):
    QUOTED = auto()
    TRIPLE = auto()
    BARE = auto()
    SPACE = auto()
    SUBSTITUTION = auto()


@dataclass(slots=True)
class Piece:
    """`text` is what the piece means: a string without its quotes and escapes, or a substitution's name."""

    kind: Kind
    start: int
    end: int
    text: str


@dataclass(slots=True)
class Field:
    """`path` is the key cut at its unquoted dots."""

    path: list[str]
    key: list[Piece]
    value: "Value"


@dataclass(slots=True)
class Value:
    """HOCON joins what stands side by side, so one value can have several pieces, objects or lists."""

    start: int
    pieces: list[Piece]
    fields: list[Field]
    items: list["Value"]
    is_text: bool = True


@dataclass(slots=True)
class Include:
    """`form` is file, url, classpath or empty. `owner` is the object around it, unless that is the outermost."""

    start: int
    end: int
    name: str
    form: str
    is_required: bool
    owner: Value | None
    comma: int | None = None


@dataclass(slots=True)
class Document:
    """From `start` to `end` is the outermost object without its braces."""

    start: int
    end: int
    fields: list[Field]
    includes: list[Include]


class InvalidLine(Invalid):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


def scan(text: str) -> list[Field]:
    """The fields of the outermost object, in the order written and with every repetition."""
    return scan_document(text).fields


def scan_document(text: str) -> Document:
    return _Scanner(text).document()


def invalid_at(text: str, at: int, cause: str) -> Invalid:
    return InvalidLine(text.count("\n", 0, at) + 1, cause)


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._includes: list[Include] = []

    def document(self) -> Document:
        self._skip_gaps()
        if self._next == "[":
            raise self._invalid("a job is an object, not a list")
        root = Value(self._at, [], [], [])
        closer = "}" if self._next == "{" else ""
        self._members(root, closer, 1)
        start, end = (root.start + 1, self._at - 1) if closer else (0, self._at)
        self._skip_gaps()
        if self._next:
            raise self._invalid("there is text after the job's closing brace")
        return Document(start, end, root.fields, self._includes)

    @property
    def _next(self) -> str:
        return self._text[self._at : self._at + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _skip_gaps(self) -> bool:
        """Pass blanks and comments, and tell whether a line ended among them."""
        start = self._at
        while self._take(_GAP):
            pass
        return self._text.find("\n", start, self._at) >= 0

    def _members(self, into: Value, closer: str, depth: int) -> None:
        """Read an object or a list. Without a closer, it is the outermost object with its braces left out."""
        if depth > limits.JSON_DEPTH:
            raise self._invalid(f"objects and lists are nested more than {limits.JSON_DEPTH} deep")
        opened = self._at
        self._at += len(closer)
        self._skip_gaps()
        while self._next != closer:
            if not self._next:
                raise invalid_at(self._text, opened, f"this {self._text[opened]} is never closed")
            include = None
            if closer == "]":
                into.items.append(self._value(depth))
            elif keyword := self._take(_INCLUDE):
                include = self._include(keyword.start(), into if depth > 1 else None)
            else:
                into.fields.append(self._field(depth))
            on_new_line = self._skip_gaps()
            if self._next == ",":
                if include:
                    include.comma = self._at
                self._at += 1
                self._skip_gaps()
            elif not on_new_line and self._next not in (closer, ""):
                raise self._unexpected("a comma or a new line")
        self._at += len(closer)

    def _include(self, start: int, owner: Value | None) -> Include:
        opening = self._take(_INCLUDE_FORM)
        required, form = opening.groups() if opening else (None, None)
        name = self._piece() if self._next == '"' else None
        if not name or not all(self._take(_CLOSING) for opened in (required, form) if opened):
            raise invalid_at(
                self._text, start, 'an include looks like include "NAME" or include required(file("NAME"))'
            )
        self._includes.append(Include(start, self._at, name.text, form or "", bool(required), owner))
        return self._includes[-1]

    def _field(self, depth: int) -> Field:
        key = _trimmed(list(iter(self._piece, None)))
        if not key:
            raise self._unexpected("a key")
        if any(piece.kind is Kind.SUBSTITUTION for piece in key):
            raise self._invalid("a substitution cannot be a key")
        self._skip_gaps()
        if self._take(_SEPARATOR):
            self._skip_gaps()
        elif self._next != "{":
            raise invalid_at(self._text, key[0].start, "a key must be followed by =, : or {")
        return Field(_path(key), key, self._value(depth))

    def _value(self, depth: int) -> Value:
        value = Value(self._at, [], [], [])
        while True:
            if piece := self._piece():
                value.pieces.append(piece)
            elif self._next in ("{", "["):
                value.is_text = False
                self._members(value, "}" if self._next == "{" else "]", depth + 1)
            else:
                break
        if self._at == value.start:
            raise self._unexpected("a value")
        if not value.is_text and any(piece.kind not in (Kind.SPACE, Kind.SUBSTITUTION) for piece in value.pieces):
            raise invalid_at(self._text, value.start, "text stands beside an object or a list; quote it or add a comma")
        _trimmed(value.pieces)
        return value

    def _piece(self) -> Piece | None:
        start = self._at
        if self._text.startswith('"""', start):
            if not (end := _TRIPLE_END.search(self._text, start + 3)):
                raise self._invalid('this """ is never closed')
            self._at = end.end()
            return Piece(Kind.TRIPLE, start, self._at, self._text[start + 3 : self._at - 3])
        if self._next == '"':
            try:
                text, self._at = _STRINGS.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                if "escape" in error.msg:
                    raise self._invalid("a string has an unknown escape; write a backslash as \\\\") from None
                raise self._invalid("a string is not closed on its line, or holds a control character") from None
            return Piece(Kind.QUOTED, start, self._at, text)
        if self._text.startswith("${", start):
            if not (match := self._take(_SUBSTITUTION)):
                raise self._invalid("this ${ is never closed")
            return Piece(Kind.SUBSTITUTION, start, self._at, match[1].strip().replace('"', ""))
        if match := self._take(_BARE):
            return Piece(Kind.BARE, start, self._at, match[0])
        if match := self._take(_SPACE):
            return Piece(Kind.SPACE, start, self._at, match[0])
        return None

    def _unexpected(self, wanted: str) -> Invalid:
        if not self._next:
            return self._invalid(f"expected {wanted}, but the file ends")
        advice = "" if self._next in "{}[]," else "; text with this character needs quotes"
        return self._invalid(f"expected {wanted}, not {self._next}{advice}")

    def _invalid(self, cause: str) -> Invalid:
        return invalid_at(self._text, self._at, cause)


def _trimmed(pieces: list[Piece]) -> list[Piece]:
    while pieces and pieces[-1].kind is Kind.SPACE:
        pieces.pop()
    return pieces


def _path(key: list[Piece]) -> list[str]:
    names: list[list[str]] = [[]]
    for piece in key:
        first, *others = piece.text.split(".") if piece.kind is Kind.BARE else [piece.text]
        names[-1].append(first)
        names.extend([other] for other in others)
    return ["".join(name) for name in names]
