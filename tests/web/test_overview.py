import html
import re

import pytest

from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, described, field, job, owners, schema, tags, upstreams
from tests.support.quality import checked, incident, job_run, moves, result, tested
from tests.support.secured import METALAKE, secured_site
from tests.web.test_pages import post

ORDERS, RAW, PEOPLE = dataset("orders"), dataset("raw"), dataset("people")
DAY, HOUR = 86_400_000, 3_600_000
# The first of March, 2021.
MARCH = 18_687 * DAY


def words(site, urn, section=None, **params):
    """What a page, or one section of it, says."""
    reply = site.get("/ui/entity", urn=urn, **params)
    assert reply.status_code == 200, reply.text
    text = reply.text.partition('<details class="raw')[0] if section is None else reply.text
    if section:
        text = next(
            iter(re.findall(rf'<section[^>]* aria-label="{section}"[^>]*>(.*?)</section>', text, re.DOTALL)), ""
        )
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())


def profile(table, time, rows, *columns, **more):
    return table, "datasetProfile", {"timestampMillis": time, "rowCount": rows, "fieldProfiles": columns, **more}


def used(table, time, queries, unit="DAY"):
    value = {"timestampMillis": time, "eventGranularity": {"unit": unit}, "totalSqlQueries": queries}
    return table, "datasetUsageStatistics", value


def keyed(table, name, target, *others):
    key = {"name": "key", "sourceFields": [column(table, name)], "foreignFields": [column(target, "id")]}
    return table, "schemaMetadata", {**schema(name, *others), "foreignKeys": [{**key, "foreignDataset": target}]}


def test_checks_show_their_results_and_a_dashboard_the_path_from_a_failure(site):
    board = "urn:li:dashboard:(looker,sales)"
    info = {"title": "Sales", "description": "", "lastModified": {}, "datasets": [ORDERS]}
    failure = result("positive", RAW, "FAILURE", 3)
    failure[2]["result"] |= {"unexpectedCount": 1200, "rowCount": 5000}
    site.write(described(RAW), (ORDERS, "upstreamLineage", upstreams(RAW)), (board, "dashboardInfo", info))
    site.write(*checked("unique", RAW, "SUCCESS"), *checked("positive", RAW, "SUCCESS", logic="select 1"), failure)
    assert re.search("positive 1,200 unexpected in 5,000 rows .* unique", words(site, RAW, "Checks"))
    assert "1 of the last 2 results failed" in site.get("/ui/entity", urn=RAW).text
    assert words(site, board, "At a glance") == "Health Failing upstream 1 failure upstream"
    assert words(site, board, "Failing upstream").endswith("raw Fails: positive raw orders Sales")
    assert re.search(
        "What it checks .* raw .* Failing .* 1,200 unexpected .* Passing .* select 1", words(site, failure[0])
    )
    assert 'class="health upstream_failing"' in site.get("/ui/search", q="orders").text
    assert words(site, RAW, "At a glance", as_of=site.head()) == ""


def test_many_checks_come_in_pages_with_the_failures_first(lite):
    lite.write(described(RAW), *(w for n in range(60) for w in checked(f"c{n}", RAW, "SUCCESS" if n < 59 else "ERROR")))
    assert "1 failing · 59 passing c59" in words(lite, RAW, "Checks")
    assert re.findall(r"c\d+", words(lite, RAW, "Checks", checks=2)) == [f"c{n}" for n in range(49, 59)]


@pytest.mark.parametrize(
    ("buckets", "said"),
    [
        ([(day * DAY, 10, "DAY") for day in range(40)], "300 Mar 11 – Apr 9, 2021"),
        ([(0, 7, "DAY"), (HOUR, 3, "HOUR"), (2 * HOUR, 4, "HOUR"), (DAY, 5, "HOUR")], "12 Mar 1 – Mar 2, 2021"),
        ([(week * 7 * DAY, 10, "WEEK") for week in range(6)], "40 Mar 15 – Apr 11, 2021"),
        ([(0, 0, "DAY"), (400_000 * DAY, 9, "DAY")], "0 Mar 1, 2021"),
        ([], "77 In 30 days, as last reported"),
    ],
)
def test_queries_are_counted_once_and_say_their_period(lite, buckets, said):
    lite.write(described(RAW), (RAW, "usageFeatures", {"usageCountLast30Days": 77}))
    lite.write(described(RAW), *(used(RAW, MARCH + start, *rest) for start, *rest in buckets))
    assert words(lite, RAW, "At a glance").endswith(f"Queries {said}")


