import gzip
import hashlib
import json
import shutil
from contextlib import closing

import pytest

from lakemark.model.errors import Conflict, Invalid, SetupError
from lakemark.server import backups
from lakemark.server.settings import Settings
from lakemark.store import jobs, webhooks
from lakemark.store.migrate import FORMATS, database_at, open_database, upgrade
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.gravitino import PASSWORD, Lake
from tests.support.in_process import open_site
from tests.support.stored_data import ORDERS, RAW, contents, findings, run_sql, stock

WAYS = {"export": (backups.export, backups.import_), "backup": (backups.back_up, backups.restore)}


def add_webhook(db):
    id_ = webhooks.create(db, "hook", "http://127.0.0.1", webhooks.Selection(), "ana", 0)
    webhooks.set_paused(db, id_, True)
    return id_


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stocked")
    with open_site(folder / "data") as site:
        stock(site)
        site.services.store.submit(lambda db: (add_webhook(db), webhooks.delete(db, add_webhook(db)))).result()
        seen = site.changes(), site.entity(ORDERS, as_of=14), site.lineage(ORDERS), site.found()
    backups.export(site.settings, folder / "all.jsonl")
    return site.settings, seen, (folder / "all.jsonl").read_bytes()


@pytest.mark.parametrize("way", WAYS)
def test_a_copy_goes_to_either_database_and_back_with_equal_contents(stocked, tmp_path, database, way):
    (source, seen, _), (copy, create) = stocked, WAYS[way]
    there, back = Settings(tmp_path / "there", database=database), Settings(tmp_path / "back")
    for number, (old, new) in enumerate([(source, there), (there, back)]):
        assert copy(old, tmp_path / f"{number}.gz") == create(new, tmp_path / f"{number}.gz")
        assert contents(new) == contents(source)
    with open_site(there.data, database=database) as site:
        assert (site.changes(), site.entity(ORDERS, as_of=14), site.lineage(ORDERS), site.found()) == seen
        assert site.write(described(RAW, "goes on"))["revision"] == len(seen[0]) + 1
        assert site.services.store.submit(add_webhook).result() == 3, "the id of a deleted webhook was given again"
        assert findings(there) == []


@pytest.mark.parametrize("way", WAYS)
def test_secrets_travel_sealed_and_open_once_the_key_file_follows(stocked, tmp_path, way):
    (source, *_), (copy, create), target = stocked, WAYS[way], Settings(tmp_path / "data")
    copy(source, tmp_path / "copy")
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in written
    assert (source.data / "secret.key").read_bytes().strip() not in written
    (key,) = create(target, tmp_path / "copy").keys
    assert key in backups.key_warning(target, [key])
    with open_site(target.data) as site:
        lake = Lake(site, "lake", stocked=False)
        assert lake.send("GET", "catalogs/shop").status_code == 503
        shutil.copy(source.data / "secret.key", target.data)
        assert lake.get("catalogs/shop")["catalog"]["properties"]["jdbc-password"] == PASSWORD
    assert backups.key_warning(target, [key]) is None


def test_an_export_is_plain_json_lines_with_every_table_and_a_checksum(stocked):
    source, (log, *_), text = stocked
    *lines, end = text.splitlines(keepends=True)
    header, *records = map(json.loads, lines)
    assert (header["format"], header["version"], header["schema"]) == ("lakemark-export", 1, FORMATS[-1])
    rows = [record for record in records if isinstance(record, list)]
    assert json.loads(end) == {"rows": len(rows), "sha256": hashlib.sha256(b"".join(lines)).hexdigest()}
    changes = [dict(zip(records[0]["columns"], row, strict=True)) for row in rows[: header["revision"]]]
    assert [json.loads(change["value"] or "null") for change in changes] == [change["value"] for change in log]
    with closing(database_at(source.data, None).connect()) as db:
        tables = set(db.column("SELECT name FROM sqlite_master WHERE type = 'table'"))
    assert tables - {r["table"] for r in records if isinstance(r, dict)} == {"alembic_version", "sqlite_sequence"}


