"""The routes for accounts, tokens and roles. What grants do is tested with the catalog."""

import pytest

from tests.support.api import encoded, ok
from tests.support.build import dataset, described, tags
from tests.support.gravitino import Lake
from tests.support.secured import As, grant, secured_site

TABLE = dataset("orders")


@pytest.fixture
def admin(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as opened:
        opened.write(described(TABLE))
        yield opened


def change(caller, role, **body):
    return caller.request("PATCH", f"/v1/roles/{encoded(role)}", json=body)


def test_an_account_from_creation_to_deletion(admin):
    name = "a/b %2F é"
    ana, path = admin.user(name, groups=["eu", "hr"]), f"/v1/users/{encoded(name)}"
    assert ok(ana.get("/v1/me")) == {"name": name, "admin": False, "groups": ["eu", "hr"], "secured": True}
    assert [ana.get(f"/v1/{what}").status_code for what in ("users", "groups")] == [403, 403]
    assert admin.post("/v1/users", {"name": name}).status_code == 409
    assert ok(admin.request("PATCH", path, json={"admin": True}))["groups"] == ["eu", "hr"]
    ok(ana.request("DELETE", "/v1/groups/hr"))
    assert ok(admin.get("/v1/groups")) == {"groups": [{"name": "eu", "members": [name]}]}
    assert [admin.request("DELETE", path).status_code for _ in range(2)] == [204, 404]
    assert ana.get("/v1/me").status_code == 401


def test_only_the_old_password_buys_a_new_one(admin):
    ana = admin.user("ana", password="the old one")
    for wrong in ("a wrong one", ana.token):
        assert ana.post("/v1/me/password", {"old": wrong, "new": "the new one"}).status_code == 401
    assert ana.post("/v1/me/password", {"old": "the old one", "new": "short"}).status_code == 400
    ok(ana.post("/v1/me/password", {"old": "the old one", "new": "the new one"}))
    logins = [admin.site.request("GET", "/v1/me", auth=("ana", f"the {age} one")) for age in ("old", "new")]
    assert [login.status_code for login in logins] == [401, 200]


def test_a_path_token_s_catalogs_are_named_in_three_ways(admin):
    Lake(admin, "other")
    made = ok(admin.post("/v1/tokens", {"catalogs": ["hive", "urn:li:dataPlatform:hive", "other/shop"], "days": 1}))
    assert len(made["catalogs"]) == 2
    assert made["expires"] > made["created"]
    ok(admin.site.get(f"/k/{made.pop('token')}/api/metalakes/other/catalogs/shop"))
    assert made in ok(admin.get("/v1/tokens"))["tokens"]
    refused = [admin.post("/v1/tokens", {"catalogs": names}) for names in ([], ["shop"], [TABLE])]
    assert [response.status_code for response in refused] == [400, 404, 404]


def test_a_revoked_token_stops_working(admin):
    made = ok(admin.post("/v1/tokens", {"label": "nightly"}))
    assert admin.user("ana").request("DELETE", f"/v1/tokens/{made['id']}").status_code == 404
    ok(admin.request("DELETE", f"/v1/tokens/{made['id']}"))
    assert As(admin.site, made["token"]).get("/v1/me").status_code == 401


def test_a_role_changes_whole_or_not_at_all(admin):
    role, head = admin.role("a/b", ("read", TABLE), users=["ana"]), admin.head()
    good = {"revoke": [grant("read", TABLE)], "add_groups": ["eu"], "remove_users": ["ana"]}
    for bad, status in (
        (grant("read", dataset("absent")), 404),
        (grant("fly", TABLE), 400),
        (grant("read", TABLE), 400),
        (grant("read", TABLE, "only"), 400),
        ({"privilege": "read", "urn": TABLE, "tag": "new"}, 400),
        ({"privilege": "read"}, 400),
    ):
        assert change(admin, "a/b", grant=[grant("read", "new"), bad], **good).status_code == status, bad
    assert (ok(admin.get("/v1/roles"))["roles"], admin.head()) == ([role], head)
    assert role.pop("unknown_users") == ["ana"]
    changed = {"grants": [], "users": [], "groups": ["eu"], "unknown_groups": ["eu"]}
    assert ok(change(admin, "a/b", **good)) == role | changed
    assert admin.request("DELETE", "/v1/roles/a%2Fb?metalake=other").status_code == 404
    ok(admin.request("DELETE", "/v1/roles/a%2Fb"))
    assert change(admin, "a/b").status_code == 404


@pytest.mark.parametrize("tag", ["PII", "urn:li:tag:PII"])
def test_a_rule_can_come_before_its_tag(admin, tag):
    ana, rule = admin.user("ana", ("read", TABLE)), {"privilege": "read", "effect": "only", "tag": tag}
    assert ok(admin.post("/v1/roles", {"name": "dpo", "grants": [rule]}))["grants"][0]["tag"] == "urn:li:tag:PII"
    admin.write((TABLE, "globalTags", tags("PII")))
    assert not ana.exists(TABLE)
    assert ok(change(admin, "dpo", revoke=[rule]))["grants"] == []
    assert ana.exists(TABLE)


def test_a_denial_can_be_revoked_after_its_object_is_deleted(admin):
    admin.role("r", ("read", TABLE, "deny"))
    admin.delete(TABLE)
    assert ok(change(admin, "r", revoke=[grant("read", TABLE, "deny")]))["grants"] == []


def test_a_manager_grants_to_a_role_that_it_cannot_see(admin):
    ana, bob = admin.user("ana", ("manage", TABLE)), admin.user("bob")
    admin.role("readers", users=["bob"])
    assert ok(change(ana, "readers", grant=[grant("read", TABLE)]))["users"] == []
    assert bob.exists(TABLE)
