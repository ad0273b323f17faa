import random
import shutil

import pytest

from lakemark.model import codec
from lakemark.search.documents import Documents
from lakemark.search.embedded import TantivyEngine
from lakemark.search.engine import Position
from lakemark.server import backups
from lakemark.server.settings import Settings
from lakemark.server.verification import verify
from tests.store.test_against_a_model import TABLES, WORDS, random_write
from tests.support.api import ok
from tests.support.build import column, dataset, described, upstreams
from tests.support.in_process import open_site
from tests.support.stored_data import FOLDER, ORDERS, RAW, findings, profile, run_sql, stock


def id_of(urn):
    return f"(SELECT id FROM nodes WHERE urn = '{urn}')"


TEXTS = f"node = {id_of(ORDERS)} AND aspect = 'datasetProperties'"
FIRST = f"(SELECT min(revision) FROM changes WHERE {TEXTS})"
TOTAL = column(ORDERS, "total")
DAMAGE = [
    ("DELETE FROM changes WHERE revision IN (5, 6)", "log: revisions 5 to 6 are missing"),
    ("UPDATE changes SET time = 1 WHERE revision = 9", "log: revision 9 is dated before revision 8"),
    (("UPDATE changes SET value = ? WHERE revision = 2", b'{"na'), "log: the value of revision 2 is not a JSON"),
    ((f"UPDATE changes SET value = ? WHERE revision = {FIRST}", b""), "is blank, and no purge covers it"),
    (f"UPDATE changes SET previous = NULL WHERE {TEXTS}", f"does not follow on from the change before it to {ORDERS}"),
    (f"UPDATE aspects SET revision = {FIRST} WHERE {TEXTS}", f"values: {ORDERS}, datasetProperties: the current value"),
    (f"DELETE FROM aspects WHERE {TEXTS}", "the current value is absent, but by the log it is revision"),
    (f"INSERT INTO aspects (node, aspect, revision, created) VALUES ({id_of(RAW)}, 'x', 1, 1)", "log it is absent"),
    ("DELETE FROM points", f"values: {ORDERS}, datasetProfile: the point of revision"),
    (f"UPDATE nodes SET name = 'other' WHERE urn = '{ORDERS}'", f'tree: {ORDERS} is named "other" in the tree'),
    (f"UPDATE nodes SET parent = 1 WHERE urn = '{ORDERS}'", f"is not where its values put it, under {FOLDER}"),
    (f"UPDATE nodes SET state = 2 WHERE urn = '{RAW}'", "is soft-deleted in the tree, but live by its values"),
    (f"UPDATE nodes SET state = 1 WHERE urn = '{dataset('gone')}'", "is in the tree, but has no current values"),
    (f"UPDATE nodes SET parent = {id_of(ORDERS)} WHERE urn = '{FOLDER}'", f"tree: {FOLDER} is inside itself"),
    (f"UPDATE nodes SET segment = 'id' WHERE urn = '{TOTAL}'", 'both have the segment "id"'),
    (f"DELETE FROM nodes WHERE urn = '{TOTAL}'", 'lists the column "total", which the tree does not have'),
    (f"UPDATE nodes SET segment = 'id' WHERE urn = '{column(RAW, 'id')}'", "its table's schema does not list it"),
    (f"DELETE FROM nodes WHERE urn = '{FOLDER}'", "tree: nodes.parent names the node"),
    (f"UPDATE external_ids SET node = {id_of(RAW)} WHERE key = 'db'", 'is found by the external id "db"'),
    (f"DELETE FROM edges WHERE target = {id_of(RAW)}", f"edges: the edge {ORDERS} DownstreamOf {RAW} is missing"),
    (f"UPDATE edges SET target = {id_of(FOLDER)} WHERE target = {id_of(RAW)}", f"DownstreamOf {FOLDER} is stored, but"),
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("sound")) as site:
        stock(site)
    return site.settings


@pytest.fixture
def copy(sound, tmp_path):
    return Settings(shutil.copytree(sound.data, tmp_path / "data"))


