"""Gravitino gives an object one owner, and DataHub several. The one set here comes first, and the others stay."""

from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import NoSuch
from lakemark.api.gravitino.objects import IN_CATALOGS, Located, locate, object_type
from lakemark.api.gravitino.policies import POLICIES
from lakemark.api.gravitino.routing import METALAKE, body_of, editing, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tags import TAGS
from lakemark.catalog.governance import owners
from lakemark.model import urns
from lakemark.model.bodies import Body, Text, one_of
from lakemark.model.codec import Json
from lakemark.model.names import check_name

_PATH = METALAKE + "/owners/{type:str}/{full_name:str}"
_KINDS = {"user": owners.USER, "group": owners.GROUP}


class OwnerRequest(Body, forbid_unknown_fields=True):
    name: Text
    type: Annotated[str, one_of(*_KINDS)]


def securable_in_path(scope: Scope) -> Located:
    return locate_securable(scope, scope.call.segment("type"), scope.call.segment("full_name"))


def locate_securable(scope: Scope, type_: str, name: str) -> Located:
    """Anything that can have an owner, and grants."""
    type_ = object_type(type_)
    if type_ == "metalake":
        node = scope.parent if name == scope.names[0] else None
    elif type_ in ("tag", "policy"):
        node = (TAGS if type_ == "tag" else POLICIES).kind.find(scope, name)
    else:
        return locate(scope, type_, name, (*IN_CATALOGS, "metalake", "tag", "policy"))
    if node is None:
        raise NoSuch("metadata object", name)
    return Located(type_, [node])


@on("GET", _PATH)
async def load_owner(call: Call) -> Json:
    def work(scope: Scope) -> str | None:
        return owners.primary_in(scope.snapshot.load_one(securable_in_path(scope).chain[-1], owners.OWNERSHIP))

    if (owner := await reading(call, 1, work, quick=True)) is None:
        return {}
    type_ = "group" if urns.kind_of(owner) == owners.GROUP else "user"
    return {"owner": {"name": urns.short_name(owner), "type": type_}}


@on("PUT", _PATH)
async def set_owner(call: Call) -> Json:
    request = await body_of(call, OwnerRequest)
    check_name(request.name)
    owner = urns.make(_KINDS[request.type], urns.escape(request.name))
    await editing(call, 1, lambda scope: owners.set_primary(scope.transaction, securable_in_path(scope).node, owner))
    return {"set": True}


ROUTES = [load_owner, set_owner]
