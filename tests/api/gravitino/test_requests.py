from tests.support.gravitino import Lake, change

TABLES = f"{Lake.SCHEMA}/tables"


def test_a_null_is_a_field_that_was_left_out_at_any_depth(lite_lake):
    column = {"name": "a", "type": "long", "nullable": None, "autoIncrement": None, "defaultValue": None}
    table = lite_lake.table("t", column, properties=None, indexes=None, distribution=None)
    assert table["columns"] == [{"name": "a", "type": "long", "nullable": True, "autoIncrement": False}]


def test_an_unknown_field_is_refused_in_a_create_even_if_null_and_ignored_in_an_update(lite_lake):
    for body in ({"colour": None}, {"columns": [{"name": "a", "type": "long", "path": "id"}]}):
        assert lite_lake.refusal("POST", TABLES, {"name": "t", **body}) == (400, 1001, "IllegalArgument")
    altered = lite_lake.alter(Lake.TABLE, change("UPDATECOMMENT", newComment="New", colour="red"))
    assert altered["table"]["comment"] == "New"


def test_a_body_that_is_no_object_is_refused_before_anything_is_looked_up(lite_lake):
    for method, path in (("PUT", f"{TABLES}/absent"), ("POST", "catalogs/testConnection")):
        assert lite_lake.refusal(method, path, []) == (400, 1001, "IllegalArgument")


def test_a_rename_to_a_taken_name_is_refused_with_the_kind_s_own_error(lite_lake):
    lake = lite_lake
    lake.catalog("other")
    lake.table("other")
    for name in ("gold", "other"):
        lake.post("tags", name=name)
    body = {"updates": [change("updateComment", newComment="New"), change("rename", newName="other")]}
    for path, kind in (("tags/gold", "Tag"), (Lake.TABLE, "Table"), ("catalogs/shop", "Catalog")):
        assert lake.refusal("PUT", path, body) == (409, 1004, f"{kind}AlreadyExists")
