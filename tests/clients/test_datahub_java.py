"""DataHub's Java emitters, against a real server with logins."""

import pytest

from tests.support.build import dataset
from tests.support.java import run_java
from tests.support.kafka import descriptions
from tests.support.kafka_node import shared_node
from tests.support.openlineage import neighbours, tag_names
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server, wait_until

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
ORDERS, RAW = dataset("orders"), dataset("raw")


def test_the_rest_emitter_upserts_and_patches_and_is_told_of_refusals(tmp_path):
    with Server(tmp_path, token=ADMIN_TOKEN) as server:
        printed = run_java("datahub", "Emit.java", server.url, ADMIN_TOKEN, ORDERS, RAW)
        steps = [line.split("\t") for line in printed.splitlines()]
        assert [step for step, worked, _ in steps if worked != "true"] == ["bad urn", "no token"], printed
        assert server.aspect(ORDERS, "datasetProperties")["description"] == 'Zoë\'s "orders" ☃ 😀'
        assert server.aspect(RAW, "datasetProperties")["description"] == "Raw"
        assert tag_names(server, ORDERS) == ["pii"]
        assert [one["owner"] for one in server.aspect(ORDERS, "ownership")["owners"]] == ["urn:li:corpuser:ana"]
        assert neighbours(server, ORDERS) == {RAW}


def test_the_kafka_emitter_registers_its_schema_and_its_proposal_is_stored(tmp_path):
    # This emitter cannot be told of a prefix, so the topics have their plain names.
    hosts, text = shared_node().hosts, 'Zoë\'s "orders" ☃'
    with Server(tmp_path, "--kafka", hosts, token=ADMIN_TOKEN) as server:
        registry = f"{server.url}/schema-registry/api/"
        assert run_java("datahub", "EmitToKafka.java", hosts, registry, ADMIN_TOKEN, ORDERS, text) == "true"
        assert wait_until(lambda: descriptions(server)) == [text]
