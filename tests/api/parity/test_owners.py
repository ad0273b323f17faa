"""Owners are stored the same through every door, and no door drops what another gave."""

import pytest

from tests.support.api import ok
from tests.support.parity import ANA, BO, BY_ANA, TABLE, changed_by, graphql, gravitino, roles, web, writing

ADMIN = ("urn:li:corpuser:admin", "TECHNICAL_OWNER")


def in_graphql(user, role="TECHNICAL_OWNER"):
    graphql(user, "addOwner", "AddOwnerInput", resourceUrn=TABLE, ownerUrn=BO, ownerEntityType="CORP_USER", type=role)


def in_the_web_form(user, role="TECHNICAL_OWNER"):
    web(user, "edit/owner", urn=TABLE, owner="bo", kind="corpuser", role=role)


def in_gravitino(user):
    ok(gravitino(user).send("PUT", "owners/table/shop.sales.orders", {"name": "bo", "type": "USER"}))


ADD = {"graphql": in_graphql, "web": in_the_web_form, "gravitino": in_gravitino}


@pytest.mark.parametrize("door", ADD)
def test_an_owner_is_added_as_the_callers_beside_the_others(admin, ana, door):
    changed = changed_by(ADD[door], ana, admin, TABLE)
    assert list(changed) == ["ownership"]
    assert changed["ownership"]["lastModified"] == {"actor": ANA}
    # Gravitino shows one owner, and so notes which that is.
    attribution = {**BY_ANA, "sourceDetail": {"door": "gravitino"}} if door == "gravitino" else BY_ANA
    assert {"owner": BO, "type": "TECHNICAL_OWNER", "attribution": attribution} in changed["ownership"]["owners"]
    assert roles(admin, TABLE) == [ADMIN, (BO, "TECHNICAL_OWNER")]


OWN = {**ADD, **writing(TABLE, "ownership", {"owners": [{"owner": BO, "type": "TECHNICAL_OWNER"}]})}


@pytest.mark.parametrize("door", OWN)
def test_an_owner_has_an_owners_rights_whichever_door_named_them(admin, ana, bo, door):
    assert not bo.exists(TABLE)
    OWN[door](ana)
    bo.write((TABLE, "editableDatasetProperties", {"description": "Mine"}))
    assert bo.aspect(TABLE, "editableDatasetProperties") == {"description": "Mine"}


@pytest.mark.parametrize("door", ADD)
def test_a_third_role_leaves_the_two_that_graphql_gave(admin, ana, door):
    in_graphql(ana, "BUSINESS_OWNER")
    in_graphql(ana, "DATA_STEWARD")
    ADD[door](ana)
    assert roles(admin, TABLE) == [ADMIN, (BO, "BUSINESS_OWNER"), (BO, "DATA_STEWARD"), (BO, "TECHNICAL_OWNER")]


@pytest.mark.parametrize("first", ADD)
@pytest.mark.parametrize("door", ADD)
def test_the_same_role_given_through_two_doors_is_stored_once(admin, ana, first, door):
    ADD[first](ana)
    ADD[door](ana)
    assert roles(admin, TABLE) == [ADMIN, (BO, "TECHNICAL_OWNER")]


REMOVE = {
    "graphql": lambda user: graphql(user, "removeOwner", "RemoveOwnerInput", resourceUrn=TABLE, ownerUrn=BO),
    "web": lambda user: web(user, "edit/unowner", urn=TABLE, owner=BO),
}


@pytest.mark.parametrize("door", REMOVE)
def test_a_removed_owner_loses_every_role(admin, ana, door):
    in_graphql(ana, "DATA_STEWARD")
    in_the_web_form(ana, "BUSINESS_OWNER")
    in_gravitino(ana)
    REMOVE[door](ana)
    assert roles(admin, TABLE) == [ADMIN]
