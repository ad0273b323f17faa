"""Tags, owners, renames and drops."""

from itertools import permutations

import pytest

from tests.support.api import ok
from tests.support.build import column, schema
from tests.support.openlineage import changed, event, job_urn, origins, repeat, send, source, table, tag_names, urn
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

T, JOB = urn("t"), job_urn()


def tagged(*keys, **columns):
    on_columns = [{"key": key, "value": "true", "field": name} for name, key in columns.items()]
    return {"tags": {"tags": [{"key": key, "value": key} for key in keys] + on_columns}}


def owned(*names):
    return {"ownership": {"owners": [{"name": name, "type": "MAINTAINER"} for name in names]}}


def owners_of(site, holder):
    return sorted(one["owner"][7:] for one in (site.aspect(holder, "ownership") or {"owners": []})["owners"])


def writing(minute, *outputs, job="etl.load", state="COMPLETE", **more):
    return event(minute, f"r{minute}", state, outputs=outputs, job=job, **more)


def listed(site):
    return sorted(site.names(kind="dataset"))


def test_tags_and_owners_reach_datasets_columns_and_jobs(site):
    facets = tagged("gold", EMAIL="pii") | owned("user:ana", "team:data", "***")
    facets["tags"]["tags"].append({"key": "env", "value": "prod"})
    sent = writing(1, table("t", "email", **facets), **tagged("nightly"), **owned("bo"))
    assert send(site, sent) == []
    assert (tag_names(site, T), tag_names(site, JOB)) == (["env:prod", "gold"], ["nightly"])
    assert "pii" in tag_names(site, column(T, "email"))
    assert (owners_of(site, T), owners_of(site, JOB)) == (["corpGroup:data", "corpuser:ana"], ["corpuser:bo"])
    repeat(site, sent)


def test_a_job_withdraws_only_its_own_and_a_person_s_removal_holds(lite):
    events = [
        writing(1, table("t", "x", **tagged("a", "both", "wrong", x="bad"), **owned("ana", "bo"))),
        writing(2, table("t", **tagged("both"), **owned("bo")), job="other"),
    ]
    send(lite, *events)
    ok(lite.post("/v1/tags", {"urn": T, "add": ["mine"], "remove": ["wrong"]}))
    ok(lite.post("/v1/tags", {"urn": column(T, "x"), "remove": ["bad"]}))
    events += [writing(3, table("t", **tagged("wrong", "new", x="bad"), **owned())), writing(4, "t")]
    send(lite, *events[2:])
    assert tag_names(lite, T) == tag_names(lite, column(T, "x")) == ["both", "mine", "new"]
    assert owners_of(lite, T) == ["corpuser:bo"]
    repeat(lite, *events)
    send(lite, writing(5, table("t", tags={"_deleted": True}), job="other"))
    assert tag_names(lite, T) == ["mine", "new"]


def test_a_facet_that_cannot_be_read_is_left_out(lite):
    facets = {"ownership": {"owners": [{}]}, "symlinks": 7, **tagged("a\tb")}
    assert len(send(lite, event(1, inputs=["a"], outputs=[table("t", **facets)]))) == 3
    assert origins(lite, T) == {urn("a")}


