from collections import Counter

import pytest

from tests.support.api import ok
from tests.support.databases import column_urn, crawl, load_script, postgres_rows, register, table_urn
from tests.support.gravitino import names

OURS = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
RELATIONS = f"pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND {OURS} AND c.relkind IN ('r', 'p', 'v', 'm')"
COLUMNS = f"{RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
NAME = "n.nspname || '.' || c.relname"
DEPENDENCIES = f"""{RELATIONS} JOIN pg_rewrite r ON r.ev_class = c.oid
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
    JOIN pg_class t ON t.oid = d.refobjid AND t.oid <> c.oid JOIN pg_namespace tn ON tn.oid = t.relnamespace"""
SOURCE = "tn.nspname || '.' || t.relname"


def naming(url, system="db"):
    return lambda name: table_urn(f"{system}.{url.rpartition('/')[2]}.{name}")


@pytest.mark.filterwarnings("ignore:Did not recognize type")
@pytest.mark.parametrize(
    ("script", "tables", "views", "edges", "traced"),
    # The seven columns that are not traced come from crosstab(), which takes its query as a string.
    [("adventureworks", 68, 89, 152, (773, 780)), ("pagila", 22, 8, 43, (44, 44))],
)
def test_a_crawl_equals_the_databases_own_catalog(
    lite, new_postgres, public_data, script, tables, views, edges, traced
):
    url = load_script(new_postgres(), public_data / "schemas" / f"{script}.sql")
    urn, report = naming(url), crawl(lite, register(lite, url, name="db"))["report"]
    tables_and_views = lite.found(kind="dataset")
    partitions = [twin for one in tables_and_views for twin in lite.entity(one).get("twins", ())]
    stored = {one: lite.entity(one)["aspects"] for one in tables_and_views + partitions}

    kinds = postgres_rows(
        url, f"SELECT {NAME}, c.relkind IN ('v', 'm'), obj_description(c.oid, 'pg_class') FROM {RELATIONS}"
    )
    assert {urn(name): (is_view, comment) for name, is_view, comment in kinds} == {
        one: ("viewProperties" in aspects, aspects["datasetProperties"].get("description"))
        for one, aspects in stored.items()
    }
    facts = "a.attname, format_type(a.atttypid, a.atttypmod), col_description(c.oid, a.attnum)"
    columns = postgres_rows(url, f"SELECT {NAME}, {facts} FROM {COLUMNS}")
    assert {(urn(name), *rest) for name, *rest in columns} == {
        (one, field["fieldPath"], field["nativeDataType"].removeprefix("public."), field.get("description"))
        for one, aspects in stored.items()
        for field in aspects["schemaMetadata"]["fields"]
    }
    keys = Counter(
        postgres_rows(url, f"SELECT k.contype::text FROM {RELATIONS} JOIN pg_constraint k ON k.conrelid = c.oid")
    )
    assert sum("primaryKeys" in aspects["schemaMetadata"] for aspects in stored.values()) == keys["p",]
    # A key that several partitions have counts once, for their table.
    whole = "coalesce(pg_partition_root(c.oid), c.oid), pg_get_constraintdef(k.oid)"
    foreign = f"{RELATIONS} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'f'"
    assert sum(len(aspects["schemaMetadata"].get("foreignKeys", ())) for aspects in stored.values()) == len(
        postgres_rows(url, f"SELECT DISTINCT {whole} FROM {foreign}")
    )
    ((schemas,),) = postgres_rows(url, f"SELECT count(*) FROM pg_namespace n WHERE {OURS}")
    assert lite.search(kind="container")["total"] == schemas
    counts = [report[name] for name in ("schemas", "tables", "views", "columns", "view_edges")]
    assert counts == [schemas, tables, views, len(columns), edges]

    depends = {
        (urn(view), urn(table)) for view, table in postgres_rows(url, f"SELECT {NAME}, {SOURCE} FROM {DEPENDENCIES}")
    }
    assert {(one, source) for one in stored for source in lite.depths(one, depth=1)} == depends
    assert len(depends) == edges
    # pg_depend knows which columns a view reads, though not for which of its own.
    read = f"{DEPENDENCIES} JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid"
    rows = postgres_rows(url, f"SELECT {NAME}, {SOURCE}, a.attname FROM {read}")
    assert {(urn(view), column_urn(urn(table), name)) for view, table, name in rows} >= {
        (one, source)
        for one, aspects in stored.items()
        for entry in aspects.get("upstreamLineage", {}).get("fineGrainedLineages", ())
        for source in entry["upstreams"]
    }
    assert (report["traced_columns"], report["view_columns"]) == traced
    assert [one["message"] for one in report["warnings"] if "the function crosstab" not in one["message"]] == []

    head = lite.head()
    assert crawl(lite, "db")["counts"] == {"added": 0, "changed": 0, "unchanged": tables + views, "deleted": 0}
    assert lite.head() == head


