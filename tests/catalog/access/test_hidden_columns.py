"""A hidden column is hidden under every spelling of its path, in every aspect, through every door."""

import random
import re

import pytest

from lakemark.model.column_paths import column_key
from tests.support.api import encoded, ok
from tests.support.build import column, dataset, field, schema, tags, upstreams
from tests.support.random_values import random_value
from tests.support.secured import METALAKE

TABLE, OTHER = dataset("staff"), dataset("other")
V2 = "[version=2.0].[type=string].zqssn"
STRUCT = "[version=2.0].[type=struct].zqcard"
SPELLINGS = [
    *(V2, "zqssn", "ZQSSN", '"zqssn"', "`ZqSsn`", "staff.zqssn"),
    *("zqsalary", "ZQSALARY", "[version=2.0].[type=int].zqsalary", "[type=int].zqsalary", " zqsalary"),
    *("zqcard", "zqcard.zqnumber", f"{STRUCT}.[type=string].zqnumber", "ZQCARD.unlisted", "zqcard[*].zqnumber"),
    "home.zqstreet",
]
MARKER = re.compile("zq[a-z]+", re.IGNORECASE)


@pytest.fixture
def reader(admin):
    secret = {"globalTags": tags("secret")}
    columns = [field(path, **secret) for path in (V2, "zqsalary", STRUCT, "home.zqstreet")]
    columns += [field(f"{STRUCT}.[type=string].zqnumber", description="zqdescription"), "home.city", "visible"]
    columns += [{**field("home"), "nativeDataType": "struct<zqstreet:string,city:string>"}]
    admin.write((TABLE, "schemaMetadata", schema(*columns)), (OTHER, "schemaMetadata", schema("a")))
    admin.role("privacy", ("read", "secret", "only"))
    return admin.user("reader", ("write", METALAKE))


def everything_read(caller, admin):
    """By request, what each door gives for every entity that there is."""
    every = {change["urn"] for change in admin.changes()} | set(admin.found(kind="schemaField"))
    requests = [("/v1/changes?limit=10000", None), ("/v1/diff?start=0", None), ("/", None)]
    requests += [
        (f"/v1/search?limit=1000&facet=fieldPaths&kind={kind}", None) for kind in ("", "schemaField", "assertion")
    ]
    requests += [("/api/data_structures/search", {"size": 1000}), ("/openapi/v3/relationship/scroll?count=1000", {})]
    requests += [(f"/odf/api/v1/metadata/search?query=from {kind}", None) for kind in ("Table", "Column")]
    requests += [("/api/metalakes/default/catalogs/hive/schemas/default/tables/staff", None)]
    for topic in ("MetadataChangeLog_Versioned_v1", "MetadataChangeLog_Timeseries_v1", "PlatformEvent_v1"):
        requests.append((f"/openapi/v1/events/poll?topic={topic}&offsetId=0&limit=10000&pollTimeoutSeconds=0", None))
    # A reply may repeat the URN that was asked for.
    for urn in sorted(urn for urn in every if not MARKER.search(urn)):
        routes = ("/v1/entity", "/v1/history", "/v1/children", "/v1/lineage", "/v1/impact", "/ui/entity", "/ui/history")
        requests += [(f"{route}?urn={encoded(urn)}", None) for route in routes]
        requests += [(f"{route}/{encoded(urn)}", None) for route in ("/entitiesV2", "/openapi/v2/timeline/v1")]
        for aspect in ("datasetProfile", "datasetUsageStatistics", "assertionRunEvent"):
            body = {"urn": urn, "entity": urn.split(":")[2], "aspect": aspect, "limit": 100}
            requests.append(("/aspects?action=getTimeseriesAspectValues", body))
    query = f"""{{ dataset(urn: "{TABLE}") {{ schemaMetadata {{ primaryKeys fields {{ fieldPath nativeDataType }} }}
        datasetProfiles(limit: 100) {{ fieldProfiles {{ fieldPath sampleValues }} }}
        assertions(start: 0, count: 100) {{ assertions {{ urn info {{ description }} }} }} }} }}"""
    requests.append(("/api/graphql", {"query": query}))
    replies = ((path, caller.get(path) if body is None else caller.post(path, body)) for path, body in requests)
    return [(path, reply.text) for path, reply in replies if reply.is_success]


def leaks(caller, admin):
    return {(path, word) for path, text in everything_read(caller, admin) for word in MARKER.findall(text)}


