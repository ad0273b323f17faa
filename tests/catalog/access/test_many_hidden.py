"""A limited caller's lists and rankings, where much is hidden."""

import pytest

from tests.support.build import column, dataset, described, schema, tags
from tests.support.secured import METALAKE


@pytest.mark.parametrize("kind", ["dataset", "schemaField", "query"])
def test_urns_are_listed_in_pages_without_the_hidden_ones(admin_on_each, kind):
    admin, tables = admin_on_each, [dataset(f"t{n}", "hive" if n % 3 else "mysql") for n in range(12)]
    queries = [f"urn:li:query:q{n}" for n in range(12)]
    for table, query in zip(tables, queries, strict=True):
        admin.write(
            (table, "schemaMetadata", schema("id")), (query, "querySubjects", {"subjects": [{"entity": table}]})
        )
    admin.write((tables[1], "globalTags", tags("secret")))
    reader = admin.user("reader", ("read", "urn:li:dataPlatform:hive"), ("read", tables[6]), ("read", "secret", "deny"))
    urns = {"dataset": tables, "schemaField": [column(table, "id") for table in tables], "query": queries}[kind]
    expected = [urns[n] for n in (2, 4, 5, 6, 7, 8, 10, 11)]
    pages = [reader.action("entities", "listUrns", entity=kind, start=start, count=3) for start in range(0, 12, 3)]
    assert ([urn for page in pages for urn in page["entities"]], {page["total"] for page in pages}) == (expected, {8})


def test_hidden_hits_that_rank_first_leave_no_gap_in_a_page(admin):
    hidden, seen = ([dataset(f"{name}_{n:03}") for n in range(300)] for name in ("sales", "other"))
    admin.write(*((urn, "globalTags", tags("secret")) for urn in hidden), *(described(urn, "sales") for urn in seen))
    reader = admin.user("reader", ("read", METALAKE), ("read", "secret", "deny"))
    first = reader.search("sales", limit=20)
    assert ([hit["urn"] for hit in first["hits"]], first["total"]) == (seen[:20], 300)
    assert reader.found("sales", limit=20) == seen
