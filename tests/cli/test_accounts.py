"""`lakemark user`, `role` and `token`, and how commands log in."""

import json
import os
import pty
import subprocess
import termios

import pytest

from tests.support.api import ok
from tests.support.build import dataset, described, tags
from tests.support.gravitino import PASSWORD, Lake
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import LAKEMARK, Server, wait_until

NOBODY = {"LAKEMARK_TOKEN": ""}
JOB = 'source { Jdbc {\n sourceId = "shop"\n password = "${jdbc-password}"\n} }\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("accounts"), "--log-level", "debug", token=ADMIN_TOKEN) as started:
        yield started


def login(name, password):
    return {**NOBODY, "LAKEMARK_USER": name, "LAKEMARK_PASSWORD": password}


def test_a_refused_login_says_how_to_give_one(server):
    for env, cause in ((NOBODY, "needs a login"), ({"LAKEMARK_TOKEN": "lm_stale"}, "unknown, expired or revoked")):
        said = server.lakemark("search", "x", env=env, code=3).stderr
        assert cause in said
        assert "LAKEMARK_TOKEN, or LAKEMARK_USER with LAKEMARK_PASSWORD" in said
    assert "s3cret" not in server.lakemark("search", "x", env={"LAKEMARK_TOKEN": "s3cret\nx"}, code=3).stderr


@pytest.mark.slow
def test_an_account_s_life(server):
    server.lakemark("user", "add", "..", stdin="", code=2)
    server.lakemark("user", "add", "..", "--group", "eu", stdin=" first: pässword\n")
    server.lakemark("user", "password", env=login("..", " first: pässword"), stdin="second password\n")
    token = server.lakemark("token", "create", "--days", "1", env=login("..", "second password")).stdout.strip()
    assert server.lakemark("user", "me", env={"LAKEMARK_TOKEN": token}).stdout.split()[-2:] == ["..", "eu"]
    assert server.lakemark("user", "groups").stdout.split()[-2:] == ["eu", ".."]
    id_ = server.lakemark("token", "list", env={"LAKEMARK_TOKEN": token}).stdout.splitlines()[1].split()[0]
    server.lakemark("token", "revoke", token, code=2)
    server.lakemark("token", "revoke", id_)
    assert server.request("GET", "/v1/me", auth=("x", token)).status_code == 401
    server.lakemark("user", "change", "..", "--disable", "--no-groups")
    assert server.lakemark("user", "list").stdout.splitlines()[1].split() == ["..", "user", "password", "disabled"]
    assert "Ended the sessions" in server.lakemark("user", "log-out", "..").stdout
    server.lakemark("user", "delete-group", "eu")
    server.lakemark("user", "delete", "..")
    assert ok(server.get("/v1/groups"))["groups"] == []
    assert ".." not in [user["name"] for user in ok(server.get("/v1/users"))["users"]]
    assert not any(secret in server.log.read_text() for secret in (token, "second password"))


def test_a_terminal_is_asked_twice_for_the_password(server):
    keyboard, terminal = pty.openpty()
    options = {"env": server.environment, "stdin": terminal, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*LAKEMARK, "user", "add", "typist"], **options) as command:
        try:
            for _ in range(2):
                while (character := command.stderr.read(1)) != b":":
                    assert character
                # The echo goes off after the prompt, and that discards whatever has been typed.
                wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
                os.write(keyboard, b"typed password\n")
            assert command.wait(60) == 0
        finally:
            command.kill()
    os.close(keyboard)
    os.close(terminal)
    ok(server.request("GET", "/v1/me", auth=("typist", "typed password")))


def test_a_role_s_life(server):
    table = dataset("payroll")
    server.write(described(table), (table, "globalTags", tags("PII")))
    ok(server.post("/v1/users", {"name": "bob", "password": "bob's password", "groups": ["hr"]}))

    def sees():
        return server.request("GET", "/v1/entity", params={"urn": table}, auth=("bob", "bob's password")).is_success

    server.lakemark("role", "create", "staff")
    server.lakemark("role", "grant", "staff", "read", code=2)
    for arguments, is_seen in (
        ("grant staff read write --on payroll", False),
        ("give staff --group hr", True),
        ("grant staff read --tag PII --effect deny", False),
        ("revoke staff read --tag PII --effect deny", True),
        ("take staff --group hr", False),
    ):
        server.lakemark("role", *arguments.split())
        assert sees() == is_seen, arguments
    role = json.loads(server.lakemark("role", "grant", "staff", "reveal", "--all", "--json").stdout)
    assert role["grants"][0] == {"privilege": "reveal", "effect": "allow", "urn": "urn:li:metalake:default"}
    assert server.lakemark("role", "list").stdout.splitlines()[-1].split() == ["allow", "write", table]
    server.lakemark("role", "delete", "staff")
    assert ok(server.get("/v1/roles"))["roles"] == []
    ok(server.request("DELETE", "/v1/groups/hr"))


def test_resolve_takes_a_path_token_or_a_login_and_prints_neither(server):
    Lake(server, "lake")
    made = json.loads(server.lakemark("token", "create", "--catalog", "lake/shop", "--json").stdout)
    plain = f"{server.url}/api/metalakes/lake/catalogs/"
    prefixed = plain.replace("/api/", f"/k/{made['token']}/api/")

    def resolve(url, job=JOB, code=0, **env):
        (server.folder / "job.conf").write_text(job)
        env = {"METALAKE_ENABLED": "true", "METALAKE_URL": url, **env}
        return server.lakemark("resolve", "job.conf", env=env, code=code)

    assert PASSWORD in resolve(prefixed, **NOBODY).stdout
    assert PASSWORD in resolve(plain).stdout
    assert "401" in resolve("", f'env {{ metalake_url = "{plain}" }}\n{JOB}', code=3).stderr
    ok(server.request("DELETE", f"/v1/tokens/{made['id']}"))
    said = resolve(prefixed, code=3).stderr
    assert "LAKEMARK_TOKEN" in said
    assert made["token"] not in said + server.log.read_text()