def test_markers_in_names_samples_and_checks_are_found_through_no_door(admin, reader):
    profiles = [{"fieldPath": path, "sampleValues": ["zqsample"]} for path in (*SPELLINGS, "home")]
    profiles += [{"fieldPath": path, "sampleValues": ["shown"]} for path in ("VISIBLE", "home.city")]
    edits = [{"fieldPath": path, "description": "zqedit"} for path in SPELLINGS]
    key = {"parentDataset": TABLE, "currentFieldPaths": ["a"], "parentField": "ZQSSN"}
    specs = {"k": {"foreignKey": {"com.linkedin.schema.DatasetFieldForeignKey": key}}}
    admin.write(
        (TABLE, "datasetProfile", {"timestampMillis": 1, "fieldProfiles": profiles}),
        (TABLE, "datasetProfile", {"timestampMillis": 2, "partitionSpec": {"partition": "day=1/ZQSSN=zqvalue"}}),
        (TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": edits}),
        (
            OTHER,
            "upstreamLineage",
            upstreams(columns=[(column(TABLE, p), column(OTHER, "a")) for p in ("ZQSSN", "zqcard.x")]),
        ),
        (OTHER, "schemaMetadata", {**schema("a"), "foreignKeysSpecs": specs}),
    )
    for number, path in enumerate([*SPELLINGS, "visible"]):
        word, spec = "shown" if path == "visible" else "zqcheck", {"path": path, "type": "s", "nativeType": "s"}
        metric = {"field": spec, "metric": "NULL_COUNT", "operator": "EQUAL_TO"}
        info = {"type": "FIELD_METRIC", "entity": TABLE, "fieldMetricAssertion": metric}
        urn, result = f"urn:li:assertion:a{number}", {"type": "FAILURE", "nativeResults": {"worst": word}}
        event = {"timestampMillis": 1, "runId": "1", "asserteeUrn": TABLE, "assertionUrn": urn, "status": "COMPLETE"}
        admin.write(
            (urn, "assertionInfo", {"type": "FIELD", "fieldAssertion": info, "description": word}),
            (urn, "assertionRunEvent", {**event, "result": result}),
        )
    assert not leaks(reader, admin)
    assert {word for _, word in leaks(admin, admin)} >= {"zqsample", "zqcheck", "zqedit", "zqvalue", "zqdescription"}
    assert reader.found(kind="assertion") == [f"urn:li:assertion:a{len(SPELLINGS)}"]
    profile = next(one for one in reader.changes() if one["aspect"] == "datasetProfile")
    assert [one["fieldPath"] for one in profile["value"]["fieldProfiles"]] == ["VISIBLE", "home.city"]
    assert [reader.search(word)["total"] for word in ("zqnumber", "zqcheck", "zqdescription")] == [0, 0, 0]


def test_every_field_of_the_registry_that_holds_a_path_is_redacted(admin, reader):
    registry, rng = admin.site.services.store.registry, random.Random(0)

    def text(path):
        # Judged by the name alone, so that a field which the matcher does not know of is found.
        names_column = re.search("(?i)(fieldPaths?|Field|Keys|Columns)$", path[-1]) or path[-2:] == ("field", "path")
        return rng.choice(SPELLINGS) if names_column and path[-1] != "parentField" else "plain"

    for kind in ("dataset", "assertion", "erModelRelationship"):
        entity = registry.entities[kind]
        for name, aspect in entity.aspects.items():
            if aspect is entity.key or name in (
                "schemaMetadata",
                "status",
                "confidentiality",
                "container",
                "placement",
                "twinOf",
                "versionProperties",
            ):
                continue
            for number in range(3 if name.endswith(("Info", "Properties")) or kind == "dataset" else 0):
                urn = TABLE if kind == "dataset" else f"urn:li:{kind}:{name}{number}"
                admin.write((urn, name, random_value(registry.schema, aspect.record, rng, text, lambda _: TABLE, 1)))
    assert leaks(admin, admin) and not leaks(reader, admin)


def test_a_column_that_comes_later_is_hidden_with_its_struct(admin, reader):
    assert reader.exists(TABLE)
    admin.patch(TABLE, "schemaMetadata", {"op": "add", "path": "/fields/zqcard.cvv", "value": field("zqcard.cvv")})
    assert admin.exists(column(TABLE, "zqcard.cvv")) and not reader.exists(column(TABLE, "zqcard.cvv"))


def test_a_writer_cannot_add_another_spelling_nor_lose_what_is_said_under_one(admin, reader):
    def add(path):
        value = [{"op": "add", "path": f"/fields/{path}", "value": field(path)}]
        return reader.try_write({"urn": TABLE, "aspect": "schemaMetadata", "op": "patch", "value": value}).status_code

    assert [add(path) for path in ("ZQSALARY", "zqcard.cvv", "fresh")] == [403, 403, 200]
    admin.write((TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": "staff.zqssn"}]}))
    assert reader.try_write((TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": []})).status_code == 403
    ok(reader.post("/v1/tags", {"urn": column(TABLE, "fresh"), "add": ["mine"]}))


def test_spellings_of_one_path_have_one_key():
    assert {column_key(path) for path in ("a.b", '"A"."b"', "a[0].B", "[version=2.0].[type=x].a.[type=y].b")} == {"a.b"}