def test_statistics_follow_any_spelling_and_a_partition_is_not_the_table(site):
    nested = "[version=2.0].[type=struct].Card.[type=int].no"
    site.write(
        (RAW, "schemaMetadata", schema(field("id", isPartOfKey=True, nullable=False), nested)),
        profile(RAW, MARCH, 200, {"fieldPath": "card.NO", "nullCount": 50, "uniqueCount": 7, "min": "<1", "max": "9"}),
        profile(RAW, MARCH + DAY, 1234),
        profile(RAW, MARCH + 2 * DAY, 5, {"fieldPath": "id", "uniqueCount": 5}, partitionSpec={"partition": "id=1"}),
    )
    assert "Rows 1,234" in words(site, RAW, "At a glance")
    assert "id text not null Tag Term Card.no text Tag Term 25% 7 <1 – 9 Profiled 2021-03-01" in words(
        site, RAW, "Columns"
    )
    assert "Distinct values 7" in words(site, column(RAW, nested), "At a glance")
    assert words(site, RAW, "Over time").endswith("Day Rows Mar 2, 2021 1,234 Mar 1, 2021 200")


def test_a_reader_sees_nothing_of_hidden_columns_and_no_buttons(tmp_path):
    with secured_site(tmp_path) as admin:
        figures = [{"fieldPath": "SALARY", "max": "987654"}, {"fieldPath": "id", "max": "4242"}]
        admin.write(
            keyed(PEOPLE, "salary", RAW, "id"),
            (RAW, "schemaMetadata", schema("id")),
            (column(PEOPLE, "salary"), "globalTags", tags("pii")),
            profile(PEOPLE, 1, 10, *figures),
            profile(PEOPLE, 2, 3, {"fieldPath": "id", "max": "5151"}, partitionSpec={"partition": "salary=1"}),
            *checked("paid", PEOPLE, "FAILURE", field=column(PEOPLE, "salary")),
            incident("late", PEOPLE),
        )
        reader = admin.user("reader", ("read", METALAKE), ("read", "pii", "deny"))
        seen, everything = (
            "".join(who.get("/ui/entity", urn=u).text for u in (PEOPLE, RAW)) for who in (reader, admin)
        )
        secrets = {"987654", "salary", "paid", "Referred to by", "/ui/quality/"}
        assert {one for one in secrets if one in everything} == secrets
        assert {one for one in (*secrets, "5151", "4242", "late") if one in seen} == {"4242", "late"}
        for what in ("incident", "expect", "deprecate"):
            assert post(reader, f"/ui/quality/{what}", urn=PEOPLE, title="x", hours=1).status_code == 403


def test_foreign_keys_show_both_ways_and_jobs_with_their_runs(site):
    site.write(
        keyed(ORDERS, "buyer", PEOPLE), (PEOPLE, "schemaMetadata", schema("id")), moves(job("load"), [], [ORDERS])
    )
    for name, type_, time in (("a", "SUCCESS", MARCH), ("b", "FAILURE", MARCH + DAY)):
        site.write(*job_run(name, job("load"), None, time))
        site.write(*job_run(name, job("load"), type_, time + 90_000))
    assert words(site, ORDERS, "Joins").endswith("Refers to people orders. buyer → people. id")
    assert words(site, PEOPLE, "Joins").endswith("Referred to by orders orders. buyer → people. id")
    assert "Last run: failed after 1 min 30 s" in words(site, ORDERS, "Written by")
    assert re.search("Failed after 1 min 30 s .* Succeeded", words(site, job("load"), "Runs"))
    assert re.search("A run of .* load .* Succeeded", words(site, "urn:li:dataProcessInstance:a"))


