"""Systems: the databases, warehouses and tools that hold assets. Gravitino calls them catalogs."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import UNSET, Struct, UnsetType

from lakemark.catalog.core import external_ids
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import owners
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.codec import Json
from lakemark.model.descriptions import homes_of, properties_of
from lakemark.model.errors import Invalid, NotEmpty, NotFound, clip
from lakemark.model.minting import SETTINGS, Minter, scoped
from lakemark.model.names import check_name
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node
from lakemark.model.secret_masks import masked
from lakemark.model.structures import RECORD

# DataHub's platform for what it has no connector to.
EXTERNAL = "external"


class SystemSettings(Struct, rename="camel", omit_defaults=True):
    """What a system that can be connected to is, and how the URNs of its assets are spelled."""

    type: str
    provider: str
    env: str
    lower_case_urns: bool | None = None
    # The database that holds all of its schemas, where that is not a container of its own.
    database: str | None = None
    # Its assets' URNs have no platform instance, though its own has.
    bare_urns: bool | None = None


class NewSystem(Struct, kw_only=True):
    name: str
    metalake: str = urns.DEFAULT_METALAKE
    # These two make its URN. The instance is by default the name; an empty one makes it the platform itself.
    platform: str = EXTERNAL
    instance: str | None = None
    description: str | None = None
    # Secret ones are sealed.
    properties: Mapping[str, str] = {}
    settings: SystemSettings | None = None
    # What loads know it by, with the fields that people keep on it.
    external_id: str | None = None
    metadata: Json | None = None


def of_metalakes(snapshot: Snapshot, metalakes: Sequence[Node]) -> list[Node]:
    """Oldest first. DataHub's sample data describes dozens of platforms that hold nothing, which are left out."""
    found = snapshot.load(snapshot.children(metalakes, *SYSTEM_KINDS), [RECORD, SETTINGS])
    return [
        one.node for one in found if one.aspects or one.node.kind != "dataPlatform" or not snapshot.is_empty(one.node)
    ]


def of_default_metalake(snapshot: Snapshot) -> list[Node]:
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    return of_metalakes(snapshot, [metalake] if metalake else [])


def systems_by_name(snapshot: Snapshot) -> list[Node]:
    """Those of every metalake."""
    return sorted(of_metalakes(snapshot, snapshot.metalakes()), key=lambda node: node.name.casefold())


def find_system(snapshot: Snapshot, given: str) -> Node:
    """By its external id, its URN or else its name in the default metalake."""
    found = snapshot.by_external_ids("system", [given]).get(given)
    if found := found or next((node for node in of_default_metalake(snapshot) if node.name == given), None):
        return found
    raise NotFound(f'there is no system "{clip(given)}"')


def properties(snapshot: Snapshot, system: Node) -> dict[str, str]:
    """With masks for the secrets."""
    return properties_of(snapshot.described([system])[0])


@operation
def create_system(edit: Editor, secrets: Secrets, new: NewSystem) -> Node:
    """Its creator owns it. One that ingestion has made is taken over instead, with its assets.

    Taking one over gives no new rights: the creator joins its owners only if it could have made itself one.
    """
    check_name(new.name)
    if new.settings and new.settings.env not in edit.registry.schema.enums["com.linkedin.common.FabricType"]:
        raise Invalid(f'there is no environment "{clip(new.settings.env)}"; use one such as PROD, DEV or TEST')
    instance = (new.name if new.instance is None else new.instance).strip()
    if not instance and new.metalake != urns.DEFAULT_METALAKE:
        raise Invalid('the platform instance can be empty only in the metalake "default"')
    if new.external_id is not None:
        external_ids.require_free(edit, "system", new.external_id)

    def urn_of(name: str) -> str:
        return Minter(urns.escape(new.platform), name and scoped(new.metalake, name)).system

    if new.settings:
        # Those who connect to it find it by its name.
        edit.free_name(edit.named(new.metalake), new.name)
    found, description, shown = edit.node(urn_of(instance)), new.description, _masked(new.properties)
    if found and found.exists and found.urn == urn_of(instance) and not _is_claimed(edit, found, new):
        urn, shown = found.urn, properties(edit, found) | shown
        description = description or edit.current(urn, homes_of(found.kind).base).get("description")
        if Right.MANAGE | Right.REVEAL in edit.authorizer.rights(found):
            owners.give_to_creator(edit, urn)
    else:
        # Systems that are known by an external id can share a name.
        is_name_taken = found is not None and found.exists and new.instance is None
        urn = edit.new_urn(new.external_id.strip() if new.external_id and is_name_taken else instance, urn_of)
        owners.give_to_creator(edit, urn)
    edit.create(urn, new.name, description, shown)
    if new.metalake != urns.DEFAULT_METALAKE:
        edit.update(urn, PLACEMENT, parent=new.metalake)
    if new.settings:
        edit.put(urn, SETTINGS, msgspec.to_builtins(new.settings))
    if new.external_id is not None:
        edit.update(urn, RECORD, externalId=new.external_id, metadata=new.metadata)
    secrets.store(edit, urn, new.properties)
    return edit.existing(urn)


@operation
def rename(edit: Editor, system: Node, name: str) -> None:
    """Its URN stays, and it also answers to the URN of its new name."""
    check_name(name)
    if name != system.name:
        minter, metalake = Minter.of(system.urn, {}), next(edit.ancestor_chains([system]))[0]
        edit.rename(
            system, name, Minter(minter.platform, scoped(metalake.urn, name)).system if minter.instance else None
        )


@operation
def set_properties(edit: Editor, secrets: Secrets, system: Node, wanted: Mapping[str, str]) -> None:
    """Replaces them all. A secret stays as it is where `wanted` has its mask."""
    old = properties(edit, system)
    edit.set_properties(system, _masked(wanted))
    secrets.store(
        edit, system.urn, {key: wanted.get(key) for key in {*old, *wanted} if old.get(key) != wanted.get(key)}
    )


@operation
def set_record(edit: Editor, system: Node, external_id: str | None, metadata: Json | UnsetType | None) -> None:
    """What is not given stays. A system with no external id answers to its URN."""
    external_ids.assign(edit, system.urn, external_id or edit.current(system.urn, RECORD).get("externalId", system.urn))
    if metadata is not UNSET:
        edit.update(system.urn, RECORD, metadata=metadata)


@operation
def delete_empty(edit: Editor, system: Node) -> None:
    if not edit.is_empty(system):
        raise NotEmpty(f'the system "{system.name}" still holds assets')
    edit.hard_delete(system)


def _is_claimed(edit: Editor, system: Node, new: NewSystem) -> bool:
    """Whether it was already created in the way that `new` asks for."""
    return bool(edit.current(system.urn, SETTINGS if new.settings else RECORD))


def _masked(given: Mapping[str, str]) -> dict[str, str]:
    return {key: masked(key, value) for key, value in given.items()}
