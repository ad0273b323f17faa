import base64

from tests.support.build import STAMP, column, dataset, field, owners, schema, tags, terms, upstreams
from tests.support.secured import METALAKE, grant

TIME = "2020-01-01T00:00:00Z"


def aspects_of(name):
    """The aspects of the dataset `name`, from which the commit and the index derive the most."""
    table, raw = dataset(name), dataset(f"raw_{name}")
    edits = [{"fieldPath": "id", "description": "The key", "globalTags": tags("key")}]
    values = [{"propertyUrn": "urn:li:structuredProperty:days", "values": [{"double": 30}, {"string": "a"}]}]
    return {
        "datasetProperties": {"name": name, "description": "Sales", "customProperties": {"a": "b"}, "created": STAMP},
        "schemaMetadata": schema("id", field("[version=2.0].[type=struct].a.[type=int].b", globalTags=tags("hidden"))),
        "editableSchemaMetadata": {"editableSchemaFieldInfo": edits},
        "upstreamLineage": upstreams(raw, columns=[(column(raw, "id"), column(table, "id"))]),
        "container": {"container": f"urn:li:container:{name}"},
        "globalTags": tags("gold"),
        "glossaryTerms": terms("sale"),
        "ownership": owners("ana"),
        "subTypes": {"typeNames": ["Table"]},
        "structuredProperties": {"properties": values},
        "datasetProfile": {"timestampMillis": 5, "rowCount": 10},
    }


def writes(name):
    return [{"urn": dataset(name), "aspect": aspect, "value": value} for aspect, value in aspects_of(name).items()]


def trust(send, name):
    urn = dataset(name)
    send("POST", "/v1/write", {"writes": [{"urn": urn, "aspect": "schemaMetadata", "value": schema("email", "dob")}]})
    incident = send.value("urn", "POST", "/v1/incidents", {"urn": urn, "title": "Late", "description": "Again"})
    send("POST", "/v1/freshness", {"urn": urn, "hours": 24})
    send("POST", "/v1/deprecation", {"urn": urn, "note": "Old", "replacement": METALAKE, "ends": TIME})
    send("GET", "/v1/quality", urn=urn)
    send("GET", "/v1/coverage")
    send("GET", "/v1/search", q="coverage:stale", filter="coverage=unowned")
    send("GET", "/v1/names", name=f"{name}.email")
    send("GET", "/v1/description", urn=urn)
    send("POST", "/v1/owners", {"urn": urn, "add": ["ana"], "role": "steward", "group": False, "create": True})
    send("POST", "/v1/owners", {"urn": urn, "remove": ["ana"]})
    send("GET", "/v1/owners", urn=urn)
    send("GET", "/v1/search", q="health:failing", filter="health=passing")
    send("POST", "/v1/incidents/resolve", {"urn": incident, "message": "Done"})
    send(
        "POST",
        "/v1/classify/kinds",
        {"name": name, "tag": "ids", "columns": ["*.id"], "values": "a+", "number": "nl.bsn"},
    )
    send("POST", "/v1/classify/settings", {"system": "urn:li:dataPlatform:hive", "region": "DE", "tag": "personal"})
    job = send.value("id", "POST", "/v1/classify", {"urn": urn, "tag": name})
    send("GET", f"/v1/jobs/{job}", wait=10)
    send("GET", "/v1/suggestions", under=urn, limit=1, cursor="0.0.a")
    decisions = {"accept": [{"urn": column(urn, "email"), "tag": name}], "reject": [{"urn": column(urn, "dob")}]}
    send("POST", "/v1/suggestions", decisions)
    send("DELETE", "/v1/classify/kinds", name=name)


def bulk_edits(send, name):
    urn = dataset(name)
    send("POST", "/v1/write", {"writes": writes(name)})
    revision = send.value("rows.0.revision", "POST", "/v1/edits/rows", {"urns": [urn], "columns": True})
    file = f'urn,description,tags,owners,terms,domain,revision\n"{urn}",New,{name},{name},{name},{name},{revision}\n'
    body = {"file": base64.b64encode(file.encode()).decode(), "name": "a.csv", "encoding": "utf-8", "create": True}
    send("POST", "/v1/edits", {**body, "dry_run": True, "role": "DATA_STEWARD"})
    send("POST", "/v1/edits", {**body, "conflicts": "overwrite"})
    send("POST", "/v1/edits/rollback", {"run": send.value("runs.0.run", "GET", "/v1/edits"), "dry_run": False})


