"""The job of SeaTunnel's metalake guide, filled by `lakemark resolve` and run by SeaTunnel's own engine on MariaDB.

This version of SeaTunnel has no metalake reader of its own.
"""

import json
import re

import pytest

from tests.support.api import ok
from tests.support.java import LIGHT, jars
from tests.support.secured import ADMIN_TOKEN
from tests.support.server import Server, free_port

pytestmark = [pytest.mark.heavy, pytest.mark.slow]
TABLES = "CREATE TABLE source (id int, name text); CREATE TABLE sink LIKE source; INSERT INTO source VALUES (1, 'Zoë')"
REST = """
env { parallelism = 1, job.mode = BATCH }
sink { Jdbc { include required("parts/login.conf"), query = "insert into sink (id, name) values (?, ?)" } }
"""
LOGIN = """sourceId = test_catalog
url = "${jdbc-url}?useSSL=false", driver = ${jdbc-driver}, user = ${jdbc-user}, password = ${jdbc-password}"""


def engine(folder):
    """The command of a one-process cluster that stays on loopback and looks for no other members."""
    address = f"127.0.0.1:{(port := free_port())}"
    off = {"enabled": False}
    network = {
        "port": {"port": port},
        "interfaces": {"enabled": True, "interfaces": ["127.0.0.1"]},
        "join": {"auto-detection": off, "multicast": off, "tcp-ip": {"enabled": True, "member-list": [address]}},
    }
    properties = {"hazelcast.phone.home.enabled": False, "hazelcast.socket.bind.any": False}
    storage = {"type": "localfile", "plugin-config": {"namespace": f"{folder}/checkpoints/"}}
    files = {
        "hazelcast": {"hazelcast": {"network": network, "properties": properties}},
        "hazelcast.client": {"hazelcast-client": {"network": {"cluster-members": [address], "auto-detection": off}}},
        "seatunnel": {"seatunnel": {"engine": {"checkpoint": {"storage": storage}}}},
    }
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    (folder / "connectors").mkdir()
    settings = [f"-DSEATUNNEL_HOME={folder}", *(f"-D{name}.config={folder}/{name}.yaml" for name in files)]
    main = "org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient"
    return "java", *LIGHT, "-Xmx512m", *settings, "-cp", jars("seatunnel") / "*", main, "--master", "local"


def path_token(server):
    """As the manual makes it."""
    server.lakemark("user", "add", "seatunnel", "--service")
    server.lakemark("role", "create", "jobs", "--user", "seatunnel")
    server.lakemark("role", "grant", "jobs", "read", "reveal", "--on", "test_catalog")
    return server.lakemark("token", "create", "seatunnel", "--catalog", "test_catalog").stdout.strip()


@pytest.mark.parametrize("token", [None, ADMIN_TOKEN], ids=["open", "logins"])
def test_the_guides_job_copies_rows_with_a_password_that_it_does_not_hold(tmp_path, mariadb, public_data, token):
    command = engine(tmp_path)
    name = mariadb.create(TABLES)
    mariadb.run(f"GRANT INSERT ON {name}.* TO {name}@'127.0.0.1'")
    url = f"jdbc:mysql://127.0.0.1:{mariadb.port}/{name}"
    guide = (public_data.parent / "contract" / "seatunnel-metalake.txt").read_text()
    source = re.search(r"^source \{.*?^\}", guide, re.MULTILINE | re.DOTALL)[0]
    source, moved = re.subn("jdbc:mysql://mysql-e2e:3306/seatunnel", url, source)
    assert moved == 1
    (tmp_path / "job.conf").write_text(source + REST)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "login.conf").write_text(LOGIN)
    login = {"jdbc-user": name, "jdbc-password": mariadb.PASSWORD}
    properties = {"jdbc-driver": "com.mysql.cj.jdbc.Driver", "jdbc-url": url, **login}
    catalog = {"name": "test_catalog", "type": "relational", "provider": "jdbc-mysql", "properties": properties}

    with Server(tmp_path, token=token) as server:
        ok(server.post("/api/metalakes/default/catalogs", catalog))
        base = f"{server.url}/k/{path_token(server)}" if token else server.url
        env = {"METALAKE_ENABLED": "true", "METALAKE_URL": f"{base}/api/metalakes/default/catalogs/"}
        server.lakemark("resolve", "job.conf", "--", *command, "--config", "{}", env=env | {"LAKEMARK_TOKEN": ""})

    with mariadb.connect(name) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT id, name FROM sink")
        assert cursor.fetchall() == ((1, "Zoë"),)