def test_a_sender_that_may_not_change_owners_raises_nobody_s_rights(tmp_path, database):
    with secured_site(tmp_path, database=database) as admin:
        send(admin, writing(1, "t", job="other"))
        ana = admin.user("ana", ("write", METALAKE))
        sent = writing(2, *(table(name, **tagged("gold"), **owned("ana")) for name in ("t", "new")), **owned("ana"))
        warnings = send(ana, sent)
        assert [("owners" in one and "left out" in one) for one in warnings] == [True] * 3
        assert [owners_of(admin, one) for one in (T, urn("new"), JOB)] == [[]] * 3
        assert tag_names(admin, T) == tag_names(admin, urn("new")) == ["gold"]
        repeat(ana, sent)
        assert send(admin.user("bo", ("manage", METALAKE)), sent) == []
        assert owners_of(admin, T) == ["corpuser:ana"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_table_is_gone_from_a_completed_drop_until_it_is_written_again(lite, order):
    def story(name, *minutes):
        changes = [{}, changed("DROP"), changed("CREATE")]
        return [writing(m, table(name, **changes[at]), job=f"j{m}") for at, m in enumerate(minutes)]

    events = [story("gone", 1, 5, 3), story("back", 11, 13, 15)]
    send(lite, *(one[at] for one in events for at in order))
    send(lite, writing(20, table("back", **changed("DROP")), state="FAIL"))
    assert listed(lite) == ["back"]
    repeat(lite, *events[0], *events[1])


def test_a_database_says_whether_its_table_exists(lite):
    send(lite, writing(1, table("early", **changed("DROP"))))
    say(lite, "c", (T, "schemaMetadata", schema("x")), (urn("early"), "status", {"removed": False}))
    send(lite, writing(2, table("t", **changed("DROP"))))
    assert listed(lite) == ["early", "t"]


def test_a_dropped_table_stays_while_tags_pass_through_it(lite):
    send(lite, event(1, inputs=["a"], outputs=["t"]), event(2, "r2", inputs=["t"], outputs=["out"], job="other"))
    ok(lite.post("/v1/tags", {"urn": urn("a"), "add": ["PII"], "propagate": True}))
    (warning,) = send(lite, writing(3, table("t", **changed("DROP")), job="ddl"))
    assert "stays listed" in warning
    assert tag_names(lite, urn("out")) == ["PII"]


@pytest.mark.parametrize("states", [["COMPLETE"], ["START", "COMPLETE"]])
def test_a_renamed_table_keeps_its_tags_and_lineage(site, states):
    made = event(1, inputs=[table("a", "x")], outputs=[table("t", "x", derived={"x": [source("a", "x")]})])
    send(site, made)
    ok(site.post("/v1/tags", {"urn": column(urn("a"), "x"), "add": ["PII"], "propagate": True}))
    ok(site.post("/v1/tags", {"urn": T, "add": ["Gold"]}))
    renames = [writing(2, table("new", **changed("RENAME", "t")), state=state) for state in states]
    send(site, *renames)
    assert (listed(site), site.entity(urn("new"))["urn"]) == (["a", "new"], T)
    assert tag_names(site, column(urn("new"), "x")) == ["Gold", "PII"]
    assert origins(site, T) == {urn("a")}
    repeat(site, made, *renames)


def test_a_late_event_with_the_old_name_reaches_the_renamed_table(lite):
    send(lite, writing(2, table("new", **changed("RENAME", "t"))), writing(1, table("t", **tagged("a")), job="other"))
    assert (listed(lite), tag_names(lite, urn("new"))) == (["new"], ["a"])


@pytest.mark.parametrize("run", ["r", None])
def test_a_renamed_table_is_dropped_and_written_again_by_its_new_name(lite, run):
    outputs = ["t", table("new", **changed("RENAME", "t")), table("new", **changed("DROP")), "new"]
    for minute, (output, names) in enumerate(zip(outputs, (["t"], ["new"], [], ["new"]), strict=True)):
        send(lite, event(minute, run and f"{run}{minute}", outputs=[output]))
        assert listed(lite) == names


def test_a_connector_s_table_that_an_event_renames_keeps_its_tags_when_the_connector_follows(lite):
    say(lite, "c", (T, "schemaMetadata", schema("x")), (T, "status", {"removed": False}))
    ok(lite.post("/v1/tags", {"urn": column(T, "x"), "add": ["PII"]}))
    send(lite, writing(1, table("new", **changed("RENAME", "t"))))
    named = (urn("new"), "datasetProperties", {"name": "new"})
    say(lite, "c", named, (urn("new"), "schemaMetadata", schema("x")), (T, "status", {"removed": True}))
    assert (listed(lite), tag_names(lite, column(urn("new"), "x"))) == (["new"], ["PII"])


def test_a_table_that_is_swapped_for_a_new_one_stays_with_its_tags(lite):
    outputs = [
        table("t", **tagged("gold")),
        table("tmp"),
        table("backup", **changed("RENAME", "t")),
        table("t", **changed("RENAME", "tmp")),
        table("backup", **changed("DROP")),
    ]
    events = [writing(minute, one) for minute, one in enumerate(outputs)]
    send(lite, *events)
    assert (listed(lite), tag_names(lite, T)) == (["t"], ["gold"])
    repeat(lite, *events)
