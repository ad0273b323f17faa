"""Databases are systems with JDBC properties: the same as Gravitino's JDBC catalogs."""

import re
from collections.abc import Mapping

from msgspec import Struct

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import addresses, urns
from lakemark.model.access import REVEAL, SYSTEM_KINDS, WRITE
from lakemark.model.addresses import Address, address_of
from lakemark.model.descriptions import homes_of, properties_of
from lakemark.model.errors import Conflict, Invalid, NotFound, clip
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.records import Node, State
from lakemark.model.secret_masks import masked

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
_AVAILABILITY = "availability"


class Registration(Struct, forbid_unknown_fields=True):
    url: str
    # By default the database's own.
    name: str | None = None
    # How a new system's URNs are spelled. An empty instance meets a DataHub connector that sends none.
    instance: str | None = None
    env: str = "PROD"


def system_properties(snapshot: Snapshot, system: Node) -> dict[str, str]:
    """With masks for the secrets."""
    return properties_of(snapshot.described([system])[0])


def find_database(snapshot: Snapshot, given: str) -> Node:
    """By its URN, or by its name in the default metalake."""
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    found = snapshot.node(given) if given.startswith("urn:li:") else metalake and snapshot.child(metalake, given)
    if found is None or found.kind not in SYSTEM_KINDS:
        raise NotFound(f'there is no system "{clip(given)}"')
    return found


def require_usable(snapshot: Snapshot, system: Node) -> None:
    snapshot.authorizer.require(system, WRITE, "connect to")
    for stored in snapshot.load(next(snapshot.ancestor_chains([system])), [_AVAILABILITY]):
        if stored.node.state == State.REMOVED or not stored.value(_AVAILABILITY).get("inUse", True):
            raise Conflict(f'"{stored.node.name}" is disabled or deleted')


def stored_secrets(snapshot: Snapshot, secrets: Secrets, system: Node, properties: Mapping[str, str]) -> dict[str, str]:
    """Those that a connection needs, and that the properties' masks still stand for."""
    require_usable(snapshot, system)
    opened = secrets.unseal(snapshot.db, system.id)
    needed = opened.keys() & {addresses.URL, addresses.PASSWORD}
    return {name: opened[name] for name in needed if masked(name, opened[name]) == properties.get(name)}


def stored_address(snapshot: Snapshot, secrets: Secrets, system: Node) -> Address:
    properties = system_properties(snapshot, system)
    try:
        return address_of({**properties, **stored_secrets(snapshot, secrets, system, properties)})
    except Invalid as error:
        raise error.within(f'the system "{system.name}"') from None


def register(edit: Editor, secrets: Secrets, given: Registration, address: Address) -> Node:
    """Doing it again for the same database only renews how to log in."""
    name = given.name or address.name
    if not _NAME.fullmatch(name) or name.lower() == "system":
        raise Invalid(f'the name "{clip(name)}" must match {_NAME.pattern}, and cannot be "system"')
    if given.env not in edit.registry.schema.enums["com.linkedin.common.FabricType"]:
        raise Invalid(f'there is no environment "{clip(given.env)}"; use one such as PROD, DEV or TEST')
    metalake = edit.node(urns.DEFAULT_METALAKE)
    if metalake is None:
        raise NotFound("there is no default metalake to register a database in")
    if known := registered(edit, name):
        _renew(edit, secrets, known, address)
        return known
    named = edit.child(metalake, name)
    instance = urns.escape(name if given.instance is None else given.instance.strip())
    urn = Minter(address.platform, instance).system
    # A system that ingestion has made is taken over, with all that it holds.
    found = edit.node(urn)
    found = found if found and found.urn == urn and found.exists else None
    if (named and named != found) or (found and edit.current(urn, SETTINGS)):
        raise Conflict(f'the system "{(named or found or metalake).name}" exists; give another name and instance')
    shown = {key: masked(key, value) for key, value in address.properties.items()}
    if found is None:
        edit.make_room(metalake, name)
        urn = edit.mint(instance, lambda one: Minter(address.platform, one).system)
        edit.describe(urn, name, None, shown)
        edit.own(urn)
    else:
        description = edit.current(urn, homes_of(found.kind).base).get("description")
        edit.describe(urn, name, description, system_properties(edit, found) | shown)
    database = address.database if address.platform == "postgres" else None
    edit.update(urn, SETTINGS, type="relational", provider=address.provider, env=given.env, database=database)
    secrets.store(edit, urn, address.properties)
    return find_database(edit, urn)


def registered(snapshot: Snapshot, name: str) -> Node | None:
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    named = snapshot.child(metalake, name) if metalake else None
    return named if named and addresses.URL in system_properties(snapshot, named) else None


def is_new_login(snapshot: Snapshot, secrets: Secrets, system: Node, address: Address) -> bool:
    """Refuses one that the caller may not give the system. A URL with no password stands for the stored login."""
    old = stored_address(snapshot, secrets, system)
    if old.place != address.place:
        raise Conflict(f'the system "{system.name}" is another database; give this one another name')
    if address.stands_for(old):
        return False
    # Also for the very same password, or not being refused would confirm a guess.
    if old.password:
        snapshot.authorizer.require(system, REVEAL, "change the login of")
    return old != address


def _renew(edit: Editor, secrets: Secrets, system: Node, address: Address) -> None:
    if is_new_login(edit, secrets, system, address):
        properties = system_properties(edit, system)
        new = {**address.properties, addresses.DRIVER: properties.get(addresses.DRIVER, "")}
        edit.set_properties(system, properties | {key: masked(key, value) for key, value in new.items()})
        secrets.store(edit, system.urn, new)
