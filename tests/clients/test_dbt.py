"""A project that real dbt builds on PostgreSQL, loaded with the command."""

import json
from itertools import permutations
from urllib.parse import urlsplit

import pytest

from tests.support import openlineage
from tests.support.databases import crawl, postgres_rows, register
from tests.support.dbt import DbtProject
from tests.support.dbt_files import edges, fields, has_pii, load, manifest, model, propagate_pii, send, source, urn
from tests.support.in_process import open_site

RAW = """
    CREATE SCHEMA raw;
    CREATE TABLE raw.people (id int, email text, phone text, loaded timestamp);
    INSERT INTO raw.people VALUES (1, 'a@example.com', '1', now()), (1, NULL, '2', now());
"""
PEOPLE = {
    "name": "people",
    "config": {"loaded_at_field": "loaded", "freshness": {"error_after": {"count": 2, "period": "day"}}},
    "columns": [{"name": "email", "description": "Where we write", "config": {"tags": ["pii"]}}],
}
MODELS = [
    {"name": "cleaned", "columns": [{"name": "number", "config": {"tags": ["pii"]}}]},
    {
        "name": "mart",
        "description": "One row for each person",
        "config": {"group": "growth"},
        "columns": [{"name": "id", "data_tests": ["not_null", {"unique": {"config": {"severity": "error"}}}]}],
    },
]
YAML = {
    "sources": [{"name": "raw", "tables": [PEOPLE]}],
    "models": MODELS,
    "groups": [{"name": "growth", "owner": {"email": "growth@example.com"}}],
    "exposures": [{"name": "weekly", "type": "dashboard", "depends_on": ["ref('mart')"], "owner": {"name": "Bo"}}],
    "snapshots": [
        {
            "name": "history",
            "relation": "ref('countries')",
            "config": {"unique_key": "id", "strategy": "check", "check_cols": "all"},
        }
    ],
}
MART = """
    {{ config(materialized='table') }}
    select c.*, k.country from {{ ref('cleaned') }} c join {{ ref('countries') }} k using (id)
"""
FILES = {
    "models/schema.yml": YAML,
    "seeds/countries.csv": "id,country\n1,NL\n",
    "models/staged.sql": "select * from {{ source('raw', 'people') }}",
    "models/cleaned.sql": "{{ config(materialized='ephemeral') }}"
    " select id, lower(email) as contact, phone as number from {{ ref('staged') }}",
    "models/mart.sql": MART,
    "models/unused.sql": "select id from {{ ref('mart') }}",
}


def test_a_built_project_meets_its_crawl_and_gates_a_change(server, new_postgres, tmp_path):
    url = new_postgres()
    postgres_rows(url, RAW)
    project, name = DbtProject(tmp_path / "project", url, FILES), url.rpartition("/")[2]

    def built(table):
        return urn(table, schema=f"{name}.analytics")

    propagate_pii(server)
    project.run("compile")
    server.lakemark("load", project.target)
    assert [has_pii(server, built(f"mart.{one}")) for one in ("contact", "number", "id")] == [True, True, False]

    project.run("source", "freshness")
    project.run("build", "--exclude-resource-type", "test")
    project.run("docs", "generate")
    project.run("test", code=1)
    server.lakemark("crawl", url, "--name", "shop")
    told = server.lakemark("load", project.folder).stdout
    assert "3 models, 1 seed, 1 snapshot, 1 source, 1 exposure, 2 tests, 1 freshness check" in told
    assert "2 passed, 1 failed" in told
    tables = ["countries", "history", "mart", "people", "staged", "unused"]
    assert sorted(server.names(kind="dataset")) == tables
    assert sorted(server.names(kind="container")) == ["analytics", "public", "raw"]
    assert server.entity(built("mart"))["path"][1:] == ["shop", "analytics", "mart"]
    assert edges(server, built("mart"))["contact"] == {"staged.email"}
    assert [has_pii(server, built(f"mart.{one}")) for one in ("contact", "number", "id")] == [True, True, False]
    assert fields(server, urn("people", schema=f"{name}.raw"))["email"]["description"] == "Where we write"
    assert server.aspect(built("mart"), "ownership")["owners"][0]["owner"] == "urn:li:corpuser:growth@example.com"
    head = server.head()
    server.lakemark("crawl", "shop")
    server.lakemark("load", project.target / "manifest.json")
    server.lakemark("load", project.target, "--dry-run")
    assert server.head() == head

    project.write({"models/mart.sql": MART.replace("c.*", "c.id, c.number"), "models/unused.sql": None})
    project.run("compile")
    told = server.lakemark("load", project.target, "--dry-run", code=7).stdout
    assert all(words in told for words in ("mart.contact", "weekly", "analytics.unused"))
    comment = server.lakemark("load", project.target, "--dry-run", "--fail-on", "never", "--format", "markdown").stdout
    assert ("mart.contact" in comment, "`Bo`" in comment, "Tried" in comment) == (True, True, False)
    assert json.loads(server.lakemark("load", project.target, "--json").stdout)["counts"]["deleted"] == 1
    assert sorted(server.names(kind="dataset")) == tables
    assert "No faults" in server.lakemark("verify", "--data", server.data).stdout


