"""Making a file or folder under a hidden name, and clearing away what a killed process left of one."""

import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lakemark.model.errors import Conflict, SetupError

_DRAFT, _LOCK, _NEW_LOCK = "draft", "lakemark.lock", "lakemark.lock.new"
_HOLDER = re.compile(r"\..+\.[a-z0-9_]{8}\.partial", re.DOTALL)
_OF_BACKUP = re.compile(r"backup\.json|catalog\.db(-wal|-shm|-journal)?")
# Earlier releases took no lock, and some file systems give none. Such a draft is judged by when it was last written.
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A place to make a file or folder, which gets its name only once it is whole and on disk."""
    if os.path.lexists(path):
        raise Conflict(f"{path} exists already; give a new name")
    _remove_abandoned(path.parent)
    try:
        with TemporaryDirectory(".partial", f".{path.name}.", path.parent) as holder, _in_use(Path(holder)):
            yield (draft := Path(holder) / _DRAFT)
            for made in (*draft.glob("*"), draft):
                _sync(made)
            draft.rename(path)
        _sync(path.parent)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _in_use(holder: Path) -> Iterator[None]:
    """The system drops the lock when the process ends, however it ends. The file has its name only once it is held."""
    with (holder / _NEW_LOCK).open("wb") as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (holder / _NEW_LOCK).rename(holder / _LOCK)
        yield


def _remove_abandoned(folder: Path) -> None:
    """Whatever they were to be called, as most backups are named by their date. A failure here stops no backup."""
    with suppress(OSError):
        for holder in (path for path in folder.iterdir() if _HOLDER.fullmatch(path.name)):
            with suppress(OSError):
                if _is_ours(holder) and _is_abandoned(holder):
                    shutil.rmtree(holder)


def _is_ours(holder: Path) -> bool:
    """Whether it is this user's, and holds nothing but what a backup or an export puts there."""
    found = holder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        return False
    entries = list(holder.iterdir())
    return bool(entries) and all(
        all(_is_file(one) and _OF_BACKUP.fullmatch(one.name) for one in entry.iterdir())
        if entry.name == _DRAFT and stat.S_ISDIR(entry.lstat().st_mode)
        else entry.name in (_DRAFT, _LOCK, _NEW_LOCK) and _is_file(entry)
        for entry in entries
    )


def _is_file(path: Path) -> bool:
    return stat.S_ISREG(path.lstat().st_mode)


def _is_abandoned(holder: Path) -> bool:
    try:
        with (holder / _LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except FileNotFoundError:
        return time.time() - max(one.lstat().st_mtime for one in (holder, *holder.rglob("*"))) > _ABANDONED_SECONDS
    return True


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
