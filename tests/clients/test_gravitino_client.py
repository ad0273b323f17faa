"""Gravitino's unmodified Python client against a real server. Each test has a metalake of its own."""

import json
import secrets

import pytest
from datahub.emitter.mce_builder import make_dataset_urn_with_platform_instance
from datahub.emitter.mcp_builder import DatabaseKey, SchemaKey
from gravitino import (
    Catalog,
    Fileset,
    FilesetChange,
    GravitinoAdminClient,
    GravitinoClient,
    MetalakeChange,
    SchemaChange,
)
from gravitino import NameIdentifier as Name
from gravitino.api.authorization.owner import Owner
from gravitino.api.catalog_change import CatalogChange
from gravitino.api.function.function_change import FunctionChange
from gravitino.api.function.function_definition import FunctionDefinitions
from gravitino.api.function.function_impl import FunctionImpl
from gravitino.api.function.function_param import FunctionParams
from gravitino.api.function.function_type import FunctionType
from gravitino.api.function.java_impl import JavaImpl
from gravitino.api.function.python_impl import PythonImpl
from gravitino.api.function.sql_impl import SQLImpl
from gravitino.api.metadata_object import MetadataObject
from gravitino.api.metadata_objects import MetadataObjects
from gravitino.api.model_change import ModelChange
from gravitino.api.model_version_change import ModelVersionChange
from gravitino.api.rel.column import Column
from gravitino.api.rel.expressions.distributions.distributions import Distributions
from gravitino.api.rel.expressions.literals.literals import Literals
from gravitino.api.rel.expressions.named_reference import NamedReference
from gravitino.api.rel.expressions.sorts.sort_orders import SortOrders
from gravitino.api.rel.expressions.transforms.transforms import Transforms
from gravitino.api.rel.indexes.index import Index
from gravitino.api.rel.indexes.indexes import Indexes
from gravitino.api.rel.partitions.partitions import Partitions
from gravitino.api.rel.sql_representation import SQLRepresentation
from gravitino.api.rel.table_change import TableChange
from gravitino.api.rel.types.types import Types
from gravitino.api.rel.view_change import ViewChange
from gravitino.api.stats.statistic_values import StatisticValues
from gravitino.api.tag.tag_change import TagChange
from gravitino.auth.simple_auth_provider import SimpleAuthProvider
from gravitino.exceptions import base as errors
from gravitino.namespace import Namespace

from tests.support.gravitino import JDBC, PASSWORD, Lake
from tests.support.server import Server, free_port

pytestmark = pytest.mark.heavy

TEXT, LONG = Types.StringType.get(), Types.LongType.get()
SALES, ORDERS = Namespace.of("sales"), Name.of("sales", "orders")
SPARK, TRINO = FunctionImpl.RuntimeType.SPARK, FunctionImpl.RuntimeType.TRINO


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("gravitino")) as started:
        yield started


@pytest.fixture
def client(server):
    name = f"m{secrets.token_hex(4)}"
    GravitinoAdminClient(server.url).create_metalake(name, None, None)
    opened = GravitinoClient(server.url, name)
    yield opened
    opened.close()


def stocked(client, type_=Catalog.Type.RELATIONAL, provider="hive", **properties):
    catalog = client.create_catalog("shop", type_, provider, "", properties)
    catalog.as_schemas().create_schema("sales", None, None)
    return catalog


def with_orders(client):
    catalog = stocked(client)
    return catalog, catalog.create_table(ORDERS, [Column.of("id", LONG), Column.of("note", TEXT)])


