import base64
import html
import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest

from lakemark.catalog.access import sign_on
from lakemark.catalog.notifications.recipients import LoginMode, address_of, rights_of
from lakemark.model.errors import SetupError
from lakemark.model.records import now_millis
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.identity_provider import running_provider
from tests.support.secured import METALAKE, As, secured_site

DEE = "urn:li:corpuser:dee"
CALLBACK = "/ui/sign-on/callback"
VERIFIED = {"name": "Dee Okoro", "email": "dee@example.test", "email_verified": True}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sign_on, "_ENDPOINTS_SECONDS", 0)
    with running_provider() as started:
        yield started


@contextmanager
def catalog(data, provider, **options):
    usual = {"oidc_issuer": provider.url, "oidc_client_id": "lakemark", "oidc_user_claim": "preferred_username"}
    with secured_site(data, **usual | options) as admin:
        admin.provider = provider
        yield admin


@pytest.fixture
def admin(tmp_path, provider):
    with catalog(tmp_path, provider, oidc_audience="lakemark") as opened:
        yield opened


def begin(admin, **params):
    admin.site.http.cookies.clear()
    return admin.site.request("GET", "/ui/sign-on", params=params).headers["location"]


def come_back(admin, answer):
    return admin.site.request("GET", CALLBACK, params=answer)


def attempt(admin, **claims):
    return come_back(admin, admin.provider.approve(begin(admin), **claims))


def signed_in(admin, **claims):
    reply = attempt(admin, **claims)
    assert reply.status_code == 303, reply.text
    return As(admin.site, reply.cookies["lakemark_session"])


def refusal(reply, status=401):
    assert reply.status_code == status and "lakemark_session" not in reply.cookies
    return html.unescape(re.search(r"data-message>(.*?)</p>", reply.text)[1])


def mail(admin, ask):
    return admin.site.services.store.snapshot(lambda db: ask(db, LoginMode.PROVIDER, DEE))


def test_sessions_and_tokens_have_the_groups_of_the_newest_sign_in(tmp_path, provider, database):
    with catalog(tmp_path, provider, database=database, oidc_groups_claim="realm.roles") as admin:
        admin.write(described(dataset("a")))
        admin.role("readers", ("read", METALAKE), groups=["analysts"])
        admin.role("blocked", ("read", METALAKE, "deny"), groups=["contractors"])
        dee = signed_in(admin, realm={"roles": ["analysts"]}, **VERIFIED)
        script = As(admin.site, ok(dee.post("/v1/tokens", {}))["token"])
        assert dee.exists(dataset("a")) and script.exists(dataset("a"))
        assert mail(admin, rights_of).groups == ("analysts",)
        signed_in(admin, realm={"roles": ["analysts", "contractors"]})
        assert not dee.exists(dataset("a")) and not script.exists(dataset("a"))
        admin.site.services.store.submit(lambda db: db.rows("UPDATE identities SET time = 0")).result()
        assert mail(admin, rights_of).has_unknown_groups


def test_access_ends_without_the_provider(admin):
    dee = signed_in(admin)
    script = As(admin.site, ok(dee.post("/v1/tokens", {}))["token"])
    hours = admin.site.sql("SELECT expires - ? FROM tokens WHERE account = 'dee' ORDER BY expires", now_millis())
    assert [round(left / 3_600_000) for (left,) in hours] == [12, 30 * 24]
    assert dee.post("/v1/tokens", {"days": 31}).status_code == 400
    assert script.post("/v1/tokens", {}).status_code == 403
    assert dee.post("/api/sessions/refresh", {}).status_code == 401
    assert dee.request("DELETE", "/v1/users/dee/sessions").status_code == 403
    assert admin.request("DELETE", "/v1/users/nobody/sessions").status_code == 404
    ok(admin.request("DELETE", "/v1/users/dee/sessions"))
    assert (dee.get("/v1/me").status_code, script.get("/v1/me").status_code) == (401, 200)


