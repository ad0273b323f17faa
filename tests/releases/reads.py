"""Reads of a filled catalog through every protocol, and the comparison of two sets of answers."""

import json
from urllib.parse import quote_plus, urlencode

from tests.releases.filling import CUSTOMERS, GONE, OPEN_COPY, ORDERS, RAW, REPORT, RETIRED, SPENDING
from tests.support import openlineage
from tests.support.api import encoded
from tests.support.build import column

TABLES = (RAW, ORDERS, REPORT, RETIRED, CUSTOMERS, SPENDING, openlineage.urn("web.people"))
EMAILS = [column(table, "email") for table in (RAW, ORDERS, REPORT, OPEN_COPY, CUSTOMERS)]
BOOKKEEPING = ("crawlRecord", "urnAliases")
# One rename of a column, by d80f7f4 and today.
RENAME_AS_TOLD = (
    {
        "column mail added (string)",
        "column email dropped (string)",
        "tag contact on column mail added",
        "tag contact on column email dropped",
    },
    {"column renamed from email to mail"},
)
DATASET = """query($urn: String!) { dataset(urn: $urn) {
    exists properties { name description customProperties { key value } } status { removed }
    tags { tags { tag { urn } } } glossaryTerms { terms { term { urn } } } container { urn }
    ownership { owners { owner { ... on CorpUser { urn } } } } schemaMetadata { fields { fieldPath type } }
    editableSchemaMetadata { editableSchemaFieldInfo { fieldPath description } }
    lineage(input: {direction: UPSTREAM}) { total relationships { entity { urn } } } } }"""
SEARCH = """{ searchAcrossEntities(input: {types: [DATASET], query: "*", count: 100,
    sortInput: {sortCriteria: [{field: "urn", sortOrder: ASCENDING}]}}) { total searchResults { entity { urn } } } }"""


def get(path, **query):
    return "GET", f"{path}?{urlencode(query)}" if query else path, None


def post(path, body, **query):
    return "POST", get(path, **query)[1], body


def reads(server, kept):
    """Each is (method, target, body). Searches are sorted, as the order of equally good hits is not promised."""
    urns = sorted({change["urn"] for change in server.changes()})
    return [one for door in (_native, _datahub, _gravitino, _truedat, _odf, _web) for one in door(kept, urns)]


def _native(kept, urns):
    for urn in urns:
        yield from (get(f"/v1/{view}", urn=urn) for view in ("entity", "tags", "history"))
    for urn in (*TABLES, *EMAILS):
        yield from (get("/v1/lineage", urn=urn, direction=way) for way in ("upstream", "downstream"))
        yield from (get(f"/v1/{view}", urn=urn) for view in ("tags", "impact", "children"))
    for moment in kept.moments:
        yield from (get("/v1/entity", urn=urn, as_of=moment) for urn in (ORDERS, REPORT, RETIRED, GONE, CUSTOMERS))
        yield get("/v1/tags", urn=column(REPORT, "email"), as_of=moment)
        yield get("/v1/lineage", urn=REPORT, direction="upstream", as_of=moment)
        yield get("/v1/children", urn="urn:li:metalake:default", as_of=moment)
        yield get("/v1/diff", **{"from": moment, "to": kept.unsent})
    for query in (
        {},
        {"q": "orders"},
        {"q": "retentionDays:>30"},
        {"tag": "pii"},
        {"removed": True, "kind": "dataset"},
    ):
        yield get("/v1/search", sort="urn", limit=1000, **query)
    yield get("/v1/changes", after=0, limit=10_000)
    yield from (get(f"/v1/{listed}") for listed in ("me", "users", "groups", "tokens", "roles", "webhooks", "children"))
    yield get("/v1/roles", metalake="lake")
    # Only the oldest, as these reads reveal secrets too.
    yield get("/v1/secrets/reveals", limit=1)
    yield get("/v1/databases", system=kept.shop)
    yield get(f"/v1/jobs/{kept.crawl}")
    yield from (get("/v1/jobs", system=system) for system in (kept.shop, "crm"))
    yield get("/v1/structures", system="crm")


