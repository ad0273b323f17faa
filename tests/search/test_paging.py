import pytest

from tests.support.build import dataset, described, removed, schema
from tests.support.in_process import open_site


@pytest.fixture
def site(tmp_path, back_ends):
    with open_site(tmp_path, search_wait=60, **back_ends) as opened:
        yield opened


def test_paging_past_ten_thousand_gives_every_hit_once(site):
    site.write(*((dataset(f"t{n}"), "schemaMetadata", schema(*(f"c{c}" for c in range(1000)))) for n in range(11)))
    for order in ({}, {"sort": "name"}):
        found = site.found(kind="schemaField", limit=3000, **order)
        assert len(found) == len(set(found)) == 11_000


def test_writes_between_pages_neither_repeat_nor_hide_a_hit(site):
    names = [f"table_{n:02}" for n in range(30)]
    site.write(*(described(dataset(name)) for name in names))
    pages = [site.search("table", limit=10)]
    site.write(removed(dataset(names[0])), removed(dataset(names[1])))
    pages.append(site.search("table", limit=10, cursor=pages[-1]["cursor"]))
    site.write(described(dataset("table")))
    site.delete(dataset(names[25]))
    pages.append(site.search("table", limit=10, cursor=pages[-1]["cursor"]))
    assert [hit["name"] for page in pages for hit in page["hits"]] == names
    assert pages[-1]["cursor"] is None


def test_a_foreign_or_expired_cursor_is_refused(site):
    site.write(*(described(dataset(f"table_{n}")) for n in range(250)))
    first = site.search("table", limit=1)["cursor"]
    assert site.get("/v1/search", q="other", cursor=first).status_code == 400
    assert site.get("/v1/search", q="table", cursor="nonsense").status_code == 400
    second = site.search("table", limit=220, cursor=first)["cursor"]
    site.services.store.submit(lambda db: db.rows("UPDATE scrolls SET expires = 0")).result()
    assert site.get("/v1/search", q="table", cursor=second).status_code == 410


@pytest.mark.parametrize("limit", [7, 20, 100, 150])
def test_pages_go_on_past_the_hits_that_a_cursor_lists(lite, limit):
    lite.write(*(described(dataset(f"table_{n:03}")) for n in range(430)))
    assert lite.found("table", limit=limit) == [dataset(f"table_{n:03}") for n in range(430)]


def test_the_first_pages_of_a_search_write_nothing(lite):
    lite.write(*(described(dataset(f"table_{n:03}")) for n in range(430)))
    page = lite.search("table")
    for _ in range(9):
        page = lite.search("table", cursor=page["cursor"])
    assert (page["total"], page["hits"][-1]["name"], lite.sql("SELECT * FROM scrolls")) == (430, "table_199", [])
