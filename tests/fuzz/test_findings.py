"""What longer runs of the fuzzers have found, and the quick run may not reach."""

import pytest

from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, described
from tests.support.gravitino import Lake, change
from tests.support.stored_data import findings
from tests.support.truedat import STRUCTURES, System


def test_a_graphql_name_that_grows_in_lower_case_is_only_unknown(lite):
    body = {"query": "query($in: SearchInput!) { search(input: $in) { total } }", "variables": {"in": {"typeİ": 1}}}
    assert {error["extensions"]["code"] for error in ok(lite.post("/api/graphql", body))["errors"]} == {400}


def test_a_very_long_prefix_finds_what_begins_with_it(lite):
    page = "".join(chr(0x4E00 + n) for n in range(4000))
    lite.write(described(dataset("a"), name="x" * 120 + "yz"), described(dataset("b"), page))
    assert [lite.found(text) for text in ("x" * 120, "x" * 121, page)] == [[dataset("a")], [], [dataset("b")]]
    assert lite.found(f"description:{page}*") == [dataset("b")]


@pytest.mark.parametrize(("content", "charset"), [(b"\xff", "utf-8"), (b"a", "unheard-of"), (b"+2AA-", "utf-7")])
def test_a_form_field_that_is_not_text_is_refused(lite, content, charset):
    files = {"data_structures": ("s.csv", STRUCTURES), "domain": (None, content, f"text/plain; charset={charset}")}
    reply = lite.request("POST", System(lite).path, files=files)
    assert reply.is_client_error and "UTF-8" in reply.text


@pytest.mark.parametrize("junk", [5, "x", [5], [{}], {"type": [], "fieldName": 5}, [{"fieldNames": [[]]}]])
def test_gravitino_reads_and_alters_a_table_whose_free_form_aspects_make_no_sense(lite_lake, junk):
    table = dataset("shop.sales.orders", "mysql")
    lite_lake.site.write(
        (table, "tableLayout", dict.fromkeys(("partitioning", "sortOrders", "indexes", "columns"), junk)),
        (column(table, "id"), "columnDetails", {"defaultValue": junk, "name": junk}),
    )
    altered = lite_lake.alter(Lake.TABLE, change("renameColumn", oldFieldName=["id"], newFieldName="key"))["table"]
    assert ([one["name"] for one in altered["columns"]], altered["indexes"]) == (["key", "email"], [])


def test_no_classifier_or_stamp_that_is_written_as_an_aspect_breaks_truedat_s_search(lite):
    system = System(lite)
    system.load()
    urn, orders = lite.found(kind="dataPlatformInstance")[0], lite.found("orders", kind="dataset")[0]
    assert lite.try_write((urn, "classifiers", {"classifiers": [5], "lastId": 1})).status_code == 400
    rules = [{"path": ["type"], "class": "a", "regex": "("}, {"path": ["type"], "class": "b"}]
    note = {"version": 1, "status": "draft", "content": {}, "lastModified": {**STAMP, "time": 2**62}}
    latest = {"latestStatus": "draft", "latestActor": STAMP["actor"], "publishedValues": []}
    lite.write(
        (urn, "classifiers", {"classifiers": [{"id": 1, "name": "c", "filters": [], "rules": rules}], "lastId": 1}),
        (orders, "structureNotes", {"notes": [note], **latest}),
    )
    assert {row["classes"] for row in system.search()} == {None}
    assert ok(lite.post("/api/data_structure_notes/search", {}))["data"][0]["updated_at"].startswith("9999-12-31")


def test_a_structure_s_metadata_must_be_an_object(lite):
    assert lite.try_write((dataset("a"), "sourceRecord", {"externalId": "a", "metadata": [1]})).status_code == 400


def test_a_facet_value_that_looks_like_a_time_stays_text_and_does_not_stop_the_index(lite):
    values = ["2020-01-01T00:00:00+02:00", "9999-12-31T23:59:59-23:59", "12", 'a,"2020-', "~b"]
    lite.write((dataset("a"), "subTypes", {"typeNames": values}))
    assert {one["value"] for one in lite.search(facet="typeNames")["facets"]["typeNames"]} == set(values)


def test_a_word_too_long_to_index_is_not_taken_for_damage(lite):
    lite.write(described(dataset("a"), "x" * 70_000))
    assert (lite.found("a"), findings(lite.settings)) == ([dataset("a")], [])
