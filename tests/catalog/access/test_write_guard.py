"""What limited callers may change."""

import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags, upstreams
from tests.support.gravitino import PASSWORD, Lake, change
from tests.support.secured import METALAKE, grant
from tests.support.truedat import System

HIVE, KAFKA = "urn:li:dataPlatform:hive", "urn:li:dataPlatform:kafka"
ORDERS, PEOPLE, TOPIC = dataset("orders"), dataset("people"), dataset("events", "kafka")
BOX = "urn:li:container:box"


@pytest.fixture
def admin(admin):
    admin.write(
        (ORDERS, "schemaMetadata", schema("id", field("ssn", globalTags=tags("PII")))),
        described(PEOPLE),
        described(TOPIC),
        (BOX, "dataPlatformInstance", {"platform": HIVE}),
    )
    return admin


def refused(admin, caller, *writes):
    head, response = admin.head(), caller.try_write(*writes)
    assert (response.status_code, admin.head()) == (403, head), response.text
    return response.json()["detail"]


def test_writing_follows_the_grants_and_a_batch_is_refused_whole(admin):
    reader, writer = admin.user("reader", ("read", METALAKE)), admin.user("writer", ("write", HIVE))
    profile = (PEOPLE, "datasetProfile", {"timestampMillis": 1})
    for write in (described(PEOPLE, "x"), described(dataset("new")), removed(PEOPLE), profile):
        assert "reader may not" in refused(admin, reader, write)
        assert writer.write(write)["changed"] == 1
    refused(admin, reader, {"urn": PEOPLE, "op": "delete"})
    refused(admin, reader, {"urn": column(ORDERS, "id"), "aspect": "globalTags", "value": tags("x")})
    refused(admin, writer, described(ORDERS, "mine"), described(TOPIC, "not mine"))
    refused(admin, writer, described(TOPIC))
    refused(admin, writer, described(dataset("new", "mysql")))
    refused(admin, writer, ("urn:li:metalake:mine", "status", {}))
    assert writer.write(("urn:li:tag:named", "tagKey", {"name": "named"}), {"urn": PEOPLE, "op": "delete"})["changed"]
    refused(admin, writer, ("urn:li:tag:named", "tagProperties", {"name": "renamed"}))


def test_deny_wins_over_any_allow(admin):
    ana = admin.user("ana", ("manage", METALAKE), ("write", PEOPLE, "deny"), ("read", KAFKA, "deny"))
    admin.write((TOPIC, "ownership", owners("ana")))
    refused(admin, ana, described(PEOPLE, "x"))
    assert ana.exists(PEOPLE) and not ana.exists(TOPIC)


def test_owners_manage_what_they_own_and_writers_cannot_make_themselves_owners(admin):
    writer, owner = admin.user("writer", ("write", HIVE)), admin.user("owner", groups=["crew"])
    assert "owners" in refused(admin, writer, (PEOPLE, "ownership", owners("writer")))
    admin.write((PEOPLE, "ownership", {"owners": [{"owner": "urn:li:corpGroup:crew", "type": "DATAOWNER"}]}))
    assert owner.found(kind="dataset") == [PEOPLE]
    owner.write(described(PEOPLE, "ours"), (PEOPLE, "ownership", owners("writer")))
    assert not owner.exists(PEOPLE)


def test_a_move_cannot_bring_a_table_under_the_mover_s_rights(admin):
    admin.write((BOX, "ownership", owners("ana")))
    ana = admin.user("ana", ("write", HIVE))
    assert "move" in refused(admin, ana, (PEOPLE, "container", {"container": BOX}))
    refused(admin, ana, (PEOPLE, "placement", {"parent": KAFKA}))
    refused(
        admin, ana, (dataset("new"), "placement", {"parent": "urn:li:tag:x"}), ("urn:li:tag:x", "tagKey", {"name": "x"})
    )
    assert ana.write((dataset("new"), "container", {"container": BOX}))["changed"]


