"""One table has one entity, whichever way an event names it."""

import json
from itertools import permutations

import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, schema
from tests.support.openlineage import event, job_urn, neighbours, repeat, send, source, table, tag_names, urn
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

# With the platform and the name that DataHub's connector uses.
NAMES = [
    ("awsathena://athena.eu-west-1.amazonaws.com", "AwsDataCatalog.Sales.t", "athena", "sales.t"),
    ("arn:aws:glue:eu:1", "table/d/t", "glue", "d.t"),
    ("azurecosmos://acme.documents.azure.com/dbs/d", "colls/t", "azurecosmos", "d.t"),
    ("azurekusto://acme.kusto.windows.net", "d/t", "azurekusto", "d.t"),
    ("sqlserver://db:1433;databaseName=Shop;password=hunter2", "[dbo].[Order.Lines]", "mssql", "Shop.dbo.Order.Lines"),
    ("mssql://db", "Shop.dbo.T", "mssql", "shop.dbo.t"),
    ("bigquery", "`p.d.Events_20240131`", "bigquery", "p.d.Events"),
    ("bigquery", "p.d.t$20240131", "bigquery", "p.d.t"),
    ("cassandra://c:9042", 'Keys."Ta"', "cassandra", "keys.Ta"),
    ("crate://c:4200", "d.s.t", "crate", "d.s.t"),
    ("db2://d:50000", 'sample.hr."Emp"', "db2", "SAMPLE.HR.Emp"),
    ("hive://metastore:9083", "`Sales`.`T`", "hive", "sales.t"),
    ("mysql://db", "`shop`.`a``b`", "mysql", "shop.a`b"),
    ("oceanbase://o:2881", "d.t", "oceanbase", "d.t"),
    ("oracle://o:1521", 'db\\.example\\.com.HR."Emp"', "oracle", "hr.Emp"),
    ("jdbc:postgresql://ana:hunter2@DB/shop?password=hunter2", 'public."a.b"', "postgres", "shop.public.a.b"),
    ("presto://p:8080", "hive.s.t", "presto", "hive.s.t"),
    ("redshift://cluster.eu-west-1:5439", 'dev."Public".T', "redshift", "dev.public.t"),
    ("snowflake://org-one", '"DB"."S"."My ""T"""', "snowflake", 'db.s.my "t"'),
    ("spanner://project:instance", "d.s.t", "spanner", "d.s.t"),
    ("teradata://t:1025", "D.T", "teradata", "D.T"),
    ("trino://t:8080", "Lake.s.t", "trino", "lake.s.t"),
    ("unitycatalog://dbc.example", "main.s.T", "databricks", "main.s.t"),
    ("abfss://box@lake.dfs.core.windows.net", "/a/b", "abs", "box/a/b"),
    ("gs://bucket", "a", "gcs", "bucket/a"),
    ("hdfs://node:8020", "/a", "hdfs", "node/a"),
    ("kafka://broker:9092", "Orders.v1", "kafka", "Orders.v1"),
    ("file", "/data/a.csv", "file", "data/a.csv"),
    ("s3a://key:hunter2@bucket", "/a (1),b/", "s3", "bucket/a %281%29%2Cb"),
    ("pubsub", "topic:p:t", "pubsub", "topic:p:t"),
    ("our things", "名前", "our things", "名前"),
]
HIVE, TABLE, FILES = "hive://metastore:9083", dataset("sales.orders"), dataset("lake/orders", "s3")


def at_path(name=None, *columns, path="orders", **more):
    links = {"symlinks": {"identifiers": [{"namespace": HIVE, "name": name, "type": "TABLE"}]}} if name else {}
    return table(path, *columns, namespace="s3://lake", **links, **more)


def reading(job, *inputs):
    return event(1, job, inputs=inputs, job=job)


def read_by(site, job):
    (found,) = neighbours(site, job_urn(job))
    return found


@pytest.mark.parametrize("is_connector_first", [True, False])
def test_an_event_and_a_connector_meet_on_every_platform(lite, is_connector_first):
    events = [
        reading(f"j{at}", table(name, "id", namespace=namespace)) for at, (namespace, name, *_) in enumerate(NAMES)
    ]
    expected = [dataset(name, platform) for *_, platform, name in NAMES]
    steps = [
        lambda: send(lite, *events),
        lambda: say(lite, "c", *((u, "schemaMetadata", schema("id")) for u in expected)),
    ]
    for step in steps[:: -1 if is_connector_first else 1]:
        step()
    assert [read_by(lite, f"j{at}") for at in range(len(NAMES))] == [lite.entity(one)["urn"] for one in expected]
    assert lite.search(kind="dataset")["total"] == len(NAMES)
    assert "hunter2" not in json.dumps(lite.changes())
    repeat(lite, *events)


