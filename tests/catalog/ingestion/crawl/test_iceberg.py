import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from tests.support.api import ok
from tests.support.databases import (
    assert_crawling_again_adds_nothing,
    column_urn,
    columns_of,
    crawl,
    pii_columns,
    points_of,
    register,
    sqlite_file,
    table_urn,
    tag_as_pii,
    warnings_of,
)
from tests.support.in_process import open_site
from tests.support.s3 import SECRET, running_s3

pytestmark = pytest.mark.heavy

ROWS = pa.table({"id": [1, 2], "contact": [{"city": "b", "email": "a"}] * 2, "phones": [[{"number": "1"}], []]})
COLUMNS = {
    "id": "long",
    "contact": "struct<city: string, email: string>",
    "contact.email": "string",
    "contact.city": "string",
    "phones": "list<struct<number: string>>",
    "phones.number": "string",
}
PEOPLE = table_urn("crm.eu.people", "iceberg")


def filled(uri, warehouse):
    catalog = SqlCatalog("lake", uri=uri, warehouse=f"file://{warehouse}")
    for namespace in ("crm", "crm.eu"):
        catalog.create_namespace(namespace, {"comment": "Customers"})
    catalog.create_table("crm.eu.people", ROWS.schema, properties={"comment": "Everyone"}).append(ROWS)
    catalog.create_table("crm.notes", pa.schema([("body", pa.string())]))
    return closing(catalog)


@pytest.fixture
def iceberg(sources):
    with filled(f"sqlite:///{sources}/lake.db", sources / "warehouse") as catalog:
        yield catalog


@pytest.fixture
def url(iceberg, sources):
    return f"iceberg+sqlite:///{sources}/lake.db"


