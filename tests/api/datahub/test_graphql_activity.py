"""Incidents, usage, runs and tokens, through GraphQL."""

import base64

from lakemark.model.records import now_millis
from tests.support.api import ok
from tests.support.build import dataset, described, job
from tests.support.graphql import call, refused
from tests.support.secured import METALAKE, As, secured_site

TABLE, ANA, DAY = dataset("orders"), "urn:li:corpuser:ana", 86_400_000


def test_incidents_are_raised_changed_and_listed(site):
    def listed(arguments):
        selection = f"{{ incidents({arguments}) {{ incidents {{ urn priority status {{ stage message }} }} }} }}"
        return call(site, "dataset", selection, urn=TABLE)["incidents"]["incidents"]

    site.write(described(TABLE))
    assert refused(site, "raiseIncident", input={"type": "SQL"}) == 400
    assert refused(site, "raiseIncident", input={"type": "CUSTOM", "resourceUrn": TABLE}) == 400
    raised = {"type": "VOLUME", "resourceUrn": TABLE, "priority": "CRITICAL", "status": {"stage": "TRIAGE"}}
    urn = call(site, "raiseIncident", input=raised)
    assert listed("state: ACTIVE") == [
        {"urn": urn, "priority": "CRITICAL", "status": {"stage": "TRIAGE", "message": None}}
    ]
    assert call(site, "dataset", "{ health { status } }", urn=TABLE) == {"health": [{"status": "FAIL"}]}
    call(site, "updateIncident", urn=urn, input={"priority": "LOW", "assigneeUrns": [ANA]})
    call(site, "updateIncidentStatus", urn=urn, input={"state": "RESOLVED", "message": "Reloaded"})
    assert listed("state: ACTIVE") == listed("priority: HIGH") == listed('assigneeUrns: ["urn:li:corpuser:x"]') == []
    resolved = {"urn": urn, "priority": "LOW", "status": {"stage": None, "message": "Reloaded"}}
    assert listed(f'state: RESOLVED, assigneeUrns: ["{ANA}"]') == [resolved]


def test_usage_sums_the_daily_buckets_in_its_range(site):
    def used(days_ago, queries, unit="DAY"):
        point = {"timestampMillis": now_millis() - days_ago * DAY, "eventGranularity": {"unit": unit}}
        counts = {"totalSqlQueries": queries, "userCounts": [{"user": ANA, "count": queries}]}
        site.write((TABLE, "datasetUsageStatistics", point | counts))

    for days_ago, queries, unit in ((1, 2, "DAY"), (2, 3, "DAY"), (3, 50, "HOUR"), (60, 100, "DAY")):
        used(days_ago, queries, unit)
    totals = "{ aggregations { totalSqlQueries users { count } } }"
    found = call(site, "dataset", f"{{ month: usageStats {totals} all: usageStats(range: ALL) {totals} }}", urn=TABLE)
    assert found["month"]["aggregations"] == {"totalSqlQueries": 5, "users": [{"count": 5}]}
    assert found["all"]["aggregations"]["totalSqlQueries"] == 105


def test_runs_come_newest_first(site):
    site.write(described(TABLE), (job("load"), "status", {"removed": False}))
    for time in (2, 3, 1):
        run = f"urn:li:dataProcessInstance:{time}"
        site.write(
            (run, "dataProcessInstanceProperties", {"name": f"run {time}", "created": {"time": time, "actor": ANA}}),
            (run, "dataProcessInstanceRelationships", {"parentTemplate": job("load"), "upstreamInstances": []}),
            (run, "dataProcessInstanceOutput", {"outputs": [TABLE]}),
            (run, "dataProcessInstanceRunEvent", {"timestampMillis": time, "status": "STARTED"}),
        )
    found = call(site, "dataJob", "{ runs(count: 2) { total runs { name state { status } } } }", urn=job("load"))
    assert found["runs"] == {
        "total": 3,
        "runs": [{"name": f"run {n}", "state": [{"status": "STARTED"}]} for n in (3, 2)],
    }
    both = "{ read: runs(direction: INCOMING) { total } wrote: runs(direction: OUTGOING) { total } }"
    assert call(site, "dataset", both, urn=TABLE) == {"read": {"total": 0}, "wrote": {"total": 3}}


class WithPassword(As):
    def request(self, method, path, **options):
        return super().request(method, path, {"Authorization": f"Basic {self.token}"}, **options)


def test_a_limited_user_has_only_its_own_tokens_and_adds_nobody(tmp_path):
    def tokens(caller, **given):
        found = call(caller, "listAccessTokens", "{ total tokens { id } }", input=given)
        assert found["total"] == len(found["tokens"])
        return [one["id"] for one in found["tokens"]]

    with secured_site(tmp_path / "data") as admin:
        new = {"userUrn": ANA, "fullName": "Ana", "email": "ana@example.com", "password": "a long password"}
        ok(admin.post("/signUp", new))
        ana = WithPassword(admin.site, base64.b64encode(b"ana:a long password").decode())
        wanted = {"type": "PERSONAL", "actorUrn": ANA, "duration": "ONE_HOUR", "name": "ci", "description": "Builds"}
        selection = "{ accessToken metadata { id name description } }"
        made = call(ana, "createAccessToken", selection, input=wanted)
        id_, by_token = made["metadata"].pop("id"), As(admin.site, made["accessToken"])
        assert made["metadata"] == {"name": "ci", "description": "Builds"}
        assert tokens(by_token) == tokens(admin, filters=[{"field": "actorUrn", "values": [ANA]}]) == [id_]
        for_admin = {**wanted, "actorUrn": "urn:li:corpuser:admin"}
        assert refused(ana, "createAccessToken", selection, input=for_admin) == 403
        assert refused(by_token, "createAccessToken", selection, input=wanted) == 403
        assert refused(ana, "revokeAccessToken", tokenId="first-admin") == 404
        assert ana.post("/signUp", {**new, "userUrn": "urn:li:corpuser:bob"}).status_code == 403
        assert admin.site.post("/signUp", {**new, "userUrn": "urn:li:corpuser:bob"}).status_code == 401
        assert refused(ana, "batchAssignRole", input={"roleUrn": "urn:li:dataHubRole:Admin", "actors": [ANA]}) == 403
        assert refused(admin, "batchAssignRole", input={"actors": ["urn:li:corpuser:admin"]}) == 409
        admin.write(described(TABLE))
        for role, status in (("Editor", 200), ("Reader", 403), ("Admin", 200), ("Reader", 403)):
            call(admin, "batchAssignRole", input={"roleUrn": f"urn:li:dataHubRole:{role}", "actors": [ANA]})
            assert ana.exists(TABLE)
            assert ana.try_write(described(TABLE, f"By {role}")).status_code == status
        call(ana, "revokeAccessToken", tokenId=id_)
        assert by_token.get("/v1/entity", urn=METALAKE).status_code == 401
