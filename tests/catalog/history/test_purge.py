import time

import pytest

from lakemark.formats.stream_schemas import CHANGE_TOPICS
from lakemark.model.errors import Forbidden
from lakemark.model.records import Caller, iso_time, now_millis
from tests.support.api import encoded, ok
from tests.support.build import column, described, field, schema, tags, upstreams
from tests.support.change_log import kafka_revisions, webhook_changes
from tests.support.server import wait_until
from tests.support.stored_data import FOLDER, ORDERS, RAW, contents, findings, profile
from tests.support.truedat import STRUCTURES, System

WORD = "zanzibar"


def purge(site, **body):
    return ok(site.post("/v1/purge", body))


def a_moment():
    """A time that is after every change so far, and before the next."""
    time.sleep(0.005)
    moment = iso_time(now_millis())
    time.sleep(0.005)
    return moment


def write_the_word(site):
    lineage = upstreams(RAW, columns=[(column(RAW, "id"), column(ORDERS, "id"))])
    lineage["fineGrainedLineages"][0]["transformOperation"] = WORD
    site.write(
        described(RAW, "untouched"),
        described(ORDERS, f"{WORD} " * 2000, name=WORD),
        (ORDERS, "schemaMetadata", schema(field("id", description=WORD))),
        (ORDERS, "upstreamLineage", lineage),
        (column(ORDERS, "id"), "documentation", {"documentations": [{"documentation": WORD}]}),
        (ORDERS, "datasetProfile", {"timestampMillis": 1, "messageId": WORD}),
    )
    assert ORDERS in site.found(WORD)


def files_with_the_word(site):
    try:
        return [p for p in site.settings.data.rglob("*") if p.is_file() and WORD.encode() in p.read_bytes()]
    except FileNotFoundError:
        return ["an index that is being replaced"]


def test_purging_an_entity_leaves_its_values_nowhere_and_the_log_whole(site):
    write_the_word(site)
    before, then = site.changes(), site.head()
    own = [change["revision"] for change in before if ORDERS in change["urn"]]
    assert purge(site, urn=ORDERS) == {"values": len(own), "horizon": site.head()}
    after = site.changes()
    assert [change["revision"] for change in after] == list(range(1, site.head() + 1))
    blank = {"type": "PURGED", "value": None, "previous": None}
    assert after[:then] == [{**change, **blank} if change["revision"] in own else change for change in before]
    assert WORD not in repr(contents(site.settings))
    assert (site.exists(ORDERS), site.found(WORD)) == (False, [])
    wait_until(lambda: not files_with_the_word(site), 20)
    for path in ("/v1/entity", "/v1/tags", "/v1/lineage"):
        assert [site.get(path, urn=u, as_of=then).status_code for u in (ORDERS, column(ORDERS, "id"))] == [410, 410]
        assert site.get(path, urn=RAW, as_of=then).status_code == 200
    assert purge(site, urn=ORDERS)["values"] == 0
    site.write(described(ORDERS, "a new start"))
    assert site.entity(ORDERS, as_of=site.head())["aspects"]["datasetProperties"] == {"description": "a new start"}
    assert findings(site.settings) == []


def test_an_entity_can_keep_its_current_values(site):
    for text in (WORD, "second", "third"):
        site.write(described(ORDERS, text, name=text))
    now = site.entity(ORDERS)
    assert purge(site, urn=ORDERS, keep_current=True) == {"values": 2, "horizon": site.head()}
    assert site.entity(ORDERS) == site.entity(ORDERS, as_of=site.head()) == now
    assert WORD not in repr(contents(site.settings))
    versions = [site.get(f"/aspects/{encoded(ORDERS)}", aspect="datasetProperties", version=n) for n in (1, 2, 3, 0)]
    assert [response.status_code for response in versions] == [410, 410, 200, 200]
    (step,) = ok(site.get(f"/openapi/v2/timeline/v1/{encoded(ORDERS)}", raw=True))
    assert step["rawDiff"] == {"before": None, "after": now["aspects"]["datasetProperties"]}


