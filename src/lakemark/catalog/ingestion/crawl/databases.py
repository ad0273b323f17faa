"""Databases are systems with JDBC properties: the same as Gravitino's JDBC catalogs."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field

from lakemark.catalog.assets import systems
from lakemark.catalog.assets.systems import NewSystem, SystemSettings
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion import other_names
from lakemark.catalog.ingestion.other_names import OtherNames
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import addresses, urns
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.addresses import Address
from lakemark.model.errors import Conflict, Invalid, NotFound, clip
from lakemark.model.locations import server_name
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.records import Node, State
from lakemark.model.secret_masks import masked, refuse_masks
from lakemark.sources.registry import address_if_any, address_of, connector_of, default_name, parse_url, stored_as

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
_AVAILABILITY = "availability"


class Registration(Struct, forbid_unknown_fields=True):
    url: str
    # By default the database's own.
    name: str | None = None
    # How a new system's URNs are spelled. With an empty instance they are those of a connector that sends none.
    instance: str | None = None
    env: str = "PROD"


class SourceEdit(Struct, forbid_unknown_fields=True):
    system: Annotated[str, Meta(pattern=r"^[^\x00]*$")]
    # With no password here or in the URL, the stored one stays.
    url: str | None = None
    password: str | None = None
    add: OtherNames = field(default_factory=OtherNames)
    remove: OtherNames = field(default_factory=OtherNames)


class Reconnection(NamedTuple):
    # None for a source that was removed.
    old: Address | None
    new: Address
    # Whether the stored password goes to another host, database or user.
    reveals_password: bool


def find_database(snapshot: Snapshot, given: str) -> Node:
    """By its URN, or by its name in the default metalake."""
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    found = snapshot.node(given) if given.startswith("urn:li:") else metalake and snapshot.child(metalake, given)
    if found is None or found.kind not in SYSTEM_KINDS:
        raise NotFound(f'there is no system "{clip(given)}"')
    return found


def require_usable(snapshot: Snapshot, system: Node) -> None:
    snapshot.authorizer.require(system, Right.WRITE, "connect to")
    for stored in snapshot.load(next(snapshot.ancestor_chains([system])), [_AVAILABILITY]):
        if stored.node.state == State.SOFT_DELETED or not stored.value(_AVAILABILITY).get("inUse", True):
            raise Conflict(f'"{stored.node.name}" is disabled or deleted')


def stored_secrets(snapshot: Snapshot, secrets: Secrets, system: Node, properties: Mapping[str, str]) -> dict[str, str]:
    """Those that a connection needs, and that the properties' masks still stand for."""
    require_usable(snapshot, system)
    opened = secrets.unseal(unfiltered(snapshot), system.id)
    needed = opened.keys() & {addresses.URL, addresses.PASSWORD}
    return {name: opened[name] for name in needed if masked(name, opened[name]) == properties.get(name)}


def stored_address(snapshot: Snapshot, secrets: Secrets, system: Node) -> Address:
    properties = systems.properties(snapshot, system)
    try:
        return address_of({**properties, **stored_secrets(snapshot, secrets, system, properties)})
    except Invalid as error:
        raise error.within(f'the system "{system.name}"') from None