def test_people_and_products_have_names_roles_and_pages(lite):
    ana, team, product, role = (
        f"urn:li:{kind}:x1" for kind in ("corpuser", "corpGroup", "dataProduct", "ownershipType")
    )
    roles = [role, "urn:li:ownershipType:__system__data_steward"]
    lite.write(
        (
            ana,
            "corpUserInfo",
            {"active": True, "displayName": "Ana <b>", "email": "old@example.com", "title": "Analyst"},
        ),
        (ana, "corpUserEditableInfo", {"email": "ana@example.com"}),
        (ana, "groupMembership", {"groups": [team]}),
        (team, "corpGroupInfo", {"displayName": "Finance", "admins": [], "members": [], "groups": []}),
        (role, "ownershipTypeInfo", {"name": "On call", "created": STAMP, "lastModified": STAMP}),
        (product, "dataProductProperties", {"name": "Sales", "assets": [{"destinationUrn": ORDERS}]}),
        described(ORDERS, f"Ask {ana}, `{ana}`, [{ana}]({ana}) or `<i>`", customProperties={"contact": ana}),
        (ORDERS, "ownership", {"owners": [{"owner": ana, "type": "NONE", "typeUrn": one} for one in roles]}),
        (RAW, "ownership", owners("x1")),
        tested(ORDERS, failing=["x.__default_cost_0_queries", "x.urn%3Ali%3Aform%3AgdprForm2025"]),
    )
    assert "Ask Ana <b> , Ana <b> , Ana <b> or <i>" in words(lite, ORDERS)
    assert "Ask Ana" in lite.get("/ui/search", q="orders").text
    assert ">Ana &lt;b&gt;</a>" in lite.get("/ui/history", urn=ORDERS).text
    assert "contact Ana <b>" in words(lite, ORDERS)
    assert words(lite, ORDERS, "Owners").endswith("Ana <b> On call Data steward")
    assert re.search("cost: 0 queries .* form: gdpr form 2025", words(lite, ORDERS, "Checks"))
    assert words(lite, ORDERS, "Data products") == "Data products Sales"
    assert re.search("Holds 1 .* orders", words(lite, product))
    assert re.search("Analyst E-mail ana@example.com Groups F Finance Owns 2", words(lite, ana))
    assert words(lite, team, "Members") == "Members A Ana <b>"
    assert re.search("Fails on 1 .* orders", words(lite, "urn:li:test:x.__default_cost_0_queries"))


def test_the_spans_of_datahubs_editor_are_dropped_except_in_code(lite):
    lite.write(described(RAW, '**<span style="font-size:16px">Big</span>** `</span>` <b>'))
    assert words(lite, RAW, "Description").endswith("Big </span> <b>")


def test_a_deprecation_keeps_what_its_form_left_unchanged(lite):
    lite.write(described(ORDERS), described(RAW), described(dataset("raw", "s3")))
    ok(lite.post("/v1/deprecation", {"urn": ORDERS, "replacement": RAW, "ends": "2030-01-31T12:00:00Z"}))
    before = lite.aspect(ORDERS, "deprecation")
    form = dict(re.findall(r'name="(\w+)" value="([^"]*)"', lite.get("/ui/quality/deprecate", urn=ORDERS).text))
    assert post(lite, "/ui/quality/deprecate", **form, note="Gone").status_code == 303
    assert lite.aspect(ORDERS, "deprecation") == {**before, "note": "Gone"}


@pytest.mark.parametrize(
    ("what", "fields", "status"),
    [
        ("incident", {"title": " "}, 400),
        ("resolve", {}, 400),
        ("expect", {"hours": "0"}, 400),
        ("expect", {"hours": "soon"}, 400),
        ("deprecate", {"ends": "soon"}, 400),
        ("deprecate", {"replacement": ORDERS}, 400),
        ("deprecate", {"replacement": RAW}, 404),
        ("deprecate", {"replacement": 'no (such" table:'}, 409),
        ("other", {}, 404),
    ],
)
def test_a_bad_form_changes_nothing(lite, what, fields, status):
    lite.write(described(ORDERS))
    head = lite.head()
    assert (post(lite, f"/ui/quality/{what}", urn=ORDERS, **fields).status_code, lite.head()) == (status, head)


def test_a_page_shows_only_the_newest_of_a_year_of_points_and_runs(lite):
    lite.write(described(RAW), moves(job("load"), [], [RAW]))
    times = [MARCH + day * DAY for day in range(365)]
    runs = (write for time in times for write in job_run(f"r{time}", job("load"), "SUCCESS", time))
    lite.write(*runs, *(profile(RAW, time, 5) for time in times), *(used(RAW, time, 5) for time in times))
    assert words(lite, RAW, "Over time").count(": 5 ") == 2 * 90
    assert words(lite, job("load"), "Runs").count("Succeeded") == 50
