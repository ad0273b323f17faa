"""Runs many `datahub` commands in one process, as each start takes seconds. They come and go as JSON."""

import json
import shlex
import sys
from pathlib import Path

import datahub_offline  # noqa: F401
from click.testing import CliRunner
from datahub.entrypoints import datahub

if __name__ == "__main__":
    results = []
    for command in json.load(sys.stdin):
        done = CliRunner().invoke(datahub, shlex.split(command), input="y\n" * 5)
        results.append([done.exit_code, f"{done.output}{done.exception or ''}"])
    Path("results.json").write_text(json.dumps(results))
