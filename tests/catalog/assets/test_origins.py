import pytest

from lakemark.server.verification import verify
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, schema, tags, terms
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

TABLE = dataset("orders")
EMAIL, SALES = column(TABLE, "email"), "urn:li:domain:sales"
HIVE, DBT, PERSON = 'the ingestion "hive"', 'the ingestion "dbt"', "a person"


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as admin:
        admin.write((SALES, "domainProperties", {"name": "Sales"}))
        email = field("email", description="An address", globalTags=tags("pii"))
        stated = {"globalTags": tags("raw"), "glossaryTerms": terms("sale"), "ownership": owners("ana")}
        stated |= {"domains": {"domains": [SALES]}, "schemaMetadata": schema("id", email)}
        say(admin, "hive", described(TABLE, "A comment"), *((TABLE, *pair) for pair in stated.items()))
        say(admin, "dbt", described(TABLE, "The docs"), (TABLE, "globalTags", tags("raw")), curated=True)
        yield admin
        assert not verify(admin.site.settings).faults


def origins(site, urn=TABLE):
    return {
        one["name"] or one["subject"]: (
            [(s["label"], s["value"]) if s["value"] else s["label"] for s in one["said"]],
            one["removed"],
            one["may_revert"],
        )
        for one in ok(site.get("/v1/origins", urn=urn))["origins"]
    }


def revert(site, subject, target=None, urn=TABLE):
    return site.post("/v1/origins/revert", {"urn": urn, "subject": subject, "target": target})


def describe(site, text, previous=None, urn=TABLE):
    return site.post("/v1/description", {"urn": urn, "description": text, "previous": previous})


def test_each_value_names_its_sources_and_a_person_can_go_back_to_them(admin):
    first = origins(admin)
    assert first == {
        "description": ([(DBT, "The docs"), (HIVE, "A comment")], False, False),
        "domain": ([(HIVE, "Sales")], False, False),
        "raw": ([HIVE, DBT], False, False),
        "sale": ([HIVE], False, False),
        "ana": ([HIVE], False, False),
    }
    ok(describe(admin, "Mine"))
    admin.write((TABLE, "globalTags", tags("gold")), (TABLE, "glossaryTerms", terms()), (TABLE, "ownership", owners()))
    admin.delete(TABLE, "domains")
    assert origins(admin) == {
        **{name: (said, True, True) for name, (said, _, _) in first.items()},
        "description": ([(PERSON, "Mine"), *first["description"][0]], False, True),
        "gold": ([PERSON], False, False),
    }
    assert revert(admin, "tag", "urn:li:tag:gold").status_code == 409
    removed = {"tag": "urn:li:tag:raw", "term": "urn:li:glossaryTerm:sale", "owner": "urn:li:corpuser:ana"}
    for subject, target in {"description": None, "domain": None, **removed}.items():
        ok(revert(admin, subject, target))
    assert origins(admin) == {**first, "gold": ([PERSON], False, False)}
    assert (admin.aspect(TABLE, "ownership"), admin.aspect(TABLE, "domains")) == (owners("ana"), {"domains": [SALES]})


def test_a_columns_values_are_found_in_its_table(admin):
    first = origins(admin, EMAIL)
    assert first == {"description": ([(HIVE, "An address")], False, False), "pii": ([HIVE], False, False)}
    ok(describe(admin, "", urn=EMAIL))
    ok(admin.post("/v1/tags", {"urn": EMAIL, "remove": ["pii"]}))
    assert origins(admin, EMAIL) == {name: (said, True, True) for name, (said, _, _) in first.items()}
    ok(revert(admin, "description", urn=EMAIL))
    ok(revert(admin, "tag", "urn:li:tag:pii", EMAIL))
    assert origins(admin, EMAIL) == first


def test_a_description_that_the_first_release_stored_can_be_given_up(admin):
    ok(describe(admin, "The docs, frozen"))
    sql = "UPDATE aspects SET source = NULL WHERE aspect = 'editableDatasetProperties'"
    admin.site.services.store.submit(lambda db: db.rows(sql)).result()
    assert origins(admin)["description"][0][0] == ("an earlier write", "The docs, frozen")
    ok(revert(admin, "description"))
    assert origins(admin)["description"] == ([(DBT, "The docs"), (HIVE, "A comment")], False, False)


def test_an_unchanged_text_is_not_stored_and_a_stale_one_is_refused(admin):
    head = admin.head()
    ok(describe(admin, "The docs\r\n"))
    assert admin.head() == head
    ok(describe(admin, "Ana's", "The docs"))
    ok(describe(admin, "The docs", "The docs"))
    assert describe(admin, "Bob's", "The docs").status_code == 409
    assert admin.aspect(TABLE, "editableDatasetProperties") == {"description": "Ana's"}
    ok(describe(admin, "Bob's", "Ana's"))


def test_hidden_things_are_left_out_and_going_back_needs_the_right_to_edit(admin):
    admin.write((TABLE, "ownership", owners()), (TABLE, "globalTags", tags()))
    hidden = [("read", one, "deny") for one in ("pii", SALES, "urn:li:glossaryTerm:sale")]
    reader, writer = admin.user("rita", ("read", METALAKE), *hidden), admin.user("wes", ("write", METALAKE))
    assert {name: may for name, (_, _, may) in origins(reader).items()} == dict.fromkeys(
        ("description", "raw", "ana"), False
    )
    assert reader.get("/v1/origins", urn=EMAIL).status_code == 404
    assert [describe(reader, "The docs").status_code, describe(reader, "An address", urn=EMAIL).status_code] == [
        403,
        404,
    ]
    assert [revert(one, "tag", "urn:li:tag:raw").status_code for one in (reader, writer)] == [403, 200]
    assert revert(writer, "owner", "urn:li:corpuser:ana").status_code == 403


def test_what_is_said_on_a_dbt_twin_counts_for_its_table(admin):
    model, first = dataset("orders", "dbt"), origins(admin, EMAIL)
    documented = schema(field("EMAIL", description="From the model", globalTags=tags("gold")))
    siblings = {"siblings": [TABLE], "primary": True}
    say(admin, "dbt", (model, "schemaMetadata", documented), (model, "siblings", siblings), curated=True)
    both = {**first, "description": ([(DBT, "From the model"), (HIVE, "An address")], False, False)}
    assert origins(admin, EMAIL) == origins(admin, column(model, "EMAIL")) == {**both, "gold": ([DBT], False, False)}
    ok(admin.post("/v1/tags", {"urn": EMAIL, "remove": ["gold"]}))
    assert origins(admin, EMAIL)["gold"] == ([DBT], True, True)
    ok(revert(admin, "tag", "urn:li:tag:gold", EMAIL))
    assert "gold" in [one["name"] for one in ok(admin.get("/v1/tags", urn=EMAIL))["tags"]]
