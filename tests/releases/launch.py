"""The `lakemark` command, after a check that it is the code that was meant: launch.py SOURCE ARGUMENT...

Without the check, an installed Lakemark could take a release's place, and the tests would compare it with itself.
"""

import os
import runpy
import sys
from pathlib import Path

import lakemark

source, found = Path(sys.argv.pop(1)).resolve(), Path(lakemark.__file__).resolve()
assert found.is_relative_to(source), f"{found} was imported instead of the code in {source}"
if log := os.environ.get("SURFACE_LOG"):
    import spies

    spies.install(log)
    spies.note(f"lakemark.__version__ is a {type(lakemark.__version__).__name__}")
runpy.run_module("lakemark", run_name="__main__")
