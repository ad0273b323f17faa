"""The steps of creating and altering that metalakes, schemas, tables and the other kinds of object share."""

from collections.abc import Mapping
from functools import partial

from msgspec import Struct

from lakemark.catalog.assets import descriptions
from lakemark.catalog.assets.places import Place, put_in
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.governance import owners
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.errors import AlreadyExists, clip
from lakemark.model.records import Node


class NewObject(Struct):
    name: str
    description: str | None = None
    properties: Mapping[str, str] = {}


class Alteration(Struct):
    """What an object is to be. Only what differs from today is written."""

    description: str | None
    properties: Mapping[str, str]
    # None keeps its name.
    name: str | None = None


def name_taken(name: str) -> AlreadyExists:
    return AlreadyExists(f'the name "{clip(name)}" is taken')


def declare(edit: Editor, urn: str, new: NewObject) -> None:
    edit.create(urn, new.name, new.description, new.properties)
    owners.give_to_creator(edit, urn)


def redescribe(edit: Editor, node: Node, wanted: Alteration) -> None:
    """Its description and its properties."""
    (stored,) = edit.described([node])
    if wanted.description != description_of(stored):
        descriptions.describe(edit, node, wanted.description)
    if wanted.properties != properties_of(stored):
        edit.set_properties(node, wanted.properties)


def create_asset(edit: Editor, place: Place, new: NewObject, sub_type: str, kind: str = "dataset") -> str:
    """Gives its URN."""
    _claim_name(edit, place, new.name, sub_type)
    urn = edit.new_urn(new.name, partial(place.urn_of, kind))
    declare(edit, urn, new)
    put_in(edit, place, urn, sub_type)
    return urn


def alter_asset(edit: Editor, place: Place, asset: Node, wanted: Alteration, sub_type: str) -> None:
    """A renamed asset keeps its URN, and also answers to the URN of its new name in `place`."""
    if wanted.name is not None:
        _claim_name(edit, place, wanted.name, sub_type)
        edit.rename(asset, wanted.name, place.urn_of(asset.kind, wanted.name))
    redescribe(edit, asset, wanted)


def _claim_name(edit: Editor, place: Place, name: str, sub_type: str) -> None:
    """All kinds of asset in a schema share one name space."""
    place.check_name(sub_type.lower(), name)
    if any(edit.child(parent, name) for parent in place.parents):
        raise name_taken(name)
    edit.free_name(place.parent, name)