def test_a_damaged_export_is_refused_and_leaves_room_for_a_whole_one(stocked, tmp_path, database):
    (source, _, text), target, file = stocked, Settings(tmp_path / "data", database=database), tmp_path / "file"
    lines = text.splitlines(keepends=True)
    for damaged, complaint in [
        (b"", "not a file that"),
        (b"external_id;name\n", "not a file that"),
        (text.replace(b'"version":1', b'"version":2', 1), "version 2"),
        (text.replace(FORMATS[-1].encode() + b'","rev', b'9999","rev', 1), "upgrade Lakemark"),
        (b"".join(lines[:-1]), "cut short"),
        (text[: len(text) // 2], "cut short"),
        (gzip.compress(text)[:-200], "cannot be read past"),
        (text.replace(b"as it came", b"as it went"), "checksum"),
        (text + text, "goes on after"),
        (b"".join([*lines[:3], *lines[2:]]), "a row of changes cannot be stored"),
        (b"".join([*lines[:3], b'[1,"two"]\n', *lines[3:]]), "line 4 is not a row of changes"),
        (text.replace(b'"table":"points"', b'"table":"dots"'), 'the table "dots"'),
    ]:
        file.write_bytes(damaged)
        with pytest.raises(Invalid, match=complaint):
            backups.import_(target, file)
    file.write_bytes(text)
    backups.import_(target, file)
    assert contents(target) == contents(source)


def test_a_damaged_backup_is_refused(stocked, tmp_path):
    backup, target = tmp_path / "backup", Settings(tmp_path / "data")
    with pytest.raises(Invalid, match="not a backup"):
        backups.restore(target, backup)
    backups.back_up(stocked[0], backup)
    file = backup / "catalog.db"
    file.write_bytes(file.read_bytes().replace(b"as it came", b"as it went"))
    with pytest.raises(Invalid, match="checksum"):
        backups.restore(target, backup)
    assert not target.data.exists()


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_overwritten(stocked, tmp_path, database, way):
    (copy, create), path = WAYS[way], tmp_path / "copy"
    with pytest.raises(SetupError, match="there is no catalog"):
        copy(Settings(tmp_path / "data", database=database), path)
    assert list(tmp_path.iterdir()) == []
    copy(stocked[0], path)
    with pytest.raises(Conflict, match="exists already"):
        copy(stocked[0], path)
    with open_site(tmp_path / "data", database=database) as site:
        with pytest.raises(SetupError, match="another Lakemark server"):
            create(site.settings, path)
        site.write(described(dataset("mine")))
    before = contents(site.settings)
    with pytest.raises(Conflict, match="a catalog here already"):
        create(site.settings, path)
    assert contents(site.settings) == before


@pytest.mark.parametrize("way", WAYS)
def test_a_copy_of_an_older_format_leaves_its_source_alone_and_is_migrated(tmp_path, database, way):
    (copy, create), old, new = WAYS[way], Settings(tmp_path), Settings(tmp_path / "new", database=database)
    upgrade(database_at(tmp_path, None), "0004")
    run_sql(old, "INSERT INTO followers (name, revision) VALUES ('early', 0)")
    assert copy(old, tmp_path / "copy").schema == "0004"
    new.data.mkdir()
    open_database(new.data, database)
    create(new, tmp_path / "copy")
    assert "purges" in contents(new).keys() - contents(old).keys()
    assert contents(new)["followers"] == (None, [("early", 0)])


def test_a_job_whose_upload_stayed_behind_fails_and_holds_up_no_other(lite, tmp_path):
    job = lite.services.store.submit(lambda db: jobs.create(db, "t", "load", 1, "queued", "ana", {})).result()
    backups.back_up(lite.settings, tmp_path / "backup")
    backups.restore(Settings(tmp_path / "new"), tmp_path / "backup")
    with open_site(tmp_path / "new") as site:
        found = ok(site.get(f"/v1/jobs/{job.id}"))
    assert (found["status"], "send it again" in found["errors"][0]["message"]) == ("failed", True)
