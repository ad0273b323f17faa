"""The registry: which entity types and aspects exist, and what their annotations say."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files

from lakemark.model import codec, urns
from lakemark.model.definitions import EntityDefinition, RegistryFile, Relationship, Searchable
from lakemark.model.errors import InvalidValue, LakemarkError, SetupError, UnknownAspect, clip
from lakemark.model.paths import Path, PathSet
from lakemark.model.schema import Schema
from lakemark.model.validation import Validator

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
_NAME_FIELDS = ("name", "displayName", "title", "fullName")


@dataclass(eq=False)
class AspectType:
    name: str
    record: str
    timeseries: bool
    schema_version: int
    schema: Schema

    @cached_property
    def searchable(self) -> dict[Path, tuple[str, Searchable]]:
        # In Avro, an upstream annotation that only defers to an inner one has become an empty one.
        return self.schema.annotated(
            self.record,
            lambda field: {
                path: note for path, note in field.search.items() if path.count("/") < 2 or note != Searchable()
            },
        )

    @cached_property
    def relationships(self) -> dict[Path, Relationship]:
        found = {} if self.timeseries else self.schema.annotated(self.record, lambda field: field.edges)
        return {path: note for path, (_, note) in found.items()}

    @cached_property
    def edge_paths(self) -> PathSet[Relationship]:
        # Column lineage gives edges between the columns themselves, in links.py.
        return PathSet((path, note) for path, note in self.relationships.items() if path[0] != "fineGrainedLineages")


@dataclass(eq=False)
class EntityType:
    name: str
    key: AspectType
    aspects: dict[str, AspectType] = field(default_factory=dict)
    internal: bool = False
    tree: str | None = None
    name_key: str | None = None
    platform_key: str | None = None
    parent_key: str | None = None

    @cached_property
    def name_sources(self) -> list[tuple[str, str]]:
        """The (aspect, field) pairs that can hold the entity's name, best first."""
        ranked = []
        for aspect in self.aspects.values():
            for path, (_, note) in aspect.searchable.items():
                declared = "_entityName" in note.field_name_aliases
                # A name that a person edited is for display; a user's `title` is a job title.
                likely = path[0] in _NAME_FIELDS and "editable" not in aspect.name.lower() and self.name != "corpuser"
                if len(path) == 1 and aspect is not self.key and (declared or likely):
                    ranked.append((not declared, aspect.name, path[0]))
        return [(aspect, name) for _, aspect, name in sorted(ranked)]

    def encoded_key(self, urn: str) -> bytes:
        return codec.encode(self.key_of(urn))

    def key_of(self, urn: str) -> dict[str, str]:
        """The value of the key aspect that a URN of this type stands for."""
        fields = self.key.schema.records[self.key.record]
        text = urns.split(urn)[1]
        parts = [text] if len(fields) == 1 else urns.tuple_parts(text)
        if parts is None or len(parts) != len(fields) or not all(parts):
            raise InvalidValue(f'"{clip(urn)}" is malformed: expected {urns.make(self.name, *fields)}')
        key = dict(zip(fields, parts, strict=True))
        for name, part in key.items():
            type_ = fields[name].type
            if type_ == "urn" and not urns.is_reference(part):
                raise InvalidValue(f'the {name} of "{clip(urn)}" is not a URN')
            if type_ != "string" and (symbols := self.key.schema.enums.get(str(type_))) and part not in symbols:
                raise InvalidValue(f'the {name} of "{clip(urn)}" must be one of {", ".join(symbols)}')
        return key


