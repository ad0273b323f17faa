"""Installed outside the checkout, with only its declared dependencies, Lakemark serves."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.build import dataset, described
from tests.support.graphql import ask
from tests.support.server import Server

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "test", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_serves(tmp_path, source, package):
    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    options = ("--no-compile", "--disable-pip-version-check", "--constraint", ROOT / "constraints.txt")
    run(scripts / "pip", "install", *options, package(source))
    shutil.rmtree(source)
    with Server(tmp_path / "home", "--demo", command=(scripts / "lakemark", "serve")) as server:
        server.write(described(dataset("zebras")))
        assert server.names("zebras") == ["zebras"]
        home = server.get("/").text
        assert "customer_360" in server.get("/ui/search", q="email").text
        (static,) = set(re.findall(r'"(/ui/static/[^/]+)/', home))
        for file in (ROOT / "src/lakemark/web/static").iterdir():
            assert server.get(f"{static}/{file.name}").content == file.read_bytes(), file.name
        assert ask(server, "query($urn: String!) { entityExists(urn: $urn) }", urn=dataset("zebras"))
