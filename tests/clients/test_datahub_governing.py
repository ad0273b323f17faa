"""DataHub's unmodified commands and SDK for forms, users, operations and assertions, on a server with logins."""

import json

import httpx
import pytest
from datahub.api.graphql import Assertion, Operation
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph

from tests.support.build import dataset, described
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server

pytestmark = pytest.mark.heavy
TABLE, TOPIC, OTHER = dataset("orders"), dataset("clicks", "kafka"), dataset("people")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("governing"), token=ADMIN_TOKEN) as started:
        started.write(*map(described, (TABLE, TOPIC, OTHER)))
        yield started


def test_forms_upsert_assigns_by_urn_and_by_filter(server):
    entities = {"named": {"urns": [TABLE]}, "filtered": {"filters": {"types": ["dataset"], "platforms": ["kafka"]}}}
    forms = [{"id": name, "name": name, "type": "COMPLETION", "entities": own} for name, own in entities.items()]
    (server.folder / "forms.yml").write_text(json.dumps(forms))
    assert "ERROR" not in server.datahub("forms", "upsert", "-f", "forms.yml").stderr
    held = [server.entity(urn)["aspects"].keys() & {"forms"} for urn in (TABLE, TOPIC, OTHER)]
    assert held == [{"forms"}, {"forms"}, set()]
    assert [one["urn"] for one in server.aspect(TOPIC, "forms")["incompleteForms"]] == ["urn:li:form:filtered"]


def test_user_add_makes_an_account_with_its_role(server):
    options = ("--id", "ana", "--email", "ana@example.com", "--display-name", "Ana", "--password", "--role", "Reader")
    server.datahub("user", "add", *options, stdin="a long password\n" * 2)
    assert server.aspect("urn:li:corpuser:ana", "corpUserInfo")["email"] == "ana@example.com"
    login = ("ana", "a long password")
    assert httpx.get(f"{server.url}/v1/entity", params={"urn": TABLE}, auth=login, trust_env=False).status_code == 200


def test_the_circuit_breakers_calls_report_and_read(server):
    operations = Operation(datahub_host=server.url, datahub_token=ADMIN_TOKEN)
    operations.report_operation(TABLE, operation_type="INSERT", partition="2024", num_affected_rows=7)
    (found,) = operations.query_operations(TABLE, operation_type="INSERT", partition="2024")
    assert (found["numAffectedRows"], found["partition"], found["actor"]) == (7, "2024", "urn:li:corpuser:admin")
    assert operations.query_operations(TABLE, partition="2023") == operations.query_operations(TABLE, 0, 1) == []
    with DataHubGraph(DatahubClientConfig(server=server.url, token=ADMIN_TOKEN)) as graph:
        urn = graph.upsert_custom_assertion(None, TABLE, "Rows", "Has rows", platform_name="checks")["urn"]
        graph.report_assertion_result(urn, 5, "FAILURE")
    (checked,) = Assertion(datahub_host=server.url, datahub_token=ADMIN_TOKEN).query_assertion(TABLE, "COMPLETE")
    assert (checked["runEvents"]["failed"], checked["runEvents"]["runEvents"][0]["assertionUrn"]) == (1, urn)
