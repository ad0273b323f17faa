"""A real Keycloak on loopback, with one realm."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.server import wait_until

PASSWORD = "a-password-at-the-provider"
# It has characters that must be escaped in Basic credentials.
SECRET = "the client's+secret/:%"


def user(name, first, last, *groups):
    return {
        "username": name,
        "firstName": first,
        "lastName": last,
        "enabled": True,
        "groups": groups,
        "email": f"{name}@example.test",
        "emailVerified": True,
        "credentials": [{"type": "password", "value": PASSWORD}],
    }


def client(id_, url, secret=None):
    groups = {"claim.name": "groups", "full.path": "false", "id.token.claim": "true", "access.token.claim": "true"}
    mapper = {"name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper"}
    return {
        "clientId": id_,
        "publicClient": secret is None,
        "secret": secret,
        "redirectUris": [f"{url}/ui/sign-on/callback"],
        "attributes": {"pkce.code.challenge.method": "S256", "post.logout.redirect.uris": f"{url}/ui/login"},
        "protocolMappers": [{**mapper, "config": groups}],
    }


@contextmanager
def running_keycloak(folder, port, users, clients):
    installed, home = Path(sys.prefix, "keycloak"), folder / "keycloak"
    if not (installed / "installed").exists():
        pytest.skip("needs Keycloak; scripts/install-keycloak installs it")
    # It keeps its data in its own folder.
    shutil.copytree(installed, home)
    groups = [{"name": name} for name in {name for one in users for name in one["groups"]}]
    realm = {"realm": "company", "enabled": True, "groups": groups, "users": users, "clients": clients}
    (home / "data" / "import").mkdir(parents=True, exist_ok=True)
    (home / "data" / "import" / "company-realm.json").write_text(json.dumps(realm))
    command = [home / "bin" / "kc.sh", "start", "--optimized", "--import-realm", "--cache=local", "--http-enabled=true"]
    command += ["--http-host=127.0.0.1", f"--http-port={port}", f"--hostname=http://localhost:{port}"]
    env, log = {**os.environ, "JAVA_OPTS_APPEND": "-XX:TieredStopAtLevel=1"}, folder / "keycloak.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True)

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/realms/company", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(is_ready, 300)
        yield
    finally:
        # Java is a child of the script.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(home)
