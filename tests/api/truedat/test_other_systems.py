"""An upload changes only its own system, and makes a new one only if it succeeds."""

import pytest

from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.secured import METALAKE, secured_site
from tests.support.truedat import System

HEADER = "external_id,name,group,type\n"
EMPLOYEES, CAMPAIGNS = HEADER + "1,employees,main,Table\n", HEADER + "2,ads,main,Table\n1,campaigns,main,Table\n"
RELATED = "parent_external_id,child_external_id,relation_type_name\n"


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as opened:
        System(opened, "HR").load(EMPLOYEES, "external_id,field_name,type\n1,salary,int\n", None)
        yield opened


def errors(system, structures, **more):
    job = system.ended(system.upload(structures=structures, **more))
    return [(one["file"], one["line"], one["message"]) for one in job["errors"]]


def first_upload(site, structures, name="new", **form):
    files = {"data_structures": ("s.csv", structures)}
    sent = site.request("POST", f"/api/systems/{name}/metadata?create_system=true", files=files, data=form)
    return ok(site.get(sent.headers["location"], wait=60))["status"] if sent.is_success else sent.status_code


def system_names(site):
    return sorted(one["name"] for one in ok(site.get("/api/systems"))["data"])


def test_an_id_that_another_system_holds_is_refused_with_its_line_and_that_system(admin):
    marketing = System(admin, "Marketing")
    head, message = admin.head(), 'the system "HR" holds the external id "1"; ids must differ across systems'
    for form in ({}, {"dry_run": "true"}):
        assert errors(marketing, CAMPAIGNS, **form) == [("structures.csv", 3, message)]
    # The same name does not make it a mere end of a relation, if it would hold the upload's own rows.
    assert errors(marketing, EMPLOYEES + "2,ads,main,Table\n", relations=RELATED + "1,2,\n")[0][2] == message
    assert admin.head() == head


def test_a_hidden_system_is_not_named(admin):
    marketing = System(admin.user("ana", ("create_catalog", METALAKE)), "Marketing")
    ((_, line, message),) = errors(marketing, CAMPAIGNS)
    assert (line, message.startswith("another system holds"), "HR" in message) == (3, True, False)


def test_a_relation_can_end_in_another_system_and_leaves_that_structure_alone(admin):
    marketing = System(admin, "Marketing")
    before = marketing.version("1")
    marketing.load(EMPLOYEES + "2,ads,main,Table\n", None, RELATED + "1,2,feeds\n")
    after, (ads,) = marketing.version("1"), admin.found("ads")
    assert (after["version"], after["children"]) == (before["version"], before["children"])
    assert admin.aspect(ads, "otherParents")["parents"] == [
        {"urn": admin.found("name:employees", kind="dataset")[0], "type": "feeds"}
    ]


def test_a_table_that_was_merged_into_another_system_is_still_loaded(admin):
    other, system = dataset("stock"), System(admin, "Depot")
    load = HEADER + "3,stock,main,Table\n", "external_id,field_name,type\n3,count,int\n", None
    system.load(*load)
    (own,) = admin.found("stock", kind="dataset")
    admin.write(described(other))
    ok(admin.post("/v1/merge", {"keep": other, "other": own}))
    system.load(*load)
    assert admin.found("stock", kind="dataset") == [other]


def test_a_first_upload_creates_its_system_only_if_it_is_stored(admin):
    good, head = HEADER + "9,stock,main,Table\n", admin.head()
    assert [first_upload(admin, bad) for bad in ("a,b\n", good + "9,again,main,Table\n", CAMPAIGNS)] == [
        422,
        "failed",
        "failed",
    ]
    assert (first_upload(admin, good, dry_run="true"), admin.head()) == ("succeeded", head)
    assert first_upload(admin.user("rita", ("read", METALAKE)), good) == 403
    ana = admin.user("ana", ("create_catalog", METALAKE))
    assert (first_upload(ana, good), system_names(admin)) == ("succeeded", ["HR", "new"])
    assert len(ok(ana.get("/v1/jobs", system="new"))["jobs"]) == 1