def _datahub(kept, urns):
    for urn in TABLES:
        yield get(f"/entitiesV2/{encoded(urn)}")
        yield get(f"/openapi/v3/entity/dataset/{encoded(urn)}", systemMetadata=True)
        # Of one aspect, as the release made a step of each aspect that a write changed.
        yield get(f"/openapi/v2/timeline/v1/{encoded(urn)}", categories="TECHNICAL_SCHEMA")
        yield get("/openapi/relationships/v1", urn=urn, direction="OUTGOING", relationshipTypes="DownstreamOf")
        yield post("/api/graphql", {"query": DATASET, "variables": {"urn": urn}})
    for version in (0, 1, 2):
        yield get(f"/aspects/{encoded(ORDERS)}", version=version, aspect="datasetProperties")
    yield get(f"/openapi/v3/entity/dataset/{encoded(ORDERS)}/datasetProperties", version=1)
    yield "GET", f"/entitiesV2?ids=List({encoded(ORDERS)},{encoded(REPORT)})&aspects=List(globalTags)", None
    yield get("/relationships", urn=ORDERS, direction="OUTGOING", types="List(ArchivedIn,OwnedBy)")
    yield get("/openapi/v3/entity/dataset", sort="urn", count=100, aspects="status")
    yield post("/openapi/v3/entity/scroll", {"entities": ["tag"]}, sort="urn", count=100)
    yield post("/openapi/v3/entity/dataset/batchGet", [{"urn": ORDERS, "ownership": {}}])
    yield post("/openapi/v2/entity/batch/dataset", {"urns": [ORDERS], "aspectNames": ["acmeRetention"]})
    yield post("/openapi/v3/relationship/scroll", {}, relationshipTypes="DownstreamOf", count=100)
    yield post("/openapi/v3/lineage/scroll", {"urns": [REPORT]}, direction="UPSTREAM", count=100)
    yield post("/aspects", {"urn": ORDERS, "aspect": "datasetProfile"}, action="getTimeseriesAspectValues")
    for run in ("r1", "r2"):
        events = {"urn": openlineage.run_urn(run), "aspect": "dataProcessInstanceRunEvent"}
        yield post("/aspects", events, action="getTimeseriesAspectValues")
    yield post("/runs", {"includeSoft": True}, action="list")
    yield post("/runs", {"runId": "first-load", "includeAspect": True}, action="describe")
    yield post("/api/graphql", {"query": SEARCH})


def _gravitino(kept, urns):
    sales, model = "catalogs/shop/schemas/sales", "catalogs/ml/schemas/main/models/churn"
    logs = "catalogs/files/schemas/main/filesets/logs"
    objects = (
        *("catalogs/shop", sales, f"{sales}/tables/sold", f"{sales}/views/one", f"{sales}/functions/one"),
        *(f"{sales}/tables/daily/partitions/monday", logs, "catalogs/bus/schemas/main/topics/clicks"),
        *(model, f"{model}/versions/0", "tags/finance", "policies/keep", "users/gil", "groups/engineers", "roles/pick"),
    )
    others = (
        *(f"{sales}/tables/daily", f"{sales}/tables/orders", f"{sales}/tables/dropped", f"{logs}/location"),
        *(f"{model}/aliases/best", f"{model}/aliases/best/uri", f"{model}/versions/0/uri"),
        *(f"objects/table/shop.sales.sold/{part}" for part in ("tags", "policies", "statistics", "roles")),
        *("objects/table/shop.sales.sold/tags/finance", "objects/table/shop.sales.sold/policies/keep"),
        *("objects/table/shop.sales.daily/statistics/partitions?from=a", "objects/column/shop.sales.sold.mail/tags"),
        *("objects/catalog/shop/credentials", "owners/table/shop.sales.sold", "tags/column/shop.sales.sold.mail"),
        *("tags/finance/objects", "policies/keep/objects"),
    )
    lists = [path.rpartition("/")[0] for path in objects]
    yield from (get(f"/api/metalakes/lake/{path}") for path in (*objects, *others, *lists))
    yield from (get(f"/api/metalakes/lake/{path}", details=True) for path in lists)
    yield from (get(f"/api/metalakes{path}") for path in ("", "/lake", "/default/catalogs", "/default/tags"))
    yield get("/api/metalakes/default/catalogs/shop/schemas/main/tables/Customers")


