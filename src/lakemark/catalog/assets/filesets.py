"""Filesets are datasets with storage locations. No file or folder is ever made, listed or deleted."""

import re
from collections.abc import Mapping

from msgspec import Struct, structs

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Node, Stored

LOCATIONS = "filesetLocations"
# The name of a location that was given none, and the property that says which location is meant by default.
UNNAMED, DEFAULT_LOCATION = "unknown", "default-location-name"
_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


class Storage(Struct):
    # "managed" or "external".
    type: str
    locations: dict[str, str]


def storage_of(stored: Stored) -> Storage:
    value = stored.value(LOCATIONS)
    return Storage(value["type"], value["locations"])


@operation
def create(edit: Editor, place: Place, new: NewObject, storage: Storage) -> None:
    """A managed one also gets the locations of its schema and its system. Placeholders are filled in."""
    if not all(name.strip() and location.strip() for name, location in storage.locations.items()):
        raise Invalid("a storage location and its name must not be blank")
    is_managed = storage.type == "managed"
    locations = {**_inherited(edit, place, new.name), **storage.locations} if is_managed else storage.locations
    if not locations:
        hint = ', or a "location" property on its schema or catalog' if is_managed else ""
        raise Invalid(f"the fileset needs a storage location{hint}")
    properties = dict(new.properties)
    values = {key.removeprefix("placeholder-"): v for key, v in properties.items() if key.startswith("placeholder-")}
    values.update(catalog=place.system.segment or "", schema=place.schema_name, fileset=new.name)
    locations = {name: _resolved(location, values) for name, location in locations.items()}
    if len(locations) == 1:
        properties.setdefault(DEFAULT_LOCATION, next(iter(locations)))
    _check_default(properties, locations)
    urn = lifecycle.create_asset(edit, place, structs.replace(new, properties=properties), "Fileset")
    edit.put(urn, LOCATIONS, {"type": storage.type, "locations": locations})


@operation
def alter(edit: Editor, place: Place, fileset: Node, wanted: Alteration) -> None:
    (stored,) = edit.described([fileset], LOCATIONS)
    if wanted.properties.get(DEFAULT_LOCATION) != properties_of(stored).get(DEFAULT_LOCATION):
        _check_default(wanted.properties, storage_of(stored).locations)
    lifecycle.alter_asset(edit, place, fileset, wanted, "Fileset")


def _check_default(properties: Mapping[str, str], locations: Mapping[str, str]) -> None:
    if properties.get(DEFAULT_LOCATION) not in locations:
        raise Invalid(f'the property "{DEFAULT_LOCATION}" must be one of {clip(", ".join(locations))}')


def _inherited(snapshot: Snapshot, place: Place, name: str) -> dict[str, str]:
    """The locations that the catalog's and the schema's properties give a managed fileset."""
    catalog, schema = snapshot.described([place.system, place.parent])
    found = {}
    for holder, below in ((catalog, place.path_to(name)), (schema, [name])):
        for key, base in properties_of(holder).items():
            if (key == "location" or key.startswith("location-")) and base.strip():
                location = base if _PLACEHOLDER.search(base) else "/".join([base.rstrip("/"), *below])
                found[key.removeprefix("location").removeprefix("-") or UNNAMED] = location
    return found


def _resolved(location: str, values: dict[str, str]) -> str:
    def fill(match: re.Match[str]) -> str:
        if not values.get(match[1]):
            raise Invalid(f'a location has {clip(match[0])}, but there is no property "placeholder-{clip(match[1])}"')
        return values[match[1]]

    location = _PLACEHOLDER.sub(fill, location)
    location = re.sub(r"^(?:file:)?/+", "file:/", location)
    return location if location == "file:/" else location.rstrip("/")
