"""The real `dbt-ol`, running a real project on PostgreSQL."""

import pytest

from tests.support.api import ok
from tests.support.build import column
from tests.support.databases import crawl, postgres_rows, register
from tests.support.dbt import DbtProject
from tests.support.openlineage import origins, tag_names

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
TABLES = "CREATE TABLE customers (id int, email text, active bool); CREATE TABLE orders (customer int, total numeric)"
EPHEMERAL = "{{ config(materialized='ephemeral') }}"
FILES = {
    "models/sources.yml": {
        "sources": [{"name": "raw", "schema": "public", "tables": [{"name": "customers"}, {"name": "orders"}]}]
    },
    "models/tests.yml": {"models": [{"name": "cleaned", "columns": [{"name": "mail", "data_tests": ["not_null"]}]}]},
    "models/stg_customers.sql": """
        with source as (select * from {{ source('raw', 'customers') }}),
        renamed as (select id as customer_id, email, active from source)
        select * from renamed""",
    "models/active.sql": EPHEMERAL + "select * from {{ ref('stg_customers') }} where active",
    "models/cleaned.sql": EPHEMERAL + "select customer_id, lower(email) as mail from {{ ref('active') }}",
    "models/spending.sql": """
        with orders as (select * from {{ source('raw', 'orders') }}),
        totals as (select customer, sum(total) as spent from orders group by 1)
        select c.mail, t.spent from {{ ref('cleaned') }} c join totals t on t.customer = c.customer_id""",
    "models/mailing.sql": "select * from {{ ref('spending') }}",
}


def build(server, tmp_path, url, *flags):
    """Gives the catalog's tables by name, having checked that they are the real ones and that no path is broken."""
    project = DbtProject(tmp_path / "project", url, FILES)
    project.run(*flags, "build", program="dbt-ol", env={"OPENLINEAGE_URL": server.url, "NO_PROXY": "127.0.0.1"})
    hits = server.search(kind="dataset")["hits"]
    assert sorted(hit["name"] for hit in hits) == ["customers", "mailing", "orders", "spending", "stg_customers"]
    tables = {hit["name"]: hit["urn"] for hit in hits}
    assert origins(server, tables["spending"]) == {tables["stg_customers"], tables["orders"]}
    assert tables["customers"] in server.depths(tables["mailing"], depth=10)
    return tables


@pytest.mark.parametrize("is_crawled", [False, True])
def test_a_tag_passes_through_ctes_and_ephemeral_models(server, tmp_path, new_postgres, is_crawled):
    postgres_rows(url := new_postgres(), TABLES)
    if is_crawled:
        crawl(server, register(server, url))
    tables = build(server, tmp_path, url)
    if not is_crawled:
        crawl(server, register(server, url))
    ok(server.post("/v1/tags", {"urn": column(tables["customers"], "email"), "add": ["pii"], "propagate": True}))
    assert [tag_names(server, column(tables["mailing"], name)) for name in ("mail", "spent")] == [["pii"], []]
    impact = ok(server.get("/v1/impact", urn=column(tables["customers"], "active")))["dependents"]
    assert {(one["name"], one["indirect"]) for one in impact} >= {("spending", True), ("mailing", False)}


def test_with_structured_logs_tables_are_joined_through_ephemeral_models(server, tmp_path, new_postgres):
    postgres_rows(url := new_postgres(), TABLES)
    build(server, tmp_path, url, "--consume-structured-logs")
