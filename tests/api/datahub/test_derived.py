"""What DataHub's server derives or checks."""

import pytest

from tests.support.api import encoded, ok
from tests.support.build import column, dataset, described, owners, removed, schema, tags
from tests.support.graphql import ask, refusal
from tests.support.quality import checked, incident
from tests.support.secured import secured_site
from tests.support.stored_data import findings

TABLE, OTHER, THIRD = dataset("orders"), dataset("other"), dataset("third")
A, B, TIER = "urn:li:domain:a", "urn:li:domain:b", "urn:li:structuredProperty:tier"
SET = "urn:li:versionSet:(orders,dataset)"
STRING = {"qualifiedName": "tier", "valueType": "urn:li:dataType:datahub.string", "entityTypes": []}
LINK = "mutation($input: LinkVersionInput!) { linkAssetVersion(input: $input) { latestVersion { urn } } }"
UNLINK = "mutation($input: UnlinkVersionInput!) { unlinkAssetVersion(input: $input) { latestVersion { urn } } }"


def read(site, urn, name):
    """By each of the routes, which must agree."""
    whole = ok(site.get(f"/entitiesV2/{encoded(urn)}"))["aspects"].get(name, {}).get("value")
    one = site.get(f"/aspects/{encoded(urn)}", aspect=name, version=0).json().get("aspect", {"": None})
    v3 = site.get(f"/openapi/v3/entity/{urn.split(':')[2]}/{encoded(urn)}/{name}").json().get("value")
    assert [whole] == list(one.values()) == [v3]
    return whole


def ingest(site, pipeline, *writes):
    batch = [
        {"urn": urn, name: {"value": value, "systemMetadata": {"pipelineName": pipeline}}}
        for urn, name, value in writes
    ]
    ok(site.post("/openapi/v3/entity/dataset", batch, headers={"X-DataHub-Client-Mode": "INGESTION"}))


def having(site, field, value="true"):
    found = site.action("entities", "search", entity="dataset", filter={"criteria": [{"field": field, "value": value}]})
    return [hit["entity"] for hit in found["entities"]]


def test_domains_and_their_associations_follow_each_other(site):
    site.write((TABLE, "domains", {"domains": [A]}))
    shown, head = read(site, TABLE, "domains"), site.head()
    assert shown == {"domains": [A], "domainAssociations": [{"domain": A}]}
    site.write((TABLE, "domains", shown))
    assert site.head() == head
    why = {"domain": B, "context": "why"}
    site.write((TABLE, "domains", {"domains": [A], "domainAssociations": [why]}))
    assert site.aspect(TABLE, "domains")["domains"] == [B]
    site.write((TABLE, "domains", {"domains": [B, A]}))
    assert read(site, TABLE, "domains")["domainAssociations"] == [why, {"domain": A}]
    for clash in (
        {"domains": [A], "domainAssociations": [{"domain": B}]},
        read(site, TABLE, "domains") | {"domains": []},
    ):
        assert site.try_write((TABLE, "domains", clash)).status_code == 400
    site.patch(TABLE, "domains", {"op": "remove", "path": f"/domains/{B}"})
    assert read(site, TABLE, "domains") == shown
    site.patch(TABLE, "domains", {"op": "remove", "path": f"/domainAssociations/{A}"})
    site.patch(OTHER, "domains", {"op": "add", "path": f"/domainAssociations/{B}", "value": why})
    assert [site.aspect(urn, "domains")["domains"] for urn in (TABLE, OTHER)] == [[], [B]]


def test_sources_that_repeat_their_domains_add_nothing(site):
    stamp = {"time": 1, "actor": "urn:li:corpuser:ana", "sourceDetail": {"propagated": "true"}}
    entries = [{"domain": A}, {"domain": B, "attribution": stamp}]

    def both():
        ingest(site, "one", (TABLE, "domains", {"domains": [B]}))
        ingest(site, "two", (TABLE, "domains", {"domains": [], "domainAssociations": entries}))
        return site.head()

    assert both() == both()
    assert read(site, TABLE, "domains") == {"domains": [A], "domainAssociations": entries}
    assert findings(site.settings) == []