def test_metalakes(server, monkeypatch):
    monkeypatch.setenv("GRAVITINO_USER", "ana")
    admin = GravitinoAdminClient(server.url, auth_data_provider=SimpleAuthProvider())
    made = admin.create_metalake("lake", "c", {"a": "1"})
    assert (made.properties(), made.audit_info().creator()) == ({"a": "1"}, "ana")
    with pytest.raises(errors.MetalakeAlreadyExistsException):
        admin.create_metalake("lake", None, None)
    changes = (
        MetalakeChange.update_comment("d"),
        MetalakeChange.set_property("b", "2"),
        MetalakeChange.remove_property("a"),
    )
    admin.alter_metalake("lake", MetalakeChange.rename("sea"), *changes)
    loaded = admin.load_metalake("sea")
    assert (loaded.comment(), loaded.properties()) == ("d", {"b": "2", "in-use": "true"})
    assert "sea" in [one.name() for one in admin.list_metalakes()]
    with pytest.raises(errors.NoSuchMetalakeException):
        admin.load_metalake("lake")
    admin.disable_metalake("sea")
    admin.enable_metalake("sea")
    with pytest.raises(errors.MetalakeInUseException):
        admin.drop_metalake("sea")
    assert (admin.drop_metalake("sea", force=True), admin.drop_metalake("sea")) == (True, False)
    admin.close()


def test_catalogs_and_schemas(server, client):
    given = {**JDBC, "jdbc-password": PASSWORD}
    client.create_catalog("db", Catalog.Type.RELATIONAL, "jdbc-mysql", "c", given)
    client.alter_catalog("db", CatalogChange.rename("shop"), CatalogChange.update_comment(None))
    catalog = client.load_catalog("shop")
    assert (catalog.comment(), catalog.properties()) == (None, {**given, "in-use": "true"})
    assert (client.list_catalogs(), client.list_catalogs_info()[0].provider()) == (["shop"], "jdbc-mysql")
    lake = Lake(server, client.get_metalake().name(), stocked=False)
    assert lake.get("objects/catalog/shop/credentials")["credentials"][0]["credentialInfo"]["jdbc-password"] == PASSWORD
    with pytest.raises(errors.ConnectionFailedException):
        client.test_connection(
            "shop", CatalogChange.set_property("jdbc-url", f"jdbc:mysql://127.0.0.1:{free_port()}/a")
        )
    schemas = catalog.as_schemas()
    schemas.create_schema("sales", "c", {"a": "1"})
    schemas.create_schema("sales:emea", None, None)
    schemas.alter_schema("sales", SchemaChange.set_property("b", "2"), SchemaChange.remove_property("a"))
    assert (schemas.load_schema("sales").properties(), schemas.list_schemas("sales")) == ({"b": "2"}, ["sales:emea"])
    with pytest.raises(errors.NoSuchSchemaException, match="100%"):
        schemas.load_schema("100%")
    with pytest.raises(errors.SchemaAlreadyExistsException):
        schemas.create_schema("sales", None, None)
    assert (schemas.drop_schema("sales", cascade=True), schemas.list_schemas()) == (True, [])
    client.disable_catalog("shop")
    with pytest.raises(errors.CatalogNotInUseException):
        schemas.list_schemas()
    client.enable_catalog("shop")
    assert client.drop_catalog("shop", force=True)


