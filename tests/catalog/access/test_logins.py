import logging
import re

from lakemark.catalog.access import passwords
from lakemark.server.processes import build_gateway
from tests.support.api import ok
from tests.support.gravitino import PASSWORD, Lake
from tests.support.in_process import open_site
from tests.support.secured import As, secured_site

ANA = ("ana", "her-long-password")


def me(site, **options):
    return site.request("GET", "/v1/me", **options)


def test_every_route_but_the_documented_ones_needs_a_login(admin, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "reference" / "permissions.md").read_text()
    documented = set(re.findall(r"`([A-Z]+ /[^`]*)`", page.partition("## Open routes")[2].partition("\n## ")[0]))
    open_routes, walked = {"CLOSE /"}, 0
    for _, app in build_gateway(admin.site.services).apps:
        for route in app.routes:
            for method in route.methods:
                path = re.sub(r"\{[^}]*\}", "1", route.path)
                statuses = {
                    admin.site.request(method, path, headers=headers).status_code
                    for headers in ({}, {"Authorization": "Bearer wrong"})
                }
                walked += 1
                if statuses != {401}:
                    open_routes.add(f"{method} {re.sub(r'{[^}]*}', '*', route.path)}")
    assert walked > 300 and open_routes == documented


def test_the_first_admin_s_token_is_in_a_private_file(tmp_path):
    with open_site(tmp_path, auth=True) as site:
        file = tmp_path / "admin-token"
        token = file.read_text().strip()
        assert file.stat().st_mode & 0o777 == 0o600
        assert ok(As(site, token).get("/v1/users"))
        assert all(token not in str(row) for row in site.sql("SELECT * FROM tokens"))
    with open_site(tmp_path, auth=True) as site:
        assert ok(As(site, token).get("/v1/me"))["name"] == "admin"


def test_basic_hashes_once_and_a_new_password_holds_at_once(admin_on_each, monkeypatch):
    admin, hashed, matches = admin_on_each, [], passwords.matches
    admin.user("ana", password=ANA[1])
    monkeypatch.setattr(passwords, "matches", lambda *given: hashed.append(1) or matches(*given))
    assert [me(admin.site, auth=ANA).status_code for _ in range(5)] == [200] * 5 and len(hashed) == 1
    assert admin.site.sql("SELECT password FROM accounts WHERE name = 'ana'")[0][0].startswith("$argon2id$")
    ok(admin.request("PATCH", "/v1/users/ana", json={"password": "another-password"}))
    assert me(admin.site, auth=ANA).status_code == 401
    assert me(admin.site, auth=("ana", "another-password")).status_code == 200


def test_failed_logins_are_throttled_and_tokens_go_on_working(admin_on_each):
    admin = admin_on_each
    ana = admin.user("ana", password=ANA[1])
    admin.user("bo", password=ANA[1])
    assert [me(admin.site, auth=("ana", f"guess {n}")).status_code for n in range(5)] == [401] * 5
    admin.site.services.store.submit(
        lambda db: db.rows("UPDATE login_failures SET locked_until = locked_until + 60000 WHERE locked_until > time")
    ).result()
    locked = me(admin.site, auth=ANA)
    assert locked.status_code == 429 and int(locked.headers["retry-after"]) > 1
    assert me(admin.site, auth=("bo", ANA[1])).is_success and ana.get("/v1/me").is_success
    assert me(admin.site, auth=("ana", ana.token)).is_success


def test_the_token_that_the_operator_chose_serves_as_a_password(admin):
    assert ok(me(admin.site, auth=("any", admin.token)))["name"] == "admin"


def test_behind_a_proxy_logins_are_throttled_by_the_address_that_it_adds(tmp_path):
    with secured_site(tmp_path, behind_proxy=True) as admin:
        admin.user("ana", password=ANA[1])
        for n in range(5):
            me(admin.site, auth=("ana", "a guess"), headers={"X-Forwarded-For": f"claimed-{n}, first"})
        admin.site.services.store.submit(
            lambda db: db.rows("UPDATE login_failures SET locked_until = time + 60000 WHERE locked_until > time")
        ).result()
        replies = [me(admin.site, auth=ANA, headers={"X-Forwarded-For": address}) for address in ("first", "second")]
        assert [reply.status_code for reply in replies] == [429, 200]


