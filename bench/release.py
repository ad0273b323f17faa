"""The last release, taken from git's history, as a side to measure beside."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from bench.driver import lakemark

COMMIT = "d80f7f4"
BESIDE = f"Release {COMMIT}"


def starter(folder):
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "-C", Path(__file__).parents[1], "archive", COMMIT, "src"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    settings = {"PYTHONPATH": str(folder / "src")}
    # Otherwise today's code could be measured beside itself.
    found = subprocess.check_output([sys.executable, "-c", "import lakemark; print(lakemark.__file__)"], env=settings)
    assert Path(found.decode()).is_relative_to(folder), found
    return partial(lakemark, **settings)
