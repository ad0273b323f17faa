"""Writing structures as CSV files that load back unchanged, and that a spreadsheet can open safely."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from msgspec import Struct, field

from lakemark.formats.csv_escapes import ESCAPED, escape
from lakemark.formats.csv_metadata import METADATA, MUTABLE, NULLABLE, Key, MetadataKeys, json_column
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.structures import DEFAULT_RELATION

STRUCTURES_FILE = "structures.csv"
RELATIONS_FILE = "relations.csv"

# Keys can be data themselves, such as a date for each partition. Further ones go to the JSON column.
_MOST_COLUMNS = 200
# A header has no escapes, so a key with a dot, a separator or a space at its edge cannot stand in it.
_PLAIN_KEY = re.compile(r'(?!\s)[^.;,"\x00-\x1f]{1,100}(?<!\s)')


class Parent(Struct):
    external_id: str
    type: str = DEFAULT_RELATION


class Structure(Struct):
    external_id: str
    name: str
    group: str
    type: str
    class_: str | None = field(default=None, name="class")
    description: str | None = None
    metadata: Json | None = None
    mutable_metadata: Json | None = None
    parents: list[Parent] | None = None


class Written(Struct):
    structures: int = 0
    relations: int = 0


class _Columns:
    """The `m:` or `mm:` columns, which grow as keys turn up."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._keys = MetadataKeys()
        self._places: dict[Key, int] = {}
        self._needs_json = False

    def cells(self, value: Json | None) -> list[str]:
        """The JSON cell, then a cell for each column so far."""
        placed: dict[int, str] = {}
        rest = self._spread(value or {}, (), placed)
        self._needs_json |= bool(rest)
        return [escape(codec.encode(rest).decode()) if rest else ""] + [
            placed.get(at, "") for at in range(max(placed, default=-1) + 1)
        ]

    def _spread(self, value: Json, path: Key, placed: dict[int, str]) -> Json:
        """Put into columns what they can hold, and give the rest."""
        rest: Json = {}
        for name, item in value.items():
            key = (*path, name)
            if not _PLAIN_KEY.fullmatch(name):
                rest[name] = item
            elif isinstance(item, dict) and item:
                if inner := self._spread(item, key, placed):
                    rest[name] = inner
            elif (cell := self._cell(key, item)) and (at := self._place(key)) is not None:
                placed[at] = cell
            else:
                rest[name] = item
        return rest

    def _cell(self, key: Key, item: object) -> str | None:
        if self._prefix == METADATA and key == (NULLABLE,):
            # Excel would save "true" in the user's language, which then reads as false.
            return ("yes" if item else "no") if isinstance(item, bool) else None
        return escape(item) if isinstance(item, str) else None

    def _place(self, key: Key) -> int | None:
        if key not in self._places and len(self._places) < _MOST_COLUMNS and not self._keys.clash(key):
            self._keys.add(key)
            self._places[key] = len(self._places)
        return self._places.get(key)

    def header(self) -> list[str]:
        names = [f"{self._prefix}:{'.'.join(key)}" for key in self._places]
        return [*names, json_column(self._prefix)] if self._needs_json else names

    def complete(self, cells: list[str]) -> list[str]:
        """Lay out what `cells` gave, now that all columns are known."""
        padded = cells[1:] + [""] * (len(self._places) + 1 - len(cells))
        return padded + cells[:1] if self._needs_json else padded


def write_structures(structures: Iterable[Structure], folder: Path) -> Written:
    """Write both files into `folder`. Earlier ones are replaced only once the last structure has arrived."""
    written, metadata, mutable = Written(), _Columns(METADATA), _Columns(MUTABLE)
    # The rows wait on disk, because the header names every key.
    with TemporaryDirectory(dir=folder, prefix=".export-") as scratch, TemporaryFile(dir=scratch) as spool:
        with _writing(Path(scratch, RELATIONS_FILE)) as write:
            write(["parent_external_id", "child_external_id", "relation_type_name", ESCAPED])
            for one in structures:
                texts = (one.external_id, one.name, one.group, one.type, one.class_, one.description)
                row = (list(map(escape, texts)), metadata.cells(one.metadata), mutable.cells(one.mutable_metadata))
                spool.write(codec.encode(row) + b"\n")
                written.structures += 1
                for parent in one.parents or ():
                    write([escape(parent.external_id), escape(one.external_id), escape(parent.type), ""])
                    written.relations += 1
        spool.seek(0)
        with _writing(Path(scratch, STRUCTURES_FILE)) as write:
            fixed = ["external_id", "name", "group", "type", "class", "description"]
            write([*fixed, *metadata.header(), *mutable.header(), ESCAPED])
            for cells, versioned, unversioned in map(codec.decode, spool):
                write([*cells, *metadata.complete(versioned), *mutable.complete(unversioned), ""])
        for name in (STRUCTURES_FILE, RELATIONS_FILE):
            Path(scratch, name).replace(folder / name)
    return written


@contextmanager
def _writing(path: Path) -> Iterator[Callable[[list[str]], object]]:
    # Without a BOM, Excel reads the system's code page. A `sep=` line would make it overlook the BOM.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        yield csv.writer(file, delimiter=";").writerow
