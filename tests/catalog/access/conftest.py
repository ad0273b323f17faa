import pytest

from tests.support.secured import secured_site


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def admin_on_each(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as opened:
        yield opened
