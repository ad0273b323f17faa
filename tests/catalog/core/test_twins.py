"""A dbt entity and its warehouse table are two to DataHub's clients, and one to everybody else."""

import json
import random
from itertools import permutations
from unittest.mock import patch

import pytest

from lakemark.model.findings import Report
from lakemark.store.checks import check_store
from lakemark.store.commit.siblings import Pairing
from tests.support.api import encoded, ok, proposal
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags, terms, upstreams
from tests.support.in_process import open_site
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

PEOPLE, MART = dataset("shop.people", "postgres"), dataset("shop.mart", "postgres")
SOURCE, MODEL, EPHEMERAL = (dataset(f"shop.{name}", "dbt") for name in ("people", "mart", "staged"))
POSTGRES, DBT = "urn:li:dataPlatform:postgres", "urn:li:dataPlatform:dbt"


def reads(upstream, table, type_="TRANSFORMED"):
    value = upstreams(upstream, columns=[(column(upstream, "email"), column(table, "email"))])
    value["upstreams"][0]["type"] = type_
    return table, "upstreamLineage", value


WAREHOUSE = [
    (PEOPLE, "schemaMetadata", schema("id", "email")),
    described(PEOPLE, "a comment", name="people"),
    (MART, "schemaMetadata", schema("id", "EMAIL")),
    described(MART, name="mart"),
]
PROJECT = [
    (SOURCE, "subTypes", {"typeNames": ["Source"]}),
    (SOURCE, "schemaMetadata", schema("id", field("email", description="postbox", globalTags=tags("contact")))),
    described(SOURCE, "everybody who bought", name="people"),
    (SOURCE, "ownership", owners("ana")),
    (SOURCE, "globalTags", tags("gold")),
    (SOURCE, "glossaryTerms", terms("client")),
    reads(PEOPLE, SOURCE, "COPY"),
    (EPHEMERAL, "schemaMetadata", schema("email")),
    reads(SOURCE, EPHEMERAL),
    (MODEL, "schemaMetadata", schema("id", "email")),
    reads(EPHEMERAL, MODEL),
    reads(MODEL, MART, "COPY"),
]


def faults(api):
    store, report = getattr(api, "site", api).services.store, Report()
    store.snapshot(lambda db: check_store(store.database, db, store.registry, report))
    return [finding.text for finding in report.findings]


def load(api):
    say(api, "postgres", *WAREHOUSE)
    return say(api, "dbt", *PROJECT, curated=True)


def tag_names(api, urn):
    return sorted(one["name"] for one in ok(api.get("/v1/tags", urn=urn))["tags"])


def tag_pii(api, urn=PEOPLE):
    ok(api.post("/v1/tags", {"urn": column(urn, "email"), "add": ["pii"], "propagate": True}))


def in_datahub(api, urn, aspect):
    reply = api.get(f"/openapi/v3/entity/dataset/{encoded(urn)}/{aspect}")
    return reply.json()["value"] if reply.is_success else None


def found_in_datahub(api, **criteria):
    filter_ = {"or": [{"and": [{"field": name, "values": [value]} for name, value in criteria.items()]}]}
    hits = api.action("entities", "search", entity="dataset", input="*", start=0, count=50, filter=filter_)
    return {hit["entity"] for hit in hits["entities"]}


def assert_one(api):
    assert set(api.found(kind="dataset")) == {PEOPLE, MART, EPHEMERAL}
    assert api.depths(PEOPLE, "downstream") == api.depths(SOURCE, "downstream") == {EPHEMERAL: 1, MART: 2}
    assert api.depths(column(MART, "EMAIL")) == {column(EPHEMERAL, "email"): 1, column(PEOPLE, "email"): 2}
    assert tag_names(api, column(PEOPLE, "email")) == tag_names(api, column(SOURCE, "email"))
    assert tag_names(api, column(PEOPLE, "email")) == ["contact", "gold", "pii"]
    assert tag_names(api, column(MART, "EMAIL")) == tag_names(api, column(MODEL, "email")) == ["pii"]
    assert not faults(api)


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def on_each_engine(tmp_path, back_ends):
    with open_site(tmp_path, **back_ends) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(4))
def test_in_any_order_they_are_one_table_and_a_repeat_changes_nothing(site, seed):
    writes = [("postgres", one) for one in WAREHOUSE] + [("dbt", one) for one in PROJECT]
    random.Random(seed).shuffle(writes)
    for source, write in writes:
        say(site, source, write, curated=source == "dbt")
        assert not faults(site)
    tag_pii(site, (PEOPLE, SOURCE)[seed % 2])
    assert_one(site)
    head = site.head()
    load(site)
    assert site.head() == head


