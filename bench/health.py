"""Reporting a failure with much downstream of it and with little, and asking about it from downstream."""

import json
import tempfile
from urllib.parse import quote

from bench.catalogs import INGEST, ingest
from bench.driver import in_turns, lakemark, request, send
from bench.generator import STAMP, batches
from bench.table import at_most, figure, ms

SIZES, RESULTS = (10_000, 10), 600


def _table(size, number):
    return f"urn:li:dataset:(urn:li:dataPlatform:mysql,db.t{size}_{number},PROD)"


def _family(size):
    """A table with an assertion, and below it a tree in which each table has ten readers."""
    info = {"type": "CUSTOM", "customAssertion": {"type": "unique", "entity": _table(size, 0)}}
    yield f"urn:li:assertion:{size}", "assertionInfo", info
    for number in range(1, size + 1):
        edge = {"dataset": _table(size, (number - 1) // 10), "type": "TRANSFORMED", "auditStamp": STAMP}
        yield _table(size, number), "upstreamLineage", {"upstreams": [edge]}


def _results(size):
    """Each turns the table's health round, and the last is a failure."""
    urn = f"urn:li:assertion:{size}"
    for time in range(RESULTS):
        event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "assertionUrn": urn}
        event |= {"asserteeUrn": _table(size, 0), "result": {"type": "FAILURE" if time % 2 else "SUCCESS"}}
        yield urn, "assertionRunEvent", event


def failures(bench):
    with tempfile.TemporaryDirectory(dir=bench.folder) as name, lakemark(name) as server:
        ingest(server, batches([record for size in SIZES for record in _family(size)], 1000))
        sides = [(server.port, [request(INGEST, body) for body in batches([*_results(size)], 1)]) for size in SIZES]
        many, few = (run.mean for run in in_turns(sides, 20))
        asked = send(server.port, [request(f"/v1/quality?urn={quote(_table(SIZES[0], SIZES[0]))}")] * 200)
        assert json.loads(asked.last_body)["upstream_failing"] == [_table(SIZES[0], 0)]
    work = f"Report a failure with {SIZES[0]:,} tables downstream"
    yield at_most(work, ms(many), f"With {SIZES[1]}: {ms(few)}", many / few, 1.1)
    yield figure("Read the health of the farthest of those tables", ms(asked.mean))
