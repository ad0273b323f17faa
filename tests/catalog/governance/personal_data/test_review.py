import json

import pytest

from tests.support import databases
from tests.support.api import ok
from tests.support.build import column, dataset, field, schema, tags, upstreams
from tests.support.classifying import classify, decide, suggested
from tests.support.secured import METALAKE, secured_site
from tests.support.server import Server

USERS, COPY, MART = map(dataset, ("users", "users_copy", "mart"))
EMAIL, NAME = column(USERS, "email"), column(USERS, "name")


def fill(api):
    api.write(
        (COPY, "schemaMetadata", schema("email")),
        (USERS, "schemaMetadata", schema("id", "name", "email")),
        (MART, "schemaMetadata", schema("c1")),
        (COPY, "upstreamLineage", upstreams(USERS, columns=[(EMAIL, column(COPY, "email"))])),
        (MART, "upstreamLineage", upstreams(COPY, columns=[(column(COPY, "email"), column(MART, "c1"))])),
    )


def origins(api, urn):
    return {one["name"]: one["origin"] for one in ok(api.get("/v1/tags", urn=urn))["tags"]}


def test_nothing_is_tagged_until_accepted_and_then_only_the_source(site):
    fill(site)
    head = site.head()
    assert classify(site)["counts"]["added"] == 3
    found = suggested(site, limit=1)
    assert [(name, one["tag"], one["kind"], one["downstream"]) for name, one in found.items()] == [
        ("users.email", "pii", "email", 2),
        ("users.name", "pii", "name", 0),
        ("users_copy.email", "pii", "email", 1),
    ]
    assert (site.head(), list(suggested(site, under=COPY))) == (head, ["users_copy.email"])
    assert classify(site)["counts"] == {"added": 0, "changed": 0, "unchanged": 3, "deleted": 0}
    assert ok(decide(site, [column(COPY, "email"), EMAIL], [NAME])) == {"tagged": 1, "covered": 1, "rejected": 1}
    places = (EMAIL, column(COPY, "email"), column(MART, "c1"), NAME)
    assert [origins(site, urn).get("pii") for urn in places] == ["direct", "propagated", "propagated", None]
    assert (classify(site)["counts"]["added"], suggested(site)) == (0, {})
    ok(site.post("/v1/tags", {"urn": EMAIL, "remove": ["pii"]}))
    classify(site)
    assert list(suggested(site)) == ["users.email", "users_copy.email"]


def test_a_rejection_is_remembered_through_a_rename_and_bad_decisions_change_nothing(lite):
    fill(lite)
    classify(lite)
    assert [decide(lite, [EMAIL, column(USERS, "id")]).status_code, decide(lite, [NAME], [NAME]).status_code] == [
        404,
        400,
    ]
    assert lite.get("/v1/suggestions", cursor="x").status_code == 400
    assert len(suggested(lite)) == 3
    ok(decide(lite, reject=[NAME]))
    assert (decide(lite, reject=[NAME]).status_code, decide(lite, [NAME]).status_code) == (200, 409)
    ok(lite.post("/v1/tags", {"urn": NAME, "add": ["kept"]}))
    lite.write((USERS, "schemaMetadata", schema("id", "full_name", "email")), ingestion=True)
    assert "kept" in origins(lite, column(USERS, "full_name"))
    classify(lite)
    assert list(suggested(lite)) == ["users.email", "users_copy.email"]


def test_a_tag_that_exists_is_used_as_it_is_in_any_letter_case(lite):
    fill(lite)
    lite.write(("urn:li:tag:PII", "tagProperties", {"name": "PII"}))
    classify(lite)
    assert {(one["tag"], one["downstream"]) for one in suggested(lite).values()} == {("PII", 0)}
    assert ok(decide(lite, [EMAIL, column(COPY, "email")]))["tagged"] == 2
    assert origins(lite, column(MART, "c1")) == {}


def test_a_reviewer_is_told_that_an_ingested_tag_does_not_follow_lineage(server):
    fill(server)
    server.write((dataset("other"), "globalTags", tags("pii")), ingestion=True)
    classify(server)
    assert [one["not_propagating"] for one in suggested(server).values()] == ["urn:li:tag:pii", None, "urn:li:tag:pii"]
    assert server.get("/ui/review").text.count("does not follow lineage") == 1
    assert "`lakemark tag COLUMN pii --propagate`" in server.lakemark("review").stderr
    assert "Warning" not in decide(server, [NAME]).headers
    assert "2 of the columns downstream lack it" in decide(server, [EMAIL]).headers["Warning"]
    assert "1 of the columns downstream lack it" in server.lakemark("review", "--accept-all").stderr
    ok(server.post("/v1/tags", {"urn": EMAIL, "add": ["pii"], "propagate": True}))
    assert origins(server, column(MART, "c1")) == {"pii": "propagated"}


