"""Loading a dbt project, and one ten times its size."""

import json
import random
import shutil
import time
from statistics import median

from bench.driver import lakemark
from bench.generator import Words
from bench.table import at_most, figure

SIZES = 200, 2_000
ROUNDS, LAYERS, COLUMNS = 3, 5, 20


def project(models, seed):
    """A manifest. Each model joins two tables of the layer before it, and has two tests. The first layer is sources."""
    rng, width = random.Random(seed), models // LAYERS
    words, nodes, sources, layer = Words(rng), {}, {}, []

    def described(name, columns, tags=()):
        listed = {one: {"name": one, "description": words.some(3, 10)} for one in columns}
        listed[columns[1]]["tags"] = tags
        return {"name": name, "database": "db", "schema": "dw", "description": words.some(5, 25), "columns": listed}

    for number in range(width):
        name, columns = f"raw_{number}", ["id", *(f"{words.some(1, 2, '_')}_{at}" for at in range(1, COLUMNS))]
        sources[id_ := f"source.bench.{name}"] = {"resource_type": "source", **described(name, columns, ["pii"])}
        layer.append((id_, name, columns))
    for depth in range(LAYERS):
        above, layer = layer, []
        for number in range(width):
            (left_id, left, ours), (right_id, right, theirs) = rng.sample(above, 2)
            columns = ["id", *(f"{words.some(1, 2, '_')}_{at}" for at in range(1, COLUMNS))]
            selected = ", ".join(
                f'coalesce(a."{ours[at]}", b."{rng.choice(theirs)}") as "{columns[at]}"'
                if at % 4 == 0
                else f'a."{ours[at]}" as "{columns[at]}"'
                for at in range(1, COLUMNS)
            )
            sql = (
                f'with a as (select * from "db"."dw"."{left}"), b as (select * from "db"."dw"."{right}")'
                f' select a.id, {selected} from a left join b on a.id = b.id where b."{theirs[2]}" is not null'
            )
            name = f"model_{depth}_{number}"
            code = {"raw_code": sql, "compiled_code": sql, "depends_on": {"nodes": [left_id, right_id]}}
            nodes[id_ := f"model.bench.{name}"] = {"resource_type": "model", **described(name, columns), **code}
            for kind in ("unique", "not_null"):
                test = {"test_metadata": {"name": kind}, "column_name": "id", "depends_on": {"nodes": [id_]}}
                nodes[f"test.bench.{kind}_{name}"] = {"resource_type": "test", "name": f"{kind}_{name}", **test}
            layer.append((id_, name, columns))
    version = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    metadata = {"dbt_schema_version": version, "adapter_type": "postgres", "project_name": "bench"}
    return {"metadata": metadata, "nodes": nodes, "sources": sources}


def load(http, manifest):
    """The seconds until it is searchable, and the job."""
    started = time.perf_counter()
    location = http.post("/v1/dbt", files={"manifest": manifest}).headers["location"]
    while (job := http.get(location, params={"wait": 1}).json())["status"] in ("queued", "running"):
        pass
    assert job["status"] == "succeeded", job
    return time.perf_counter() - started, job


def growth(bench):
    folder, first, again = bench.folder / "dbt", {size: [] for size in SIZES}, []
    manifests = {size: json.dumps(project(size, bench.seed)).encode() for size in SIZES}
    for size in SIZES * ROUNDS:
        shutil.rmtree(folder, ignore_errors=True)
        with lakemark(folder) as server, server.http() as http:
            http.post("/api/metalakes/default/tags", json={"name": "pii", "properties": {"propagate": "true"}})
            # Loading the SQL parser would count against the smaller project.
            http.post("/v1/dbt", files={"manifest": json.dumps(project(10, 0)).encode()}, data={"dry_run": "true"})
            http.get("/v1/jobs/1", params={"wait": 30})
            seconds, job = load(http, manifests[size])
            assert job["dbt"]["traced_columns"] == size * COLUMNS, job
            assert http.get("/v1/search", params={"tag": "pii", "kind": "schemaField"}).json()["total"] > size
            first[size].append(seconds)
            head = http.get("/v1/changes?limit=1").json()["head"]
            again.append(load(http, manifests[size])[0])
            assert http.get("/v1/changes?limit=1").json()["head"] == head
    small, large = (median(first[size]) for size in SIZES)
    work = f"Load a dbt project of {SIZES[1]:,} models, with column lineage"
    yield at_most(work, f"{large:.1f} s", f"{SIZES[0]} models: {small:.1f} s", large / small, 12)
    yield figure("Load that project again, unchanged", f"{median(again[1::2]):.1f} s, 0 log entries")
