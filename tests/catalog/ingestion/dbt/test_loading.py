"""What a project states, what it withdraws, and how it stands beside people and other sources."""

import json
import os
import random

import pytest

from lakemark.model import limits
from tests.support import openlineage
from tests.support.api import ok
from tests.support.dbt_files import (
    catalog,
    check,
    columns,
    edges,
    exposure,
    fields,
    has_pii,
    load,
    manifest,
    model,
    propagate_pii,
    run_results,
    send,
    source,
    urn,
)

PEOPLE = source("people", columns=columns(email=["pii"]), description="Customers")
STAGED = model("staged", "select id, email from {people}", "view", tags=["daily"], meta={"owner": "@ana"})
MART = model("mart", "select * from {staged}", description="For reports")
UNIQUE = check("unique", "mart", "id")
BOARD = exposure("board", "mart", url="https://bi.example.com/1", owner={"email": "bo@example.com"})
BOARD_URN = "urn:li:dashboard:(dbt,exposure.shop.board)"
SHOP = PEOPLE, STAGED, MART, UNIQUE, BOARD


def judged(job):
    changes = job["verdict"]["changes"]
    return {
        f"{c['change']} {c['name'].partition('public.')[2]}": [one["name"] for one in c["dependents"]] for c in changes
    }


def test_a_tag_in_the_yaml_reaches_the_mart_and_the_dashboard_depends_on_it(site):
    propagate_pii(site)
    load(site, manifest(*SHOP))
    assert [has_pii(site, urn(name)) for name in ("people.email", "mart.email", "mart.id")] == [True, True, False]
    board = next(
        one for one in ok(site.get("/v1/impact", urn=urn("people.email")))["dependents"] if one["urn"] == BOARD_URN
    )
    assert board["owners"] == ["urn:li:corpuser:bo@example.com"]
    assert (
        site.aspect(urn("staged"), "viewProperties")["formattedViewLogic"] == "select id, email from db.public.people"
    )
    assert [job["kind"] for job in ok(site.get("/v1/jobs", system="postgres"))["jobs"]] == ["dbt"]


def test_what_a_later_load_leaves_out_is_withdrawn_and_can_come_back(site):
    propagate_pii(site)
    load(site, manifest(*SHOP))
    smaller = manifest(source("people"), model("staged", "select id, 'x' as email from {people}"))
    job = load(site, smaller)
    assert (job["counts"]["deleted"], site.found(kind="assertion"), site.found(kind="dashboard")) == (2, [], [])
    assert sorted(site.names(kind="dataset")) == ["people", "staged"]
    assert (edges(site, urn("staged")), site.found(tag="daily")) == ({"id": {"people.id"}}, [])
    assert (site.aspect(urn("staged"), "ownership"), has_pii(site, urn("staged.email"))) == (None, False)
    assert any("pii" in warning for warning in job["warnings"])
    head = site.head()
    assert (load(site, smaller)["counts"]["deleted"], site.head()) == (0, head)
    assert load(site, manifest(*SHOP))["counts"]["added"] == 2
    assert (has_pii(site, urn("mart.email")), len(site.found(kind="assertion"))) == (True, 1)


def test_a_schema_goes_with_its_last_table(lite):
    load(lite, manifest(*SHOP, model("extra", "select 1 as one", schema="lab")))
    load(lite, manifest(*SHOP))
    assert sorted(lite.names(kind="container")) == ["db", "public"]


def test_a_table_that_another_source_describes_outlives_its_model(lite):
    load(lite, manifest(*SHOP))
    load(lite, manifest(source("mart", tags=["input"]), project="finance"))
    load(lite, manifest(PEOPLE, STAGED))
    mart = lite.entity(urn("mart"))
    assert (mart["removed"], mart["path"][-2:], lite.depths(urn("mart"), depth=1)) == (
        False,
        ["public", "mart"],
        {},
    )
    assert "description" not in mart["aspects"]["datasetProperties"]


