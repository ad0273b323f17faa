import json
from importlib.resources import files

import pytest
from fastavro.schema import to_parsing_canonical_form

from tests.support.api import ok

pytestmark = pytest.mark.heavy

ROOT = "/schema-registry/api"
PROPOSALS = f"{ROOT}/subjects/MetadataChangeProposal_v1-value"


def shipped(name):
    return json.loads((files("datahub.metadata") / "schemas" / f"{name}.avsc").read_text())


def served(site, id_):
    return to_parsing_canonical_form(json.loads(ok(site.get(f"{ROOT}/schemas/ids/{id_}"))["schema"]))


def register(site, schema):
    return site.post(f"{PROPOSALS}/versions", {"schema": json.dumps(schema)})


@pytest.mark.parametrize(
    ("topic", "record", "id_"),
    [
        ("MetadataChangeLog_Versioned_v1", "MetadataChangeLog", 1),
        ("MetadataChangeLog_Timeseries_v1", "MetadataChangeLog", 1),
        ("PlatformEvent_v1", "PlatformEvent", 2),
        ("MetadataChangeProposal_v1", "MetadataChangeProposal", 3),
    ],
)
def test_our_schemas_are_those_of_datahubs_client_and_keep_their_ids(lite, topic, record, id_):
    assert served(lite, id_) == to_parsing_canonical_form(shipped(record))
    assert f"{topic}-value" in ok(lite.get(f"{ROOT}/subjects"))
    subject, offer = f"{ROOT}/subjects/{topic}-value", {"schema": json.dumps(shipped(record))}
    assert ok(lite.get(f"{subject}/versions")) == [1]
    replies = lite.get(f"{subject}/versions/latest"), lite.post(subject, offer), lite.post(f"{subject}/versions", offer)
    assert [ok(reply)["id"] for reply in replies] == [id_] * 3


def test_an_older_clients_schema_gets_an_id_that_reads_it(lite):
    older = shipped("MetadataChangeProposal")
    assert older["fields"].pop()["name"] == "headers"
    del older["fields"][-1]["type"][1]["fields"][-4:]
    id_ = ok(register(lite, older))["id"]
    assert id_ == 0b1111001_00000011
    assert served(lite, id_) == to_parsing_canonical_form(older)


def test_what_the_registry_cannot_serve_is_refused_with_confluents_codes(lite):
    newer, reordered = shipped("MetadataChangeProposal"), shipped("MetadataChangeProposal")
    newer["fields"].append({"name": "novel", "type": "string"})
    reordered["fields"][4]["type"]["symbols"].reverse()
    for reply, status, code in (
        (register(lite, newer), 409, 409),
        (register(lite, reordered), 409, 409),
        (register(lite, {"type": "record", "name": 5, "fields": 7}), 422, 42201),
        (lite.post(f"{PROPOSALS}/versions", {"schema": "{"}), 422, 42201),
        (lite.post(f"{PROPOSALS}/versions", {"schema": '{"type":' * 500 + '"int"' + "}" * 500}), 422, 42201),
        (lite.post(PROPOSALS, {"schema": json.dumps(newer)}), 404, 40403),
        (lite.get(f"{ROOT}/schemas/ids/257"), 404, 40403),
        (lite.get(f"{PROPOSALS}/versions/2"), 404, 40402),
        (lite.get(f"{ROOT}/subjects/orders-value/versions"), 404, 40401),
    ):
        assert (reply.status_code, reply.json()["error_code"]) == (status, code)
