import pytest

from lakemark.model.data_types import read_type, spelled
from lakemark.model.errors import Invalid
from lakemark.model.source_types import guess
from tests.support.build import column, dataset, described, field, schema, tags, terms, upstreams
from tests.support.gravitino import Lake, change

ORDERS = dataset("shop.sales.orders", "mysql")
POINT = {"type": "struct", "fields": [{"name": "x", "type": "double", "nullable": True}]}


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("Integer Unsigned", "integer unsigned"),
        ("DECIMAL( 10 , 2 )", "decimal(10,2)"),
        ("timestamp_tz(6)", "timestamp_tz(6)"),
        ("bigint", {"type": "unparsed", "unparsedType": "bigint"}),
        ({"type": "LIST", "elementType": "UUID"}, {"type": "list", "containsNull": True, "elementType": "uuid"}),
        ({"type": "union", "types": ["null", POINT]}, {"type": "union", "types": ["null", POINT]}),
    ],
)
def test_types_are_read_in_any_case_and_written_in_one(given, read):
    assert read_type(given) == read


@pytest.mark.parametrize("given", ["decimal(39,0)", "decimal(2,3)", "time(13)", "char(0)", " ", 5, {"type": "map"}])
def test_impossible_types_are_refused(given):
    with pytest.raises(Invalid):
        read_type(given)


@pytest.mark.parametrize(
    ("native", "class_", "expected"),
    [
        ("VARCHAR(length=50)", "String", "varchar(50)"),
        ("character varying", "String", "string"),
        ("NUMBER(38,0)", "Number", "decimal(38,0)"),
        ("INT(11) UNSIGNED", "Number", "integer unsigned"),
        ("timestamp with time zone", "Time", "timestamp_tz"),
        ("TIMESTAMP_NTZ(9)", "Time", "timestamp(9)"),
        ("text[]", "Array", "list<string>"),
        (
            "map<string,array<struct<a:int,b:decimal(5,2)>>>",
            "Map",
            "map<string,list<struct<a:integer,b:decimal(5,2)>>>",
        ),
        ("measure", "Number", "double"),
        ("GEOGRAPHY", "Null", "GEOGRAPHY"),
    ],
)
def test_a_source_s_type_becomes_the_nearest_one(native, class_, expected):
    given = {"nativeDataType": native, "type": {"type": {f"com.linkedin.schema.{class_}Type": {}}}}
    assert spelled(guess(given, [])) == expected


def test_fields_inside_a_column_can_be_changed(lake):
    lake.table("t", {"name": "path", "type": {"type": "list", "elementType": POINT}})
    inner = ["path", "element"]
    table = lake.alter(
        f"{lake.SCHEMA}/tables/t",
        change("addColumn", fieldName=[*inner, "y"], type="float", position="first"),
        change("renameColumn", oldFieldName=[*inner, "x"], newFieldName="z"),
    )["table"]
    assert spelled(table["columns"][0]["type"]) == "list<struct<y:float,z:double>>"


def test_the_layout_follows_its_columns(lake):
    by_day = {"strategy": "day", "fieldName": ["at"]}
    key = {"indexType": "primary_key", "name": "pk", "fieldNames": [["id"]]}
    lake.table("t", "id", "at", partitioning=[by_day], indexes=[key])
    one = {"type": "literal", "dataType": "long", "value": "1"}
    listed = {
        "strategy": "list",
        "fieldNames": [["n"]],
        "assignments": [{"type": "list", "name": "p", "lists": [[one]], "properties": {}}],
    }
    assert lake.table("u", "n", partitioning=[listed])["partitioning"] == [listed]
    path = f"{lake.SCHEMA}/tables/t"
    fields = lake.site.aspect(dataset("shop.sales.t", "mysql"), "schemaMetadata")["fields"]
    assert [(one["isPartOfKey"], one["isPartitioningKey"]) for one in fields] == [(True, False), (False, True)]
    assert lake.refusal("PUT", path, {"updates": [change("deleteColumn", fieldName=["at"])]})[0] == 400
    updates = change("renameColumn", oldFieldName=["at"], newFieldName="day"), change("deleteColumn", fieldName=["id"])
    table = lake.alter(path, *updates)["table"]
    assert (table["partitioning"], table["indexes"]) == ([{**by_day, "fieldName": ["day"]}], [])


