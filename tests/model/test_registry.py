import json
from importlib.resources import files

import pytest

from lakemark.model.errors import InvalidValue, SetupError
from lakemark.model.registry import Registry
from scripts.derive_registry import derive
from tests.support.build import dataset, schema
from tests.support.in_process import open_site

RETENTION = {
    "entities": {"dataset": {"aspects": ["retention"]}, "runbook": {"key": "runbookKey", "aspects": ["retention"]}},
    "aspects": {"retention": {"record": "acme.Retention"}, "runbookKey": {"record": "acme.RunbookKey"}},
    "records": {
        "acme.RunbookKey": {"id": {"type": "string"}},
        "acme.Retention": {
            "days": {"type": "int", "search": {"": {"fieldName": "retentionDays"}}},
            "reason": {"type": "string", "optional": True, "search": {"": {"fieldType": "TEXT"}}},
            "archive": {"type": "urn", "optional": True, "edges": {"": {"name": "ArchiveOf", "isLineage": True}}},
        },
    },
}


def check(registry, aspect, value):
    return json.loads(registry.validator.check(registry.aspects[aspect].record, json.dumps(value).encode()))


@pytest.mark.heavy
def test_the_shipped_registry_is_what_the_script_derives():
    shipped = (files("lakemark.model") / "data" / "datahub.json").read_text()
    assert shipped == derive()
    assert [len(json.loads(shipped)[part]) for part in ("entities", "aspects")] == [72, 271]


def test_every_aspect_compiles_and_refuses_a_list(registry):
    for name in registry.aspects:
        with pytest.raises(InvalidValue, match="Expected `object`"):
            check(registry, name, [])


@pytest.mark.parametrize(
    ("aspect", "value", "cause"),
    [
        ("status", {"removed": "yes"}, r"Expected `bool`.*\$.removed"),
        ("globalTags", {}, "missing required field `tags`"),
        ("globalTags", {"tags": [{"tag": "pii"}]}, r"a URN.*tags\[0\].tag"),
        ("ownership", {"owners": [{"owner": "urn:li:corpuser:a", "type": "BOSS"}]}, "BOSS"),
        ("schemaMetadata", {**schema(), "platformSchema": {}}, "exactly one member"),
        ("schemaMetadata", {**schema(), "version": 2**63}, r"\$.version"),
    ],
)
def test_a_wrong_value_names_the_field(registry, aspect, value, cause):
    with pytest.raises(InvalidValue, match=cause):
        check(registry, aspect, value)


def test_unknown_fields_are_kept(registry):
    assert check(registry, "status", {"removed": False, "x": [1]}) == {"removed": False, "x": [1]}


def test_the_spelling_of_avro_files_becomes_the_wire_s(registry):
    avro = json.loads(json.dumps({**schema("a"), "cluster": None}).replace("linkedin.", "linkedin.pegasus2avro."))
    assert check(registry, "schemaMetadata", avro) == schema("a")


def test_a_user_s_registry_drives_validation_search_and_lineage(tmp_path):
    path = tmp_path / "acme.json"
    path.write_text(json.dumps(RETENTION))
    with open_site(tmp_path / "data", registry=(path,)) as site:
        value = {"days": 90, "reason": "statutory audit", "archive": dataset("live")}
        site.write((dataset("cold"), "retention", value), ("urn:li:runbook:purge", "retention", {"days": 7}))
        assert site.try_write((dataset("cold"), "retention", {"days": "many"})).status_code == 400
        assert site.names("statutory") == site.names("retentionDays:>30") == ["cold"]
        assert site.names(kind="runbook") == ["purge"]
        assert site.depths(dataset("live"), "downstream") == {dataset("cold"): 1}
    with open_site(tmp_path / "data") as site:
        assert site.aspect(dataset("cold"), "retention") == value
        assert site.names("cold") == ["cold"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"aspects": {"status": {"record": "x"}}}, "is taken"),
        ({"aspects": {"a": {"record": "x"}}}, "not defined"),
        ({"aspects": {"a": {"record": "x"}}, "records": {"x": {"f": {"type": "x"}}}}, "contains itself"),
        ({"entities": {"thing": {}}}, 'needs a "key"'),
        ({"entitys": {}}, "unknown field `entitys`"),
    ],
)
def test_a_faulty_registry_file_is_named(content, cause):
    with pytest.raises(SetupError, match=f"registry mine.json: .*{cause}"):
        Registry({"mine.json": json.dumps(content).encode()})
