"""The coverage page and its lists, with 50,000 tables."""

import json
import tempfile
import time

from bench.catalogs import INGEST, ingest
from bench.driver import lakemark, request, send
from bench.generator import STAMP, batches
from bench.table import figure, ms

TABLES, DAY = 50_000, 86_400_000


def _table(number):
    return f"urn:li:dataset:(urn:li:dataPlatform:system{number % 10},db.t{number},PROD)"


def records():
    """Ten systems and twenty domains. Every table has a date, and a share of them has each other thing."""
    now = int(time.time() * 1000)
    for n in range(TABLES):
        urn, written = _table(n), {"time": now - n % 60 * DAY}
        yield urn, "datasetProperties", {"description": f"Table {n}" if n % 3 else "", "lastModified": written}
        if n % 2 == 0:
            yield urn, "ownership", {"owners": [{"owner": f"urn:li:corpuser:u{n % 200}", "type": "TECHNICAL_OWNER"}]}
        if n % 4 == 1:
            yield (
                urn,
                "upstreamLineage",
                {"upstreams": [{"dataset": _table(n - 1), "type": "COPY", "auditStamp": STAMP}]},
            )
            yield urn, "domains", {"domains": [f"urn:li:domain:d{n // 4 % 20}"]}
        if n % 7 == 0:
            yield urn, "globalTags", {"tags": [{"tag": "urn:li:tag:internal"}]}
            yield urn, "datasetUsageStatistics", {"timestampMillis": now - n % 45 * DAY, "totalSqlQueries": n % 9}
        if n % 11 == 0:
            info = {"type": "CUSTOM", "customAssertion": {"type": "unique", "entity": urn}}
            yield f"urn:li:assertion:{n}", "assertionInfo", info


def timings(port):
    for work, path in (("The coverage page", "/ui/coverage"), ("A list from it", "/ui/search?q=coverage:undescribed")):
        change = [(_table(0), "datasetProperties", {"description": f"{work} {time.time()}"})]
        send(port, [request(INGEST, body) for body in batches(change, 1)])
        first, again = (send(port, [request(path)] * count).mean for count in (1, 3))
        yield figure(f"{work} with {TABLES:,} tables", f"{ms(first)} after a write, then {ms(again)}")
    assert json.loads(send(port, [request("/v1/coverage")]).last_body)["total"]["tables"] == TABLES


def pages(bench):
    with tempfile.TemporaryDirectory(dir=bench.folder) as name, lakemark(name) as server:
        ingest(server, batches(list(records()), 1000))
        yield from timings(server.port)