def test_a_table_keeps_every_type_and_its_layout(client):
    point = Types.StructType.of(Types.StructType.Field.not_null_field("x", Types.DoubleType.get(), "east"))
    types = [
        *(
            kind.get()
            for kind in (Types.BooleanType, Types.ByteType, Types.ShortType, Types.IntegerType, Types.FloatType)
        ),
        *(kind.get() for kind in (Types.DateType, Types.TimeType, Types.UUIDType, Types.NullType)),
        *(Types.IntervalDayType.get(), Types.IntervalYearType.get(), Types.LongType.unsigned()),
        *(Types.TimestampType.with_time_zone(), Types.TimestampType.without_time_zone(), Types.DecimalType.of(10, 2)),
        *(Types.FixedCharType.of(3), Types.VarCharType.of(9), Types.FixedType.of(16)),
        *(point, Types.ListType.of(point, False), Types.MapType.of(TEXT, point, False), Types.UnionType.of(TEXT, LONG)),
        *(Types.ExternalType.of("GEOMETRY"), Types.UnparsedType.of("text")),
    ]
    columns = [Column.of("id", LONG, "key", False, True), Column.of("n", LONG, default_value=Literals.long_literal(7))]
    columns += [Column.of(f"c{n}", type_) for n, type_ in enumerate(types)]
    partitioning = [
        Transforms.day("c5"),
        Transforms.bucket(4, ["id"]),
        Transforms.truncate(2, "c16"),
        Transforms.range(["n"], None),
    ]
    catalog = stocked(client)
    catalog.create_table(
        ORDERS,
        columns,
        "c",
        {"format": "orc"},
        partitioning,
        Distributions.hash(8, NamedReference.field(["id"])),
        [SortOrders.descending(NamedReference.field(["n"]))],
        [Indexes.primary("pk", [["id"]])],
    )
    table = catalog.load_table(ORDERS)
    assert [column.data_type() for column in table.columns()] == [LONG, LONG, *types]
    key, number = table.columns()[:2]
    assert (key.comment(), key.nullable(), key.auto_increment(), number.default_value().value()) == (
        "key",
        False,
        True,
        "7",
    )
    assert [one.name() for one in table.partitioning()] == ["day", "bucket", "truncate", "range"]
    assert (table.distribution().number(), table.sort_order()[0].direction().name) == (8, "DESCENDING")
    assert (table.index()[0].name(), table.comment(), table.properties()) == ("pk", "c", {"format": "orc"})
    assert [one.name() for one in catalog.list_tables(SALES)] == ["orders"]
    assert (catalog.purge_table(ORDERS), catalog.drop_table(ORDERS)) == (True, False)
    with pytest.raises(errors.NoSuchTableException):
        catalog.load_table(ORDERS)


def test_all_fifteen_table_changes(client):
    catalog, _ = with_orders(client)
    table = catalog.alter_table(
        ORDERS,
        TableChange.rename("purchases"),
        TableChange.update_comment("c"),
        *(TableChange.set_property("a", "1"), TableChange.set_property("b", "2"), TableChange.remove_property("a")),
        TableChange.add_column(["qty"], TEXT, position=TableChange.ColumnPosition.after("id")),
        TableChange.rename_column(["qty"], "count"),
        TableChange.update_column_type(["count"], LONG),
        TableChange.update_column_comment(["count"], "How many"),
        TableChange.update_column_position(["count"], TableChange.ColumnPosition.first()),
        TableChange.update_column_nullability(["count"], False),
        TableChange.update_column_default_value(["count"], Literals.long_literal(1)),
        TableChange.update_column_auto_increment(["id"], True),
        TableChange.delete_column(["note"], False),
        *(TableChange.add_index(Index.IndexType.UNIQUE_KEY, name, [["id"]]) for name in ("one", "two")),
        TableChange.delete_index("one", False),
    )
    count, key = table.columns()
    assert (table.name(), table.comment(), table.properties()) == ("purchases", "c", {"b": "2"})
    assert (count.name(), count.data_type(), count.comment(), count.nullable()) == ("count", LONG, "How many", False)
    assert (count.default_value().value(), key.auto_increment(), [one.name() for one in table.index()]) == (
        "1",
        True,
        ["two"],
    )


def test_partitions_statistics_and_owners(client):
    _, table = with_orders(client)
    one = Literals.long_literal(1)
    added = table.add_partition(
        Partitions.identity(None, [["id"], ["note"]], [one, Literals.string_literal("a")], None)
    )
    table.add_partition(Partitions.list("few", [[one]], {"a": "1"}))
    assert table.list_partition_names() == [one.name() for one in table.list_partitions()] == ["id=1/note=a", "few"]
    assert table.get_partition(added.name()).values()[1].value() == "a"
    with pytest.raises(errors.PartitionAlreadyExistsException):
        table.add_partition(Partitions.range("few", one, one, None))
    assert (table.drop_partition(added.name()), table.drop_partition(added.name())) == (True, False)
    values = {
        "custom-rows": StatisticValues.long_value(5),
        "custom-top": StatisticValues.list_value([StatisticValues.double_value(1.0)]),
    }
    table.update_statistics(values)
    assert {statistic.name(): statistic.value() for statistic in table.list_statistics()} == values
    assert (table.drop_statistics(["custom-rows"]), table.drop_statistics(["custom-rows"])) == (True, False)
    target = MetadataObjects.parse("shop.sales.orders", MetadataObject.Type.TABLE)
    assert client.get_owner(target) is None
    client.set_owner(target, "ana", Owner.Type.USER)
    client.set_owner(target, "finance", Owner.Type.GROUP)
    assert (client.get_owner(target).name(), client.get_owner(target).type()) == ("finance", Owner.Type.GROUP)
    with pytest.raises(errors.UnsupportedOperationException):
        client.list_job_templates()


