"""DataHub's Python client against a real server."""

import pytest
from datahub.configuration.common import OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DatahubRestEmitter, EmitMode
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.ingestion.graph.openapi import LineageDirection, RelationshipDirection
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from tests.support.build import column, dataset, described, upstreams

pytestmark = pytest.mark.heavy

TABLE, RAW = dataset("bucket/shop é/orders", "s3"), dataset("raw")


@pytest.fixture
def graph(server, monkeypatch):
    monkeypatch.setenv("HOME", str(server.folder))
    with DataHubGraph(DatahubClientConfig(server=server.url)) as client:
        yield client


@pytest.mark.parametrize("openapi", [False, True])
def test_patches_from_the_sdk_s_builder_apply_over_both_protocols(server, graph, openapi):
    emitter = DatahubRestEmitter(server.url, openapi_ingestion=openapi)
    mapping = model.FineGrainedLineageClass("FIELD_SET", "FIELD", [column(RAW, "a")], [column(TABLE, "b")])
    patch = (
        DatasetPatchBuilder(TABLE)
        .add_tag(model.TagAssociationClass("urn:li:tag:a"))
        .add_tag(model.TagAssociationClass("urn:li:tag:b"))
        .add_term(model.GlossaryTermAssociationClass("urn:li:glossaryTerm:t"))
        .add_owner(model.OwnerClass("urn:li:corpuser:ana", "DATAOWNER"))
        .add_upstream_lineage(model.UpstreamClass(RAW, "COPY"))
        .add_fine_grained_lineage(mapping)
        .add_custom_property("a/b", "1")
        .set_structured_property("urn:li:structuredProperty:days", 30.0)
        .set_description("patched")
    )
    emitter.emit_mcps(patch.build())
    emitter.emit_mcps(DatasetPatchBuilder(TABLE).remove_tag("urn:li:tag:a").remove_owner("urn:li:corpuser:ana").build())
    aspects = graph.get_entity_semityped(TABLE)
    assert [entry.tag for entry in aspects["globalTags"].tags] == ["urn:li:tag:b"]
    assert (len(aspects["glossaryTerms"].terms), aspects["ownership"].owners) == (1, [])
    assert aspects["datasetProperties"].customProperties == {"a/b": "1"}
    assert aspects["structuredProperties"].properties[0].values == [30.0]
    assert server.depths(column(TABLE, "b")) == {column(RAW, "a"): 1}


@pytest.mark.parametrize("mode", list(EmitMode))
def test_every_emit_mode_is_searchable_on_return(server, mode, caplog):
    emitter = DatahubRestEmitter(server.url, openapi_ingestion=True)
    emitter.emit_mcp(Proposal(entityUrn=TABLE, aspect=model.DatasetPropertiesClass(name="found")), emit_mode=mode)
    assert server.names("found") == ["found"]
    assert [record.message for record in caplog.records if record.levelname != "DEBUG"] == []


def test_snapshots_usage_and_deletion(server, graph):
    snapshot = model.DatasetSnapshotClass(TABLE, [model.DatasetPropertiesClass(description="legacy")])
    graph.emit_mce(model.MetadataChangeEventClass(snapshot))
    assert graph.get_aspect(TABLE, model.DatasetPropertiesClass).description == "legacy"
    metrics = model.UsageAggregationMetricsClass(totalSqlQueries=7, fields=[model.FieldUsageCountsClass("id", 3)])
    with pytest.warns(DeprecationWarning):
        graph.emit_usage(model.UsageAggregationClass(1000, "DAY", TABLE, metrics))
    usage = graph.get_latest_timeseries_value(TABLE, model.DatasetUsageStatisticsClass, {})
    assert (usage.totalSqlQueries, usage.fieldCounts[0].fieldPath) == (7, "id")
    deletion = Proposal(entityUrn=TABLE, changeType="DELETE", aspectName="datasetKey")
    DatahubRestEmitter(server.url, openapi_ingestion=True).emit_mcp(deletion)
    assert not graph.exists(TABLE)


def test_a_refusal_reaches_the_user_with_its_cause(graph):
    with pytest.raises(OperationalError, match="origin"):
        graph.emit(Proposal(entityUrn=TABLE.replace("PROD", "MARS"), aspect=model.StatusClass()))


def test_scrolling_entities_relationships_and_lineage(server, graph):
    tables = [dataset(f"t{n}") for n in range(5)]
    server.write(described(RAW), *((table, "upstreamLineage", upstreams(RAW)) for table in tables))

    def pages(scroll, **options):
        found = [scroll(count=2, **options)]
        while found[-1].scroll_id:
            found.append(scroll(count=2, scroll_id=found[-1].scroll_id, **options))
        return found

    slices = [pages(graph.scroll_entities, entity_names=["dataset"], slice_id=n, slice_max=2) for n in (0, 1)]
    assert sorted(urn for part in slices for page in part for urn in page.entities) == [RAW, *tables]
    edges = pages(graph.scroll_relationships, relationship_types=["DownstreamOf"], destination_urns=[RAW])
    assert [edge.source_urn for page in edges for edge in page.relationships] == tables
    edges = pages(graph.scroll_lineage, urns=[RAW], direction=LineageDirection.DOWNSTREAM)
    assert [edge.downstream_urn for page in edges for edge in page.relationships] == tables
    related = graph.get_related_entities(RAW, ["DownstreamOf"], RelationshipDirection.INCOMING)
    assert [entity.urn for entity in related] == tables
    assert graph.get_entities("dataset", tables[:1], ["upstreamLineage"], True)[tables[0]]["upstreamLineage"][1]
    assert graph.get_aspect_counts("upstreamLineage") == 5
    assert graph.get_entity_aspect_specs().supports("dataset", "schemaMetadata")
    graph.restore_indices(RAW)
    assert server.search(kind="dataset")["total"] == 6
