"""Writes that bear on health."""

from tests.support.build import STAMP


def assertion(name, subject, **definition):
    custom = {"type": "rule", "entity": subject, **definition}
    return (
        f"urn:li:assertion:{name}",
        "assertionInfo",
        {"type": "CUSTOM", "description": name, "customAssertion": custom},
    )


def result(name, subject, type_, time=1):
    urn = f"urn:li:assertion:{name}"
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": {"type": type_}}
    return urn, "assertionRunEvent", {**event, "assertionUrn": urn, "asserteeUrn": subject}


def checked(name, subject, type_, time=1, **definition):
    return assertion(name, subject, **definition), result(name, subject, type_, time)


def incident(name, subject, state="ACTIVE"):
    status = {"state": state, "lastUpdated": STAMP}
    info = {"type": "OPERATIONAL", "title": name, "entities": [subject], "status": status, "created": STAMP}
    return f"urn:li:incident:{name}", "incidentInfo", info


def tested(subject, failing=(), passing=()):
    sides = {"failing": ("FAILURE", failing), "passing": ("SUCCESS", passing)}
    listed = {
        side: [{"test": f"urn:li:test:{n}", "type": type_} for n in names] for side, (type_, names) in sides.items()
    }
    return subject, "testResults", listed


tested.__test__ = False


def job_run(name, job, type_, time):
    """With no type, it has only started."""
    urn, event = f"urn:li:dataProcessInstance:{name}", {"timestampMillis": time, "status": "STARTED"}
    if type_:
        event |= {"status": "COMPLETE", "result": {"type": type_, "nativeResultType": type_}}
    links = {"parentTemplate": job, "upstreamInstances": []}
    return (urn, "dataProcessInstanceRelationships", links), (urn, "dataProcessInstanceRunEvent", event)


def written(table, time, type_="INSERT"):
    return table, "operation", {"timestampMillis": time, "lastUpdatedTimestamp": time, "operationType": type_}


def moves(job, inputs, outputs):
    return job, "dataJobInputOutput", {"inputDatasets": list(inputs), "outputDatasets": list(outputs)}
