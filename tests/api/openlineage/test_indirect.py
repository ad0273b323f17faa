from lakemark.server.verification import verify
from tests.support.api import ok
from tests.support.build import column
from tests.support.openlineage import event, job_urn, repeat, send, source, table, tag_names, urn
from tests.support.secured import secured_site

FILTER = {"type": "INDIRECT", "subtype": "FILTER"}


def run(minute, read, written, on_field=(), on_dataset=()):
    sources = [source(read, "id"), *(source(read, name, FILTER) for name in on_field)]
    output = table(written, "id", derived={"id": sources})
    output["facets"]["columnLineage"]["dataset"] = [source(read, name, FILTER) for name in on_dataset]
    return event(minute, f"r{minute}", inputs=[table(read, "id", "x", "y", "unused")], outputs=[output])


def shaped(site, name, column_name):
    found = ok(site.get("/v1/impact", urn=column(urn(name), column_name)))["dependents"]
    return [(one["name"], one["indirect"]) for one in found]


def test_indirect_uses_count_for_impact_and_carry_no_tags(site):
    send(site, first := run(1, "a", "out", ["x"], ["y"]))
    assert [shaped(site, "a", name) for name in ("x", "y", "unused")] == [[("out", True)], [("out", True)], []]
    ok(site.post("/v1/tags", {"urn": column(urn("a"), "x"), "add": ["pii"], "propagate": True}))
    assert tag_names(site, urn("out")) == tag_names(site, column(urn("out"), "id")) == []
    send(site, second := run(2, "a", "out", on_dataset=["y"]))
    repeat(site, first, second)
    assert site.aspect(job_urn(), "lineageDetails") == {
        "indirect": [{"upstream": column(urn("a"), "y"), "downstream": urn("out")}]
    }
    assert not verify(site.settings).faults


def test_each_output_keeps_those_of_the_newest_run_that_wrote_it(tmp_path):
    with secured_site(tmp_path) as admin:
        send(admin, *(event(0, None, outputs=[table(name, "id", "x", "y")], job="setup") for name in "ab"))
        grants = [("write", "urn:li:dataPlatform:bigquery"), ("write", "urn:li:metalake:default")]
        sender = admin.user("etl", *grants)
        send(sender, *(runs := [run(1, "a", "one", ["x"]), run(2, "b", "two", ["x"])]))
        assert [shaped(admin, name, "x") for name in "ab"] == [[("one", True)], [("two", True)]]
        send(sender, *(runs := [*runs, run(3, "a", "one", ["y"])]))
        assert [shaped(admin, *pair) for pair in ("ax", "ay", "bx")] == [[], [("one", True)], [("two", True)]]
        head = admin.head()
        send(sender, *runs)
        assert admin.head() == head


def test_an_output_with_no_column_lineage_may_depend_on_any_column(lite):
    sent = run(1, "a", "exact")
    sent["inputs"].append(table("b", "id"))
    sent["outputs"] += [table("vague", "id"), table("other", "id", derived={"id": [source("b", "id")]})]
    send(lite, sent)
    (found,) = ok(lite.get("/v1/impact", urn=column(urn("a"), "unused")))["dependents"]
    assert (found["name"], found["certain"]) == ("vague", False)
