"""Two real projects, as their authors' dbt wrote them."""

from collections import Counter

import pytest

from tests.support.databases import crawl, register
from tests.support.dbt_files import edges, fields, files_in, load, urn


def jaffle(name):
    return urn(name, "bigquery", "calm-pagoda-323403.jaffle_shop")


def in_pagila(name):
    return urn(name, schema="pagila.public")


def results(site):
    found = {}
    for assertion in site.found(kind="assertion"):
        asked = {"urn": assertion, "entity": "assertion", "aspect": "assertionRunEvent"}
        found[assertion] = site.action("aspects", "getTimeseriesAspectValues", **asked)["values"]
    return found


def test_jaffle_shop(site, public_data):
    files = files_in(public_data / "dbt" / "jaffle_shop")
    job = load(site, **files)
    report = job["dbt"]
    assert (report["project"], report["models"], report["seeds"], report["tests"]) == ("jaffle_shop", 5, 3, 24)
    assert report["results"] == {"SUCCESS": 21, "FAILURE": 1, "ERROR": 2}
    assert (report["untraced"], job["counts"]["added"]) == ([], 8)
    # The test that fails was given a lower bound after the manifest was written.
    assert ["ran with other arguments" in warning for warning in job["warnings"]] == [True]
    assert site.entity(jaffle("orders"))["path"][1:] == ["bigquery", "calm-pagoda-323403", "jaffle_shop", "orders"]
    assert len(site.found(kind="dataset")) == 8
    assert edges(site, jaffle("customers"))["customer_lifetime_value"] == {"stg_payments.amount"}
    assert edges(site, jaffle("stg_orders"))["customer_id"] == {"raw_orders.user_id"}
    assert fields(site, jaffle("orders"))["amount"]["description"] == "Total amount (AUD) of the order"
    assert Counter(map(len, results(site).values())) == {1: 24}
    page = site.get("/ui/entity", urn=jaffle("orders")).text
    assert "customer_id refers to customers.customer_id" in page
    assert "assert total payment amount is positive" in page

    head = site.head()
    assert (load(site, **files)["counts"]["unchanged"], site.head()) == (8, head)
    assert load(site, files["manifest"], dry_run=True)["verdict"]["changes"] == []


def test_pagila(site, public_data):
    files = files_in(public_data / "dbt" / "pagila")
    job = load(site, **files)
    report, billing = job["dbt"], in_pagila("an-aliased-view-for-monthly-billing")
    assert (report["sources"], report["models"], report["snapshots"], report["tests"]) == (12, 3, 1, 7)
    assert (report["untraced"], job["warnings"], len(site.found(kind="dataset"))) == ([], [], 16)
    assert site.found("customer_details", filter="name=customer_details") == []
    assert edges(site, billing)["email"] == {"customer.email"}
    assert edges(site, billing)["billing_month"] == {"payments_by_customer_by_month.BillingMonth"}
    assert in_pagila("city") in site.depths(billing, depth=1)
    assert site.aspect(in_pagila("actor"), "ownership")["owners"][0]["owner"] == "urn:li:corpuser:alice"
    assert "loaded in the last" in site.get("/ui/entity", urn=in_pagila("actor")).text
    assert site.found(tag="tag_from_dbt") == [in_pagila("payments_by_customer_by_month.customer_id")]
    head = site.head()
    load(site, **files)
    assert site.head() == head


def test_the_manifest_alone_gives_the_same_lineage(lite, public_data):
    files = files_in(public_data / "dbt" / "jaffle_shop")
    load(lite, files["manifest"])
    tables = lite.found(kind="dataset")
    alone = {table: edges(lite, table) for table in tables}
    load(lite, **files)
    assert alone == {table: edges(lite, table) for table in tables}
    assert sum(map(len, alone.values())) == 27


@pytest.mark.parametrize("order", ["crawl load dbt", "load dbt crawl", "dbt load crawl"])
def test_it_meets_the_crawl_and_datahub_s_dbt_connector(server, pagila, public_data, tmp_path, order):
    name = pagila.rpartition("/")[2]
    for file in (public_data / "dbt" / "pagila").iterdir():
        text = file.read_text().replace('"database": "pagila"', f'"database": "{name}"')
        (tmp_path / file.name).write_text(text.replace('\\"pagila\\".', f'\\"{name}\\".'))
    paths = {f"{kind}_path": str(tmp_path / f"{kind}.json") for kind in ("manifest", "catalog", "sources")}
    steps = {
        "crawl": lambda: crawl(server, register(server, pagila, name="shop")),
        "load": lambda: load(server, **files_in(tmp_path)),
        "dbt": lambda: server.connector(
            "dbt", **paths, run_results_paths=[str(tmp_path / "run_results.json")], target_platform="postgres"
        ),
    }
    for step in order.split():
        steps[step]()
    report = steps["load"]()["dbt"]
    (actor,) = server.found("actor", filter="name=actor")
    assert server.entity(actor)["path"][1:] == ["shop", "public", "actor"]
    assert server.names(kind="container") == ["public"]
    # The connector also puts one of the tests on the ephemeral model.
    assert len(server.found(kind="assertion")) == report["tests"] + report["freshness_checks"] + 1
    snapshot = server.entity(urn("customer_snapshot", schema=f"{name}.public"))
    assert snapshot["path"][1:] == ["shop", "public", "customer_snapshot"], snapshot
    assert "No faults" in server.lakemark("verify", "--data", server.data).stdout


def test_a_project_loads_onto_a_platform_that_has_only_been_named(lite, public_data):
    lite.write(("urn:li:corpuser:ana", "corpUserEditableInfo", {"platforms": ["urn:li:dataPlatform:bigquery"]}))
    assert load(lite, **files_in(public_data / "dbt" / "jaffle_shop"))["counts"]["added"] == 8
