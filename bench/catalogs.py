"""The catalogs that the rows share. Each is built when first needed, unless the folder has it already."""

import json
import random
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bench import release
from bench.driver import Process, lakemark, request, send
from bench.generator import Catalog, batches, extremes, stream
from lakemark.catalog.core.paging import in_batches

INGEST = "/aspects?action=ingestProposalBatch"
_RECORDS_AT_ONCE = 100_000


class Served(NamedTuple):
    size: int
    data: Path
    server: Process
    tables: list
    entities: int
    # Of the build.
    records_per_second: float
    peak_megabytes: float
    # The peak without mapped files.
    own_megabytes: float
    bytes_on_disk: int


def ingest(server, bodies):
    """The seconds until all of it is searchable."""
    sent = send(server.port, [request(INGEST, body) for body in bodies], clients=4)
    return sent.seconds + send(server.port, [request("/v1/search?limit=0&facet=")]).seconds


def account(server, admin_token, name, *grants):
    """The token of a new service account with these grants."""
    with server.http(admin_token) as http:
        http.post("/v1/users", json={"name": name, "service": True})
        http.post("/v1/roles", json={"name": name, "grants": grants, "users": [name]})
        return http.post("/v1/tokens", json={"account": name}).json()["token"]


@contextmanager
def _sampling(server):
    """The system keeps no peak of the memory apart from mapped files."""
    samples, done = [0], threading.Event()

    def sample():
        while not done.wait(0.5):
            samples.append(server.megabytes("RssAnon"))

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(sample)
        try:
            yield samples
        finally:
            done.set()
    sampler.result()


def note(text):
    print(f"{time.strftime('%X')} {text}", file=sys.stderr, flush=True)


class Bench(ExitStack):
    def __init__(self, folder, sizes, seed, huge):
        super().__init__()
        self.folder, self.sizes, self.seed, self.huge = folder, sizes, seed, huge
        self.rng = random.Random(seed)
        # The most memory that servers of the large size have used, by what they were doing.
        self.peaks = {}

    @cached_property
    def small(self):
        return self.served(self.sizes[0])

    @cached_property
    def large(self):
        return self.served(self.sizes[1])

    @cached_property
    def release(self):
        """Starts the release's server, as `lakemark` starts today's."""
        return release.starter(self.folder / release.COMMIT)

    def built(self, size, by_release=False):
        """The data folder, and the facts of its build."""
        data = self.folder / f"{'release' if by_release else 'catalog'}-{size}-{self.seed}"
        facts = data.with_suffix(".json")
        if not facts.exists():
            note(f"building {size:,} entities")
            shutil.rmtree(data, ignore_errors=True)
            with (self.release if by_release else lakemark)(data) as server:
                made = self.fill(server, size)
            made["bytes_on_disk"] = sum(path.stat().st_size for path in data.rglob("*") if path.is_file())
            facts.write_text(json.dumps(made))
        # A catalog in use is in the system's file cache, whichever row ran before.
        for path in (path for path in data.rglob("*") if path.is_file()):
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass
        return data, json.loads(facts.read_text())

    def fill(self, server, size):
        """In parts, so that the records need not fit in memory. All but the small catalog get the extremes."""
        catalog, count, seconds = Catalog(), 0, 0
        records = chain(extremes(self.seed) if size > self.sizes[0] else (), stream(catalog, size, self.seed))
        with _sampling(server) as samples:
            for part in in_batches(records, _RECORDS_AT_ONCE):
                count, seconds = count + len(part), seconds + ingest(server, batches(part))
        with server.http() as http:
            assert http.get("/v1/search?limit=0&facet=").json()["total"] >= catalog.entities
        facts = {"records_per_second": count / seconds, "peak_megabytes": server.megabytes("VmHWM")}
        return {"tables": catalog.tables, "entities": catalog.entities, "own_megabytes": max(samples), **facts}

    def served(self, size):
        data, facts = self.built(size)
        return Served(size, data, self.enter_context(lakemark(data)), **facts)
