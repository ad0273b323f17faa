"""Where files are kept. Every file that a crawl reads is opened here or in `s3.py`, never by its format's library."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from lakemark.model.errors import Invalid, clip


class File(NamedTuple):
    # Absolute, or beginning with its bucket.
    path: str
    size: int
    # In milliseconds.
    modified: int


class Unlisted(NamedTuple):
    """A folder or a link that cannot be looked into."""

    path: str
    reason: str


class Storage(Protocol):
    def check(self, folder: str) -> None:
        """Raises if it cannot be listed."""

    def walk(self, folder: str) -> Iterator[File | Unlisted]:
        """At any depth. It may leave out what has a dot at the start of its name."""

    def open(self, path: str, size: int | None = None) -> IO[bytes]:
        """Its size, if known, can spare a request."""


def allowed_path(path: str, folders: Sequence[str]) -> str:
    """With its links followed."""
    real = os.path.realpath(path)
    if not any(Path(real).is_relative_to(folder) for folder in folders):
        raise Invalid(f"{clip(path)} is in none of the folders given to the server as --crawl-folder")
    return real


class LocalStorage:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders

    def check(self, folder: str) -> None:
        os.scandir(allowed_path(folder, self._folders)).close()

    def walk(self, folder: str) -> Iterator[File | Unlisted]:
        """A folder that has two paths is listed once, by the path with no link if there is one."""
        self.check(folder)
        waiting, links, seen = [folder], list[str](), set[str]()
        while waiting or links:
            path = waiting.pop() if waiting else links.pop()
            try:
                if (real := allowed_path(path, self._folders)) in seen:
                    continue
                seen.add(real)
                with os.scandir(real) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except (OSError, Invalid) as error:
                yield Unlisted(path, str(error))
                continue
            for entry in (entry for entry in entries if not entry.name.startswith(".")):
                inner = f"{path.rstrip('/')}/{entry.name}"
                try:
                    if entry.is_symlink():
                        allowed_path(inner, self._folders)
                    status = entry.stat()
                    if entry.is_dir():
                        (links if entry.is_symlink() else waiting).append(inner)
                    elif entry.is_file():
                        yield File(inner, status.st_size, status.st_mtime_ns // 1_000_000)
                except (OSError, Invalid) as error:
                    yield Unlisted(inner, str(error))

    def open(self, path: str, size: int | None = None) -> IO[bytes]:
        real = Path(allowed_path(path, self._folders))
        # Opening a pipe would wait for ever.
        if not real.is_file():
            raise Invalid(f"{clip(path)} is not a file")
        return io.BufferedReader(io.FileIO(real))