def test_datahub_sees_two_siblings_as_they_were_sent(site):
    load(site)
    assert in_datahub(site, SOURCE, "siblings") == {"siblings": [PEOPLE], "primary": True}
    assert in_datahub(site, MART, "siblings") == {"siblings": [MODEL], "primary": False}
    assert in_datahub(site, EPHEMERAL, "siblings") is None
    for urn, aspect, value in WAREHOUSE + PROJECT:
        assert site.aspect(urn, aspect) == value
    assert in_datahub(site, PEOPLE, "datasetProperties")["description"] == "a comment"
    assert in_datahub(site, PEOPLE, "ownership") is None
    assert found_in_datahub(site, platform=DBT) == {SOURCE, MODEL, EPHEMERAL}
    assert found_in_datahub(site, tags="urn:li:tag:gold") == {SOURCE}
    query = f'{{browseV2(input: {{type: DATASET, path: ["{DBT}"]}}) {{metadata {{totalNumEntities}}}}}}'
    assert ok(site.post("/api/graphql", {"query": query}))["data"]["browseV2"]["metadata"]["totalNumEntities"] == 3
    related = ok(site.get("/relationships", urn=PEOPLE, direction="INCOMING", types="List(DownstreamOf)"))
    assert [one["entity"] for one in related["relationships"]] == [SOURCE]
    query = f'{{searchAcrossLineage(input: {{urn: "{PEOPLE}", direction: DOWNSTREAM}}) {{total}}}}'
    assert ok(site.post("/api/graphql", {"query": query}))["data"]["searchAcrossLineage"]["total"] == 4


def test_datahub_sees_a_propagated_tag_on_both_siblings(lite):
    load(lite)
    tag_pii(lite)
    fields = "editableSchemaMetadata {editableSchemaFieldInfo {tags {tags {tag {urn}}}}}"
    for urn in (SOURCE, MODEL, MART):
        query = f'{{dataset(urn: "{urn}") {{{fields} schemaMetadata {{fields {{tags {{tags {{tag {{urn}}}}}}}}}}}}}}'
        assert "urn:li:tag:pii" in lite.post("/api/graphql", {"query": query}).text


def test_the_table_is_found_by_what_dbt_says(on_each_engine):
    site = on_each_engine
    load(site)
    assert site.found("bought") == site.found(tag="gold", kind="dataset") == site.found("owner:ana") == [PEOPLE]
    assert site.found(filter="glossaryTerms=urn:li:glossaryTerm:client") == [PEOPLE]
    assert site.found("postbox", kind="schemaField") == site.found(tag="contact") == [column(PEOPLE, "email")]
    assert site.search()["facets"]["owners"] == [{"value": "urn:li:corpuser:ana", "count": 1}]
    say(site, "dbt", described(SOURCE, "all our patrons"), curated=True)
    assert (site.found("bought"), site.found("patrons")) == ([], [PEOPLE])


def test_one_page_has_the_docs_owners_terms_and_tests(lite):
    load(lite)
    info = {"type": "DATASET", "datasetAssertion": {"dataset": SOURCE, "scope": "UNKNOWN", "operator": "NOT_NULL"}}
    lite.write(("urn:li:assertion:a", "assertionInfo", info | {"description": "has an email"}))
    for urn in (PEOPLE, SOURCE):
        page = lite.get("/ui/entity", urn=urn).text
        assert f'data-copy="{PEOPLE}"' in page
        assert all(words in page for words in ("who bought", "postbox", ">ana<", "gold", "client", "has an email"))
    assert [box["urn"] for box in ok(lite.get("/ui/lineage/neighbours", urn=SOURCE))] == [EPHEMERAL]
    assert [one["urn"] for one in ok(lite.get("/v1/children", urn=DBT))["children"]] == [EPHEMERAL]
    assert {one["name"] for one in ok(lite.get("/v1/children", urn=PEOPLE))["children"]} == {"id", "email"}
    lite.write((PEOPLE, "editableDatasetProperties", {"description": "my own words"}))
    assert "<p>my own words" in lite.get("/ui/entity", urn=PEOPLE).text


def test_with_dbt_alone_the_table_has_the_columns_that_dbt_knows(lite):
    say(lite, "dbt", *PROJECT, curated=True)
    assert lite.found("postbox", kind="schemaField") == [column(PEOPLE, "email")]
    assert lite.aspect(PEOPLE, "schemaMetadata") is None
    assert not faults(lite)


