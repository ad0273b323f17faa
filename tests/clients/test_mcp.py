"""DataHub's unmodified MCP server, over stdio, on the showcase data."""

import json
import re
from itertools import pairwise

import pytest
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata.urns import Urn
from datahub.sdk import DataHubClient, FilterDsl

from tests.support.api import ok
from tests.support.assistant import GUIDE, assistant_of
from tests.support.build import STAMP, column
from tests.support.graphql import DETAILS, HISTORY, ORDERS, PII, Showcase, below_details

pytestmark = pytest.mark.heavy

SOURCE = ORDERS.replace("snowflake", "postgres")
# What the mutation tools change; no test of reading looks at it.
TARGET = SOURCE.replace(".orders,", ".regions,")
SLA, SCORE = (f"urn:li:structuredProperty:showcase.{name}" for name in ("dataFreshnessSla", "dataQualityScore"))


@pytest.fixture(scope="module")
def showcase(public_data):
    return Showcase(public_data)


@pytest.fixture(scope="module")
def server(showcase, tmp_path_factory):
    with showcase.served(tmp_path_factory.mktemp("showcase")) as started:
        yield started


@pytest.fixture(scope="module")
def call(server):
    with assistant_of(server) as assistant:
        yield assistant


def urns_in(results):
    return [hit["entity"]["urn"] for hit in results.get("searchResults", ())]


def test_the_guide_lists_the_tools_that_are_offered(call):
    rows = [
        line.split("|")[1] for line in GUIDE.partition("## Tools")[2].partition("\n## ")[0].splitlines() if "|" in line
    ]
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == call.tools()


def test_search(call, showcase):
    page = call("search", filter="entity_type = dataset AND platform IN (snowflake, s3)", num_results=50)
    expected = showcase.urns("dataset", "snowflake") | showcase.urns("dataset", "s3")
    assert (set(urns_in(page)), page["total"]) == (expected, len(expected))
    (platforms,) = [facet["aggregations"] for facet in page["facets"] if facet["field"] == "platform"]
    assert {one["value"]: one["count"] for one in platforms}["urn:li:dataPlatform:s3"] == 12
    assert urns_in(call("search", query="/q order+history", filter="platform = snowflake"))[0] == HISTORY
    assert urns_in(call("search", query="PII", filter="entity_type = tag"))[0] == PII
    newest = urns_in(call("search", filter="entity_type = dataset", sort_by="lastOperationTime", num_results=1))
    tables = {urn: showcase.entities[urn]["datasetProperties"] for urn in showcase.urns("dataset")}
    times = {urn: value.get("lastModified", {}).get("time", 0) for urn, value in tables.items()}
    assert times[newest[0]] == max(times.values()) > 0


def test_search_by_structured_property(call, showcase):
    weekly = {"propertyUrn": SLA, "values": [{"string": "Weekly"}]}
    tables = showcase.urns("dataset") - {TARGET}
    expected = {urn for urn in tables if weekly in showcase.entities[urn]["structuredProperties"]["properties"]}
    page = call("search", filter="structuredProperties.showcase.dataFreshnessSla = Weekly", num_results=50)
    assert set(urns_in(page)) - {TARGET} == expected != set()


def test_a_table_s_details(call, showcase):
    shown, sent = call("get_entities", urns=[DETAILS])[0], showcase.entities[DETAILS]
    assert (shown["properties"]["name"], shown["platform"]["name"]) == ("ORDER_DETAILS", "snowflake")
    assert shown["editableProperties"]["description"] == sent["editableDatasetProperties"]["description"]
    assert [one["owner"]["urn"] for one in shown["ownership"]["owners"]] == [
        one["owner"] for one in sent["ownership"]["owners"]
    ]
    assert [one["tag"]["urn"] for one in shown["tags"]["tags"]] == [one["tag"] for one in sent["globalTags"]["tags"]]
    assert [one["term"]["properties"]["name"] for one in shown["glossaryTerms"]["terms"]] == [
        showcase.entities[one["urn"]]["glossaryTermInfo"]["name"] for one in sent["glossaryTerms"]["terms"]
    ]
    values = {one["structuredProperty"]["urn"]: one["values"] for one in shown["structuredProperties"]["properties"]}
    (score,) = [one["values"] for one in sent["structuredProperties"]["properties"] if one["propertyUrn"] == SCORE]
    assert values[SCORE] == [{"numberValue": score[0]["double"]}]
    assert len(shown["schemaMetadata"]["fields"]) == len(sent["schemaMetadata"]["fields"])
    about = {urn for urn in showcase.urns("document") if {"asset": DETAILS} in related_assets(showcase, urn)}
    assert shown["relatedDocuments"]["total"] == len(about) > 0


