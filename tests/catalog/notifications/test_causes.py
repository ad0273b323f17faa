"""What makes a message, and what does not."""

import sqlite3
from contextlib import closing

from lakemark.model import limits
from lakemark.model.records import now_millis
from lakemark.store import notices
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, job, removed, schema, tags, upstreams
from tests.support.databases import crawl, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.notices import look, news, watch
from tests.support.quality import checked, job_run, moves, result
from tests.support.secured import grant

RAW, MART, OTHER = map(dataset, ("raw", "mart", "other"))


def pipeline(site):
    """`mart` reads `raw.email`, and `other` reads `raw.id`."""
    site.write(
        (RAW, "schemaMetadata", schema("id", "email")),
        (MART, "schemaMetadata", schema("contact")),
        (OTHER, "schemaMetadata", schema("id")),
        (MART, "upstreamLineage", upstreams(RAW, columns=[(column(RAW, "email"), column(MART, "contact"))])),
        (OTHER, "upstreamLineage", upstreams(RAW, columns=[(column(RAW, "id"), column(OTHER, "id"))])),
    )


def test_a_failure_is_told_when_it_begins_and_again_only_after_a_recovery(site):
    pipeline(site)
    watch(site, MART)
    site.write(*checked("unique", RAW, "SUCCESS"))
    assert news(site) == []
    for time, outcome, is_news in [
        (2, "FAILURE", 1),
        (3, "FAILURE", 0),
        (4, "INIT", 0),
        (5, "ERROR", 0),
        (6, "SUCCESS", 0),
        (7, "FAILURE", 1),
    ]:
        site.write(result("unique", RAW, outcome, time))
        assert news(site) == [["hive.raw is failing: unique"]] * is_news, time


def test_a_job_that_fails_run_after_run_is_one_failure(site):
    site.write(described(MART), moves(job("load"), [RAW], [MART]))
    watch(site, MART)
    for time, outcome, count in [
        (1, "FAILURE", 1),
        (2, None, 0),
        (3, "FAILURE", 0),
        (4, "SUCCESS", 0),
        (5, "FAILURE", 1),
    ]:
        site.write(*job_run(f"run{time}", job("load"), outcome, time))
        assert [lines[0].endswith("load is failing: its last run failed") for lines in news(site)] == [True] * count


def test_failures_together_are_one_message_however_many_tables_they_reach(site):
    below = [dataset(f"t{number}") for number in range(300)]
    site.write(described(RAW), *((table, "upstreamLineage", upstreams(RAW)) for table in below))
    watch(site, "urn:li:dataPlatform:hive", *below[:3])
    site.write(*checked("one", RAW, "FAILURE"))
    site.write(*checked("two", RAW, "FAILURE", field=column(RAW, "id")))
    look(site)
    [message] = ok(site.get("/v1/inbox"))["messages"]
    assert (message["title"], len(message["causes"]), len(message["affected"])) == ("raw is failing 2 checks", 2, 20)


def test_a_column_concerns_only_what_depends_on_it(site):
    pipeline(site)
    watch(site, MART)
    site.write((RAW, "schemaMetadata", schema(field("email", nativeDataType="TEXT"), "added")))
    assert news(site) == []
    site.write((RAW, "schemaMetadata", schema(field("email", nativeDataType="integer"))))
    assert news(site) == [["hive.raw.email was retyped from TEXT to integer"]]
    # The same load takes the lineage away.
    site.write((RAW, "schemaMetadata", schema("id")), (MART, "upstreamLineage", upstreams()))
    assert news(site) == [["hive.raw.email was dropped"]]
    ok(site.post("/v1/purge", {"urn": RAW, "keep_current": True}))
    assert "integer" not in site.get("/v1/inbox").text


def test_a_deleted_table_is_told_to_what_read_it(site):
    pipeline(site)
    watch(site, MART)
    site.write(removed(OTHER))
    assert news(site) == []
    site.write(removed(RAW))
    assert news(site) == [["hive.raw was deleted"]]
    site.write(removed(RAW, False))
    look(site)
    site.delete(RAW)
    [[text]] = news(site)
    assert text.endswith("raw was deleted")


def test_a_ruled_tag_is_told_of_where_it_is_put_and_where_it_is_carried(site):
    pipeline(site)
    watch(site, MART)
    email = column(RAW, "email")
    ok(site.post("/v1/tags", {"urn": MART, "add": ["pii", "plain"], "propagate": True}))
    look(site)
    ok(site.post("/v1/roles", {"name": "rule", "grants": [grant("read", "pii", "deny")]}))
    ok(site.post("/v1/tags", {"urn": MART, "remove": ["pii", "plain"]}))
    assert news(site) == [["hive.mart lost the tag pii"]]
    ok(site.post("/v1/tags", {"urn": email, "add": ["pii", "plain"]}))
    assert news(site) == [["hive.mart.contact got the tag pii"]]
    ok(site.post("/v1/tags", {"urn": email, "remove": ["pii"]}))
    assert news(site) == [["hive.mart.contact lost the tag pii"]]
    ok(site.post("/v1/tags", {"urn": "urn:li:dataPlatform:hive", "add": ["pii"]}))
    assert news(site)[0][0] == "hive got the tag pii"


