from itertools import pairwise

from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, described, field, job, removed, schema, upstreams

A, B, C, D = (dataset(name) for name in "abcd")


def feeds(table, *sources, columns=()):
    return table, "upstreamLineage", upstreams(*sources, columns=columns)


def edges(graph):
    return {(edge["upstream"], edge["downstream"]) for edge in graph["edges"]}


def test_a_diamond_gives_both_paths_in_both_directions(site):
    site.write(feeds(B, A), feeds(C, A), feeds(D, B, C))
    assert site.depths(D) == {B: 1, C: 1, A: 2}
    assert edges(site.lineage(D)) == edges(site.lineage(A, "downstream")) == {(A, B), (A, C), (B, D), (C, D)}
    assert site.depths(D, depth=1) == {B: 1, C: 1}


def test_a_cycle_ends_and_leaves_out_the_start(site):
    site.write(feeds(A, C, A), feeds(B, A), feeds(C, B))
    assert site.depths(A) == {C: 1, B: 2}
    assert edges(site.lineage(A)) == {(A, A), (A, B), (B, C), (C, A)}


def test_any_depth_is_followed_and_a_limit_says_that_it_cut(site):
    chain = [dataset(f"t{n}") for n in range(300)]
    site.write(*(feeds(later, earlier) for earlier, later in pairwise(chain)))
    whole, cut = site.lineage(chain[-1]), site.lineage(chain[-1], limit=10)
    assert (whole["nodes"][-1]["depth"], whole["truncated"]) == (299, False)
    assert (len(cut["nodes"]), cut["truncated"]) == (10, True)


def test_a_rewrite_without_column_lineage_drops_the_edge(site):
    site.write(feeds(B, A, columns=[(column(A, "x"), column(B, "y"))]))
    before = site.head()
    assert site.depths(column(B, "y")) == {column(A, "x"): 1}
    site.write(feeds(B, A))
    assert (site.depths(column(B, "y")), site.depths(B)) == ({}, {A: 1})
    assert site.depths(column(B, "y"), as_of=before) == {column(A, "x"): 1}


def test_every_api_leaves_out_soft_deleted_neighbours(site):
    nine = [dataset(f"n{n}") for n in range(9)]
    site.write(*map(described, nine), feeds(A, *nine))
    site.write(removed(nine[0]), removed(nine[1]))
    related = {"urn": A, "direction": "OUTGOING"}
    scroll = {"urns": [A]}
    assert len(site.depths(A)) == 7
    assert ok(site.get("/openapi/relationships/v1/", **related, relationshipTypes="DownstreamOf"))["total"] == 7
    assert ok(site.get("/relationships", **related, types="List(DownstreamOf)"))["total"] == 7
    assert len(ok(site.post("/openapi/v3/lineage/scroll?direction=UPSTREAM&count=50", scroll))["results"]) == 7


def test_a_job_s_new_inputs_replace_its_old_edges(site):
    site.write((job("load"), "dataJobInputOutput", {"inputDatasets": [A], "outputDatasets": [C]}))
    assert site.depths(C) == {job("load"): 1, A: 2}
    site.write((job("load"), "dataJobInputOutput", {"inputDatasets": [B], "outputDatasets": [C]}))
    assert (site.depths(C), site.depths(A, "downstream")) == ({job("load"): 1, B: 2}, {})


def test_lineage_runs_through_charts_and_dashboards_down_to_columns(site):
    chart, dashboard = "urn:li:chart:(looker,c)", "urn:li:dashboard:(looker,d)"
    common = {"title": "t", "description": "", "lastModified": {"created": STAMP, "lastModified": STAMP}}
    site.write(
        (A, "schemaMetadata", schema("x")),
        (chart, "chartInfo", {**common, "inputs": [{"string": A}]}),
        (chart, "inputFields", {"fields": [{"schemaFieldUrn": column(A, "x"), "schemaField": field("x")}]}),
        (dashboard, "dashboardInfo", {**common, "charts": [chart]}),
    )
    assert site.depths(A, "downstream") == {chart: 1, dashboard: 2}
    assert site.depths(column(A, "x"), "downstream") == {column(chart, "x"): 1}


def test_a_deleted_job_takes_its_column_edges_along(site):
    fine = upstreams(columns=[(column(A, "x"), column(B, "y"))])["fineGrainedLineages"]
    site.write(
        (job("j"), "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [], "fineGrainedLineages": fine})
    )
    assert site.depths(column(A, "x"), "downstream") == {column(B, "y"): 1}
    site.write(removed(job("j")))
    assert site.depths(column(A, "x"), "downstream") == {}


def test_an_unknown_start_is_404(site):
    assert site.get("/v1/lineage", urn=A).status_code == 404
