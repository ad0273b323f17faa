"""A real `lakemark serve`, and the commands that people run against it."""

import json
import os
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.support.api import Api

LAKEMARK = (sys.executable, "-m", "lakemark")
DATAHUB = (sys.executable, str(Path(__file__).with_name("datahub_offline.py")))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Server(Api):
    def __init__(
        self, folder, *flags, database=None, command=(*LAKEMARK, "serve"), token=None, certificate=None, env=None
    ):
        """With `token`, the first admin's, it has logins. `certificate` is the file that its TLS is trusted by."""
        self.folder, self.data, self.log = folder, folder / "data", folder / "server.log"
        self.port = free_port()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        self.token, self.certificate = token, certificate
        self._env = {**({"LAKEMARK_ADMIN_TOKEN": token, "LAKEMARK_AUTH": "true"} if token else {}), **(env or {})}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        trust = ssl.create_default_context(cafile=certificate) if certificate else True
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, headers=headers, verify=trust)
        self._command = [*command, "--data", self.data, "--port", str(self.port), *flags]
        self._command += ["--database", database] if database else []
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self):
        with self.log.open("ab") as log:
            env = {**os.environ, **self._env}
            self.process = subprocess.Popen(self._command, stderr=log, stdout=log, cwd=self.folder, env=env)
        try:
            wait_until(self._is_ready, 300)
        except BaseException:
            self.process.kill()
            raise

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, **options):
        return self.http.request(method, path, **options)

    @property
    def environment(self):
        home = {"HOME": str(self.folder), "NO_PROXY": "127.0.0.1,localhost", "COLUMNS": "200"}
        ours = {"LAKEMARK_URL": self.url, "DATAHUB_GMS_URL": self.url}
        if self.token:
            ours |= dict.fromkeys(("LAKEMARK_TOKEN", "DATAHUB_GMS_TOKEN"), self.token)
        if self.certificate:
            ours |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(self.certificate))
        return {**os.environ, **home, **ours}

    def lakemark(self, *arguments, **options):
        return self._run((*LAKEMARK, *arguments), **options)

    def datahub(self, *arguments, **options):
        return self._run((*DATAHUB, *arguments), **options)

    def datahub_commands(self, *commands):
        """The exit code and the output of each."""
        self._run((sys.executable, Path(DATAHUB[1]).with_name("datahub_commands.py")), stdin=json.dumps(commands))
        return json.loads((self.folder / "results.json").read_text())

    def connector(self, type_, **config):
        """Run one of DataHub's connectors into this server. `scripts/install-connectors` installs them."""
        python = Path(sys.prefix, "connectors", "bin", "python")
        if not python.exists():
            pytest.skip("needs DataHub's connectors; scripts/install-connectors installs them")
        sink = {"type": "datahub-rest", "config": {"server": self.url, "token": self.token}}
        (self.folder / "recipe.yml").write_text(json.dumps({"source": {"type": type_, "config": config}, "sink": sink}))
        return self._run((python, DATAHUB[1], "ingest", "-c", "recipe.yml", "--no-progress"))

    def _run(self, command, code=0, env=None, stdin="y\n"):
        options = {"env": {**self.environment, **(env or {})}, "cwd": self.folder, "input": stdin, "timeout": 300}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done
