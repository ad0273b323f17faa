"""Search with facets, beside an OpenSearch that has the same documents and is asked directly."""

import json
import os
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from bench.catalogs import note
from bench.driver import free_port, in_turns, request, send
from bench.reads import search_path, searches
from bench.table import at_most, ms
from lakemark.jobs.followers.index_feed import Feed
from lakemark.model.registry import Registry
from lakemark.search.documents import Documents
from lakemark.search.opensearch import open_engine
from lakemark.store.migrate import open_database
from lakemark.store.store import Store

SCRIPTS = Path(__file__).parents[1] / "scripts"
FACETS = ("kind", "platform", "tags", "glossaryTerms", "domains", "owners")
# The heap is ample, and the compiler is not held back as it is for the tests.
_JAVA = "-Xms4g -Xmx4g"


@contextmanager
def _running(folder):
    folder.mkdir(exist_ok=True)
    port, environment = free_port(), {**os.environ, "OPENSEARCH_JAVA_OPTS": _JAVA}
    command = [SCRIPTS / "run-opensearch", folder, str(port)]
    with (
        (folder / "output").open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600, trust_env=False) as http,
    ):
        try:
            while not _is_ready(http):
                if process.poll() is not None:
                    raise RuntimeError(f"OpenSearch did not start: {(folder / 'output').read_text()}")
                time.sleep(0.5)
            yield port, http
        finally:
            process.terminate()


def _is_ready(http):
    try:
        return http.get("/_cluster/health?wait_for_status=yellow").is_success
    except httpx.TransportError:
        return False


def _fill(port, http, data):
    """Then it is merged into one segment, the form in which it searches fastest."""
    note("filling OpenSearch")
    registry = Registry()
    documents = Documents(registry)
    with (
        closing(Store(open_database(data, None), registry)) as store,
        closing(open_engine(f"http://127.0.0.1:{port}/bare", documents.fields, documents.signature)) as engine,
    ):
        engine.publish(Feed(store, documents, threading.Event()).build(engine)[0])
    http.post("/bare.search/_forcemerge?max_num_segments=1").raise_for_status()
    http.post("/bare.search/_refresh").raise_for_status()


def _bare(text):
    """Every word, as the start of a word in the name or the text, and an identifier as a phrase. Of a question, any."""
    words = " ".join(f'"{word.replace("_", " ")}"' if "_" in word else f"{word}*" for word in text.split())
    match = {"query": words, "fields": ["name^5", "text", "weak^0.5"], "default_operator": "and"}
    if text.endswith("?"):
        match |= {"query": text.removesuffix("?"), "default_operator": "or"}
    body = {
        "query": {"bool": {"must": {"simple_query_string": match}, "must_not": {"term": {"keywords": "removed=true"}}}},
        "size": 20,
        "track_total_hits": True,
        "aggs": {name: {"terms": {"field": f"facets.{name}", "size": 100}} for name in FACETS},
    }
    return request("/bare.search/_search?request_cache=false", json.dumps(body).encode())


def search(bench):
    large = bench.large
    folder = large.data.with_name(f"opensearch-{large.data.name}")
    with _running(folder) as (port, http):
        if not (folder / "filled").exists():
            _fill(port, http, large.data)
            (folder / "filled").touch()
        makers = searches(bench.rng, large.tables)

        def sides(texts):
            return [(large.server.port, [request(search_path(text)) for text in texts]), (port, [*map(_bare, texts)])]

        for make in (make for what, make in makers.items() if what != "a question"):
            ours, theirs = (json.loads(send(*side).last_body) for side in sides([make()]))
            # Lakemark also takes other forms of a word.
            assert theirs["hits"]["total"]["value"] <= ours["total"], (ours["total"], theirs["hits"]["total"])
        # Java needs thousands of requests to compile what they run.
        warming = [make() for _ in range(250) for make in makers.values()]
        send(port, [_bare(makers["a rare word"]()) for _ in range(3000)])
        in_turns(sides(warming), 1)
        mixed = [make() for _ in range(150) for make in makers.values()]
        work = {f"Search with facets at {large.size:,}, p95": mixed}
        work.update({f"The same, only {what}": [make() for _ in range(200)] for what, make in makers.items()})
        for what, texts in work.items():
            ours, theirs = (run.p95 for run in in_turns(sides(texts), 10))
            yield at_most(what, ms(ours), f"Bare OpenSearch: {ms(theirs)}", ours / theirs, 1)