def test_views(client):
    catalog, _ = with_orders(client)
    name, both = (
        Name.of("sales", "recent"),
        [SQLRepresentation("spark", "SELECT 1"), SQLRepresentation("trino", "SELECT 2")],
    )
    catalog.create_view(name, [Column.of("id", LONG)], both, "c", "shop", "sales", {"a": "1"})
    assert [(one.dialect(), one.sql()) for one in catalog.load_view(name).representations()] == [
        ("spark", "SELECT 1"),
        ("trino", "SELECT 2"),
    ]
    assert [[one.name() for one in listing(SALES)] for listing in (catalog.list_views, catalog.list_tables)] == [
        ["recent"],
        ["orders"],
    ]
    with pytest.raises(errors.ViewAlreadyExistsException):
        catalog.create_view(ORDERS, [], both)
    replace = ViewChange.replace_view([Column.of("n", TEXT)], both[1:], None, None, "d")
    view = catalog.alter_view(
        name, replace, ViewChange.remove_property("a"), ViewChange.set_property("b", "2"), ViewChange.rename("new")
    )
    assert (view.columns()[0].name(), view.comment(), view.default_catalog(), view.properties()) == (
        "n",
        "d",
        None,
        {"b": "2"},
    )
    client.create_tag("gold", None, None)
    assert view.associate_tags(["gold"], []) == ["gold"]
    assert catalog.drop_view(Name.of("sales", "new"))


def test_filesets_touch_no_files(client, tmp_path):
    s3 = {"credential-providers": "s3-secret-key", "s3-access-key-id": "id", "s3-secret-access-key": "key"}
    catalog = stocked(client, Catalog.Type.FILESET, "hadoop", location=str(tmp_path / "lake"), **s3)
    client.test_connection("shop")
    raw = Name.of("sales", "raw")
    managed = catalog.create_fileset(raw, "c", Fileset.Type.MANAGED, None, {})
    assert (catalog.provider(), managed.storage_location()) == ("fileset", f"file:{tmp_path}/lake/sales/raw")
    assert managed.get_credentials()[0].secret_access_key() == catalog.get_credentials()[0].secret_access_key() == "key"
    places = {"hot": "s3a://hot/{{fileset}}/{{team}}", "cold": "s3a://cold"}
    both = Name.of("sales", "both")
    with pytest.raises(errors.IllegalArgumentException):
        catalog.create_multiple_location_fileset(both, None, Fileset.Type.EXTERNAL, places, {"placeholder-team": "a"})
    chosen = {"placeholder-team": "a", "default-location-name": "hot"}
    catalog.create_multiple_location_fileset(both, None, Fileset.Type.EXTERNAL, places, chosen)
    assert [catalog.get_file_location(both, "/f", name) for name in (None, "cold")] == [
        "s3a://hot/both/a/f",
        "s3a://cold/f",
    ]
    with pytest.raises(errors.NoSuchLocationNameException):
        catalog.get_file_location(both, "f", "warm")
    altered = catalog.alter_fileset(raw, FilesetChange.remove_comment(), FilesetChange.set_property("a", "1"))
    assert (altered.comment(), catalog.load_fileset(raw).properties()) == (
        None,
        {"default-location-name": "unknown", "a": "1"},
    )
    assert (catalog.drop_fileset(raw), [one.name() for one in catalog.list_filesets(SALES)]) == (True, ["both"])
    assert list(tmp_path.iterdir()) == []