def test_people_s_edits_hold(site):
    load(site, manifest(*SHOP))
    ok(site.post("/v1/tags", {"urn": urn("staged"), "add": ["gold"], "remove": ["daily"]}))
    ok(site.post("/v1/tags", {"urn": urn("people.email"), "remove": ["pii"]}))
    site.patch(urn("mart"), "datasetProperties", {"op": "add", "path": "/description", "value": "Mine"})
    head = site.head()
    assert (load(site, manifest(*SHOP))["counts"]["changed"], site.head()) == (0, head)
    load(site, manifest(PEOPLE, STAGED | {"tags": ["daily", "new"]}, MART | {"description": "Other"}))
    assert {one["tag"][11:] for one in site.aspect(urn("staged"), "globalTags")["tags"]} == {"gold", "new"}
    assert (site.aspect(urn("mart"), "datasetProperties")["description"], has_pii(site, urn("people.email"))) == (
        "Mine",
        False,
    )


def test_a_manifest_that_was_not_compiled_takes_nothing_away(lite):
    propagate_pii(lite)
    typed = {"id": "integer", "email": "text"}
    load(lite, manifest(*SHOP), catalog=catalog(source_people=typed, model_staged=typed, model_mart=typed))
    head = lite.head()
    load(lite, manifest(*SHOP))
    job = load(lite, manifest(*SHOP, compiled=False))
    assert (lite.head(), has_pii(lite, urn("mart.email"))) == (head, True)
    assert "lacks their compiled SQL" in job["warnings"][0]


def test_an_old_catalog_gives_types_and_the_sql_gives_columns(lite):
    old = catalog("2024-01-01T00:00:00Z", model_staged={"id": "integer", "gone": "text"})
    load(lite, manifest(*SHOP), catalog=old)
    assert {name: one["nativeDataType"] for name, one in fields(lite, urn("staged")).items()} == {
        "id": "integer",
        "email": "",
    }


def test_columns_pass_through_a_star_of_a_table_that_nobody_has_listed(lite):
    propagate_pii(lite)
    models = model("staged", "select * from {people}"), model("mart", "select city, email as who from {staged}")
    job = load(lite, manifest(PEOPLE, *models))
    assert edges(lite, urn("staged")) == {"email": {"people.email"}, "city": {"people.city"}}
    assert has_pii(lite, urn("mart.who"))
    assert [(one["table"], one["column"]) for one in job["dbt"]["untraced"]] == [("db.public.staged", "*")]


def test_what_cannot_be_traced_is_reported_by_column_and_carries_the_tag(lite):
    propagate_pii(lite)
    python = model("scored", "def model(dbt, session): {staged}", language="python", columns=columns(email=[]))
    broken = model("odd", "select email frum ((( {staged}", columns=columns(contact=[]))
    job = load(lite, manifest(PEOPLE, STAGED, python, broken))
    untraced = {(one["table"][10:], one["column"]): one["reason"] for one in job["dbt"]["untraced"]}
    assert (untraced["scored", "email"], untraced["odd", "contact"][:24]) == (
        "it is a python model",
        "the SQL cannot be parsed",
    )
    assert (has_pii(lite, urn("scored.email")), has_pii(lite, urn("odd.contact"))) == (True, True)


def test_a_table_that_sql_names_directly_and_an_incremental_model_s_own(lite):
    load(lite, manifest(model("rates", "select 1 as day, 2 as rate"), project="finance"))
    sql = "select * from public.rates where day > (select max(day) from db.public.daily)"
    job = load(lite, manifest(model("daily", sql, "incremental")))
    assert (edges(lite, urn("daily")), job["dbt"]["untraced"]) == ({"day": {"rates.day"}, "rate": {"rates.rate"}}, [])


def test_nested_columns_have_the_lineage_of_their_struct(lite):
    propagate_pii(lite)
    typed = {"who": "STRUCT<email STRING, city STRING>", "who.email": "STRING", "who.city": "STRING"}
    people = source("people", columns=columns(**{"who.email": ["pii"]}))
    project = manifest(people, model("mart", "select * from {people}"), adapter="bigquery")
    assert load(lite, project, catalog=catalog(source_people=typed, model_mart=typed))["dbt"]["untraced"] == []
    assert [has_pii(lite, urn(f"mart.who.{name}", "bigquery")) for name in ("email", "city")] == [True, False]


