"""No lock-outs, no revived sessions, and no role that only seems to be held."""

import asyncio

from tests.support.api import ok
from tests.support.gravitino import Lake
from tests.support.in_process import open_site
from tests.support.secured import ADMIN_TOKEN, METALAKE, Admin, As, secured_site

PASSWORD = "a-long-enough-password"


def session(site, name, password):
    return As(site, ok(site.post("/api/sessions", {"user": {"user_name": name, "password": password}}))["token"])


def statuses(*callers):
    return [one.get("/v1/me").status_code for one in callers]


def test_no_change_removes_the_last_admin_who_can_log_in(admin_on_each):
    admin = admin_on_each
    Lake(admin)
    ok(admin.post("/v1/users", {"name": "no-login", "admin": True}))
    ok(admin.post("/v1/users", {"name": "stale", "admin": True, "service": True}))
    ok(admin.post("/v1/tokens", {"account": "stale", "days": 1e-9}))
    ok(admin.post("/v1/tokens", {"catalogs": ["shop"]}))
    ok(admin.post("/v1/users", {"name": "off", "password": PASSWORD, "admin": True}))
    ok(admin.request("PATCH", "/v1/users/off", json={"disabled": True}))
    logged_in = session(admin.site, "admin", admin.token)
    for method, path, body in (
        ("DELETE", "/v1/tokens/first-admin", None),
        ("DELETE", "/v1/users/admin", None),
        ("PATCH", "/v1/users/admin", {"admin": False}),
        ("PATCH", "/v1/users/admin", {"disabled": True}),
    ):
        reply = admin.request(method, path, json=body)
        assert (reply.status_code, "no admin who can log in" in reply.text) == (409, True), (path, body)
    assert statuses(admin, logged_in) == [200, 200]
    ok(admin.request("PATCH", "/v1/users/off", json={"disabled": False}))
    ok(admin.request("DELETE", "/v1/tokens/first-admin"))
    assert statuses(admin, logged_in) == [401, 401]


def test_two_admins_cannot_revoke_each_other_at_once(admin_on_each):
    first, made = admin_on_each, ok(admin_on_each.post("/v1/tokens", {}))
    second = As(first.site, made["token"])

    def revoke(who, id_):
        return who.site.http.delete(f"/v1/tokens/{id_}", headers={"Authorization": f"Bearer {who.token}"})

    async def both():
        await asyncio.gather(revoke(first, made["id"]), revoke(second, "first-admin"))

    first.site.run(both())
    assert sorted(statuses(first, second)) == [200, 401]


def from_file(site):
    return Admin(site, (site.settings.data / "admin-token").read_text().strip())


def test_a_start_with_no_admin_who_can_log_in_makes_a_token(tmp_path, database):
    with open_site(tmp_path, database=database) as site:
        ok(site.post("/v1/users", {"name": "boss", "admin": True}))
    with open_site(tmp_path, database=database, auth=True) as site:
        old = from_file(site)
        ok(old.post("/v1/tokens", {"days": 1}))
        ok(old.request("DELETE", "/v1/tokens/first-admin"))
        site.services.store.submit(lambda db: db.rows("UPDATE tokens SET expires = 1")).result()
    (tmp_path / "admin-token").chmod(0o644)
    with open_site(tmp_path, database=database, auth=True) as site:
        assert statuses(As(site, old.token)) == [401] and ok(from_file(site).get("/v1/me"))["admin"]
        assert (tmp_path / "admin-token").stat().st_mode & 0o777 == 0o600


def test_getting_back_in_raises_nobody_else_s_credentials(tmp_path):
    with open_site(tmp_path) as site:
        ok(site.post("/v1/users", {"name": "admin", "password": PASSWORD}))
    for _ in range(2):
        with secured_site(tmp_path) as admin:
            assert ok(admin.get("/v1/me"))["name"] == "admin-2"
            assert not ok(admin.site.request("GET", "/v1/me", auth=("admin", PASSWORD)))["admin"]


def test_the_first_token_s_sessions_outlast_a_restart_but_not_its_replacement(tmp_path):
    with secured_site(tmp_path) as admin:
        token = session(admin.site, "admin", ADMIN_TOKEN).token
    for given, status in ((ADMIN_TOKEN, 200), ("another-token-of-the-operator", 401)):
        with open_site(tmp_path, auth=True, admin_token=given) as site:
            assert statuses(As(site, token)) == [status]


def test_enabling_an_account_revives_its_tokens_and_no_session(admin_on_each):
    admin = admin_on_each
    ana = admin.user("ana", password=PASSWORD)
    sessions = [session(admin.site, "ana", secret) for secret in (PASSWORD, ana.token)]
    ok(admin.request("PATCH", "/v1/users/ana", json={"disabled": False}))
    assert statuses(*sessions) == [200, 200]
    for disabled in (True, False):
        ok(admin.request("PATCH", "/v1/users/ana", json={"disabled": disabled}))
    assert statuses(ana, *sessions) == [200, 401, 401]


def test_sessions_that_an_earlier_release_left_to_a_disabled_account_stay_ended(admin):
    admin.user("ana", password=PASSWORD)
    old = session(admin.site, "ana", PASSWORD)
    admin.site.services.store.submit(lambda db: db.rows("UPDATE accounts SET disabled = 1 WHERE name = 'ana'")).result()
    ok(admin.request("PATCH", "/v1/users/ana", json={"disabled": False}))
    assert statuses(old) == [401]


def test_a_session_that_a_token_opened_is_worth_no_more_than_the_token(admin_on_each):
    admin = admin_on_each
    admin.user("ana", password=PASSWORD)
    made = ok(admin.post("/v1/tokens", {"account": "ana", "days": 0.1}))
    opened = session(admin.site, "ana", made["token"])
    renewed, again = (
        As(admin.site, ok(opened.post("/api/sessions/refresh"))["token"]),
        session(admin.site, "ana", opened.token),
    )
    assert [one.post("/v1/tokens", {}).status_code for one in (opened, renewed, again)] == [403] * 3
    assert len(admin.site.sql("SELECT DISTINCT expires FROM tokens WHERE expires IS NOT NULL")) == 1
    ok(admin.request("DELETE", f"/v1/tokens/{made['id']}"))
    assert statuses(opened, renewed, again) == [401] * 3


def test_a_holder_that_does_not_exist_is_marked_until_it_does(admin_on_each):
    admin = admin_on_each
    admin.user("ana", groups=["staff"])
    admin.role("blocked", ("read", METALAKE, "deny"), users=["ana"], groups=["staff"])
    reply = admin.request("PATCH", "/v1/roles/blocked", json={"add_users": ["anna"], "add_groups": ["ana"]})
    assert (ok(reply)["unknown_users"], ok(reply)["unknown_groups"]) == (["anna"], ["ana"])
    assert reply.headers["warning"].count("there is no") == 2
    admin.user("anna", groups=["ana"])
    (role,) = ok(admin.get("/v1/roles"))["roles"]
    assert not role.keys() & {"unknown_users", "unknown_groups"}
