"""Queuing a load, unless the header of one of its CSV files already shows that it would fail."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import msgspec

from lakemark.catalog.ingestion.csv.job_state import LOAD, JobSettings
from lakemark.catalog.ingestion.job_records import JobRecord, JobRecords
from lakemark.formats import structure_csv
from lakemark.model import limits
from lakemark.model.records import Caller, Node

PARTS: tuple[structure_csv.Part, ...] = ("structures", "fields", "relations")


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


def check_headers(settings: JobSettings, files: Mapping[str, IO[bytes]]) -> None:
    """Ahead of `submit_load`, for when there is no system yet."""
    with first_rows(files) as folder:
        _check(settings, folder)


async def submit_load(
    records: JobRecords, caller: Caller, system: Node, settings: JobSettings, files: Mapping[str, IO[bytes]]
) -> JobRecord:
    return await records.submit(caller, LOAD, system, msgspec.to_builtins(settings), files, partial(_check, settings))