def test_a_crawled_database_is_a_gravitino_catalog(site, new_postgres):
    url = new_postgres()
    postgres_rows(url, 'CREATE SCHEMA sales; CREATE TABLE sales."Odd.Name, (1)" ("a/b" int NOT NULL, "B" text[])')
    postgres_rows(url, 'CREATE VIEW sales.v (c) AS WITH t AS (SELECT * FROM sales."Odd.Name, (1)") SELECT "a/b" FROM t')
    crawl(site, register(site, url, name="db"))
    catalog = "/api/metalakes/default/catalogs/db"
    assert ok(site.post(f"{catalog}/testConnection", {"updates": []})) == {"code": 0}
    listed, _ = sorted(names(ok(site.get(f"{catalog}/schemas/sales/tables"))))
    columns = ok(site.get(f"{catalog}/schemas/sales/tables/{listed}"))["table"]["columns"]
    assert [(column["name"], column["nullable"]) for column in columns] == [("a/b", False), ("B", True)]
    (source,) = site.lineage(column_urn(naming(url)("sales.v"), "c"))["nodes"]
    assert source["name"] == "a/b"


def test_a_crawl_that_fails_half_way_deletes_nothing(lite, new_postgres, monkeypatch):
    from lakemark.sources.connectors import postgres

    url = new_postgres()
    postgres_rows(url, "CREATE SCHEMA a; CREATE TABLE a.kept (x int, y int); CREATE TABLE a.gone (); CREATE TABLE z ()")
    crawl(lite, register(lite, url, name="db"))
    postgres_rows(url, "DROP TABLE a.gone; ALTER TABLE a.kept DROP y")
    head, describe = lite.head(), postgres._describe

    def describe_and_lose_the_connection(*arguments):
        describe(*arguments)
        ours = "datname = current_database() AND application_name = 'lakemark'"
        postgres_rows(url, f"SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE {ours}")

    with monkeypatch.context() as patch:
        patch.setattr(postgres, "_describe", describe_and_lose_the_connection)
        assert "cannot read postgresql://" in crawl(lite, "db", "failed")["errors"][0]["message"]
    assert lite.head() == head
    job = crawl(lite, "db")
    assert (job["examples"]["deleted"], job["report"]["dropped_columns"]) == (["a.gone"], 1)


def test_a_propagating_tag_follows_a_crawled_view_and_goes_with_its_source(site, pagila):
    crawl(site, register(site, pagila, name="db"))
    urn = naming(pagila)
    source, target = column_urn(urn("public.customer"), "first_name"), column_urn(urn("public.customer_list"), "name")
    ok(site.post("/api/metalakes/default/tags", {"name": "pii", "properties": {"propagate": "true"}}))
    ok(site.post("/v1/tags", {"urn": source, "add": ["pii"]}))
    head = site.head()
    crawl(site, "db")
    assert site.head() == head
    (tag,) = ok(site.get("/v1/tags", urn=target))["tags"]
    assert (tag["name"], tag["origin"], tag["via"]) == ("pii", "propagated", [source])
    assert ok(site.get("/v1/tags", urn=column_urn(urn("public.customer_list"), "city")))["tags"] == []
    ok(site.post("/v1/tags", {"urn": source, "remove": ["pii"]}))
    assert ok(site.get("/v1/tags", urn=target))["tags"] == []


def test_a_description_goes_with_its_comment_and_a_persons_stays(lite, new_postgres):
    url = new_postgres()
    postgres_rows(url, "CREATE TABLE t (a int); COMMENT ON TABLE t IS 'Old'; COMMENT ON COLUMN t.a IS 'Gone soon'")
    crawl(lite, register(lite, url, name="db"))
    table = naming(url)("public.t")
    lite.write((table, "editableDatasetProperties", {"description": "Mine"}))
    postgres_rows(url, "COMMENT ON TABLE t IS 'New'; COMMENT ON COLUMN t.a IS NULL")
    crawl(lite, "db")
    assert lite.aspect(table, "datasetProperties")["description"] == "New"
    assert "description" not in lite.aspect(table, "schemaMetadata")["fields"][0]
    assert ok(lite.get("/api/metalakes/default/catalogs/db/schemas/public/tables/t"))["table"]["comment"] == "Mine"
