import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, field, owners, removed, schema, upstreams
from tests.support.databases import crawl, postgres_rows, register
from tests.support.secured import secured_site

RAW, MART = dataset("lake.raw"), dataset("lake.mart")
COLUMNS = {"id": "integer", "mail": "varchar(80)", "spare": "integer"}


def typed(columns):
    return schema(*(field(name, nativeDataType=type_) for name, type_ in columns.items()))


def stated(urn, aspect, value, source="warehouse"):
    return {"urn": urn, "aspect": aspect, "value": value, "source": source, "curated": source == "dbt"}


def fill(site):
    lineage = upstreams(RAW, columns=[(column(RAW, name), column(MART, name)) for name in ("id", "mail")])
    site.write(stated(RAW, "schemaMetadata", typed(COLUMNS)), ingestion=True)
    site.write((MART, "schemaMetadata", schema("id", "mail")), (MART, "upstreamLineage", lineage))
    site.write((MART, "ownership", owners("ana")))


def changes(verdict):
    return [(one["name"].rpartition(".")[2], one["change"], one["breaking"]) for one in verdict["changes"]]


def tried(site, *writes):
    return site.write(*writes, ingestion=True, dry_run=True)["verdict"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (COLUMNS, []),
        (COLUMNS | {"id": "INT4"}, []),
        (COLUMNS | {"id": "text"}, [("id", "retyped", True)]),
        (COLUMNS | {"id": "bigint", "mail": "varchar(8)"}, [("mail", "narrowed", True), ("id", "widened", False)]),
        (COLUMNS | {"spare": "text", "new": "text"}, [("spare", "retyped", False), ("new", "added", False)]),
        ({"id": "integer"}, [("mail", "dropped", True), ("spare", "dropped", False)]),
        ({"id": "integer", "email": "varchar(80)", "spare": "integer"}, [("mail", "renamed", True)]),
        ({"id": "integer", "MAIL": "varchar(80)", "spare": "integer"}, [("mail", "renamed", True)]),
    ],
)
def test_a_change_is_judged_alike_whether_or_not_its_source_is_outranked(site, columns, expected):
    fill(site)
    ok(site.post("/v1/tags", {"urn": column(RAW, "mail"), "add": ["pii"]}))
    site.write(stated(RAW, "schemaMetadata", typed(COLUMNS), "dbt"), ingestion=True)
    head = site.head()
    for source in ("warehouse", "dbt", "another"):
        assert changes(tried(site, stated(RAW, "schemaMetadata", typed(columns), source))) == expected, source
    assert changes(site.write((RAW, "schemaMetadata", typed(columns)), dry_run=True)["verdict"]) == expected
    assert site.head() == head


def test_a_source_is_not_blamed_for_what_it_never_listed_or_only_catches_up_with(site):
    fill(site)
    site.write(stated(RAW, "schemaMetadata", typed({"ID": "text"}), "dbt"), ingestion=True)
    assert changes(tried(site, stated(RAW, "schemaMetadata", typed({"ID": "text"}), "dbt"))) == []
    assert changes(tried(site, stated(RAW, "schemaMetadata", typed({"ID": "int", "mail": "varchar(80)"}), "dbt"))) == []


def test_a_table_that_goes_names_its_dependents_and_their_owners(site):
    fill(site)
    site.write(stated(*removed(RAW, False)), ingestion=True)
    (one,) = tried(site, stated(*removed(RAW), "dbt"))["changes"]
    assert (one["change"], one["dependents"][0]["urn"], one["owners"]) == ("dropped", MART, ["urn:li:corpuser:ana"])
    renamed = tried(site, stated(dataset("lake.raw2"), "schemaMetadata", typed(COLUMNS)), stated(*removed(RAW)))
    assert changes(renamed) == [("raw", "renamed", True)]
    assert changes(tried(site, stated(*removed(MART)))) == [("mart", "dropped", False)]
    site.write((MART, "upstreamLineage", upstreams(columns=[(column(RAW, "id"), column(MART, "id"))])))
    assert changes(tried(site, stated(*removed(RAW)))) == [("raw", "dropped", True)]


def test_a_patch_is_judged_and_an_empty_batch_is_refused(site):
    fill(site)
    patch = [{"op": "add", "path": "/fields/id/nativeDataType", "value": "smallint"}]
    assert changes(tried(site, stated(RAW, "schemaMetadata", patch) | {"op": "patch"})) == [("id", "narrowed", True)]
    assert site.try_write(dry_run=True).status_code == 400


def test_a_limited_caller_learns_nothing_of_hidden_dependents_and_is_told_so(tmp_path):
    with secured_site(tmp_path) as admin:
        fill(admin)
        caller = admin.user("ci", ("write", RAW))
        verdict = tried(caller, stated(RAW, "schemaMetadata", typed(COLUMNS | {"id": "text"})))
    assert (changes(verdict), verdict["limited"]) == ([("id", "retyped", False)], True)


@pytest.mark.heavy
def test_a_migration_of_postgresql_is_judged(site, new_postgres):
    postgres_rows(
        url := new_postgres(),
        "CREATE TABLE t (a int, b int NOT NULL, c int, d int, e int, unused int); CREATE TABLE old (x int);"
        " CREATE VIEW v AS SELECT a, b, d, e, x FROM t, old WHERE c > 0",
    )
    crawl(site, system := register(site, url))
    postgres_rows(
        url,
        "DROP VIEW v; ALTER TABLE t RENAME a TO z; ALTER TABLE old RENAME TO young; ALTER TABLE t DROP unused,"
        " ALTER b DROP NOT NULL, ALTER c TYPE text, ALTER d TYPE bigint, ALTER e SET NOT NULL",
    )
    verdict = (job := crawl(site, system, dry_run=True))["verdict"]
    assert "4 breaking changes and 4 harmless" in site.get(f"/ui/jobs/{job['id']}").text
    assert changes(verdict) == [
        ("a", "renamed", True),
        ("b", "nullable", True),
        ("c", "retyped", True),
        ("old", "renamed", True),
        ("d", "widened", False),
        ("e", "required", False),
        ("unused", "dropped", False),
        ("v", "dropped", False),
    ]
    assert [one["suspected"] for one in verdict["changes"] if one["change"] == "renamed"] == [False, True]
