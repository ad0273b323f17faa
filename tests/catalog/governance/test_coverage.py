import html
import re

from lakemark.model.coverage import MEASURES
from lakemark.model.records import now_millis
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags
from tests.support.classifying import classify
from tests.support.quality import assertion, checked, incident, job_run, moves, written
from tests.support.secured import secured_site

DAY = 86_400_000
A, B, C, D = (dataset(f"shop.{name}") for name in "abcd")
HIVE, SALES, JOB = "urn:li:dataPlatform:hive", "urn:li:domain:sales", "urn:li:dataJob:(urn:li:dataFlow:(a,b,PROD),c)"


def listed(api, state):
    """The search, after checking that the count agrees with it."""
    found = set(api.found(f"coverage:{state}"))
    assert ok(api.get("/v1/coverage"))["total"]["counts"][state] == len(found)
    return found


def check_every_figure(api):
    page = api.get("/ui/coverage").text
    figures = re.findall(r'href="(/ui/search\?[^"]*)" title="[^"]*">([\d,]+)', page)
    assert figures
    for link, count in figures:
        assert f">{count} result" in api.get(html.unescape(link)).text, link
    found = ok(api.get("/v1/coverage"))
    for row in (found["total"], *found["systems"], *found["domains"]):
        assert {sum(row["counts"][state] for state in states) for states in MEASURES.values()} == {row["tables"]}
    return found


def queried(table, days_ago, queries):
    return (
        table,
        "datasetUsageStatistics",
        {"timestampMillis": now_millis() - days_ago * DAY, "totalSqlQueries": queries},
    )


def test_descriptions_owners_and_domains_count_through_twins_and_ancestors(site):
    model, other, box = dataset("shop.a", "dbt"), dataset("x", "kafka"), "urn:li:container:box"
    site.write(*map(described, (A, B, D, other)), described(C, "Said"), described(dataset("gone"), "Said"))
    site.write(described(model, "From dbt"), (model, "siblings", {"siblings": [A], "primary": True}))
    site.write((model, "domains", {"domains": [SALES]}), (B, "domains", {"domains": [SALES, "urn:li:domain:old"]}))
    site.write(
        (other, "domains", {"domains": ["urn:li:domain:old"]}),
        ("urn:li:domain:old", "domainProperties", {"name": "Old"}),
    )
    site.delete("urn:li:domain:old")
    site.write((C, "editableDatasetProperties", {"description": ""}), removed(dataset("gone")))
    site.write((box, "ownership", owners("ana")), (B, "container", {"container": box}))
    site.write((model, "ownership", owners("bo")), (D, "ownership", owners("left")), removed("urn:li:corpuser:left"))
    assert (listed(site, "described"), listed(site, "owned")) == ({A}, {A, B})
    found = check_every_figure(site)
    assert [(row["name"], row["tables"]) for row in found["systems"]] == [("hive", 3), ("kafka", 1), ("No system", 1)]
    assert [(row["urn"], row["tables"]) for row in found["domains"]] == [(SALES, 2), (None, 3)]


def test_checked_is_any_check_but_an_incident(site):
    site.write(*map(described, (A, B, C, D)), assertion("unrun", A), incident("late", B), moves(JOB, [D], [C]))
    site.write(*job_run("r", JOB, "FAILURE", 5))
    assert listed(site, "checked") == {A, C}


def test_a_table_is_classified_once_its_suggestions_are_settled(site):
    site.write(*((urn, "schemaMetadata", schema("email")) for urn in (A, B)), described(D))
    site.write((B, "globalTags", tags("gold")), (C, "schemaMetadata", schema(field("x", globalTags=tags("key")))))
    assert listed(site, "classified") == {B, C}
    classify(site)
    assert listed(site, "classified") == {C}
    ok(site.post("/v1/suggestions", {"reject": [{"urn": column(A, "email")}]}))
    assert listed(site, "unclassified") == {B, D}


def test_stale_goes_by_what_is_expected_and_no_data_is_apart(site):
    slow, now = dataset("shop.slow"), now_millis()
    site.write(*map(described, (A, B, C, D, slow)))
    site.write(*(written(urn, now - days * DAY) for urn, days in ((A, 31), (B, 2), (C, 2), (slow, 40))))
    for urn, hours in ((B, 24), (slow, 2400)):
        ok(site.post("/v1/freshness", {"urn": urn, "hours": hours}))
    assert [listed(site, state) for state in MEASURES["stale"]] == [{A, B}, {C, slow}, {D}]


def test_unused_needs_figures_and_a_silent_source_proves_nothing(site):
    silent, summed = dataset("x", "kafka"), dataset("shop.summed")
    site.write(*map(described, (A, B, C, D, silent)), (summed, "usageFeatures", {"usageCountLast30Days": 0}))
    site.write(queried(A, 1, 0), queried(A, 9, 4), queried(B, 1, 0), queried(B, 50, 9), queried(C, 45, 7))
    site.write(queried(silent, 200, 3), (silent, "container", {"container": "urn:li:container:in_no_system"}))
    assert [listed(site, state) for state in MEASURES["unused"]] == [{B, C, summed}, {A, silent}, {D}]


def test_counts_hold_only_what_the_caller_sees(tmp_path):
    with secured_site(tmp_path / "data") as admin:
        admin.write(
            (A, "schemaMetadata", schema("id", field("pay", globalTags=tags("secret")))), described(B, "Hidden")
        )
        admin.write(*checked("pay", A, "SUCCESS", field=column(A, "pay")), described(dataset("x", "kafka")))
        admin.write((B, "domains", {"domains": [SALES]}), (C, "schemaMetadata", schema("id")))
        reader = admin.user("reader", ("read", A), ("read", "secret", "deny"), ("read", column(C, "id")))
        assert listed(admin, "checked") == listed(admin, "classified") == {A}
        assert listed(reader, "checked") == listed(reader, "classified") == listed(reader, "described") == set()
        found = check_every_figure(reader)
        assert [row["urn"] for row in (*found["systems"], *found["domains"])] == [HIVE, None]
        admin.role("more", ("read", B), users=["reader"])
        assert listed(reader, "described") == {B}
        assert "no tables to count" in admin.user("nobody").get("/ui/coverage").text


def test_only_a_known_state_is_a_filter(lite):
    lite.write(described(A, "Test coverage: poor"))
    assert lite.found("coverage: poor") == lite.found(filter="coverage=Described") == [A]
    assert lite.get("/v1/search", filter="coverage=poor").status_code == 400
