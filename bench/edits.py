"""Small edits beside much that is stored: many ruled columns, many runs, and a very wide table."""

import json
import secrets
import sqlite3
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench.catalogs import INGEST, account
from bench.driver import lakemark, request, send
from bench.generator import STAMP, WIDE, batches, generate, wide_table
from bench.reads import KEY_READS
from bench.release import BESIDE
from bench.table import at_most, figure, ms

RULED_COLUMNS, RUNS = (30_000, 3_000), 20_000
_ADMIN = secrets.token_hex(20)
_SEARCH = "/v1/search?q=nothing0&facet="
_PII = {"tags": [{"tag": "urn:li:tag:pii"}]}
_WRITE_ALL = {"privilege": "write", "urn": "urn:li:metalake:default"}


def processor_seconds(sides, rounds):
    """For each side, which is a server and its requests, the server's processor time. The sides take turns."""
    spent = [0] * len(sides)
    for turn in range(rounds):
        for at in range(len(sides))[:: -1 if turn % 2 else 1]:
            server, requests = sides[at]
            share, before = len(requests) // rounds, server.processor_seconds()
            send(server.port, requests[turn * share : (turn + 1) * share])
            spent[at] += server.processor_seconds() - before
    return spent


@contextmanager
def _secured(bench):
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as name,
        lakemark(name, "--auth", LAKEMARK_ADMIN_TOKEN=_ADMIN) as server,
    ):
        yield server


def _with_ruled_columns(server, catalog, count):
    """Tags the first columns. Gives the tokens of an ingestion account and of a reader, both denied that tag."""
    records = list(catalog.records)
    for urn, aspect, value in catalog.records:
        if aspect == "schemaMetadata" and count:
            infos = [{"fieldPath": field["fieldPath"], "globalTags": _PII} for field in value["fields"][:count]]
            records.append((urn, "editableSchemaMetadata", {"editableSchemaFieldInfo": infos}))
            count -= len(infos)
    assert not count
    send(server.port, [*(request(INGEST, body, _ADMIN) for body in batches(records)), request(_SEARCH, token=_ADMIN)])
    denial = {"privilege": "read", "effect": "deny", "tag": "urn:li:tag:pii"}
    return [account(server, _ADMIN, name, {**_WRITE_ALL, "privilege": name}, denial) for name in ("manage", "read")]


