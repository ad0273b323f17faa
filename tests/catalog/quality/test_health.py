import pytest

from lakemark.model.records import iso_time, now_millis
from lakemark.server.verification import verify
from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, described, field, job, owners, removed, schema, tags, upstreams
from tests.support.graphql import ask
from tests.support.quality import assertion, checked, incident, job_run, moves, result, tested, written
from tests.support.secured import METALAKE, secured_site
from tests.support.server import wait_until

RAW, CLEAN, MART = map(dataset, ("raw", "clean", "mart"))
BOARD, LOAD = "urn:li:dashboard:(looker,sales)", job("load")
HOUR = 3_600_000


def quality(api, urn):
    return ok(api.get("/v1/quality", urn=urn))


def statuses(api, urn):
    return {check["name"]: check["status"] for check in quality(api, urn)["checks"]}


def chain(api):
    info = {"title": "Sales", "description": "", "datasets": [MART]}
    api.write(
        *(described(urn) for urn in (RAW, CLEAN, MART)),
        (CLEAN, "upstreamLineage", upstreams(RAW)),
        (MART, "upstreamLineage", upstreams(CLEAN)),
        (BOARD, "dashboardInfo", {**info, "lastModified": {"created": STAMP, "lastModified": STAMP}}),
    )


def test_a_failure_shows_on_its_table_and_downstream_with_its_path(site):
    chain(site)
    site.write(*checked("id is unique", RAW, "FAILURE", 5000), *checked("has rows", MART, "SUCCESS"))
    assert quality(site, RAW)["checks"] == [
        {
            "urn": "urn:li:assertion:id is unique",
            "name": "id is unique",
            "status": "failing",
            "time": iso_time(5000),
            "kind": "assertion",
        }
    ]
    found = [quality(site, urn) for urn in (RAW, MART, BOARD)]
    assert [(one["status"], one["upstream_failing"]) for one in found] == [
        ("failing", []),
        ("passing", [RAW]),
        ("unknown", [RAW]),
    ]
    assert [step["name"] for step in found[2]["upstream_paths"][0]] == ["raw", "clean", "mart", "Sales"]
    assert ask(site, f'{{ entity(urn: "{BOARD}") {{ health {{ type status message causes }} }} }}')["health"] == [
        {
            "type": "UPSTREAM",
            "status": "WARN",
            "message": "Failing upstream: raw > clean > mart > Sales (id is unique)",
            "causes": [RAW],
        }
    ]
    assert site.found("health:failing") == site.found(filter="health=failing") == [RAW]
    assert set(site.found("health:upstream_failing")) == {CLEAN, MART, BOARD}
    assert site.found("mart health:passing") == [MART]
    assert set(site.found("health:unknown")) == {CLEAN, BOARD}
    assert site.get("/v1/search", filter="health=poor").status_code == 400
    site.write(result("id is unique", RAW, "SUCCESS", 4000))
    assert quality(site, RAW)["status"] == "failing"
    site.write(result("id is unique", RAW, "SUCCESS", 6000))
    assert (quality(site, BOARD)["upstream_failing"], site.found("health:failing")) == ([], [])


def test_a_job_s_last_ended_run_is_a_check_of_what_it_writes(lite):
    lite.write(moves(LOAD, [RAW], [CLEAN]), (MART, "upstreamLineage", upstreams(CLEAN)))
    lite.write(
        *job_run("1", LOAD, "SUCCESS", 1000), *job_run("2", LOAD, "FAILURE", 2000), *job_run("3", LOAD, None, 3000)
    )
    found = quality(lite, CLEAN)
    assert statuses(lite, CLEAN) == {"last run of load": "failing"}
    assert (found["updated"], found["upstream_failing"]) == (iso_time(1000), [])
    assert (quality(lite, RAW)["status"], quality(lite, MART)["upstream_failing"]) == ("unknown", [CLEAN, LOAD])
    lite.write(removed("urn:li:dataProcessInstance:2"))
    assert quality(lite, CLEAN)["status"] == "passing"


