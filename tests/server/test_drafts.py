import os
import subprocess
import sys

import pytest

from lakemark.server import backups
from lakemark.server.drafts import drafted
from lakemark.server.settings import Settings
from lakemark.store.migrate import open_database

KILLED = """
import os, pathlib, signal, sys
from lakemark.server.drafts import drafted
with drafted(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
    (draft / "catalog.db").write_bytes(b"half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def folder(tmp_path):
    open_database(tmp_path, None)
    (made := tmp_path / "backups").mkdir()
    return made


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def left(folder, name, *files, is_old=True):
    for file in files:
        (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / file).write_bytes(b"x")
    for path in (folder / name, *(folder / name).rglob("*")) if is_old else ():
        os.utime(path, (0, 0))


@pytest.mark.parametrize("copy", [backups.back_up, backups.export])
def test_what_a_killed_backup_left_is_removed_and_a_running_one_is_not(folder, copy):
    with drafted(folder / "running") as draft:
        draft.write_bytes(b"whole")
        subprocess.run([sys.executable, "-c", KILLED, folder / "monday"], check=False)
        assert [name.split(".")[1] for name in names(folder)] == ["monday", "running"]
        copy(Settings(folder.parent), folder / "tuesday")
        assert names(folder) == [draft.parent.name, "tuesday"]
    assert (names(folder), (folder / "running").read_bytes()) == (["running", "tuesday"], b"whole")


def test_a_draft_with_no_lock_goes_after_a_day_and_what_is_not_ours_stays(folder):
    left(folder, ".recent.abcd1234.partial", "draft/catalog.db", is_old=False)
    left(folder, ".notes.abcd1234.partial", "notes.txt", "lakemark.lock")
    left(folder, ".thesis.abcd1234.partial", "draft/thesis.txt")
    left(folder, "download.partial", "draft")
    left(folder.parent, "elsewhere", "draft/catalog.db", "lakemark.lock")
    (folder / ".link.abcd1234.partial").symlink_to(folder.parent / "elsewhere")
    (folder / ".file.abcd1234.partial").write_bytes(b"x")
    staying = names(folder)
    left(folder, ".backup.abcd1234.partial", "draft/catalog.db", "draft/catalog.db-journal")
    left(folder, ".export.gz.abcd1234.partial", "draft")
    backups.back_up(Settings(folder.parent), folder / "today")
    assert names(folder) == sorted([*staying, "today"])
    assert names(folder.parent / "elsewhere") == ["draft", "lakemark.lock"]
