"""OpenLineage events, and the entities that they become."""

from tests.support.api import ok
from tests.support.build import dataset

PATH = "/api/v1/lineage"


def job_urn(name="etl.load", namespace="prod"):
    return f"urn:li:dataJob:(urn:li:dataFlow:(openlineage,{name.partition('.')[0]},{namespace}),{name})"


def run_urn(id_):
    return f"urn:li:dataProcessInstance:{id_}"


def urn(name):
    return dataset(name, "bigquery")


def table(name, *columns, namespace="bigquery", derived=None, description=None, **facets):
    """`derived` gives, by column, its sources."""
    if columns:
        facets["schema"] = {"fields": [{"name": one, "type": "string"} for one in columns]}
    if derived:
        facets["columnLineage"] = {"fields": {name: {"inputFields": found} for name, found in derived.items()}}
    if description:
        facets["documentation"] = {"description": description}
    return {"namespace": namespace, "name": name, "facets": facets}


def source(name, field, *transformations, namespace="bigquery"):
    return {"namespace": namespace, "name": name, "field": field, "transformations": list(transformations)}


def event(minute, run="r1", state="COMPLETE", inputs=(), outputs=(), job="etl.load", **job_facets):
    """With no run, a job event."""
    return {
        "eventTime": f"2025-01-01T00:{minute:02}:00Z",
        **({"eventType": state, "run": {"runId": run}} if run else {}),
        "job": {"namespace": "prod", "name": job, "facets": job_facets},
        "inputs": [table(one) if isinstance(one, str) else one for one in inputs],
        "outputs": [table(one) if isinstance(one, str) else one for one in outputs],
    }


def send(site, *events):
    """Gives the warnings."""
    warnings = []
    for one in events:
        reply = site.post(PATH, one)
        assert reply.status_code == 201, reply.text
        warnings += reply.headers.get_list("warning")
    return warnings


def neighbours(site, start, direction="upstream"):
    return set(site.depths(start, direction, depth=1))


def column_names(site, table_urn):
    return [field["fieldPath"] for field in site.aspect(table_urn, "schemaMetadata")["fields"]]


def origins(site, table_urn):
    """The tables that it is made from, directly or through a job."""
    near = neighbours(site, table_urn)
    return {far for one in near for far in (neighbours(site, one) if one.startswith("urn:li:dataJob:") else [one])}


def tag_names(site, holder):
    return sorted(tag["name"] for tag in ok(site.get("/v1/tags", urn=holder))["tags"])


def repeat(site, *events):
    """Sending them again, in either order, must change nothing."""
    head = site.head()
    send(site, *events, *reversed(events))
    assert site.changes(head) == []


def changed(change, previous=None, namespace="bigquery"):
    """The lifecycle facet."""
    was = {"previousIdentifier": {"namespace": namespace, "name": previous}} if previous else {}
    return {"lifecycleStateChange": {"lifecycleStateChange": change, **was}}
