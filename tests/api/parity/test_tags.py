"""A tag's whole life stores the same through every door."""

import pytest

from tests.support.api import ok
from tests.support.gravitino import change
from tests.support.parity import (
    BY_ANA,
    EMAIL,
    OWNED_BY_ANA,
    PII,
    TABLE,
    changed_by,
    cli,
    graphql,
    gravitino,
    stored,
    web,
    writing,
)

GOLD = "urn:li:tag:gold"
ATTACHED = {"tags": [{"tag": PII, "attribution": BY_ANA}]}

CREATE = {
    "native": lambda user: ok(user.post("/v1/tags", {"urn": TABLE, "add": ["gold"]})),
    "gravitino": lambda user: gravitino(user).post("tags", name="gold"),
    "graphql": lambda user: graphql(user, "createTag", "CreateTagInput", name="gold"),
    "web": lambda user: web(user, "tags", name="gold"),
    "cli": lambda user: cli(user, "tag", TABLE, "gold"),
}


@pytest.mark.parametrize("door", CREATE)
def test_a_new_tag_is_the_same_and_its_maker_owns_it(admin, ana, door):
    CREATE[door](ana)
    named = {"name": "gold"}
    assert stored(admin, GOLD) == {"tagKey": named, "tagProperties": named, "ownership": OWNED_BY_ANA}


def in_gravitino(urn):
    return ("table", "shop.sales.orders") if urn == TABLE else ("column", "shop.sales.orders.email")


def in_graphql(user, mutation, urn):
    column = {} if urn == TABLE else {"subResource": "email", "subResourceType": "DATASET_FIELD"}
    graphql(user, mutation, "TagAssociationInput", tagUrn=PII, resourceUrn=TABLE, **column)


ATTACH = {
    "native": lambda user, urn: ok(user.post("/v1/tags", {"urn": urn, "add": ["pii"]})),
    "gravitino": lambda user, urn: gravitino(user).tag(*in_gravitino(urn), "pii"),
    "graphql": lambda user, urn: in_graphql(user, "addTag", urn),
    "web": lambda user, urn: web(user, "edit/tag", urn=urn, tag="pii"),
    "cli": lambda user, urn: cli(user, "tag", urn, "pii"),
}
DETACH = {
    "native": lambda user, urn: ok(user.post("/v1/tags", {"urn": urn, "remove": ["pii"]})),
    "gravitino": lambda user, urn: gravitino(user).tag(*in_gravitino(urn), remove=["pii"]),
    "graphql": lambda user, urn: in_graphql(user, "removeTag", urn),
    "web": lambda user, urn: web(user, "edit/untag", urn=urn, tag="pii"),
    "cli": lambda user, urn: cli(user, "tag", urn, "--remove", "pii"),
}


def effective(admin, urn):
    return [(tag["name"], tag["origin"]) for tag in ok(admin.get("/v1/tags", urn=urn))["tags"]]


@pytest.mark.parametrize("door", ATTACH)
def test_a_tag_is_attached_as_the_callers_and_detached_again(admin, ana, door):
    on_column = {
        "editableSchemaMetadata": {"editableSchemaFieldInfo": [{"fieldPath": "email", "globalTags": ATTACHED}]}
    }
    assert changed_by(lambda user: ATTACH[door](user, EMAIL), ana, admin, TABLE) == on_column
    assert changed_by(lambda user: ATTACH[door](user, TABLE), ana, admin, TABLE) == {"globalTags": ATTACHED}
    assert changed_by(lambda user: DETACH[door](user, TABLE), ana, admin, TABLE) == {"globalTags": {"tags": []}}
    assert effective(admin, EMAIL) == [("pii", "direct")]
    DETACH[door](ana, EMAIL)
    assert effective(admin, EMAIL) == []


WRITE = writing(TABLE, "globalTags", {"tags": [{"tag": PII}]})


@pytest.mark.parametrize("door", WRITE)
def test_a_tag_written_as_an_aspect_is_stored_as_sent_and_counts_in_every_door(admin, ana, door):
    assert changed_by(WRITE[door], ana, admin, TABLE) == {"globalTags": {"tags": [{"tag": PII}]}}
    assert effective(admin, EMAIL) == [("pii", "inherited")]
    assert gravitino(admin).tags(*in_gravitino(TABLE)) == ["pii"]


DESCRIBE = {
    "gravitino": lambda user: gravitino(user).alter("tags/pii", change("updateComment", newComment="Personal")),
    "graphql": lambda user: graphql(
        user, "updateDescription", "DescriptionUpdateInput", resourceUrn=PII, description="Personal"
    ),
    "web": lambda user: web(user, "edit/description", urn=PII, description="Personal"),
}


@pytest.mark.parametrize("door", DESCRIBE)
def test_describing_a_tag_keeps_its_name(admin, ana, door):
    assert changed_by(DESCRIBE[door], ana, admin, PII) == {"tagProperties": {"name": "pii", "description": "Personal"}}


RENAME = {
    "gravitino": lambda user: gravitino(user).alter("tags/pii", change("rename", newName="gold")),
    "web": lambda user: web(user, "edit/name", urn=PII, name="gold"),
}


@pytest.mark.parametrize("door", RENAME)
def test_a_renamed_tag_keeps_its_urn_and_stays_attached(admin, ana, door):
    ATTACH["native"](ana, TABLE)
    assert changed_by(RENAME[door], ana, admin, PII) == {
        "tagProperties": {"name": "gold"},
        "urnAliases": {"urns": [GOLD]},
    }
    assert effective(admin, TABLE) == [("gold", "direct")]


DELETE = {
    "gravitino": lambda user: ok(gravitino(user).send("DELETE", "tags/pii")),
    "web": lambda user: web(user, "edit/delete", urn=PII),
}


@pytest.mark.parametrize("door", DELETE)
def test_a_deleted_tag_is_taken_off_everything(admin, ana, door):
    for urn in (TABLE, EMAIL):
        ATTACH["native"](ana, urn)
    assert changed_by(DELETE[door], ana, admin, TABLE) == {
        "globalTags": {"tags": []},
        "editableSchemaMetadata": {"editableSchemaFieldInfo": [{"fieldPath": "email", "globalTags": {"tags": []}}]},
    }
    assert not admin.exists(PII)