@pytest.mark.parametrize("order", list(permutations(["crawl", "load", "event"])), ids=" ".join)
def test_a_crawl_a_load_and_events_meet_in_any_order(lite, new_postgres, order):
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE people (email text); CREATE TABLE mart (email text)")
    name, server = url.rpartition("/")[2], urlsplit(url).netloc.partition("@")[2]
    models = model("mart", "select email from {people}", tags=["gold"]), model("later", "select * from {mart}")
    written = openlineage.table(f"{name}.public.mart", "email", namespace=f"postgres://{server}")
    steps = {
        "crawl": lambda: crawl(lite, register(lite, url, name="shop")),
        "load": lambda: load(lite, manifest(source("people"), *models, database=name)),
        "event": lambda: openlineage.send(lite, openlineage.event(1, outputs=[written])),
    }
    for step in order:
        steps[step]()
    assert sorted(lite.names(kind="dataset")) == ["later", "mart", "people"]
    mart = lite.entity(urn("mart", schema=f"{name}.public"))
    assert (mart["path"][1:], lite.found(tag="gold", kind="dataset")) == (["shop", "public", "mart"], [mart["urn"]])
    assert edges(lite, mart["urn"]) == {"email": {"people.email"}}
    assert lite.names(kind="container").count("public") == 1
    head = lite.head()
    for step in order:
        steps[step]()
    # The crawl merges an event's table into its own, whose URN the next load's edges then use.
    respelt = ["upstreamLineage"] if order == ("event", "load", "crawl") else []
    assert [one["aspect"] for one in lite.changes(head)] == respelt


def test_of_two_systems_with_the_database_s_name_one_has_to_be_chosen(lite, new_postgres):
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE mart (id int)")
    project = manifest(model("mart", "select 1 as id", tags=["gold"]), database=url.rpartition("/")[2])
    for name in ("one", "two"):
        crawl(lite, register(lite, url, name=name))
    reply = send(lite, project)
    assert (reply.status_code, "(one, two)" in reply.text) == (409, True)
    load(lite, project, system="two")
    load(lite, project)
    assert [hit["path"][1] for hit in lite.search(tag="gold", kind="dataset")["hits"]] == ["two"]


@pytest.mark.parametrize("load_first", [True, False])
def test_it_meets_datahub_s_postgres_connector(server, new_postgres, load_first):
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE people (email text); CREATE TABLE mart (email text)")
    at, mart = urlsplit(url), model("mart", "select email from {people}", description="From dbt")
    steps = [
        lambda: load(server, manifest(source("people"), mart, database=at.path[1:])),
        lambda: server.connector(
            "postgres", host_port=f"{at.hostname}:{at.port}", username=at.username, database=at.path[1:]
        ),
    ]
    for step in steps if load_first else reversed(steps):
        step()
    assert (sorted(server.names(kind="dataset")), len(server.names(kind="container"))) == (["mart", "people"], 2)
    mart = urn("mart", schema=f"{at.path[1:]}.public")
    assert server.aspect(mart, "datasetProperties")["description"] == "From dbt"
    assert fields(server, mart)["email"]["nativeDataType"] == "TEXT"


@pytest.mark.heavy
@pytest.mark.parametrize("load_first", [True, False])
def test_it_meets_the_crawl_of_a_duckdb_file(tmp_path, load_first):
    import duckdb

    with duckdb.connect(tmp_path / "db.duckdb") as file:
        file.execute("CREATE TABLE people (email text); CREATE TABLE mart (email text)")
    project = manifest(source("people"), model("mart", "select email from {people}"), adapter="duckdb", schema="main")
    with open_site(tmp_path / "data", crawl_folders=(tmp_path,)) as site:
        steps = [lambda: load(site, project), lambda: crawl(site, register(site, f"duckdb:///{tmp_path}/db.duckdb"))]
        for step in steps if load_first else reversed(steps):
            step()
        assert sorted(site.names(kind="dataset")) == ["mart", "people"]
        assert edges(site, urn("mart", "duckdb", "db.main")) == {"email": {"people.email"}}
