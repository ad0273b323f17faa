"""Ingest beside its two baselines, and small writes."""

import secrets
import tempfile
from pathlib import Path

from bench.baselines import Floor, Lite
from bench.catalogs import INGEST, ingest
from bench.driver import Run, lakemark, request, send
from bench.generator import batches, generate
from bench.reads import search_path, searches
from bench.release import BESIDE
from bench.table import at_least, figure, ms

ROUNDS = 5
# DataHub Lite would take many minutes over them all.
LITE_RECORDS_PER_ROUND = 300
WORK = "Ingest in Rest.li batches of 100, until searchable"


def ingest_rates(servers, catalog, folder):
    """Records a second: each server's, then DataHub Lite's and the floor's."""
    floor, lite = Floor(folder), Lite(folder)
    seconds, floors, lites = dict.fromkeys(servers, 0), 0, 0
    share = -(-len(catalog.records) // ROUNDS)
    for turn, at in enumerate(range(0, len(catalog.records), share)):
        records = catalog.records[at : at + share]
        bodies = batches(records)
        for server in servers[:: -1 if turn % 2 else 1]:
            seconds[server] += ingest(server, bodies)
        floors += floor.ingest(bodies)
        lites += lite.ingest(records[:LITE_RECORDS_PER_ROUND])
    for server in servers:
        with server.http() as http:
            assert http.get("/v1/search?limit=0&facet=").json()["total"] >= catalog.entities
    rates = [len(catalog.records) / own for own in seconds.values()]
    return *rates, ROUNDS * LITE_RECORDS_PER_ROUND / lites, len(catalog.records) / floors


def bulk(bench):
    catalog = generate(bench.sizes[0], bench.seed)
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as name,
        lakemark(Path(name) / "data") as server,
        bench.release(Path(name) / "release") as release,
    ):
        ours, released, lite, floor = ingest_rates([server, release], catalog, Path(name))
        again = [len(catalog.records) / ingest(one, batches(catalog.records)) for one in (server, release)]
    rate = f"{ours:,.0f} records/s"
    yield at_least(WORK, rate, f"DataHub Lite: {lite:,.0f}/s", ours / lite, 10)
    yield at_least("The same", rate, f"{BESIDE}: {released:,.0f}/s", ours / released, 1.5)
    yield at_least("The same", rate, f"Validation and a SQLite insert: {floor:,.0f}/s", ours / floor, 0.25)
    work = "The same records again, unchanged"
    yield figure(work, f"{again[0]:,.0f} records/s", f"{BESIDE}: {again[1]:,.0f}/s", again[0] / again[1])


def _edits(tables):
    """With a new text, as an unchanged write costs less."""
    return [(urn, "editableDatasetProperties", {"description": secrets.token_hex(8)}) for urn in tables]


def single_rate(server, tables):
    records = _edits(tables[:4000])
    rate = send(server.port, [request(INGEST, body) for body in batches(records, 1)], clients=32).rate
    ingest(server, [])
    return rate


def single(bench):
    large = bench.large
    yield figure(f"Single writes at {large.size:,}, 32 clients", f"{single_rate(large.server, large.tables):,.0f}/s")
    makers, runs = searches(bench.rng, large.tables).values(), []
    for text in [make() for _ in range(40) for make in makers]:
        ingest(large.server, batches(_edits(large.tables[:1])))
        runs += send(large.server.port, [request(search_path(text))]).latencies
    yield figure(f"The first search with facets after a write at {large.size:,}, p95", ms(Run(0, runs, b"").p95))