def test_models_and_versions(client):
    catalog, name = stocked(client, Catalog.Type.MODEL, None), Name.of("sales", "churn")
    catalog.register_model_version(name, "s3://v0", ["first"], "c", {})
    catalog.link_model_version_with_multiple_uris(name, {"a": "s3://a", "b": "s3://b"}, ["prod"], None, None)
    assert (catalog.get_model(name).latest_version(), catalog.list_model_versions(name)) == (2, [0, 1])
    with pytest.raises(errors.ModelVersionAliasesAlreadyExistException):
        catalog.link_model_version(name, "s3://v2", ["prod"], None, None)
    with pytest.raises(errors.IllegalArgumentException):
        catalog.get_model_version_uri(name, 1)
    catalog.alter_model(name, ModelChange.set_property("default-uri-name", "b"), ModelChange.update_comment("d"))
    assert (catalog.get_model_version_uri(name, 0), catalog.get_model_version_uri_by_alias(name, "prod")) == (
        "s3://v0",
        "s3://b",
    )
    change = ModelVersionChange
    catalog.alter_model_version(
        name, 1, change.add_uri("c", "s3://c"), change.remove_uri("a"), change.update_uri("s3://B", "b")
    )
    catalog.alter_model_version_by_alias(
        name, "prod", change.update_aliases(["live"], ["prod"]), change.set_property("k", "v")
    )
    version = catalog.get_model_version_by_alias(name, "live")
    assert (version.uris(), version.aliases(), version.properties()) == (
        {"b": "s3://B", "c": "s3://c"},
        ["live"],
        {"k": "v"},
    )
    assert (catalog.delete_model_version_by_alias(name, "live"), catalog.delete_model_version(name, 1)) == (True, False)
    catalog.alter_model(name, ModelChange.rename("attrition"))
    renamed = Name.of("sales", "attrition")
    assert [one.version() for one in catalog.list_model_version_infos(renamed)] == [0]
    assert catalog.get_model_version(renamed, 0).aliases() == ["first"]
    assert (catalog.delete_model(renamed), catalog.list_models(SALES)) == (True, [])


def test_functions(server, client):
    catalog, _ = with_orders(client)
    parameters = [FunctionParams.of("x", LONG, "c", Literals.long_literal(1))]
    definition = FunctionDefinitions.of(parameters, LONG, [SQLImpl(SPARK, "x + 1")])
    catalog.register_function(ORDERS, "c", FunctionType.SCALAR, True, [definition])
    # The client cannot send a table function, but it can read one.
    rows = [{"returnColumns": [{"name": "n", "dataType": "long"}]}]
    lake = Lake(server, client.get_metalake().name(), stocked=False)
    lake.post(f"{Lake.SCHEMA}/functions", name="rows", functionType="TABLE", definitions=rows)
    altered = catalog.alter_function(
        ORDERS,
        FunctionChange.update_comment("d"),
        FunctionChange.add_definition(FunctionDefinitions.of([], TEXT, [SQLImpl(SPARK, "''")])),
        FunctionChange.remove_definition([]),
        FunctionChange.add_impl(parameters, JavaImpl(TRINO, "a.C")),
        FunctionChange.update_impl(parameters, TRINO, PythonImpl(TRINO, "main", "pass")),
        FunctionChange.remove_impl(parameters, SPARK),
    )
    (kept,) = catalog.get_function(ORDERS).definitions()
    assert (altered.comment(), [one.handler() for one in kept.impls()]) == ("d", ["main"])
    client.create_tag("gold", None, None)
    assert altered.associate_tags(["gold"], []) == ["gold"]
    assert [one.name() for one in catalog.list_function_infos(SALES)] == ["orders", "rows"]
    assert (catalog.drop_function(ORDERS), len(catalog.list_functions(SALES)), len(catalog.list_tables(SALES))) == (
        True,
        1,
        1,
    )


