"""Filesets, and the locations of their files."""

from collections.abc import Mapping
from typing import Annotated

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Failed, NoSuch, Unsupported
from lakemark.api.gravitino.kinds import Asset, CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.routing import on
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import COMMON, Draft, Update
from lakemark.catalog.assets import filesets
from lakemark.catalog.assets.filesets import DEFAULT_LOCATION, LOCATIONS, UNNAMED
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model import json_fields
from lakemark.model.bodies import one_of
from lakemark.model.codec import Json
from lakemark.model.records import Node, Stored


class FilesetRequest(CreateRequest):
    type: Annotated[str, one_of("managed", "external")] = "managed"
    storage_location: str | None = None
    storage_locations: Mapping[str, str | None] = {}


class RemoveComment(Update):
    def apply(self, draft: Draft[None]) -> None:
        draft.comment = None


class Filesets(Asset[FilesetRequest]):
    word, plural, catalog_type, telling_aspect = "fileset", "filesets", "fileset", LOCATIONS
    request, aspects, updates = FilesetRequest, (LOCATIONS,), (*COMMON, RemoveComment)

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        return LOCATIONS in stored.aspects

    def details(self, scope: Scope, stored: Stored) -> Json:
        storage = filesets.storage_of(stored)
        unnamed = storage.locations.get(UNNAMED)
        return {"type": storage.type, "storageLocations": storage.locations, "storageLocation": unnamed}

    def create(self, scope: Scope, request: FilesetRequest) -> None:
        unnamed = request.storage_locations.get(UNNAMED) or request.storage_location or None
        storage = filesets.Storage(request.type, json_fields.compact({**request.storage_locations, UNNAMED: unnamed}))
        filesets.create(scope.transaction, scope.place, request.new_object(), storage)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        filesets.alter(scope.transaction, scope.place, node, wanted)


FILESETS = Lifecycle(Filesets())


@on("GET", FILESETS.item + "/location")
async def file_location(call: Call) -> Json:
    fileset = (await FILESETS.load(call))["fileset"]
    name = call.text("location_name") or fileset["properties"].get(DEFAULT_LOCATION, UNNAMED)
    if name not in fileset["storageLocations"]:
        raise NoSuch("location name", name)
    location, sub_path = fileset["storageLocations"][name], (call.text("sub_path") or "").strip()
    # Gravitino's file system asks before it renames. Moving the folder itself would leave the fileset without one.
    if (b"filesetdataoperation", b"RENAME") in call.scope["headers"] and not sub_path.strip("/"):
        raise Failed("subPath cannot be blank for a rename: a fileset's own location cannot be renamed")
    return {"fileLocation": f"{location.rstrip('/')}/{sub_path.lstrip('/')}" if sub_path else location}


@on("GET", FILESETS.item + "/files")
async def files(call: Call) -> Json:
    raise Unsupported("Lakemark does not read a fileset's storage; list the files at its location")


ROUTES = [*FILESETS.routes(), file_location, files]
