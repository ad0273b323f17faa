import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.databases import (
    assert_crawling_again_adds_nothing,
    column_urn,
    columns_of,
    crawl,
    pii_columns,
    points_of,
    register,
    table_urn,
    tag_as_pii,
    warnings_of,
)

pytestmark = pytest.mark.heavy

SHOP = """
    CREATE SCHEMA crm;
    CREATE TABLE crm.people (id INT PRIMARY KEY, contact STRUCT(email TEXT, home STRUCT(city TEXT)),
        phones STRUCT(number TEXT)[], scores MAP(TEXT, STRUCT(points INT)));
    CREATE TABLE crm.visits (person INT REFERENCES crm.people (id));
    COMMENT ON TABLE crm.people IS 'Everyone';
    INSERT INTO crm.people (id) VALUES (1), (2);
"""


def urn(name):
    """As dbt and DataHub spell it."""
    return table_urn(f"shop.{name}", "duckdb")


@pytest.fixture
def run(sources):
    def run(script):
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(sources / "shop.duckdb", config=offline) as connection:
            connection.execute(script)
        return f"duckdb:///{sources}/shop.duckdb"

    return run


def test_tables_come_with_nested_columns_keys_and_counts(crawler, run):
    assert warnings_of(crawl(crawler, register(crawler, run(SHOP)))) == {}
    people = urn("crm.people")
    assert columns_of(crawler, people) == {
        "id": "INTEGER",
        "contact": "STRUCT(email VARCHAR, home STRUCT(city VARCHAR))",
        "contact.email": "VARCHAR",
        "contact.home": "STRUCT(city VARCHAR)",
        "contact.home.city": "VARCHAR",
        "phones": "STRUCT(number VARCHAR)[]",
        "phones.number": "VARCHAR",
        "scores": "MAP(VARCHAR, STRUCT(points INTEGER))",
        "scores.points": "INTEGER",
    }
    assert crawler.aspect(people, "datasetProperties")["description"] == "Everyone"
    assert crawler.aspect(people, "schemaMetadata")["primaryKeys"] == ["id"]
    (key,) = crawler.aspect(urn("crm.visits"), "schemaMetadata")["foreignKeys"]
    assert key["foreignDataset"] == urn("shop.crm.people")
    assert [one["rowCount"] for one in points_of(crawler, people, "datasetProfile")] == [2]
    assert_crawling_again_adds_nothing(crawler, "shop")


def test_a_view_that_reads_a_struct_carries_the_tags_of_its_fields(crawler, run):
    views = {
        "SELECT id, contact AS c FROM crm.people": ["c", "c.email"],
        "SELECT contact.email AS a, p.contact.home.city AS b, contact.home AS h FROM crm.people p": ["a"],
        "WITH t AS (SELECT * FROM crm.people) SELECT contact.EMAIL AS a, contact.home.city AS b FROM t": ["a"],
        "SELECT contact::TEXT AS a, contact['email'] AS b, id FROM crm.people": ["a", "b"],
        "SELECT s.home.city AS a FROM (SELECT {'home': {'city': contact.email}} AS s FROM crm.people)": ["a"],
        "SELECT {'x': contact.email} AS s FROM crm.people": ["s", "s.x"],
        "SELECT contact.* FROM crm.people": ["email", "home", "home.city"],
        "SELECT c.email FROM v0": ["email"],
    }
    url = run(SHOP + "".join(f"CREATE VIEW v{at} AS {sql};" for at, sql in enumerate(views)))
    crawl(crawler, register(crawler, url))
    tag_as_pii(crawler, column_urn(urn("crm.people"), "contact.email"))
    assert {sql: pii_columns(crawler, urn(f"main.v{at}")) for at, sql in enumerate(views)} == views


def test_a_view_of_files_leads_to_their_table_without_opening_them(crawler, run, sources, tmp_path):
    (folder := sources / "lake" / "people").mkdir(parents=True)
    for path in (folder / "part-0.parquet", tmp_path / "outside.parquet"):
        pq.write_table(pa.table({"id": [1], "contact": [{"email": "a", "city": "b"}]}), path)
    url = run(f"""
        CREATE VIEW by_function AS SELECT * FROM read_parquet('{folder}/*.parquet');
        CREATE VIEW by_path AS SELECT p.contact.email, id FROM '{folder}/part-0.parquet' p;
        CREATE VIEW outside AS SELECT * FROM read_parquet(['{tmp_path}/outside.parquet']);
        CREATE VIEW computed AS SELECT id FROM read_parquet('{folder}' || '/*.parquet');
    """)
    pq.write_table(pa.table({"other": [1]}), tmp_path / "outside.parquet")
    assert list(warnings_of(crawl(crawler, register(crawler, url)))) == ["main.computed"]
    crawl(crawler, register(crawler, f"file://{sources}/lake"))
    tag_as_pii(crawler, column_urn(table_urn(str(folder)[1:], "file"), "contact.email"))
    assert pii_columns(crawler, urn("main.by_function")) == ["contact", "contact.email"]
    assert pii_columns(crawler, urn("main.by_path")) == ["email"]
    assert "other" not in columns_of(crawler, urn("main.outside"))


def test_only_a_whole_duckdb_file_in_an_allowed_folder_is_opened(crawler, run, sources, tmp_path):
    run(SHOP)
    whole = (sources / "shop.duckdb").read_bytes()
    (tmp_path / "outside.duckdb").write_bytes(whole)
    (sources / "link.duckdb").symlink_to(tmp_path / "outside.duckdb")
    (sources / "shop.duckdb.wal").symlink_to(tmp_path / "outside.duckdb")
    (sources / "cut.duckdb").write_bytes(whole[:5000])
    (sources / "rows.csv").write_text("a\n1\n")
    outside = "--crawl-folder"
    for name, reason in {
        "link.duckdb": outside,
        "shop.duckdb": outside,
        "cut.duckdb": "cut",
        "rows.csv": "not a DuckDB",
    }.items():
        reply = crawler.post("/v1/databases", {"url": f"duckdb:///{sources}/{name}"})
        assert (reply.status_code, reason in reply.text) == (400, True), reply.text
    assert crawler.head() == 0
