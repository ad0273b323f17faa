"""The unmodified openlineage-python against a real server with logins."""

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import (
    documentation_job,
    ownership_dataset,
    parent_run,
    schema_dataset,
    sql_job,
    symlinks_dataset,
    tags_dataset,
)
from openlineage.client.facet_v2 import lifecycle_state_change_dataset as lifecycle
from openlineage.client.naming import dataset as naming
from openlineage.client.uuid import generate_new_uuid
from requests import HTTPError

from tests.support.build import column, dataset
from tests.support.openlineage import column_names, job_urn, neighbours, run_urn, tag_names, urn
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server

pytestmark = pytest.mark.heavy

NOON = "2025-01-01T12:00:00+00:00"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        Server(tmp_path_factory.mktemp("lineage"), token=ADMIN_TOKEN) as started,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield started


def client_of(server, key=ADMIN_TOKEN, **options):
    transport = {"type": "http", "url": server.url, "auth": {"type": "api_key", "apiKey": key}, **options}
    return OpenLineageClient(config={"transport": transport})


@pytest.mark.parametrize(
    ("name", "options"),
    [("plain", {}), ("packed", {"compression": "gzip"}), ("gravitino", {"endpoint": "api/lineage"})],
)
def test_a_run_is_stored_with_its_job_and_lineage(server, name, options):
    client, parent = client_of(server, **options), str(generate_new_uuid())
    above = parent_run.ParentRunFacet(parent_run.Run(parent), parent_run.Job("prod", "etl"))
    run = ol.Run(str(generate_new_uuid()), {"parent": above})
    facets = {"sql": sql_job.SQLJobFacet("select 1"), "documentation": documentation_job.DocumentationJobFacet("Größe")}
    job = ol.Job("prod", f"etl.{name}", facets)
    hashed = lineage.InputField("bigquery", "people", "email", [lineage.Transformation("DIRECT", masking=True)])
    output = ol.OutputDataset(
        "bigquery", name, facets={"columnLineage": lineage.ColumnLineageDatasetFacet({"key": lineage.Fields([hashed])})}
    )
    common = {"eventTime": NOON, "run": run, "job": job}
    client.emit(ol.RunEvent(eventType=ol.RunState.START, inputs=[ol.InputDataset("bigquery", "people")], **common))
    client.emit(ol.RunEvent(eventType=ol.RunState.COMPLETE, outputs=[output], **common))
    assert server.depths(urn(name), depth=2) == {job_urn(job.name): 1, urn("people"): 2}
    assert neighbours(server, column(urn(name), "key")) == {column(urn("people"), "email")}
    stored = server.entity(job_urn(job.name))["aspects"]
    assert stored["dataJobInputOutput"]["fineGrainedLineages"][0]["transformOperation"] == "MASKING"
    assert stored["dataJobInfo"]["description"] == "Größe"
    assert stored["dataTransformLogic"]["transforms"][0]["queryStatement"]["value"] == "select 1"
    assert server.aspect(run_urn(run.runId), "dataProcessInstanceRelationships")["parentInstance"] == run_urn(parent)


def test_job_and_dataset_events_need_only_the_two_variables(server, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_URL", server.url)
    monkeypatch.setenv("OPENLINEAGE_API_KEY", ADMIN_TOKEN)
    client, field = OpenLineageClient(), schema_dataset.SchemaDatasetFacetFields
    schema = schema_dataset.SchemaDatasetFacet([field("home", "struct", fields=[field("city", "string")])])
    client.emit(
        ol.DatasetEvent(eventTime=NOON, dataset=ol.StaticDataset("bigquery", "homes", facets={"schema": schema}))
    )
    client.emit(ol.JobEvent(eventTime=NOON, job=ol.Job("prod", "plan"), inputs=[ol.InputDataset("bigquery", "homes")]))
    assert column_names(server, urn("homes")) == ["home", "home.city"]
    assert neighbours(server, job_urn("plan")) == {urn("homes")}


def test_a_wrong_key_is_refused(server):
    with pytest.raises(HTTPError, match="401"):
        client_of(server, "wrong").emit(ol.JobEvent(eventTime=NOON, job=ol.Job("prod", "refused")))
    assert not server.exists(job_urn("refused"))


def test_the_client_s_names_symlinks_tags_owners_and_renames_are_understood(server):
    client = client_of(server, endpoint="openapi/openlineage/api/v1/lineage")
    files, old, new = naming.S3("lake", "orders"), *(naming.Hive("metastore", "9083", "sales", n) for n in ("a", "b"))
    link = symlinks_dataset.Identifier(old.get_namespace(), old.get_name(), "TABLE")
    facets = {
        "symlinks": symlinks_dataset.SymlinksDatasetFacet([link]),
        "tags": tags_dataset.TagsDatasetFacet([tags_dataset.TagsDatasetFacetFields("gold", "true")]),
        "ownership": ownership_dataset.OwnershipDatasetFacet([ownership_dataset.Owner("team:data")]),
    }
    renamed = lifecycle.LifecycleStateChangeDatasetFacet(
        lifecycle.LifecycleStateChange.RENAME, lifecycle.PreviousIdentifier(old.get_name(), old.get_namespace())
    )
    for named, own in ((files, facets), (new, {"lifecycleStateChange": renamed})):
        sent = ol.StaticDataset(named.get_namespace(), named.get_name(), facets=own)
        client.emit(ol.DatasetEvent(eventTime=NOON, dataset=sent))
    stored = server.entity(dataset("lake/orders", "s3"))
    assert (stored["urn"], stored["aspects"]["datasetProperties"]["name"]) == (dataset("sales.a"), "sales.b")
    assert stored["aspects"]["ownership"]["owners"][0]["owner"] == "urn:li:corpGroup:data"
    assert tag_names(server, dataset("sales.b")) == ["gold"]
