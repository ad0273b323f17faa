"""The releases, and servers that run either one of them or today's code."""

import compileall
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import Server

# Each release's commit, oldest first. Every test in this folder runs once for each.
RELEASES = [
    "d80f7f4",  # data format 0009
]

ROOT = Path(__file__).parents[2]
TODAY = ROOT / "src"
ADMIN_TOKEN = "a-token-for-the-first-admin"


def check_out(commit, folder):
    """Gives the release's `src` folder."""
    git = ("git", "-C", ROOT)
    try:
        subprocess.run((*git, "cat-file", "-e", f"{commit}^{{commit}}"), capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"needs release {commit} in git's history; in a shallow clone, run git fetch --unshallow")
    archive = subprocess.run((*git, "archive", commit, "src"), capture_output=True, check=True).stdout
    subprocess.run(("tar", "-x", "-C", folder), input=archive, check=True)
    # Python may not be allowed to keep what it compiles, and the tests start this code many times.
    compileall.compile_dir(folder, quiet=1)
    return folder / "src"


class Installation(Server):
    """A server with logins, and its command line, both run from the code in `source`."""

    def __init__(self, source, folder, *flags, database=None, env=None):
        self._program = (sys.executable, Path(__file__).with_name("launch.py"), source)
        self._settings = {"PYTHONPATH": str(source), **(env or {})}
        command = (*self._program, "serve")
        super().__init__(folder, *flags, database=database, command=command, token=ADMIN_TOKEN, env=self._settings)
        self.storage = ("--data", self.data, *(("--database", database) if database else ()))

    def lakemark(self, *arguments, env=None, **options):
        return self._run((*self._program, *arguments), env={**self._settings, **(env or {})}, **options)
