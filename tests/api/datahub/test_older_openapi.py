"""OpenAPI's v1 and v2 entities, and the timeseries of a whole entity type."""

from tests.support.api import encoded, ok
from tests.support.build import dataset, schema, tags
from tests.support.secured import secured_site

TABLE, OTHER = dataset("orders"), dataset("other")
V1, V2, DAY = "/openapi/entities/v1/", "/openapi/v2/entity/dataset", 86_400_000
SCROLL = "/openapi/v2/timeseries/dataset/datasetUsageStatistics"


def test_v2_keeps_aspects_under_a_key_of_their_own(lite):
    entity, path = {"urn": TABLE, "aspects": {"globalTags": {"value": tags("a")}}}, f"{V2}/{encoded(TABLE)}"
    assert ok(lite.post(V2, [entity])) == [entity]
    assert ok(lite.get(path, aspectNames="globalTags")) == entity
    assert ok(lite.get(V2, aspectNames="globalTags"))["results"] == [entity]
    assert ok(lite.post(f"{path}/globalTags", tags("b")))["aspects"] == {"globalTags": {"value": tags("b")}}
    patch = {"patch": [{"op": "remove", "path": "/tags/urn:li:tag:b"}]}
    assert ok(lite.request("PATCH", f"{path}/globalTags", json=patch))["aspects"]["globalTags"]["value"] == tags()
    assert lite.post(V2, [{"urn": TABLE, "globalTags": {"value": tags("a")}}]).status_code == 400
    ok(lite.request("DELETE", path))
    assert not lite.exists(TABLE)


def test_v1_names_each_record_in_the_value(lite):
    lite.write((OTHER, "schemaMetadata", schema("id")))
    value = ok(lite.get(f"{V1}latest", urns=OTHER))["responses"][OTHER]["aspects"]["schemaMetadata"]["value"]
    assert (value["__type"], value["fields"][0]["type"]["type"]["__type"][-4:]) == ("SchemaMetadata", "Type")
    key = {"__type": "DatasetKey", "platform": "urn:li:dataPlatform:hive", "name": "orders", "origin": "PROD"}
    sent = [{"entityType": "dataset", "entityKeyAspect": key, "aspect": value}]
    assert [(one.status_code, one.json()) for one in (lite.post(V1, sent), lite.post(V1, sent))] == [
        (201, [TABLE]),
        (200, []),
    ]
    assert lite.aspect(TABLE, "schemaMetadata") == schema("id")
    assert lite.post(V1, [{**sent[0], "aspect": {"__type": "Weather"}}]).status_code == 400
    ok(lite.request("DELETE", V1, params={"urns": TABLE}))
    assert lite.entity(TABLE)["removed"]
    status = {"value": {"__type": "Status", "removed": False}, "contentType": "application/json"}
    proposal = {
        "entityType": "dataset",
        "entityUrn": TABLE,
        "changeType": "UPSERT",
        "aspectName": "status",
        "aspect": status,
    }
    assert ok(lite.post("/openapi/v2/platform/entities/v1/", [proposal])) == [TABLE]
    assert lite.aspect(TABLE, "status") == {"removed": False}
    ok(lite.request("DELETE", V1, params={"urns": [TABLE, OTHER], "soft": False}))
    assert not (lite.exists(TABLE) or lite.exists(OTHER))


def use(site):
    for urn in (TABLE, OTHER):
        for time, queries in ((1, 2), (2, 3), (40 * DAY, 5)):
            fields = [{"fieldPath": "id", "count": queries}, {"fieldPath": "name", "count": 1}]
            site.write(
                (
                    urn,
                    "datasetUsageStatistics",
                    {"timestampMillis": time, "totalSqlQueries": queries, "fieldCounts": fields},
                )
            )


def scrolled(site, **params):
    pages = [ok(site.get(SCROLL, count=1, **params))]
    while cursor := pages[-1].get("scrollId"):
        pages.append(ok(site.get(SCROLL, count=1, scrollId=cursor, **params)))
    return [(one["urn"], one["event"]["timestampMillis"]) for page in pages for one in page["results"]]


def table(site, metrics, *buckets, **more):
    metrics = [{"fieldPath": path, "aggregationType": type_} for type_, path in metrics.items()]
    named = {"entityName": "dataset", "aspectName": "datasetUsageStatistics"}
    return site.action("analytics", "getTimeseriesStats", **named, metrics=metrics, buckets=buckets, **more)["table"]


def test_points_are_scrolled_and_added_up(site):
    use(site)
    assert scrolled(site, endTimeMillis=2) == [(OTHER, 2), (TABLE, 2), (OTHER, 1), (TABLE, 1)]
    month = {"key": "timestampMillis", "type": "DATE_GROUPING_BUCKET", "timeWindowSize": {"unit": "MONTH"}}
    found = table(site, {"SUM": "totalSqlQueries", "LATEST": "totalSqlQueries", "CARDINALITY": "urn"}, month)
    assert found["columnNames"] == [
        "timestampMillis",
        "sum_totalSqlQueries",
        "latest_totalSqlQueries",
        "cardinality_urn",
    ]
    assert found["rows"] == [["0", "10", "3", "2"], [str(31 * DAY), "10", "5", "2"]]
    only = {"or": [{"and": [{"field": "urn", "value": TABLE}]}]}
    by_field = {"key": "fieldCounts.fieldPath", "type": "STRING_GROUPING_BUCKET"}
    assert table(site, {"SUM": "fieldCounts.count"}, by_field, filter=only)["rows"] == [["id", "10"], ["name", "3"]]
    assert site.get("/openapi/v2/timeseries/dataset/status").status_code == 400


def test_hidden_points_are_not_scrolled_or_counted(tmp_path):
    with secured_site(tmp_path) as admin:
        use(admin)
        ana = admin.user("ana", ("read", TABLE))
        assert scrolled(ana) == [(TABLE, 40 * DAY), (TABLE, 2), (TABLE, 1)]
        assert table(ana, {"SUM": "totalSqlQueries"})["rows"] == [["10"]]
