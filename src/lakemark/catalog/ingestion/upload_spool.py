"""Uploads wait in the database, so that a job outlives the server that took it. Local copies are throwaway."""

import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from lakemark.model.errors import Unavailable
from lakemark.store import uploads
from lakemark.store.store import Store

# Each is a transaction of its own, for which other writers wait.
CHUNK_BYTES = 1024 * 1024
_ABANDONED_SECONDS = 86_400


class Spool:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def keep(self, token: str, files: Mapping[str, IO[bytes]], check: Callable[[Path], None] | None) -> int:
        """Gives the number of chunks. `check` first sees a folder with the files, and may refuse them."""
        chunks = 0
        with self.workplace() as folder:
            for name, source in files.items():
                with (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
            if check is not None:
                check(folder)
            for name in files:
                for content in _pieces(folder / name):
                    add = partial(uploads.add, token=token, number=chunks, file=name, content=zlib.compress(content, 1))
                    self._store.submit(add).result()
                    chunks += 1
        return chunks

    def fetch(self, token: str, folder: Path) -> Iterator[str]:
        """Write a job's files into a folder. Yields the file's name after each chunk, so that it can be given up."""
        for number in count():
            if (found := self._store.snapshot(partial(uploads.chunk, token=token, number=number))) is None:
                return
            name, content = found
            # A restored database may come from anywhere.
            with (folder / Path(name).name).open("ab") as file:
                file.write(zlib.decompress(content))
            yield name

    @contextmanager
    def workplace(self) -> Iterator[Path]:
        """An empty folder, for the time being."""
        try:
            self._folder.mkdir(exist_ok=True)
            self._sweep()
            with TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        except OSError as error:
            raise Unavailable(f"cannot keep the upload: {error.strerror}") from None

    def _sweep(self) -> None:
        """What a killed process left."""
        for folder in self._folder.glob("*/"):
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


def _pieces(path: Path) -> Iterator[bytes]:
    """An empty file has one too."""
    with path.open("rb") as file:
        yield file.read(CHUNK_BYTES)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")
