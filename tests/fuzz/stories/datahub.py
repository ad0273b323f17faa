from tests.fuzz.mutations import Quoted
from tests.fuzz.stories.native import aspects_of, writes
from tests.support.api import proposal
from tests.support.build import column, dataset, tags

CRITERIA = [
    {"field": "platform", "values": ["urn:li:dataPlatform:hive"], "condition": "EQUAL", "negated": False},
    {"field": "createdAt", "values": [0], "condition": "GREATER_THAN"},
    {"field": "name", "value": "n", "condition": "START_WITH"},
]
SORT = {"field": "urn", "order": "DESCENDING"}


def quoted(urn, aspect, value, change="UPSERT", **more):
    made = proposal(urn, aspect, value, change, **more)
    made["aspect"]["value"] = Quoted(value)
    return made


def restli(send, name):
    urn, raw = dataset(name), dataset(f"raw_{name}")
    metadata = {"runId": name, "lastObserved": 1, "registryName": "r", "properties": {"a": "b"}}
    batch = [quoted(urn, aspect, value, systemMetadata=metadata) for aspect, value in aspects_of(name).items()]
    send("POST", "/aspects", {"proposals": batch, "async": "false"}, action="ingestProposalBatch")
    path = f"/fineGrainedLineages/NONE/{column(urn, 'id')}/NONE/{column(raw, 'key')}"
    patch = [
        {"op": "add", "path": path, "value": {"confidenceScore": 1}},
        {"op": "remove", "path": f"/upstreams/{raw}"},
    ]
    send("POST", "/aspects", {"proposal": quoted(urn, "upstreamLineage", patch, "PATCH")}, action="ingestProposal")
    snapshot = {"urn": raw, "aspects": [{"com.linkedin.common.GlobalTags": tags("raw")}]}
    entity = {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": snapshot}}
    send("POST", "/entities", {"entity": entity, "systemMetadata": metadata}, action="ingest")
    bucket = {"bucket": 1, "duration": "DAY", "resource": urn, "metrics": {"uniqueUserCount": 1, "users": []}}
    send("POST", "/usageStats", {"buckets": [bucket]}, action="batchIngest")
    span = {"urn": urn, "startTimeMillis": 0, "endTimeMillis": 9}
    points = {**span, "aspect": "datasetProfile", "limit": 5, "filter": {"or": [{"and": CRITERIA[1:]}]}}
    send("POST", "/aspects", points, action="getTimeseriesAspectValues")
    send("POST", "/aspects", {"aspect": "status", "urnLike": "urn:li:%"}, action="getCount")
    search = {"entity": "dataset", "input": name, "start": 0, "count": 5, "sort": SORT}
    send("POST", "/entities", {**search, "filter": {"or": [{"and": CRITERIA}]}}, action="search")
    send("POST", "/entities", {"entity": "dataset", "start": 0, "count": 5}, action="listUrns")
    send("GET", f"/aspects/{urn}", aspect="globalTags", version=0)
    send("GET", "/entitiesV2", ids=f"List({urn})", aspects="List(globalTags,ownership)")
    send("GET", "/relationships", urn=urn, direction="OUTGOING", types="List(OwnedBy)", start=0, count=5)
    send("GET", f"/openapi/v2/timeline/v1/{urn}", categories="TAG,TECHNICAL_SCHEMA", startTime=0, endTime=-1, raw=True)
    send("POST", "/runs", {"pageOffset": 0, "pageSize": 5, "includeSoft": True}, action="list")
    send("POST", "/runs", {"runId": name, "start": 0, "count": 5, "includeAspect": True}, action="describe")
    truncation = {"entityType": "dataset", "aspect": "datasetProfile", "endTimeMillis": 1, "dryRun": False}
    send("POST", "/operations", truncation, action="truncateTimeseriesAspect")
    send("POST", "/entities", {"urn": "urn:li:tag:gold", "dryRun": False}, action="deleteReferences")
    send("POST", "/entities", {"registryId": "r:1", "dryRun": True}, action="deleteAll")
    send("POST", "/entities", {**span, "aspectName": "datasetProfile"}, action="delete")
    send("POST", "/runs", {"runId": name, "dryRun": False, "safe": False}, action="rollback")


def openapi(send, name):
    urn, base = dataset(name), "/openapi/v3/entity/dataset"
    send("POST", "/v1/write", {"writes": writes(name)[:4]})
    item = {"value": tags("a"), "systemMetadata": {"runId": name}, "headers": {"If-Version-Match": "-1"}}
    send("POST", base, [{"urn": urn, "globalTags": item}], systemMetadata=True, **{"async": False})
    patch = {"patch": [{"op": "add", "path": "/customProperties/c", "value": "d"}]}
    send("PATCH", base, [{"urn": urn, "datasetProperties": {"value": patch}}])
    send("PATCH", f"{base}/{urn}/datasetProperties", patch)
    send("POST", f"{base}/{urn}/status", {"value": {"removed": False}}, createIfNotExists=False)
    send("GET", f"{base}/{urn}", aspects="status", systemMetadata=True)
    send("POST", f"{base}/batchGet", [{"urn": urn, "globalTags": {"headers": {"If-Version-Match": "1"}}}])
    send("POST", "/openapi/v2/entity/batch/dataset", {"urns": [urn], "aspectNames": ["status"]})
    filter_ = {"and": [{"criteria": CRITERIA}]}
    scroll = {"entities": ["dataset"], "aspects": ["status"], "filter": filter_, "sortCriteria": [SORT]}
    send("POST", "/openapi/v3/entity/scroll", scroll, query="*", count=1, sliceId=0, sliceMax=2)
    ends = {"sourceFilter": {"and": [{"criteria": [{"field": "urn", "values": [urn]}]}]}}
    send("POST", "/openapi/v3/relationship/scroll", ends, relationshipTypes="DownstreamOf", count=1, scrollId=0)
    send("POST", "/openapi/v3/lineage/scroll", {"urns": [urn]}, direction="UPSTREAM", count=1)
    send("POST", "/openapi/v1/trace/write/1", {urn: ["status"]})
    poll = {"topic": "PlatformEvent_v1", "limit": 5, "pollTimeoutSeconds": 0}
    offset = send.value("offsetId", "GET", "/openapi/v1/events/poll", **poll, lookbackWindowDays=1)
    send("GET", "/openapi/v1/events/poll", **poll, offsetId=offset)
    subject = "/schema-registry/api/subjects/MetadataChangeProposal_v1-value"
    send("POST", subject, {"schema": send.value("schema", "GET", f"{subject}/versions/1")})
    send("DELETE", f"{base}/{urn}", aspects="status")


def older_openapi(send, name):
    urn, base = dataset(name), "/openapi/v2/entity/dataset"
    send("POST", base, [{"urn": urn, "aspects": {"globalTags": {"value": tags("a")}}}])
    associations = {
        "domains": ["urn:li:domain:a"],
        "domainAssociations": [{"domain": "urn:li:domain:a", "context": "c"}],
    }
    send("POST", f"{base}/{urn}/domains", associations)
    send("GET", base, aspectNames="domains", count=1)
    status = {"__type": "Status", "removed": False}
    send("POST", "/openapi/entities/v1", [{"entityType": "dataset", "entityUrn": urn, "aspect": status}])
    point = {"value": {"timestampMillis": 1, "rowCount": 2}, "contentType": "application/json"}
    send("POST", "/openapi/v2/platform/entities/v1", [{**proposal(urn, "datasetProfile", {}), "aspect": point}])
    send("GET", "/openapi/entities/v1/latest", urns=urn, aspectNames="status")
    send("GET", "/openapi/v2/timeseries/dataset/datasetProfile", count=1, scrollId="2_1", startTimeMillis=0)
    month = {"key": "timestampMillis", "type": "DATE_GROUPING_BUCKET", "timeWindowSize": {"unit": "MONTH"}}
    stats = {"metrics": [{"fieldPath": "rowCount", "aggregationType": "SUM"}], "buckets": [month]}
    named = {"entityName": "dataset", "aspectName": "datasetProfile"}
    send("POST", "/analytics", {**named, **stats}, action="getTimeseriesStats")
    send("DELETE", "/openapi/entities/v1", urns=urn, soft=False)


STORIES = [restli, openapi, older_openapi]
