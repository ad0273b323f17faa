"""Folders of Parquet and Delta tables, local and on S3."""

import json
import os
import shutil
import socket
from ipaddress import ip_address
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from lakemark.catalog.access import allow_list
from lakemark.model import limits
from lakemark.model.columns import column_name
from tests.support.certificates import self_signed, tls_relay
from tests.support.databases import (
    assert_crawling_again_adds_nothing,
    column_urn,
    columns_of,
    crawl,
    pii_columns,
    points_of,
    register,
    table_urn,
    tag_as_pii,
    warnings_of,
)
from tests.support.in_process import open_site
from tests.support.s3 import SECRET, running_s3
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

pytestmark = pytest.mark.heavy

PEOPLE = pa.table(
    {"id": [1, 2], "contact": [{"email": "a"}, {"email": "b"}], "phones": [[{"number": "1"}], []], "day": ["x", "y"]}
)
COLUMNS = ["id", "contact", "contact.email", "phones", "phones.number", "day"]


@pytest.fixture
def root(sources):
    (root := sources / "lake" / "raw").mkdir(parents=True)
    pq.write_table(PEOPLE, root / "people.parquet")
    pq.write_table(pa.table({"total": [1.5]}), root / "orders.parquet")
    pq.write_to_dataset(PEOPLE, root / "events", partition_cols=["day"])
    write_deltalake(root.parent / "gold", PEOPLE, description="The best", partition_by=["day"])
    return root.parent


@pytest.fixture(scope="module")
def s3():
    with running_s3() as started:
        yield started


def at(path, platform="file"):
    return table_urn(str(path).strip("/"), platform)


def figures(site, table):
    return [one.get("rowCount") for one in points_of(site, table, "datasetProfile")]


def s3_url(bucket, endpoint):
    return f"s3://key:{quote(SECRET)}@{bucket}/lake?endpoint={endpoint}"


@pytest.mark.parametrize("platform", ["file", "s3"])
def test_each_table_has_its_columns_and_figures_and_a_damaged_file_is_named(crawler, root, s3, platform, caplog):
    (root / "raw" / "cut.parquet").write_bytes((root / "raw" / "people.parquet").read_bytes()[:-20])
    (root / "raw" / "events" / "_SUCCESS").touch()
    url, top = f"file://{root}", root
    if platform == "s3":
        s3.upload(root, "whole")
        url, top = s3_url("whole", s3.endpoint), "whole/lake"
    job = crawl(crawler, register(crawler, url))
    assert job["examples"]["added"] == [
        "lake.gold",
        *(f"lake/raw.{n}" for n in ("events", "orders.parquet", "people.parquet")),
    ]
    ((name, warning),) = warnings_of(job).items()
    assert (name, f"{top}/raw/cut.parquet" in warning) == ("lake/raw.cut.parquet", True)
    gold = at(f"{top}/gold", "delta-lake")
    for table in (gold, at(f"{top}/raw/events", platform), at(f"{top}/raw/people.parquet", platform)):
        assert (list(columns_of(crawler, table)), figures(crawler, table)) == (COLUMNS, [2])
        assert points_of(crawler, table, "operation")[0]["lastUpdatedTimestamp"] > 10**12
    assert columns_of(crawler, gold)["phones"] == "array<struct<number:string>>"
    assert crawler.aspect(at(f"{top}/gold", platform), "datasetProperties")["description"] == "The best"
    assert_crawling_again_adds_nothing(crawler, "lake")
    assert "s3cr3t" not in str([crawler.changes(), crawler.sql("SELECT settings, state FROM jobs"), caplog.text])


def test_a_table_that_gets_damaged_stays_and_one_that_goes_is_deleted(crawler, root):
    crawl(crawler, register(crawler, f"file://{root}"))
    (root / "gold" / "_delta_log" / f"{1:020}.json").write_text("{not json")
    (root / "raw" / "events" / "day=x" / "torn.parquet").write_text("PAR1")
    (root / "raw" / "orders.parquet").unlink()
    job = crawl(crawler, "lake")
    warnings = warnings_of(job)
    assert (f"{root}/gold/_delta_log" in warnings["lake.gold"], "torn.parquet" in warnings["lake/raw.events"]) == (
        True,
        True,
    )
    assert (job["examples"]["deleted"], job["report"]["dropped_columns"]) == (["lake/raw.orders.parquet"], 0)
    assert figures(crawler, at(root / "raw/events")) == [None, 2]


