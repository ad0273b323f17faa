"""Backups and exports, and making a catalog from either. They work on the database itself, with or without a server."""

import gzip
import hashlib
import io
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Struct

from lakemark import __version__
from lakemark.catalog.ingestion.csv.job_state import JobState
from lakemark.catalog.ingestion.job_records import drop_inputs
from lakemark.formats.export_lines import read_export, write_export
from lakemark.model import codec
from lakemark.model.dumps import Summary
from lakemark.model.errors import Invalid, KeyUnavailable, SetupError
from lakemark.model.records import iso_time, now_millis
from lakemark.model.structures import Fault
from lakemark.server.drafts import drafted
from lakemark.server.services import key_source, locked
from lakemark.server.settings import Settings
from lakemark.store import backup, jobs, uploads
from lakemark.store.database import Database
from lakemark.store.migrate import database_at, open_database

# Standard input or output.
PIPE = Path("-")
_DATABASE, _MANIFEST = "catalog.db", "backup.json"
_GZIP_MAGIC = b"\x1f\x8b"


class _Manifest(Struct):
    lakemark: str
    time: str
    catalog: Summary
    # Of the database file.
    sha256: str


def back_up(settings: Settings, folder: Path) -> Summary:
    time = iso_time(now_millis())
    with drafted(folder) as draft:
        draft.mkdir(mode=0o700)
        summary = backup.copy_to_file(database_at(settings.data, settings.database), draft / _DATABASE)
        manifest = _Manifest(__version__, time, summary, _checksum(draft / _DATABASE))
        (draft / _MANIFEST).write_bytes(msgspec.json.format(codec.encode(manifest)) + b"\n")
    return summary


def restore(settings: Settings, folder: Path) -> Summary:
    try:
        manifest = codec.parse((folder / _MANIFEST).read_bytes(), _Manifest, str(folder / _MANIFEST))
        checksum = _checksum(folder / _DATABASE)
    except OSError as error:
        raise Invalid(f"{folder} is not a backup: cannot read {error.filename}: {error.strerror}") from None
    if checksum != manifest.sha256:
        raise Invalid(f"{folder / _DATABASE} does not match its checksum: it has changed since the backup was made")
    _create(settings, lambda database: backup.fill_from_file(database, folder / _DATABASE))
    return manifest.catalog


def export(settings: Settings, path: Path) -> Summary:
    with ExitStack() as stack:
        dump = stack.enter_context(backup.dumping(database_at(settings.data, settings.database)))
        out: IO[bytes] = sys.stdout.buffer
        if path != PIPE:
            draft = stack.enter_context(drafted(path))
            draft.touch(0o600)
            out = stack.enter_context(draft.open("wb"))
        if path.suffix == ".gz":
            packer = stack.enter_context(gzip.GzipFile("", "wb", 3, out))
            out = stack.enter_context(io.BufferedWriter(cast(io.RawIOBase, packer), 1024 * 1024))
        write_export(dump, out)
    return dump.summary


def import_(settings: Settings, path: Path) -> Summary:
    with ExitStack() as stack:
        try:
            file = cast(io.BufferedReader, sys.stdin.buffer) if path == PIPE else stack.enter_context(path.open("rb"))
            is_packed = file.peek(2).startswith(_GZIP_MAGIC)
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from None
        dump = read_export(cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file)
        _create(settings, lambda database: backup.load(database, dump))
    return dump.summary


def key_warning(settings: Settings, key_ids: list[str]) -> str | None:
    """What to do if these settings cannot open the secrets."""
    try:
        keys = key_source(settings).read()
    except KeyUnavailable as error:
        return f"Secrets cannot be opened: {error}."
    if missing := [id_ for id_ in key_ids if id_ not in keys.by_id]:
        return f"Secrets cannot be opened until {keys.source} holds the key {', '.join(missing)}."
    return None


def _create(settings: Settings, fill: Callable[[Database], object]) -> None:
    with ExitStack() as stack:
        try:
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(settings.data))
        except OSError as error:
            raise SetupError(f"cannot use {error.filename}: {error.strerror}") from None
        fill(database_at(settings.data, settings.database))
        with closing(open_database(settings.data, settings.database).connect()) as db, db.transaction(write=True):
            # A load goes on from its upload, if the copy is of a format that has it.
            for job in jobs.unfinished(db):
                if uploads.count(db, job.token):
                    continue
                state = msgspec.convert(job.state, JobState)
                state.errors = [Fault("", None, "the catalog was copied before this job ended; send it again")]
                state.counts["errors"] = 1
                jobs.update(db, job.id, "failed", state)
                drop_inputs(db, job)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
