"""Every host that is named here, allowed or not, leads to a server of the test's own."""

import socket
from ipaddress import ip_address
from tempfile import TemporaryDirectory
from urllib.parse import quote, urlsplit

import pytest
from msgspec.structs import replace

from lakemark.catalog.access import allow_list
from lakemark.model.errors import SetupError
from lakemark.store import schedules
from tests.support.api import ok
from tests.support.databases import SHOP, crawl, register
from tests.support.in_process import open_site
from tests.support.server import wait_until

CATALOGS = "/api/metalakes/default/catalogs"
TABLE = "CREATE TABLE people (id INT)"


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Only the allow list can resolve these names: a driver that looks one up for itself fails."""
    answers, resolve = {"db.test": ["127.0.0.1"]}, socket.getaddrinfo

    def no_test_names(host, *more, **options):
        if str(host).endswith(".test"):
            raise socket.gaierror
        return resolve(host, *more, **options)

    def look_up(host):
        if host not in answers:
            raise socket.gaierror
        return [ip_address(text) for text in answers[host]]

    monkeypatch.setattr(allow_list, "look_up", look_up)
    monkeypatch.setattr(socket, "getaddrinfo", no_test_names)
    return answers


def was_reached(listener):
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.fixture
def unlisted():
    """The port of a server on 127.0.0.1 to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        assert not was_reached(listener)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.heavy) for name in ("postgres", "mariadb")])
def url(request):
    """Of a database that is called db.test."""
    if request.param == "postgres":
        plain = request.getfixturevalue("new_postgres")()
    else:
        mariadb = request.getfixturevalue("mariadb")
        plain = mariadb.url(mariadb.create(TABLE))
    return plain.replace(f"@{urlsplit(plain).hostname}:", "@db.test:")


def jdbc_catalog(url, **more):
    login = {"jdbc-driver": "any", "jdbc-user": "u", "jdbc-password": "p", "jdbc-database": "db"}
    properties = {"jdbc-url": f"jdbc:{url}", **login, **more}
    return {"name": "db", "type": "relational", "provider": "jdbc-postgresql", "properties": properties}


@pytest.mark.parametrize("entry", ["db.test", "127.0.0.0/30"])
def test_a_crawl_connects_to_the_addresses_that_were_checked(tmp_path, url, dns, entry):
    with socket.socket() as dead, open_site(tmp_path, crawl_allow=(entry,)) as site:
        dead.bind(("127.0.0.2", urlsplit(url).port))
        dns["db.test"] = ["127.0.0.2", "127.0.0.1"]
        assert crawl(site, register(site, url, name="db"))["report"]["schemas"] == 1
        assert "db.test" in ok(site.get("/v1/databases", system="db"))["url"]


def test_a_name_that_comes_to_resolve_elsewhere_is_not_followed(tmp_path, url, dns):
    with (
        socket.create_server(("127.0.0.2", urlsplit(url).port)) as elsewhere,
        open_site(tmp_path, crawl_allow=("127.0.0.1",)) as site,
    ):
        dns["db.test"] = ["127.0.0.2", "127.0.0.1"]
        system = register(site, url, name="db")
        ok(site.post("/v1/databases/schedule", {"system": system, "seconds": 3600}))
        dns["db.test"] = ["127.0.0.2"]
        site.services.store.submit(lambda db: schedules.put(db, replace(schedules.due(db, 2**62)[0], due=0))).result()
        (job,) = wait_until(
            lambda: [j for j in ok(site.get("/v1/jobs", system="db"))["jobs"] if j["status"] == "failed"]
        )
        assert "--crawl-allow" in job["errors"][0]["message"] and not was_reached(elsewhere)


@pytest.mark.parametrize("host", ["127.0.0.1", "db.test", "[::ffff:127.0.0.1]"])
def test_every_way_to_connect_refuses_an_unlisted_host(tmp_path, sources, alter, unlisted, host):
    place = f"{host}:{unlisted}/db"
    url, catalog = f"postgresql://u@{place}", jdbc_catalog(f"postgresql://{place}")
    with open_site(tmp_path / "data", crawl_allow=("127.0.0.2", "other.test"), crawl_folders=(sources,)) as site:
        crawl(site, register(site, alter(SHOP)))
        replies = [site.post(f"{CATALOGS}/testConnection", catalog)]
        ok(site.post(CATALOGS, catalog))
        replies += [
            site.post(path, body)
            for path, body in (
                ("/v1/databases", {"url": url, "name": "new"}),
                ("/v1/databases", {"url": f"mysql://u@{place}", "name": "new"}),
                ("/v1/databases/test", {"url": url}),
                ("/v1/databases/test", {"system": "db"}),
                ("/v1/databases/schedule", {"system": "db", "seconds": 3600}),
                ("/v1/crawls", {"system": "db"}),
                ("/v1/crawls", {"system": "shop", "dry_run": True, "url": url}),
                (f"{CATALOGS}/db/testConnection", {"updates": []}),
            )
        ]
        form = {"data": {"urn": ok(site.get("/v1/databases", system="db"))["urn"]}}
        replies.append(site.request("POST", "/ui/sources/test", headers={"Sec-Fetch-Site": "same-origin"}, **form))
        assert [reply.text for reply in replies if "--crawl-allow" not in reply.text] == []


def test_a_url_has_no_second_way_to_name_a_host(tmp_path, unlisted):
    with (
        TemporaryDirectory() as folder,
        socket.create_server(f"{folder}/.s.PGSQL.{unlisted}", family=socket.AF_UNIX) as local,
        socket.socket() as listed,
        open_site(tmp_path, crawl_allow=("127.0.0.2",)) as site,
    ):
        listed.bind(("127.0.0.2", unlisted))
        allowed, other = f"127.0.0.2:{unlisted}", f"127.0.0.1:{unlisted}"
        options = ("host=127.0.0.1", "hostaddr=127.0.0.1", f"host={folder}")
        places = [f"{allowed},{other}/db", f"127.0.0.2,{other}/db", f"{quote(folder, safe='')}:{unlisted}/db"]
        for place in (*places, *(f"{allowed}/db?{option}" for option in options)):
            assert site.post("/v1/databases/test", {"url": f"postgresql://u@{place}"}).status_code == 400, place
            assert ok(site.post(f"{CATALOGS}/testConnection", jdbc_catalog(f"postgresql://{place}")))["code"], place
        in_the_name = jdbc_catalog(f"postgresql://{allowed}/db", **{"jdbc-database": "db' hostaddr='127.0.0.1"})
        assert "127.0.0.2" in ok(site.post(f"{CATALOGS}/testConnection", in_the_name))["message"]
        assert not was_reached(local)


def test_a_public_address_has_to_be_listed_too():
    hosts = allow_list.AllowList("--crawl-allow", ["10.1.0.0/16"], allows_public=False)
    assert [hosts.permits("any", ip_address(text)) for text in ("10.1.0.1", "11.0.0.1")] == [True, False]


def test_a_mistyped_entry_stops_the_start(tmp_path):
    with pytest.raises(SetupError, match="--crawl-allow"), open_site(tmp_path, crawl_allow=("db.test:5432",)):
        pass
