"""Real databases to crawl, and short ways to crawl them."""

import getpass
import json
import os
import re
import secrets
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.api import ok
from tests.support.server import free_port, wait_until

SHOP = """
    CREATE TABLE Customers (id INTEGER PRIMARY KEY, email VARCHAR(80) NOT NULL, city TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INT REFERENCES customers (ID), total DECIMAL(9, 2));
    CREATE TABLE notes (body);
    CREATE VIEW spending AS
        SELECT c.EMAIL AS who, sum(total) AS spent FROM customers c JOIN orders o ON o.customer = c.id GROUP BY 1;
"""


def load_script(url, path):
    """Run a psql script, without the rows that it would copy from files and the owners that it names."""
    script = re.sub(r"^(\\copy .*|ALTER .* OWNER TO \w+;)$", "", path.read_text(), flags=re.MULTILINE)
    subprocess.run(("psql", "-Xq", url), input=script, text=True, capture_output=True, check=True)
    return url


def postgres_rows(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def sqlite_file(path, script):
    """Creates or alters the file, and gives its URL."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return f"sqlite:///{path}"


def register(site, url, **more):
    """Gives the system's URN."""
    return ok(site.post("/v1/databases", {"url": url, **more}))["urn"]


def crawl(site, system, status="succeeded", **options):
    """Gives the job, once it has ended."""
    job = ok(site.post("/v1/crawls", {"system": system, **options}))
    while job["status"] in ("queued", "running"):
        job = ok(site.get(f"/v1/jobs/{job['id']}", wait=30))
    assert job["status"] == status, job
    return job


def table_urn(name, platform="postgres"):
    """`name` is the system's, PostgreSQL's database, the schema and the table, with dots between."""
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def shop_urn(name):
    return table_urn(f"shop.main.{name}", "sqlite")


def column_urn(table, name):
    return f"urn:li:schemaField:({table},{name})"


def warnings_of(job):
    return {one["table"]: one["message"] for one in job["report"]["warnings"]}


def columns_of(site, table):
    """Their types, by name."""
    return {field["fieldPath"]: field["nativeDataType"] for field in site.aspect(table, "schemaMetadata")["fields"]}


def points_of(site, table, aspect):
    """Newest first."""
    asked = {"urn": table, "entity": "dataset", "aspect": aspect}
    reply = ok(site.post("/aspects?action=getTimeseriesAspectValues", asked))
    return [json.loads(one["aspect"]["value"]) for one in reply["value"]["values"]]


def tag_as_pii(site, urn):
    site.post("/api/metalakes/default/tags", {"name": "pii", "properties": {"propagate": "true"}})
    ok(site.post("/v1/tags", {"urn": urn, "add": ["pii"]}))


def pii_columns(site, table):
    tagged = (name for name in columns_of(site, table) if ok(site.get("/v1/tags", urn=column_urn(table, name)))["tags"])
    return list(tagged)


def assert_crawling_again_adds_nothing(site, system):
    head = site.head()
    crawl(site, system)
    assert site.head() == head


class MariaDb:
    """Or MySQL."""

    PASSWORD = "s3same/ñ@42"

    def __init__(self, port, socket, platform):
        self.port, self._socket, self.platform = port, socket, platform

    def connect(self, database=None):
        import pymysql

        options = {"autocommit": True, "client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
        return pymysql.connect(unix_socket=self._socket, user="root", database=database, **options)

    def run(self, script, database=None):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def create(self, script):
        """A database, and a user of the same name who may read it. Gives the name."""
        name = f"db_{secrets.token_hex(4)}"
        user = f"{name}@'127.0.0.1'"
        self.run(f"CREATE DATABASE {name}; CREATE USER {user} IDENTIFIED BY '{self.PASSWORD}'")
        self.run(f"GRANT SELECT, SHOW VIEW ON {name}.* TO {user}; {script}", name)
        return name

    def url(self, name, password=PASSWORD):
        return (
            f"{self.platform}://{name}:{password.replace('/', '%2F').replace('@', '%40')}@127.0.0.1:{self.port}/{name}"
        )


@contextmanager
def running_mariadb():
    if not shutil.which("mariadb-install-db"):
        pytest.skip("needs MariaDB's server")
    install = ("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db")
    with _running(install, (shutil.which("mariadbd") or "/usr/sbin/mariadbd",), "--innodb-log-file-size=8M") as started:
        yield MariaDb(*started, "mariadb")


@contextmanager
def running_mysql():
    if not (prefix := os.environ.get("LAKEMARK_TEST_MYSQL_PREFIX")):
        pytest.skip("needs MySQL 9; LAKEMARK_TEST_MYSQL_PREFIX names its folder")
    program, light = (
        f"{prefix}/bin/mysqld",
        ("--innodb-redo-log-capacity=8M", "--skip-log-bin", "--performance-schema=0"),
    )
    with _running((program, "--initialize-insecure"), (program, "--mysqlx=0"), *light) as started:
        yield MariaDb(*started, "mysql")


@contextmanager
def _running(install, serve, *options):
    # A socket's path has to be short.
    with TemporaryDirectory() as folder:
        port, socket, log = free_port(), Path(folder, "socket"), Path(folder, "log")
        common = ("--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", *options)
        subprocess.run((install[0], *common, *install[1:]), capture_output=True, check=True)
        listening = ("--bind-address=127.0.0.1", f"--port={port}", f"--socket={socket}", "--skip-name-resolve")
        with subprocess.Popen((serve[0], *common, *serve[1:], *listening, f"--log-error={log}")) as process:
            try:
                wait_until(lambda: process.poll() is not None or socket.exists())
                assert process.poll() is None, log.read_text()
                yield port, str(socket)
            finally:
                process.kill()
