"""Reading through GraphQL, its limits, and bad input."""

import json
import threading

import pytest

from lakemark.model import limits
from lakemark.store.database import Connection
from tests.support.api import ok
from tests.support.build import (
    STAMP,
    column,
    dataset,
    described,
    field,
    job,
    owners,
    removed,
    schema,
    tags,
    terms,
    upstreams,
)
from tests.support.graphql import ask, mcp_document, refusal, send
from tests.support.in_process import open_site

RAW, CLEAN, REPORT, OLD = dataset("raw_orders"), dataset("clean_orders"), dataset("report", "mysql"), dataset("old")
DB, SCHEMA, SALES = "urn:li:container:db", "urn:li:container:schema", "urn:li:domain:sales"
HIVE, QUERY = "urn:li:dataPlatform:hive", "urn:li:query:cleaning"
SEARCH = """query($input: SearchAcrossEntitiesInput!) { searchAcrossEntities(input: $input) {
    start count total searchResults { entity { urn } extraProperties { name value } }
    facets { field aggregations { value count entity { urn } } } } }"""
LINEAGE = """query($input: ScrollAcrossLineageInput!) { scrollAcrossLineage(input: $input) {
    total nextScrollId isPartial searchResults { degree entity { urn } paths { path { urn } } } } }"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """For tests that change nothing."""
    cleaning = upstreams(RAW, columns=[(column(RAW, "id"), column(CLEAN, "id"))])
    cleaning["upstreams"][0]["query"] = QUERY
    statement = {"statement": {"value": "select 1", "language": "SQL"}, "created": STAMP, "lastModified": STAMP}
    with open_site(tmp_path_factory.mktemp("shop")) as site:
        site.write(
            *((urn, "containerProperties", {"name": urn.split(":")[3]}) for urn in (DB, SCHEMA)),
            *((urn, "dataPlatformInstance", {"platform": HIVE}) for urn in (DB, SCHEMA)),
            (SCHEMA, "container", {"container": DB}),
            (SALES, "domainProperties", {"name": "Sales"}),
            described(RAW, "As it came", customProperties={"team": "ops"}, lastModified={"time": 1}),
            described(CLEAN, "Tidy", lastModified={"time": 2}),
            *((urn, "container", {"container": SCHEMA}) for urn in (RAW, CLEAN)),
            *((urn, "schemaMetadata", schema("id", "email")) for urn in (RAW, CLEAN, REPORT)),
            (RAW, "globalTags", tags("pii", "gold")),
            (RAW, "ownership", owners("ana")),
            (RAW, "domains", {"domains": [SALES]}),
            (CLEAN, "upstreamLineage", cleaning),
            (REPORT, "upstreamLineage", upstreams(CLEAN, OLD, columns=[(column(CLEAN, "id"), column(REPORT, "id"))])),
            (job("load"), "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [RAW]}),
            (QUERY, "queryProperties", {**statement, "source": "SYSTEM"}),
            (QUERY, "querySubjects", {"subjects": [{"entity": RAW}, {"entity": column(CLEAN, "id")}]}),
            removed(OLD),
        )
        yield site


def where(name, *values, **more):
    return [{"and": [{"field": name, "values": values, **more}]}]


def urns_in(results):
    return [hit["entity"]["urn"] for hit in results["searchResults"]]


def found(site, **given):
    return urns_in(ask(site, SEARCH, input={"types": ["DATASET"], **given}))


def test_an_entity_shows_its_aspects_and_the_entities_that_they_name(shop):
    text = """query($urn: String!) { dataset(urn: $urn) { type name origin platform { name }
        properties { name description customProperties { key value } } tags { tags { tag { name } } }
        ownership { owners { owner { ... on CorpUser { username } } } } domain { domain { properties { name } } }
        parentContainers { containers { urn } } schemaMetadata { fields { fieldPath type } } } }"""
    properties = {"name": "raw_orders", "description": "As it came"}
    assert ask(shop, text, urn=RAW) == {
        "type": "DATASET",
        "name": "raw_orders",
        "origin": "PROD",
        "platform": {"name": "hive"},
        "properties": {**properties, "customProperties": [{"key": "team", "value": "ops"}]},
        "tags": {"tags": [{"tag": {"name": "pii"}}, {"tag": {"name": "gold"}}]},
        "ownership": {"owners": [{"owner": {"username": "ana"}}]},
        "domain": {"domain": {"properties": {"name": "Sales"}}},
        "parentContainers": {"containers": [{"urn": SCHEMA}, {"urn": DB}]},
        "schemaMetadata": {"fields": [{"fieldPath": "id", "type": "STRING"}, {"fieldPath": "email", "type": "STRING"}]},
    }


def test_any_well_formed_urn_is_an_entity_that_says_whether_it_exists(shop):
    text = "query($urns: [String!]!) { entities(urns: $urns) { exists status { removed } } }"
    assert ask(shop, text, urns=[OLD, dataset("never")]) == [
        {"exists": True, "status": {"removed": True}},
        {"exists": False, "status": None},
    ]
    assert ask(shop, f'{{ chart(urn: "{RAW}") {{ urn }} }}') is None
    assert ok(shop.post("/api/v2/graphql", {"query": f'{{ entityExists(urn: "{RAW}") }}'}))["data"]["entityExists"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {RAW, CLEAN, REPORT}),
        ({"query": "/q orders AND NOT raw"}, {CLEAN}),
        ({"searchFlags": {"includeSoftDeleted": True}}, {RAW, CLEAN, REPORT, OLD}),
        ({"orFilters": where("removed", "true")}, {OLD}),
        ({"orFilters": where("platform.keyword", HIVE, negated=True)}, {REPORT}),
        ({"orFilters": where("tags", "urn:li:tag:pii") + where("platform", "mysql")}, {RAW, REPORT}),
        ({"orFilters": where("browsePathV2", DB, condition="CONTAIN")}, {RAW, CLEAN}),
        ({"orFilters": where("customProperties", "team=ops")}, {RAW}),
        ({"orFilters": where("lowercasedUrn", RAW.lower())}, {RAW}),
        ({"orFilters": where("owners", condition="EXISTS")}, {RAW}),
        ({"orFilters": where("_entityType", "DATA_JOB"), "types": None}, {job("load")}),
        ({"query": None, "orFilters": None, "viewUrn": None, "sortInput": None, "count": None}, {RAW, CLEAN, REPORT}),
    ],
)
def test_search_filters(shop, given, expected):
    assert set(found(shop, **given)) == expected


def test_search_sorts_pages_and_counts_facets(shop):
    order = {"sortCriteria": [{"field": "lastOperationTime", "sortOrder": "DESCENDING"}]}
    assert found(shop, sortInput=order) == [CLEAN, RAW, REPORT]
    page = ask(shop, SEARCH, input={"types": ["DATASET"], "sortInput": order, "start": 1, "count": 1})
    assert (page["start"], page["count"], page["total"], urns_in(page)) == (1, 1, 3, [RAW])
    facets = {facet["field"]: facet["aggregations"] for facet in page["facets"]}
    assert facets["_entityType"] == [{"value": "DATASET", "count": 3, "entity": None}]
    assert facets["platform"][0] == {"value": HIVE, "count": 2, "entity": {"urn": HIVE}}


def test_a_tag_on_a_column_finds_its_table(lite):
    edited = {"editableSchemaFieldInfo": [{"fieldPath": "id", "globalTags": tags("pii")}]}
    lite.write(
        (RAW, "schemaMetadata", schema(field("id", globalTags=tags("pii")))),
        (CLEAN, "editableSchemaMetadata", edited),
        (REPORT, "globalTags", tags("pii")),
        described(OLD),
    )
    assert set(found(lite, orFilters=where("tags", "urn:li:tag:pii"))) == {RAW, CLEAN, REPORT}
    assert set(found(lite, orFilters=where("fieldTags", "urn:li:tag:pii"))) == {RAW, CLEAN}
    assert found(lite, orFilters=where("tags", "urn:li:tag:pii", negated=True)) == [OLD]


def test_a_repeated_document_is_answered_afresh_for_each_caller(lite):
    text = f'{{ me {{ corpUser {{ username }} }} dataset(urn: "{RAW}") {{ properties {{ description }} }} }}'
    for name in ("ana", "ben"):
        lite.write(described(RAW, name))
        assert ok(lite.post("/api/graphql", {"query": text}, auth=(name, "any")))["data"] == {
            "me": {"corpUser": {"username": name}},
            "dataset": {"properties": {"description": name}},
        }


def test_extra_properties_are_json(shop):
    wanted = {"urn": RAW, "origin": "PROD", "owners": ["urn:li:corpuser:ana"], "customProperties": ["team=ops"]}
    given = {"orFilters": where("urn", RAW), "searchFlags": {"fetchExtraFields": [*wanted, "noSuchField"]}}
    (hit,) = ask(shop, SEARCH, input=given)["searchResults"]
    assert {one["name"]: json.loads(one["value"]) for one in hit["extraProperties"]} == wanted


def test_a_view_narrows_a_search(lite):
    criterion = {"field": "platform", "value": "", "values": ["mysql"], "condition": "EQUAL"}
    definition = {"entityTypes": ["dataset"], "filter": {"or": [{"and": [criterion]}]}}
    view = {"name": "v", "type": "GLOBAL", "definition": definition, "created": STAMP, "lastModified": STAMP}
    lite.write(described(RAW), described(REPORT), ("urn:li:dataHubView:v", "dataHubViewInfo", view))
    assert found(lite, viewUrn="urn:li:dataHubView:v") == [REPORT]


def test_a_lifecycle_stage_can_hide_entities_from_search(lite):
    for name, urn, hides in (("DRAFT", RAW, True), ("ARCHIVED", OLD, True), ("LIVE", CLEAN, False)):
        stage = f"urn:li:lifecycleStageType:{name}"
        info = {"name": name, "settings": {"hideInSearch": hides}, "created": STAMP, "lastModified": STAMP}
        lite.write((stage, "lifecycleStageTypeInfo", info), (urn, "status", {"lifecycleStage": stage}))
    assert found(lite) == [CLEAN]
    assert set(found(lite, searchFlags={"includeDraft": True})) == {RAW, CLEAN}
    assert set(found(lite, searchFlags={"includeHiddenLifecycleStages": True})) == {RAW, CLEAN, OLD}
    assert found(lite, orFilters=where("lifecycleStage", "urn:li:lifecycleStageType:ARCHIVED")) == [OLD]


def test_autocomplete(shop):
    text = '{ autoComplete(input: {type: DATASET, query: "clean_or"}) { suggestions entities { urn } } }'
    assert ask(shop, text) == {"suggestions": ["clean_orders"], "entities": [{"urn": CLEAN}]}
    text = '{ autoCompleteForMultiple(input: {query: "sal", types: [DOMAIN]}) { suggestions { type suggestions } } }'
    assert ask(shop, text)["suggestions"] == [{"type": "DOMAIN", "suggestions": ["Sales"]}]


def test_browsing_goes_from_systems_down_through_containers(shop):
    def groups(*path):
        text = """query($path: [String!]) { browseV2(input: {type: DATASET, path: $path}) {
            groups { entity { urn } count hasSubGroups } } }"""
        return [(g["entity"]["urn"], g["count"], g["hasSubGroups"]) for g in ask(shop, text, path=path)["groups"]]

    assert {(HIVE, 2, True), ("urn:li:dataPlatform:mysql", 1, False)} <= set(groups())
    assert groups(HIVE) == [(DB, 2, True)]
    assert groups(HIVE, DB) == [(SCHEMA, 2, False)]
    assert groups("nowhere") == []


def test_relationships_neighbours_and_members(shop):
    text = """query($urn: String!) { entity(urn: $urn) {
        relationships(input: {types: ["IsPartOf"], direction: INCOMING, start: 1}) { total count }
        lineage(input: {direction: UPSTREAM}) { relationships { type entity { urn } } }
        ... on Container { size: entities(input: {count: 0}) { total } entities { searchResults { entity { urn } } } }
    } }"""
    container = ask(shop, text, urn=SCHEMA)
    assert (container["relationships"], container["size"]) == ({"total": 2, "count": 1}, {"total": 2})
    assert set(urns_in(container["entities"])) == {RAW, CLEAN}
    assert ask(shop, text, urn=REPORT)["lineage"]["relationships"] == [
        {"type": "DownstreamOf", "entity": {"urn": CLEAN}}
    ]


def walk(site, urn, direction="UPSTREAM", **more):
    hits = ask(site, LINEAGE, input={"urn": urn, "direction": direction, **more})["searchResults"]
    return {h["entity"]["urn"]: (h["degree"], [[s["urn"] for s in p["path"]] for p in h["paths"]]) for h in hits}


def test_lineage_has_degrees_and_paths_through_queries_and_leaves_out_what_is_deleted(shop):
    assert walk(shop, REPORT) == {
        CLEAN: (1, [[REPORT, CLEAN]]),
        RAW: (2, [[REPORT, CLEAN, QUERY, RAW]]),
        job("load"): (3, [[REPORT, CLEAN, QUERY, RAW, job("load")]]),
    }
    assert list(walk(shop, REPORT, orFilters=where("degree", "2"))) == [RAW]
    assert list(walk(shop, REPORT, orFilters=where("degree", "3+"))) == [job("load")]
    assert list(walk(shop, REPORT, types=["DATASET"], query="raw")) == [RAW]
    assert list(walk(shop, RAW, "DOWNSTREAM", orFilters=where("platform", "mysql"))) == [REPORT]
    assert walk(shop, dataset("never")) == {}
    first = ask(shop, LINEAGE, input={"urn": REPORT, "direction": "UPSTREAM", "count": 2})
    assert (first["total"], first["isPartial"]) == (3, False)
    assert list(walk(shop, REPORT, scrollId=first["nextScrollId"])) == [job("load")]


def test_column_lineage_gives_tables_unless_asked_for_columns(shop):
    path = [column(table, "id") for table in (RAW, CLEAN, REPORT)]
    assert walk(shop, path[0], "DOWNSTREAM") == {CLEAN: (1, [path[:2]]), REPORT: (2, [path])}
    flags = {"groupingSpec": {"groupingCriteria": {"groupingEntityType": "SCHEMA_FIELD"}}}
    assert list(walk(shop, path[0], "DOWNSTREAM", searchFlags=flags)) == [CLEAN, REPORT]
    search = LINEAGE.replace("scrollAcross", "searchAcross").replace("ScrollAcross", "SearchAcross")
    given = {"urn": path[0], "direction": "DOWNSTREAM", "searchFlags": flags}
    assert urns_in(ask(shop, search, input=given)) == path[1:]
    given |= {"types": ["DATASET"], "orFilters": where("urn", REPORT)}
    assert urns_in(ask(shop, search, input=given)) == path[2:]


def test_the_job_that_column_lineage_goes_through_is_a_hit(lite):
    start, end = column(RAW, "id"), column(CLEAN, "id")
    edges = upstreams(RAW, columns=[(start, end)])["fineGrainedLineages"]
    moves = {"inputDatasets": [RAW], "outputDatasets": [CLEAN], "fineGrainedLineages": edges}
    lite.write(
        *((urn, "schemaMetadata", schema("id")) for urn in (RAW, CLEAN)), (job("j"), "dataJobInputOutput", moves)
    )
    assert walk(lite, start, "DOWNSTREAM") == {job("j"): (1, [[start, job("j")]]), CLEAN: (1, [[start, job("j"), end]])}
    assert walk(lite, end) == {job("j"): (1, [[end, job("j")]]), RAW: (1, [[end, job("j"), start]])}
    assert list(walk(lite, end, types=["DATASET"])) == [RAW]


def test_lineage_that_loops_ends(lite):
    ring = [dataset(name) for name in "abc"]
    lite.write(*((urn, "upstreamLineage", upstreams(ring[at - 1], urn)) for at, urn in enumerate(ring)))
    assert walk(lite, ring[0], "DOWNSTREAM") == {ring[1]: (1, [ring[:2]]), ring[2]: (2, [ring])}


def test_queries_are_listed_by_subject(shop):
    text = """query($input: ListQueriesInput!) { listQueries(input: $input) {
        queries { properties { statement { value } } subjects { dataset { urn } schemaField { fieldPath } } } } }"""
    (query,) = ask(shop, text, input={"datasetUrn": RAW})["queries"]
    assert query["properties"] == {"statement": {"value": "select 1"}}
    assert query["subjects"] == [
        {"dataset": {"urn": RAW}, "schemaField": None},
        {"dataset": {"urn": CLEAN}, "schemaField": {"fieldPath": "id"}},
    ]
    assert ask(shop, text, input={"datasetUrn": RAW, "source": "MANUAL"})["queries"] == []


@pytest.mark.heavy
def test_a_page_of_100_hits_takes_as_many_statements_as_a_page_of_5(site, monkeypatch):
    for n in range(100):
        table, domain = dataset(f"t{n}"), f"urn:li:domain:d{n}"
        site.write(
            described(table),
            (table, "upstreamLineage", upstreams(RAW)),
            (table, "schemaMetadata", schema("id")),
            (table, "globalTags", tags(f"tag{n}")),
            (table, "glossaryTerms", terms(f"term{n}")),
            (table, "ownership", owners(f"user{n}")),
            (table, "domains", {"domains": [domain]}),
            (domain, "domainProperties", {"name": f"d{n}"}),
        )
    assert site.search(kind="dataset")["total"] == 100
    statements = []
    for cls in [one for kind in Connection.__subclasses__() for one in (kind, *kind.__subclasses__())]:

        def rows(db, sql, *params, run=cls.rows):
            # Followers read on threads of their own.
            if threading.current_thread().name.startswith(("reader", "MainThread")):
                statements.append(sql)
            return run(db, sql, *params)

        monkeypatch.setattr(cls, "rows", rows)

    def cost(size, text, operation=None, **given):
        statements.clear()
        assert len(ask(site, text, operation, input={**given, "count": size})["searchResults"]) == size
        return sum(sql.startswith(("SELECT", "WITH")) for sql in statements)

    search = """query($input: SearchAcrossEntitiesInput!) { searchAcrossEntities(input: $input) {
        facets { aggregations { entity { exists } } }
        searchResults { entity { tags { tags { tag { properties { name } } } } health { status }
            lineage(input: {direction: UPSTREAM}) { total }
            domain { domain { properties { name } entities(input: {count: 0}) { total } } }
            ... on Dataset { schemaMetadata { fields { schemaFieldEntity { exists } } } } } } } }"""
    assert 0 < cost(100, search, types=["DATASET"]) == cost(5, search, types=["DATASET"]) < 50
    lineage, start = (mcp_document("entity_details.gql"), "GetEntityLineage"), {"urn": RAW, "direction": "DOWNSTREAM"}
    assert 0 < cost(100, *lineage, **start) == cost(5, *lineage, **start) < 50


def nested(levels):
    return f'{{ entity(urn: "{RAW}") {{ {"container { " * (levels - 2)} urn {"}" * levels}'


def test_depth_is_limited_through_fragments_too(shop):
    assert ask(shop, nested(limits.GRAPHQL_DEPTH))["container"]["container"] == {"container": None}
    chain = " ".join(f"fragment f{n} on Entity {{ container {{ ...f{n + 1} }} }}" for n in range(limits.GRAPHQL_DEPTH))
    spread = f'{{ entity(urn: "{RAW}") {{ ...f0 }} }} {chain} fragment f{limits.GRAPHQL_DEPTH} on Entity {{ urn }}'
    for text in (nested(limits.GRAPHQL_DEPTH + 1), spread):
        assert refusal(shop, text) == (400, "the query is nested more than 30 levels deep")
    assert "nested" in refusal(shop, nested(3000))[1]


def test_cost_is_limited_in_fields_reads_and_introspection(shop, monkeypatch):
    monkeypatch.setattr(limits, "GRAPHQL_FIELDS", 5000)
    # A table's columns lead back to the table, so each level doubles the reply.
    hop = "... on Dataset { schemaMetadata { fields { schemaFieldEntity { parent { ...f%d } } } } }"
    levels = " ".join(f"fragment f{n} on Entity {{ a: urn {hop % (n + 1)} }}" for n in range(7))
    wide = "query($urns: [String!]!) { entities(urns: $urns) { ...f0 } } fragment f7 on Entity { urn } " + levels
    assert len(ask(shop, wide, urns=[RAW])) == 1
    searches = " ".join(f"s{n}: searchAcrossEntities(input: {{}}) {{ total }}" for n in range(20))
    types = " ".join(f"s{n}: __schema {{ types {{ fields {{ name }} }} }}" for n in range(20))
    for code, message in (
        refusal(shop, wide, urns=[RAW] * 100),
        refusal(shop, f"{{ {searches} }}"),
        refusal(shop, f"{{ {types} }}"),
    ):
        assert (code, "costs more than" in message) == (413, True)


def test_the_size_of_a_document_is_limited(shop):
    assert "tokens" in refusal(shop, "{" + " a" * limits.GRAPHQL_TOKENS + "}")[1]
    assert shop.post("/api/graphql", {"query": " " * (limits.GRAPHQL_CHARS + 1)}).status_code == 400


@pytest.mark.parametrize(
    ("text", "given", "words"),
    [
        ("{ me {", None, "Syntax Error"),
        ("{ me { shoeSize } }", None, "shoeSize"),
        ("query a { me { __typename } } query b { me { __typename } }", None, "operation name"),
        ("{ me { ...f } } fragment f on AuthenticatedUser { ...f }", None, "within itself"),
        ("subscription { me }", None, "subscription"),
        ('{ entity(urn: "orders") { urn } }', None, "is not a URN"),
        ('{ entity(urn: "urn:li:dataset:orders") { urn } }', None, "urn:li:dataset:orders"),
        (f'{{ dataset(urn: "{RAW}") {{ schemaMetadata(version: "one") {{ name }} }} }}', None, "whole number"),
        (f'{{ dataset(urn: "{RAW}") {{ schemaMetadata(version: {2**63}) {{ name }} }} }}', None, "64 bits"),
        ('{ scrollAcrossEntities(input: {scrollId: "x"}) { total } }', None, "cursor"),
        (SEARCH, None, "$input"),
        (SEARCH, {"types": ["TABLE"]}, "TABLE"),
        (SEARCH, {"count": -1}, "count must be from 0 to 10,000"),
        (SEARCH, {"count": 10_001}, "count must be from 0 to 10,000"),
        (SEARCH, {"query": "a\x00"}, "NUL"),
        (SEARCH, {"viewUrn": "urn:li:dataHubView:absent"}, "view does not exist"),
        (SEARCH, {"orFilters": where("tags", "a", condition="RELATED_INCL")}, "RELATED_INCL"),
        (SEARCH, {"sortInput": {"sortCriterion": {"field": "luck", "sortOrder": "ASCENDING"}}}, "luck"),
        (LINEAGE, {"urn": "orders", "direction": "UPSTREAM"}, "is not a URN"),
        (LINEAGE, {"urn": RAW, "direction": "UPSTREAM", "scrollId": "x"}, "scrollId"),
    ],
)
def test_bad_input_is_named(shop, text, given, words):
    code, message = refusal(shop, text, input=given)
    assert code == 400
    assert words in message


def test_a_body_that_is_no_graphql_request_is_refused(shop):
    for body in (b"", b"{", b"[]", b'{"query": 1}', b'{"query": "{ me }", "variables": []}'):
        assert shop.request("POST", "/api/graphql", content=body).status_code == 400


def test_a_field_that_fails_leaves_the_others(shop):
    reply = send(shop, f'{{ bad: entityExists(urn: "x") good: entityExists(urn: "{RAW}") }}')
    assert (reply["data"], reply["errors"][0]["path"]) == ({"bad": None, "good": True}, ["bad"])
