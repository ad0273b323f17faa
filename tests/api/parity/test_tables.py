"""Describing and deleting a table stores the same through every door."""

import pytest

from tests.support.api import ok
from tests.support.gravitino import Lake, change, names
from tests.support.parity import (
    EMAIL,
    TABLE,
    changed_by,
    deleting,
    graphql,
    gravitino,
    truedat_structure,
    web,
    writing,
)

TABLE_TEXT = {"description": "Sold"}
COLUMN_TEXT = {"editableSchemaFieldInfo": [{"fieldPath": "email", "description": "Sold"}]}


def describe_in_graphql(user, **more):
    graphql(user, "updateDescription", "DescriptionUpdateInput", resourceUrn=TABLE, description="Sold", **more)


DESCRIBE = {
    "gravitino": lambda user: gravitino(user).alter(Lake.TABLE, change("updateComment", newComment="Sold")),
    "graphql": describe_in_graphql,
    "web": lambda user: web(user, "edit/description", urn=TABLE, description="Sold"),
    **writing(TABLE, "editableDatasetProperties", TABLE_TEXT),
}


@pytest.mark.parametrize("door", DESCRIBE)
def test_a_tables_description_goes_where_ingestion_leaves_it_alone(admin, ana, door):
    assert changed_by(DESCRIBE[door], ana, admin, TABLE) == {"editableDatasetProperties": TABLE_TEXT}
    assert gravitino(admin).get(Lake.TABLE)["table"]["comment"] == "Sold"


DESCRIBE_COLUMN = {
    "gravitino": lambda user: gravitino(user).alter(
        Lake.TABLE, change("updateColumnComment", fieldName=["email"], newComment="Sold")
    ),
    "graphql": lambda user: describe_in_graphql(user, subResource="email", subResourceType="DATASET_FIELD"),
    "web": lambda user: web(user, "edit/description", urn=EMAIL, description="Sold"),
    **writing(TABLE, "editableSchemaMetadata", COLUMN_TEXT),
}


@pytest.mark.parametrize("door", DESCRIBE_COLUMN)
def test_a_columns_description_goes_there_too(admin, ana, door):
    assert changed_by(DESCRIBE_COLUMN[door], ana, admin, TABLE) == {"editableSchemaMetadata": COLUMN_TEXT}
    assert gravitino(admin).get(Lake.TABLE)["table"]["columns"][1]["comment"] == "Sold"


def assert_unlisted(admin):
    assert names(gravitino(admin).get(f"{Lake.SCHEMA}/tables")) == []
    assert {TABLE, EMAIL}.isdisjoint(admin.found("orders") + admin.found("email"))
    assert [row["name"] for row in ok(admin.post("/api/data_structures/search", {}))["data"]] == ["sales"]


SOFT_DELETE = {
    "truedat": lambda user: ok(user.request("DELETE", truedat_structure(user, "orders") + "?logical=true")),
    **writing(TABLE, "status", {"removed": True}),
}


@pytest.mark.parametrize("door", SOFT_DELETE)
def test_a_soft_deleted_table_leaves_every_list_and_keeps_its_aspects(admin, ana, door):
    assert changed_by(SOFT_DELETE[door], ana, admin, TABLE) == {"status": {"removed": True}}
    assert_unlisted(admin)


DELETE = {
    "gravitino": lambda user: gravitino(user).drop(Lake.TABLE),
    "truedat": lambda user: ok(user.request("DELETE", truedat_structure(user, "orders"))),
    **deleting(TABLE),
}


@pytest.mark.parametrize("door", DELETE)
def test_a_deleted_table_goes_with_its_columns_and_stays_in_history(admin, ana, door):
    before, aspects = admin.head(), admin.entity(TABLE)["aspects"]
    DELETE[door](ana)
    assert (admin.exists(TABLE), admin.exists(EMAIL)) == (False, False)
    assert_unlisted(admin)
    assert admin.entity(TABLE, as_of=before)["aspects"] == aspects