@operation
def register(edit: Editor, secrets: Secrets, given: Registration, address: Address) -> Node:
    """Doing it again for the same database only renews how to log in."""
    name, connector = given.name or default_name(address), connector_of(address)
    if not _NAME.fullmatch(name) or name.lower() == "system":
        rule = "1 to 64 plain letters, digits, underscores and hyphens, with no space and no hyphen at the start"
        raise Invalid(f'the name "{clip(name)}" must be {rule}, and cannot be "system"')
    if known := registered(edit, name):
        if is_new_login(edit, secrets, known, address):
            reconnect(edit, secrets, known, stored_address(edit, secrets, known), address)
        return known
    instance = name if given.instance is None else given.instance.strip()
    # Only one database can be the platform itself.
    is_bare = not instance and bool(edit.current(Minter(address.platform, "").system, SETTINGS))
    instance = name if is_bare else instance
    urn = Minter(address.platform, urns.escape(instance)).system
    named, found = edit.child(edit.named(urns.DEFAULT_METALAKE), name), edit.node(urn)
    database = connector.database(address)
    # A source that was removed, and whose tables stayed.
    if named and (_provider(edit, named), edit.current(named.urn, SETTINGS).get("database")) == (
        connector.provider,
        database,
    ):
        edit.authorizer.require(named, Right.MANAGE, "connect again")
        reconnect(edit, secrets, named, None, address)
        return named
    if rival := (named if named and named.urn != urn else found if found and edit.current(urn, SETTINGS) else None):
        raise Conflict(f'the system "{rival.name}" exists; give another name and instance')
    settings = SystemSettings("relational", connector.provider, given.env, database=database, bare_urns=is_bare or None)
    new = NewSystem(
        name=name, platform=address.platform, instance=instance, properties=stored_as(address), settings=settings
    )
    return systems.create_system(edit, secrets, new)


def registered(snapshot: Snapshot, name: str) -> Node | None:
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    named = snapshot.child(metalake, name) if metalake else None
    return named if named and addresses.URL in systems.properties(snapshot, named) else None


def is_new_login(snapshot: Snapshot, secrets: Secrets, system: Node, address: Address) -> bool:
    """Refuses one that the caller may not give the system. A URL with no password stands for the stored login."""
    old = stored_address(snapshot, secrets, system)
    if old.place != address.place:
        raise Conflict(f'the system "{system.name}" is another database; choose another name, or edit that source')
    if address.stands_for(old):
        return False
    # Also for the very same password, or not being refused would confirm a guess.
    if old.password:
        snapshot.authorizer.require(system, Right.REVEAL, "change the login of")
    return old != address


def reconnection(snapshot: Snapshot, secrets: Secrets, system: Node, given: SourceEdit) -> Reconnection | None:
    """Refuses one that the caller may not make. None if the edit leaves the connection alone."""
    if given.url is None and given.password is None:
        return None
    require_usable(snapshot, system)
    is_removed = given.url is not None and addresses.URL not in systems.properties(snapshot, system)
    old = None if is_removed else stored_address(snapshot, secrets, system)
    new = parse_url(given.url) if given.url is not None else old
    assert new is not None
    if given.password is not None:
        new = address_of({**stored_as(new), addresses.PASSWORD: given.password})
    is_password_kept = old is not None and given.password is None and not new.password
    if not is_password_kept:
        refuse_masks(stored_as(new))
    if not (old.dialect == new.dialect if old else _provider(snapshot, system) == connector_of(new).provider):
        raise Conflict(
            f'"{system.name}" is not a {connector_of(new).title} source; register this one under another name'
        )
    if old and old.password:
        snapshot.authorizer.require(system, Right.REVEAL, "change the host or the login of")
    if old is None or old.place != new.place:
        snapshot.authorizer.require(system, Right.MANAGE, "move")
    if old and old.password and is_password_kept:
        return Reconnection(old, replace(new, password=old.password), old.recipient != new.recipient)
    return Reconnection(old, new, False)


@operation
def reconnect(edit: Editor, secrets: Secrets, system: Node, old: Address | None, new: Address) -> None:
    """A server that it leaves stays one of its other names, as jobs may go on reporting that."""
    stored = systems.properties(edit, system)
    # The URL can have options for JDBC clients, which a new password should not cost.
    with_password = stored | {addresses.PASSWORD: new.password}
    driver = {name: stored[name] for name in stored.keys() & {addresses.DRIVER}}
    wanted = with_password if address_if_any(with_password) == new else stored | stored_as(new) | driver
    if old != new:
        systems.set_properties(edit, secrets, system, wanted)
    if (
        old
        and old.host
        and new.host
        and (left := server_name(old.host, old.port)) != (now := server_name(new.host, new.port))
    ):
        other_names.change(edit, system, OtherNames([left]), OtherNames([now]))


def _provider(snapshot: Snapshot, system: Node) -> str | None:
    provider: str | None = snapshot.load_one(system, SETTINGS).value(SETTINGS).get("provider")
    return provider
