import json
import subprocess

import pytest

from tests.support.api import ok, proposal
from tests.support.build import column, dataset, described, field, owners, schema, tags, upstreams
from tests.support.secured import secured_site
from tests.support.server import LAKEMARK, free_port

RAW, ORDERS = dataset("lake.raw"), dataset("shop.orders")


def stock(server):
    server.write(
        described(ORDERS, "One row per [bold]order\x1b[2J"),
        (ORDERS, "schemaMetadata", schema("id", field("email", globalTags=tags("pii")))),
        (ORDERS, "upstreamLineage", upstreams(RAW, columns=[(column(RAW, "mail"), column(ORDERS, "email"))])),
        described(RAW),
        described(dataset("archive.raw")),
    )


def test_search_get_and_lineage_for_people_and_scripts(server):
    stock(server)
    assert ORDERS in server.lakemark("search", "orders").stdout
    assert json.loads(server.lakemark("search", "--tag", "pii", "--json").stdout)["hits"][0]["name"] == "email"
    shown = server.lakemark("get", "orders").stdout
    assert "[bold]order" in shown
    assert "\x1b" not in shown
    assert ["email", "text", "pii"] in [line.split() for line in shown.splitlines()]
    assert json.loads(server.lakemark("get", ORDERS, "--json").stdout) == server.entity(ORDERS)
    assert column(RAW, "mail") in server.lakemark("lineage", "orders.email").stdout
    graph = json.loads(server.lakemark("lineage", "lake.raw", "--direction", "downstream", "--json").stdout)
    assert graph["edges"] == [{"upstream": RAW, "downstream": ORDERS}]
    assert json.loads(server.lakemark("reindex", "--json").stdout) == {"documents": 7}


def test_get_shows_the_tags_that_lineage_and_the_tree_bring(server):
    stock(server)
    server.write((RAW, "schemaMetadata", schema("mail")), (ORDERS, "globalTags", tags("gold")))
    ok(server.post("/v1/description", {"urn": column(ORDERS, "email"), "description": "For receipts"}))
    before = server.head()
    ok(server.post("/v1/tags", {"urn": column(RAW, "mail"), "add": ["secret"], "propagate": True}))

    def shown(*arguments):
        return " ".join(server.lakemark("get", *arguments).stdout.split())

    assert shown("orders").endswith("id text email text pii, secret (propagated) For receipts")
    assert shown("orders", "--as-of", str(before)).endswith("id text email text pii For receipts")
    assert "Description: For receipts Tags: pii, secret (propagated), gold (inherited)" in shown("orders.email")
    server.write((ORDERS, "schemaMetadata", schema("email")))
    assert shown(column(ORDERS, "id")).startswith("id (removed)")


def test_the_tags_of_a_table_s_columns_leave_out_hidden_columns(tmp_path):
    with secured_site(tmp_path) as admin:
        fields = "id", field("email", globalTags=tags("pii")), field("total", globalTags=tags("money"))
        admin.write((ORDERS, "schemaMetadata", schema(*fields)), described(RAW))
        ana = admin.user("ana", ("read", ORDERS), ("read", "pii", "deny"))
        listed = [list(ok(one.get("/v1/tags/columns", urn=ORDERS))["columns"]) for one in (admin, ana)]
        assert list(map(sorted, listed)) == [["email", "total"], ["total"]]
        assert ana.get("/v1/tags/columns", urn=RAW).status_code == 404


def test_exit_codes_tell_failures_apart(server):
    stock(server)
    server.lakemark("search", "zebra", code=1)
    server.lakemark("get", dataset("absent"), code=1)
    server.lakemark("get", code=2)
    assert RAW in server.lakemark("get", "raw", code=3).stderr
    assert "planet" in server.lakemark("search", "--kind", "planet", code=3).stderr
    message = server.lakemark("search", "--url", f"http://ana:hunter2@127.0.0.1:{free_port()}", code=4).stderr
    assert ("lakemark serve" in message, "hunter2" in message) == (True, False)


def test_changes_shows_the_newest_and_follows(server):
    stock(server)
    head = server.head()
    lines = server.lakemark("changes", "--limit", "2").stdout.splitlines()
    assert [int(line.split()[0]) for line in lines] == [head - 1, head]
    command = [*LAKEMARK, "changes", "--follow", "--json", "--after", str(head)]
    with subprocess.Popen(command, env=server.environment, stdout=subprocess.PIPE) as follower:
        try:
            for text in ("one", "two"):
                server.write(described(RAW, text))
                assert json.loads(follower.stdout.readline())["value"] == {"description": text}
        finally:
            follower.terminate()


def test_tag_attaches_detaches_and_explains(server):
    stock(server)
    server.lakemark("tag", "hive", "eu")
    lines = server.lakemark("tag", "orders.email", "contact", "--remove", "pii").stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["contact", "direct"],
        ["eu", "inherited", "hive"],
    ]
    assert "still applies" in server.lakemark("tag", "orders", "--remove", "eu").stderr


@pytest.mark.slow
def test_tags_flow_and_the_past_and_the_impact_can_be_read(server, tmp_path):
    stock(server)
    server.write((RAW, "schemaMetadata", schema("mail")), (ORDERS, "ownership", owners("sales")))
    start = str(server.head())
    server.lakemark("tag", "lake.raw.mail", "secret", "--propagate")
    assert ["secret", "propagated", "lake.raw.mail"] in map(
        str.split, server.lakemark("tag", "orders.email").stdout.splitlines()
    )
    assert "secret" not in server.lakemark("tag", "orders.email", "--as-of", start).stdout
    server.lakemark("block", "lake.raw.mail", "orders.email", "--reason", "hashed on the way")
    assert "secret" not in server.lakemark("tag", "orders.email").stdout
    assert "+ tag secret on column mail added" in server.lakemark("history", "lake.raw").stdout
    assert "+ tag secret on column mail added" in server.lakemark("diff", start, "--under", "lake.raw").stdout
    assert server.lakemark("impact", "lake.raw.mail").stdout.splitlines()[1].split()[-2:] == ["column", "sales"]

    head, change = server.head(), tmp_path / "change.json"
    change.write_text(json.dumps([proposal(RAW, "schemaMetadata", schema("address"))]))
    report = server.lakemark("load", "--dry-run", str(change), code=7).stdout
    assert "raw.mail; it has 1 dependent" in report
    change.write_text(json.dumps([proposal(RAW, "schemaMetadata", schema("mail", "address"))]))
    assert "1 aspect would change" in server.lakemark("load", "--dry-run", str(change)).stdout
    assert server.head() == head
    server.write((RAW, "schemaMetadata", schema("address")))
    assert "- column mail dropped" in server.lakemark("history", "lake.raw.mail").stdout
