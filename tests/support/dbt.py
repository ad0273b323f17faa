"""Projects that real dbt builds on PostgreSQL. `scripts/install-connectors` installs it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

_PROGRAMS = Path(sys.prefix, "dbt", "bin")


class DbtProject:
    def __init__(self, folder, url, files, name="shop", schema="analytics"):
        """`files` has the text of each by its path. A dictionary is written as YAML."""
        if not (_PROGRAMS / "dbt").exists():
            pytest.skip("needs dbt; scripts/install-connectors installs it")
        self.folder, self.target, at = folder, folder / "target", urlsplit(url)
        login = {"user": unquote(at.username), "password": unquote(at.password or "")}
        output = {"type": "postgres", "host": at.hostname, "port": at.port, "dbname": at.path[1:], "schema": schema}
        profile = {"target": "test", "outputs": {"test": output | login}}
        self.write({"dbt_project.yml": {"name": name, "profile": name}, "profiles.yml": {name: profile}, **files})

    def write(self, files):
        """None deletes a file."""
        for name, content in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *arguments, program="dbt", code=0, env=None):
        quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1", "DBT_VERSION_CHECK": "false"}
        ours = {"HOME": str(self.folder), "PATH": f"{_PROGRAMS}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
        options = {"cwd": self.folder, "env": {**os.environ, **quiet, **ours, **(env or {})}, "timeout": 300}
        done = subprocess.run([_PROGRAMS / program, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done
