"""A program that puts something of everything into a catalog, through HTTP alone.

It runs against every release, so it may use only what the oldest offers.
"""

import json
from types import SimpleNamespace

from tests.support import openlineage
from tests.support.api import Api, ok, proposal
from tests.support.build import column, dataset, described, owners, removed, schema, tags, terms, upstreams
from tests.support.databases import SHOP, column_urn, crawl, register, shop_urn, sqlite_file
from tests.support.graphql import ask
from tests.support.gravitino import Lake, change
from tests.support.truedat import STRUCTURES, System

RAW, ORDERS, REPORT, OPEN_COPY, RETIRED, GONE = (
    dataset(f"sales.{name}") for name in ("raw", "orders", "report", "open_copy", "retired", "gone")
)
CUSTOMERS, SPENDING = shop_urn("Customers"), shop_urn("spending")
PASSWORDS = {"ana": "ana's second password, ñ", "dora": "dora's own password", "left": "a password of one who left"}
REGISTRY = {
    "entities": {"dataset": {"aspects": ["acmeRetention"]}},
    "aspects": {"acmeRetention": {"record": "acme.Retention"}},
    "records": {
        "acme.Retention": {
            "days": {"type": "int", "search": {"": {"fieldName": "retentionDays"}}},
            "archive": {"type": "urn", "optional": True, "edges": {"": {"name": "ArchivedIn"}}},
        }
    },
}


class WithToken(Api):
    def __init__(self, server, token):
        self.server, self.token = server, token

    def request(self, method, path, **options):
        return self.server.request(method, path, headers={"Authorization": f"Bearer {self.token}"}, **options)


def prepare(folder):
    """Makes the files that the catalog needs beside it, and gives the flags that name them."""
    (folder / "sources").mkdir()
    (folder / "registry.json").write_text(json.dumps(REGISTRY))
    return "--registry", folder / "registry.json", "--crawl-folder", folder / "sources", "--webhook-allow", "127.0.0.1"


def fill(server, folder, receiver):
    """Gives what the server told only once, such as tokens and ids."""
    kept = SimpleNamespace(moments=[], shop_file=folder / "sources" / "shop.db")
    for step in (_tables, _history, _crawls, _gravitino, _truedat, _events, _annotations, _accounts):
        step(server, kept)
        kept.moments.append(server.head())
    # Paused with a change still to send, which a later version then owes to the receiver.
    kept.webhook = ok(server.post("/v1/webhooks", {"url": receiver.url, "name": "audit", "kinds": ["dataset"]}))
    ok(server.post(f"/v1/webhooks/{kept.webhook['id']}/pause"))
    kept.unsent = server.write(described(REPORT, "Written while the webhook was paused"))["revision"]
    # A search returns once the index has caught up.
    server.search()
    return kept


def _tables(server, kept):
    def copy_of(source):
        return lambda table: upstreams(source, columns=[(column(source, "email"), column(table, "email"))])

    server.write(
        ("urn:li:container:sales", "containerProperties", {"name": "sales"}),
        ("urn:li:glossaryTerm:sale", "glossaryTermInfo", {"name": "Sale", "definition": "Paid", "termSource": "OWN"}),
        *((table, "schemaMetadata", schema("id", "email", "total")) for table in (RAW, ORDERS, REPORT, OPEN_COPY)),
        *(described(table, "As first written") for table in (RAW, ORDERS, REPORT, RETIRED, GONE)),
        (ORDERS, "container", {"container": "urn:li:container:sales"}),
        (ORDERS, "globalTags", tags("gold")),
        (ORDERS, "glossaryTerms", terms("sale")),
        (ORDERS, "ownership", owners("dora")),
        (ORDERS, "acmeRetention", {"days": 90, "archive": RAW}),
        (ORDERS, "upstreamLineage", copy_of(RAW)(ORDERS)),
        (REPORT, "upstreamLineage", copy_of(ORDERS)(REPORT)),
        (OPEN_COPY, "upstreamLineage", copy_of(ORDERS)(OPEN_COPY)),
        *((ORDERS, "datasetProfile", {"timestampMillis": day * 86_400_000, "rowCount": day}) for day in (1, 2, 3)),
        run="first-load",
    )
    ok(server.post("/v1/tags", {"urn": column(RAW, "email"), "add": ["pii"], "propagate": True}))
    block = {"upstream": column(ORDERS, "email"), "downstream": column(OPEN_COPY, "email"), "reason": "Hashed"}
    ok(server.post("/v1/tags/blocks", {**block, "blocked": True}))
    ok(server.post("/v1/tags", {"urn": RAW, "add": ["restricted"]}))


