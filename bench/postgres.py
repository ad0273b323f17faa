"""Catalogs on a PostgreSQL of the benchmark's own, which syncs every commit."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from bench.driver import lakemark, request, send, serving
from bench.generator import generate
from bench.growth import upgraded
from bench.opensearch import SCRIPTS
from bench.reads import KEY_READS, THREE_HOPS, key_rates, search_path, searches
from bench.release import BESIDE
from bench.table import at_least, figure, ms
from bench.writes import ingest_rates, single_rate

_TARGETS = {"an aspect": 2.5, "a Gravitino table": 4}


@contextmanager
def _running():
    """It stops when the pipe is closed."""
    command = [SCRIPTS / "with-postgres", "sh", "-c", "echo $LAKEMARK_TEST_POSTGRES; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        if not (url := process.stdout.readline().strip()):
            raise RuntimeError("PostgreSQL did not start")
        yield url


def _value(url, sql):
    with psycopg.connect(url) as db:
        return db.execute(sql).fetchone()[0]


def _new_database(url, name):
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


def figures(bench):
    catalog, rng = generate(bench.sizes[0], bench.seed), bench.rng
    with (
        _running() as url,
        tempfile.TemporaryDirectory(dir=bench.folder) as name,
        lakemark(Path(name) / "data", "--database", url) as server,
        bench.release(Path(name) / "release", "--database", _new_database(url, "release")) as release,
    ):
        assert _value(url, "SHOW fsync") == _value(url, "SHOW synchronous_commit") == "on"
        ours, released, _, _ = ingest_rates([server, release], catalog, Path(name))
        yield figure("PostgreSQL: ingest", f"{ours:,.0f} records/s", f"{BESIDE}: {released:,.0f}/s", ours / released)
        size = _value(url, "SELECT pg_database_size(current_database())")
        yield figure("PostgreSQL: the database, without the index", f"{size / catalog.entities:,.0f} bytes per entity")
        with serving("bench.one_select", url) as floor:
            for what, path in KEY_READS.items():
                others = {BESIDE: release} | ({"One `SELECT` on async psycopg": floor} if what == "an aspect" else {})
                ours, *theirs = key_rates([server, *others.values()], path, rng.choices(catalog.tables, k=3000))
                for beside, rate in zip(others, theirs, strict=True):
                    cells = f"PostgreSQL: read {what}, 32 clients", f"{ours:,.0f}/s", f"{beside}: {rate:,.0f}/s"
                    target = beside == BESIDE and _TARGETS.get(what)
                    yield at_least(*cells, ours / rate, target) if target else figure(*cells, ours / rate)
        makers = searches(rng, catalog.tables).values()
        for what, paths in {
            "search with facets": [search_path(make()) for _ in range(100) for make in makers],
            "3-hop lineage": map(THREE_HOPS, rng.choices(catalog.tables, k=400)),
        }.items():
            yield figure(f"PostgreSQL: {what}, p95", ms(send(server.port, [*map(request, paths)]).p95))
        yield figure("PostgreSQL: single writes, 32 clients", f"{single_rate(server, catalog.tables):,.0f}/s")


def upgrade(bench):
    size = bench.sizes[1]
    with _running() as url, tempfile.TemporaryDirectory(dir=bench.folder) as name:
        arguments = Path(name) / "data", "--database", url
        with bench.release(*arguments) as release:
            facts = bench.fill(release, size)
        yield from upgraded(f"PostgreSQL: upgrade {size:,} entities", facts, *arguments)
