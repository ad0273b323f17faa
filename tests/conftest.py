import os
import re
import secrets
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lakemark.model.registry import Registry
from tests.support import databases
from tests.support.gravitino import Lake
from tests.support.in_process import open_site
from tests.support.opensearch import shared_opensearch
from tests.support.server import Server

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

HEAVY_FIXTURES = {"new_postgres", "mariadb", "mysql", "opensearch"}
HEAVY_FILE = re.compile(r"^pytestmark = .*\bpytest\.mark\.heavy\b", re.MULTILINE)
POSTGRES, OPENSEARCH = (pytest.param(name, marks=pytest.mark.heavy) for name in ("postgres", "opensearch"))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that are marked heavy or slow")


def is_heavy_file(path):
    """Judged by its text, as importing it would need the packages that the quick run goes without."""
    return path.suffix == ".py" and path.is_file() and HEAVY_FILE.search(path.read_text()) is not None


def pytest_configure(config):
    # pytest does not ask whether to ignore a file that the command line names.
    for argument in config.args if config.getoption("quick") else ():
        if is_heavy_file(config.invocation_params.dir / argument.partition("::")[0]):
            raise pytest.UsageError(f"{argument} is not in the quick run; use scripts/test --all")


def pytest_ignore_collect(collection_path, config):
    return True if config.getoption("quick") and is_heavy_file(collection_path) else None


# First, so that -m sees the marks that are added here.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    kept, left_out = [], []
    for item in items:
        if HEAVY_FIXTURES.intersection(item.fixturenames):
            item.add_marker("heavy")
        is_costly = item.get_closest_marker("heavy") or item.get_closest_marker("slow")
        (left_out if is_costly and config.getoption("quick") else kept).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("LAKEMARK_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skips are not allowed here: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def registry():
    return Registry()


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("LAKEMARK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public test data is absent; LAKEMARK_TEST_DATA names its folder")
    return folder


@pytest.fixture
def new_postgres():
    """Makes empty databases, and gives their URLs."""
    server = os.environ.get("LAKEMARK_TEST_POSTGRES")
    if not server:
        pytest.skip("needs PostgreSQL; LAKEMARK_TEST_POSTGRES is the URL of a server")
    import psycopg

    with psycopg.connect(server, autocommit=True) as admin, ExitStack() as stack:

        def create():
            name = f"lakemark_{secrets.token_hex(6)}"
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            return f"{server.rpartition('/')[0]}/{name}"

        yield create


@pytest.fixture
def pagila(new_postgres, public_data):
    """The URL of a database with Pagila's tables and views."""
    return databases.load_script(new_postgres(), public_data / "schemas" / "pagila.sql")


@pytest.fixture(scope="session")
def mariadb():
    with databases.running_mariadb() as started:
        yield started


@pytest.fixture(scope="session")
def mysql():
    with databases.running_mysql() as started:
        yield started


@pytest.fixture(params=["sqlite", POSTGRES])
def database(request):
    """The value of --database."""
    return request.getfixturevalue("new_postgres")() if request.param == "postgres" else None


@pytest.fixture
def opensearch():
    """The value of --search, on the OpenSearch that all tests share."""
    with shared_opensearch() as url:
        yield url


@pytest.fixture
def site(tmp_path, database):
    """A catalog in this process, on each database."""
    with open_site(tmp_path / "data", database=database) as opened:
        yield opened


@pytest.fixture(params=["sqlite", POSTGRES, OPENSEARCH])
def back_ends(request):
    """Settings for each database with the embedded index, and for OpenSearch."""
    if request.param == "opensearch":
        return {"search": request.getfixturevalue("opensearch")}
    return {"database": request.getfixturevalue("new_postgres")()} if request.param == "postgres" else {}


@pytest.fixture
def lite(tmp_path):
    """The same on SQLite alone, for behaviour in which the database has no part."""
    with open_site(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as started:
        yield started


@pytest.fixture
def lake(site):
    return Lake(site)


@pytest.fixture
def lite_lake(lite):
    return Lake(lite)