def related_assets(showcase, document):
    return showcase.entities[document]["documentInfo"].get("relatedAssets", ())


def test_every_kind_of_entity_is_shown_with_its_name(call, showcase, server):
    kinds = ("chart", "dashboard", "dataJob", "dataFlow", "container", "domain", "dataProduct", "glossaryTerm")
    urns = [min(showcase.urns(kind)) for kind in (*kinds, "tag", "structuredProperty")]
    shown = call("get_entities", urns=[*urns, "urn:li:tag:absent"])
    for urn, entity in zip(urns, shown[:-1], strict=True):
        assert (entity["urn"], entity.get("error")) == (urn, None)
        assert json.dumps(server.entity(urn)["name"]) in json.dumps(entity), urn
    assert "not found" in shown[-1]["error"]


def test_schema_fields(call, showcase):
    sent = showcase.entities[ORDERS]["schemaMetadata"]["fields"]
    fields = call("list_schema_fields", urn=ORDERS)["fields"]
    assert {one["fieldPath"]: (one["nativeDataType"], one["nullable"]) for one in fields} == {
        one["fieldPath"]: (one["nativeDataType"], one["nullable"]) for one in sent
    }
    (best,) = call("list_schema_fields", urn=DETAILS, keywords=["email"], limit=1)["fields"]
    assert best["fieldPath"] == "cust_email"


def test_lineage_of_a_table_and_of_a_column(call, showcase, server):
    assert set(urns_in(call("get_lineage", urn=HISTORY)["upstreams"])) == showcase.upstreams(HISTORY)
    hits = call("get_lineage", urn=DETAILS, upstream=False, max_hops=3, max_results=100)["downstreams"]["searchResults"]
    assert {hit["entity"]["urn"]: hit["degree"] for hit in hits} == below_details(server)
    boards = call("get_lineage", urn=SOURCE, upstream=False, max_hops=3, filter="entity_type = dashboard")
    assert set(urns_in(boards["downstreams"])) == showcase.urns("dashboard")
    hits = call("get_lineage", urn=DETAILS, column="order_id")["upstreams"]["searchResults"]
    columns = {column(hit["entity"]["urn"], name) for hit in hits for name in hit["lineageColumns"]}
    assert columns == showcase.column_upstreams(DETAILS, column(DETAILS, "order_id"))


@pytest.mark.parametrize("name", [None, "order_id"])
def test_lineage_paths(call, server, name):
    start, end = (column(urn, name) if name else urn for urn in (SOURCE, HISTORY))
    found = call(
        "get_lineage_paths_between", source_urn=SOURCE, target_urn=HISTORY, source_column=name, target_column=name
    )
    edges = {(edge["upstream"], edge["downstream"]) for edge in server.lineage(end, depth=100)["edges"]}
    passed_through = ("QUERY", "DATA_JOB") if name else ("QUERY",)
    paths = [[step["urn"] for step in one["path"] if step["type"] not in passed_through] for one in found["paths"]]
    assert {(path[0], path[-1]) for path in paths} == {(start, end)}
    assert {hop for path in paths for hop in pairwise(path)} <= edges


def test_queries(call, server, showcase):
    """The showcase's lineage names queries that it does not hold, so this test gives one its text."""
    urn = showcase.entities[HISTORY]["upstreamLineage"]["upstreams"][0]["query"]
    statement = {"value": "insert into order_history select * from order_details", "language": "SQL"}
    subjects = [{"entity": one} for one in (HISTORY, DETAILS, column(DETAILS, "order_id"))]
    server.write(
        (urn, "queryProperties", {"statement": statement, "source": "SYSTEM", "created": STAMP, "lastModified": STAMP}),
        (urn, "querySubjects", {"subjects": subjects}),
    )
    for narrowed in ({}, {"column": "order_id"}):
        (query,) = call("get_dataset_queries", urn=DETAILS, **narrowed)["queries"]
        assert (query["properties"]["statement"], query["subjects"]) == (statement, [HISTORY, DETAILS])
    assert call("get_dataset_queries", urn=DETAILS, source="MANUAL")["total"] == 0
    paths = call("get_lineage_paths_between", source_urn=DETAILS, target_urn=HISTORY)["paths"]
    assert [DETAILS, urn, HISTORY] in [[step["urn"] for step in one["path"]] for one in paths]
    assert call("get_entities", urns=[urn])[0]["properties"]["statement"] == statement