def test_a_purged_container_still_holds_its_children(lite):
    lite.write((FOLDER, "containerProperties", {"name": WORD}), (ORDERS, "container", {"container": FOLDER}))
    purge(lite, urn=FOLDER)
    assert lite.entity(ORDERS)["path"] == ["sales", "orders"]
    assert WORD not in repr(contents(lite.settings))


def test_purging_before_a_time_keeps_the_catalog_from_then_on(site):
    site.write(described(ORDERS, WORD), described(RAW, "old and still true"), profile(ORDERS, 1, 1))
    early = a_moment()
    site.write(described(ORDERS, "second"), profile(ORDERS, 1, 2), (ORDERS, "globalTags", tags("gold")))
    moment, horizon = a_moment(), site.head()
    site.write(described(ORDERS, "third"))
    site.delete(RAW)

    def readings():
        return [site.get("/v1/entity", urn=u, as_of=at).json() for u in (ORDERS, RAW) for at in (moment, horizon, None)]

    before = readings()
    assert purge(site, before=moment) == {"values": 2, "horizon": horizon}
    assert readings() == before
    assert WORD not in repr(contents(site.settings))
    for path in ("/v1/entity", "/v1/tags", "/v1/lineage"):
        assert [site.get(path, urn=RAW, as_of=at).status_code for at in (early, horizon - 1)] == [410, 410]
    assert f"before revision {horizon} was purged" in site.get("/v1/entity", urn=RAW, as_of=1).json()["detail"]
    assert purge(site, before=early)["values"] == 0
    assert site.get("/v1/entity", urn=RAW, as_of=horizon - 1).status_code == 410
    assert findings(site.settings) == []


def test_followers_pass_over_blanked_rows(lite):
    write_the_word(lite)
    lite.write(described(RAW, "newer"))
    purge(lite, urn=ORDERS)
    purge(lite, before=a_moment())
    assert webhook_changes(lite) == lite.changes()
    assert kafka_revisions(lite) == {change["revision"] for change in lite.changes() if change["type"] != "PURGED"}
    for topic in CHANGE_TOPICS:
        page = ok(lite.get("/openapi/v1/events/poll", topic=topic, offsetId=0, pollTimeoutSeconds=0))
        assert page["offsetId"] == f"{lite.head()}-0"
    assert lite.found("newer") == [RAW]


def test_a_rollback_leaves_what_it_can_no_longer_restore(lite):
    lite.write(described(ORDERS, WORD), run="one")
    lite.write(described(ORDERS, "second"), (ORDERS, "globalTags", tags("gold")), run="two")
    purge(lite, urn=ORDERS, keep_current=True)
    lite.action("runs", "rollback", runId="two", dryRun=False)
    assert (lite.aspect(ORDERS, "datasetProperties"), lite.aspect(ORDERS, "globalTags")) == (
        {"description": "second"},
        None,
    )


def test_truedat_lists_the_versions_that_are_left(lite):
    system = System(lite)
    system.load()
    system.load(STRUCTURES.replace("One row", "A row"))
    purge(lite, before=a_moment())
    assert [one["version"] for one in system.version("db/sales/orders")["versions"]] == [1]
    assert lite.get(f"/api/data_structures/{system.id_of('db/sales/orders')}/versions/0").status_code == 404


def test_a_bad_or_unpermitted_purge_changes_nothing(lite):
    lite.write(described(ORDERS, "first"))
    lite.write(described(ORDERS, "second"))
    before, past = contents(lite.settings), "2020-01-01"
    bad = [{}, {"urn": ORDERS, "before": past}, {"before": past, "keep_current": True}, {"urn": "orders"}]
    for body in (*bad, {"before": "yesterday"}, {"before": "2999-01-01"}, {"urn": ORDERS, "keep": True}):
        assert lite.post("/v1/purge", body).status_code == 400, body
    assert lite.post("/v1/purge", {"urn": RAW}).status_code == 404
    purging, user = lite.services.catalog.purges, Caller("ana", limited=True)
    for attempt in (purging.entity(user, ORDERS, False), purging.before(user, now_millis())):
        with pytest.raises(Forbidden):
            lite.run(attempt)
    assert contents(lite.settings) == before
