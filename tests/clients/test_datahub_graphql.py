"""DataHub's unmodified SDK and CLI, on the showcase data, wherever they use GraphQL."""

import json

import pytest
from datahub.ingestion.graph.client import DatahubClientConfig, entity_type_to_graphql
from datahub.ingestion.graph.filters import RemovedStatusFilter
from datahub.metadata.schema_classes import KEY_ASPECTS
from datahub.sdk import DataHubClient, Dataset
from datahub.sdk import FilterDsl as F
from datahub.specific.dataset import DatasetPatchBuilder
from datahub.sql_parsing.schema_resolver_provider import SchemaResolverProvider

from lakemark.model.urns import split_column
from tests.support.build import column, dataset, described
from tests.support.graphql import DETAILS, HISTORY, ORDERS, PII, Showcase, ask, below_details

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def showcase(public_data):
    return Showcase(public_data)


@pytest.fixture(scope="module")
def server(showcase, tmp_path_factory):
    """Shared, so a test that writes keeps to a platform of its own."""
    with showcase.served(tmp_path_factory.mktemp("showcase")) as started:
        yield started


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("HOME", str(server.folder))
    return DataHubClient(config=DatahubClientConfig(server=server.url))


@pytest.fixture
def graph(client):
    return client._graph


def found(client, query=None, filter_=None):
    return {str(urn) for urn in client.search.get_urns(query, filter_)}


def test_the_client_creates_gets_patches_and_finds(client):
    table = Dataset(platform="duckdb", name="shop.refunds", description="Money back", schema=[("id", "int")])
    client.entities.create(table)
    client.entities.update(DatasetPatchBuilder(str(table.urn)).add_custom_property("team", "finance"))
    stored = client.entities.get(table.urn)
    assert (stored.description, stored.custom_properties) == ("Money back", {"team": "finance"})
    stored["id"].add_tag("urn:li:tag:key")
    client.entities.update(stored)
    assert found(client, "money back", F.has_custom_property("team", "finance")) == {str(table.urn)}
    assert found(client, None, F.tag("urn:li:tag:key")) == {str(table.urn)}


def test_search_filters_agree_with_the_files(client, showcase):
    tables, snowflake = showcase.urns("dataset"), showcase.urns("dataset", "snowflake")
    aspects = showcase.entities[DETAILS]
    owner, container = aspects["ownership"]["owners"][0]["owner"], showcase.entities[ORDERS]["container"]["container"]
    domain = next(showcase.entities[urn]["domains"] for urn in sorted(tables) if "domains" in showcase.entities[urn])
    tag, term = aspects["globalTags"]["tags"][0]["tag"], aspects["glossaryTerms"]["terms"][0]["urn"]

    def naming(value, aspect):
        return {urn for urn in tables if json.dumps(value) in json.dumps(showcase.entities[urn].get(aspect))}

    for filter_, expected in (
        (F.platform("snowflake"), snowflake),
        (F.and_(F.env("PROD"), F.not_(F.platform("snowflake"))), tables - snowflake),
        (F.or_(F.platform("snowflake"), F.platform("dbt")), snowflake | showcase.urns("dataset", "dbt")),
        (F.entity_subtype("View"), naming("View", "subTypes")),
        (F.owner(owner), naming(owner, "ownership")),
        (F.tag(tag), naming(tag, "globalTags") | naming(tag, "editableSchemaMetadata")),
        (F.glossary_term(term), naming(term, "glossaryTerms") | naming(term, "editableSchemaMetadata")),
        (F.domain(domain["domains"][0]), naming(domain["domains"][0], "domains")),
        (F.container(container, direct_descendants_only=True), naming(container, "container")),
        (F.container(container), naming(container, "container")),
    ):
        assert expected
        assert found(client, None, F.and_(F.entity_type("dataset"), filter_)) & tables == expected, filter_
    assert found(client, None, F.entity_type(["chart", "dataJob"])) == showcase.urns("chart") | showcase.urns("dataJob")


def test_scrolling_gives_each_hit_once_with_every_option(graph, showcase):
    options = {"include_draft": True, "include_hidden_lifecycle_stages": True, "skip_cache": True}
    urns = list(graph.get_urns_by_filter(entity_types=["chart", "dataFlow"], batch_size=4, sort_by="urn", **options))
    assert urns == sorted(showcase.urns("chart") | showcase.urns("dataFlow"))
    hits = graph.get_results_by_filter(entity_types=["dataset"], platform="s3", extra_source_fields=["platform"])
    assert {json.loads(hit["extraProperties"][0]["value"]) for hit in hits} == {"urn:li:dataPlatform:s3"}
    _, columns = SchemaResolverProvider(graph).get("snowflake", None, "PROD", "b2fd91.order").resolve_urn(ORDERS)
    assert list(columns) == [one["fieldPath"] for one in showcase.entities[ORDERS]["schemaMetadata"]["fields"]]


def test_every_entity_type_has_the_name_that_the_sdk_gives_it(server):
    known = {one["name"] for one in ask(server, '{ __type(name: "EntityType") { enumValues { name } } }')["enumValues"]}
    assert {entity_type_to_graphql(kind) for kind in KEY_ASPECTS} - known == set()