def owners(bench):
    """The writer becomes an owner of one table after another, and stops being one of every second."""
    catalog, sides, count = generate(RULED_COLUMNS[0] * 6 // 5, bench.seed), [], 600
    with ExitStack() as stack:
        for columns in RULED_COLUMNS:
            server = stack.enter_context(_secured(bench))
            writer, reader = _with_ruled_columns(server, catalog, columns)
            requests = []
            for turn, urn in enumerate(catalog.tables[: count // 2 + 1]):
                for name in ("manage", "read" if turn % 2 else "other"):
                    value = {
                        "owners": [{"owner": f"urn:li:corpuser:{name}", "type": "DATAOWNER"}],
                        "lastModified": STAMP,
                    }
                    requests.append(request(INGEST, batches([(urn, "ownership", value)])[0], writer))
                    requests.append(request(KEY_READS["an aspect"](catalog.tables[-1]), token=reader))
            send(server.port, requests[:4])
            sides.append((server, requests[4:]))
        many, few = (seconds / count for seconds in processor_seconds(sides, 10))
    work = f"Processor time of an owner change and a limited read, under a tag rule on {RULED_COLUMNS[0]:,} columns"
    yield at_most(work, ms(many), f"On {RULED_COLUMNS[1]:,}: {ms(few)}", many / few, 1.5)


def _event(number, token):
    """Each is a new run of one of twenty jobs."""
    job, time = number % 20, datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
    inputs, outputs = ([{"namespace": "postgres://db:5432", "name": f"shop.public.{end}_{job}"}] for end in "ab")
    event = {"eventType": "COMPLETE", "eventTime": time.isoformat(), "producer": "bench", "schemaURL": "bench"}
    event |= {"run": {"runId": str(uuid.UUID(int=number))}, "job": {"namespace": "bench", "name": f"job_{job}"}}
    return request("/api/v1/lineage", json.dumps(event | {"inputs": inputs, "outputs": outputs}).encode(), token)


def runs(bench):
    sides, count = [], 400
    with ExitStack() as stack:
        for before in (RUNS, 20):
            server = stack.enter_context(_secured(bench))
            token = account(server, _ADMIN, "scheduler", _WRITE_ALL)
            send(server.port, [*(_event(number, token) for number in range(before)), request(_SEARCH, token=token)])
            sides.append((server, [_event(before + number, token) for number in range(count)]))
        late, first = (seconds / count for seconds in processor_seconds(sides, 10))
    work = f"Processor time of a non-admin's OpenLineage event, after {RUNS:,} runs"
    yield at_most(work, ms(late), f"At first: {ms(first)}", late / first, 1.5)


def _stored_bytes(data):
    with closing(sqlite3.connect(f"file:{data / 'catalog.db'}?mode=ro", uri=True)) as db:
        return db.execute("SELECT sum(length(value)) FROM changes").fetchone()[0]


def _tagging(fields):
    changes = ({"urn": f"urn:li:schemaField:({WIDE},{field['fieldPath']})", "add": ["pii"]} for field in fields)
    return [request("/v1/tags", json.dumps(change).encode()) for change in changes]


def _column_edits(bench, count):
    """(what, the request that prepares for it, the edits, the target for their bytes)."""
    schema = wide_table(bench.seed)[2]
    fields = bench.rng.sample(schema["fields"], len(schema["fields"]))

    def sending():
        return request(INGEST, batches([(WIDE, "schemaMetadata", schema)])[0])

    first, retypes = sending(), []
    for field in fields[:count]:
        field["nativeDataType"] = "TEXT"
        retypes.append(sending())
    yield f"retype one column of {len(fields):,}", first, retypes, 0.1
    # With so few tags, the release logs little too.
    yield "tag one of them", request(_SEARCH), _tagging(fields[:count]), None
    half = [{"fieldPath": field["fieldPath"], "globalTags": _PII} for field in fields[len(fields) // 2 :]]
    write = {"urn": WIDE, "aspect": "editableSchemaMetadata", "value": {"editableSchemaFieldInfo": half}}
    tagged = request("/v1/write", json.dumps({"writes": [write]}).encode())
    yield f"tag one when {len(half):,} are tagged", tagged, _tagging(fields[:count]), 0.1


def columns(bench):
    """Each edit is followed by a search, which waits until the index has it."""
    count = 20
    with tempfile.TemporaryDirectory(dir=bench.folder) as name, ExitStack() as stack:
        folders = [Path(name) / side for side in ("today", "release")]
        servers = [stack.enter_context(lakemark(folders[0])), stack.enter_context(bench.release(folders[1]))]
        for what, preparation, edits, most_bytes in _column_edits(bench, count):
            for server in servers:
                send(server.port, [preparation, request(_SEARCH)])
            requests, before = (
                [one for edit in edits for one in (edit, request(_SEARCH))],
                [*map(_stored_bytes, folders)],
            )
            ours, theirs = (seconds / count for seconds in processor_seconds([(s, requests) for s in servers], 5))
            yield at_most(f"Processor time to {what}", ms(ours), f"{BESIDE}: {ms(theirs)}", ours / theirs, 0.1)
            ours, theirs = ((_stored_bytes(data) - old) / count for data, old in zip(folders, before, strict=True))
            cells = f"Bytes logged to {what}", f"{ours:,.0f}", f"{BESIDE}: {theirs:,.0f}", ours / theirs
            yield at_most(*cells, most_bytes) if most_bytes else figure(*cells)