def test_a_token_ends_when_revoked_expired_or_its_account_is_disabled(admin):
    ana = admin.user("ana")
    made = ok(admin.post("/v1/tokens", {"account": "ana"}))
    assert As(admin.site, made["token"]).get("/v1/me").is_success
    ok(admin.request("DELETE", f"/v1/tokens/{made['id']}"))
    expired = ok(admin.post("/v1/tokens", {"account": "ana", "days": 1e-9}))
    assert [As(admin.site, one["token"]).get("/v1/me").status_code for one in (made, expired)] == [401, 401]
    assert ana.post("/v1/tokens", {}).status_code == 403
    ok(admin.request("PATCH", "/v1/users/ana", json={"disabled": True}))
    assert ana.get("/v1/me").status_code == 401
    assert admin.request("DELETE", "/v1/users/admin").status_code == 409


def test_truedat_s_sessions(admin):
    admin.user("ana", password=ANA[1])
    wrong = admin.site.post("/api/sessions", {"user": {"user_name": "ana", "password": "no"}})
    assert wrong.status_code == 401 and wrong.json()["errors"]["detail"]
    token = ok(admin.site.post("/api/sessions", {"user": {"user_name": "ana", "password": ANA[1]}}))["token"]
    session = As(admin.site, token)
    renewed = As(admin.site, ok(session.post("/api/sessions/refresh"))["token"])
    assert session.request("DELETE", "/api/sessions").status_code == 204
    assert (session.get("/api/systems").status_code, renewed.get("/api/systems").status_code) == (401, 200)


def test_a_path_token_reads_only_its_catalogs_and_is_audited_but_never_logged(admin, caplog):
    lake = Lake(admin)
    lake.catalog("other")
    made = ok(admin.post("/v1/tokens", {"catalogs": ["shop"]}))
    base, site = f"/k/{made['token']}/api/metalakes/default/catalogs", admin.site
    with caplog.at_level(logging.DEBUG, "lakemark"):
        assert ok(site.get(f"{base}/shop"))["catalog"]["properties"]["jdbc-password"] == PASSWORD
        assert ok(site.get(f"{base}/shop/schemas/sales/tables/orders"))["table"]["columns"]
        assert [one["name"] for one in ok(site.get(base))["identifiers"]] == ["shop"]
        refused = [site.get(f"{base}/other"), site.request("DELETE", f"{base}/shop"), site.get(f"{base}/shop/nothing")]
        refused += [site.get(f"/k/{made['token']}/v1/search"), As(site, made["token"]).get("/v1/search")]
        refused += [site.get(f"/k/{admin.token}/api/metalakes/default")]
    assert [response.status_code for response in refused] == [404, 403, 404, 403, 401, 401]
    logged = [str(vars(record)) for record in caplog.records if record.name.startswith("lakemark")]
    assert logged and made["token"] not in "".join([*logged, *(response.text for response in refused)])
    assert [one["token"] for one in ok(admin.get("/v1/secrets/reveals"))["reveals"]] == [made["id"]]


def test_a_path_token_has_no_more_rights_than_its_account(admin):
    Lake(admin)
    (shop,) = admin.found("shop", kind="dataPlatformInstance")
    admin.user("job", ("read", shop), service=True)
    token = ok(admin.post("/v1/tokens", {"account": "job", "catalogs": [shop]}))["token"]
    path = f"/k/{token}/api/metalakes/default/catalogs/shop"
    assert ok(admin.site.get(path))["catalog"]["properties"]["jdbc-password"] == "******"
    admin.role("secrets", ("reveal", shop), users=["job"])
    assert ok(admin.site.get(path))["catalog"]["properties"]["jdbc-password"] == PASSWORD