def test_what_a_person_takes_off_the_table_stays_off(lite):
    load(lite)
    ok(lite.post("/v1/tags", {"urn": PEOPLE, "remove": ["gold"]}))
    ok(lite.post("/v1/tags", {"urn": column(PEOPLE, "email"), "remove": ["contact"]}))
    load(lite)
    assert tag_names(lite, column(PEOPLE, "email")) == []


def test_the_table_says_that_dbt_said_it_and_a_person_can_go_back_to_that(lite):
    load(lite)
    for urn, text in ((PEOPLE, "everybody who bought"), (column(PEOPLE, "email"), "postbox")):
        ok(lite.post("/v1/description", {"urn": urn, "description": "mine", "previous": text}))
        said = ok(lite.get("/v1/origins", urn=urn))["origins"][0]["said"]
        assert [one["value"] for one in said[:2]] == ["mine", text]
        assert lite.post("/v1/origins/revert", {"urn": urn, "subject": "description"}).is_success
    assert lite.found("mine") == []
    ok(lite.post("/v1/tags", {"urn": PEOPLE, "remove": ["gold"]}))
    assert lite.post("/v1/origins/revert", {"urn": PEOPLE, "subject": "tag", "target": "urn:li:tag:gold"}).is_success
    assert tag_names(lite, PEOPLE) == ["gold"]


def test_rolling_back_the_run_of_dbt_leaves_the_tables_as_they_were(lite):
    say(lite, "postgres", *WAREHOUSE)
    before = [lite.entity(urn) for urn in (PEOPLE, MART)]
    lite.action("aspects", "ingestProposalBatch", proposals=[proposal(*one, run="r1") for one in PROJECT])
    assert lite.found("bought") == [PEOPLE]
    lite.action("runs", "rollback", runId="r1", dryRun=False, safe=False)
    assert [lite.entity(urn) for urn in (PEOPLE, MART)] == before
    assert not faults(lite)


def test_a_block_between_tables_stops_the_way_through_their_twins(lite):
    load(lite)
    tag_pii(lite)
    ends = {"upstream": column(EPHEMERAL, "email"), "downstream": column(MODEL, "email")}
    for is_blocked in (True, False):
        assert lite.post("/v1/tags/blocks", ends | {"blocked": is_blocked}).is_success
        assert tag_names(lite, column(MART, "EMAIL")) == ([] if is_blocked else ["pii"])


def test_a_table_that_only_reads_a_model_is_not_its_twin(lite):
    lite.write(reads(EPHEMERAL, MART))
    assert lite.aspect(MART, "siblings") is None


def test_the_table_can_be_named_by_an_alias(lite):
    own = dataset("eu.people", "postgres")
    lite.write((own, "schemaMetadata", schema("id", "email")), (own, "urnAliases", {"urns": [PEOPLE]}))
    say(lite, "dbt", *PROJECT, curated=True)
    assert lite.found("bought") == [own]
    assert tag_names(lite, column(own, "email")) == ["contact", "gold"]
    assert not faults(lite)


def test_twins_follow_a_merge_of_their_table(lite):
    own = dataset("eu.people", "postgres")
    load(lite)
    lite.write((own, "schemaMetadata", schema("id", "email")))
    ok(lite.post("/v1/merge", {"keep": own, "other": PEOPLE}))
    assert lite.found("bought") == [own]
    assert tag_names(lite, column(own, "email")) == ["contact", "gold"]
    head = lite.head()
    say(lite, "dbt", *PROJECT, curated=True)
    assert lite.head() == head
    assert not faults(lite)


@pytest.mark.parametrize("way", ["repeat", "merge"])
def test_what_was_stored_apart_is_healed(lite, way):
    with patch.object(Pairing, "pair_tables"):
        load(lite)
    tag_pii(lite)
    apart = lite.head()
    assert len(lite.found(kind="dataset")) == 5
    assert not faults(lite)
    for keep, other in ((PEOPLE, SOURCE), (MODEL, MART)) if way == "merge" else ():
        ok(lite.post("/v1/merge", {"keep": keep, "other": other}))
    if way == "repeat":
        assert "warning" not in lite.try_write(*PROJECT).headers
    assert_one(lite)
    assert len(lite.depths(PEOPLE, "downstream", as_of=apart)) == 4


def test_deleting_the_siblings_parts_them_for_good(lite):
    load(lite)
    assert "no longer part" in lite.try_write({"urn": SOURCE, "aspect": "siblings", "op": "delete"}).headers["warning"]
    load(lite)
    assert lite.found("bought") == [SOURCE]
    assert (tag_names(lite, PEOPLE), lite.aspect(PEOPLE, "siblings")) == ([], None)
    assert lite.depths(PEOPLE, "downstream")[SOURCE] == 1
    assert not faults(lite)


