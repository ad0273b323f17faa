"""The unmodified `datahub` command against a real server."""

import json
import re

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.source.file import read_metadata_file
from datahub.metadata.schema_classes import MetadataChangeEventClass

from tests.support.api import ok, proposal
from tests.support.build import dataset, described, owners, schema, tags
from tests.support.server import Server

pytestmark = pytest.mark.heavy

TABLE = dataset("shop.orders")


def ingest(server, path, source=None, sink=None, **recipe):
    recipe |= {
        "source": {"type": "file", "config": {"path": str(path), **(source or {})}},
        "sink": {"type": "datahub-rest", "config": {"server": server.url, **(sink or {})}},
    }
    (server.folder / "recipe.yml").write_text(json.dumps(recipe))
    server.datahub("ingest", "-c", "recipe.yml", "--report-to", "report.json", "--no-progress")
    report = json.loads((server.folder / "report.json").read_text())
    assert not report["source"]["report"]["failures"]
    assert not report["sink"]["report"]["failures"]
    return report


def file_of(server, *writes):
    path = server.folder / "records.json"
    path.write_text(json.dumps([proposal(*write) for write in writes]))
    return path


def aspects_in(path):
    """The last whole value of each aspect, as DataHub's own reader sees the file."""
    found = {}
    for record in read_metadata_file(path):
        if isinstance(record, MetadataChangeEventClass):
            found |= {(record.proposedSnapshot.urn, a.ASPECT_NAME): a for a in record.proposedSnapshot.aspects}
        elif isinstance(record, MetadataChangeProposalWrapper):
            found[record.entityUrn, record.aspectName] = record.aspect
        else:
            found[record.entityUrn, record.aspectName] = None
    return found


def test_each_connector_s_output_is_ingested_found_and_linked(tmp_path, database, public_data):
    files = sorted((public_data / "datahub").glob("*.json"))
    assert len(files) == 12
    with Server(tmp_path, database=database) as server:
        for path in files:
            # One thread, so that of two values for one aspect the later one wins.
            ingest(server, path, sink={"max_threads": 1})
            aspects = aspects_in(path)
            for urn in {urn for urn, _ in aspects if urn.startswith("urn:li:dataset:")}:
                entity = server.entity(urn)
                # A dbt entity and its table are one hit.
                whole = entity["aspects"].get("twinOf", {}).get("entity", urn)
                for name in (entity["name"], entity["aspects"]["datasetKey"]["name"]):
                    assert whole in server.found(name, kind="dataset", removed=entity["removed"]), (path.name, name)
            for (urn, name), value in aspects.items():
                if name == "upstreamLineage" and value:
                    check_lineage(server, urn, value)


def check_lineage(server, urn, value):
    def sources(of):
        if "dataPlatform:dbt" in f"{urn}{value}":
            stated = ok(server.get("/relationships", urn=of, direction="OUTGOING", types="DownstreamOf"))
            return {edge["entity"] for edge in stated["relationships"]}
        edges = server.lineage(of, depth=1)["edges"]
        return {edge["upstream"] for edge in edges if not edge["upstream"].startswith("urn:li:dataJob:")}

    assert sources(urn) == {upstream.dataset for upstream in value.upstreams}
    for entry in value.fineGrainedLineages or ():
        for downstream in entry.downstreams if entry.upstreams else ():
            assert sources(downstream) >= set(entry.upstreams)


def test_ingesting_again_in_any_sink_mode_adds_nothing_to_the_log(server, public_data):
    path = public_data / "datahub" / "bootstrap_mce.json"
    ingest(server, path)
    for sink in ({}, {"mode": "SYNC"}, {"endpoint": "OPENAPI"}):
        head = server.head()
        ingest(server, path, sink=sink)
        # The client records each run as an entity of its own.
        own = ("urn:li:dataHubExecutionRequest:", "urn:li:dataHubIngestionSource:")
        assert [(c["urn"], c["aspect"]) for c in server.changes(head) if not c["urn"].startswith(own)] == []


def test_put_get_timeline_and_delete(server):
    server.write(described(TABLE, "d"), (TABLE, "schemaMetadata", schema("id")))
    for name, value, more in (("ownership", owners("ana"), ()), ("globalTags", tags("pii"), ("--run-id", "by-hand"))):
        (server.folder / "value.json").write_text(json.dumps(value))
        server.datahub("put", "--urn", TABLE, "-a", name, "-d", "value.json", *more)
    assert json.loads(server.datahub("get", "--urn", TABLE).stdout)["globalTags"] == tags("pii")
    details = json.loads(server.datahub("get", "--urn", TABLE, "-a", "globalTags", "--details").stdout)
    assert details["globalTags"]["systemMetadata"]["runId"] == "by-hand"
    timeline = server.datahub("timeline", "--urn", TABLE, "-c", "tag", "-c", "technical_schema").stdout
    assert re.search(r"ADD TECHNICAL_SCHEMA .*field:id.*\n.*0\.1\.0-computed\n\tADD TAG .*urn:li:tag:pii", timeline)
    server.datahub("delete", "--urn", TABLE, "--soft", "--force")
    assert server.entity(TABLE)["removed"]
    server.datahub("delete", "--urn", TABLE, "--hard", "--force")
    assert not server.exists(TABLE)
    assert "not found" in server.datahub("get", "--urn", TABLE, code=1).stderr


def test_a_run_is_listed_shown_and_rolled_back(server):
    server.write(described(TABLE, "before"))
    ingest(server, file_of(server, described(TABLE, "during"), described(dataset("new"))), run_id="oops")
    assert "oops" in server.datahub("ingest", "list-runs").stdout
    assert dataset("new") in server.datahub("ingest", "show", "--run-id", "oops").stdout
    server.datahub("ingest", "rollback", "--run-id", "oops", "--force")
    assert server.aspect(TABLE, "datasetProperties") == {"description": "before"}
    assert server.names(kind="dataset") == ["shop.orders"]


def test_stateful_ingestion_soft_deletes_what_the_source_has_lost(server):
    tables = [described(dataset(f"t{n}")) for n in range(4)]
    for kept in (tables, tables[:3]):
        ingest(server, file_of(server, *kept), {"stateful_ingestion": {"enabled": True}}, pipeline_name="nightly")
    assert server.names(kind="dataset") == ["t0", "t1", "t2"]
    assert server.entity(dataset("t3"))["removed"]