def test_table_and_column_lineage(client, showcase, server):
    assert {hit.urn for hit in client.lineage.get_lineage(source_urn=HISTORY)} == showcase.upstreams(HISTORY)
    everything = client.lineage.get_lineage(source_urn=DETAILS, direction="downstream", max_hops=3, count=10)
    assert {hit.urn: hit.hops for hit in everything} == below_details(server)
    start = column(DETAILS, "order_id")
    near = client.lineage.get_lineage(source_urn=DETAILS, source_column="order_id")
    tables = {split_column(urn)[0] for urn in showcase.column_upstreams(DETAILS, start)}
    assert {hit.urn for hit in near if hit.platform} == tables
    far = client.lineage.get_lineage(source_urn=start, max_hops=3, filter=F.platform("postgres"))
    source = ORDERS.replace("snowflake", "postgres")
    (steps,) = [[step.urn for step in hit.paths] for hit in far if hit.urn == source]
    assert (steps[0], column(ORDERS, "order_id") in steps, steps[-1]) == (start, True, column(source, "order_id"))
    # The SDK takes every column for a dataset's, and fails on a chart's.
    below = client.lineage.get_lineage(
        source_urn=start, direction="downstream", max_hops=3, filter=F.entity_type("dataset")
    )
    expected = server.depths(start, "downstream", depth=100)
    outside_dbt = {hit.urn: hit.hops for hit in below if ":dbt," not in hit.urn}
    assert (
        outside_dbt == {split_column(u)[0]: n for u, n in reversed(expected.items()) if "(urn:li:dataset:" in u} != {}
    )


def test_tags_are_created_and_removed(client, graph, server):
    table = Dataset(platform="sqlite", name="tagged", tags=[graph.create_tag("fresh"), PII])
    client.entities.create(table)
    assert graph.remove_tag(PII, str(table.urn))
    assert server.aspect(str(table.urn), "globalTags") == {"tags": [{"tag": "urn:li:tag:fresh"}]}


def test_an_outside_tool_reports_an_assertion_and_its_results(graph, server):
    given = {"entity_urn": ORDERS, "type": "Soda", "platform_name": "soda", "field_path": "order_id"}
    urn = graph.upsert_custom_assertion(None, description="Unique", **given)["urn"]
    parameters = {"value": {"value": "0", "type": "NUMBER"}}
    graph.upsert_custom_assertion(urn, description="No repeats", operator="EQUAL_TO", parameters=parameters, **given)
    assert graph.report_assertion_result(urn, 1000, "SUCCESS", properties=[{"key": "rows", "value": "7"}])
    assert graph.report_assertion_result(urn, 2000, "ERROR", error_type="UNKNOWN_ERROR", error_message="Timed out")
    text = """query($urn: String!) { assertion(urn: $urn) { platform { name }
        info { description customAssertion { entityUrn operator field { path } } }
        runEvents { succeeded runEvents { result { nativeResults { value } error { displayMessage } } } } } }"""
    custom = {"entityUrn": ORDERS, "operator": "EQUAL_TO", "field": {"path": "order_id"}}
    results = [
        {"result": {"nativeResults": None, "error": {"displayMessage": "Timed out"}}},
        {"result": {"nativeResults": [{"value": "7"}], "error": None}},
    ]
    assert graph.execute_graphql(text, {"urn": urn})["assertion"] == {
        "platform": {"name": "soda"},
        "info": {"description": "No repeats", "customAssertion": custom},
        "runEvents": {"succeeded": 1, "runEvents": results},
    }


def test_the_search_command(server, showcase):
    filters = ("--filter", "platform=snowflake", "--filter", "entity_type=dataset")
    page = json.loads(server.datahub("search", "*", *filters, "--limit", "50").stdout)
    hits = {hit["entity"]["urn"]: hit["entity"] for hit in page["searchResults"]}
    assert set(hits) == showcase.urns("dataset", "snowflake")
    assert hits[ORDERS]["properties"]["name"] == "ORDERS"
    (platforms,) = [facet["aggregations"] for facet in page["facets"] if facet["field"] == "platform"]
    assert [(one["value"], one["count"]) for one in platforms] == [("urn:li:dataPlatform:snowflake", len(hits))]
    report = json.loads(server.datahub("search", "diagnose", "--format", "json").stdout)
    assert (report["keyword"]["connected"], report["keyword"]["search_works"]) == (True, True)


def test_the_delete_command_acts_on_a_filter_and_nothing_else(server, graph):
    doomed, spared = [dataset(f"t{n}", "oracle") for n in range(3)], dataset("t0", "oracle").replace("PROD", "DEV")
    server.write(*(described(urn) for urn in (*doomed, spared)))
    head = server.head()
    server.datahub("delete", "--platform", "oracle", "--env", "PROD", "--soft", "--force")
    deleted = graph.get_urns_by_filter(platform="oracle", status=RemovedStatusFilter.ONLY_SOFT_DELETED)
    assert sorted(deleted) == doomed
    server.datahub("delete", "--platform", "oracle", "--only-soft-deleted", "--hard", "--force")
    assert [server.exists(urn) for urn in (*doomed, spared)] == [False, False, False, True]
    assert {change["urn"] for change in server.changes(head)} == set(doomed)
