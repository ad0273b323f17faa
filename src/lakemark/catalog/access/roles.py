"""Roles, their grants, and who holds them. Nobody can hand out, or take away, a right that they lack."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.access.effective_permissions import holders_of
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import access
from lakemark.model.access import Effect, Holder, Right
from lakemark.model.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node, now_millis
from lakemark.store import accounts, roles
from lakemark.store.roles import GrantRow, RoleRow

_OVERSEEING = Right.MANAGE | Right.CREATE_ROLE


class Grant(NamedTuple):
    # With `by_tag` a tag, and the grant is about whatever has that tag. Else the grant flows down from the node.
    on: Node
    privilege: str
    effect: Effect = "allow"
    by_tag: bool = False


class Role(Struct):
    id: int
    name: str
    creator: str
    created: int
    properties: dict[str, str]
    grants: list[Grant]
    holders: list[Holder]
    # Those of the holders that are no account or group here. Only an identity provider could give such a name.
    unknown_holders: list[Holder] = []

    @property
    def version(self) -> str:
        """Changes with its grants and holders, and when another role takes its name."""
        grants = [(one.on.id, one.privilege, one.effect, one.by_tag) for one in self.grants]
        return hashlib.sha256(repr((self.created, grants, self.holders)).encode()).hexdigest()[:16]


class Enrolment(NamedTuple):
    holder: Holder
    creator: str
    created: int


class AllowedChanges(NamedTuple):
    may_create: bool
    # On something, at least.
    may_grant: bool
    # The ids of the roles that can be given, taken and deleted.
    whole: set[int]
    # (the role's id, the grant's position in it).
    revocable: set[tuple[int, int]]


def roles_in(snapshot: Snapshot, metalake: Node) -> list[Role]:
    """Those who manage the metalake see all. Others see what they hold or made, and no grant on a hidden thing."""
    rows = roles.in_metalake(unfiltered(snapshot), metalake.id)
    own = set(holders_of(unfiltered(snapshot), snapshot.caller))
    oversees = bool(snapshot.authorizer.rights(metalake) & _OVERSEEING)
    ids = [row.id for row in rows]
    grants = roles.grants_of(unfiltered(snapshot), ids)
    targets = snapshot.by_ids({grant.node for grant in grants})
    found = {row.id: Role(row.id, row.name, row.creator, row.created, row.properties, [], []) for row in rows}
    for row in grants:
        if row.node in targets:
            found[row.role].grants.append(Grant(targets[row.node], row.privilege, row.effect, bool(row.by_tag)))
    holdings = [(id_, Holder.of(key)) for id_, key in roles.holders_of(unfiltered(snapshot), ids)]
    unknown = _unknown(snapshot, {holder for _, holder in holdings})
    for id_, holder in holdings:
        if oversees or holder in own:
            found[id_].holders.append(holder)
            if holder in unknown:
                found[id_].unknown_holders.append(holder)
    return [role for role in found.values() if oversees or role.holders or role.creator == snapshot.caller.name]


def allowed_changes(snapshot: Snapshot, metalake: Node, found: Sequence[Role]) -> AllowedChanges:
    """What the caller could do to these roles, by the checks that doing it would meet."""
    permissions, ids = snapshot.authorizer.permissions, {role.id for role in found}
    whole, revocable = set(), set()
    for row in (row for row in roles.in_metalake(unfiltered(snapshot), metalake.id) if row.id in ids):
        with suppress(Forbidden):
            _require_whole(snapshot, metalake, row)
            whole.add(row.id)
    for id_, at, grant in ((role.id, *one) for role in found for one in enumerate(role.grants)):
        with suppress(Forbidden):
            _require_grantable(snapshot, [GrantRow(id_, grant.on.id, int(grant.by_tag), grant.privilege, grant.effect)])
            revocable.add((id_, at))
    return AllowedChanges(
        Right.CREATE_ROLE in snapshot.authorizer.rights(metalake),
        permissions is None
        or any(Right.MANAGE in permissions.rights(mask) for mask in {*permissions.own_masks.values()}),
        whole,
        revocable,
    )


def rules_naming(snapshot: Snapshot, tag: Node) -> str | None:
    """In words, for those who might change the tag."""
    if Right.WRITE not in snapshot.authorizer.rights(tag):
        return None
    return roles.tag_rules(unfiltered(snapshot), [tag.id]).get(tag.id)


def role_named(snapshot: Snapshot, metalake: Node, name: str) -> Role | None:
    return next((role for role in roles_in(snapshot, metalake) if role.name == name), None)


def require_unchanged(snapshot: Snapshot, metalake: Node, name: str, version: str) -> None:
    """For a change that was decided on by looking at the whole role, some time ago."""
    if (role := role_named(snapshot, metalake, name)) and role.version != version:
        raise Conflict(f'the role "{clip(name)}" has been changed meanwhile; reload the page')


def changed_role(snapshot: Snapshot, metalake: Node, name: str) -> Role:
    """For the reply to a change. Whoever manages an object can grant on it to a role of which it sees only the name."""
    return role_named(snapshot, metalake, name) or Role(_row(snapshot, metalake, name).id, name, "", 0, {}, [], [])


@operation
def create_role(edit: Editor, metalake: Node, name: str, properties: dict[str, str], grants: Sequence[Grant]) -> None:
    check_name(name, "the role's name")
    edit.authorizer.require(metalake, Right.CREATE_ROLE, "create roles in")
    if any(row.name == name for row in roles.in_metalake(unfiltered(edit), metalake.id)):
        raise AlreadyExists(f'the role "{clip(name)}" exists')
    roles.create(unfiltered(edit), metalake.id, name, properties, edit.caller.name, now_millis())
    for grant in grants:
        set_grant(edit, metalake, name, grant, True)


@operation
def delete_role(edit: Editor, metalake: Node, name: str) -> None:
    row = _row(edit, metalake, name)
    _require_whole(edit, metalake, row)
    roles.delete(unfiltered(edit), [row.id])


@operation
def set_grant(edit: Editor, metalake: Node, name: str, grant: Grant, present: bool) -> None:
    """Give a role a grant, or take it away."""
    access.privilege_named(grant.privilege)
    if grant.by_tag and (grant.on.kind != "tag" or grant.privilege not in access.TAG_PRIVILEGES):
        raise Invalid(f"a tag rule names a tag, and the privilege {' or '.join(access.TAG_PRIVILEGES)}")
    if grant.effect == "only" and not grant.by_tag:
        raise Invalid('the effect "only" is for tag rules')
    top = next(edit.ancestor_chains([grant.on]))[0]
    if not grant.by_tag and top.kind == "metalake" and top.id != metalake.id:
        raise Invalid(f'"{clip(grant.on.name)}" is not in the metalake "{clip(metalake.name)}"')
    row = GrantRow(_row(edit, metalake, name).id, grant.on.id, int(grant.by_tag), grant.privilege, grant.effect)
    _require_grantable(edit, [row])
    (roles.add_grant if present else roles.remove_grant)(unfiltered(edit), row)


@operation
def set_holder(edit: Editor, metalake: Node, name: str, holder: Holder, holds: bool) -> None:
    """Give a user or a group a role, which also enrols it in the metalake, or take the role away."""
    check_name(holder.name, f"the {holder.kind}'s name")
    row = _row(edit, metalake, name)
    _require_whole(edit, metalake, row)
    roles.set_held(unfiltered(edit), row.id, holder.key, holds)
    if holds:
        roles.enrol(unfiltered(edit), metalake.id, holder.key, edit.caller.name, now_millis())
        if _unknown(edit, [holder]):
            edit.warnings.append(
                f'there is no {holder.kind} "{clip(holder.name)}" here; the role "{clip(name)}" does nothing for that'
                " name until it is created, or an identity provider gives it"
            )


def enrolments(snapshot: Snapshot, metalake: Node) -> list[Enrolment]:
    """Gravitino's users and groups. Being enrolled shows the metalake, and nothing in it."""
    rights, own = snapshot.authorizer.rights(metalake), set(holders_of(unfiltered(snapshot), snapshot.caller))
    found = (Enrolment(Holder.of(key), by, time) for key, by, time in roles.enrolled(unfiltered(snapshot), metalake.id))
    return [one for one in found if rights & (_managing(one.holder) | Right.MANAGE) or one.holder in own]


