import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from lakemark.catalog.access import oidc
from lakemark.model.errors import Unauthenticated, Unavailable
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.secured import METALAKE, As, secured_site

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
ELSEWHERE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.test"}}}


def public(key=KEY, **more):
    return {**jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True), **more}


def signed(key=KEY, algorithm="RS256", kid="k", **claims):
    usual = {"iss": "idp", "aud": "lakemark", "sub": "dee", "exp": time.time() + 600}
    return jwt.encode({**usual, **claims}, key, algorithm, {"kid": kid} if kid else None)


class Keys(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.send_response(200)
        self.end_headers()
        keys = self.server.keys
        self.wfile.write(keys if isinstance(keys, bytes) else json.dumps({"keys": keys}).encode())


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Keys) as server:
        server.keys, server.fetches = [public(kid="k", use="sig")], 0
        server.url = f"http://127.0.0.1:{server.server_port}/keys"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def admin(tmp_path, provider):
    with secured_site(tmp_path, oidc_issuer="idp", oidc_audience="lakemark", oidc_jwks=provider.url) as opened:
        yield opened


def verifier(provider, **claims):
    return oidc.Verifier(oidc.Provider("idp", "lakemark", provider.url, **claims))


def test_an_identity_provider_s_tokens_bring_their_groups(admin):
    admin.write(described(dataset("a")))
    admin.role("readers", ("read", METALAKE), groups=["analysts"])
    assert As(admin.site, signed(groups=["analysts"])).exists(dataset("a"))
    assert not As(admin.site, signed(groups=[])).exists(dataset("a"))
    bad = [signed(aud="other"), signed(iss="other"), signed(exp=1), signed(sub="admin"), signed(sub=None)]
    bad += [signed(OTHER_KEY), signed("s" * 40, "HS256"), signed(None, "none"), "a.b.c"]
    assert {As(admin.site, token).get("/v1/me").status_code for token in bad} == {401}


def test_a_group_s_deny_holds_for_a_token_whose_groups_are_elsewhere(admin):
    admin.write(described(dataset("a")))
    admin.role("readers", ("read", METALAKE), users=["dee"])
    admin.role("blocked", ("read", METALAKE, "deny"), groups=["contractors"])
    assert As(admin.site, signed()).exists(dataset("a"))
    assert not As(admin.site, signed(groups=["contractors"])).exists(dataset("a"))
    for claims in (ELSEWHERE, {"hasgroups": True}):
        reply = As(admin.site, signed(**claims)).get("/v1/search")
        assert (reply.status_code, "too many" in reply.text) == (401, True)


@pytest.mark.parametrize(
    ("path", "claims", "groups"),
    [
        ("groups", {}, ()),
        ("groups", {"groups": "one"}, ("one",)),
        ("groups", {"groups": [7, "b", ""]}, ("7", "b")),
        ("groups", {"groups": ["a"], "_claim_names": {"address": "src1"}}, ("a",)),
        ("roles", {"roles": ["a"], **ELSEWHERE}, ("a",)),
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, ("a",)),
        ("realm_access.roles", {"realm_access": {}}, ()),
        ("resource_access.my.app.roles", {"resource_access": {"my": {}, "my.app": {"roles": ["a"]}}}, ("a",)),
        ("https://example.test/groups", {"https://example.test/groups": ["a"]}, ("a",)),
    ],
)
def test_groups_are_found_by_name_or_path(provider, path, claims, groups):
    assert verifier(provider, groups_claim=path).claims(signed(**claims)).groups == groups


@pytest.mark.parametrize(
    ("path", "claims"),
    [
        ("groups", {"groups": ["some"], **ELSEWHERE}),
        ("groups", {"groups": [], "hasgroups": "true"}),
        ("roles", ELSEWHERE),
        ("groups", {"groups": [{"name": "a"}]}),
        ("realm_access", {"realm_access": {"roles": ["a"]}}),
        ("realm_access.roles", {"realm_access": '{"roles": ["a"]}'}),
        ("realm_access.roles", {"_claim_names": {"realm_access": "src1"}}),
    ],
)
def test_groups_that_cannot_be_read_do_not_count_as_none(provider, path, claims):
    with pytest.raises(Unauthenticated, match=f'claim "{path}"'):
        verifier(provider, groups_claim=path).claims(signed(**claims))


def test_the_name_can_be_nested_too(provider):
    assert verifier(provider, user_claim="user.mail").claims(signed(user={"mail": "d@x"})).name == "d@x"


def test_kid_and_alg_are_optional_and_bind_where_they_are_given(provider):
    def accepts(keys, token):
        provider.keys = keys
        try:
            return verifier(provider).claims(token).name == "dee"
        except Unauthenticated:
            return False

    curve = ec.generate_private_key(ec.SECP256R1())
    mixed = ["junk", public(OTHER_KEY), jwt.algorithms.ECAlgorithm.to_jwk(curve.public_key(), as_dict=True), public()]
    assert accepts([public(kid="k")], signed(algorithm="PS256"))
    assert accepts([public()], signed(kid=None)) and accepts([public()], signed())
    assert accepts([public(kid="k")], signed(kid=None))
    assert accepts(mixed, signed(kid=None)) and accepts(mixed, signed(curve, "ES256"))
    assert not accepts(mixed, signed(ec.generate_private_key(ec.SECP384R1()), "ES384"))
    assert not accepts([public(alg="RS256")], signed(algorithm="PS256"))
    assert not accepts([public(kid="other")], signed())
    assert not accepts([public(use="enc")], signed())


def test_a_new_key_is_fetched_but_not_for_every_bad_token(provider, monkeypatch):
    provider.keys, checker = [public()], verifier(provider)
    checker.claims(signed())
    provider.keys = [public(OTHER_KEY)]
    with pytest.raises(Unauthenticated):
        checker.claims(signed(OTHER_KEY))
    assert provider.fetches == 1
    monkeypatch.setattr(oidc, "_KEYS_SECONDS", (300, 0))
    assert checker.claims(signed(OTHER_KEY)).name == "dee"
    with pytest.raises(Unauthenticated):
        checker.claims(signed())


@pytest.mark.parametrize("body", [b"", b"\xff\xfe\xfd", b"[]", b'{"issuer": "idp"}', b'{"keys": 1}', [{"kty": "?"}]])
def test_what_is_no_key_set_is_an_outage(provider, body):
    provider.keys = body
    with pytest.raises(Unavailable):
        verifier(provider).claims(signed())


def test_logins_resume_when_the_key_set_does(admin, provider):
    keys, provider.keys, dee = provider.keys, b"<html>Down for maintenance</html>", As(admin.site, signed())
    assert (dee.get("/v1/me").status_code, admin.get("/v1/me").status_code) == (503, 200)
    provider.keys = keys
    assert ok(dee.get("/v1/me"))["name"] == "dee"


def test_a_user_of_the_provider_can_be_the_last_admin(admin):
    ok(admin.post("/v1/users", {"name": "dee", "admin": True}))
    ok(admin.request("DELETE", "/v1/tokens/first-admin"))
    assert As(admin.site, signed()).request("DELETE", "/v1/users/dee").status_code == 409