def test_the_warning_of_missed_columns_counts_no_hidden_one(tmp_path):
    with secured_site(tmp_path) as admin:
        fill(admin)
        admin.write((dataset("other"), "globalTags", tags("pii")))
        ana = admin.user("ana", ("write", METALAKE), ("read", MART, "deny"))
        classify(admin)
        assert suggested(ana)["users_copy.email"]["not_propagating"] is None
        assert "1 of the columns downstream" in decide(ana, [EMAIL]).headers["Warning"]
        assert "Warning" not in decide(ana, [column(COPY, "email")]).headers


def test_a_table_and_its_twin_get_one_suggestion(lite):
    twin = dataset("users", "dbt")
    lite.write(*((urn, "schemaMetadata", schema("email")) for urn in (USERS, twin)))
    lite.write((twin, "twinOf", {"entity": USERS, "role": "dbt"}))
    classify(lite)
    assert [one["urn"] for one in ok(lite.get("/v1/suggestions", under=twin))["suggestions"]] == [EMAIL]


def test_users_add_kinds_of_their_own(lite):
    fill(lite)
    for bad in ({}, {"values": "("}, {"number": "xx.none"}, {"number": "os.system"}):
        assert lite.post("/v1/classify/kinds", {"name": "key", "tag": "ids", **bad}).status_code == 400
    ok(lite.post("/v1/classify/kinds", {"name": "key", "tag": "ids", "columns": ["USER*.id"]}))
    classify(lite, USERS)
    assert [suggested(lite)["users.id"][name] for name in ("tag", "kind")] == ["ids", "key"]
    ok(lite.request("DELETE", "/v1/classify/kinds?name=key"))
    assert classify(lite, USERS)["counts"]["deleted"] == 1


def test_a_limited_caller_sees_and_decides_only_what_it_may(tmp_path):
    with secured_site(tmp_path) as admin:
        fill(admin)
        admin.write((USERS, "schemaMetadata", schema("name", "email", field("ssn", globalTags=tags("secret")))))
        ana = admin.user("ana", ("write", METALAKE), ("read", "secret", "deny"), ("read", MART, "deny"))
        bob = admin.user("bob", ("read", USERS))
        classify(admin)
        classify(ana)
        assert "users.ssn" in suggested(admin)
        assert {name: one["downstream"] for name, one in suggested(ana).items()} == {
            "users.email": 1,
            "users.name": 0,
            "users_copy.email": 0,
        }
        assert decide(ana, reject=[column(USERS, "ssn")]).status_code == 404
        assert {one["may_decide"] for one in suggested(bob).values()} == {False}
        refused = bob.post("/v1/classify", {"urn": USERS}), decide(bob, reject=[NAME]), decide(bob, [NAME])
        assert [reply.status_code for reply in refused] == [403] * 3
        sampling = "urn:li:dataPlatform:hive", "classificationSettings", {"sample": True}
        assert ana.try_write(sampling).status_code == 403


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "personal", "others"),
    [
        (
            "pagila.sql",
            "customer.email customer.last_name staff.password address.phone address.postal_code actor.first_name"
            " customer_list.name customer_list.phone staff_list.address sales_by_store.manager film_list.actors",
            "city.city category.name language.name film.title customer.address_id customer_list.country",
        ),
        (
            "adventureworks.sql",
            "person.lastname emailaddress.emailaddress personphone.phonenumber employee.birthdate address.addressline1"
            " employee.nationalidnumber creditcard.cardnumber password.passwordhash vemployee.firstname e.birthdate"
            " vindividualcustomer.emailaddress productreview.reviewername",
            "product.name person.emailpromotion store.name vendor.name addresstype.name phonenumbertype.name",
        ),
    ],
)
def test_three_commands_tag_a_database_s_personal_columns(
    tmp_path, new_postgres, public_data, script, personal, others
):
    url = databases.load_script(new_postgres(), public_data / "schemas" / script)
    with Server(tmp_path) as server:
        server.lakemark("crawl", url, "--name", "db")
        assert "suggestions to review" in server.lakemark("classify", "db").stdout
        assert "Tagged" in server.lakemark("review", "--accept-all").stdout
        tagged = {
            ".".join(hit["path"][-2:]) for hit in server.search(tag="pii", kind="schemaField", limit=1000)["hits"]
        }
        assert (set(personal.split()) - tagged, set(others.split()) & tagged) == (set(), set())
        assert json.loads(server.lakemark("review", "--json").stdout) == {"suggestions": []}
