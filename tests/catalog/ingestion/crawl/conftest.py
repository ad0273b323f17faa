from functools import partial

import pytest

from tests.support.databases import SHOP, crawl, register, sqlite_file
from tests.support.in_process import open_site


@pytest.fixture
def sources(tmp_path):
    (folder := tmp_path / "sources").mkdir()
    return folder


@pytest.fixture
def alter(sources):
    """Runs SQL on shop.db."""
    return partial(sqlite_file, sources / "shop.db")


@pytest.fixture
def crawler(tmp_path, sources):
    """An empty catalog that may crawl `sources`."""
    with open_site(tmp_path / "data", crawl_folders=(sources,)) as site:
        yield site


@pytest.fixture
def shop(tmp_path, sources, alter, request):
    """A catalog that has crawled shop.db. Given the parameter "postgres", it is stored there."""
    database = request.getfixturevalue("new_postgres")() if getattr(request, "param", None) == "postgres" else None
    with open_site(tmp_path / "data", database=database, crawl_folders=(sources,)) as site:
        crawl(site, register(site, alter(SHOP)))
        yield site
