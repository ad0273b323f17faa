"""DataHub's Java REST emitter, against a real server with logins."""

import pytest

from tests.support.build import dataset
from tests.support.java import run_java
from tests.support.openlineage import neighbours, tag_names
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
ORDERS, RAW = dataset("orders"), dataset("raw")


def test_the_emitter_upserts_and_patches_and_is_told_of_refusals(tmp_path):
    with Server(tmp_path, token=ADMIN_TOKEN) as server:
        printed = run_java("datahub", "Emit.java", server.url, ADMIN_TOKEN, ORDERS, RAW)
        steps = [line.split("\t") for line in printed.splitlines()]
        assert [step for step, worked, _ in steps if worked != "true"] == ["bad urn", "no token"], printed
        assert server.aspect(ORDERS, "datasetProperties")["description"] == 'Zoë\'s "orders" ☃ 😀'
        assert tag_names(server, ORDERS) == ["pii"]
        assert [one["owner"] for one in server.aspect(ORDERS, "ownership")["owners"]] == ["urn:li:corpuser:ana"]
        assert neighbours(server, ORDERS) == {RAW}
