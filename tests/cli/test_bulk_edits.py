"""The commands, with a real crawl and a real spreadsheet."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.api import ok
from tests.support.bulk_edits import download, parse, saved, values
from tests.support.server import Server

pytestmark = pytest.mark.heavy

ODD = ["007", "1/2", "true", "50%", "1e5", "12345678901234567890", "2024-01-31", "=1+1", "- a\n- b", "'tis", " x "]
ODD += [
    'say "hi"; or, not',
    "a\r\nb\tc",
    "a\tb",
    "東京 é 🙂",
    "long " * 10_000,
    "a\x00b\x07",
    "$5",
    "(5)",
    "10:30",
    "a,-b",
]


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, "--crawl-folder", tmp_path) as started:
        yield started


def through_libreoffice(path, separator):
    """Opens it with special numbers detected, saves a workbook, and saves that as CSV."""
    if not (soffice := shutil.which("soffice")):
        pytest.skip("needs LibreOffice Calc")
    office = [soffice, f"-env:UserInstallation={(path.parent / 'office').as_uri()}", "--headless"]
    for arguments in (
        ("--infilter=Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true", "--convert-to", "ods", path),
        ("--convert-to", f"csv:Text - txt - csv (StarCalc):{ord(separator)},34,76", path.with_suffix(".ods")),
    ):
        subprocess.run([*office, *arguments], cwd=path.parent, check=True, capture_output=True, timeout=300)


def test_a_thousand_edits_saved_by_libreoffice_load_survive_a_crawl_and_roll_back(server):
    database, file = server.folder / "shop.db", server.folder / "shop.csv"
    with closing(sqlite3.connect(database)) as db:
        db.execute(f"CREATE TABLE wide ({', '.join(f'c{n} text' for n in range(450))})")
        db.executescript("".join(f"CREATE TABLE t{n} (id{n} int);" for n in range(50)))
    server.lakemark("crawl", f"sqlite:///{database}", "--name", "shop")
    for n, text in enumerate(ODD):
        urn = download(server, q=f"t{n}")[f"id{n}"]["urn"]
        server.write((urn.partition("(")[2].rpartition(",")[0], "editableDatasetProperties", {"description": text}))
    before = download(server)

    server.lakemark("edit", "download", "--kind", "dataset", "--columns", "-o", "shop.csv")
    server.lakemark("edit", "download", "-o", "shop.csv", code=5)
    rows = parse(file.read_bytes())
    for n in range(450):
        rows[f"c{n}"].update(description=f'Größe {n}; "net",\nin €', tags="checked")
    for n in range(50):
        rows[f"t{n}"].update(owners="Ana Ruiz", domain="Sales")
    file.write_bytes(saved(rows).encode("utf-8-sig"))
    through_libreoffice(file, ";")
    assert file.read_text().startswith("name;")

    refused = server.lakemark("edit", "load", "shop.csv", code=3).stderr
    assert re.search(r'shop.csv line \d+: there is no tag "checked"', refused) and "--create" in refused
    head = server.head()
    assert "Would store 1,000 changes" in server.lakemark("edit", "load", "shop.csv", "--create", "--dry-run").stdout
    assert server.head() == head
    done = server.lakemark("edit", "load", "shop.csv", "--create")
    assert "Stored 1,000 changes" in done.stdout and "a spreadsheet probably" in done.stderr

    with closing(sqlite3.connect(database)) as db:
        db.execute("ALTER TABLE wide ADD COLUMN later text")
    server.lakemark("crawl", "shop")
    after = download(server)
    assert after.pop("later")
    for name, row in rows.items():
        assert [after[name][title] for title in ("description", "owners", "domain")] == [
            row[title] for title in ("description", "owners", "domain")
        ]
    assert sum(row["tags"] == "checked (direct)" for row in after.values()) == 450

    run = done.stdout.split()[-1]
    assert run in server.lakemark("edit", "list").stdout
    assert "51" in server.lakemark("edit", "rollback", run).stdout
    after = download(server)
    del after["later"]
    assert values(after) == values(before)
    assert ok(server.get("/v1/search", tag="checked"))["total"] == 0


def test_a_structures_file_names_the_columns_that_it_ignores(server):
    (server.folder / "s.csv").write_text("external_id,name,group,type,owner,m:kept,tags,\nt,t,g,Table,ana,1,pii,\n")
    said = 'columns "owner" and "tags" are ignored'
    assert said in server.lakemark("load", "--system", "crm", "--create-system", "s.csv").stderr
    assert said.replace('"', "&#34;") in server.get("/ui/jobs/1").text