def test_a_delta_table_is_followed_through_writes_a_checkpoint_and_a_move(crawler, root):
    crawl(crawler, register(crawler, f"file://{root}"))
    tag_as_pii(crawler, column_urn(at(root / "gold", "delta-lake"), "contact.email"))
    write_deltalake(root / "gold", PEOPLE.append_column("new", [[1, 2]]), mode="append", schema_mode="merge")
    DeltaTable(root / "gold").create_checkpoint()
    DeltaTable(root / "gold").delete("day = 'x'")
    (root / "gold" / "_delta_log" / f"{0:020}.json").unlink()
    (root / "gold").rename(root / "raw" / "best")
    job, moved = crawl(crawler, "lake"), at(root / "raw/best", "delta-lake")
    assert job["report"]["renamed_tables"] == [{"table": "lake/raw.best", "former": "lake.gold", "is_suspected": False}]
    assert (list(columns_of(crawler, moved)), pii_columns(crawler, moved)) == ([*COLUMNS, "new"], ["contact.email"])
    assert len(figures(crawler, moved)) == len(points_of(crawler, moved, "operation")) == 2
    assert_crawling_again_adds_nothing(crawler, "lake")


def test_a_folder_that_is_one_table_is_read_up_to_the_limit_of_footers(crawler, root, monkeypatch):
    monkeypatch.setattr(limits, "PARQUET_FOOTERS", 1)
    for folder, platform, rows in ((root / "raw/events", "file", None), (root / "gold", "delta-lake", 2)):
        assert crawl(crawler, register(crawler, f"file://{folder}"))["counts"]["added"] == 1
        assert (list(columns_of(crawler, at(folder, platform))), figures(crawler, at(folder, platform))) == (
            COLUMNS,
            [rows],
        )


def test_nothing_outside_the_allowed_folders_is_read(crawler, root, sources, tmp_path):
    crawl(crawler, register(crawler, f"file://{root}"))
    outside = shutil.copytree(root, tmp_path / "outside")
    pq.write_table(pa.table({"private": [1]}), outside / "private.parquet")
    (root / "leak.parquet").symlink_to(outside / "private.parquet")
    shutil.rmtree(root / "raw" / "events")
    (root / "raw" / "events").symlink_to(outside)
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.parquet")
    first = f"_delta_log/{0:020}.json"
    (root / "gold" / first).unlink()
    (root / "gold" / first).symlink_to(outside / "gold" / first)
    log = shutil.copytree(outside / "gold", root / "pointing") / "_delta_log"
    sidecar = {"sidecar": {"path": f"file://{outside}/private.parquet", "sizeInBytes": 1, "modificationTime": 1}}
    (log / f"{0:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json").write_text(json.dumps(sidecar))
    job = crawl(crawler, "lake")
    warnings = warnings_of(job)
    assert all("--crawl-folder" in warnings[f"lake/{name}"] for name in ("leak.parquet", "raw/events", f"gold/{first}"))
    assert "its checkpoint names" in warnings["lake.pointing"]
    assert (job["counts"]["added"], job["counts"]["changed"], job["counts"]["deleted"]) == (0, 0, 0)
    for path in (outside, f"{sources}/../outside", root / "raw" / "events"):
        assert "--crawl-folder" in crawler.post("/v1/databases", {"url": f"file://{path}"}).text


def test_awkward_names_stop_nothing(crawler, sources):
    twice = pa.Table.from_arrays(
        [pa.array([1]), pa.array([2]), pa.array([{"b": 1}]), pa.array([3])], ["x", "x", "a", "a.b"]
    )
    pq.write_table(twice, sources / "a, (b).parquet")
    shutil.copy(sources / "a, (b).parquet", os.fsencode(sources) + b"/\xff.parquet")
    job = crawl(crawler, register(crawler, f"file://{sources}"))
    assert (job["counts"]["added"], job["report"]["columns"], list(warnings_of(job))) == (1, 3, ["sources/?.parquet"])