def _truedat(kept, urns):
    system, structure = f"systems/{kept.system}", f"data_structures/{kept.structure}"
    for path in (
        *("systems", system, "systems/crm/groups", f"{system}/structures", f"{system}/classifiers"),
        *("domains", f"domains/{kept.domain}", "relation_types", "data_structure_types"),
        *(f"{structure}/versions/{version}" for version in (0, 1, "latest")),
        *(f"{structure}/notes", f"{structure}/notes/{kept.note}"),
        *("sources", "sources/pg", "sources/pg/jobs", f"jobs/{kept.source_job}", f"jobs/{kept.source_job}/events"),
    ):
        yield get(f"/api/{path}")
    for filters in ({"system_id": kept.system}, {"taxonomy": [kept.domain]}):
        yield post("/api/data_structures/search", {"filters": filters, "sort": [{"id": "asc"}], "size": 1000})
    yield post("/api/data_structure_notes/search", {})


def _odf(kept, urns):
    orders = quote_plus(json.dumps({"id": ORDERS}))
    yield from (get(f"/odf/api/v1/metadata/asset/{orders}{part}") for part in ("", "/COLUMNS"))
    yield get("/odf/api/v1/metadata/search", query="from Rows where analysisRun = 'nightly'")
    yield get("/odf/api/v1/annotations", assetReference=ORDERS)
    yield get(f"/odf/api/v1/annotations/objects/{kept.annotation}")
    yield get(f"/odf/api/v1/annotations/newestAnnotations/{orders}")


def _web(kept, urns):
    for page in ("entity", "history", "impact", "lineage", "lineage/neighbours", "lineage/columns", "browse"):
        yield from (get(f"/ui/{page}", urn=urn) for urn in (ORDERS, RAW))
    yield from (
        get(f"/ui/{page}", urn=column(REPORT, "email"), tag="urn:li:tag:pii") for page in ("why", "lineage/path")
    )
    yield from (get(f"/ui/{page}", q="orders") for page in ("search", "suggest", "search.csv"))
    yield from (get(f"/ui/admin/{page}") for page in ("users", "roles", "tokens", "webhooks", "status"))
    yield from (get(page) for page in ("/", "/ui", "/ui/tags", "/ui/glossary", "/ui/sources", f"/ui/jobs/{kept.crawl}"))
    yield get("/ui/source", urn=kept.shop)
    yield get("/ui/edit/description", urn=ORDERS)
    yield get("/ui/diff", **{"from": kept.moments[2]})


def answer(caller, method, target, body):
    """The wording of a refusal and the markup of a page may change, so of those only the status is kept."""
    reply = caller.request(method, target, json=body)
    is_data = reply.is_success and "json" in reply.headers.get("content-type", "") and not target.startswith("/ui")
    if not is_data:
        return {"status": reply.status_code}
    # Each server has a port of its own.
    return {
        "status": reply.status_code,
        "body": _lasting(target, json.loads(reply.text.replace(f"//{reply.url.netloc.decode()}", "//server"))),
    }


def _lasting(target, body):
    """Without the parts that change when a release restarts on its own data, or that history no longer tells."""
    if target.startswith(("/v1/history", "/v1/diff")):
        for holder in body.get("steps") or body.get("entities") or ():
            holder["differences"] = [one for one in holder["differences"] if one["aspect"] not in BOOKKEEPING]
            if {one["text"] for one in holder["differences"]} in RENAME_AS_TOLD:
                holder["differences"] = "the rename"
    if target == "/v1/tokens":
        body["tokens"] = [token for token in body["tokens"] if token["id"] != "first-admin"]
    if target == "/v1/webhooks":
        for webhook in body["webhooks"]:
            del webhook["lag"]["seconds"]
    return body


def unsaid(old, new, place=""):
    """What `old` says and `new` does not. Objects may gain fields; a list that grew may be a double or a leak."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from unsaid(value, new[key], f"{place}.{key}") if key in new else [f"{place}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from unsaid(*pair, f"{place}[{index}]")
    elif isinstance(old, list) and isinstance(new, list):
        yield f"{place} had {len(old)} items and has {len(new)}"
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{place} was {old!r:.200} and is {new!r:.200}"
