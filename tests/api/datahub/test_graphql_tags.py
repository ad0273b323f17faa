"""Inherited and propagated tags in GraphQL and its filters."""

import json

from tests.support.api import ok
from tests.support.build import column, dataset, schema, tags, upstreams
from tests.support.graphql import ask
from tests.support.secured import METALAKE, secured_site

RAW, MART, OTHER = dataset("raw"), dataset("mart"), dataset("other", "kafka")
HIVE = "urn:li:dataPlatform:hive"
TAGS = "tags { tags { tag { urn } context attribution { sourceDetail { key value } } } }"


def build(site):
    lineage = upstreams(RAW, columns=[(column(RAW, "email"), column(MART, "email"))])
    site.write(*((urn, "schemaMetadata", schema("id", "email")) for urn in (RAW, MART, OTHER)))
    site.write((MART, "upstreamLineage", lineage), (MART, "globalTags", tags("own")))
    for urn, name, flows in ((column(RAW, "email"), "pii", True), (RAW, "gdpr", True), (HIVE, "prod", False)):
        ok(site.post("/v1/tags", {"urn": urn, "add": [name], "propagate": flows}))
    return site


def marks(holder):
    found = {}
    for one in (holder["tags"] or {"tags": []})["tags"]:
        detail = {entry["key"]: entry["value"] for entry in (one["attribution"] or {}).get("sourceDetail", ())}
        assert detail == json.loads(one["context"] or "{}")
        found[one["tag"]["urn"].removeprefix("urn:li:tag:")] = detail
    return found


def found(site, name, field="tags", negated=False):
    query = """query($f: [FacetFilterInput!]) {
        scrollAcrossEntities(input: {types: [DATASET], query: "*", orFilters: [{and: $f}]}) {
            searchResults { entity { urn } } } }"""
    page = ask(site, query, f=[{"field": field, "values": [f"urn:li:tag:{name}"], "negated": negated}])
    return {hit["entity"]["urn"] for hit in page["searchResults"]}


def test_they_are_shown_marked_and_never_stored(site):
    fields = f"schemaMetadata {{ fields {{ {TAGS} schemaFieldEntity {{ {TAGS} }} }} }}"
    mart = ask(build(site), f"query($urn: String!) {{ dataset(urn: $urn) {{ {TAGS} {fields} }} }}", urn=MART)
    assert marks(mart) == {"own": {}, "gdpr": {"propagated": "true"}, "prod": {"inherited": "true", "origin": HIVE}}
    id_, email = mart["schemaMetadata"]["fields"]
    assert (marks(id_), marks(email)) == ({}, {"pii": {"propagated": "true"}})
    assert marks(email["schemaFieldEntity"]).keys() == {"pii", "own", "gdpr", "prod"}
    ask(site, 'mutation($urn: String!) { addTag(input: {tagUrn: "urn:li:tag:own", resourceUrn: $urn}) }', urn=MART)
    assert [one["tag"] for one in site.aspect(MART, "globalTags")["tags"]] == ["urn:li:tag:own"]
    assert site.aspect(MART, "schemaMetadata") == schema("id", "email")


def test_filters_find_them(site):
    build(site)
    for name in ("pii", "gdpr", "prod"):
        assert (found(site, name), found(site, name, negated=True)) == ({RAW, MART}, {OTHER})
    assert (found(site, "pii", "fieldTags"), found(site, "gdpr", "fieldTags")) == ({RAW, MART}, set())
    site.write((MART, "upstreamLineage", upstreams()))
    assert found(site, "pii") == found(site, "gdpr") == {RAW}


def test_a_hidden_column_does_not_make_its_table_a_hit(tmp_path):
    with secured_site(tmp_path) as admin:
        analyst = build(admin).user("analyst", ("read", METALAKE), ("read", "pii", "deny"))
        assert (found(analyst, "pii"), found(analyst, "gdpr")) == (set(), {RAW, MART})
