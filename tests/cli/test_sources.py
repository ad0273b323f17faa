import json

import pytest

from tests.support.databases import SHOP, sqlite_file
from tests.support.server import Server

pytestmark = pytest.mark.slow


def test_a_source_gets_a_new_password_and_is_removed(server, mariadb):
    name = mariadb.create("CREATE TABLE people (id INT)")
    server.lakemark("crawl", mariadb.url(name), "--name", "db", "--every", "1d")
    mariadb.run(f"ALTER USER {name}@'127.0.0.1' IDENTIFIED BY 'an0ther'")
    options = ("--password", "--add-server", "replica")
    said = server.lakemark("source", "edit", "db", *options, env={"LAKEMARK_SOURCE_PASSWORD": "an0ther"}).stdout
    assert "Other servers: replica" in said and "an0ther" not in said + server.log.read_text()
    said = server.lakemark("source", "remove", "db").stdout
    assert "schedule has ended" in said and "stays in the catalog with 1 table" in said
    assert json.loads(server.lakemark("source", "show", "db", "--json").stdout)["schedule"] is None
    server.lakemark("source", "remove", "db", "--delete-tables", stdin="n\n", code=1)
    assert "deleted, with 1 table" in server.lakemark("source", "remove", "db", "--delete-tables").stdout
    server.lakemark("source", "remove", "db", code=1)


def test_a_crawl_names_what_went_and_a_suspected_rename_is_rejected(tmp_path):
    with Server(tmp_path, "--crawl-folder", tmp_path) as server:
        server.lakemark("crawl", sqlite_file(tmp_path / "shop.db", SHOP))
        server.lakemark("tag", "Customers.email", "pii")
        drops = "DROP VIEW spending; DROP TABLE orders; DROP TABLE notes; ALTER TABLE Customers DROP city;"
        sqlite_file(tmp_path / "shop.db", drops + "ALTER TABLE Customers RENAME email TO phone")
        said = server.lakemark("crawl", "shop", code=3).stdout
        assert "Gone: main.notes, main.orders, main.spending." in said and "--confirm 2" in said
        said = server.lakemark("crawl", "shop", "--confirm", "2").stdout
        assert "main.Customers.email renamed to phone (suspected" in said and "main.Customers.city dropped" in said
        assert "email" in server.lakemark("renames").stdout
        assert "Tags taken off it: pii" in server.lakemark("renames", "--reject", "Customers.phone").stdout
