"""What must not slow down as a catalog grows, what its extremes cost, and upgrading a large one."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from bench.driver import in_turns, lakemark, request, send
from bench.generator import COLUMNS, DAYS, HUB, READERS, WIDE, daily_table
from bench.reads import KEY_READS, ROUNDS, THREE_HOPS, search_path, searches
from bench.release import COMMIT
from bench.table import at_most, figure, ms, within


def _beside(bench, larger, smaller):
    rng, rare = bench.rng, searches(bench.rng, [])["a rare word"]
    texts = [search_path(rare()) for _ in range(1000)]
    for what, paths in {
        "Key read": lambda one: map(KEY_READS["a whole entity"], rng.choices(one.tables, k=3000)),
        "Search for a rare word": lambda one: texts,
        "3-hop lineage": lambda one: map(THREE_HOPS, rng.choices(one.tables, k=2000)),
    }.items():
        large, small = in_turns([(one.server.port, [*map(request, paths(one))]) for one in (larger, smaller)], ROUNDS)
        work, beside = f"{what} at {larger.size:,}, p95", f"At {smaller.size:,}: {ms(small.p95)}"
        yield at_most(work, ms(large.p95), beside, large.p95 / small.p95, 1.5)


def sizes(bench):
    yield from _beside(bench, bench.large, bench.small)
    if bench.huge:
        large, huge = bench.large, bench.served(bench.huge)
        yield from _beside(bench, huge, large)
        for what, peak in (
            ("under ingest", huge.own_megabytes),
            ("after those reads", huge.server.megabytes("RssAnon")),
        ):
            yield within(f"Memory at {huge.size:,} apart from mapped files, {what}", peak, 1000, "MB")
        yield figure(f"Ingest of all {huge.size:,}, until searchable", f"{huge.records_per_second:,.0f} records/s")


def pages(bench):
    large, makers = bench.large, searches(bench.rng, bench.large.tables).values()
    firsts, seconds = [], []
    for path in (search_path(make()) for _ in range(60) for make in makers):
        if cursor := json.loads(send(large.server.port, [request(path)]).last_body).get("cursor"):
            firsts.append(request(path))
            seconds.append(request(f"{path}&cursor={cursor}"))
    first, second = (run.mean for run in in_turns([(large.server.port, some) for some in (firsts, seconds)], 5))
    yield at_most(f"A search's second page at {large.size:,}", ms(second), f"Its first: {ms(first)}", second / first, 2)


def extremes(bench):
    for work, path in {
        f"The lineage below a hub of {READERS:,} readers": f"/v1/lineage?urn={quote(HUB)}&direction=downstream",
        f"A whole table of {COLUMNS:,} columns": KEY_READS["a whole entity"](WIDE),
        f"The health of a table with {DAYS} days of runs and profiles": f"/v1/quality?urn={quote(daily_table(0))}",
    }.items():
        yield figure(work, ms(send(bench.large.server.port, [request(path)] * 20).mean))


def upgrade(bench):
    size = bench.sizes[1]
    data, facts = bench.built(size, by_release=True)
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        yield from upgraded(f"Upgrade {size:,} entities", facts, shutil.copytree(data, Path(name) / "data"))


def upgraded(work, facts, data, *flags):
    """Start today's server on what the release has stored."""
    started = time.perf_counter()
    with lakemark(data, *flags, ready="/health/live") as server:
        send(server.port, [request(KEY_READS["a whole entity"](facts["tables"][-1]))])
        readable = time.perf_counter() - started
        while not server.is_ready():
            time.sleep(0.5)
        searchable = time.perf_counter() - started
        with server.http() as http:
            assert http.get("/v1/search?limit=0&facet=").json()["total"] >= facts["entities"]
    yield figure(f"{work} from {COMMIT}: until reads and writes work", f"{readable:.1f} s")
    yield figure("The same, until the search index is rebuilt", f"{searchable:.0f} s")