def test_a_rename_is_no_drop_and_moves_no_tag(site):
    site.write((RAW, "schemaMetadata", schema("id", field("email", globalTags=tags("pii")))), ingestion=True)
    ok(site.post("/v1/tags", {"urn": column(RAW, "email"), "add": ["pii"]}))
    ok(site.post("/v1/roles", {"name": "rule", "grants": [grant("read", "pii", "deny")]}))
    look(site)
    watch(site, RAW)
    site.write((RAW, "schemaMetadata", schema("id", "mail")), ingestion=True)
    assert site.entity(column(RAW, "email"))["urn"] == column(RAW, "mail")
    assert news(site) == []


def test_a_watch_and_a_known_failure_follow_a_merge(site):
    site.write(described(RAW), described(OTHER), *checked("old", OTHER, "FAILURE"))
    watch(site, OTHER)
    assert len(news(site)) == 1
    ok(site.post("/v1/merge", {"keep": RAW, "other": OTHER}))
    assert news(site) == []
    site.write(*checked("new", RAW, "FAILURE"))
    assert news(site) == [["hive.raw is failing: new"]]
    assert [one["urn"] for one in ok(site.get("/v1/watches"))["watches"]] == [RAW]
    ok(site.request("DELETE", "/v1/watches", params={"urn": RAW}))
    assert ok(site.get("/v1/watches"))["watches"] == []


def test_a_twins_failure_is_its_tables(site):
    twin = dataset("raw", "dbt")
    site.write(described(RAW), described(twin), (twin, "siblings", {"siblings": [RAW], "primary": True}))
    watch(site, twin)
    site.write(*checked("unique", twin, "FAILURE"))
    assert news(site) == [["hive.raw is failing: unique"]]


def test_a_crawl_that_keeps_failing_is_told_of_once(tmp_path, database):
    (folder := tmp_path / "files").mkdir()
    path = folder / "shop.db"
    with open_site(tmp_path / "data", database=database, crawl_folders=(folder,)) as site:
        sqlite_file(path, "CREATE TABLE orders (id int)")
        register(site, f"sqlite:///{path}", name="shop")
        crawl(site, "shop")
        watch(site, *site.found(kind="dataset"))
        good = path.read_bytes()
        for content, options, count in [
            (b"x" * 999, {"dry_run": True}, 0),
            (b"x" * 999, {}, 1),
            (b"x" * 999, {}, 0),
            (good, {}, 0),
            (b"x" * 999, {}, 1),
        ]:
            path.write_bytes(content)
            crawl(site, "shop", "succeeded" if content == good else "failed", **options)
            assert [lines[0].startswith("The crawl of shop failed: ") for lines in news(site)] == [True] * count


def test_neither_an_upgrade_nor_a_restart_tells_of_what_is_old(tmp_path):
    with open_site(tmp_path) as site:
        pipeline(site)
        site.write((RAW, "schemaMetadata", schema("id")), *checked("old", RAW, "FAILURE"))
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as db:
        tables = ("watches", "mail_refusals", "notices", "channels", "outbox", "announced", "notifier")
        tables += ("suggestions", "identities", "consumed_offsets", "expiries", "expiry_position")
        db.execute("ALTER TABLE changes DROP COLUMN whole_size")
        db.executescript(
            "".join(f"DROP TABLE {t};" for t in tables) + "UPDATE alembic_version SET version_num = '0011'"
        )
    with open_site(tmp_path) as site:
        watch(site, MART)
        assert news(site) == []
        site.write(*checked("new", RAW, "FAILURE"))
    for expected in ([["hive.raw is failing: new"]], []):
        with open_site(tmp_path) as site:
            assert news(site) == expected


def test_an_inbox_is_bounded_and_paged(site, monkeypatch):
    monkeypatch.setattr(limits, "INBOX_MESSAGES", 3)
    site.write(described(RAW))
    watch(site, RAW)
    for number in range(5):
        site.write(*checked(f"c{number}", RAW, "FAILURE"))
        look(site)
    first = ok(site.get("/v1/inbox", limit=2))
    second = ok(site.get("/v1/inbox", limit=2, cursor=first["cursor"]))
    assert [one["causes"][0]["text"][-2:] for one in first["messages"] + second["messages"]] == ["c4", "c3", "c2"]
    assert second["cursor"] is None
    ok(site.post("/v1/inbox/read", {"through": first["cursor"]}))
    assert ok(site.get("/v1/inbox"))["unread"] == 1
    site.services.store.submit(lambda db: notices.sweep(db, now_millis() + 91 * 86_400_000)).result()
    assert ok(site.get("/v1/inbox"))["messages"] == []


def test_a_bad_watch_is_refused(lite, monkeypatch):
    monkeypatch.setattr(limits, "WATCHES", 1)
    pipeline(lite)
    watch(lite, RAW, RAW)
    tried = ("nonsense", column(RAW, "id"), dataset("absent"), MART)
    assert [lite.post("/v1/watches", {"urn": urn}).status_code for urn in tried] == [400, 400, 404, 413]
