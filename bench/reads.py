"""Reads: beside a constant reply, a smaller catalog, plain SQL, a server with no logins, and a short history."""

import json
import secrets
import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from bench.catalogs import account, ingest
from bench.driver import in_turns, lakemark, request, send, serving
from bench.generator import PLATFORMS, Words, batches
from bench.release import BESIDE
from bench.table import at_least, at_most, figure, ms

ROUNDS = 10
VERSIONS = 10_000
_CLOSURE = (
    "WITH RECURSIVE below(id) AS (SELECT id FROM nodes WHERE urn = ? UNION"
    " SELECT e.source FROM below b JOIN edges e ON e.target = b.id AND e.role = 1)"
    " SELECT n.urn FROM below b JOIN nodes n ON n.id = b.id"
)


def _gravitino(urn):
    platform, name, _ = urn.split(",")
    _, schema, table = name.split(".")
    return f"/api/metalakes/default/catalogs/{platform.rpartition(':')[2]}/schemas/{schema}/tables/{table}"


def _by_urn(path):
    return lambda urn: path.format(quote(urn, safe=""))


# From a table's URN to a path.
KEY_READS = {
    "an aspect": _by_urn("/aspects/{}?aspect=datasetProperties&version=0"),
    "a Gravitino table": _gravitino,
    "a tag list": _by_urn("/v1/tags?urn={}"),
    "a whole entity": _by_urn("/v1/entity?urn={}"),
}
THREE_HOPS = _by_urn("/v1/lineage?urn={}&depth=3")
_DOWNSTREAM = _by_urn("/v1/lineage?urn={}&direction=downstream")


def searches(rng, tables):
    """Makers of query texts, by kind."""
    words = Words(rng)
    return {
        "a common word": lambda: rng.choice(words.all[:50]),
        "a rare word": lambda: rng.choice(words.all[2000:6000]),
        "two words": lambda: words.some(2, 2),
        "a question": lambda: f"How many {words.some(1, 1)} have the {words.some(2, 2)} of each {words.some(1, 1)}?",
        "a table's name": lambda: rng.choice(tables).split(",")[1].rpartition(".")[2],
    }


def search_path(text):
    return f"/v1/search?q={quote(text)}"


def key_rates(servers, path, tables):
    """Each server's rate, with 32 clients. The first requests open connections and fill caches, and are not timed."""
    sides = [(server.port, [request(path(urn)) for urn in tables]) for server in servers]
    in_turns([(port, requests[:200]) for port, requests in sides], 1, clients=32)
    return [run.rate for run in in_turns([(port, requests[200:]) for port, requests in sides], 5, clients=32)]


def keys(bench):
    large = bench.large
    with serving("bench.constant") as constant:
        for what, path in KEY_READS.items():
            ours, theirs = key_rates([large.server, constant], path, bench.rng.choices(large.tables, k=20_000))
            work = f"Read {what} at {large.size:,}, 32 clients"
            cells = work, f"{ours:,.0f}/s", f"A constant ASGI reply: {theirs:,.0f}/s", ours / theirs
            yield figure(*cells) if what == "a whole entity" else at_least(*cells, 0.2)


def gravitino(bench):
    small, tables = bench.small, bench.rng.choices(bench.small.tables, k=15_000)
    with bench.release(bench.built(small.size, by_release=True)[0]) as release:
        ours, theirs = key_rates([small.server, release], _gravitino, tables)
    yield at_least(
        "Read a Gravitino table, 32 clients", f"{ours:,.0f}/s", f"{BESIDE}: {theirs:,.0f}/s", ours / theirs, 2
    )


def closure(bench):
    small, ours, theirs = bench.small, 0, 0
    with closing(sqlite3.connect(f"file:{small.data / 'catalog.db'}?mode=ro", uri=True)) as db:
        sizes = {urn: len(db.execute(_CLOSURE, [urn]).fetchall()) for urn in small.tables[:2000]}
        starts = sorted(sizes, key=lambda urn: abs(sizes[urn] - 1000))[:20]
        for _ in range(ROUNDS):
            ours += sum(send(small.server.port, [request(_DOWNSTREAM(urn)) for urn in starts]).latencies)
            started = time.perf_counter()
            for urn in starts:
                db.execute(_CLOSURE, [urn]).fetchall()
            theirs += time.perf_counter() - started
    count = ROUNDS * len(starts)
    work = f"Lineage closure of {statistics.mean(sizes[urn] for urn in starts):,.0f} nodes"
    yield at_most(work, ms(ours / count), f"One recursive SQL query: {ms(theirs / count)}", ours / theirs, 3)