@operation
def enrol(edit: Editor, metalake: Node, holder: Holder) -> None:
    check_name(holder.name, f"the {holder.kind}'s name")
    edit.authorizer.require(metalake, _managing(holder), f"add {holder.kind}s to")
    roles.enrol(unfiltered(edit), metalake.id, holder.key, edit.caller.name, now_millis())


@operation
def unenrol(edit: Editor, metalake: Node, holder: Holder) -> None:
    """With the metalake's roles that it holds."""
    edit.authorizer.require(metalake, _managing(holder), f"remove {holder.kind}s from")
    held = set(roles.held_by(unfiltered(edit), [holder.key]))
    for row in roles.in_metalake(unfiltered(edit), metalake.id):
        if row.id in held:
            # Losing a role that denies is a gain.
            _require_grantable(
                edit, [one for one in roles.grants_of(unfiltered(edit), [row.id]) if one.effect == "deny"]
            )
            roles.set_held(unfiltered(edit), row.id, holder.key, False)
    roles.unenrol(unfiltered(edit), metalake.id, holder.key)


def _unknown(snapshot: Snapshot, holders: Collection[Holder]) -> set[Holder]:
    """The caller's own name and groups exist, wherever they come from."""
    db, caller = unfiltered(snapshot), snapshot.caller
    users, groups = ([name for kind, name in holders if kind == wanted] for wanted in ("user", "group"))
    known = {
        "user": {*accounts.known_accounts(db, users), *([caller.name] if caller.verified else ())},
        "group": {*accounts.known_groups(db, groups), *caller.groups},
    }
    return {holder for holder in holders if holder.name not in known[holder.kind]}


