"""Roles, with their grants and holders."""

from typing import Annotated

from litestar import delete, get, patch, post
from litestar.params import FromQuery
from msgspec import Meta, Struct

from lakemark.api.call import Call, Text
from lakemark.api.native.accounts import Names
from lakemark.api.native.shapes import problems
from lakemark.catalog.access import grant_targets, roles
from lakemark.catalog.access.roles import Grant, Role
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import tags
from lakemark.model import limits
from lakemark.model.access import PRIVILEGES, Effect, Holder
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.records import Node, iso_time


class GrantRequest(Struct, forbid_unknown_fields=True, frozen=True):
    privilege: Annotated[str, Meta(extra_json_schema={"enum": list(PRIVILEGES)})]
    effect: Effect = "allow"
    urn: Annotated[Text, Meta(description="The grant is about this entity and all below it.")] | None = None
    tag: Annotated[Text, Meta(description="Or about whatever has this tag, given by name or URN.")] | None = None

    def __post_init__(self) -> None:
        if (self.urn is None) == (self.tag is None):
            raise ValueError("a grant has one of urn and tag")


Grants = Annotated[list[GrantRequest], Meta(max_length=limits.UPDATES)]


class RoleRequest(Struct, forbid_unknown_fields=True):
    name: str
    metalake: str = grant_targets.DEFAULT
    grants: Grants = []
    users: Names = []
    groups: Names = []


class RoleChange(Struct, forbid_unknown_fields=True):
    metalake: str = grant_targets.DEFAULT
    grant: Grants = []
    revoke: Grants = []
    add_users: Names = []
    remove_users: Names = []
    add_groups: Names = []
    remove_groups: Names = []


class GrantView(Struct, omit_defaults=True):
    privilege: str
    effect: Effect
    urn: str | None = None
    tag: str | None = None


class RoleView(Struct, omit_defaults=True):
    name: str
    metalake: str
    creator: str
    created: str
    grants: list[GrantView]
    users: list[str]
    groups: list[str]
    unknown_users: Annotated[list[str], Meta(description="Those of `users` that have no account here.")] = []
    unknown_groups: Annotated[list[str], Meta(description="Those of `groups` that do not exist here.")] = []


class RoleList(Struct):
    roles: list[RoleView]


def _view(role: Role, metalake: str) -> RoleView:
    grants = [GrantView(g.privilege, g.effect, **{"tag" if g.by_tag else "urn": g.on.urn}) for g in role.grants]
    created = iso_time(role.created)
    return RoleView(
        role.name, metalake, role.creator, created, grants, *_names(role.holders), *_names(role.unknown_holders)
    )


def _names(holders: list[Holder]) -> tuple[list[str], list[str]]:
    """Of the users, and of the groups."""
    return [name for kind, name in holders if kind == "user"], [name for kind, name in holders if kind == "group"]


def _revoked(transaction: Transaction, metalake: Node, name: str, asked: GrantRequest) -> list[Node]:
    if asked.tag is None or tags.is_urn(asked.tag):
        return [grant_targets.entity(transaction, asked.tag or asked.urn or "", deleted_too=True)]
    grants = roles.changed_role(transaction, metalake, name).grants
    ruled = [one.on for one in grants if one.by_tag and one.on.name == asked.tag]
    if found := [*ruled, *tags.named(transaction, metalake, asked.tag)]:
        return found
    raise NotFound(f'there is no tag "{clip(asked.tag)}"')


def _granted(transaction: Transaction, metalake: Node, asked: GrantRequest) -> list[Node]:
    if asked.tag is None:
        return [grant_targets.entity(transaction, asked.urn or "", deleted_too=False)]
    return grant_targets.tags_for_rule(transaction, metalake, asked.tag)


def _holders(users: list[str], groups: list[str]) -> set[Holder]:
    return {*(Holder("user", name) for name in users), *(Holder("group", name) for name in groups)}


def _change(transaction: Transaction, metalake: Node, name: str, change: RoleChange) -> RoleView:
    added, removed = _holders(change.add_users, change.add_groups), _holders(change.remove_users, change.remove_groups)
    if added & removed or set(change.grant) & set(change.revoke):
        raise Invalid("the same grant, user or group is both to add and to remove")
    if not (added or removed or change.grant or change.revoke or roles.role_named(transaction, metalake, name)):
        raise NotFound(f'there is no role "{clip(name)}"')
    for present, listed in ((False, change.revoke), (True, change.grant)):
        for asked in listed:
            for node in (
                _granted(transaction, metalake, asked) if present else _revoked(transaction, metalake, name, asked)
            ):
                grant = Grant(node, asked.privilege, asked.effect, asked.tag is not None)
                roles.set_grant(transaction, metalake, name, grant, present)
    for holder in sorted(added | removed):
        roles.set_holder(transaction, metalake, name, holder, holder in added)
    return _view(roles.changed_role(transaction, metalake, name), change.metalake)


@get("/v1/roles", responses=problems(404))
async def list_roles(request: Call, metalake: FromQuery[str] = grant_targets.DEFAULT) -> RoleList:
    """All of a metalake's roles for those who manage it; for others, those that they hold or made."""
    found = await request.catalog.read(
        request.caller, lambda snapshot: roles.roles_in(snapshot, grant_targets.metalake_named(snapshot, metalake))
    )
    return RoleList([_view(role, metalake) for role in found])


@post("/v1/roles", responses=problems(404, 409), body=RoleRequest)
async def create_role(request: Call) -> RoleView:
    """Create a role. A tag that a rule names is created if it does not exist."""
    body = await request.parse(RoleRequest)

    def work(transaction: Transaction) -> RoleView:
        metalake = grant_targets.metalake_named(transaction, body.metalake)
        roles.create_role(transaction, metalake, body.name, {}, [])
        change = RoleChange(body.metalake, body.grants, add_users=body.users, add_groups=body.groups)
        return _change(transaction, metalake, body.name, change)

    return await request.catalog.write(request.caller, work)


@patch("/v1/roles/{name:str}", responses=problems(404, 409), body=RoleChange)
async def change_role(request: Call) -> RoleView:
    """Make all of the changes, or none."""
    body, name = await request.parse(RoleChange), request.segment("name")
    return await request.catalog.write(
        request.caller,
        lambda transaction: _change(transaction, grant_targets.metalake_named(transaction, body.metalake), name, body),
    )


@delete("/v1/roles/{name:str}", responses=problems(404))
async def delete_role(request: Call, metalake: FromQuery[str] = grant_targets.DEFAULT) -> None:
    """Delete a role with its grants."""
    name = request.segment("name")
    await request.catalog.write(
        request.caller,
        lambda transaction: roles.delete_role(transaction, grant_targets.metalake_named(transaction, metalake), name),
    )


ROUTES = [list_roles, create_role, change_role, delete_role]