@pytest.mark.parametrize(
    ("adapter", "platform", "schema", "column"),
    [
        ("snowflake", "snowflake", "db.sales", "id"),
        ("bigquery", "bigquery", "DB.Sales", "ID"),
        ("athena", "athena", "sales", "id"),
        ("sqlserver", "mssql", "DB.Sales", "ID"),
        ("spark", "hive", "sales", "id"),
        ("newdb", "newdb", "DB.Sales", "ID"),
    ],
)
def test_urns_are_spelt_as_by_the_platform_s_connector(lite, adapter, platform, schema, column):
    project = manifest(
        source("people"), model("mart", "select id from {people}"), adapter=adapter, database="DB", schema="Sales"
    )
    load(lite, project, catalog=catalog(source_people={"ID": "NUMBER"}, model_mart={"ID": "NUMBER"}))
    assert edges(lite, urn("mart", platform, schema)) == {column: {f"people.{column}"}}
    assert len(lite.found(kind="dataset")) == 2


@pytest.mark.parametrize("events_first", [True, False])
@pytest.mark.parametrize(
    ("adapter", "namespace"), [("postgres", "postgres://pg:5432"), ("snowflake", "snowflake://a-b")]
)
def test_it_meets_events_in_either_order(lite, events_first, adapter, namespace):
    written = openlineage.table("db.public.mart", "id", namespace=namespace)
    steps = [
        lambda: openlineage.send(lite, openlineage.event(1, outputs=[written])),
        lambda: load(lite, manifest(*SHOP, adapter=adapter)),
    ]
    for step in steps if events_first else reversed(steps):
        step()
    assert sorted(lite.names(kind="dataset")) == ["mart", "people", "staged"]
    assert list(fields(lite, urn("mart", adapter))) == ["id", "email"]


def test_only_a_test_that_ran_has_a_result(lite):
    compiled = run_results("compile", unique_mart_id="success")
    assert load(lite, manifest(*SHOP), run_results=compiled)["dbt"]["results"] == {}
    failed = run_results("test", 3, unique_mart_id="fail")
    assert load(lite, manifest(*SHOP), run_results=failed)["dbt"]["results"] == {"FAILURE": 1}
    stray = load(lite, manifest(*SHOP), run_results=run_results("test", 1, gone="fail"))
    assert stray["warnings"] == ["the result of test.shop.gone was left out, as the manifest lacks that test"]
    assert "id is unique" in lite.get("/ui/entity", urn=urn("mart")).text


def test_a_dry_run_names_what_would_go_and_stores_nothing(lite):
    assert load(lite, manifest(*SHOP), dry_run=True)["counts"]["added"] == 4
    assert lite.found(kind="dataset") == []
    typed = catalog(model_staged={"id": "integer", "email": "text"})
    load(lite, manifest(*SHOP), catalog=typed)
    head = lite.head()
    narrower = manifest(PEOPLE, model("staged", "select id from {people}"), MART, BOARD)
    assert judged(load(lite, narrower, catalog=typed, dry_run=True)) == {
        "dropped staged.email": ["email", "board"],
        "dropped mart.email": ["board"],
    }
    assert judged(load(lite, manifest(PEOPLE, STAGED), dry_run=True)) == {"dropped mart": ["board"]}
    assert lite.head() == head


def test_a_dry_run_judges_a_contract_s_types_and_not_what_an_incremental_table_has_kept(lite):
    kept = model("kept", "select id from {staged}", "incremental")
    typed = catalog(model_staged={"id": "bigint", "email": "text"}, model_kept={"id": "bigint", "old": "text"})
    load(lite, manifest(PEOPLE, STAGED, kept), catalog=typed)
    declared = STAGED | {"columns": columns(id={"data_type": "integer"})}
    assert judged(load(lite, manifest(PEOPLE, declared, kept), dry_run=True)) == {}
    enforced = declared | {"config": {"contract": {"enforced": True}}}
    assert list(judged(load(lite, manifest(PEOPLE, enforced, kept), dry_run=True))) == ["narrowed staged.id"]


