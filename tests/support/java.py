"""Java programs on the jars that `scripts/install-jars` installs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# These programs live for seconds, so starting fast matters more than running fast.
LIGHT = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8")
_SOURCES = Path(__file__).parents[1] / "clients" / "java"


def jars(name):
    folder = Path(sys.prefix, "jars", name)
    if not (folder / "installed").exists():
        pytest.skip(f"needs the jars of {name}; scripts/install-jars installs them")
    return folder


def run_java(name, source, *arguments, cwd=None):
    """Compiles and runs a file of tests/clients/java, and gives what it printed."""
    command = ("java", *LIGHT, "-Xmx256m", "-cp", jars(name) / "*", _SOURCES / source, *arguments)
    options = {"cwd": cwd, "env": {**os.environ, "LC_ALL": "C.UTF-8"}, "timeout": 300}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
