"""Which error each kind gives when what holds it is missing, and other oddities that Gravitino's own tests expect."""

from tests.support.api import ok
from tests.support.gravitino import change

ABSENT = "catalogs/shop/schemas/absent"
COMMENT = {"updates": [change("updateComment", newComment="new")]}


def schema_of_type(lake, type_):
    lake.post("catalogs", name=type_, type=type_)
    lake.post(f"catalogs/{type_}/schemas", name="s")
    return f"catalogs/{type_}/schemas/s"


def test_an_object_in_a_missing_schema_is_itself_missing(lite_lake):
    model = f"{schema_of_type(lite_lake, 'model')}/models/absent"
    for request, word in [
        *(
            ((method, f"{ABSENT}/{word.lower()}s/x", body), word)
            for word in ("Table", "View", "Fileset", "Model", "Function")
            for method, body in (("GET", None), ("PUT", COMMENT))
        ),
        (("GET", f"{ABSENT}/topics/x"), "Schema"),
        (("GET", f"{ABSENT}/models"), "Schema"),
        (("POST", f"{ABSENT}/models", {"name": "x"}), "Schema"),
        (("GET", f"{ABSENT}/tables/x/partitions/p"), "Table"),
        (("GET", f"{ABSENT}/filesets/x/location"), "Fileset"),
        (("GET", "catalogs/absent/schemas/s/models/x"), "Catalog"),
        (("PUT", lite_lake.TABLE, {"updates": [change("rename", newName="t", newSchemaName="absent")]}), "Schema"),
        *(
            pair
            for path in (model, f"{ABSENT}/models/x")
            for pair in [
                (("GET", f"{path}/versions"), "Model"),
                (("POST", f"{path}/versions", {"uri": "s3://m"}), "Model"),
                (("PUT", f"{path}/versions/0", COMMENT), "Model"),
                (("GET", f"{path}/versions/0"), "ModelVersion"),
                (("GET", f"{path}/aliases/best/uri"), "ModelVersion"),
            ]
        ),
    ]:
        assert lite_lake.refusal(*request) == (404, 1003, f"NoSuch{word}"), request
    assert 'the schema "absent"' in lite_lake.send("GET", f"{ABSENT}/tables/x").json()["message"]


def test_added_aliases_have_one_order_however_they_are_sent(lite_lake):
    models = f"{schema_of_type(lite_lake, 'model')}/models"
    lite_lake.post(models, name="m")
    lite_lake.post(f"{models}/m/versions", uri="s3://m", aliases=["old", "kept"])
    update = change("updateAliases", aliasesToAdd=["c", "b", "both", "kept"], aliasesToRemove=["old", "both", "kept"])
    assert lite_lake.alter(f"{models}/m/versions/0", update)["modelVersion"]["aliases"] == ["kept", "b", "c"]


def test_a_fileset_s_own_folder_has_no_location_for_a_rename(lite_lake):
    filesets = f"{schema_of_type(lite_lake, 'fileset')}/filesets"
    lite_lake.post(filesets, name="f", storageLocation="s3://bucket/f")

    def locate(sub_path, operation):
        path = f"{lite_lake.base}/{filesets}/f/location?sub_path={sub_path}"
        return lite_lake.site.request("GET", path, headers={"FilesetDataOperation": operation})

    assert ok(locate("a", "RENAME"))["fileLocation"] == "s3://bucket/f/a"
    assert ok(locate("", "OPEN"))["fileLocation"] == "s3://bucket/f"
    for refused in (locate(sub_path, "RENAME") for sub_path in ("", "/", "%20")):
        assert (refused.status_code, refused.json()["code"]) == (400, 1002)
