"""The first release stored each table twice if a crawl and DataHub's connector both read it."""

import json
from urllib.parse import urlsplit

import pytest

from tests.releases.releases import TODAY, Installation
from tests.support.api import ok
from tests.support.build import column, dataset, owners, schema, upstreams
from tests.support.databases import table_urn

MART = dataset("mart")


def run_both(server, url):
    parts = urlsplit(url)
    server.lakemark("crawl", url, "--name", "db")
    server.connector(
        "postgres", host_port=f"{parts.hostname}:{parts.port}", database=parts.path[1:], username=parts.username
    )


def listed(server):
    found = json.loads(server.lakemark("duplicates", "--json").stdout)["duplicates"]
    return [(one["keep"]["urn"], one["other"]["urn"]) for one in found]


def tags_of(server, urn):
    return {one["name"] for one in ok(server.get("/v1/tags", urn=urn))["tags"]}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["as suggested", "keeping the connector's", "table by table"])
def test_its_doubles_keep_every_value_and_a_merge_heals_them(release, tmp_path, pagila, way):
    name = f"{pagila.rpartition('/')[2]}.public.customer"
    crawled, ingested = table_urn(f"db.{name}"), table_urn(name)
    with Installation(release, tmp_path) as old:
        run_both(old, pagila)
        edge = column(ingested, "email"), column(MART, "who")
        old.write(
            (MART, "schemaMetadata", schema("who")),
            (MART, "upstreamLineage", upstreams(ingested, columns=[edge])),
            (ingested, "editableDatasetProperties", {"description": "Who rents"}),
            (ingested, "ownership", owners("ana")),
        )
        ok(old.post("/v1/tags", {"urn": column(crawled, "email"), "add": ["pii"], "propagate": True}))
        ok(old.post("/v1/tags", {"urn": ingested, "add": ["gold"]}))
        stored = {urn: old.entity(urn) for urn in old.found(kind="dataset")}
    assert len(stored) == 61

    with Installation(TODAY, tmp_path) as server:
        assert {urn: server.entity(urn) for urn in stored} == stored
        schemas, *tables = listed(server)
        assert len(tables) == 30 and (crawled, ingested) in tables
        if way == "table by table":
            for number, (keep, other) in enumerate(tables):
                keep, other = (keep, other) if number % 2 else (other, keep)
                ok(server.post("/v1/merge", {"keep": keep, "other": other}))
        else:
            said = server.lakemark("merge", *(schemas if way == "as suggested" else schemas[::-1])).stdout
            assert "30 tables" in said and "Nothing is overruled" in said

        for is_healed in (False, True):
            table = server.entity(crawled)
            assert table == server.entity(ingested) and table["path"] == ["default", "db", "public", "customer"]
            assert table["aspects"]["editableDatasetProperties"] == {"description": "Who rents"}
            assert table["aspects"]["ownership"] == owners("ana")
            assert (tags_of(server, column(crawled, "email")), tags_of(server, edge[1])) == ({"gold", "pii"}, {"pii"})
            # The next crawl finds that seven of them are partitions.
            assert (len(server.found(kind="dataset")), listed(server)) == (24 if is_healed else 31, [])
            if not is_healed:
                run_both(server, pagila)
        job = json.loads(server.lakemark("crawl", "db", "--json").stdout)
        assert job["counts"] == {"added": 0, "changed": 0, "unchanged": 30, "deleted": 0}
    assert "No faults" in server.lakemark("verify", *server.storage).stdout
