"""Roles and their privileges. They are the native API's, so in local mode they are stored and not enforced."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino import privileges
from lakemark.api.gravitino.errors import NoSuch, refusing_taken
from lakemark.api.gravitino.owners import securable_in_path
from lakemark.api.gravitino.privileges import Privileges, SecurableObject
from lakemark.api.gravitino.routing import METALAKE, OBJECT, body_of, editing, on, reading, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.access import roles
from lakemark.catalog.access.roles import Grant, Role
from lakemark.model.bodies import Body, Text, at_most
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound
from lakemark.model.records import iso_time

_ROLES = METALAKE + "/roles"
_PERMISSIONS = METALAKE + "/permissions/roles/{role:str}"


class RoleRequest(Body, forbid_unknown_fields=True):
    name: Text
    properties: Mapping[str, str] = {}
    securable_objects: Annotated[Sequence[SecurableObject], at_most()] = ()


class OverridesRequest(Body, forbid_unknown_fields=True):
    overrides: Annotated[Sequence[SecurableObject], at_most()]


class PrivilegesRequest(Body, forbid_unknown_fields=True):
    privileges: Privileges = ()


def _document(scope: Scope, role: Role) -> Json:
    objects = privileges.securable_objects(scope, role.grants)
    audit = {"creator": role.creator, "createTime": iso_time(role.created)}
    return {"role": {"name": role.name, "properties": role.properties, "securableObjects": objects, "audit": audit}}


def _seen(scope: Scope) -> Role:
    name = scope.call.segment("role")
    if (role := roles.role_named(scope.snapshot, scope.parent, name)) is None:
        raise NoSuch("role", name)
    return role


def _to_change(scope: Scope) -> Role:
    name = scope.call.segment("role")
    try:
        return roles.changed_role(scope.snapshot, scope.parent, name)
    except NotFound:
        raise NoSuch("role", name) from None


def _key(grant: Grant) -> tuple[int, str, str]:
    return grant.on.id, grant.privilege, grant.effect


def _set(scope: Scope, role: Role, add: list[Grant], remove: list[Grant]) -> Json:
    for present, grants in ((False, remove), (True, add)):
        for grant in grants:
            roles.set_grant(scope.transaction, scope.parent, role.name, grant, present)
    return _document(scope, _to_change(scope))


@on("GET", _ROLES)
async def list_roles(call: Call) -> Json:
    return {"names": [role.name for role in await reading(call, 1, lambda s: roles.roles_in(s.snapshot, s.parent))]}


@on("POST", _ROLES)
async def create_role(call: Call) -> Json:
    request = await body_of(call, RoleRequest)

    def work(scope: Scope) -> Json:
        grants = privileges.grants_of(scope, request.securable_objects)
        with refusing_taken("role", request.name):
            roles.create_role(scope.transaction, scope.parent, request.name, dict(request.properties), grants)
        return _document(scope, roles.changed_role(scope.snapshot, scope.parent, request.name))

    return await editing(call, 1, work)


@on("GET", _ROLES + "/{role:str}")
async def load_role(call: Call) -> Json:
    return await reading(call, 1, lambda scope: _document(scope, _seen(scope)))


@on("DELETE", _ROLES + "/{role:str}")
async def drop_role(call: Call) -> Json:
    def work(scope: Scope) -> bool:
        if role := roles.role_named(scope.snapshot, scope.parent, call.segment("role")):
            roles.delete_role(scope.transaction, scope.parent, role.name)
        return role is not None

    return {"dropped": await editing(call, 1, work)}


@on("PUT", _PERMISSIONS)
async def override_privileges(call: Call) -> Json:
    """What Gravitino cannot show stays, and a grant that is restated keeps its own name."""
    request = await body_of(call, OverridesRequest)

    def work(scope: Scope) -> Json:
        role = _seen(scope)
        wanted = {_key(grant): grant for grant in privileges.grants_of(scope, request.overrides)}
        held = privileges.shown(scope, role.grants)
        kept = {_key(one.named) for one in held}
        add = [grant for key, grant in wanted.items() if key not in kept]
        return _set(scope, role, add, [one.stored for one in held if _key(one.named) not in wanted])

    return await editing(call, 1, work)


async def _change_privileges(grants: bool, call: Call) -> Json:
    request = await body_of(call, PrivilegesRequest)

    def work(scope: Scope) -> Json:
        role = _to_change(scope)
        asked = privileges.grants_on(request.privileges, securable_in_path(scope), fitting=grants)
        if grants:
            return _set(scope, role, asked, [])
        keys = set(map(_key, asked))
        renamed = [one.stored for one in privileges.shown(scope, role.grants) if _key(one.named) in keys]
        return _set(scope, role, [], [*asked, *renamed])

    return await editing(call, 1, work)


@on("GET", OBJECT + "/roles")
async def roles_of_object(call: Call) -> Json:
    def work(scope: Scope) -> list[str]:
        target = securable_in_path(scope)
        found = [] if target.is_stand_in else roles.roles_in(scope.snapshot, scope.parent)
        return [role.name for role in found if any(g.on.id == target.node.id and not g.by_tag for g in role.grants)]

    return {"names": await reading(call, 1, work)}


ROUTES = [
    *(list_roles, create_role, load_role, drop_role, override_privileges, roles_of_object),
    route("PUT", _PERMISSIONS + "/{type:str}/{full_name:str}/grant", partial(_change_privileges, True)),
    route("PUT", _PERMISSIONS + "/{type:str}/{full_name:str}/revoke", partial(_change_privileges, False)),
]
