"""Pagila through the crawl and DataHub's real `postgres` and `dbt` connectors."""

from urllib.parse import urlsplit

import pytest

from tests.support.api import ok


@pytest.mark.parametrize("order", ["crawl postgres dbt", "dbt postgres crawl"])
def test_each_table_is_one_hit_with_the_docs_of_dbt(server, pagila, public_data, tmp_path, order):
    address, name = urlsplit(pagila), pagila.rpartition("/")[2]
    for file in (public_data / "dbt" / "pagila").iterdir():
        (tmp_path / file.name).write_text(file.read_text().replace('"database": "pagila"', f'"database": "{name}"'))
    files = {f"{kind}_path": str(tmp_path / f"{kind}.json") for kind in ("manifest", "catalog", "sources")}
    steps = {
        "crawl": lambda: server.lakemark("crawl", pagila, "--name", "shop"),
        "postgres": lambda: server.connector(
            "postgres", host_port=f"{address.hostname}:{address.port}", username=address.username, database=name
        ),
        "dbt": lambda: server.connector(
            "dbt", **files, run_results_paths=[str(tmp_path / "run_results.json")], target_platform="postgres"
        ),
    }
    for step in order.split():
        steps[step]()
    (actor,) = server.found("actor", filter="name=actor")
    page = server.get("/ui/entity", urn=actor).text
    assert all(
        words in page for words in ("description for actor table from dbt", "@alice", "actor_id is not null", "Passing")
    )
    assert "description for actor table from dbt" in server.lakemark("get", "actor").stdout
    assert "customer_snapshot" in server.lakemark("impact", "customer.email").stdout
    assert [urn for urn in server.found(kind="dataset") if ":dbt," in urn or "payment_p2022" in urn] == [
        f"urn:li:dataset:(urn:li:dataPlatform:dbt,{name}.public.customer_details,PROD)"
    ]
    assert server.names(kind="container") == ["public"]

    system = ok(server.get("/v1/children", urn="urn:li:metalake:default"))["children"]
    system = next(one["urn"] for one in system if one["name"] == "shop")
    (database,) = server.entity(system)["twins"]
    server.write((database, "globalTags", {"tags": [{"tag": "urn:li:tag:core"}]}))
    assert actor in server.found(tag="core")
    assert "No faults" in server.lakemark("verify", "--data", server.data).stdout
