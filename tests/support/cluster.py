"""Parts of a cluster that a test may kill: a PostgreSQL of its own, a pooler, and workers."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from lakemark.store.leadership import PROCESS
from tests.support.databases import postgres_rows
from tests.support.server import LAKEMARK, free_port, wait_until


class Postgres:
    """`url` is the value of --database, and its data outlives `kill`."""

    def __init__(self, standby_of=None):
        self._primary = standby_of
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
        if not found:
            pytest.skip("needs PostgreSQL's server")
        self._programs, self._port = Path(found[-1]).resolve().parent, free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.url = f"postgresql://lakemark@{self.address}/postgres"

    def __enter__(self):
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folder.
        self._folder = Path(tempfile.mkdtemp())
        self._how = {"cwd": self._folder}
        if os.geteuid() == 0:
            shutil.chown(self._folder, "postgres")
            self._how |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        initdb = (self._programs / "initdb", "-D", "data", "-U", "lakemark", "-A", "trust", "-E", "UTF8", "--no-sync")
        if self._primary:
            copying = ("-d", self._primary.url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
            initdb = (self._programs / "pg_basebackup", "-D", "data", *copying)
        subprocess.run(initdb, capture_output=True, check=True, **self._how)
        self.start()
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        settings = (f"--port={self._port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=on")
        with (self._folder / "log").open("ab") as log:
            command = (self._programs / "postgres", "-D", "data", *settings)
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._how)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def set_read_only(self, read_only=True):
        """For the sessions that are open too."""
        value = "on" if read_only else "off"
        postgres_rows(self.url, f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        postgres_rows(self.url, "SELECT pg_reload_conf()")
        wait_until(lambda: postgres_rows(self.url, "SHOW default_transaction_read_only") == [(value,)])

    def catch_up(self):
        [(position,)] = postgres_rows(self._primary.url, "SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: postgres_rows(self.url, f"SELECT pg_last_wal_replay_lsn() >= '{position}'")[0][0])

    def promote(self):
        assert postgres_rows(self.url, "SELECT pg_promote()") == [(True,)]

    def kill(self):
        """With its backends, which would otherwise finish what they were doing."""
        self._process.send_signal(signal.SIGSTOP)
        backends = psutil.Process(self._process.pid).children()
        for backend in backends:
            with suppress(psutil.NoSuchProcess):
                backend.kill()
        wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in backends))
        self._process.kill()
        self._process.wait()


@contextmanager
def pgbouncer(database, *settings):
    """Gives the URL by which the database is reached through it."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs PgBouncer")
    port, target = free_port(), " ".join(f"{name}={value}" for name, value in conninfo_to_dict(database).items())
    own = ("listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", "auth_type = any", *settings)
    url = f"postgresql://lakemark@127.0.0.1:{port}/pooled"

    def is_ready():
        assert process.poll() is None
        with suppress(psycopg.OperationalError):
            return postgres_rows(url, "SELECT 1")

    with tempfile.NamedTemporaryFile("w") as file:
        print("[databases]", f"pooled = {target}", "[pgbouncer]", *own, sep="\n", file=file, flush=True)
        # It refuses to run as root.
        Path(file.name).chmod(0o644)
        with subprocess.Popen((program, "-q", file.name), user="nobody" if os.geteuid() == 0 else None) as process:
            try:
                wait_until(is_ready)
                yield url
            finally:
                process.kill()


def cut_lock_connections(database):
    """Those of this process, whose leaders then learn of it only at their next heartbeat."""
    with psycopg.connect(database, autocommit=True) as db:
        db.execute(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name LIKE %s",
            [f"{PROCESS} %"],
        )


class Worker:
    def __init__(self, folder, *flags):
        self.log = folder / "worker.log"
        self._command = (*LAKEMARK, "worker", "--data", folder / "data", *flags)
        folder.mkdir()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def is_working(self):
        assert self.process.poll() is None, self.log.read_text()
        return b'"working"' in self.log.read_bytes()[self._log_start :]

    def kill(self):
        self.process.kill()
        self.process.wait()