def test_tags(client):
    catalog, table = with_orders(client)
    column = table.columns()[1]
    for name in ("eu", "pii"):
        client.create_tag(name, "c", {"a": "1"})
    assert catalog.associate_tags(["eu"], None) == ["eu"]
    assert column.associate_tags(["pii"], []) == ["pii"]
    with pytest.raises(errors.TagAlreadyAssociatedException):
        column.associate_tags(["pii"], [])
    changes = TagChange.update_comment("d"), TagChange.set_property("b", "2"), TagChange.remove_property("a")
    client.alter_tag("pii", TagChange.rename("personal"), *changes)
    assert [(tag.name(), tag.inherited()) for tag in column.list_tags_info()] == [("personal", False), ("eu", True)]
    assert (catalog.as_schemas().load_schema("sales").list_tags(), table.get_tag("eu").inherited()) == (["eu"], True)
    tag = client.get_tag("personal")
    assert (tag.properties(), [one.full_name() for one in tag.associated_objects().objects()]) == (
        {"b": "2"},
        ["shop.sales.orders.note"],
    )
    assert (client.delete_tag("eu"), client.list_tags(), len(client.list_tags_info())) == (True, ["personal"], 1)
    with pytest.raises(errors.NoSuchTagException):
        table.get_tag("eu")


@pytest.mark.parametrize("instance", ["emea", ""])
def test_a_table_made_here_is_the_dataset_that_a_connector_would_send(server, instance):
    lake, name = Lake(server, stocked=False), f"pg{instance}"
    lake.catalog(name, "jdbc-postgresql", **{"jdbc-database": "crm", "lakemark.platform-instance": instance})
    lake.post(f"catalogs/{name}/schemas", name="public")
    lake.table("people", "email", schema=f"catalogs/{name}/schemas/public", comment="Everyone")
    lake.tag("table", f"{name}.public.people", "gold")
    urn = make_dataset_urn_with_platform_instance("postgres", "crm.public.people", instance or None)
    key = {"platform": "postgres", "instance": instance or None, "env": "PROD", "backcompat_env_as_instance": True}
    aspects = json.loads(server.datahub("get", "--urn", urn).stdout)
    assert aspects["container"] == {"container": SchemaKey(database="crm", schema="public", **key).as_urn()}
    assert (aspects["datasetProperties"]["description"], aspects["globalTags"]["tags"][0]["tag"]) == (
        "Everyone",
        "urn:li:tag:gold",
    )
    assert aspects["schemaMetadata"]["fields"][0]["type"] == {"type": {"com.linkedin.schema.StringType": {}}}
    lake.catalog(f"my{instance}", **{"lakemark.platform-instance": instance})
    lake.post(f"catalogs/my{instance}/schemas", name="crm")
    assert server.exists(DatabaseKey(database="crm", **{**key, "platform": "mysql"}).as_urn())


def test_every_ingested_dataset_loads_and_can_be_tagged(tmp_path, public_data):
    with Server(tmp_path) as server:
        server.lakemark("load", public_data / "datahub", public_data / "datahub" / "showcase-ecommerce")
        client = GravitinoClient(server.url, "default")
        client.create_tag("seen", None, None)
        types = []
        for catalog in client.list_catalogs_info():
            for schema in catalog.as_schemas().list_schemas():
                for found in catalog.list_tables(Namespace.of(schema)):
                    table = catalog.load_table(Name.of(schema, found.name()))
                    types += [column.data_type().simple_string().partition("(")[0] for column in table.columns()]
                    assert "seen" in table.associate_tags(["seen"], [])
        datasets = server.search(kind="dataset")["total"]
        assert server.search(kind="dataset", tag="seen")["total"] == datasets > 220
        assert len(client.get_tag("seen").associated_objects().objects()) == datasets
        # The client has no entry for "binary", and reads it as unparsed.
        assert types.count("external") + types.count("unparsed") < 0.05 * len(types)
        assert {"postgres", "snowflake", "kafka"} <= set(client.list_catalogs())
