"""Small manifests, and short ways to load them and to look at the outcome."""

import json
import re

from tests.support.api import ok
from tests.support.databases import column_urn, table_urn

PII = "urn:li:tag:pii"


def _head(kind, version, time="2025-01-01T00:00:00Z", **more):
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v{version}.json",
        "generated_at": time,
        **more,
    }


def model(name, sql, materialized="table", **more):
    """`sql` names tables as `{name}`."""
    config = {"materialized": materialized, **more.pop("config", {})}
    return {"resource_type": "model", "name": name, "alias": name, "raw_code": sql, "config": config, **more}


def source(name, **more):
    return {"resource_type": "source", "name": name, "identifier": name, **more}


def check(kind, table, column):
    metadata = {"name": kind, "kwargs": {"column_name": column, "model": f"ref('{table}')"}}
    given = {"test_metadata": metadata, "column_name": column, "raw_code": f"{{{table}}}"}
    return {"resource_type": "test", "name": f"{kind}_{table}_{column}", **given}


def exposure(name, table, **more):
    return {"resource_type": "exposure", "name": name, "type": "dashboard", "raw_code": f"{{{table}}}", **more}


def columns(**described):
    """Each is its tags, or all of its fields."""
    return {n: {"name": n, **(one if isinstance(one, dict) else {"tags": one})} for n, one in described.items()}


def manifest(*resources, project="shop", adapter="postgres", database="db", schema="public", compiled=True):
    ids = {one["name"]: f"{one['resource_type']}.{project}.{one['name']}" for one in resources}
    made = {"metadata": _head("manifest", 12, adapter_type=adapter, project_name=project, invocation_id="m")}
    made |= {"nodes": {}, "sources": {}, "exposures": {}}
    for one in resources:
        read = re.findall(r"\{(\w+)\}", sql := one.get("raw_code", ""))
        sql = re.sub(r"\{(\w+)\}", rf"{database}.{schema}.\1", sql)
        node = {"database": database, "schema": schema, "depends_on": {"nodes": [ids[name] for name in read]}}
        part = {"source": "sources", "exposure": "exposures"}.get(one["resource_type"], "nodes")
        made[part][ids[one["name"]]] = {**node, "compiled_code": sql if compiled else None, **one}
    return made


def catalog(time="2025-01-01T00:00:01Z", **tables):
    """By `model_NAME` or `source_NAME`, the type of each column."""
    nodes = {
        key.replace("_", ".shop.", 1): {
            "columns": {name: {"name": name, "type": typed[name], "index": at} for at, name in enumerate(typed)}
        }
        for key, typed in tables.items()
    }
    return {"metadata": _head("catalog", 1, time), "nodes": nodes}


def run_results(which, failures=None, **statuses):
    results = [{"unique_id": f"test.shop.{n}", "status": one, "failures": failures} for n, one in statuses.items()]
    return {"metadata": _head("run-results", 6), "args": {"which": which}, "results": results}


def files_in(folder):
    names = ("manifest", "catalog", "run_results", "sources")
    return {name: path.read_bytes() for name in names if (path := folder / f"{name}.json").exists()}


def send(site, manifest=None, **given):
    """Dictionaries and bytes are files, and the rest are settings."""
    given |= {"manifest": manifest} if manifest is not None else {}
    bodies = {name: json.dumps(one).encode() if isinstance(one, dict) else one for name, one in given.items()}
    files = {name: (f"{name}.json", body) for name, body in bodies.items() if isinstance(body, bytes)}
    return site.request("POST", "/v1/dbt", files=files, data={k: v for k, v in given.items() if k not in files})


def load(site, manifest, status="succeeded", **given):
    """Gives the job, once it has ended."""
    job = ok(send(site, manifest, **given))
    while job["status"] in ("queued", "running"):
        job = ok(site.get(f"/v1/jobs/{job['id']}", wait=30))
    assert job["status"] == status, job
    return job


def urn(name, platform="postgres", schema="db.public"):
    """Of a table, or of `table.column`."""
    table, _, column = name.partition(".")
    return column_urn(urn(table, platform, schema), column) if column else table_urn(f"{schema}.{table}", platform)


def fields(site, table):
    return {field["fieldPath"]: field for field in (site.aspect(table, "schemaMetadata") or {}).get("fields", ())}


def edges(site, table):
    """By column, its sources as `table.column`."""

    def short(column):
        name, _, path = column.removesuffix(")").rpartition(",")
        return f"{name.split(',')[1].rpartition('.')[2]}.{path}"

    found = {}
    for edge in (site.aspect(table, "upstreamLineage") or {}).get("fineGrainedLineages", ()):
        found.setdefault(short(edge["downstreams"][0]).partition(".")[2], set()).update(map(short, edge["upstreams"]))
    return found


def propagate_pii(site):
    ok(site.post("/api/metalakes/default/tags", {"name": "pii", "properties": {"propagate": "true"}}))


def has_pii(site, target):
    return any(tag["urn"] == PII for tag in ok(site.get("/v1/tags", urn=target))["tags"])
