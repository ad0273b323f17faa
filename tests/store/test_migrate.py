from concurrent.futures import ThreadPoolExecutor

import pytest

from lakemark.model.errors import SetupError
from lakemark.store import tables
from lakemark.store.migrate import database_at, open_database, upgrade
from tests.support.build import dataset, described
from tests.support.gravitino import PASSWORD, Lake
from tests.support.in_process import open_site
from tests.support.server import Server, free_port


def test_data_survives_a_restart(tmp_path, database):
    with open_site(tmp_path, database=database) as site:
        site.write(described(dataset("orders"), "kept"))
        log = site.changes()
    with open_site(tmp_path, database=database) as site:
        assert (site.changes(), site.names("kept")) == (log, ["orders"])


def test_a_newer_format_is_refused_and_left_alone(tmp_path, database):
    connection = open_database(tmp_path, database).connect()
    connection.rows("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match=r"format 9999.*upgrade Lakemark"):
        open_database(tmp_path, database)
    assert connection.value("SELECT version_num FROM alembic_version") == "9999"
    connection.close()


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "catalog.db").write_text("not a database " * 100)
    with pytest.raises(SetupError, match=r"catalog\.db"):
        open_database(tmp_path, None)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter2@127.0.0.1:{}/x",
        "mysql://u:hunter2@127.0.0.1:{}",
        "postgresql://u:hunter2%zz@127.0.0.1:{}",
        "postgresql://u:hunter2@127.0.0.1:{0},127.0.0.1:{0}/x?target_session_attrs=read-write",
        "postgresql://127.0.0.1:{0},127.0.0.1:{0}/x?password=hunter2&connect_timeout=soon",
        "postgresql://u:at@hunter2@127.0.0.1:{}/x",
        "postgresql://localhost:hunter2/slash@127.0.0.1:{}/x",
    ],
)
def test_a_bad_database_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(SetupError) as refusal:
        open_database(tmp_path, url.format(free_port()))
    assert "hunter2" not in str(refusal.value)


def test_two_servers_can_start_at_once_on_an_empty_postgres_and_see_each_other(tmp_path, new_postgres):
    url = new_postgres()
    first, second = servers = [Server(tmp_path / name, database=url) for name in "ab"]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, servers))
        first.write(described(dataset("orders")))
        assert second.names("orders") == ["orders"]
    finally:
        for server in servers:
            server.stop()


def test_data_of_the_first_format_is_migrated_whole(tmp_path, database):
    old = database_at(tmp_path, database)
    upgrade(old, "0001")
    connection = old.connect()
    with open_site(tmp_path / "source") as source, connection.transaction(write=True):
        source.write(described(dataset("orders"), "kept"))
        connection.rows("DELETE FROM nodes")
        pointers = tables.ASPECTS._replace(columns={k: v for k, v in tables.ASPECTS.columns.items() if k != "source"})
        for table in (tables.NODES, tables.CHANGES, pointers, tables.EDGES):
            connection.insert(table, source.sql(f"SELECT {', '.join(table.columns)} FROM {table.name}"))
    connection.close()
    with open_site(tmp_path, database=database) as site:
        assert site.names("kept") == ["orders"]
        assert Lake(site, "lake").get("catalogs/shop")["catalog"]["properties"]["jdbc-password"] == PASSWORD
