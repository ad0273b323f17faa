"""A job with the text of the files that it includes written in their place.

Files are found as Lightbend's config library finds them, which is SeaTunnel's parser.
"""

import json
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lakemark.formats import hocon
from lakemark.formats.hocon import Document, Field, Include, Kind, Value
from lakemark.model import limits
from lakemark.model.errors import Invalid, clip

# A name with none of these stands for all three files, and the later overrides the earlier.
_EXTENSIONS = (".properties", ".json", ".conf")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://|(?:file|jar|https?|ftp):", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    text: str
    document: Document
    # The keys of the object that it is included in, unless that is the job itself.
    neighbours: frozenset[str] | None


class ExpandedJob:
    """Errors and warnings begin with their file and line."""

    def __init__(self, path: Path) -> None:
        self.warnings: list[str] = []
        self._parts: list[str] = []
        self._line = 1
        # From each of these lines of the result on, the text is that of a file from one of its lines on.
        self._origins: list[tuple[int, Path, int]] = []
        self._files = self._bytes = 0
        self._open = [os.path.realpath(path)]
        text = _decoded(path, _read(path))
        if path.suffix.lower() == ".json":
            self._write(text, path, 1)
        else:
            self._expand(_File(path, text, _scanned(path, text), None), 0, len(text))
        self.text = "".join(self._parts)

    def place(self, line: int) -> str:
        """Where a line of `text` was written."""
        first, path, own = self._origins[bisect_right(self._origins, line, key=lambda origin: origin[0]) - 1]
        return f"{path}: line {own + line - first}"

    def _write(self, text: str, path: Path, line: int) -> int:
        """Gives the line of the file that the text ends on."""
        self._origins.append((self._line, path, line))
        self._parts.append(text)
        self._line += (ends := text.count("\n"))
        return line + ends

    def _end_line(self) -> None:
        self._parts.append("\n")
        self._line += 1

    def _expand(self, file: _File, at: int, end: int) -> None:
        text = file.text
        line = text.count("\n", 0, at) + 1
        keys: dict[int, frozenset[str]] = {}
        for include in file.document.includes:
            line = self._write(text[at : include.start], file.path, line)
            at, where = include.start, f"{file.path}: line {line}"
            if include.form == "classpath":
                continue
            if include.form == "url" or (not include.form and _URL.match(include.name)):
                # The URL may hold a password.
                self.warnings.append(f"{where}: a URL is never fetched, so nothing that it includes is filled")
                continue
            if include.owner and include.owner.start not in keys:
                keys[include.owner.start] = _keys(include.owner.fields)
            neighbours = keys[include.owner.start] if include.owner else file.neighbours
            for path in self._paths(include, file.path, where):
                # On lines of its own, as it may end in a comment.
                self._end_line()
                self._include(path, neighbours, where)
                self._end_line()
            line, at = line + text.count("\n", at, include.end), include.end
            # What took the include's place may be empty, or end in a comma of its own.
            if include.comma is not None:
                line, at = self._write(text[at : include.comma], file.path, line), include.comma + 1
        self._write(text[at:end], file.path, line)

    def _paths(self, include: Include, includer: Path, where: str) -> list[Path]:
        names = [include.name] if include.name.endswith(_EXTENSIONS) else [include.name + end for end in _EXTENSIONS]
        folder = Path() if include.form == "file" else includer.parent
        try:
            paths = [folder / name for name in names if (folder / name).is_file()]
        except OSError as error:
            raise Invalid(f"{where}: cannot read {clip(include.name)}: {error.strerror}") from None
        if not paths:
            missing = f"{where}: there is no file {clip(str(folder / names[-1]))}"
            if include.is_required:
                raise Invalid(f"{missing}, and the include is required")
            self.warnings.append(f"{missing}, so the include is left out")
        return paths

    def _include(self, path: Path, neighbours: frozenset[str] | None, where: str) -> None:
        real = os.path.realpath(path)
        if real in self._open:
            raise Invalid(f"{where}: {path} would include itself")
        if len(self._open) > limits.INCLUDE_DEPTH:
            raise Invalid(f"{where}: includes are nested more than {limits.INCLUDE_DEPTH} deep")
        if path.suffix == ".properties":
            self._leave(path, where, "it is not HOCON")
            return
        text = self._counted(path, where)
        document = _scanned(path, text)
        if neighbours is not None:
            own = _keys(document.fields)
            if any(name in own or name in neighbours for name in _references(document.fields)):
                # HOCON looks beside the include first. Written in place, these would be looked up from the root only.
                self._leave(path, where, "its substitutions refer to keys of the object that includes it")
                return
            neighbours = neighbours | own if document.includes else neighbours
        self._open.append(real)
        self._expand(_File(path, text, document, neighbours), document.start, document.end)
        self._open.pop()

    def _counted(self, path: Path, where: str) -> str:
        content = _read(path, limits.INCLUDED_BYTES - self._bytes + 1)
        self._files, self._bytes = self._files + 1, self._bytes + len(content)
        if self._files > limits.INCLUDED_FILES:
            raise Invalid(f"{where}: the job includes more than {limits.INCLUDED_FILES:,} files")
        if self._bytes > limits.INCLUDED_BYTES:
            raise Invalid(f"{where}: the job includes more than {limits.INCLUDED_BYTES:,} bytes")
        return _decoded(path, content).removeprefix("\ufeff")

    def _leave(self, path: Path, where: str, reason: str) -> None:
        """For SeaTunnel to read, from whichever folder the filled job is in."""
        self._parts.append(f"include required(file({json.dumps(str(path.absolute()))}))")
        self.warnings.append(f"{where}: {path} stays an include and is not filled, as {reason}")


def _read(path: Path, most: int = -1) -> bytes:
    try:
        # As bytes, so that line ends and a byte order mark survive.
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None


def _decoded(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path}: line {line}: this is not UTF-8; save the file as UTF-8") from None


def _scanned(path: Path, text: str) -> Document:
    try:
        return hocon.scan_document(text)
    except Invalid as error:
        raise error.within(str(path)) from None


def _keys(fields: list[Field]) -> frozenset[str]:
    return frozenset(field.path[0] for field in fields)


def _references(fields: list[Field]) -> Iterator[str]:
    """The first name of each substitution. `user = ${user}` is left out: that is a placeholder."""
    for field in fields:
        yield from (name.partition(".")[0] for name in _substitutions(field.value) if [name] != field.path)


def _substitutions(value: Value) -> Iterator[str]:
    yield from (piece.text for piece in value.pieces if piece.kind is Kind.SUBSTITUTION)
    for inner in [*(field.value for field in value.fields), *value.items]:
        yield from _substitutions(inner)
