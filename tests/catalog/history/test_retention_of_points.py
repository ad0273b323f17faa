import time

import pytest

from lakemark.catalog.history.retention.passes import Pass
from lakemark.model import limits
from lakemark.model.errors import Invalid
from lakemark.model.records import iso_time, now_millis
from lakemark.model.retention import KINDS, parse_ages
from lakemark.store import followers
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.change_log import kafka_revisions, webhook_changes
from tests.support.in_process import open_site
from tests.support.quality import assertion, result, written
from tests.support.retention import DAY, ago, days_left, expire, run_job
from tests.support.stored_data import ORDERS, RAW, contents, findings, profile

PROFILE, USAGE = "datasetProfile", "datasetUsageStatistics"


def point(days, aspect=PROFILE, urn=ORDERS, **fields):
    return urn, aspect, {"timestampMillis": ago(days), **fields}


def usage(days, queries=1):
    return point(days, USAGE, eventGranularity={"unit": "DAY", "multiple": 1}, totalSqlQueries=queries)


def now():
    time.sleep(0.005)
    return now_millis()


def test_ages_are_for_all_kinds_or_for_one():
    assert parse_ages([]) == parse_ages(["never"]) == {}
    assert parse_ages(["2d"]) == parse_ages(["all=48h"]) == dict.fromkeys(KINDS, 2 * DAY)
    assert parse_ages(["runs=1d"]) == {"runs": DAY}
    mixed = parse_ages(["usage=1y, runs=never", "1d"])
    assert mixed == {"usage": 365 * DAY, "profiles": DAY, "checks": DAY, "operations": DAY}
    for bad in ("90", "0d", "-1d", "1.5d", "101y", "30m", "run=1d", "runs=", "=1d", "1d 2d", "runs=1d=2d"):
        with pytest.raises(Invalid):
            parse_ages([bad])


def test_old_points_go_and_health_and_figures_read_as_before(site):
    site.write(described(ORDERS), assertion("filled", ORDERS), *(profile(RAW, ago(d), d) for d in (1, 29, 31, 300)))
    site.write(
        point(50, fieldProfiles=[{"fieldPath": "id", "nullCount": 1}]),
        point(60, rowCount=7),
        point(70, rowCount=6, sizeInBytes=100),
        point(80, rowCount=5, sizeInBytes=90, fieldProfiles=[{"fieldPath": "id", "nullCount": 2}]),
        *(point(d, rowCount=1, partitionSpec={"partition": name}) for d, name in ((40, "a"), (90, "a"), (91, "b"))),
        point(95, rowCount=4, partitionSpec={"type": "QUERY", "partition": "SAMPLE (sample rows 4)"}),
        written(ORDERS, ago(40), "ALTER"),
        *(written(ORDERS, ago(d)) for d in (50, 60)),
        *(result("filled", ORDERS, type_, ago(d)) for d, type_ in ((40, "FAILURE"), (50, "SUCCESS"))),
        *(usage(d) for d in (100, 129, 130)),
    )
    then, before = site.head(), (ok(site.get("/v1/quality", urn=ORDERS)), site.entity(ORDERS))
    assert (before[0]["rows"], before[0]["status"]) == (7, "failing")
    assert expire(site) == (0, 8)
    assert days_left(site, RAW, PROFILE) == [1, 29]
    assert days_left(site, ORDERS, PROFILE) == [40, 50, 60, 70, 91]
    assert days_left(site, ORDERS, "operation") == [40, 50]
    assert days_left(site, ORDERS, USAGE) == [100, 129]
    assert days_left(site, "urn:li:assertion:filled", "assertionRunEvent") == [40]
    assert (ok(site.get("/v1/quality", urn=ORDERS)), site.entity(ORDERS)) == before
    assert site.entity(ORDERS, as_of=1)["urn"] == ORDERS
    assert (site.head(), expire(site), findings(site.settings)) == (then, (0, 0), [])


def test_a_point_goes_once_it_is_both_old_and_superseded(site):
    site.write(*(point(d, rowCount=d) for d in (100, -5000)), *(profile(RAW, ago(d), d) for d in (10, 20)))
    assert expire(site) == (0, 0)
    site.write(point(1, rowCount=1))
    assert (expire(site), days_left(site, ORDERS, PROFILE)) == ((0, 1), [-5000, 1])
    assert (expire(site, "usage", before=ago(15)), expire(site, "profiles", before=ago(15))) == ((0, 0), (0, 1))
    site.write(point(100, rowCount=100))
    assert (expire(site), findings(site.settings)) == ((0, 1), [])