@contextmanager
def rest_service(catalog, config=None):
    """The routes that read, over a real catalog. Gives its port and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            assert (self.path, form["client_secret"]) == ("/api/v1/oauth/tokens", ["s3cr3t-client"])
            self.reply(200, {"access_token": "s3cr3t-token", "token_type": "bearer"})

        def do_GET(self):
            asked.append(self.path)
            if (token := self.headers["Authorization"]) != "Bearer s3cr3t-token":
                return self.reply(403, {"error": {"message": f"not {token}", "type": "Forbidden", "code": 403}})
            parts = urlsplit(self.path)
            match [unquote(part).replace("\x1f", ".") for part in parts.path.split("/")[3:]]:
                case ["config"]:
                    body = {"defaults": {}, "overrides": config or {}}
                case ["namespaces"]:
                    parent = unquote(parse_qs(parts.query).get("parent", [""])[0]).replace("\x1f", ".")
                    body = {"namespaces": catalog.list_namespaces(parent or ())}
                case ["namespaces", name]:
                    body = {"namespace": name.split("."), "properties": catalog.load_namespace_properties(name)}
                case ["namespaces", name, "tables"]:
                    body = {"identifiers": [{"namespace": t[:-1], "name": t[-1]} for t in catalog.list_tables(name)]}
                case ["namespaces", name, "tables", table]:
                    metadata = json.loads(catalog.load_table(f"{name}.{table}").metadata.model_dump_json())
                    body = {"metadata": metadata, "config": {"py-io-impl": "absent.FileIO"}}
            return self.reply(200, body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


def assert_is_crawled(site, url):
    job = crawl(site, register(site, url, name="lake"))
    assert (job["examples"]["added"], warnings_of(job)) == (["crm.notes", "crm.eu.people"], {})
    assert (columns_of(site, PEOPLE), site.aspect(PEOPLE, "datasetProperties")["description"]) == (COLUMNS, "Everyone")
    (profile,), (write,) = (points_of(site, PEOPLE, aspect) for aspect in ("datasetProfile", "operation"))
    assert (profile["rowCount"], profile["sizeInBytes"] > 0, write["lastUpdatedTimestamp"] > 10**12) == (2, True, True)
    assert_crawling_again_adds_nothing(site, "lake")
    assert "s3cr3t" not in str([site.changes(), site.sql("SELECT settings, state FROM jobs")])


def test_a_catalog_in_sqlite_is_crawled(crawler, url):
    assert_is_crawled(crawler, url)
    assert "its catalogs: lake" in crawler.post("/v1/databases", {"url": f"{url}?catalog=other"}).text


def test_a_catalog_in_postgres_is_crawled(crawler, sources, new_postgres):
    url = new_postgres()
    with filled(url.replace("postgresql:", "postgresql+psycopg:"), sources):
        assert_is_crawled(crawler, f"iceberg+{url}")


@pytest.mark.parametrize("login", [":s3cr3t-token", "client:s3cr3t-client"])
def test_a_rest_catalog_is_crawled(lite, iceberg, login):
    with rest_service(iceberg) as (port, _):
        assert_is_crawled(lite, f"iceberg+http://{login}@127.0.0.1:{port}/api")
        refusal = lite.post("/v1/databases", {"url": f"iceberg+http://:wr0ng@127.0.0.1:{port}/api"})
        assert (refusal.status_code, "Forbidden" in refusal.text, "wr0ng" in refusal.text) == (400, True, False)


def test_a_rest_catalog_cannot_send_the_crawl_to_another_server(lite, iceberg):
    with (
        rest_service(iceberg) as (other, asked),
        rest_service(iceberg, {"uri": f"http://127.0.0.1:{other}/api"}) as (port, _),
    ):
        job = crawl(lite, register(lite, f"iceberg+http://:s3cr3t-token@127.0.0.1:{port}/api"), "failed")
    assert ("another server" in job["errors"][0]["message"], asked) == (True, [])


def test_metadata_on_s3_is_read_with_the_urls_key_from_an_allowed_host(crawler, url, sources, tmp_path):
    moved = f"replace(metadata_location, 'file://{sources}', 's3://iceberg')"
    sqlite_file(sources / "lake.db", f"UPDATE iceberg_tables SET metadata_location = {moved}")
    with running_s3() as s3:
        s3.upload(sources / "warehouse", "iceberg")
        keyed = f"{url}?s3.endpoint={s3.endpoint}&s3.access-key-id=key&s3.secret-access-key={quote(SECRET)}"
        assert_is_crawled(crawler, keyed)
        assert (
            "s3cr3t" not in crawler.get("/ui/source", urn=ok(crawler.get("/v1/databases", system="lake"))["urn"]).text
        )
        assert "s3.endpoint" in warnings_of(crawl(crawler, register(crawler, url, name="bare")))["crm.notes"]
        with open_site(tmp_path / "strict", crawl_folders=(sources,), crawl_allow=("127.0.0.2",)) as strict:
            assert "--crawl-allow" in strict.post("/v1/databases", {"url": keyed}).text


def test_ids_tell_a_rename_from_a_replacement(crawler, iceberg, url):
    crawl(crawler, register(crawler, url))
    for name in ("contact.email", "id"):
        tag_as_pii(crawler, column_urn(PEOPLE, name))
    with iceberg.load_table("crm.eu.people").update_schema() as update:
        update.rename_column("contact", "reach").rename_column("contact.email", "mail").delete_column("id")
        update.add_column("visits", iceberg.load_table("crm.eu.people").schema().find_type("id")).move_first("visits")
    iceberg.rename_table("crm.eu.people", "crm.clients")
    report = crawl(crawler, "lake")["report"]
    assert report["renamed_tables"] == [{"table": "crm.clients", "former": "crm.eu.people", "is_suspected": False}]
    assert not any(change["is_suspected"] for change in report["column_changes"])
    assert pii_columns(crawler, table_urn("crm.clients", "iceberg")) == ["reach.mail"]
    assert_crawling_again_adds_nothing(crawler, "lake")


def test_metadata_that_is_damaged_or_outside_the_folders_is_named(crawler, iceberg, url, sources, tmp_path):
    iceberg.create_table("crm.outside", ROWS.schema, location=f"file://{tmp_path}/outside")
    damaged = iceberg.load_table("crm.notes").metadata_location
    (sources / damaged.removeprefix("file://")).write_text('{"format-version": 2')
    job = crawl(crawler, register(crawler, url))
    warnings = warnings_of(job)
    assert job["examples"]["added"] == ["crm.eu.people"]
    assert (damaged in warnings["crm.notes"], "--crawl-folder" in warnings["crm.outside"]) == (True, True)
    folder = crawl(crawler, register(crawler, f"file://{sources}/warehouse"))
    assert (folder["counts"]["added"], "crawl its catalog" in str(warnings_of(folder))) == (0, True)