def _reader(server, admin_token, name, tag):
    """The token of an account that may read each system, but nothing with one tag."""
    grants = [{"privilege": "read", "urn": f"urn:li:dataPlatform:{one}"} for one in PLATFORMS]
    grants.append({"privilege": "read", "effect": "deny", "tag": f"urn:li:tag:{tag}"})
    return account(server, admin_token, name, *grants)


def _tag_columns(server, admin_token):
    """Gives the number of columns."""
    with server.http(admin_token) as http:
        hits = http.get("/v1/search?q=email&kind=schemaField&strict=true&sort=urn&limit=1000").json()["hits"]
        writes = [
            {"urn": hit["urn"], "aspect": "globalTags", "value": {"tags": [{"tag": "urn:li:tag:pii"}]}} for hit in hits
        ]
        http.post("/v1/write", json={"writes": writes})
    return len(hits)


def permissions(bench):
    """On two copies of the small catalog, so that the indexes have the same segments."""
    small, rng, admin_token = bench.small, bench.rng, secrets.token_hex(20)
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        copies = [shutil.copytree(small.data, Path(name) / side) for side in ("on", "off")]
        with lakemark(copies[0], "--auth", LAKEMARK_ADMIN_TOKEN=admin_token) as on, lakemark(copies[1]) as off:

            def row(what, paths, token, target):
                sides = [(on.port, [request(p, token=token) for p in paths]), (off.port, [*map(request, paths)])]
                ours, theirs = (run.mean for run in in_turns(sides, 30))
                return at_most(f"With permissions on: {what}", ms(ours), f"Off: {ms(theirs)}", ours / theirs, target)

            token = _reader(on, admin_token, "reader", "tag7")
            with off.http() as http:
                hidden = {hit["urn"] for hit in http.get("/v1/search?tag=tag7&kind=dataset&limit=1000").json()["hits"]}
            assert hidden
            tables = [urn for urn in small.tables if urn not in hidden]
            for what, path in KEY_READS.items():
                yield row(what, [*map(path, rng.choices(tables, k=3000))], token, 1.15)
            yield row("3 hops of lineage", [*map(THREE_HOPS, rng.choices(tables, k=1500))], token, 1.15)
            makers = searches(rng, tables).values()
            paths = [search_path(make()) for _ in range(150) for make in makers]
            yield row("a search", paths, token, 1.3)
            count = _tag_columns(on, admin_token)
            assert count == _tag_columns(off, None)
            yield row(f"a search, with {count:,} columns hidden", paths, _reader(on, admin_token, "other", "pii"), 1.3)


def versions(bench):
    """Ten entities of each sort, in a catalog of their own."""
    sorts = [[f"urn:li:dataset:(urn:li:dataPlatform:mysql,{sort}{n},PROD)" for n in range(10)] for sort in "ab"]
    records = [(urn, "datasetProperties", {"description": f"{n:05}"}) for n in range(VERSIONS) for urn in sorts[0]]
    records += [(urn, "datasetProperties", {"description": "first"}) for urn in sorts[1]]
    with tempfile.TemporaryDirectory(dir=bench.folder) as name, lakemark(name) as server:
        ingest(server, batches(records, 1000))
        assert json.loads(send(server.port, [request("/v1/changes?limit=1")]).last_body)["head"] > len(records)
        sides = [(server.port, [request(KEY_READS["a whole entity"](urn)) for urn in urns * 300]) for urns in sorts]
        many, one = (run.mean for run in in_turns(sides, 30))
    yield at_most(f"Read an entity with {VERSIONS:,} versions", ms(many), f"With one: {ms(one)}", many / one, 1.2)
