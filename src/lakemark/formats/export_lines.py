"""The export format: JSON Lines of every table, ending in a checksum. See docs/reference/export-format.md."""

import base64
import binascii
import hashlib
import zlib
from collections.abc import Iterator
from typing import IO, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from lakemark import __version__
from lakemark.model import codec
from lakemark.model.dumps import CellType, Dump, Summary, TableDump
from lakemark.model.errors import Invalid
from lakemark.model.records import iso_time, now_millis

T = TypeVar("T")
FORMAT, VERSION = "lakemark-export", 1
# Above the largest aspect with every byte escaped.
_LINE_BYTES = 128 * 1024 * 1024


class _Signature(Struct):
    format: str
    version: int


class _Heading(Struct, omit_defaults=True):
    table: str
    columns: dict[str, CellType]
    counter: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None


class _End(Struct):
    rows: int
    sha256: str


class _Binary(Struct):
    base64: str


_CELLS: dict[CellType, Any] = {
    "integer": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None,
    "real": float | None,
    "boolean": bool | None,
    "text": str | None,
    "bytes": str | _Binary | None,
}


def write_export(dump: Dump, out: IO[bytes]) -> int:
    """Gives the number of rows."""
    digest, count = hashlib.sha256(), 0

    def write(value: object) -> None:
        line = codec.encode(value) + b"\n"
        digest.update(line)
        out.write(line)

    origin = {"lakemark": __version__, "time": iso_time(now_millis())}
    write({"format": FORMAT, "version": VERSION, **origin, **msgspec.structs.asdict(dump.summary)})
    for table in dump.tables:
        write(_Heading(table.name, table.columns, table.counter))
        has_bytes = "bytes" in table.columns.values()
        for row in table.rows:
            write([_spelt(cell) if type(cell) is bytes else cell for cell in row] if has_bytes else row)
            count += 1
    write(_End(count, digest.hexdigest()))
    return count


def _spelt(cell: bytes) -> str | _Binary:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return _Binary(base64.b64encode(cell).decode())


def read_export(source: IO[bytes]) -> Dump:
    """Reads only the first line. A later fault, or a wrong checksum, is raised while the tables are read."""
    reader = _Reader(source)
    try:
        signature = reader.parse(_Signature)
    except Invalid:
        signature = None
    if signature is None or signature.format != FORMAT:
        raise Invalid("this is not a file that `lakemark export` wrote")
    if signature.version != VERSION:
        raise Invalid(f"the export has version {signature.version}, and this Lakemark reads {VERSION}; upgrade it")
    return Dump(reader.parse(Summary), reader.tables())


class _Reader:
    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        # Of the lines before the one in hand.
        self._digest = hashlib.sha256()
        self._line, self._number, self._rows = b"", 0, 0
        self._advance()

    def parse(self, shape: type[T]) -> T:
        return codec.parse(self._line, shape, f"line {self._number:,}")

    def tables(self) -> Iterator[TableDump]:
        self._advance()
        while "table" in self.parse(dict[str, msgspec.Raw]):
            heading = self.parse(_Heading)
            self._advance()
            yield TableDump(heading.table, heading.columns, heading.counter, self._table_rows(heading))
        if self.parse(_End) != _End(self._rows, self._digest.hexdigest()):
            raise Invalid("the export does not match the checksum in its last line: it was damaged or edited")
        if self._read():
            raise Invalid(f"the export goes on after line {self._number:,}, which should be its last")

    def _table_rows(self, heading: _Heading) -> Iterator[tuple[Any, ...]]:
        types = list(heading.columns.values())
        shape: Any = tuple.__class_getitem__(tuple(_CELLS[type_] for type_ in types))
        decode, blobs = msgspec.json.Decoder(shape).decode, [at for at, type_ in enumerate(types) if type_ == "bytes"]
        while self._line.startswith(b"["):
            try:
                row = list(decode(self._line))
                for at in blobs:
                    if (cell := row[at]) is not None:
                        row[at] = cell.encode() if type(cell) is str else base64.b64decode(cell.base64, validate=True)
            except (msgspec.DecodeError, binascii.Error, ValueError, RecursionError) as error:
                raise Invalid(f"line {self._number:,} is not a row of {heading.table}: {error}") from None
            self._rows += 1
            yield tuple(row)
            self._advance()

    def _advance(self) -> None:
        self._digest.update(self._line)
        self._line = self._read()
        self._number += 1
        if len(self._line) == _LINE_BYTES:
            raise Invalid(f"line {self._number:,} is longer than any that `lakemark export` writes")
        if self._number > 1 and not self._line.endswith(b"\n"):
            raise Invalid(f"the export was cut short at line {self._number:,}")

    def _read(self) -> bytes:
        try:
            return self._source.readline(_LINE_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            raise Invalid(f"the export cannot be read past line {self._number:,}: {error}") from None