def entities(send, name):
    urn = dataset(name)
    for write in writes(name):
        send("POST", "/v1/write", {"writes": [write]})
    patch = {
        "patch": [{"op": "add", "path": "/tags/urn:li:tag:pii", "value": {"tag": "urn:li:tag:pii"}}],
        "arrayPrimaryKeys": {"tags": ["tag"]},
    }
    batch = [
        {"urn": urn, "aspect": "globalTags", "op": "patch", "value": patch},
        {"urn": urn, "aspect": "status", "op": "create", "skip_existing": True, "value": {"removed": False}},
        {"urn": dataset(f"{name}_b"), "aspect": "placement", "value": {"parent": urn, "name": "b"}, "if_version": -1},
    ]
    send("POST", "/v1/write", {"writes": batch, "run": name, "ingestion": True, "skip_unknown": True})
    send("POST", "/v1/tags", {"urn": column(urn, "id"), "add": ["pii"], "remove": ["key"]})
    send("GET", "/v1/search", q=f'name:{name} OR "sales"', kind="dataset", tag="gold", under=METALAKE, sort="-name")
    cursor = send.value("cursor", "GET", "/v1/search", filter="platform!=s3", facet="tags", limit=1)
    send("GET", "/v1/search", filter="platform!=s3", facet="tags", limit=1, cursor=cursor)
    head = send.value("head", "GET", "/v1/changes", after=0, limit=5, wait=0)
    send("GET", "/v1/entity", urn=urn, as_of=head)
    send("GET", "/v1/tags", urn=column(urn, "id"), as_of=head)
    send("GET", "/v1/tags/columns", urn=urn, as_of=head)
    send("GET", "/v1/lineage", urn=urn, direction="upstream", depth=2, limit=10, as_of=head)
    send("GET", f"/api/metalakes/default/catalogs/hive/schemas/{name}/tables/{name}")
    send("POST", "/api/data_structures/search", {"query": name})
    send("GET", "/odf/api/v1/metadata/search", query=f"from Table where name = '{name}'")
    send("POST", "/v1/purge", {"before": TIME})
    send("POST", "/v1/purge", {"urn": urn, "keep_current": True})
    send("POST", "/v1/write", {"writes": [{"urn": urn, "op": "delete"}]})


def accounts(send, name):
    send("POST", "/v1/write", {"writes": writes(name)[:1]})
    send("POST", "/v1/users", {"name": name, "service": True, "admin": False, "groups": ["eu"]})
    send("PATCH", f"/v1/users/{name}", {"disabled": False, "groups": ["us"]})
    token = {"account": name, "label": "jobs", "days": 1.5, "catalogs": ["urn:li:dataPlatform:hive"]}
    send("POST", "/v1/tokens", token)
    grants = [grant("read", dataset(name)), grant("write", name, "only")]
    send("POST", "/v1/roles", {"name": name, "metalake": "default", "grants": grants[:1], "users": [name]})
    send("PATCH", f"/v1/roles/{name}", {"grant": grants[1:], "revoke": grants[:1], "add_groups": ["us"]})
    for listed in ("users", "groups", "tokens", "roles"):
        send("GET", f"/v1/{listed}")
    send("DELETE", f"/v1/roles/{name}", metalake="default")
    send("DELETE", f"/v1/users/{name}/sessions")
    send("DELETE", f"/v1/users/{name}")


def curation(send, name):
    urn, other = dataset(name), dataset(f"eu_{name}")
    send("POST", "/v1/write", {"writes": writes(name), "ingestion": True})
    send("POST", "/v1/description", {"urn": urn, "description": "Mine", "previous": "Sales"})
    send("GET", "/v1/origins", urn=column(urn, "id"))
    send("POST", "/v1/origins/revert", {"urn": urn, "subject": "description", "target": None})
    for listed in ("duplicates", "renames"):
        send("GET", f"/v1/{listed}", limit=5, cursor="0")
    send("PATCH", "/v1/databases", {"system": "hive", "add": {"servers": [f"hive://{name}"], "instances": []}})
    send("POST", "/v1/write", {"writes": [{"urn": other, "aspect": "status", "value": {"removed": False}}]})
    send("POST", "/v1/merge", {"keep": urn, "other": other, "dry_run": True})


def watching(send, name):
    send("POST", "/v1/write", {"writes": writes(name)})
    send("POST", "/v1/watches", {"urn": dataset(name)})
    send("GET", "/v1/watches")
    send("GET", "/v1/inbox", unread="true", limit=5, cursor=9)
    send("POST", "/v1/inbox/read", {"ids": [1], "through": 2})
    send("POST", "/v1/inbox/mail", {"wanted": False})
    send("GET", "/ui/inbox", before=9)
    send("DELETE", "/v1/watches", urn=dataset(name))


STORIES = [bulk_edits, watching, entities, trust, accounts, curation]
