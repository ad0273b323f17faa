"""Gravitino gives an object one owner, and DataHub several. The one set here comes first, and the others stay."""

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import NoSuch
from lakemark.api.gravitino.objects import IN_CATALOGS, Located, locate, object_type
from lakemark.api.gravitino.policies import POLICIES
from lakemark.api.gravitino.routing import METALAKE, body_of, editing, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tags import TAGS
from lakemark.model import attribution, urns
from lakemark.model.codec import Json
from lakemark.model.names import check_name

_PATH = METALAKE + "/owners/{type:str}/{full_name:str}"
_OWNERSHIP = "ownership"
_KINDS = {"user": "corpuser", "group": "corpGroup"}
_MARK = {"door": "gravitino"}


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


def _is_ours(owner: Json) -> bool:
    return bool(owner.get("attribution", {}).get("sourceDetail") == _MARK)


@on("GET", _PATH)
async def load_owner(call: Call) -> Json:
    stored = await reading(call, 1, lambda s: s.view.load_one(securable_in_path(s).chain[-1], _OWNERSHIP), quick=True)
    for owner in sorted(stored.value(_OWNERSHIP).get("owners", ()), key=lambda owner: not _is_ours(owner)):
        type_ = "group" if urns.kind_of(owner["owner"]) == _KINDS["group"] else "user"
        return {"owner": {"name": urns.short_name(owner["owner"]), "type": type_}}
    return {}


@on("PUT", _PATH)
async def set_owner(call: Call) -> Json:
    body = fields.record(await body_of(call), "an owner", "name type")
    name = fields.text(body, "name")
    check_name(name)
    owner = urns.make(_KINDS[fields.choice(body, "type", _KINDS)], urns.escape(name))

    def work(scope: Scope) -> None:
        edit, urn = scope.edit, securable_in_path(scope).node.urn
        owners = edit.current(urn, _OWNERSHIP).get("owners", [])
        if not any(_is_ours(entry) and entry["owner"] == owner for entry in owners):
            stamp = {**attribution.stamp(call.caller.urn, call.caller.urn, edit.stamp["time"]), "sourceDetail": _MARK}
            ours = {"owner": owner, "type": "TECHNICAL_OWNER", "attribution": stamp}
            edit.update(
                urn, _OWNERSHIP, owners=[ours, *(e for e in owners if not _is_ours(e))], lastModified=edit.stamp
            )

    await editing(call, 1, work)
    return {"set": True}


ROUTES = [load_owner, set_owner]