def test_documents_are_saved_found_and_searched(call):
    saved = call("save_document", document_type="Note", title="Quokka rule", content="Refunds wait nine days.")
    assert urns_in(call("search_documents", query="quokka")) == [saved["urn"]]
    assert "nine days" in json.dumps(call("grep_documents", urns=[saved["urn"]], pattern="wait")["results"])


def test_tags_and_terms_are_added_and_removed(call, server):
    def is_tagged(urn):
        return any(
            tag["origin"] == "direct" for tag in ok(server.get("/v1/tags", urn=urn))["tags"] if tag["urn"] == PII
        )

    term, name = "urn:li:glossaryTerm:b2fd91.Phone_Number", column(TARGET, "region_name")
    where = {"entity_urns": [TARGET, TARGET], "column_paths": [None, "region_name"]}
    for verb, present in (("add", True), ("remove", False)):
        call(f"{verb}_tags", tag_urns=[PII], **where)
        call(f"{verb}_terms", term_urns=[term], **where)
        assert (is_tagged(TARGET), is_tagged(name)) == (present, present)
        for aspect in ("glossaryTerms", "editableSchemaMetadata"):
            assert (term in str(server.aspect(TARGET, aspect))) == present
    head = server.head()
    assert "does not exist" in call.attempt("add_tags", tag_urns=["urn:li:tag:made_up"], **where).content[0].text
    assert server.head() == head


def test_owners_domains_and_properties_are_set_and_removed(call, server, showcase):
    owner, domain, on = min(showcase.urns("corpuser")), min(showcase.urns("domain")), {"entity_urns": [TARGET]}

    def state():
        aspects = server.entity(TARGET)["aspects"]
        values = {one["propertyUrn"]: one["values"] for one in aspects["structuredProperties"]["properties"]}
        roles = [one["type"] for one in aspects["ownership"]["owners"] if one["owner"] == owner]
        return roles, aspects["domains"]["domains"], values.get(SLA), values.get(SCORE)

    call("add_owners", owner_urns=[owner], ownership_type="Data Steward", **on)
    call("set_domains", domain_urn=domain, **on)
    call("add_structured_properties", property_values={SLA: ["Hourly"], SCORE: ["12.5"]}, **on)
    assert state() == (["DATA_STEWARD"], [domain], [{"string": "Hourly"}], [{"double": 12.5}])
    call("remove_owners", owner_urns=[owner], **on)
    call("remove_domains", **on)
    call("remove_structured_properties", property_urns=[SLA, SCORE], **on)
    assert state() == ([], [], None, None)


def test_descriptions_are_replaced_and_appended_to_and_have_a_history(call, server):
    for path in (None, "region_name"):
        call("update_description", entity_urn=TARGET, description="One", column_path=path)
    call("update_description", entity_urn=TARGET, description=" and two", operation="append")
    assert server.aspect(TARGET, "editableDatasetProperties")["description"] == "One and two"
    (field,) = call("list_schema_fields", urn=TARGET, keywords=["region_name"], limit=1)["fields"]
    assert field["editedDescription"] == "One"
    history = json.dumps(call("get_aspect_history", urns=TARGET, aspect_names="editableDatasetProperties"))
    assert '"One"' in history
    assert '"One and two"' in history


def test_a_propagated_tag_is_shown_and_found(call, server):
    name, urn = "order_key", "urn:li:tag:order_key"
    ok(server.post("/v1/tags", {"urn": column(DETAILS, "order_id"), "add": [name], "propagate": True}))
    assert ok(server.get("/v1/tags", urn=column(HISTORY, "order_id")))["tags"][0]["origin"] == "propagated"
    (field,) = call("list_schema_fields", urn=HISTORY, keywords=["order_id"], limit=1)["fields"]
    assert name in field["tags"]
    hits = urns_in(call("search", filter=f"tag = {urn}", num_results=50))
    assert {DETAILS, HISTORY} <= set(hits) and SOURCE not in hits
    with DataHubGraph(DatahubClientConfig(server=server.url)) as graph:
        assert set(DataHubClient(graph=graph).search.get_urns(filter=FilterDsl.tag([urn]))) == set(
            map(Urn.from_string, hits)
        )
    ok(server.post("/v1/tags", {"urn": DETAILS, "add": [name]}))
    assert urn in [one["tag"]["urn"] for one in call("get_entities", urns=[HISTORY])[0]["tags"]["tags"]]
