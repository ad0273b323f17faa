"""One small catalog, a short way into each door, and what is stored afterwards."""

import json

from tests.support.api import encoded, ok, proposal
from tests.support.build import column, dataset
from tests.support.graphql import ask
from tests.support.gravitino import Lake

TABLE = dataset("shop.sales.orders", "mysql")
EMAIL = column(TABLE, "email")
PII = "urn:li:tag:pii"
ANA, BO = "urn:li:corpuser:ana", "urn:li:corpuser:bo"
BY_ANA = {"actor": ANA, "source": ANA}
OWNED_BY_ANA = {
    "owners": [{"owner": ANA, "type": "TECHNICAL_OWNER", "attribution": BY_ANA}],
    "lastModified": {"actor": ANA},
}


def stock(admin):
    Lake(admin).post("tags", name="pii")
    admin.write((BO, "corpUserInfo", {"active": True}))


def gravitino(user):
    return Lake(user, stocked=False)


def graphql(user, mutation, type_, **given):
    return ask(user, f"mutation($input: {type_}!) {{ {mutation}(input: $input) }}", input=given)


def web(user, path, files=None, **fields):
    reply = user.request("POST", f"/ui/{path}", data=fields, files=files, headers={"Sec-Fetch-Site": "same-origin"})
    assert reply.status_code == 303, reply.text


def cli(user, *arguments):
    return user.site.lakemark(*arguments, env={"LAKEMARK_TOKEN": user.token})


def truedat_system(user, name):
    (found,) = (one for one in ok(user.get("/api/systems"))["data"] if one["name"] == name)
    return f"/api/systems/{found['id']}"


def truedat_structure(user, name):
    rows = ok(user.post("/api/data_structures/search", {"size": 100}))["data"]
    (found,) = (row for row in rows if row["name"] == name)
    return f"/api/data_structures/{found['id']}"


def _native(user, urn, aspect, value):
    return user.try_write((urn, aspect, value))


def _restli(user, urn, aspect, value):
    return user.post("/aspects?action=ingestProposal", {"proposal": proposal(urn, aspect, value), "async": "false"})


def _openapi(user, urn, aspect, value):
    body = json.dumps([{"urn": urn, aspect: {"value": value}}])
    path = f"/openapi/v3/entity/{urn.split(':')[2].lower()}?async=false"
    return user.request("POST", path, content=body, headers={"Content-Type": "application/json"})


# The doors that take a whole aspect, in place of an operation. Each gives the response.
ASPECT_WRITERS = {"native write": _native, "restli": _restli, "openapi": _openapi}


def writing(urn, aspect, value):
    """By door, a function of a user that writes this aspect."""
    return {
        door: lambda user, write=write: ok(write(user, urn, aspect, value)) for door, write in ASPECT_WRITERS.items()
    }


def deleting(urn):
    """The same for deleting an entity for good."""
    path = f"/openapi/v3/entity/{urn.split(':')[2].lower()}/{encoded(urn)}"
    return {
        "native write": lambda user: user.delete(urn),
        "restli": lambda user: user.action("entities", "delete", urn=urn),
        "openapi": lambda user: ok(user.request("DELETE", path)),
    }


def timeless(value):
    """Without the times, which no two runs share."""
    if isinstance(value, dict):
        return {key: timeless(one) for key, one in value.items() if key != "time"}
    return [timeless(one) for one in value] if isinstance(value, list) else value


def stored(admin, urn):
    return timeless(admin.entity(urn)["aspects"])


def changed_by(action, user, admin, urn):
    """The aspects of an entity that an action leaves different. One that it deletes is None."""
    before = stored(admin, urn)
    action(user)
    after = stored(admin, urn)
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}


def roles(admin, urn):
    return sorted((one["owner"], one["type"]) for one in (admin.aspect(urn, "ownership") or {}).get("owners", ()))