def test_another_target_does_not_replace_the_first_unless_forced(lite):
    load(lite, manifest(*SHOP))
    head, theirs = lite.head(), manifest(*SHOP, schema="dev_ana")
    assert "--project" in load(lite, theirs, "failed")["errors"][0]["message"]
    assert lite.head() == head
    load(lite, theirs, project="shop-ana")
    assert [len(lite.found(kind=kind)) for kind in ("dataset", "assertion", "dashboard")] == [6, 2, 2]
    assert load(lite, manifest(*SHOP, schema="new"), force=True)["counts"]["deleted"] == 3


def _with_metadata(**changed):
    return (whole := manifest(*SHOP)) | {"metadata": whole["metadata"] | changed}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"manifest": b""}, "manifest.json is not valid JSON"),
        ({"manifest": b'{"metadata": {"dbt'}, "manifest.json is not valid JSON"),
        ({"manifest": b"[]"}, "manifest.json: Expected `object`"),
        ({"manifest": catalog()}, "manifest.json is not dbt's file of that name"),
        ({"manifest": _with_metadata(dbt_schema_version="/dbt/manifest/v4.json")}, "reads v5"),
        ({"manifest": _with_metadata(adapter_type="a,b")}, "adapter_type"),
        ({"manifest": manifest()}, "has no models"),
        ({"manifest": manifest(model("a", "select * from {a}"))}, "depends on itself"),
        ({"manifest": manifest(source("a", tags=["x\0"]))}, "the tag"),
        ({"manifest": manifest(source("a", columns=[1]))}, "Expected `object | null`"),
        ({"catalog": catalog()}, "manifest.json is missing"),
        ({"manifest": manifest(*SHOP), "catalog": b"{"}, "catalog.json is not valid JSON"),
        ({"manifest": manifest(*SHOP), "other": b"{}"}, "is none of"),
        ({"manifest": manifest(*SHOP), "dry_run": "perhaps"}, "dry_run"),
        ({"manifest": manifest(*SHOP), "dryrun": "true"}, "dryrun"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(lite, given, words):
    head, reply = lite.head(), send(lite, **given)
    assert (reply.status_code, words in reply.json()["detail"], lite.head()) == (400, True, head), reply.text


@pytest.mark.parametrize("limit", ["DBT_FILE_BYTES", "DBT_RESOURCES"])
def test_past_a_limit_it_is_refused(lite, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    reply = send(lite, manifest(*SHOP))
    assert (reply.status_code, "the limit is 4" in reply.text) == (413, True)


def test_a_value_that_cannot_be_stored_stops_the_load_before_anything_is(lite):
    head, wide = lite.head(), model("wide", "select " + ", ".join(f"1 as c{number}" for number in range(1500)))
    job = load(lite, manifest(wide, model("z" * 5000, "select * from {wide}")), "failed")
    assert ("4,096" in job["errors"][0]["message"], lite.head()) == (True, head), job["errors"]


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(item)


def test_no_damage_to_the_files_is_a_server_error(lite, caplog):
    junk, rng = [None, "", " ", "\0", "a,(b)", "urn:li:tag:", "a.b", -1, 2**70, [], {}, "é" * 300], random.Random(1)
    typed = {"id": "integer", "email": "text"}
    whole = {"manifest": manifest(*SHOP), "catalog": catalog(source_people=typed, model_mart=typed)}
    whole["run_results"] = run_results("build", 1, unique_mart_id="fail")
    for _ in range(int(os.environ.get("LAKEMARK_TEST_FUZZ_SCALE", "1")) * 60):
        files = json.loads(json.dumps(whole))
        for holder, key in rng.sample([place for file in files.values() for place in _places(file)], 2):
            holder[key] = rng.choice(junk)
        reply = send(lite, **files, force="true", dry_run=rng.choice(["true", "false"]))
        assert reply.status_code in (202, 400), (files, reply.text)
        if reply.is_success:
            job = ok(lite.get(reply.headers["location"], wait=30))
            assert "Lakemark failed" not in str(job["errors"]), (files, caplog.text)
