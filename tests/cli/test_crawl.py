import json

from tests.support.api import ok
from tests.support.databases import SHOP, sqlite_file
from tests.support.server import Server, free_port


def test_a_url_is_registered_crawled_and_then_gates_a_migration(tmp_path):
    url = sqlite_file(tmp_path / "shop.db", SHOP)
    with Server(tmp_path / "server", "--crawl-folder", tmp_path) as server:
        assert "registers none" in server.lakemark("crawl", url, "--dry-run", code=1).stderr
        server.lakemark("crawl", url, "--every", "soon", code=2)
        assert server.head() == 0
        assert server.lakemark("crawl", url, "--every", "6h").stdout.splitlines() == [
            "Crawled shop: 1 schema, 3 tables, 1 view, 9 columns.",
            "Tables and views: 4 added, 0 changed, 0 deleted, 0 unchanged; 0 columns dropped.",
            "Lineage: 2 edges into views; 2 of 2 view columns traced.",
            "It is crawled again every 6h.",
        ]
        assert ok(server.get("/v1/databases", system="shop"))["schedule"]["seconds"] == 6 * 3600
        assert json.loads(server.lakemark("crawl", "shop", "--every", "never", "--json").stdout)["schedule"] is None
        assert json.loads(server.lakemark("crawl", "shop", "--dry-run", "--json").stdout)["counts"]["unchanged"] == 4

        migrated = sqlite_file(tmp_path / "next.db", SHOP.replace("total", "amount"))
        report = server.lakemark("crawl", migrated, "--name", "shop", "--dry-run", code=7).stdout
        assert "Would drop the column shop.main.orders.total; it has 1 dependent" in report
        assert "shop.main.spending.spent" in report

        sqlite_file(tmp_path / "shop.db", "DROP VIEW spending; DROP TABLE notes; DROP TABLE orders")
        assert "--force" in server.lakemark("crawl", "shop", code=3).stderr
        assert "3 deleted" in server.lakemark("crawl", "shop", "--force").stdout


def test_the_password_can_come_from_the_environment_and_is_kept_for_later_crawls(server, mariadb):
    name = mariadb.create("CREATE TABLE t (a INT)")
    url, env = f"mysql://{name}@127.0.0.1:{mariadb.port}/{name}", {"LAKEMARK_SOURCE_PASSWORD": mariadb.PASSWORD}
    refused = server.lakemark("crawl", f"mysql://{name}@127.0.0.1:{free_port()}/{name}", env=env, code=3).stderr
    assert "cannot read mysql://127.0.0.1" in refused
    assert "1 added" in server.lakemark("crawl", url, env=env).stdout
    assert "1 unchanged" in server.lakemark("crawl", url).stdout
    assert "s3same" not in refused + server.log.read_text()


def test_a_view_s_count_and_constant_need_no_source_to_be_traced(tmp_path):
    url = sqlite_file(tmp_path / "db.db", "CREATE TABLE t (a); CREATE VIEW v AS SELECT a, count(*) n, 1 one FROM t")
    with Server(tmp_path / "server", "--crawl-folder", tmp_path) as server:
        assert "3 of 3 view columns traced" in server.lakemark("crawl", url).stdout
