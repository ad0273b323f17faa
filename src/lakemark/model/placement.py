"""Where an entity belongs in the tree, and under what name, as its URN and aspects say."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import column_name
from lakemark.model.errors import InvalidValue
from lakemark.model.registry import EntityType, Registry
from lakemark.model.twins import TWIN_OF, Role

PLACEMENT = "placement"
ALIASES = "urnAliases"
INSTANCE = "dataPlatformInstance"
_PLACING_ASPECTS = frozenset({PLACEMENT, INSTANCE, TWIN_OF, "container", "status"})
_SEGMENT_CHARS = 255
_NAME_CHARS = 1000


class Place(NamedTuple):
    name: str
    parent: str | None
    # The system that takes in the parent, should that be undeclared.
    system: str | None
    # For a twin, whose parent is its whole.
    role: Role | None = None


def affects_place(entity: EntityType, aspect: str) -> bool:
    return (
        aspect in _PLACING_ASPECTS
        or aspect == entity.key.name
        or any(aspect == source for source, _ in entity.name_sources)
    )


def place_of(registry: Registry, entity: EntityType, key: Json, value: Callable[[str], Json]) -> Place:
    """`value` gives the entity's current aspects by name, and an empty one where it has none."""
    chosen = value(PLACEMENT)
    names = (value(aspect).get(field) for aspect, field in entity.name_sources)
    name = chosen.get("name") or next((found for found in names if found), None) or _key_name(entity, key)
    system = None
    if entity.tree == "metalake":
        parent = None
    elif entity.tree == "system":
        parent = chosen.get("parent", urns.DEFAULT_METALAKE)
    elif entity.tree is None:
        parent = chosen.get("parent") or key.get(entity.parent_key or "")
    else:
        instance = value(INSTANCE)
        system = instance.get("instance") or instance.get("platform") or platform_of(registry, entity, key)
        if system and not _is_system(registry, system):
            system = platform_of(registry, entity, key)
        by_key = key[entity.parent_key] if entity.parent_key else None
        parent = chosen.get("parent") or by_key or value("container").get("container") or system
        if twin := value(TWIN_OF):
            return _twin_place(registry, entity, clean_name(str(name)), twin, system)
    if parent is not None and urns.kind_of(parent) == urns.COLUMN:
        raise InvalidValue("a column cannot be the parent of another entity")
    return Place(clean_name(str(name)), parent, system)


def _twin_place(registry: Registry, entity: EntityType, name: str, twin: Json, system: str | None) -> Place:
    whole, role = twin["entity"], Role(twin["role"])
    if role is Role.DATABASE:
        if entity.tree != "container" or not _is_system(registry, whole):
            raise InvalidValue("only a container can be a database twin, and only of a system")
    elif not entity.name == urns.kind_of(whole) == "dataset":
        raise InvalidValue(f"only a dataset can be a {role} twin, and only of another dataset")
    return Place(name, whole, system, role)


def platform_of(registry: Registry, entity: EntityType, key: Json) -> str | None:
    """The platform that an entity's own key names, or its parent's."""
    if entity.platform_key:
        platform: str = key[entity.platform_key]
        platform = platform if platform.startswith("urn:") else urns.make("dataPlatform", platform)
        return platform if _is_system(registry, platform) else None
    if entity.parent_key and (parent := typed_key(registry, key[entity.parent_key])):
        return None if parent[0].parent_key else platform_of(registry, *parent)
    return None


def typed_key(registry: Registry, urn: str) -> tuple[EntityType, Json] | None:
    """The type and key of a URN that came as a reference, and so may have neither."""
    try:
        entity = registry.entity_of(urn)
        return entity, entity.key_of(urn)
    except InvalidValue:
        return None


def name_in_urn(registry: Registry, urn: str) -> str:
    """The name of an entity that has no aspects."""
    typed = typed_key(registry, urn)
    return clean_name(_key_name(*typed) if typed else urns.short_name(urn))


def clean_name(name: str) -> str:
    # PostgreSQL's text cannot hold NUL.
    return name[:_NAME_CHARS].replace("\x00", "\ufffd")


def plain_segment(name: str) -> str:
    """The segment of a node whose name no sibling has taken."""
    return name[:_SEGMENT_CHARS].replace(".", "_").replace(":", "_").strip() or "_"


def side_segment(kind: str, name: str) -> str:
    """For what hangs on the tree without being part of it, such as a tag. The colon keeps it apart from siblings."""
    return f"{kind}:{name[:_SEGMENT_CHARS]}"


def distinct_segment(name: str, urn: str, attempt: int = 0) -> str:
    digest = hashlib.sha256(urn.encode()).hexdigest()[: 8 + 4 * attempt]
    return f"{plain_segment(name)[: _SEGMENT_CHARS - len(digest) - 1]}_{digest}"


def _is_system(registry: Registry, urn: str) -> bool:
    typed = typed_key(registry, urn)
    return typed is not None and typed[0].tree == "system"


def _key_name(entity: EntityType, key: Json) -> str:
    part = key[entity.name_key] if entity.name_key else key.get("name") or next(reversed(key.values()))
    return column_name(urns.unescape(part))