@pytest.mark.parametrize("order", list(permutations([PEOPLE, SOURCE])))
def test_either_can_be_deleted_and_sent_again(lite, order):
    load(lite)
    lite.write(removed(order[0]))
    assert lite.found("bought") == []
    lite.write(removed(order[0], False))
    lite.delete(order[0])
    assert order[1] in lite.found(kind="dataset")
    assert not faults(lite)
    load(lite)
    tag_pii(lite)
    assert_one(lite)


def test_siblings_that_the_connector_sends_read_back_unchanged(lite, public_data):
    records = json.loads((public_data / "datahub/dbt_test_target_platform_primary_siblings_golden.json").read_text())
    sent = {r["entityUrn"]: r["aspect"]["json"] for r in records if r.get("aspectName") == "siblings"}
    sent = {urn: value for urn, value in sent.items() if ":dbt," in urn}
    for urn, value in sent.items():
        say(lite, "dbt", (urn, "siblings", value))
    assert sent == {urn: lite.aspect(urn, "siblings") for urn in sent}
    assert set(lite.found(kind="dataset")) == {value["siblings"][0] for value in sent.values()}
    assert all(lite.aspect(value["siblings"][0], "siblings")["primary"] for value in sent.values())


def test_what_hides_a_table_or_a_column_hides_it_on_the_twin(admin):
    load(admin)
    tag_pii(admin)
    profile = {"timestampMillis": 1, "fieldProfiles": [{"fieldPath": "email", "sampleValues": ["a@b.c"]}]}
    admin.write((SOURCE, "datasetProfile", profile), (MODEL, "datasetProfile", profile))
    for number, target in enumerate(("pii", "contact", column(PEOPLE, "email"), PEOPLE, POSTGRES)):
        user = admin.user(f"u{number}", ("read", METALAKE), ("read", target, "deny"))
        assert not user.exists(column(SOURCE, "email"))
        assert user.exists(SOURCE) == (number < 3) == (SOURCE in found_in_datahub(user, platform=DBT))
        assert "postbox" not in str(in_datahub(user, SOURCE, "schemaMetadata"))
        assert "postbox" not in user.get("/ui/entity", urn=PEOPLE).text
        assert user.found("postbox") == []
        assert str(user.changes()).count("a@b.c") == (0 if target in ("pii", POSTGRES) else 1)


def test_a_renamed_column_stays_hidden_while_dbt_has_its_old_name(admin):
    load(admin)
    tag_pii(admin)
    user = admin.user("carl", ("read", METALAKE), ("read", "pii", "deny"))
    say(admin, "postgres", (PEOPLE, "schemaMetadata", schema("id", "mail")))
    assert not user.exists(column(SOURCE, "email"))
    assert tag_names(admin, column(MART, "EMAIL")) == ["pii"]
    assert admin.found("postbox", kind="schemaField") == [column(PEOPLE, "mail")]
    assert not faults(admin)


def test_rights_on_the_table_are_enough_to_see_what_dbt_says(admin):
    load(admin)
    for user in (admin.user("rita", ("read", PEOPLE)), admin.user("ana")):
        assert user.found("bought") == [PEOPLE]
        assert "postbox" in user.get("/ui/entity", urn=PEOPLE).text


def test_a_writer_who_does_not_manage_both_makes_no_twin_and_is_told(admin):
    say(admin, "postgres", *WAREHOUSE)
    writer = admin.user("will", ("write", METALAKE))
    assert "needs manage" in writer.try_write(*PROJECT).headers["warning"]
    assert admin.found("bought") == [SOURCE]
    assert writer.try_write((SOURCE, "twinOf", {"entity": PEOPLE, "role": "dbt"})).status_code == 403
    say(admin.user("mona", ("manage", METALAKE), ("write", METALAKE)), "dbt", *PROJECT)
    assert admin.found("bought") == [PEOPLE]
    for aspect in ("twinOf", "siblings"):
        assert writer.try_write({"urn": SOURCE, "aspect": aspect, "op": "delete"}).status_code == 403


def test_rights_on_the_twin_alone_change_nothing_on_the_table(admin):
    load(admin)
    user = admin.user("dan", ("manage", SOURCE), ("write", SOURCE), ("read", METALAKE))
    for write in ((SOURCE, "ownership", owners("dan")), (SOURCE, "globalTags", tags()), described(SOURCE, "mine")):
        assert user.try_write(write).status_code == 403
