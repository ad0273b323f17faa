"""Pagila through the crawl, DataHub's `postgres` and `dbt` connectors and OpenLineage events, in several orders."""

from collections import Counter
from urllib.parse import urlsplit

import pytest

from lakemark.server.settings import Settings
from tests.support import openlineage
from tests.support.api import ok
from tests.support.databases import column_urn, crawl, postgres_rows, register, table_urn
from tests.support.server import Server
from tests.support.stored_data import findings

pytestmark = pytest.mark.heavy


class Company:
    def __init__(self, server, url, dbt):
        self.server, self.url, self.dbt = server, url, dbt
        self.address = urlsplit(url)
        self.database = self.address.path[1:]

    def urn(self, name):
        """As the connectors spell it."""
        return table_urn(f"{self.database}.{name}")

    def crawl(self):
        return crawl(self.server, register(self.server, self.url))

    def postgres(self):
        host = f"{self.address.hostname}:{self.address.port}"
        self.server.connector(
            "postgres", host_port=host, database=self.database, username=self.address.username, password="-"
        )

    def dbt_(self):
        files = {}
        for name in ("manifest", "catalog"):
            text = (
                (self.dbt / f"{name}.json")
                .read_text()
                .replace('"database": "pagila"', f'"database": "{self.database}"')
            )
            (path := self.server.folder / f"{name}.json").write_text(
                text.replace('\\"pagila\\"', f'\\"{self.database}\\"')
            )
            files[f"{name}_path"] = str(path)
        self.server.connector("dbt", target_platform="postgres", **files)

    def events(self):
        at = {"namespace": f"postgres://{self.address.hostname}:{self.address.port}"}
        read, written = f"{self.database}.public.customer", f"{self.database}.public.mailing"
        derived = {"address": [openlineage.source(read, "email", **at)]}
        outputs = [openlineage.table(written, "address", derived=derived, **at)]
        openlineage.send(
            self.server, openlineage.event(1, inputs=[openlineage.table(read, "email", **at)], outputs=outputs)
        )

    def pii(self):
        """The columns with the tag, as `table.column`."""
        hits = self.server.search(tag="pii", kind="schemaField", limit=1000)["hits"]
        return sorted(".".join(hit["path"][-2:]) for hit in hits)


@pytest.mark.parametrize(
    "order",
    [
        "crawl postgres dbt_ events",
        "postgres dbt_ events crawl",
        "events dbt_ postgres crawl",
        "dbt_ crawl events postgres",
    ],
)
def test_all_sources_meet_in_one_table_and_its_tags_stay(tmp_path, pagila, public_data, order):
    postgres_rows(
        pagila, "CREATE TABLE mailing (address text); CREATE VIEW contacts AS SELECT email AS mail FROM customer"
    )
    with Server(tmp_path) as server:
        company = Company(server, pagila, public_data / "dbt" / "pagila")
        steps = [getattr(company, name) for name in order.split()]
        # dbt's connector traces more columns once the catalog has their tables.
        for step in (*steps, company.dbt_):
            step()
        email = column_urn(company.urn("public.customer"), "email")
        ok(server.post("/v1/tags", {"urn": email, "add": ["pii"], "propagate": True}))
        tagged = company.pii()
        assert {"customer.email", "contacts.mail", "mailing.address"} < set(tagged)

        hits = server.search(kind="dataset", limit=1000)["hits"]
        names = Counter(hit["name"].rpartition(".")[2] for hit in hits)
        assert [name for name, times in names.items() if times > 1] == []
        assert server.entity(company.urn("public.customer"))["path"] == [
            "default",
            company.database,
            "public",
            "customer",
        ]
        assert server.names("public", kind="container") == ["public"]

        for step in steps:
            head = server.head()
            step()
            changes = [(change["urn"], change["aspect"]) for change in server.changes(head)]
            assert [change for change in changes if "dataHubExecutionRequest" not in change[0]] == [], step
            assert company.pii() == tagged

        postgres_rows(pagila, "ALTER TABLE customer RENAME email TO contact; ALTER TABLE customer RENAME TO client")
        for step in (company.crawl, *steps):
            step()
            # dbt's connector finds that the snapshot, which selects `*`, has a new column.
            found = {name for name in company.pii() if not name.endswith("snapshot.contact")}
            assert found == {name.replace("customer.email", "client.contact") for name in tagged}, step
    assert findings(Settings(server.data)) == []


def test_a_crawl_after_the_connector_changes_only_what_the_connector_got_wrong(tmp_path, pagila):
    with Server(tmp_path) as server:
        company = Company(server, pagila, None)
        company.postgres()
        job = company.crawl()
        # The connector does not know the partitioned table's foreign keys, nor that the view is materialized.
        assert (job["counts"]["added"], job["examples"]["changed"]) == (
            0,
            ["public.payment", "public.rental_by_category"],
        )
