"""Gravitino's and DataHub's unmodified clients against a real server with logins, over HTTP and over TLS."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from datahub.configuration.common import OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DatahubRestEmitter
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.metadata.schema_classes import DatasetPropertiesClass as Properties
from gravitino import GravitinoAdminClient, GravitinoClient
from gravitino.api.authorization.owner import Owner
from gravitino.api.authorization.privileges import Privileges
from gravitino.api.authorization.securable_objects import SecurableObjects
from gravitino.api.metadata_object import MetadataObject
from gravitino.auth.basic_auth_provider import BasicAuthProvider
from gravitino.client.metadata_object_role_operations import MetadataObjectRoleOperations
from gravitino.exceptions import base as errors
from gravitino.namespace import Namespace

from tests.support.api import ok
from tests.support.assistant import assistant_of
from tests.support.build import dataset, described, upstreams
from tests.support.certificates import self_signed
from tests.support.gravitino import Lake
from tests.support.secured import ADMIN_TOKEN, grant
from tests.support.server import Server

pytestmark = pytest.mark.heavy

PASSWORD = "ana's: pässword"
SELECT, MODIFY = Privileges.allow("SELECT_TABLE"), Privileges.allow("MODIFY_TABLE")
ORDERS = SecurableObjects.parse("shop.sales.orders", MetadataObject.Type.TABLE, [SELECT])
SHOP = SecurableObjects.of_catalog("shop", [])


@pytest.fixture(scope="module", params=["http", "https"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    certificate, key = self_signed(folder) if request.param == "https" else (None, None)
    flags = ("--tls-cert", certificate, "--tls-key", key) if certificate else ()
    with Server(folder, *flags, token=ADMIN_TOKEN, certificate=certificate) as started:
        with pytest.MonkeyPatch.context() as patch:
            for name in started.environment.keys() & {"HOME", "NO_PROXY", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}:
                patch.setenv(name, started.environment[name])
            ok(started.post("/v1/users", {"name": "ana", "password": PASSWORD, "groups": ["eu"]}))
            yield started
        assert ADMIN_TOKEN not in started.log.read_text()


def client_of(server, metalake, user="admin", password=ADMIN_TOKEN):
    return GravitinoClient(server.url, metalake, auth_data_provider=BasicAuthProvider(user, password))


def test_gravitino_s_client_manages_users_groups_and_roles(server):
    Lake(server, "managed")
    client = client_of(server, "managed")
    assert client.add_user("a@b/c").audit_info().creator() == "admin"
    assert client.add_group("eu").roles() == []
    role = client.create_role("reader", {"team": "bi"}, [ORDERS])
    assert (role, role.properties()) == (client.get_role("reader"), {"team": "bi"})
    assert [(one.full_name(), one.privileges()) for one in role.securable_objects()] == [(ORDERS.full_name(), [SELECT])]
    assert client.grant_roles_to_user(["reader"], "a@b/c").roles() == ["reader"]
    assert client.grant_roles_to_group(["reader"], "eu").roles() == ["reader"]
    assert (client.list_users(), client.list_groups()) == ([client.get_user("a@b/c")], [client.get_group("eu")])
    client.grant_privileges_to_role("reader", ORDERS, [MODIFY])
    assert client.revoke_privileges_from_role("reader", ORDERS, [SELECT]).securable_objects()[0].privileges() == [
        MODIFY
    ]
    # None of the client's objects offers this call yet.
    bound = MetadataObjectRoleOperations("managed", ORDERS, client._rest_client)
    assert bound.list_binding_role_names() == client.list_role_names() == ["reader"]
    assert client.revoke_roles_from_user(["reader"], "a@b/c").roles() == []
    assert client.revoke_roles_from_group(["reader"], "eu").roles() == []
    for error, action, *arguments in (
        (errors.UserAlreadyExistsException, client.add_user, "a@b/c"),
        (errors.GroupAlreadyExistsException, client.add_group, "eu"),
        (errors.RoleAlreadyExistsException, client.create_role, "reader"),
        (errors.NoSuchUserException, client.get_user, "eu"),
        (errors.NoSuchGroupException, client.grant_roles_to_group, ["reader"], "us"),
        (errors.NoSuchRoleException, client.grant_roles_to_group, ["writer"], "eu"),
        (
            errors.IllegalPrivilegeException,
            client.grant_privileges_to_role,
            "reader",
            SHOP,
            [Privileges.allow("RUN_JOB")],
        ),
    ):
        with pytest.raises(error):
            action(*arguments)
    for action, name in ((client.remove_user, "a@b/c"), (client.remove_group, "eu"), (client.delete_role, "reader")):
        assert (action(name), action(name)) == (True, False)
    assert client.list_user_names() == client.list_group_names() == client.list_role_names() == []
    client.close()


def test_gravitino_s_client_is_held_to_its_roles_and_ownership(server):
    Lake(server, "held").table("salaries", "amount")
    for provider in (None, BasicAuthProvider("ana", "a wrong one")):
        with pytest.raises(errors.RESTException, match=r"login|wrong"):
            GravitinoAdminClient(server.url, auth_data_provider=provider).list_metalakes()
    admin = client_of(server, "held")
    admin.add_group("eu")
    ana = client_of(server, "held", "ana", PASSWORD)
    assert ana.list_catalogs() == []

    def tables():
        return [one.name() for one in ana.load_catalog("shop").as_table_catalog().list_tables(Namespace.of("sales"))]

    admin.create_role("reader", None, [ORDERS])
    admin.grant_roles_to_group(["reader"], "eu")
    assert tables() == ["orders"]
    with pytest.raises(errors.ForbiddenException):
        ana.create_role("mine", None, [ORDERS])
    with pytest.raises(errors.GravitinoRuntimeException, match="may not"):
        ana.set_owner(ORDERS, "ana", Owner.Type.USER)
    admin.set_owner(SHOP, "eu", Owner.Type.GROUP)
    assert (ana.get_owner(SHOP).name(), tables()) == ("eu", ["orders", "salaries"])
    assert len(ana.grant_privileges_to_role("reader", ORDERS, [MODIFY]).securable_objects()[0].privileges()) == 2


def test_gravitino_s_client_agrees_on_which_privileges_fit_an_object(server):
    lake = Lake(server, "fitting")
    lake.post("roles", name="r")
    lake.post("tags", name="gold")
    objects = {"metalake": "fitting", "catalog": "shop", "schema": "shop.sales", "table": ORDERS.full_name()}
    disagreements = []
    for type_, full_name in {**objects, "tag": "gold"}.items():
        for name in SELECT.Name:
            body = {"privileges": [{"name": name.name, "condition": "allow"}]}
            accepted = lake.send("PUT", f"permissions/roles/r/{type_}/{full_name}/grant", body).is_success
            if accepted != Privileges.allow(name.name).can_bind_to(MetadataObject.Type(type_)):
                disagreements.append((type_, name.name, accepted))
    # Schemas nest, and the right to manage a tag can be given like any other.
    assert disagreements == [("schema", "CREATE_SCHEMA", True), ("tag", "MANAGE_GRANTS", True)]


def test_datahub_s_emitter_graph_and_cli_send_a_token(server):
    mine, hidden = dataset("mine", "s3"), dataset("hidden")
    server.write(described(mine), described(hidden))
    ok(server.post("/v1/users", {"name": "etl", "service": True}))
    ok(server.post("/v1/roles", {"name": "s3", "users": ["etl"], "grants": [grant("write", "urn:li:dataPlatform:s3")]}))
    token = ok(server.post("/v1/tokens", {"account": "etl"}))["token"]
    for openapi in (False, True):
        emitter = DatahubRestEmitter(server.url, token, openapi_ingestion=openapi)
        emitter.test_connection()
        emitter.emit(Proposal(entityUrn=mine, aspect=Properties(description=f"openapi: {openapi}")))
        assert server.aspect(mine, "datasetProperties")["description"] == f"openapi: {openapi}"
        with pytest.raises(OperationalError, match="may not"):
            emitter.emit(Proposal(entityUrn=hidden, aspect=Properties()))
    assert server.changes()[-1]["actor"] == "urn:li:corpuser:etl"
    with pytest.raises(OperationalError, match="needs a login"):
        DatahubRestEmitter(server.url).emit(Proposal(entityUrn=mine, aspect=Properties()))
    with DataHubGraph(DatahubClientConfig(server=server.url, token=token)) as graph:
        assert (graph.exists(mine), graph.exists(hidden)) == (True, False)
        assert list(graph.get_urns_by_filter(entity_types=["dataset"])) == [mine]
    shown = server.datahub("get", "--urn", mine, env={"DATAHUB_GMS_TOKEN": token}).stdout
    assert json.loads(shown)["datasetProperties"]["description"] == "openapi: True"


@pytest.mark.parametrize("server", ["https"], indirect=True)
def test_an_assistant_sees_only_what_its_token_may(server):
    report, source, hidden = dataset("wage_report", "gcs"), dataset("wage_days", "gcs"), dataset("wage_secret")
    server.write(*map(described, (report, source, hidden)), (report, "upstreamLineage", upstreams(source, hidden)))
    ok(server.post("/v1/users", {"name": "bot", "service": True}))
    grants = [grant("read", "urn:li:dataPlatform:gcs")]
    ok(server.post("/v1/roles", {"name": "gcs", "users": ["bot"], "grants": grants}))
    with assistant_of(server, DATAHUB_GMS_TOKEN=ok(server.post("/v1/tokens", {"account": "bot"}))["token"]) as call:
        found, lineage = call("search", query="wage"), call("get_lineage", urn=report)
        assert (found["total"], lineage["upstreams"]["total"]) == (2, 1)
        assert "hive" not in json.dumps([found, lineage, call("get_entities", urns=[report])])


def test_the_schema_registry_s_client_sends_a_token_as_its_password(server):
    settings = {"url": f"{server.url}/schema-registry/api"}
    settings |= {"ssl.ca.location": str(server.certificate)} if server.certificate else {}
    with SchemaRegistryClient({**settings, "basic.auth.user.info": f"any:{ADMIN_TOKEN}"}) as client:
        assert "PlatformEvent_v1-value" in client.get_subjects()
    with SchemaRegistryClient(settings) as client, pytest.raises(SchemaRegistryError) as refusal:
        client.get_subjects()
    assert refusal.value.http_status_code == 401


def test_our_own_command_logs_in_too(server):
    assert json.loads(server.lakemark("user", "me", "--json").stdout)["name"] == "admin"