def test_tags_cannot_grant_what_the_tagger_lacks(admin):
    admin.role("editors", ("write", "editable"), users=["ana"])
    ana = admin.user("ana", ("read", HIVE), ("apply_tag", METALAKE))
    assert ana.post("/v1/tags", {"urn": column(ORDERS, "id"), "add": ["urn:li:tag:PII"]}).is_success
    assert ana.post("/v1/tags", {"urn": PEOPLE, "add": ["editable"]}).status_code == 403
    refused(admin, ana, (ORDERS, "editableSchemaMetadata", {"editableSchemaFieldInfo": [field("id", description="x")]}))


def test_a_rule_holds_from_the_moment_the_tag_does(admin):
    admin.role("privacy", ("read", "secret", "only"), users=["bo"])
    ana, bo = admin.user("ana", ("write", HIVE)), admin.user("bo", ("read", HIVE))
    for change_, is_seen in (("add", False), ("remove", True), ("add", False)):
        ok(admin.post("/v1/tags", {"urn": PEOPLE, change_: ["secret"]}))
        assert ana.exists(PEOPLE) == (PEOPLE in ana.found()) == is_seen and bo.exists(PEOPLE)
    before = admin.head()
    admin.delete(PEOPLE)
    assert ana.get("/v1/entity", urn=PEOPLE, as_of=before).status_code == 404
    assert PEOPLE not in {one["urn"] for one in ana.changes()}
    refused(admin, ana, described(PEOPLE, "to read its history"))


def test_hidden_columns_and_lineage_are_neither_shown_nor_lost(admin):
    admin.role("privacy", ("read", "PII", "only"))
    admin.write((PEOPLE, "upstreamLineage", upstreams(ORDERS, TOPIC)))
    ana = admin.user("ana", ("write", HIVE))
    shown, lineage = ana.aspect(ORDERS, "schemaMetadata"), ana.aspect(PEOPLE, "upstreamLineage")
    assert [one["fieldPath"] for one in shown["fields"]] == ["id"] and len(lineage["upstreams"]) == 1
    assert "patch" in refused(admin, ana, (ORDERS, "schemaMetadata", shown))
    assert "patch" in refused(admin, ana, (PEOPLE, "upstreamLineage", lineage))
    refused(admin, ana, (ORDERS, "schemaMetadata", schema("id", "ssn")))
    refused(admin, ana, {"urn": ORDERS, "op": "delete"})
    ok(ana.post("/v1/tags", {"urn": column(ORDERS, "id"), "add": ["urn:li:tag:key"]}))
    ana.patch(PEOPLE, "upstreamLineage", {"op": "remove", "path": f"/upstreams/{ORDERS}"})
    assert admin.depths(PEOPLE) == {TOPIC: 1}


def test_a_rule_on_writing_locks_a_column(admin):
    admin.role("stewards", ("write", "PII", "only"))
    ana = admin.user("ana", ("write", HIVE))
    assert ana.post("/v1/tags", {"urn": column(ORDERS, "ssn"), "remove": ["PII"]}).status_code == 403
    assert ana.write((ORDERS, "schemaMetadata", schema("id", "more", field("ssn", globalTags=tags("PII")))))["changed"]


def test_a_query_is_as_open_as_its_tables(admin):
    for name, table in (("open", PEOPLE), ("closed", TOPIC)):
        admin.write((f"urn:li:query:{name}", "querySubjects", {"subjects": [{"entity": PEOPLE}, {"entity": table}]}))
    ana = admin.user("ana", ("write", HIVE))
    assert ana.found(kind="query") == ["urn:li:query:open"] and not ana.exists("urn:li:query:closed")
    assert ana.write(("urn:li:query:new", "querySubjects", {"subjects": [{"entity": PEOPLE}]}))["changed"]


def test_confidential_needs_its_own_privilege(admin):
    ana, bo = admin.user("ana", ("manage", HIVE)), admin.user("bo", ("write", HIVE), ("confidential", HIVE))
    refused(admin, ana, (PEOPLE, "confidentiality", {"confidential": True}))
    bo.write((PEOPLE, "confidentiality", {"confidential": True}))
    assert bo.exists(PEOPLE) and not ana.exists(PEOPLE)