def valued(urn, *values, of=TIER):
    return urn, "structuredProperties", {"properties": [{"propertyUrn": of, "values": [{"string": v}]} for v in values]}


@pytest.mark.parametrize(
    "change",
    [
        {"cardinality": "SINGLE"},
        {"valueType": "urn:li:dataType:datahub.number"},
        {"allowedValues": [{"value": {"string": "gold"}}]},
    ],
)
def test_a_definition_is_narrowed_only_with_a_higher_version(lite, change):
    wide = {**STRING, "cardinality": "MULTIPLE"}
    lite.write((TIER, "propertyDefinition", wide))
    for refused in (change, {"version": "2"}, {"qualifiedName": "other"}):
        assert lite.try_write((TIER, "propertyDefinition", wide | refused)).status_code == 400
    lite.write((TIER, "propertyDefinition", wide | change | {"version": "20300101000000"}))


def test_a_deleted_property_takes_no_values_and_shows_none(site):
    site.write((TIER, "propertyDefinition", STRING), valued(TABLE, "gold"), valued(column(THIRD, "id"), "tin"))
    ingest(site, "one", valued(OTHER, "gold"))
    ingest(site, "two", valued(OTHER, "tin"))
    assert "twice" in site.try_write(valued(THIRD, "gold", "tin")).text
    site.write(removed(TIER))
    assert read(site, TABLE, "structuredProperties") == {"properties": []}
    for write in (valued(THIRD, "gold"), (TIER, "propertyDefinition", {**STRING, "description": "d"})):
        assert "soft-deleted" in site.try_write(write).text
    site.write(removed(TIER, False))
    assert read(site, TABLE, "structuredProperties") == valued(TABLE, "gold")[2]
    site.delete(TIER)
    site.write((TIER, "propertyDefinition", {**STRING, "valueType": "urn:li:dataType:datahub.number"}))
    for urn in (TABLE, OTHER, column(THIRD, "id")):
        assert site.aspect(urn, "structuredProperties") == {"properties": []}
    assert findings(site.settings) == []


def version(urn, label, sort_id, **more):
    return urn, "versionProperties", {"versionSet": SET, "version": {"versionTag": label}, "sortId": sort_id, **more}


def test_the_version_with_the_highest_sort_id_is_the_latest(site):
    ingest(site, "one", version(OTHER, "v2", "2"), version(TABLE, "v1", "1"), described(THIRD))
    head = site.head()
    assert [read(site, urn, "versionProperties")["isLatest"] for urn in (TABLE, OTHER)] == [False, True]
    assert read(site, SET, "versionSetProperties") == {"latest": OTHER, "versioningScheme": "LEXICOGRAPHIC_STRING"}
    assert ok(site.get(f"/openapi/v3/entity/versionSet/{encoded(SET)}"))["versionSetKey"]["value"]["id"] == "orders"
    assert (having(site, "isLatest"), having(site, "isLatest", "false")) == ([OTHER], [TABLE])
    ingest(site, "one", (OTHER, "versionProperties", read(site, OTHER, "versionProperties")))
    for refused in (
        version(THIRD, "v1", "3"),
        version(THIRD, "v3", "1"),
        version(THIRD, "v3", "AAAAAAAA", versioningScheme="ALPHANUMERIC_GENERATED_BY_DATAHUB"),
        version(THIRD, "v3", "3", versionSet="urn:li:versionSet:(orders,chart)"),
    ):
        assert site.try_write(refused).status_code == 400
    assert site.head() == head
    site.delete(OTHER)
    assert read(site, SET, "versionSetProperties")["latest"] == TABLE
    assert findings(site.settings) == []


