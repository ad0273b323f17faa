import json
from urllib.parse import quote

import pytest
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.metadata.schema_classes import GlobalTagsClass, SchemaMetadataClass
from gravitino import GravitinoClient, NameIdentifier

from tests.support.api import ok
from tests.support.build import dataset
from tests.support.server import Server
from tests.support.truedat import System

pytestmark = pytest.mark.heavy

TABLE = dataset("crm.shop.sales.orders", "external")


def test_one_table_through_all_four_doors(tmp_path, database, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with Server(tmp_path, database=database) as server:
        system = System(server)
        system.load()
        loaded = server.head()
        assert {"sourceRecord", "schemaMetadata"} <= {c["aspect"] for c in server.changes() if c["urn"] == TABLE}

        gravitino = GravitinoClient(server.url, "default")
        gravitino.create_tag("gold", "c", {})
        gravitino.load_catalog("crm").load_table(NameIdentifier.of("shop:sales", "orders")).associate_tags(["gold"], [])
        assert [c["aspect"] for c in server.changes(loaded) if c["urn"] == TABLE] == ["globalTags"]

        with DataHubGraph(DatahubClientConfig(server=server.url)) as graph:
            assert [entry.tag for entry in graph.get_aspect(TABLE, GlobalTagsClass).tags] == ["urn:li:tag:gold"]
            assert [one.fieldPath for one in graph.get_aspect(TABLE, SchemaMetadataClass).fields] == ["id", "email"]
        (row,) = system.search(filters={"tags.raw": "gold", "type.raw": "Table"})
        assert (row["external_id"], row["tags"]) == ("db/sales/orders", ["gold"])

        (table,) = ok(server.get("/odf/api/v1/metadata/search", query="from Table where name = 'orders'"))
        paths = [f"/odf/api/v1/metadata/asset/{quote(json.dumps(one), safe='')}" for one in table["columns"]]
        columns = [ok(server.get(path)) for path in paths]
        assert [(one["name"], one["dataType"]) for one in columns] == [("id", "bigint"), ("email", "text")]

        head = server.head()
        assert (system.load(), server.head()) == ({"unchanged": 7}, head)
        assert system.rows()["db/sales/orders"]["tags"] == ["gold"]