def test_one_process_finishes_what_another_began_behind_a_proxy(tmp_path, provider):
    (secret := tmp_path / "secret").write_text("hush\n")
    options = {"behind_proxy": True, "oidc_client_secret_file": secret}
    proxied = {"Host": "catalog.test", "X-Forwarded-Proto": "https"}
    with catalog(tmp_path / "one", provider, **options) as one, catalog(tmp_path / "two", provider, **options) as two:
        begun = one.site.request("GET", "/ui/sign-on", headers=proxied)
        assert begun.headers["set-cookie"].endswith("HttpOnly; SameSite=Lax; Secure")
        headers = {**proxied, "Cookie": begun.headers["set-cookie"].partition(";")[0]}
        reply = two.site.request("GET", CALLBACK, params=provider.approve(begun.headers["location"]), headers=headers)
    assert reply.status_code == 303
    assert provider.redeemed[0]["redirect_uri"] == f"https://catalog.test{CALLBACK}"
    assert provider.redeemed[0]["authorization"] == f"Basic {base64.b64encode(b'lakemark:hush').decode()}"


def test_the_public_url_and_the_provider_s_way_of_taking_secrets_are_used(tmp_path, provider):
    provider.document["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    with catalog(tmp_path, provider, public_url="http://catalog.test/", oidc_client_secret="hush") as admin:
        assert 'href="http://catalog.test/ui/sign-on?' in admin.site.get("/ui/login").text
        signed_in(admin)
    sent = provider.redeemed[0]
    assert (sent["redirect_uri"], sent["client_secret"]) == (f"http://catalog.test{CALLBACK}", "hush")


def test_a_sign_in_counts_only_once_and_in_the_browser_that_began_it(admin, provider, caplog):
    answer = provider.approve(begin(admin))
    other = provider.approve(begin(admin))
    for spoiled in (answer, {}, {"code": other["code"]}, {**other, "state": other["state"] + "é"}):
        assert "not begun in this browser" in refusal(come_back(admin, spoiled))
    assert provider.redeemed == []
    stolen = {**provider.approve(begin(admin)), "code": answer["code"]}
    assert "invalid_grant" in refusal(come_back(admin, stolen))
    assert "refused a code" in caplog.text and answer["code"] not in str([vars(one) for one in caplog.records])

    first = begin(admin)
    second = admin.site.get("/ui/sign-on").headers["location"]
    answers = [provider.approve(first), provider.approve(second)]
    assert [come_back(admin, one).status_code for one in answers * 2] == [303, 303, 401, 401]


def test_a_bad_id_token_makes_no_account(admin):
    spoiled = [{"nonce": "other"}, {"nonce": None}, {"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"azp": "other"}]
    spoiled += [{"sub": ""}, {"hasgroups": True}, {"groups": [{}]}]
    spoiled += [{"preferred_username": name} for name in (None, "anonymous", " dee", "a\nb")]
    for claims in spoiled:
        assert refusal(attempt(admin, **claims))
    assert [one["name"] for one in ok(admin.get("/v1/users"))["users"]] == ["admin"]


def test_the_next_page_is_always_one_of_ours(admin, provider):
    def after(next_):
        return come_back(admin, provider.approve(begin(admin, next=next_))).headers["location"]

    assert after("/ui/search?q=a%20b&page=2") == "/ui/search?q=a%20b&page=2"
    assert {after(one) for one in ("//evil.test", "https://evil.test/ui/", "/ui/\r\nA: b", "/ui/" * 999)} == {"/"}


def test_nobody_takes_over_an_account_by_its_name(admin, provider):
    admin.user("ana", password="her-long-password")
    admin.user("boss", admin=True)
    signed_in(admin)
    for name, why in [("admin", "local"), ("ana", "local"), ("boss", "never signed in"), ("dee", "another user")]:
        assert why in refusal(attempt(admin, sub="2", preferred_username=name))
    assert As(admin.site, provider.token(sub="2")).get("/v1/me").status_code == 401
    ok(admin.request("PATCH", "/v1/users/dee", json={"admin": True}))
    assert ok(signed_in(admin).get("/v1/me"))["admin"]


def test_a_new_name_does_not_get_round_being_disabled(admin, provider):
    dee = signed_in(admin)
    assert ok(signed_in(admin, preferred_username="new").get("/v1/me"))["name"] == "dee"
    ok(admin.request("PATCH", "/v1/users/dee", json={"disabled": True}))
    assert dee.get("/v1/me").status_code == 401
    for name in ("dee", "new"):
        assert "disabled" in refusal(attempt(admin, preferred_username=name))
        assert As(admin.site, provider.token(preferred_username=name)).get("/v1/me").status_code == 401


def test_an_address_is_a_name_only_if_it_is_verified(tmp_path, provider):
    with catalog(tmp_path, provider, oidc_user_claim="email") as admin:
        admin.user("dee@example.test", admin=True)
        assert "not verified" in refusal(attempt(admin, email="dee@example.test"))
        assert ok(signed_in(admin, **VERIFIED).get("/v1/me"))["admin"]


def test_whoever_signs_in_is_a_person_with_a_name_and_an_address(admin):
    def names():
        return sorted(name for (name,) in admin.site.sql("SELECT name FROM nodes WHERE kind = 'corpuser'"))

    signed_in(admin, **VERIFIED | {"email_verified": False})
    assert (names(), mail(admin, address_of)) == (["Dee Okoro"], None)
    signed_in(admin, **VERIFIED)
    assert mail(admin, address_of) == "dee@example.test"
    head = len(admin.changes())
    signed_in(admin, **VERIFIED)
    assert len(admin.changes()) == head
    signed_in(admin, sub="2", preferred_username="two", name="Dee Okoro")
    signed_in(admin, sub="3", preferred_username="three", name="dee")
    assert names() == ["Dee Okoro", "Dee Okoro (two)", "dee (three)"]


def test_a_sign_in_does_not_vouch_for_an_address_that_somebody_else_wrote(admin):
    signed_in(admin, **VERIFIED)
    admin.user("eve", ("manage", METALAKE)).write((DEE, "corpUserInfo", {"active": True, "email": "eve@example.test"}))
    assert mail(admin, address_of) == "dee@example.test"
    signed_in(admin, name="Dee O.")
    assert mail(admin, address_of) is None


def test_a_provider_that_is_down_or_refuses_is_explained(admin, provider):
    state = dict(parse_qsl(urlsplit(begin(admin)).query))["state"]
    reply = come_back(admin, {"state": state, "error": "access_denied", "error_description": "<b>Not you</b>"})
    assert "access_denied (<b>Not you</b>)" in refusal(reply) and "<b>" not in reply.text
    answer, provider.is_down = provider.approve(begin(admin)), True
    assert "answers 502" in refusal(come_back(admin, answer), 503)
    assert "answers 502" in refusal(admin.site.get("/ui/sign-on"), 503)
    provider.is_down, usual = False, provider.document
    for document, why in [
        ([], "no discovery document"),
        (usual | {"issuer": "other"}, 'calls itself "other"'),
        (usual | {"end_session_endpoint": "javascript:1"}, "is no https://"),
        (usual | {"token_endpoint": None}, "no place to sign in"),
    ]:
        provider.document = document
        assert why in refusal(admin.site.get("/ui/sign-on"), 503)
    provider.document = usual
    signed_in(admin)


@pytest.mark.parametrize("trouble", [None, "is down", "has no logout"])
def test_logging_out_ends_our_session_whatever_the_provider_does(admin, provider, trouble):
    dee = signed_in(admin)
    assert admin.site.get("/ui/sign-off").headers["location"] == "/"
    provider.is_down = trouble == "is down"
    if trouble == "has no logout":
        del provider.document["end_session_endpoint"]
    page = admin.site.request("POST", "/ui/logout", headers={"Sec-Fetch-Site": "same-origin"}, follow_redirects=True)
    assert dee.get("/v1/me").status_code == 401
    assert ("could not end your session" if trouble else "&amp;id_token_hint=ey") in page.text


def test_bearer_tokens_need_an_audience_but_no_url_of_keys(tmp_path, provider):
    for number, (options, status) in enumerate(
        [({"oidc_client_id": None, "oidc_audience": "lakemark"}, 200), ({}, 401)]
    ):
        with catalog(tmp_path / str(number), provider, **options) as admin:
            assert As(admin.site, provider.token()).get("/v1/me").status_code == status


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"oidc_client_id": None}, "needs --auth"),
        ({"oidc_issuer": "idp"}, "--oidc-issuer must be"),
        ({"public_url": "https://catalog.test/path"}, "no path"),
        ({"oidc_client_id": None, "oidc_audience": "a", "oidc_client_secret": "hush"}, "needs --oidc-client-id"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(tmp_path, provider, options, why):
    with pytest.raises(SetupError, match=why), catalog(tmp_path, provider, **options):
        pass