def _history(server, kept):
    second = proposal(ORDERS, "datasetProperties", {"description": "Second"}, run="second-load")
    server.action("aspects", "ingestProposal", proposal=second)
    server.write(described(ORDERS, 'año "二"\n\u2028😀', customProperties={"team": "finance"}))
    server.write((REPORT, "schemaMetadata", schema("id", "email", "region")), removed(RETIRED))
    server.delete(GONE)
    on_column = {"resourceUrn": ORDERS, "subResourceType": "DATASET_FIELD", "subResource": "total"}
    mutation = "mutation($input: DescriptionUpdateInput!) { updateDescription(input: $input) }"
    ask(server, mutation, input={"description": "With tax", **on_column})
    server.write(described(OPEN_COPY, "Pasted by mistake"))
    server.write(described(OPEN_COPY, "Corrected"))
    ok(server.post("/v1/purge", {"urn": OPEN_COPY, "keep_current": True}))


def _crawls(server, kept):
    kept.shop = register(server, sqlite_file(kept.shop_file, SHOP))
    crawl(server, kept.shop)
    ok(server.post("/v1/tags", {"urn": column_urn(CUSTOMERS, "email"), "add": ["pii"]}))
    sqlite_file(kept.shop_file, "DROP TABLE notes; ALTER TABLE orders ADD placed DATE")
    kept.crawl = crawl(server, kept.shop, force=True)["id"]
    ok(server.post("/v1/databases/schedule", {"system": kept.shop, "seconds": 86_400}))


def _gravitino(server, kept):
    lake = Lake(server, "lake")
    lake.tag("table", "shop.sales.orders", "finance")
    lake.tag("column", "shop.sales.orders.email", "contact")
    lake.alter(Lake.TABLE, change("renameColumn", oldFieldName=["email"], newFieldName="mail"))
    lake.alter(Lake.TABLE, change("rename", newName="sold"))
    lake.table("dropped", "id")
    lake.drop(f"{Lake.SCHEMA}/tables/dropped")
    lake.table("daily", "day", partitioning=[{"strategy": "identity", "fieldName": ["day"]}])
    day = {"type": "literal", "dataType": "string", "value": "monday"}
    partition = {"type": "identity", "name": "monday", "fieldNames": [["day"]], "values": [day]}
    lake.post(f"{Lake.SCHEMA}/tables/daily/partitions", partitions=[partition])
    ok(lake.send("PUT", "objects/table/shop.sales.sold/statistics", {"updates": {"custom-rows": 5}}))
    by_partition = {"updates": [{"partitionName": "monday", "statistics": {"custom-rows": 2}}]}
    ok(lake.send("PUT", "objects/table/shop.sales.daily/statistics/partitions", by_partition))
    query = {"type": "sql", "dialect": "trino", "sql": "select 1"}
    lake.post(f"{Lake.SCHEMA}/views", name="one", columns=[{"name": "n", "type": "long"}], representations=[query])
    definition = {
        "parameters": [],
        "returnType": "long",
        "impls": [{"language": "SQL", "runtime": "SPARK", "sql": "1"}],
    }
    lake.post(f"{Lake.SCHEMA}/functions", name="one", functionType="scalar", definitions=[definition])
    for name, type_, provider in (
        ("files", "fileset", "fileset"),
        ("bus", "messaging", "kafka"),
        ("ml", "model", "model"),
    ):
        lake.post("catalogs", name=name, type=type_, provider=provider)
        lake.post(f"catalogs/{name}/schemas", name="main")
    lake.post("catalogs/files/schemas/main/filesets", name="logs", type="external", storageLocation="file:/logs")
    lake.post("catalogs/bus/schemas/main/topics", name="clicks", comment="One for each click")
    lake.post("catalogs/ml/schemas/main/models", name="churn")
    lake.post("catalogs/ml/schemas/main/models/churn/versions", uri="file:/churn", aliases=["best"])
    content = {"customRules": {"days": 30}, "supportedObjectTypes": ["table"]}
    lake.post("policies", name="keep", policyType="custom", content=content)
    lake.post("objects/table/shop.sales.sold/policies", policiesToAdd=["keep"])
    lake.post("users", name="gil")
    lake.post("groups", name="engineers")
    ok(lake.send("PUT", "owners/table/shop.sales.sold", {"name": "gil", "type": "USER"}))
    select = [{"name": "select_table", "condition": "allow"}]
    lake.post(
        "roles", name="pick", securableObjects=[{"type": "table", "fullName": "shop.sales.sold", "privileges": select}]
    )
    ok(lake.send("PUT", "permissions/groups/engineers/grant", {"roleNames": ["pick"]}))
    # Loading a catalog reveals its password, which leaves an audit record.
    lake.get("catalogs/shop")