@pytest.mark.parametrize(
    ("first", "same", "other", "name", "expected"),
    [
        ("hive://a:9083", "hive://A:10000", "hive://b:9083", "d.t", dataset("d.t")),
        ("redshift://c.eu:5439", "redshift://c.x1.eu.redshift.amazonaws.com", "redshift://d.eu", "d.s.t", None),
        ("snowflake://o-a", "snowflake://o-a.snowflakecomputing.com", "snowflake://o-b", "d.s.t", None),
        (
            "abfss://c@a.dfs.core.windows.net",
            "wasbs://c@a.blob.core.windows.net",
            "abfss://c@b",
            "x",
            dataset("c/x", "abs"),
        ),
        (
            "postgres://[::1]",
            "postgresql://localhost:5432",
            "postgres://b",
            "d.t",
            dataset("localhost:5432.d.public.t", "postgres"),
        ),
    ],
)
def test_one_name_on_two_servers_is_two_tables(lite, first, same, other, name, expected):
    named = [table(name, namespace=namespace) for namespace in (first, same, other)]
    send(lite, reading("all", *named), *(reading(job, one) for job, one in zip("abc", named, strict=True)))
    assert read_by(lite, "a") == read_by(lite, "b") == (expected or dataset(name, first.partition(":")[0]))
    assert neighbours(lite, job_urn("all")) == {read_by(lite, "a"), read_by(lite, "c")} != {read_by(lite, "a")}


def test_a_system_s_other_names_lead_events_to_it(lite):
    system = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:hive,prod)"
    known, fresh = dataset("prod.d.known"), dataset("prod.d.fresh")
    send(lite, reading("early", table("d.known", namespace="hive://a")))
    lite.write((system, "otherNames", {"servers": ["a", "hive://b:9083"]}), (known, "schemaMetadata", schema("id")))
    for host in "ab":
        send(lite, reading(host, *(table(f"d.{name}", namespace=f"hive://{host}") for name in ("known", "fresh"))))
        assert neighbours(lite, job_urn(host)) == {known, fresh}
    assert read_by(lite, "early") == known
    assert lite.aspect(fresh, "dataPlatformInstance")["instance"] == system


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_path_and_a_name_are_one_table_in_any_order(lite, order):
    copy = table("out", "mail", derived={"mail": [source("orders", "email", namespace="s3://lake")]})
    events = [
        event(1, "path", inputs=[at_path(None, "email", tags={"tags": [{"key": "Gold"}]})], outputs=[copy], job="path"),
        reading("name", table("sales.orders", "email", namespace=HIVE)),
        reading("both", at_path("sales.orders", "email")),
    ]
    send(lite, *(events[at] for at in order))
    assert {read_by(lite, job) for job in ("path", "name", "both")} == {TABLE} == {lite.entity(FILES)["urn"]}
    assert lite.found("orders", kind="dataset") == [TABLE]
    assert neighbours(lite, column(urn("out"), "mail")) == {column(TABLE, "email")}
    assert tag_names(lite, TABLE) == ["Gold"]
    repeat(lite, *events)


def test_the_stand_in_for_a_path_is_merged_into_a_connector_s_table(site):
    send(site, reading("path", at_path(None, "email")))
    ok(site.post("/v1/tags", {"urn": column(FILES, "email"), "add": ["PII"]}))
    say(site, "hive", (TABLE, "schemaMetadata", schema("id", "email")))
    send(site, reading("both", at_path("sales.orders")))
    assert read_by(site, "path") == TABLE
    assert tag_names(site, column(TABLE, "email")) == ["PII"]


def test_a_second_table_at_one_path_is_another_table(lite):
    events = [reading("a", at_path("sales.orders")), reading("b", at_path("sales.returns")), reading("c", at_path())]
    send(lite, *events)
    assert [read_by(lite, job) for job in "abc"] == [TABLE, dataset("sales.returns"), TABLE]
    repeat(lite, *events)


def test_a_symlink_needs_no_more_rights_than_the_event_without_it(tmp_path):
    with secured_site(tmp_path) as admin:
        send(admin, reading("first", at_path(), table("sales.orders", namespace=HIVE)))
        jobs, files = (("write", f"urn:li:dataPlatform:{name}") for name in ("openlineage", "s3"))
        for name, grants in {"bo": [jobs, files], "ana": [jobs, files, ("read", TABLE)]}.items():
            sender = admin.user(name, *grants)
            send(sender, event(1, name, outputs=[at_path("sales.orders")], job=name))
            assert neighbours(admin, job_urn(name), "downstream") == {FILES}
        (warning,) = send(sender, event(1, "new", outputs=[at_path("sales.new", path="new")], job="new"))
        assert "symlink was left out" in warning
        assert not admin.exists(dataset("sales.new"))
        send(admin.user("cy", ("manage", METALAKE)), event(1, "cy", outputs=[at_path("sales.orders")], job="cy"))
        assert neighbours(admin, job_urn("ana"), "downstream") == {TABLE}