def test_versions_are_linked_and_unlinked(lite):
    lite.write(described(TABLE), described(OTHER))
    for label, urn in enumerate((TABLE, OTHER)):
        given = {"versionSet": SET, "linkedEntity": urn, "version": str(label)}
        assert ask(lite, LINK, input=given) == {"latestVersion": {"urn": urn}}
    assert lite.aspect(OTHER, "versionProperties")["sortId"] == "AAAAAAAB"
    assert refusal(lite, LINK, input={**given, "versionSet": "urn:li:versionSet:(x,dataset)"})[0] == 409
    assert ask(lite, UNLINK, input={"versionSet": SET, "unlinkedEntity": OTHER}) == {"latestVersion": {"urn": TABLE}}


def test_incidents_are_summarised_on_what_they_are_about(site):
    site.write(described(TABLE), described(OTHER), incident("open", TABLE), incident("done", TABLE, "RESOLVED"))
    summary = read(site, TABLE, "incidentsSummary")
    assert [[one["urn"] for one in side] for side in summary.values()] == [
        ["urn:li:incident:open"],
        ["urn:li:incident:done"],
    ]
    assert (read(site, OTHER, "incidentsSummary"), having(site, "hasActiveIncidents")) == (None, [TABLE])
    site.delete("urn:li:incident:open")
    assert (read(site, TABLE, "incidentsSummary")["activeIncidentDetails"], having(site, "hasActiveIncidents")) == (
        [],
        [],
    )


def test_failing_assertions_are_a_filter(lite):
    lite.write(described(TABLE), described(OTHER), *checked("a", TABLE, "FAILURE"), *checked("b", OTHER, "SUCCESS"))
    assert [having(lite, "hasFailingAssertions", value) for value in ("true", "false")] == [[TABLE], [OTHER]]


def test_nothing_is_derived_from_what_is_hidden(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(version(TABLE, "v1", "1"), version(OTHER, "v2", "2"), incident("secret", TABLE))
        ana = admin.user(
            "ana",
            ("read", TABLE),
            ("read", "urn:li:metalake:default"),
            ("read", OTHER, "deny"),
            ("read", "urn:li:incident:secret", "deny"),
        )
        assert (read(ana, TABLE, "incidentsSummary"), having(ana, "hasActiveIncidents")) == (None, [])
        assert read(ana, TABLE, "versionProperties")["isLatest"]
        assert read(ana, SET, "versionSetProperties")["latest"] == TABLE
        assert (read(admin, SET, "versionSetProperties")["latest"], having(admin, "hasActiveIncidents")) == (
            OTHER,
            [TABLE],
        )


def test_the_marker_of_dataset_aliases_is_there_from_the_start(lite):
    marker = ok(lite.get("/aspects/urn%3Ali%3AdataHubUpgrade%3Adataset-aliases-v1", aspect="dataHubUpgradeResult"))
    assert [value["state"] for value in marker["aspect"].values()] == ["SUCCEEDED"]


def test_a_write_is_one_step_of_the_timeline(site):
    for n in range(3):
        names = [f"n{n}"]
        site.write(
            (TABLE, "schemaMetadata", schema(*names)),
            (TABLE, "ownership", owners(*names)),
            (TABLE, "globalTags", tags(*names)),
        )
    steps = ok(site.get(f"/openapi/timeline/v1/{encoded(TABLE)}", raw=True))
    assert [{one["category"] for one in step["changeEvents"]} for step in steps] == [
        {"TECHNICAL_SCHEMA", "OWNERSHIP", "TAG"}
    ] * 3
    assert [one["aspect"] for one in steps[0]["otherRawDiffs"]] == ["ownership", "globalTags"]
    text = """query($input: GetTimelineInput!) { getTimeline(input: $input) {
        changeTransactions { lastSemanticVersion changes { operation parameters { key value } } } } }"""
    newest, _, oldest = ask(site, text, input={"urn": TABLE, "changeCategories": ["TAG"]})["changeTransactions"]
    assert newest["lastSemanticVersion"] == "0.2.0-computed"
    assert oldest["changes"] == [{"operation": "ADD", "parameters": [{"key": "tagUrn", "value": "urn:li:tag:n0"}]}]
