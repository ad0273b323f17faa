"""However early pages are cut, following their cursors gives what one page would."""

import pytest

from lakemark.catalog.history import timeline
from lakemark.model import limits
from tests.support.api import encoded, ok
from tests.support.build import dataset, described


def paged(site, path, key, **params):
    found, cursors = [], [None]
    while len(cursors) == 1 or cursors[-1]:
        page = ok(site.get(path, cursor=cursors[-1], limit=1000, **params))
        assert page["cursor"] is None or page["cursor"] not in cursors
        found, cursors = found + page[key], [*cursors, page["cursor"]]
    return found


def readings(site, start):
    steps = [step for urn in (None, dataset("t0")) for step in paged(site, "/v1/history", "steps", urn=urn)]
    return (
        # A commit that is larger than a page comes as several steps.
        [(step["urn"], one["text"]) for step in steps for one in step["differences"]],
        [paged(site, "/v1/diff", "entities", urn=urn, **{"from": start}) for urn in (None, "urn:li:dataPlatform:hive")],
        site.changes(),
        ok(site.get(f"/openapi/v2/timeline/v1/{encoded(dataset('t0'))}")),
        site.action("aspects", "getTimeseriesAspectValues", urn=dataset("t0"), entity="dataset", aspect="operation"),
    )


@pytest.mark.parametrize(
    "cut", [(limits, "LOG_PAGE_BYTES", 1), (timeline, "_PAGE_BYTES", 1), (timeline, "SKIPPING_SECONDS", -1)]
)
def test_every_read_of_the_log_advances_and_misses_nothing(site, monkeypatch, cut):
    site.write(described(dataset("first")))
    start = site.head()
    for take in range(4):
        site.write(*(described(dataset(f"t{n}"), f"take {take}") for n in range(3)))
        point = {"timestampMillis": take, "lastUpdatedTimestamp": take, "operationType": "INSERT"}
        site.write((dataset("t0"), "operation", point))
    whole = readings(site, start)
    assert all(whole) and len(whole[-1]["values"]) == 4
    monkeypatch.setattr(*cut)
    assert readings(site, start) == whole
