import base64
import json

import pytest

from lakemark.model.errors import SetupError
from lakemark.model.secret_masks import masked
from tests.support.api import ok
from tests.support.gravitino import PASSWORD, Lake, change
from tests.support.in_process import open_site
from tests.support.server import Server

KEYS = [base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2)]


def properties(lake, name="shop"):
    return lake.get(f"catalogs/{name}")["catalog"]["properties"]


def set_property(name, value):
    return change("setProperty", property=name, value=value)


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("gravitino.bypass.jdbc-password", "x", "******"),
        ("S3-Secret-Access-Key", "x", "******"),
        ("sasl.jaas.config", "x", "******"),
        ("jdbc-user", "etl", "etl"),
        ("credential-providers", "s3-secret-key", "s3-secret-key"),
        ("uri", "postgresql://etl:p@ss/w#rd@db:5432/shop", "postgresql://etl:******@db:5432/shop"),
        ("uri", "thrift://db:9083/a@b", "thrift://db:9083/a@b"),
        (
            "jdbc-url",
            "jdbc:mysql://db/s?user=u&password=x1&ssl=true",
            "jdbc:mysql://db/s?user=u&password=******&ssl=true",
        ),
        ("jdbc-url", "jdbc:sqlserver://db;PWD={a;b}}c};x=1", "jdbc:sqlserver://db;PWD=******;x=1"),
        ("jdbc-url", "jdbc:oracle:thin:etl/x1@db:1521/s", "jdbc:oracle:thin:etl/******@db:1521/s"),
    ],
)
def test_secrets_are_known_by_name_or_by_their_place_in_a_url(name, value, shown):
    assert masked(name, value) == shown


def test_only_loading_one_catalog_reveals_and_each_reveal_is_audited(lake):
    url = f"jdbc:mysql://etl:{PASSWORD}@db/shop"
    altered = lake.alter("catalogs/shop", set_property("jdbc-url", url))
    assert PASSWORD not in json.dumps([altered, lake.catalog("other"), lake.get("catalogs?details=true")])
    assert ok(lake.site.get("/v1/secrets/reveals"))["reveals"] == []
    loaded = ok(lake.site.request("GET", f"{lake.base}/catalogs/shop", auth=("job", "")))["catalog"]["properties"]
    assert (loaded["jdbc-url"], loaded["jdbc-password"]) == (url, PASSWORD)
    (reveal,) = ok(lake.site.get("/v1/secrets/reveals"))["reveals"]
    assert (reveal["actor"], reveal["properties"]) == ("urn:li:corpuser:job", ["jdbc-password", "jdbc-url"])


def test_writing_the_mask_back_is_refused_and_the_secret_stays(lake):
    for name, value in (("jdbc-password", "******"), ("jdbc-url", "jdbc:mysql://etl:******@db/other")):
        assert lake.refusal("PUT", "catalogs/shop", {"updates": [set_property(name, value)]})[:2] == (400, 1001)
    lake.alter("catalogs/shop", set_property("a", "1"), change("rename", newName="store"))
    assert properties(lake, "store")["jdbc-password"] == PASSWORD


def test_a_secret_is_replaced_removed_and_dropped_with_its_catalog(lake):
    head = lake.site.head()
    lake.alter("catalogs/shop", set_property("jdbc-password", "second"), set_property("token", "t"))
    assert (properties(lake)["jdbc-password"], lake.site.head() > head) == ("second", True)
    lake.alter("catalogs/shop", change("removeProperty", property="token"))
    assert lake.site.sql("SELECT name FROM secrets") == [("jdbc-password",)]
    lake.site.delete(lake.site.found("shop", kind="dataPlatformInstance")[0])
    assert lake.site.sql("SELECT name FROM secrets") == []


def test_a_missing_or_wrong_key_is_a_clear_error_and_destroys_nothing(lake):
    path = lake.site.settings.data / "secret.key"
    assert path.stat().st_mode & 0o777 == 0o600
    right = path.read_text()
    for damage in (path.unlink, lambda: path.write_text(KEYS[0]), lambda: path.write_text("nonsense")):
        damage()
        held = path.exists() and path.read_text()
        response = lake.send("GET", "catalogs/shop")
        assert (response.status_code, response.json()["code"], "secret.key" in response.text) == (503, 1002, True)
        assert lake.refusal("PUT", "catalogs/shop", {"updates": [set_property("token", "t")]})[0] == 503
        assert lake.site.post("/v1/secrets/rotate").status_code == 503
        assert (lake.get(lake.TABLE)["code"], path.exists() and path.read_text()) == (0, held)
    path.write_text(right)
    assert properties(lake)["jdbc-password"] == PASSWORD


def test_a_sealed_secret_cannot_be_moved_to_another_catalog(lake):
    lake.catalog("other", **{"jdbc-password": "public"})
    swap = "UPDATE secrets SET sealed = (SELECT sealed FROM secrets ORDER BY node LIMIT 1)"
    lake.site.services.store.submit(lambda db: db.rows(swap)).result()
    assert "altered" in lake.send("GET", "catalogs/other").json()["message"]


def test_after_a_rotation_the_new_key_alone_opens_everything(lake):
    path = lake.site.settings.data / "secret.key"
    assert ok(lake.site.post("/v1/secrets/rotate"))["secrets"] == 1
    new, _ = path.read_text().split()
    path.write_text(new)
    assert properties(lake)["jdbc-password"] == PASSWORD


def test_keys_from_the_environment_rotate_too_and_make_no_file(tmp_path):
    with open_site(tmp_path, secret_key=KEYS[0]) as site:
        Lake(site)
    with open_site(tmp_path, secret_key=f"{KEYS[1]},{KEYS[0]}") as site:
        ok(site.post("/v1/secrets/rotate"))
    with open_site(tmp_path, secret_key=KEYS[1]) as site:
        assert properties(Lake(site, stocked=False))["jdbc-password"] == PASSWORD
    assert not (tmp_path / "secret.key").exists()
    with pytest.raises(SetupError, match="LAKEMARK_SECRET_KEY"), open_site(tmp_path, secret_key="short"):
        pass


def test_a_password_is_nowhere_in_the_data_folder_logs_change_log_or_search(tmp_path):
    with Server(tmp_path, "--log-level", "debug") as server:
        lake = Lake(server)
        lake.alter("catalogs/shop", set_property("jdbc-url", f"jdbc:mysql://db/shop?password={PASSWORD}"))
        assert properties(lake)["jdbc-password"] == PASSWORD
        assert PASSWORD not in lake.send("POST", "catalogs", {"name": "a.b", "properties": {"password": PASSWORD}}).text
        assert "2 secrets" in server.lakemark("rotate-key").stdout
        assert (server.search(f'"{PASSWORD}"')["total"], server.search("h0rse")["total"]) == (0, 0)
        assert PASSWORD not in json.dumps(server.changes())
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert {"catalog.db-wal", "server.log"} <= {path.name for path in files}
        assert [path for path in files if path.exists() and b"h0rse" in path.read_bytes()] == []