class Registry:
    def __init__(self, extensions: Mapping[str, bytes] = {}) -> None:
        """`extensions` holds users' registry files, by the name that messages should call them."""
        self.extensions = dict(extensions)
        self.schema = Schema({}, {})
        self.validator = Validator(self.schema)
        self.aspects: dict[str, AspectType] = {}
        self.entities: dict[str, EntityType] = {}
        self._everywhere: list[str] = []
        data = files("lakemark.model") / "data"
        built_in = [
            (data / name).read_bytes()
            for name in (
                "datahub.json",
                "lakemark.json",
                "structures.json",
                "odf.json",
                "crawls.json",
                "classification.json",
                "dbt.json",
                "lineage.json",
                "openlineage.json",
            )
        ]
        for content in built_in:
            self._add(codec.parse(content, RegistryFile), trusted=True)
        for name, content in extensions.items():
            try:
                self._add(codec.parse(content, RegistryFile, "the file"), trusted=False)
            except LakemarkError as error:
                raise SetupError(f"registry {name}: {error}") from None
        for entity in self.entities.values():
            entity.aspects.update({name: self.aspects[name] for name in self._everywhere})
        self.by_record = {aspect.record: aspect for aspect in self.aspects.values()}
        self._by_folded_name = {name.lower(): entity for name, entity in self.entities.items()}
        self.fingerprint = hashlib.sha256(b"".join([*built_in, *extensions.values()])).hexdigest()[:16]

    def entity(self, kind: str) -> EntityType:
        """An entity type by its name, in any letter case and with or without underscores."""
        found = self.entities.get(kind) or self._by_folded_name.get(kind.lower().replace("_", ""))
        if found is None:
            raise UnknownAspect(f'unknown entity type "{clip(kind)}"')
        return found

    def entity_of(self, urn: str) -> EntityType:
        kind = urns.split(urn)[0]
        if kind not in self.entities:
            raise UnknownAspect(f'unknown entity type "{clip(kind)}"')
        return self.entities[kind]

    def aspect(self, entity: EntityType, name: str) -> AspectType:
        """An aspect of an entity type; DataHub's URLs spell the name in any letter case."""
        found = entity.aspects.get(name)
        if found is None:
            found = next((a for a in entity.aspects.values() if a.name.lower() == name.lower()), None)
        if found is None:
            raise UnknownAspect(f'unknown aspect "{clip(name)}" for entity type {entity.name}')
        return found

    def _add(self, file: RegistryFile, trusted: bool) -> None:
        for name in (*file.records, *file.enums):
            if name in self.schema.records or name in self.schema.enums:
                raise SetupError(f"the type {name} is already defined")
        self.schema.records.update(file.records)
        self.schema.enums.update(file.enums)
        for name, aspect in file.aspects.items():
            if name in self.aspects or not _NAME.fullmatch(name):
                raise SetupError(f'the aspect name "{name}" is taken, or is not a word of letters and digits')
            self.aspects[name] = AspectType(name, aspect.record, aspect.timeseries, aspect.schema_version, self.schema)
            if not trusted:
                self._check_aspect(self.aspects[name])
        for name, entity in file.entities.items():
            self._add_entity(name, entity)
        self._everywhere += [self._defined(name).name for name in file.everywhere]

    def _check_aspect(self, aspect: AspectType) -> None:
        fields = self.schema.fields_of(aspect.record)
        if fields is None:
            raise SetupError(f"the record {aspect.record} of the aspect {aspect.name} is not defined")
        self.schema.check(aspect.record)
        time = fields.get("timestampMillis")
        if aspect.timeseries and not (time and time.type == "long" and time.required):
            raise SetupError(f"the timeseries aspect {aspect.name} needs a required long, timestampMillis")

    def _defined(self, name: str) -> AspectType:
        if name not in self.aspects:
            raise SetupError(f"the aspect {name} is not defined")
        return self.aspects[name]

    def _add_entity(self, name: str, given: EntityDefinition) -> None:
        if (given.key is None) != (name in self.entities):
            problem = "is already defined, so leave out its" if given.key else "is new, so it needs a"
            raise SetupError(f'the entity type {name} {problem} "key"')
        if given.key is not None:
            key = self._defined(given.key)
            if not (_NAME.fullmatch(name) and self.schema.records[key.record]):
                raise SetupError(f'the entity type "{name}" needs a plain name and a key with fields')
            self.entities[name] = EntityType(name, key, {key.name: key}, given.internal)
        entity = self.entities[name]
        entity.aspects.update({aspect: self._defined(aspect) for aspect in given.aspects})
        if given.tree:
            entity.tree, entity.internal = given.tree, False
        for fact in ("name_key", "platform_key", "parent_key"):
            if part := getattr(given, fact):
                if part not in self.schema.records[entity.key.record]:
                    raise SetupError(f"the key of {name} has no field {part}")
                setattr(entity, fact, part)
