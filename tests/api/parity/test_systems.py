"""Creating, renaming, describing and deleting a system stores the same through every door."""

import pytest

from tests.support.api import ok
from tests.support.build import owners
from tests.support.databases import SHOP, register, sqlite_file
from tests.support.gravitino import change
from tests.support.parity import (
    ANA,
    OWNED_BY_ANA,
    changed_by,
    cli,
    deleting,
    graphql,
    gravitino,
    roles,
    stored,
    truedat_system,
    web,
)
from tests.support.server import wait_until
from tests.support.truedat import STRUCTURES, System

FOR_LOADS = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:external,crm)"
FOR_CRAWLS = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:sqlite,crm)"
CATALOG = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:mysql,crm)"
PROPERTIES = "dataPlatformInstanceProperties"


def load_with_the_cli(user):
    (user.site.folder / "structures.csv").write_text(STRUCTURES)
    cli(user, "load", "structures.csv", "--system", "crm", "--create-system")


def load_in_the_web_app(user):
    web(user, "upload", files={"structures": ("structures.csv", STRUCTURES)}, system="crm")
    wait_until(lambda: user.exists(FOR_LOADS))


CREATE_FOR_LOADS = {
    "truedat": lambda user: System(user, "crm"),
    "web": load_in_the_web_app,
    "cli": load_with_the_cli,
}


@pytest.mark.parametrize("door", CREATE_FOR_LOADS)
def test_a_system_for_loads_is_the_same_and_its_maker_owns_it(admin, ana, door):
    CREATE_FOR_LOADS[door](ana)
    assert stored(admin, FOR_LOADS) == {
        "dataPlatformInstanceKey": {"platform": "urn:li:dataPlatform:external", "instance": "crm"},
        PROPERTIES: {"name": "crm"},
        "sourceRecord": {"externalId": "crm"},
        "ownership": OWNED_BY_ANA,
    }


REGISTER = {
    "native": lambda user, path: register(user, f"sqlite:///{path}"),
    "web": lambda user, path: web(user, "sources/register", engine="sqlite", database=str(path)),
    "cli": lambda user, path: cli(user, "crawl", f"sqlite:///{path}"),
}


@pytest.mark.parametrize("door", REGISTER)
def test_a_registered_database_is_the_same_and_its_maker_owns_it(admin, tmp_path, door):
    sqlite_file(path := tmp_path / "crm.db", SHOP)
    REGISTER[door](admin.user("ana", admin=True), path)
    found = stored(admin, FOR_CRAWLS)
    assert found["ownership"] == OWNED_BY_ANA
    assert found[PROPERTIES]["name"] == "crm"
    assert found[PROPERTIES]["customProperties"]["jdbc-url"] == f"jdbc:sqlite:{path}"


def test_the_maker_of_a_gravitino_catalog_owns_it(admin, ana):
    gravitino(ana).catalog("crm")
    assert stored(admin, CATALOG)["ownership"] == OWNED_BY_ANA


def test_a_system_made_without_logins_has_no_owner(lite):
    System(lite, "crm")
    gravitino(lite).catalog("crm2")
    assert roles(lite, FOR_LOADS) == roles(lite, CATALOG.replace("crm", "crm2")) == []


@pytest.fixture
def crm(admin, ana):
    """An empty system of Ana's that every door knows."""
    gravitino(ana).catalog("crm")
    assert roles(admin, CATALOG) == [(ANA, "TECHNICAL_OWNER")]
    ok(ana.request("PUT", truedat_system(ana, "crm"), json={"system": {"external_id": "crm"}}))
    return stored(admin, CATALOG)


RENAME = {
    "gravitino": lambda user: gravitino(user).alter("catalogs/crm", change("rename", newName="sales")),
    "truedat": lambda user: ok(user.request("PUT", truedat_system(user, "crm"), json={"system": {"name": "sales"}})),
}


@pytest.mark.parametrize("door", RENAME)
def test_a_renamed_system_keeps_its_urn_and_answers_to_the_new_one(admin, ana, crm, door):
    assert changed_by(RENAME[door], ana, admin, CATALOG) == {
        PROPERTIES: {**crm[PROPERTIES], "name": "sales"},
        "urnAliases": {"urns": [CATALOG.replace("crm", "sales")]},
    }


DESCRIBE = {
    "gravitino": lambda user: gravitino(user).alter("catalogs/crm", change("updateComment", newComment="Leads")),
    "graphql": lambda user: graphql(
        user, "updateDescription", "DescriptionUpdateInput", resourceUrn=CATALOG, description="Leads"
    ),
    "web": lambda user: web(user, "edit/description", urn=CATALOG, description="Leads"),
}


@pytest.mark.parametrize("door", DESCRIBE)
def test_describing_a_system_keeps_its_name_and_properties(admin, ana, crm, door):
    assert changed_by(DESCRIBE[door], ana, admin, CATALOG) == {PROPERTIES: {**crm[PROPERTIES], "description": "Leads"}}


DELETE = {
    "gravitino": lambda user: gravitino(user).drop("catalogs/crm?force=true"),
    "truedat": lambda user: ok(user.request("DELETE", truedat_system(user, "crm"))),
    **deleting(CATALOG),
}


@pytest.mark.parametrize("door", DELETE)
def test_a_deleted_system_is_gone_from_every_door_with_its_secrets(admin, ana, crm, door):
    secrets = admin.site.sql("SELECT count(*) FROM secrets")[0][0]
    DELETE[door](ana)
    assert not admin.exists(CATALOG)
    assert [one["name"] for one in gravitino(admin).get("catalogs")["identifiers"]] == ["shop"]
    assert [one["name"] for one in ok(admin.get("/api/systems"))["data"]] == ["shop"]
    assert admin.site.sql("SELECT count(*) FROM secrets")[0][0] == secrets - 1


def test_whoever_takes_over_an_ingested_system_joins_its_owners(admin, tmp_path):
    admin.write((FOR_CRAWLS, "ownership", owners("bo")))
    register(admin.user("cy", admin=True), sqlite_file(tmp_path / "crm.db", SHOP))
    found = [entry["owner"] for entry in stored(admin, FOR_CRAWLS)["ownership"]["owners"]]
    assert found == ["urn:li:corpuser:bo", "urn:li:corpuser:cy"]
