from tests.support.build import column, dataset, schema

VIEW = dataset("lake.report")


def test_a_column_that_was_not_traced_says_why_wherever_it_is_shown(server):
    details = {"untraced": [{"fieldPath": "total", "reason": "it comes from <b>magic"}]}
    server.write((VIEW, "schemaMetadata", schema("id", "total")), (VIEW, "lineageDetails", details))
    for urn, count in {VIEW: 1, column(VIEW, "total"): 1, column(VIEW, "id"): 0}.items():
        page = server.get("/ui/entity", urn=urn).text
        assert (page.count("not traced"), "<b>magic" in page) == (count, False)
        assert server.lakemark("get", urn).stdout.count("total was not traced: it comes from <b>magic.") == count