def test_a_twin_s_checks_are_its_table_s_and_a_merge_keeps_them(lite):
    twin = dataset("raw", "dbt")
    lite.write(described(RAW), described(CLEAN), (twin, "twinOf", {"entity": RAW, "role": "dbt"}))
    lite.write(*checked("fresh", twin, "ERROR"), incident("late", CLEAN), tested(CLEAN, passing=["owned"]))
    assert statuses(lite, RAW) == statuses(lite, twin) == {"fresh": "failing"}
    for urn in (RAW, twin):
        assert ask(lite, f'{{ entity(urn: "{urn}") {{ health {{ status }} }} }}')["health"] == [{"status": "FAIL"}]
    ok(lite.post("/v1/merge", {"keep": RAW, "other": CLEAN}))
    assert statuses(lite, RAW) == {"fresh": "failing", "late": "failing", "owned": "passing"}
    assert (lite.found("health:failing"), verify(lite.settings).findings) == ([RAW], [])


def test_verify_reports_a_result_that_the_values_do_not_give(lite):
    lite.write(*checked("unique", RAW, "FAILURE"))
    lite.services.store.submit(lambda db: db.rows("UPDATE checks SET status = 'passing'")).result()
    assert "its health is not" in verify(lite.settings).findings[0].text


def test_a_limited_caller_learns_nothing_of_what_is_hidden(tmp_path):
    with secured_site(tmp_path) as admin:
        chain(admin)
        admin.write((MART, "schemaMetadata", schema("id", field("ssn", globalTags=tags("secret")))))
        admin.write(*checked("unique", RAW, "FAILURE"), *checked("ssn", MART, "FAILURE", field=column(MART, "ssn")))
        bob = admin.user("bob", ("read", METALAKE), ("read", CLEAN, "deny"), ("read", "secret", "deny"))
        assert quality(admin, BOARD)["upstream_failing"] == [MART, RAW]
        assert set(admin.found("health:failing")) == {RAW, MART}
        assert (quality(bob, BOARD)["upstream_failing"], statuses(bob, MART)) == ([], {})
        assert (bob.found("health:failing"), bob.found("health:upstream_failing")) == ([RAW], [])
        assert bob.get("/v1/quality", urn=CLEAN).status_code == 404


