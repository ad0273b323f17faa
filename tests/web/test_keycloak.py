"""Single sign-on in a browser. Keycloak is at localhost and Lakemark at 127.0.0.1, which are two sites to cookies."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.api import ok
from tests.support.keycloak import PASSWORD, SECRET, client, running_keycloak, user
from tests.support.secured import ADMIN_TOKEN, METALAKE, grant
from tests.support.server import Server, free_port

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The demo as a confidential client, and an empty catalog as a public one. Both start before the provider."""
    folder, port = tmp_path_factory.mktemp("sign-on"), free_port()
    flags = ["--oidc-issuer", f"http://localhost:{port}/realms/company", "--log-level", "debug"]
    env = {"no_proxy": "localhost,127.0.0.1", "LAKEMARK_OIDC_CLIENT_ID": "public"}
    secret = {"LAKEMARK_OIDC_CLIENT_ID": "lakemark", "LAKEMARK_OIDC_CLIENT_SECRET": SECRET}
    named = ["--demo", "--oidc-user-claim", "preferred_username"]
    users = [user("dee", "Dee", "Okoro", "analysts"), user("admin", "Not", "Ours")]
    with (
        Server(folder / "demo", *flags, *named, token=ADMIN_TOKEN, env=env | secret) as demo,
        Server(folder / "public", *flags, token=ADMIN_TOKEN, env=env) as public,
        running_keycloak(folder, port, users, [client("lakemark", demo.url, SECRET), client("public", public.url)]),
    ):
        ok(demo.post("/v1/roles", {"name": "readers", "grants": [grant("read", METALAKE)], "groups": ["analysts"]}))
        yield demo, public


def sign_in(tab, name):
    tab.get_by_role("link", name="Sign in with single sign-on").click()
    tab.locator("#username").fill(name)
    tab.locator("#password").fill(PASSWORD)
    tab.locator("#kc-login").click()


def forgive_401s(tab):
    """The login form is the body of a 401."""
    tab.errors[:] = [error for error in tab.errors if "status of 401" not in error]


def test_a_colleague_signs_in_makes_a_token_and_logs_out_of_both(servers, visit):
    demo, _ = servers
    tab = visit(demo, "/ui/search?q=orders")
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    sign_in(tab, "dee")
    expect(tab).to_have_url(f"{demo.url}/ui/search?q=orders")
    expect(tab.locator("main a[href*='/ui/entity']").first).to_be_visible()

    tab.get_by_role("link", name="Dee Okoro").click()
    tab.get_by_role("button", name="New token").click()
    tab.get_by_role("button", name="Create").click()
    expect(tab.get_by_text("Copy the token now")).to_be_visible()
    token = re.search(r"lm_\w+_[\w-]{43}", tab.locator("main").inner_text())[0]
    assert demo.lakemark("user", "me", env={"LAKEMARK_TOKEN": token}).stdout.split()[-2:] == ["dee", "analysts"]

    secrets = [cookie["value"] for cookie in tab.context.cookies() if cookie["name"].startswith("lakemark_")]
    assert len(secrets) == 2
    tab.get_by_role("button", name="Log out").click()
    expect(tab).to_have_url(f"{demo.url}/ui/login")
    tab.get_by_role("link", name="Sign in with single sign-on").click()
    expect(tab.locator("#password")).to_be_visible()

    code = next(re.search(r"[?&]code=([^&]+)", url)[1] for url in asked if "/ui/sign-on/callback?" in url)
    assert [one for one in (code, token, SECRET, *secrets) if one in demo.log.read_text()] == []
    forgive_401s(tab)


def test_a_namesake_of_the_admin_is_told_why_not(servers, visit):
    tab = visit(servers[0], "/ui/login")
    sign_in(tab, "admin")
    expect(tab.get_by_role("alert")).to_contain_text('"admin" cannot log in through the identity provider')
    tab.get_by_label("Password or token").fill(ADMIN_TOKEN)
    tab.get_by_role("button", name="Log in").click()
    expect(tab.get_by_role("link", name="Admin", exact=True)).to_be_visible()
    forgive_401s(tab)


def test_a_public_client_signs_in_and_an_admin_ends_the_session(servers, visit):
    _, public = servers
    tab = visit(public, "/ui/login")
    sign_in(tab, "dee")
    expect(tab.get_by_role("link", name="Dee Okoro").first).to_be_visible()

    admin = visit(public, "/ui/admin/users", extra_http_headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
    admin.get_by_role("row", name="Dee Okoro").get_by_role("button").click()
    admin.get_by_role("button", name="End sessions").click()
    expect(admin.get_by_role("alert")).to_contain_text("Ended the sessions")
    tab.reload()
    expect(tab.get_by_role("heading", name="Log in")).to_be_visible()
    forgive_401s(tab)
