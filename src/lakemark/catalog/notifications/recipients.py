"""Who hears of an entity, with which rights, and at which address. A recipient is the URN of a user or a group."""

import re
from collections import defaultdict
from collections.abc import Collection
from enum import Enum, auto

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.contacts import PROFILES
from lakemark.catalog.governance.owners import GROUP, OWNERSHIP, USER, owners_in
from lakemark.catalog.notifications.entities import standing_for
from lakemark.model import limits, urns
from lakemark.model.records import Caller, State, now_millis
from lakemark.store import accounts, announcements, aspects, graph, identities, nodes, notices
from lakemark.store.database import Connection

# Narrower than the standard: nothing in it can begin a second address, a name or a header.
_ADDRESS = re.compile(r"(?=.{3,254}\Z)[\w%+-]+(?:\.[\w%+'-]+)*@[a-z0-9-]+(?:\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
_MEMBERSHIPS = {"groupMembership": "IsMemberOfGroup", "nativeGroupMembership": "IsMemberOfNativeGroup"}


class LoginMode(Enum):
    LOCAL = auto()
    ACCOUNTS = auto()
    PROVIDER = auto()


def stored_login_mode(db: Connection) -> LoginMode:
    """For a worker, which is not told how its servers identify people. A server with logins has an account."""
    if not accounts.enabled_admins(db):
        return LoginMode.LOCAL
    return LoginMode.PROVIDER if announcements.setting(db, "has_provider") else LoginMode.ACCOUNTS


def name_of(recipient: str) -> str:
    return urns.unescape(recipient.split(":", 3)[-1])


def is_address(text: object) -> bool:
    return isinstance(text, str) and _ADDRESS.fullmatch(text) is not None


def rights_of(db: Connection, mode: LoginMode, recipient: str) -> Caller | None:
    """No more than the recipient would have after logging in. None for one who could not log in."""
    if not (name := name_of(recipient)).isprintable():
        return None
    if urns.kind_of(recipient) == GROUP:
        # Nobody knows who reads a group's address.
        shared = Caller("", verified=True, groups=(name,), has_unknown_groups=True)
        return Caller.unlimited(name) if mode is LoginMode.LOCAL else shared
    if (account := accounts.account(db, name)) is not None:
        is_providers = account.kind == "user" and not account.password
        own = Caller(name, not account.admin, True, has_unknown_groups=is_providers and mode is LoginMode.PROVIDER)
        known = identities.of_account(db, name)
        if known and known.time > now_millis() - limits.SIGN_ON_DAYS * 86_400_000:
            own = Caller(name, not account.admin, True, known.groups)
        return None if account.disabled else own
    if mode is LoginMode.PROVIDER:
        return Caller(name, verified=True, has_unknown_groups=True)
    return Caller.unlimited(name) if mode is LoginMode.LOCAL else None


def address_of(db: Connection, mode: LoginMode, recipient: str) -> str | None:
    """From the profile, or else the one that the identity provider has verified, or else the name if that is one.

    With logins, a profile counts only if an admin or its own user wrote it. Whoever else may edit profiles could
    otherwise have other people's messages sent to themselves.
    """
    node = nodes.by_urn(db, recipient)
    if node is not None and node.state == State.SOFT_DELETED:
        return None
    held = aspects.of_nodes(db, [node.id], PROFILES)[node.id] if node else {}
    for change in (held[name].change for name in PROFILES if name in held):
        address = (change.decoded() or {}).get("email", "").strip()
        if is_address(address) and (
            mode is LoginMode.LOCAL or change.actor == recipient or _is_admin(db, change.actor)
        ):
            return str(address)
    name = name_of(recipient)
    known = identities.of_account(db, name) if urns.kind_of(recipient) == USER and name.isprintable() else None
    return next(filter(is_address, (known.email if known else None, name)), None)


def _is_admin(db: Connection, actor: str) -> bool:
    account = accounts.account(db, name_of(actor))
    return bool(account and account.admin)


def audience_of(everything: Snapshot, ids: Collection[int]) -> dict[str, set[int]]:
    """By recipient, those of the nodes that it is a nearest owner of, or that lie in something that it watches."""
    db = unfiltered(everything)
    known = nodes.with_ancestors(db, nodes.by_ids(db, ids).values())
    owners = {
        stored.node.id: {owner.urn for owner in owners_in(stored)}
        for stored in everything.load(list(known.values()), [OWNERSHIP])
    }
    meant, watchers = standing_for(db, known), defaultdict[int, set[str]](set)
    for id_, person in notices.watchers(db, meant):
        watchers[meant[id_]].add(person)
    people, found = _people(db, set().union(*owners.values())), defaultdict[str, set[int]](set)
    for id_ in ids:
        chain = [id_, *(node.id for node in reversed(nodes.ancestors_in(known, known[id_])))]
        nearest: set[str] = next((owners[link] for link in chain if owners.get(link)), set())
        for person in set[str]().union(*(people[one] for one in nearest), *(watchers.get(link, ()) for link in chain)):
            found[person].add(id_)
    return found


def _people(db: Connection, owners: set[str]) -> dict[str, set[str]]:
    """By owner, who is told. A group is told itself only if none of its members is known."""
    groups = {node.id: urn for urn, node in nodes.by_urns(db, owners).items() if node.kind == GROUP}
    members = defaultdict[str, set[str]](set)
    if groups:
        teams, profiles = accounts.groups(db), aspects.of_nodes(db, groups, ["corpGroupInfo"])
        for id_, urn in groups.items():
            members[urn].update(Caller(name).urn for name in teams.get(name_of(urn), ()))
            for profile in profiles[id_].values():
                members[urn].update(profile.change.decoded().get("members", ()))
        pairs = [pair for name, edge in _MEMBERSHIPS.items() for pair in graph.stated_in(db, [name], edge, groups)]
        users = nodes.by_ids(db, {user for _, user in pairs})
        for group, user in pairs:
            members[groups[group]].update([users[user].urn] if users[user].is_present else ())
    return {owner: {one for one in members[owner] or {owner} if urns.kind_of(one) in (USER, GROUP)} for owner in owners}