def _managing(holder: Holder) -> Right:
    return Right.MANAGE_USERS if holder.kind == "user" else Right.MANAGE_GROUPS


def _row(snapshot: Snapshot, metalake: Node, name: str) -> RoleRow:
    if row := next((row for row in roles.in_metalake(unfiltered(snapshot), metalake.id) if row.name == name), None):
        return row
    raise NotFound(f'there is no role "{clip(name)}"')


def _require_whole(snapshot: Snapshot, metalake: Node, row: RoleRow) -> None:
    """Whoever holds a role gets what others grant it later, so managing one of its objects is not enough."""
    if row.creator != snapshot.caller.name:
        snapshot.authorizer.require(metalake, Right.MANAGE, "give, take or delete others' roles in")
    _require_grantable(snapshot, roles.grants_of(unfiltered(snapshot), [row.id]))


def _require_grantable(snapshot: Snapshot, grants: Sequence[GrantRow]) -> None:
    rights = snapshot.authorizer.rights_of({grant.node for grant in grants})
    for grant in grants:
        if grant.by_tag:
            require_admin(snapshot.caller, "manage tag rules, and the roles that have them")
        privilege = access.PRIVILEGES[grant.privilege]
        needed = Right.MANAGE | (privilege.allows if grant.effect == "allow" else privilege.denies)
        if needed not in rights[grant.node]:
            rule = "that needs the right to manage the object, and the privilege itself"
            raise Forbidden(f"{clip(snapshot.caller.name)} may not grant or revoke {grant.privilege} there: {rule}")