def test_whoever_may_write_a_table_raises_and_resolves_incidents_and_expects_updates(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(described(RAW), (RAW, "schemaMetadata", schema("id")))
        ana, bob = admin.user("ana", ("write", RAW)), admin.user("bob", ("read", RAW))
        assert bob.post("/v1/incidents", {"urn": RAW, "title": "Late"}).status_code == 403
        assert ana.post("/v1/incidents", {"urn": RAW, "title": " "}).status_code == 400
        raised = ok(ana.post("/v1/incidents", {"urn": column(RAW, "id"), "title": "Doubled ids"}))
        assert statuses(bob, RAW) == {"Doubled ids": "failing"}
        assert bob.post("/v1/incidents/resolve", raised).status_code == 403
        ok(ana.post("/v1/incidents/resolve", {**raised, "message": "Reloaded"}))
        assert (quality(bob, RAW)["status"], statuses(bob, RAW)) == ("unknown", {})
        assert admin.aspect(raised["urn"], "incidentInfo")["status"]["message"] == "Reloaded"
        assert bob.post("/v1/freshness", {"urn": RAW, "hours": 24}).status_code == 403
        for hours, names in ((24, ["updated in the last day"]), (None, []), (6, ["updated in the last 6 hours"])):
            ok(ana.post("/v1/freshness", {"urn": RAW, "hours": hours}))
            assert list(statuses(bob, RAW)) == names


def test_nobody_decides_the_health_of_what_they_may_not_write(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(described(RAW), moves(LOAD, [], [RAW]), *checked("unique", RAW, "FAILURE"))
        bob = admin.user("bob", ("write", METALAKE), ("write", RAW, "deny"), ("write", LOAD, "deny"))
        check, passed = assertion("unique", RAW)[0], result("unique", RAW, "SUCCESS", 2)
        tries = [[incident("late", RAW)], [passed], [removed(check)], job_run("1", LOAD, "FAILURE", 1)]
        assert [bob.try_write(*writes).status_code for writes in tries] == [403] * 4
        admin.write((check, "ownership", owners("bob")))
        bob.write(passed)
        assert statuses(admin, RAW) == {"unique": "passing"}


def test_an_overdue_table_fails_until_it_is_written(site):
    judge, now = site.job("freshness"), now_millis()
    site.write(described(RAW), written(RAW, now - 3 * HOUR), written(RAW, now - HOUR, "ALTER"))
    ok(site.post("/v1/freshness", {"urn": RAW, "hours": 2}))
    assert statuses(site, RAW) == {"updated in the last 2 hours": "failing"}
    site.write(written(RAW, now))
    wait_until(lambda: quality(site, RAW)["status"] == "passing")
    head = site.head()
    judge.look()
    assert site.head() == head


def test_freshness_fails_by_time_alone_unless_a_tool_reports_on_it(lite):
    schedule = {"type": "FIXED_INTERVAL", "fixedInterval": {"unit": "SECOND", "multiple": 2}}
    for name, table in (("ours", RAW), ("theirs", CLEAN)):
        definition = {"type": "DATASET_CHANGE", "entity": table, "schedule": schedule}
        info = {"type": "FRESHNESS", "freshnessAssertion": definition}
        reported = [result(name, table, "SUCCESS")] if name == "theirs" else []
        lite.write(written(table, now_millis()), (f"urn:li:assertion:{name}", "assertionInfo", info), *reported)
    wait_until(lambda: quality(lite, RAW)["status"] == "failing")
    assert quality(lite, CLEAN)["status"] == "passing"


def test_rows_come_from_the_newest_profile_of_the_whole_table(lite):
    part = {"type": "PARTITION", "partition": "day=1"}
    lite.write((RAW, "storageFeatures", {"rowCount": 1, "sizeInBytes": 99}))
    for profile in ({"rowCount": 5}, {"rowCount": 7}, {"rowCount": 2, "partitionSpec": part}, {"columnCount": 3}):
        lite.write((RAW, "datasetProfile", {"timestampMillis": lite.head(), **profile}))
    assert [quality(lite, RAW)[name] for name in ("rows", "bytes", "updated")] == [7, 99, None]


@pytest.mark.parametrize(
    ("definition", "name"),
    [
        ({"operator": "NOT_NULL", "aggregation": "IDENTITY", "fields": [column(RAW, "id")]}, "id is not null"),
        (
            {
                "operator": "BETWEEN",
                "aggregation": "ROW_COUNT",
                "parameters": {
                    "minValue": {"value": "1", "type": "NUMBER"},
                    "maxValue": {"value": "9", "type": "NUMBER"},
                },
            },
            "row count is between 1 and 9",
        ),
        (
            {"operator": "_NATIVE_", "nativeType": "expect_iso_dates", "fields": [column(RAW, "day")]},
            "day: expect iso dates",
        ),
    ],
)
def test_an_assertion_with_no_description_is_named_by_its_definition(lite, definition, name):
    info = {"type": "DATASET", "datasetAssertion": {"dataset": RAW, "scope": "DATASET_COLUMN", **definition}}
    lite.write((assertion("0f3a", RAW)[0], "assertionInfo", info))
    assert statuses(lite, RAW) == {name: "unknown"}


def test_a_failure_takes_its_writer_the_same_work_whatever_lies_downstream(lite):
    def work(table, readers):
        lite.write(*((dataset(f"{readers}_{n}"), "upstreamLineage", upstreams(table)) for n in range(readers)))
        lite.write(assertion(str(readers), table))
        steps, store = [], lite.services.store
        store.submit(lambda db: db._db.set_progress_handler(lambda: steps.append(1), 1)).result()
        lite.write(result(str(readers), table, "FAILURE"))
        store.submit(lambda db: db._db.set_progress_handler(None, 1)).result()
        return len(steps)

    assert 0 < work(CLEAN, 2000) <= 1.2 * work(RAW, 10)


@pytest.mark.slow
def test_the_commands_show_and_change_health(server):
    chain(server)
    urn = server.lakemark("incident", "raise", "raw", "Doubled rows").stdout.strip()
    assert f"Doubled rows ({urn})" in " ".join(server.lakemark("get", "raw").stdout.split())
    assert "raw is failing: raw > clean > mart" in server.lakemark("get", "mart").stdout
    server.lakemark("incident", "resolve", urn)
    server.lakemark("expect", "raw", "--hours", "48")
    assert statuses(server, RAW) == {"updated in the last 2 days": "unknown"}
    server.lakemark("deprecate", "raw", "--replacement", "clean", "--note", "Frozen.")
    assert "Frozen. Use clean instead." in server.lakemark("get", "raw").stdout
    assert server.post("/v1/deprecation", {"urn": RAW, "replacement": RAW}).status_code == 400
    server.lakemark("deprecate", "raw", "--undo")
    assert "replacement" not in server.aspect(RAW, "deprecation")
