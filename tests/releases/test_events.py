"""OpenLineage events that go on after an upgrade."""

from tests.releases.releases import TODAY, Installation
from tests.support.build import column, dataset
from tests.support.openlineage import event, job_urn, neighbours, origins, repeat, send, source, table, urn

NAMES = [
    ("hive://a:9083", "D.t"),
    ("hive://a:10000", "D.t"),
    ("awsathena://athena.eu.amazonaws.com", "Catalog.d.t"),
    ("arn:aws:glue:eu:1", "table/D/t"),
    ("oracle://o", "orcl.HR.T"),
    ("postgres://db", '"d"."a.b".t'),
    ("snowflake://one", "D.S.T"),
    ("snowflake://two", "D.S.T"),
    ("snowflake://one", '"D"."S"."Q"'),
    ("abfss://box@lake.dfs.core.windows.net", "a"),
    ("hdfs://node:8020", "/a"),
    ("unitycatalog://u", "c.s.t"),
    ("azurecosmos://c/dbs/d", "colls/t"),
    ("bigquery", "p.d.t_20240101"),
]
EDGES, INFO = "dataJobInputOutput", "dataJobInfo"


def reading(minute):
    return [
        event(minute, f"r{minute}-{at}", inputs=[table(name, namespace=namespace)], job=f"j{at}")
        for at, (namespace, name) in enumerate(NAMES)
    ]


def copying(minute, read, written, job, run=True):
    output = table(written + job, "x", derived={"x": [source(read, "x")]})
    facets = {"documentation": {"description": read}, "sql": {"query": read}}
    return event(minute, run and f"{job}{minute}", inputs=[table(read, "x")], outputs=[output], job=job, **facets)


def test_events_reach_what_the_release_stored_and_keep_what_people_added(release, tmp_path):
    edited, jobs = job_urn("edited"), {"edited": True, "plain": True, "static": False}
    first = [copying(1, "a", "jan", job, run) for job, run in jobs.items()]
    with Installation(release, tmp_path) as old:
        send(old, *reading(1), *first)
        old.write(
            (edited, EDGES, old.aspect(edited, EDGES) | {"inputDatasets": [urn("a"), urn("mine")]}),
            (edited, INFO, old.aspect(edited, INFO) | {"description": "mine"}),
        )
        stored = [neighbours(old, job_urn(f"j{at}")) for at in range(len(NAMES))]
    with Installation(TODAY, old.folder) as server:
        repeat(server, *first)
        send(server, *reading(2), *(copying(2, "b", "feb", job, run) for job, run in jobs.items()))
        assert [neighbours(server, job_urn(f"j{at}")) for at in range(len(NAMES))] == stored
        assert {server.entity(dataset("d.t"))["urn"]} == stored[0]
        for job in jobs:
            added = {urn("mine")} if job == "edited" else set()
            assert origins(server, urn(f"feb{job}")) == {urn("b")} | added
            assert origins(server, urn(f"jan{job}")) == {urn("a")}
            assert neighbours(server, column(urn(f"jan{job}"), "x")) == {column(urn("a"), "x")}
            assert server.aspect(job_urn(job), INFO)["description"] == ("mine" if added else "b")
            assert server.aspect(job_urn(job), "dataTransformLogic")["transforms"][0]["queryStatement"]["value"] == "b"
        repeat(server, *first, *reading(1))
    assert "No faults" in server.lakemark("verify", *server.storage).stdout
