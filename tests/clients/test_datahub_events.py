"""DataHub's unmodified Actions framework and Kafka sink, on the showcase data."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from datahub_actions.action.action import Action
from datahub_actions.pipeline.pipeline import Pipeline

from lakemark.formats.stream_schemas import CHANGE_TOPICS, FAILED, PLATFORM, TIMESERIES, VERSIONED
from tests.support.build import column, dataset, described, field, schema, tags, terms, upstreams
from tests.support.kafka import open_brokers, wait_for_publisher
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

ENFORCER = Path(__file__).parents[2] / "examples" / "enforcer"
TABLE = dataset("shop.顧客")


@pytest.fixture(scope="module")
def brokers():
    with open_brokers() as opened:
        yield opened


@pytest.fixture(scope="module")
def showcase(public_data):
    return public_data / "datahub" / "showcase-ecommerce"


@pytest.fixture(scope="module")
def server(brokers, showcase, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("events"), *brokers.flags) as started:
        started.lakemark("load", showcase)
        started.write((TABLE, "datasetProfile", {"timestampMillis": 1, "rowCount": 3}))
        started.write((TABLE, "schemaMetadata", schema(field("名前", globalTags=tags("秘密")))))
        yield started


class Collector(Action):
    def __init__(self):
        self.changes, self.events = [], []

    @classmethod
    def create(cls, config_dict, ctx):
        return cls()

    def act(self, envelope):
        (self.events if envelope.event_type == "EntityChangeEvent_v1" else self.changes).append(envelope.event)

    def close(self):
        pass


@contextmanager
def collecting(server, name, type_, **config):
    pipeline = Pipeline.create(
        {
            "name": name,
            "datahub": {"server": server.url},
            "source": {"type": type_, "config": config},
            "action": {"type": "hello_world"},
            "options": {"failed_events_dir": str(server.folder)},
        }
    )
    pipeline.action = Collector()
    thread = threading.Thread(target=pipeline.run)
    thread.start()
    try:
        yield pipeline.action
    finally:
        pipeline.stop()
        thread.join()
        pipeline.close()


def assert_has_the_log(changes, log):
    received = {int(change.headers["lakemark-revision"]): change for change in changes}
    assert len(received) == len(changes)
    assert [
        (revision, change.entityUrn, change.aspectName, json.loads(change.aspect.value), change.created.actor)
        for revision, change in sorted(received.items())
    ] == [(change["revision"], change["urn"], change["aspect"], change["value"], change["actor"]) for change in log]


def assert_tells_of_the_showcase(events):
    created = {e.entityUrn for e in events if (e.entityType, e.operation) == ("dataset", "CREATE")}
    assert len(created - {TABLE}) >= 67
    assert {"OWNER", "TAG", "GLOSSARY_TERM", "DOMAIN", "TECHNICAL_SCHEMA"} <= {event.category for event in events}
    [tagged] = [event for event in events if event.modifier == "urn:li:tag:秘密"]
    assert (tagged.entityUrn, tagged.safe_parameters["parentUrn"]) == (column(TABLE, "名前"), TABLE)


def test_actions_receive_both_kinds_of_event_by_kafka(server, brokers):
    wait_for_publisher(server)
    routes = dict(zip(("mcl", "mcl_timeseries", "pe"), (brokers.prefix + t for t in CHANGE_TOPICS), strict=True))
    connection = {**brokers.connection(server), "consumer_config": {"auto.offset.reset": "earliest"}}
    log, count = server.changes(), len(brokers.messages(PLATFORM))
    with collecting(server, f"{brokers.prefix}actions", "kafka", connection=connection, topic_routes=routes) as seen:
        wait_until(lambda: len(seen.changes) >= len(log) and len(seen.events) >= count, 120)
    assert_has_the_log(seen.changes, log)
    assert_tells_of_the_showcase(seen.events)
    [(message, point)] = [pair for pair in brokers.records(server, TIMESERIES) if pair[1]["entityUrn"] == TABLE]
    assert (message.key().decode(), point["aspectName"]) == (TABLE, "datasetProfile")
    assert f"entityChangeEvent-{TABLE}".encode() in {message.key() for message in brokers.messages(PLATFORM)}


def test_actions_receive_both_kinds_of_event_by_http_and_go_on_where_they_stopped(server):
    log = server.changes()
    # The client waits two seconds for each topic that is idle, so a backlog is read soonest by one for each.
    with (
        collecting(server, "changes", "datahub-cloud", topics=VERSIONED, lookback_days=1) as versioned,
        collecting(server, "points", "datahub-cloud", topics=TIMESERIES, lookback_days=1) as points,
        collecting(server, "events", "datahub-cloud", lookback_days=1) as meant,
    ):
        wait_until(lambda: len(versioned.changes) + len(points.changes) >= len(log), 120)
        assert_has_the_log(versioned.changes + points.changes, log)
        wait_until(lambda: any(event.modifier == "urn:li:tag:秘密" for event in meant.events))
        assert_tells_of_the_showcase(meant.events)
    server.write((TABLE, "globalTags", tags("meanwhile")))
    with collecting(server, "events", "datahub-cloud") as resumed:
        wait_until(lambda: any(event.modifier == "urn:li:tag:meanwhile" for event in resumed.events))
    assert len(resumed.events) < 110


def test_the_kafka_sink_stores_what_a_load_would(server, showcase, registry, tmp_path):
    with open_brokers() as brokers, Server(tmp_path, *brokers.flags) as fed:
        routes = {"MetadataChangeProposal": f"{brokers.prefix}MetadataChangeProposal_v1"}
        recipe = {
            "source": {"type": "file", "config": {"path": str(showcase / "02-data.json")}},
            "sink": {
                "type": "datahub-kafka",
                "config": {"connection": brokers.connection(fed), "topic_routes": routes},
            },
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
        fed.datahub("ingest", "-c", "recipe.yaml", "--no-default-report")
        brokers.wait_for_intake()
        tables = fed.found(kind="dataset")
        tables += [twin for urn in tables for twin in fed.entity(urn).get("twins", ())]
        assert len(tables) == 67
        for urn in tables:
            sent, loaded = fed.entity(urn), server.entity(urn)
            assert (sent["path"], sent["aspects"].keys()) == (loaded["path"], loaded["aspects"].keys())
            # The client fills in defaults, and drops the fields that it does not know.
            for name in {"schemaMetadata", "upstreamLineage", "globalTags", "ownership"} & sent["aspects"].keys():
                values = sent["aspects"][name], loaded["aspects"][name]
                assert registry.schema.same(registry.aspects[name].record, *values), (urn, name)
        failed = [record for _, record in brokers.records(fed, FAILED)]
    assert "lineageFeatures" in {record["metadataChangeProposal"]["aspectName"] for record in failed}
    assert all(record["metadataChangeProposal"]["aspectName"] in record["error"] for record in failed)


def test_the_enforcer_locks_a_dataset_when_a_pii_field_appears(tmp_path):
    def is_locked(urn):
        return server.aspect(urn, "confidentiality") == {"confidential": True}

    customers, staff, products, gone, mart = map(dataset, ("customers", "staff", "products", "gone", "mart"))
    command = [Path(sys.executable).with_name("datahub-actions"), "actions", "-c", ENFORCER / "pipeline.yaml"]
    with Server(tmp_path) as server:
        server.write(*((urn, "schemaMetadata", schema("id")) for urn in (customers, staff)))
        server.write((gone, "schemaMetadata", schema(field("email", globalTags=tags("pii")))))
        server.delete(gone)
        server.write((products, "schemaMetadata", schema(field("name", globalTags=tags("okapiid")))))
        server.write((products, "globalTags", tags("pii")), described(products, "no pii here"))
        environment = {**server.environment, "PYTHONPATH": str(ENFORCER), "PYTHONDONTWRITEBYTECODE": "1"}
        with subprocess.Popen(command, env=environment, cwd=tmp_path) as enforcer:
            try:
                server.write((customers, "schemaMetadata", schema("id", field("email", globalTags=tags("PII")))))
                wait_until(lambda: is_locked(customers) or enforcer.poll() is not None)
                assert (is_locked(customers), is_locked(staff)) == (True, False)
                server.write((column(staff, "id"), "glossaryTerms", terms("Classification.PII")))
                wait_until(lambda: is_locked(staff))
                # A field that is pii only by lineage.
                server.write(("urn:li:tag:PII", "details", {"customProperties": {"propagate": "true"}}))
                fed = upstreams(columns=[(column(customers, "email"), column(mart, "contact"))])
                server.write((mart, "schemaMetadata", schema("contact")), (mart, "upstreamLineage", fed))
                wait_until(lambda: is_locked(mart))
            finally:
                enforcer.terminate()
        assert not is_locked(products)
        assert not server.exists(gone)