def _truedat(server, kept):
    def create(path, **body):
        return ok(server.post(f"/api/{path}", body))["data"]["id"]

    parent = create("domains", domain={"name": "Trade", "external_id": "trade"})
    kept.domain = create("domains", domain={"name": "Retail", "external_id": "retail", "parent_id": parent})
    crm = System(server)
    rules = [{"path": ["type"], "regex": "^T.*", "class": "table", "priority": 1}]
    create(f"systems/{crm.id}/classifiers", classifier={"name": "kind", "rules": rules})
    crm.load(domain="retail")
    crm.load(STRUCTURES.replace("each order", "each paid order"), domain="retail")
    kept.system, kept.structure = crm.id, crm.id_of("db/sales/orders")
    notes = f"data_structures/{kept.structure}/notes"
    kept.note = create(notes, structure_note={"df_content": {"steward": "dora"}})
    ok(server.request("PUT", f"/api/{notes}/{kept.note}", json={"structure_note": {"status": "published"}}))
    create(notes, structure_note={"df_content": {"steward": "ana"}})
    secret = {"data_structure": {"confidential": True}}
    ok(server.request("PUT", f"/api/data_structures/{crm.id_of('db/sales/people')}", json=secret))
    create("sources", source={"external_id": "pg", "type": "postgres", "config": {"user": "etl", "password": "s3same"}})
    kept.source_job = ok(server.post("/api/sources/pg/jobs", {"job": {"type": "load"}}))["data"]["external_id"]
    create(f"jobs/{kept.source_job}/events", event={"type": "SUCCEEDED", "message": "Done"})


def run_event(minute, run, state="COMPLETE"):
    visits = openlineage.table("web.visits", "id", "email", description="As it came")
    people = openlineage.table("web.people", "email", derived={"email": [openlineage.source("web.visits", "email")]})
    return openlineage.event(minute, run, state, [visits], [people])


def _events(server, kept):
    openlineage.send(server, run_event(0, "r1", "START"), run_event(1, "r1"), run_event(5, "r2", "FAIL"))


def _annotations(server, kept):
    annotation = {
        "javaClass": "org.apache.atlas.odf.api.metadata.models.ProfilingAnnotation",
        "profiledObject": {"id": ORDERS},
        "annotationType": "Rows",
        "analysisRun": "nightly",
        "summary": "Many",
        "jsonProperties": '{"rows": 3}',
    }
    kept.annotation = ok(server.post("/odf/api/v1/annotations", annotation))["id"]


def _accounts(server, kept):
    def token(account, **more):
        return ok(server.post("/v1/tokens", {"account": account, **more}))

    ok(server.post("/v1/users", {"name": "ana", "password": "ana's first password", "groups": ["analysts"]}))
    ok(server.post("/v1/users", {"name": "dora", "password": PASSWORDS["dora"], "groups": ["analysts", "privacy"]}))
    ok(server.post("/v1/users", {"name": "left", "password": PASSWORDS["left"]}))
    ok(server.post("/v1/users", {"name": "etl", "service": True, "admin": True}))
    ok(server.request("PATCH", "/v1/users/ana", json={"password": PASSWORDS["ana"]}))
    ok(server.request("PATCH", "/v1/users/left", json={"disabled": True}))
    reading = [
        {"privilege": "read", "urn": "urn:li:metalake:default"},
        {"privilege": "read", "tag": "restricted", "effect": "deny"},
    ]
    ok(server.post("/v1/roles", {"name": "readers", "grants": reading, "groups": ["analysts"]}))
    only = [{"privilege": "read", "tag": "pii", "effect": "only"}]
    ok(server.post("/v1/roles", {"name": "privacy", "grants": only, "groups": ["privacy"]}))
    kept.tokens = {name: token(name, label="scripts", days=30)["token"] for name in ("ana", "dora", "etl")}
    kept.path_token = token("etl", catalogs=["lake/shop"])["token"]
    revoked = token("ana")
    ok(server.request("DELETE", f"/v1/tokens/{revoked['id']}"))
    kept.revoked_token = revoked["token"]
    login = {"user": {"user_name": "dora", "password": PASSWORDS["dora"]}}
    kept.session = ok(server.post("/api/sessions", login))["token"]