def test_a_sound_catalog_has_no_faults_and_all_of_it_is_looked_at(site):
    stock(site)
    report = verify(site.settings)
    assert (report.findings, report.notes, report.revision) == ([], [], site.head())
    counts = {table: site.sql(f"SELECT count(*) FROM {table}")[0][0] for table in ("changes", "nodes", "edges")}
    assert report.checked == {**counts, "documents": ok(site.post("/v1/reindex"))["documents"]}


@pytest.mark.parametrize(("statement", "finding"), DAMAGE, ids=range(len(DAMAGE)))
def test_damage_to_the_store_is_reported(copy, statement, finding):
    run_sql(copy, statement)
    assert finding in "\n".join(findings(copy))


def test_damage_is_reported_alike_on_postgres(copy, tmp_path, new_postgres):
    other = Settings(tmp_path / "other", database=new_postgres())
    backups.export(copy, tmp_path / "export")
    backups.import_(other, tmp_path / "export")
    for settings in (copy, other):
        run_sql(settings, *(statement for statement, _ in DAMAGE[::2]))
    assert sorted(findings(other)) == sorted(findings(copy))
    assert verify(other).faults.keys() == {"log", "values", "tree", "edges"}


@pytest.mark.parametrize("start", [0, 8192])
def test_a_damaged_file_is_reported(copy, start):
    with (copy.data / "catalog.db").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 8192)
    assert verify(copy).faults.keys() == {"file"}


def test_an_index_that_missed_changes_is_reported_and_one_that_lags_is_not(copy, tmp_path, registry):
    shutil.copytree(copy.data / "index", tmp_path / "earlier")
    with open_site(copy.data) as site:
        site.write(described(dataset("new")), described(ORDERS, "reworded"))
        site.delete(RAW)
        (position,) = site.sql("SELECT revision, time FROM changes ORDER BY revision DESC LIMIT 1")
    shutil.rmtree(copy.data / "index")
    shutil.copytree(tmp_path / "earlier", copy.data / "index")
    assert (findings(copy), "changes behind" in verify(copy).notes[0]) == ([], True)
    documents = Documents(registry)
    index = TantivyEngine(copy.data / "index", documents.fields, documents.signature).open()
    index.commit(Position(*position))
    index.close()
    assert findings(copy) == [
        f"index: {ORDERS} is out of date",
        f"index: {dataset('new')} is not indexed",
        f"index: {RAW} is indexed, but does not exist",
    ]
    with open_site(copy.data) as site:
        ok(site.post("/v1/reindex"))
        assert findings(copy) == []


def test_an_index_that_is_foreign_unreadable_or_absent(copy):
    (position,) = copy.data.glob("index/*/position.json")
    position.write_bytes(codec.encode(Position(3, 1)))
    assert "built from another log" in findings(copy)[0]
    position.with_name("meta.json").write_text("{")
    assert findings(copy) == ["index: its files cannot be read"]
    shutil.rmtree(copy.data / "index")
    assert (findings(copy), "no search index" in verify(copy).notes[0]) == ([], True)


def awkward_write(rng):
    urn, names = rng.choice(TABLES), [*TABLES, dataset("alias0"), dataset("alias1")]
    source, own = rng.choice(names), column(urn, rng.choice(WORDS))
    return rng.choice(
        [
            (urn, "urnAliases", {"urns": rng.sample(names, rng.randint(0, 2))}),
            (urn, "upstreamLineage", upstreams(source, columns=[(column(source, rng.choice(WORDS)), own)])),
            (urn, "placement", {"name": rng.choice(WORDS)}),
            (own, "status", {"removed": rng.random() < 0.5}),
            {"urn": rng.choice([own, f"urn:li:container:c{rng.randrange(3)}"]), "op": "delete"},
            profile(urn, rng.randrange(3), rng.randrange(3)),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_history_of_accepted_writes_looks_like_damage(lite, seed):
    rng = random.Random(seed)
    for step in range(80):
        lite.write(*(rng.choice([random_write, awkward_write])(rng) for _ in range(rng.randint(1, 5))))
        if step % 10 == 9:
            ok(lite.post("/v1/purge", {"urn": lite.changes()[-1]["urn"], "keep_current": rng.random() < 0.5}))
            lite.search()
        if step % 5 == 4:
            assert findings(lite.settings) == []