def test_replaced_and_deleted_points_leave_the_log_too(site):
    for words in ("zanzibar", "timbuktu"):
        site.write(point(100, fieldProfiles=[{"fieldPath": words}]), point(1, fieldProfiles=[{"fieldPath": "id"}]))
    site.write(point(2, urn=RAW, messageId="kathmandu"))
    site.delete(RAW)
    site.write(point(1, fieldProfiles=[{"fieldPath": "name"}]), run="later")
    assert expire(site) == (0, 1)
    stored = repr(contents(site.settings))
    assert ["zanzibar" in stored, "timbuktu" in stored, "kathmandu" in stored] == [False, False, True]
    assert expire(site, before=now()) == (0, 0)
    assert "kathmandu" not in repr(contents(site.settings))
    # It cannot bring back what the point replaced, so it leaves the point.
    site.action("runs", "rollback", runId="later", dryRun=False)
    assert (days_left(site, ORDERS, PROFILE), findings(site.settings)) == ([1], [])


def test_a_point_stays_if_the_newer_one_is_rolled_back_during_a_pass(lite):
    lite.write(point(100, rowCount=1))
    lite.write(point(1, rowCount=2), run="wrong")
    store, work = lite.services.store, Pass(lite.services.store.registry, {"profiles": ago(30)}, is_patient=False)
    while (steps := store.snapshot(work.plan)) is not None:
        if len(steps) > 1:
            lite.action("runs", "rollback", runId="wrong", dryRun=False)
        for step in steps:
            store.submit(step).result()
    assert (days_left(lite, ORDERS, PROFILE), expire(lite)) == ([100], (0, 0))


def test_followers_pass_over_what_has_expired(lite):
    lite.write(described(ORDERS), *(point(d, rowCount=d) for d in (100, 1)))
    before, history = lite.changes(), ok(lite.get("/v1/history", urn=ORDERS))
    expire(lite)
    stub = {"aspect": "", "type": "PURGED", "value": None, "actor": ""}
    assert lite.changes() == [one | stub if one["value"].get("rowCount") == 100 else one for one in before]
    assert ok(lite.get("/v1/history", urn=ORDERS)) == history
    assert ok(lite.get("/v1/diff", **{"from": 2}))["entities"] == []
    assert webhook_changes(lite) == lite.changes()
    assert kafka_revisions(lite) == {change["revision"] for change in lite.changes() if change["type"] != "PURGED"}


def test_the_job_waits_for_a_follower_but_not_for_ever(tmp_path, monkeypatch):
    with open_site(tmp_path, retention=parse_ages(["profiles=30d"])) as site:

        def follow(revision):
            site.services.store.submit(lambda db: followers.move(db, "kafka", revision)).result()

        follow(0)
        first = site.write(point(100, rowCount=1))["revision"]
        site.write(point(90, rowCount=1), point(1, rowCount=1), usage(200), usage(1))
        run_job(site)
        assert days_left(site, ORDERS, PROFILE) == [1, 90, 100]
        follow(first)
        run_job(site)
        assert days_left(site, ORDERS, PROFILE) == [1, 90]
        monkeypatch.setattr(limits, "RETENTION_WAIT_DAYS", 0)
        run_job(site)
        assert (days_left(site, ORDERS, PROFILE), days_left(site, ORDERS, USAGE)) == ([1], [1, 200])


def test_there_is_no_job_by_default_and_a_plain_purge_leaves_the_points(lite):
    lite.write(described(ORDERS, "first"), *(point(d, rowCount=d) for d in (100, 1)))
    lite.write(described(ORDERS, "second"))
    assert "retention" not in [job.name for job in lite.services.jobs]
    before, moment = contents(lite.settings), iso_time(now())
    for body in ({"expire": ["tables"]}, {"keep_history": True}, {"expire": "all"}, {"expire": ["all"], "urn": ORDERS}):
        assert lite.post("/v1/purge", {"before": moment, **body}).status_code == 400
    assert lite.post("/v1/purge", {"urn": ORDERS, "expire": ["all"]}).status_code == 400
    assert contents(lite.settings) == before
    assert ok(lite.post("/v1/purge", {"before": moment})) == {"values": 1, "horizon": lite.head()}
    assert days_left(lite, ORDERS, PROFILE) == [1, 100]
    done = ok(lite.post("/v1/purge", {"before": moment, "expire": ["profiles"]}))
    assert (done, findings(lite.settings)) == ({"values": 0, "horizon": lite.head(), "runs": 0, "points": 1}, [])


def test_a_pass_looks_only_at_what_was_written_or_has_come_of_age(lite):
    def statements():
        store, work, seen = lite.services.store, Pass(lite.services.store.registry, {"profiles": ago(30)}, False), []

        def plan(db):
            db._db.set_trace_callback(seen.append)
            try:
                return work.plan(db)
            finally:
                db._db.set_trace_callback(None)

        while (steps := store.snapshot(plan)) is not None:
            for step in steps:
                store.submit(step).result()
        return len(seen)

    counts = []
    for tables in (range(2), range(2, 60)):
        lite.write(*(profile(dataset(f"t{n}"), ago(d), 1) for n in tables for d in (100, 50, 10)[: 2 + n % 2]))
        statements()
        counts.append(statements())
    assert counts[0] == counts[1]