@pytest.mark.parametrize("event_first", [True, False])
def test_a_job_and_a_datahub_connector_meet_the_crawled_table(crawler, root, event_first):
    def report():
        event = {
            "eventType": "COMPLETE",
            "eventTime": "2026-01-01T00:00:00Z",
            "producer": "test",
            "run": {"runId": "80a083e8-7026-4e79-81be-64bd76c43a11"},
            "job": {"namespace": "etl", "name": "refine"},
            "inputs": [{"namespace": "file", "name": f"{root}/raw/events"}],
            "outputs": [{"namespace": "file", "name": f"{root}/gold"}],
        }
        assert crawler.post("/api/v1/lineage", event).status_code < 300

    steps = [report, lambda: crawl(crawler, register(crawler, f"file://{root}"))]
    for step in steps if event_first else steps[::-1]:
        step()
    gold = at(root / "gold", "delta-lake")
    assert crawler.entity(at(root / "raw/events"))["urn"] in crawler.depths(gold, depth=3)
    tag_as_pii(crawler, column_urn(gold, "contact.email"))
    schema = crawler.aspect(gold, "schemaMetadata")
    for field in schema["fields"]:
        field["fieldPath"] = "[version=2.0].[type=struct]." + field["fieldPath"].replace(".", ".[type=string].")
        field["nativeDataType"] = "its own spelling"
    say(
        crawler,
        "delta-lake",
        (gold, "schemaMetadata", schema),
        (gold, "container", {"container": "urn:li:container:a"}),
    )
    assert list(map(column_name, pii_columns(crawler, gold))) == ["contact.email"]
    assert_crawling_again_adds_nothing(crawler, "lake")
    write_deltalake(root / "gold", PEOPLE.append_column("new", [[1, 2]]), mode="append", schema_mode="merge")
    report = crawl(crawler, "lake")["report"]
    assert (pii_columns(crawler, gold), report["dropped_columns"]) == (["contact.email"], 0)


def test_a_limited_user_crawls_a_folder_into_a_system_of_their_own(tmp_path, root, sources, database):
    with secured_site(tmp_path / "data", crawl_folders=(sources,), database=database) as admin:
        creator = admin.user("creator", ("create_catalog", METALAKE))
        job = crawl(creator, register(creator, f"file://{root}"))
        assert (job["counts"]["added"], warnings_of(job), figures(creator, at(root / "gold", "delta-lake"))) == (
            4,
            {},
            [2],
        )
        assert crawl(admin, register(admin, f"file://{root}", name="again"))["counts"]["added"] == 4
        assert_crawling_again_adds_nothing(creator, "lake")


def test_s3_is_reached_only_at_the_addresses_that_were_checked(tmp_path, root, s3, monkeypatch):
    resolve = socket.getaddrinfo

    def only_loopback(host, *more, **options):
        assert host == "127.0.0.1"
        return resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(allow_list, "look_up", lambda _: [ip_address("127.0.0.1")])
    s3.upload(root, "pinned")
    with open_site(tmp_path / "data", crawl_allow=("objects",)) as site:
        assert "--crawl-allow" in site.post("/v1/databases", {"url": s3_url("pinned", s3.endpoint)}).text
        assert crawl(site, register(site, s3_url("pinned", f"http://objects:{s3.port}")))["counts"]["added"] == 4


def test_s3_is_verified_and_never_gets_the_servers_own_key(lite, root, s3, tmp_path, monkeypatch):
    s3.upload(root, "secure")
    # The mock shares this process, and reads the environment when it makes its first error.
    with pytest.raises(s3.client.exceptions.NoSuchBucket):
        s3.client.list_objects_v2(Bucket="absent")
    for name, value in {"AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "own", "AWS_PROFILE": "absent"}.items():
        monkeypatch.setenv(name, value)
    certificate, key = self_signed(tmp_path)
    with tls_relay(certificate, key, s3.port) as port:
        url = s3_url("secure", f"https://127.0.0.1:{port}")
        assert "certificate verify failed" in lite.post("/v1/databases", {"url": url}).text
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert crawl(lite, register(lite, url))["counts"]["added"] == 4
        assert "NoSuchBucket" in lite.post("/v1/databases/test", {"url": url.replace("secure", "absent")}).text
    # The objects are private, and this server refuses them only to a request with no signature.
    job = crawl(lite, register(lite, f"s3://secure/lake?endpoint={s3.endpoint}", name="anonymous"))
    assert (job["counts"]["added"], len(warnings_of(job))) == (0, 4)