def test_secrets_need_reveal_to_be_seen_or_sent_elsewhere(admin):
    Lake(admin)
    (shop,) = admin.found("shop", kind="dataPlatformInstance")
    lake = Lake(admin.user("ana", ("manage", shop)), stocked=False)
    assert lake.get("catalogs/shop")["catalog"]["properties"]["jdbc-password"] == "******"
    moved = {"updates": [change("setProperty", property="jdbc-url", value="jdbc:mysql://elsewhere/shop")]}
    assert lake.refusal("PUT", "catalogs/shop", moved)[:2] == (403, 1008)
    assert lake.refusal("GET", "objects/catalog/shop/credentials")[0] == 403
    assert lake.refusal("PUT", "owners/catalog/shop", {"name": "ana", "type": "user"})[0] == 403
    admin.role("secrets", ("reveal", shop), users=["ana"])
    assert lake.get("catalogs/shop")["catalog"]["properties"]["jdbc-password"] == PASSWORD


def test_a_creator_owns_what_it_creates(admin):
    Lake(admin)
    lake = Lake(admin.user("ana", ("create_catalog", METALAKE)), stocked=False)
    lake.catalog("mine")
    lake.post("catalogs/mine/schemas", name="s")
    for _ in range(2):
        lake.table("t", "a", schema="catalogs/mine/schemas/s")
        lake.alter("catalogs/mine/schemas/s/tables/t", change("renameColumn", oldFieldName=["a"], newFieldName="b"))
        assert lake.drop("catalogs/mine/schemas/s/tables/t")
    assert [one["name"] for one in lake.get("catalogs")["identifiers"]] == ["mine"]
    assert lake.get("owners/catalog/mine")["owner"]["name"] == "ana"
    assert lake.refusal("GET", "catalogs/shop")[0] == 404


def test_nobody_grants_what_they_lack(admin):
    ana = admin.user("ana", ("manage", HIVE), ("create_role", METALAKE))
    admin.role("wide", ("read", METALAKE))

    def status(name, *grants):
        return ana.post("/v1/roles", {"name": name, "grants": [grant(*one) for one in grants]}).status_code

    assert status("a", ("read", PEOPLE)) == 201
    assert [status("b", one) for one in (("reveal", HIVE), ("read", METALAKE), ("read", "PII"))] == [403] * 3
    assert status("c", ("read", TOPIC)) == 404
    assert ana.request("PATCH", "/v1/roles/wide", json={"add_users": ["ana"]}).status_code in (403, 404)


def test_a_load_runs_with_its_sender_s_rights(admin):
    system = System(admin)
    (urn,) = admin.found("crm", kind="dataPlatformInstance")
    system.site = admin.user("reader", ("read", urn))
    assert system.upload(structures="external_id;name;type;group\na;a;Table;g\n").status_code == 403
    system.site = admin.user("loader", ("write", urn))
    assert system.load() == {"added": 7}
    assert admin.user("other", ("read", urn)).get("/v1/jobs/1").status_code == 404


@pytest.mark.parametrize(
    "route",
    [
        "POST /v1/reindex",
        "POST /v1/secrets/rotate",
        "GET /v1/secrets/reveals",
        "GET /v1/webhooks",
        "GET /v1/users",
        "POST /runs?action=list",
    ],
)
def test_some_routes_are_for_admins(admin, route):
    ana = admin.user("ana", ("manage", METALAKE))
    assert (ana.request(*route.split()).status_code, admin.request(*route.split()).status_code) == (403, 200)


def test_listing_many_tables_takes_no_more_statements_than_listing_few(admin, monkeypatch):
    from lakemark.store.sqlite import SqliteConnection

    admin.role("privacy", ("read", "PII", "only"))
    ana, counts, rows = admin.user("ana", ("read", HIVE)), [], SqliteConnection.rows
    for size in (10, 1000):
        admin.write(*(described(dataset(f"t{n}")) for n in range(size)))
        assert ana.search()["total"] > size
        statements = []

        def counted(db, sql, *params, statements=statements):
            statements.extend([sql] if "access_epoch" in sql or "FROM nodes WHERE" in sql else [])
            return rows(db, sql, *params)

        with monkeypatch.context() as patch:
            patch.setattr(SqliteConnection, "rows", counted)
            listed = ok(ana.get("/api/metalakes/default/catalogs/hive/schemas/default/tables"))["identifiers"]
        assert len(listed) == size + 2
        counts.append(len(statements))
    assert 0 < counts[1] <= counts[0]
