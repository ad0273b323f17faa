"""Loads by callers who are not admins."""

import pytest

from tests.support.api import ok
from tests.support.dbt_files import (
    catalog,
    check,
    columns,
    exposure,
    fields,
    has_pii,
    load,
    manifest,
    model,
    propagate_pii,
    send,
    source,
    urn,
)
from tests.support.secured import secured_site

PLATFORM = "urn:li:dataPlatform:postgres"
PEOPLE = source("people", columns=columns(id=[], email=["pii"]))
MART = model("mart", "select id, email from {people}")


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path) as site:
        propagate_pii(site)
        load(site, manifest(PEOPLE, MART))
        yield site


def test_a_writer_loads_and_what_needs_more_rights_is_left_out_with_a_warning(admin):
    ana, owned = admin.user("ana", ("write", PLATFORM)), MART | {"meta": {"owner": "ana"}, "description": "New"}
    more = model("more", "select id from {mart}"), check("unique", "more", "id"), exposure("board", "more")
    job = load(ana, manifest(PEOPLE, owned, *more))
    assert (admin.aspect(urn("mart"), "datasetProperties")["description"], admin.aspect(urn("mart"), "ownership")) == (
        "New",
        None,
    )
    assert (admin.exists(urn("more")), len(admin.found(kind="assertion")), admin.found(kind="dashboard")) == (
        True,
        1,
        [],
    )
    assert ["needs manage" in job["warnings"][0], "board" in job["warnings"][1]] == [True, True]


def test_a_reader_or_a_stranger_changes_nothing(admin):
    reader, stranger = admin.user("bo", ("read", PLATFORM)), admin.user("cy")
    head, changed = admin.head(), manifest(PEOPLE, MART | {"description": "Mine"})
    assert "may not change" in load(reader, changed, "failed")["errors"][0]["message"]
    assert (
        "may not create"
        in load(reader, manifest(PEOPLE, MART, model("new", "select 1 as a")), "failed")["errors"][0]["message"]
    )
    assert (send(stranger, changed).status_code, admin.head()) == (403, head)


def test_a_source_that_the_caller_only_reads_keeps_its_tags(admin):
    ana = admin.user("ana", ("read", PLATFORM), ("write", urn("mart")))
    job = load(ana, manifest(source("people", columns=columns(id=[], email=[])), MART | {"description": "New"}))
    assert ("left out" in job["warnings"][0], "globalTags" in fields(admin, urn("people"))["email"]) == (True, True)


def test_a_load_cannot_lift_a_rule_nor_name_what_it_hides(admin):
    ana = admin.user("ana", ("write", PLATFORM), ("read", "pii", "deny"))
    head, untagged = admin.head(), source("people", columns=columns(id=[], email=[]))
    assert "may not" in load(ana, manifest(untagged, MART), "failed")["errors"][0]["message"]
    job = load(ana, manifest(source("people"), model("mart", "select id from {people}")), dry_run=True)
    assert ("email" in str(job), admin.head()) == (False, head)


def test_a_hidden_table_is_neither_described_nor_withdrawn(admin):
    ana = admin.user("ana", ("write", PLATFORM), ("read", urn("mart"), "deny"))
    assert "may not describe" in load(ana, manifest(PEOPLE, MART), "failed")["errors"][0]["message"]
    job = load(ana, manifest(PEOPLE))
    assert ("mart" in str(job), ok(admin.get("/v1/entity", urn=urn("mart")))["removed"]) == (False, False)


@pytest.mark.parametrize("settings", [{}, {"dry_run": True}])
def test_a_star_does_not_tell_the_name_of_a_hidden_column(admin, settings):
    load(admin, manifest(PEOPLE, MART), catalog=catalog(source_people={"id": "int", "email": "text"}))
    ana = admin.user("ana", ("write", PLATFORM), ("read", "pii", "deny"))
    star = model("copy", "select * from {people}")
    job = load(ana, manifest(source("people"), star, project="mine"), "failed", **settings)
    assert ("selects *" in str(job), "email" in str(job)) == (True, False)
    load(ana, manifest(source("people"), star | {"columns": columns(email=[])}, project="mine"))
    assert has_pii(admin, urn("copy.email"))
