"""Classifying, and reading the suggestions."""

from tests.support.api import ok
from tests.support.secured import METALAKE


def classify(api, urn=METALAKE, **more):
    queued = api.post("/v1/classify", {"urn": urn, **more})
    assert queued.status_code == 202, queued.text
    job = ok(api.get(f"/v1/jobs/{queued.json()['id']}", wait=60))
    assert job["status"] == "succeeded", job
    return job


def suggested(api, **params):
    """By `table.column`, in order."""
    pages = [ok(api.get("/v1/suggestions", **params))]
    while pages[-1]["cursor"]:
        pages.append(ok(api.get("/v1/suggestions", **params, cursor=pages[-1]["cursor"])))
    return {".".join(one["path"][-2:]): one for page in pages for one in page["suggestions"]}


def decide(api, accept=(), reject=()):
    return api.post("/v1/suggestions", {"accept": [{"urn": u} for u in accept], "reject": [{"urn": u} for u in reject]})
