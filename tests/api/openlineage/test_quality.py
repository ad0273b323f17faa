import json

from tests.support.api import ok
from tests.support.build import described
from tests.support.openlineage import PATH, changed, event, repeat, send, table, urn
from tests.support.quality import checked
from tests.support.secured import METALAKE, secured_site


def quality(site, name):
    return ok(site.get("/v1/quality", urn=urn(name)))


def checks(site, name):
    return {one["name"]: one["status"] for one in quality(site, name)["checks"] if one["kind"] == "assertion"}


def with_results(name, *assertions):
    return {**table(name, "ID"), "inputFacets": {"dataQualityAssertions": {"assertions": list(assertions)}}}


def test_assertions_become_checks_whose_newest_result_counts(lite):
    def results(success):
        return with_results(
            "raw",
            {"assertion": "not_null", "column": "id", "success": success},
            {"assertion": "unique", "column": "id", "success": False, "severity": "warn"},
            {"assertion": "singular", "name": "no_orphans", "success": False, "status": "skip"},
        )

    first, second = event(1, "r1", inputs=[results(True)]), event(2, "r2", inputs=[results(False)], outputs=["clean"])
    send(lite, second, first)
    assert checks(lite, "raw") == {"ID: not null": "failing", "ID: unique": "passing", "no orphans": "unknown"}
    assert quality(lite, "clean")["upstream_failing"] == [urn("raw")]
    repeat(lite, first, second)


def test_a_dbt_test_is_one_check_whichever_tool_tells_of_it_first(lite):
    stated = {"assertion": "unique", "name": "unique_raw_id", "column": "id"}
    send(lite, event(1, "r1", inputs=[with_results("raw", {**stated, "success": False})]))
    info, result = checked("id is unique", urn("raw"), "FAILURE")
    lite.write((*info[:2], {**info[2], "customProperties": {"dbt_unique_id": "test.shop.unique_raw_id.9f"}}), result)
    send(lite, event(2, "r2", inputs=[with_results("raw", {**stated, "success": True})]))
    assert checks(lite, "raw") == {"id is unique": "passing"}


def test_metrics_are_a_profile_and_written_rows_are_a_size_only_after_an_overwrite(lite):
    def wrote(name, **facets):
        return {**table(name, **facets), "outputFacets": {"outputStatistics": {"rowCount": 7, "size": 70}}}

    metrics = {
        "rowCount": 100,
        "columnMetrics": {"id": {"nullCount": 0, "min": 1}},
        "lastUpdated": "2024-05-01T00:00:00Z",
    }
    read = table("raw", "ID", dataQualityMetrics=metrics)
    send(lite, event(1, inputs=[read], outputs=[wrote("added"), wrote("replaced", **changed("OVERWRITE"))]))
    found = {name: quality(lite, name) for name in ("raw", "added", "replaced")}
    assert {name: (one["rows"], one["updated"][:10]) for name, one in found.items()} == {
        "raw": (100, "2024-05-01"),
        "added": (None, "2025-01-01"),
        "replaced": (7, "2025-01-01"),
    }
    profile = next(one for one in lite.changes() if (one["urn"], one["aspect"]) == (urn("raw"), "datasetProfile"))
    assert profile["value"]["fieldProfiles"] == [{"fieldPath": "ID", "nullCount": 0, "min": "1"}]


def test_results_that_are_malformed_or_not_the_sender_s_to_give_are_left_out_with_a_warning(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(described(urn("raw")))
        bob = admin.user("bob", ("write", METALAKE), ("write", urn("raw"), "deny"))
        failed, odd = (
            with_results("raw", {"assertion": "unique", "success": False}),
            with_results("odd", {"success": 1}),
        )
        mine = with_results("mine", {"assertion": "unique", "success": False})
        assert len(send(bob, event(1, inputs=[failed, odd, mine]))) == 2
        assert [checks(admin, name) for name in ("raw", "odd", "mine")] == [{}, {}, {"unique": "failing"}]


def test_the_specification_s_own_example_gives_checks_and_rows(lite, public_data):
    sent = (
        json.loads(path.read_text()) for path in sorted((public_data / "openlineage" / "validation").rglob("*.json"))
    )
    (example,) = [one for one in sent if "no_null_values" in json.dumps(one)]
    assert lite.post(PATH, example).status_code == 201
    (tested,) = lite.found("health:passing", kind="dataset", filter="name=" + example["inputs"][0]["name"])
    found = ok(lite.get("/v1/quality", urn=tested))
    names = [one["name"] for one in found["checks"] if one["kind"] == "assertion"]
    assert (found["rows"], names) == (1000, ["row count equal to", "id: no null values"])
