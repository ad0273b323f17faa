"""Queuing a load, unless the header of one of its CSV files already shows that it would fail."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import msgspec

from lakemark.catalog.assets.systems import find_system
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.csv.job_state import LOAD, JobSettings
from lakemark.catalog.ingestion.job_records import JobRecord, JobRecords
from lakemark.formats import structure_csv
from lakemark.model import limits, urns
from lakemark.model.access import Right
from lakemark.model.errors import Forbidden, NotFound, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, Node

PARTS: tuple[structure_csv.Part, ...] = ("structures", "fields", "relations")


class NewSystemName(NamedTuple):
    metalake: Node
    name: str


def _check(settings: JobSettings, folder: Path) -> None:
    for part in PARTS:
        if part in settings.labels:
            structure_csv.check_header(folder / part, part, settings.labels[part], settings.encoding)


@contextmanager
def first_rows(files: Mapping[str, IO[bytes]]) -> Iterator[Path]:
    """A folder with the start of each file, under the name of its part."""
    with TemporaryDirectory() as folder:
        for part, file in files.items():
            (Path(folder) / part).write_bytes(b"".join(file.readlines(2 * limits.ROW_BYTES)))
            file.seek(0)
        yield Path(folder)


def destination(snapshot: Snapshot, given: str, may_create: bool) -> Node | NewSystemName:
    try:
        return find_system(snapshot, given)
    except NotFound:
        if not may_create:
            raise
    check_name(given)
    if (metalake := snapshot.node(urns.DEFAULT_METALAKE)) is None:
        raise Forbidden(f"{clip(snapshot.caller.name)} may not create systems")
    return NewSystemName(metalake, given)


async def submit_load(
    records: JobRecords,
    caller: Caller,
    system: Node | NewSystemName,
    settings: JobSettings,
    files: Mapping[str, IO[bytes]],
) -> JobRecord:
    """A new system is created by the job, so that an upload that fails or is only tried leaves none behind."""
    right = Right.WRITE
    if isinstance(system, NewSystemName):
        system, settings.new_system, right = system.metalake, system.name, Right.CREATE_SYSTEM
    check = partial(_check, settings)
    return await records.submit(caller, LOAD, system, msgspec.to_builtins(settings), files, check, needs=right)
