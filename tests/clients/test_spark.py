"""Real Spark with OpenLineage's listener, set up as the manual says, on a crawled PostgreSQL database."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.api import ok
from tests.support.build import column
from tests.support.databases import crawl, pii_columns, postgres_rows, register, tag_as_pii
from tests.support.java import LIGHT, jars
from tests.support.openlineage import origins
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
PROGRAMS = Path(sys.prefix, "spark", "bin")
TABLES = """
    CREATE TABLE customers (id int, email text, active bool);
    CREATE SCHEMA sales;
    CREATE TABLE sales."Orders" (customer int, total numeric(9, 2));
    INSERT INTO customers VALUES (1, 'Ann@example.com', true), (2, 'Bob@example.com', false);
    INSERT INTO sales."Orders" VALUES (1, 4), (1, 3), (2, 1)
"""


def submit(server, url):
    """Gives Spark's log."""
    if not (PROGRAMS / "spark-submit").exists():
        pytest.skip("needs Spark; scripts/install-connectors installs it")
    settings = {
        "extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
        "openlineage.transport.type": "http",
        "openlineage.transport.url": server.url,
        "openlineage.transport.auth.type": "api_key",
        "openlineage.transport.auth.apiKey": server.token,
        "openlineage.transport.timeoutInMillis": 60_000,
        "master": "local[1]",
        "ui.enabled": "false",
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "driver.memory": "600m",
        "driver.extraClassPath": jars("spark") / "*",
        "driver.extraJavaOptions": " ".join(LIGHT),
        "local.dir": server.folder,
        "sql.shuffle.partitions": 1,
    }
    (server.folder / "spark.conf").write_text("".join(f"spark.{key} {value}\n" for key, value in settings.items()))
    at = urlsplit(url)
    login = (f"jdbc:postgresql://{at.hostname}:{at.port}{at.path}", unquote(at.username), unquote(at.password or ""))
    command = (PROGRAMS / "spark-submit", "--properties-file", "spark.conf", Path(__file__).with_name("spark_job.py"))
    ours = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": "", "SPARK_LOCAL_IP": "127.0.0.1"}
    options = {"cwd": server.folder, "env": server.environment | ours, "timeout": 400}
    done = subprocess.run((*command, *login), capture_output=True, text=True, **options)
    (server.folder / "spark.log").write_text(log := done.stdout + done.stderr)
    assert done.returncode == 0, log[-5000:]
    return log


def tables_of(server):
    hits = server.search(kind="dataset")["hits"]
    assert sorted(hit["name"] for hit in hits) == ["Orders", "customers", "default.best", "default.spending", "mailing"]
    return {hit["name"].removeprefix("default."): hit["urn"] for hit in hits}


def test_a_tag_on_a_crawled_column_arrives_in_the_tables_that_spark_writes(tmp_path, new_postgres):
    postgres_rows(url := new_postgres(), TABLES)
    with Server(tmp_path, token=ADMIN_TOKEN) as server:
        crawl(server, system := register(server, url))
        crawled = {hit["name"]: hit["urn"] for hit in server.search(kind="dataset")["hits"]}
        tag_as_pii(server, column(crawled["customers"], "email"))

        log = submit(server, url)
        assert "Could not emit lineage" not in log
        assert postgres_rows(url, "SELECT mail FROM mailing") == [("ann@example.com",)]
        tables = tables_of(server)
        assert origins(server, tables["mailing"]) == {crawled["customers"]}
        assert origins(server, tables["spending"]) == {crawled["customers"], crawled["Orders"]}
        assert origins(server, tables["best"]) == {tables["spending"]}
        # The listener calls whatever is made from a JDBC column a copy, even a hash. From a file, it says "masking".
        tagged = {name: pii_columns(server, tables[name]) for name in ("mailing", "spending", "best")}
        assert tagged == {"mailing": ["mail", "digest"], "spending": ["who"], "best": ["name"]}
        impact = ok(server.get("/v1/impact", urn=column(crawled["customers"], "active")))["dependents"]
        assert ("mailing", True) in {(one["name"], one["indirect"]) for one in impact}

        crawl(server, system)
        assert pii_columns(server, tables_of(server)["mailing"]) == ["mail", "digest"]