@pytest.mark.parametrize(
    "body",
    [
        {"partitioning": [{"strategy": "identity", "fieldName": ["absent"]}]},
        {"sortOrders": [{"sortTerm": {"type": "field", "fieldName": ["absent"]}}]},
        {"indexes": [{"indexType": "UNIQUE_KEY", "fieldNames": []}]},
        {"columns": [{"name": name, "type": "long", "autoIncrement": True} for name in "ab"]},
        {"columns": [{"name": "a", "type": "long"}] * 2},
        {
            "columns": [
                {
                    "name": "a",
                    "type": "long",
                    "nullable": False,
                    "defaultValue": {"type": "literal", "dataType": "null"},
                }
            ]
        },
    ],
)
def test_an_inconsistent_table_is_refused(lite_lake, body):
    assert lite_lake.refusal("POST", f"{Lake.SCHEMA}/tables", {"name": "t", **body})[:2] == (400, 1001)


def test_a_tagged_column_s_tag_and_lineage_follow_a_rename_and_go_with_a_drop(lake):
    site, report = lake.site, dataset("report")
    old, new = column(ORDERS, "email"), column(ORDERS, "mail")
    lake.tag("column", "shop.sales.orders.email", "pii")
    site.write(
        (old, "glossaryTerms", terms("contact")),
        (report, "upstreamLineage", upstreams(columns=[(old, column(report, "to"))])),
    )
    before, row = site.head(), site.sql("SELECT id FROM nodes WHERE urn = ?", old)
    lake.alter(lake.TABLE, change("renameColumn", oldFieldName=["email"], newFieldName="mail"))
    assert (lake.tags("column", "shop.sales.orders.mail"), site.found(tag="pii")) == (["pii"], [new])
    assert site.sql("SELECT id FROM nodes WHERE urn = ?", new) == row
    assert (site.aspect(new, "glossaryTerms"), site.depths(column(report, "to"))) == (terms("contact"), {new: 1})
    assert (site.exists(old), site.entity(old, as_of=before)["name"]) == (False, "email")
    lake.alter(lake.TABLE, change("deleteColumn", fieldName=["mail"]))
    assert (lake.get("tags/pii/objects")["metadataObjects"], site.found(tag="pii")) == ([], [])
    lake.alter(lake.TABLE, change("addColumn", fieldName=["mail"], type="string"))
    assert (lake.tags("column", "shop.sales.orders.mail"), site.aspect(new, "glossaryTerms")) == ([], None)


def test_two_columns_can_swap_names(lake):
    lake.tag("column", "shop.sales.orders.email", "pii")
    steps = (("email", "x"), ("id", "email"), ("x", "id"))
    table = lake.alter(lake.TABLE, *(change("renameColumn", oldFieldName=[a], newFieldName=b) for a, b in steps))[
        "table"
    ]
    assert [(one["name"], one["type"]) for one in table["columns"]] == [("email", "long"), ("id", "string")]
    assert lake.site.names(tag="pii") == ["id"]


def test_altering_an_ingested_table_keeps_what_gravitino_cannot_express(site):
    table, path = dataset("events"), "catalogs/hive/schemas/default/tables/events"
    user = "[version=2.0].[type=struct].[type=struct].user"
    record = {"type": {"com.linkedin.schema.RecordType": {}}}
    fields = [
        field(user, type=record, nativeDataType="User"),
        field(f"{user}.[type=int].age", nativeDataType="int"),
        field("ip", globalTags=tags("pii"), nativeDataType="INET"),
    ]
    site.write((table, "schemaMetadata", schema(*fields)), described(table, "From the source"))
    lake = Lake(site, stocked=False)
    assert [spelled(one["type"]) for one in lake.get(path)["table"]["columns"]] == ["struct<age:integer>", "string"]
    lake.alter(
        path,
        change("updateComment", newComment="Mine"),
        change("updateColumnComment", fieldName=["ip"], newComment="v4"),
    )
    assert site.aspect(table, "schemaMetadata")["fields"] == fields
    site.write((table, "schemaMetadata", schema(*fields, "new")), described(table, "Changed"), ingestion=True)
    loaded = lake.alter(path, change("renameColumn", oldFieldName=["user"], newFieldName="who"))["table"]
    assert (loaded["comment"], loaded["columns"][1]["comment"], len(loaded["columns"])) == ("Mine", "v4", 3)
    assert site.names("age", kind="schemaField") == ["who.age"]


def test_a_table_with_no_columns_shows_the_placeholder_and_never_stores_it(lake):
    assert [one["name"] for one in lake.table("bare")["columns"]] == ["_no_columns"]
    table = lake.alter(f"{lake.SCHEMA}/tables/bare", change("addColumn", fieldName=["id"], type="long"))["table"]
    assert [one["name"] for one in table["columns"]] == ["id"]
