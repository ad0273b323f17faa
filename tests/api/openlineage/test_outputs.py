"""Each output of a job has the inputs of the newest run that wrote it."""

import pytest

from lakemark.catalog.ingestion.openlineage.lineage import EARLIER_OUTPUTS
from tests.support.api import ok
from tests.support.build import column
from tests.support.openlineage import event, job_urn, neighbours, origins, repeat, send, source, table, tag_names, urn
from tests.support.secured import METALAKE, secured_site

JOB, EDGES = job_urn(), "dataJobInputOutput"


def copying(minute, read, written, **more):
    output = table(written, "x", derived={"x": [source(read, "x")]})
    return event(minute, f"r{minute}", inputs=[table(read, "x")], outputs=[output], **more)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("second", ["a", "b"])
def test_an_earlier_output_keeps_its_origin_and_tags_and_gains_no_others(site, second, step):
    events = [copying(1, "a", "jan"), copying(2, second, "feb")]
    send(site, event(0, "r0", inputs=[table("a", "x"), table("b", "x")], job="other"))
    for name in "ab":
        ok(site.post("/v1/tags", {"urn": urn(name), "add": [name], "propagate": True}))
        ok(site.post("/v1/tags", {"urn": column(urn(name), "x"), "add": [f"{name}.x"], "propagate": True}))
    send(site, *events[::step])
    for output, read in (("jan", "a"), ("feb", second)):
        assert origins(site, urn(output)) == {urn(read)}
        assert tag_names(site, column(urn(output), "x")) == [read, f"{read}.x"]
    assert (JOB in neighbours(site, urn("jan"))) == (second == "a")
    repeat(site, *events)
    send(site, copying(3, "b", "jan"))
    assert site.depths(urn("jan"), depth=5) == {JOB: 1, urn("b"): 2}
    assert tag_names(site, column(urn("jan"), "x")) == ["b", "b.x"]


def test_what_a_job_holds_does_not_grow_with_its_runs(lite):
    events = [copying(minute, "a", f"day{minute}") for minute in range(EARLIER_OUTPUTS + 5)]
    send(lite, *events)
    assert len(lite.aspect(JOB, EDGES)["outputDatasets"]) == EARLIER_OUTPUTS + 1
    assert len(lite.aspect(JOB, "openLineageClock")["stamps"]) == 1
    assert sum(one.startswith("urn:li:dataset") for one in lite.depths(urn("a"), "downstream", depth=2)) == len(events)
    assert len(neighbours(lite, column(urn("a"), "x"), "downstream")) == len(events)
    repeat(lite, *events)


def test_what_a_person_adds_to_a_job_or_takes_off_it_outlasts_the_next_run(site):
    send(site, event(1, inputs=["a", "wrong"], outputs=["jan"], documentation={"description": "theirs"}))
    site.write(
        (JOB, EDGES, site.aspect(JOB, EDGES) | {"inputDatasets": [urn("a"), urn("mine")]}),
        (JOB, "dataJobInfo", site.aspect(JOB, "dataJobInfo") | {"description": "mine"}),
    )
    send(site, event(2, "r2", inputs=["b", "wrong"], outputs=["feb"], documentation={"description": "theirs again"}))
    assert neighbours(site, JOB) == {urn("b"), urn("mine")}
    assert origins(site, urn("jan")) == {urn("a")}
    assert site.aspect(JOB, "dataJobInfo")["description"] == "mine"


def test_an_earlier_output_that_the_sender_may_not_change_keeps_its_origin_through_the_job(tmp_path):
    with secured_site(tmp_path) as admin:
        send(admin, copying(1, "a", "jan"))
        ana = admin.user("ana", ("write", METALAKE), ("write", urn("jan"), "deny"))
        (warning,) = send(ana, copying(2, "b", "feb"))
        assert "stays an output" in warning
        assert urn("a") in origins(admin, urn("jan"))
        assert neighbours(admin, column(urn("jan"), "x")) == {column(urn("a"), "x")}
        repeat(ana, copying(2, "b", "feb"))
