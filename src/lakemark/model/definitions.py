"""The format of a registry file: the derived one, our own and users'. docs/reference/registry.md explains it."""

from typing import Any, Literal

from msgspec import Struct

# The name of a primitive, a record or an enum; or {"array": T}, {"map": T} or {"union": {member: T}}.
Type = str | dict[str, Any]
PRIMITIVES = frozenset({"string", "urn", "bytes", "boolean", "int", "long", "float", "double", "json"})


class Definition(Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    pass


class Searchable(Definition, frozen=True):
    field_name: str | None = None
    field_type: str | None = None
    query_by_default: bool | None = None
    boost_score: float | None = None
    add_to_filters: bool = False
    has_values_field_name: str | None = None
    num_values_field_name: str | None = None
    field_name_aliases: tuple[str, ...] = ()


class Relationship(Definition, frozen=True):
    name: str
    is_lineage: bool = False
    is_upstream: bool = True
    via: str | None = None


class Field(Definition, frozen=True):
    type: Type
    optional: bool = False
    default: Any = None
    # Keyed by a path below the field: "" is the field itself, "/*/tag" a field of each item.
    search: dict[str, Searchable] = {}
    edges: dict[str, Relationship] = {}

    @property
    def required(self) -> bool:
        return not self.optional and self.default is None


class AspectDefinition(Definition, frozen=True):
    record: str
    timeseries: bool = False
    schema_version: int = 1


class EntityDefinition(Definition, frozen=True):
    """Without `key`, it extends an entity type that an earlier file defined."""

    key: str | None = None
    aspects: tuple[str, ...] = ()
    internal: bool = False
    tree: Literal["metalake", "system", "container", "asset", "column"] | None = None
    # The fields of the key that hold the entity's name, its platform and its parent.
    name_key: str | None = None
    platform_key: str | None = None
    parent_key: str | None = None


class RegistryFile(Definition, frozen=True):
    entities: dict[str, EntityDefinition] = {}
    aspects: dict[str, AspectDefinition] = {}
    records: dict[str, dict[str, Field]] = {}
    enums: dict[str, list[str]] = {}
    # Aspects that every entity type may have.
    everywhere: tuple[str, ...] = ()
