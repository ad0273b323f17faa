"""What sets one kind of object apart. lifecycle.py has what they all share.

An object is handled as its *document*: the JSON that Gravitino's API shows for it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import Unsupported
from lakemark.api.gravitino.scopes import Scope
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.minting import scoped
from lakemark.model.placement import INSTANCE, PLACEMENT
from lakemark.model.records import Node, Stored

# Changes a document in place, as an item of "updates" says.
Change = Callable[[Json, Json], None]
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_/=-]{0,63}"
_NAMES_BY_PROVIDER = {"jdbc-mysql": r"[\w$/=-]{1,64}", "jdbc-postgresql": r"(?:[^\W\d]|/)[\w$/=-]{0,62}"}


def _rename(document: Json, change: Json) -> None:
    document["name"] = fields.text(change, "newName")


def _update_comment(document: Json, change: Json) -> None:
    document["comment"] = fields.maybe(change, "newComment", str)


def _set_property(document: Json, change: Json) -> None:
    document["properties"][fields.text(change, "property")] = fields.text(change, "value")


def _remove_property(document: Json, change: Json) -> None:
    document["properties"].pop(fields.text(change, "property"), None)


RENAME: Mapping[str, Change] = {"rename": _rename}
COMMENT: Mapping[str, Change] = {"updateComment": _update_comment}
PROPERTIES: Mapping[str, Change] = {"setProperty": _set_property, "removeProperty": _remove_property}
COMMON = {**RENAME, **COMMENT, **PROPERTIES}


def public(document: Json) -> Json:
    """Fields that begin with an underscore are this door's notes to itself."""
    return {name: value for name, value in document.items() if name[:1] != "_"}


def check_pattern(word: str, name: str, pattern: str) -> None:
    if not re.fullmatch(pattern, name):
        raise Invalid(f'the {word} name "{clip(name)}" must match {pattern}')


def check_member_name(scope: Scope, word: str, name: str) -> None:
    """For anything inside a catalog."""
    check_pattern(word, name, _NAMES_BY_PROVIDER.get(scope.settings.get("provider", ""), _NAME))


class Kind(ABC):
    word: ClassVar[str]
    plural: ClassVar[str]
    # How many names its scope has: 0 for a metalake, 3 for what is in a schema.
    depth: ClassVar[int]
    # The fields of a create request besides name, comment and properties; None to ignore unknown ones.
    create_fields: ClassVar[str | None] = ""
    # The aspects that `details` reads.
    aspects: ClassVar[tuple[str, ...]] = ()
    changes: ClassVar[Mapping[str, Change]] = COMMON
    # What a listing gives without `details=true`; None if it always gives documents.
    listed_as: ClassVar[str | None] = "identifiers"
    has_details_listing: ClassVar[bool] = False
    # Whether it shares one name space with its siblings in the tree.
    has_segment: ClassVar[bool] = True

    @abstractmethod
    def find(self, scope: Scope, name: str) -> Node | None: ...

    @abstractmethod
    def listing(self, scope: Scope) -> list[tuple[str, Node]]: ...

    def urn(self, scope: Scope, name: str) -> str:
        """The URN that a name stands for."""
        return urns.make(self.word, scoped(scope.parent.urn, name))

    def alias(self, scope: Scope, node: Node, name: str) -> str | None:
        """The URN that a renamed object also answers to."""
        return self.urn(scope, name)

    def check_scope(self, scope: Scope) -> None:
        """Refuse a place that cannot hold this kind."""

    def requested_name(self, given: str) -> str:
        return given

    def check_name(self, scope: Scope, name: str) -> None:
        check_member_name(scope, self.word, name)

    def check_property(self, name: str, value: str | None) -> None:
        """Called for each property that a request sets, or with None removes."""

    def is_taken(self, scope: Scope, name: str) -> bool:
        return self.find(scope, name) is not None

    def mint(self, scope: Scope, document: Json) -> str:
        if self.has_segment:
            scope.edit.free_name(scope.parent, document["name"])
        return scope.edit.new_urn(document["name"], lambda name: self.urn(scope, name))

    def read(self, scope: Scope, body: Json, document: Json) -> None:
        """Add this kind's own fields of a create request to the new document."""

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        """Add this kind's own fields to the document of a stored object."""

    def shown(self, document: Json) -> Json:
        return public(document)

    def created(self, document: Json) -> Json:
        """What the reply to a create shows."""
        return document

    def check(self, scope: Scope, old: Json | None, new: Json) -> None:
        """Refuse a document, once all of a request's changes are in it."""

    def destination(self, scope: Scope, document: Json) -> Scope:
        """Where an altered object is to live."""
        return scope

    def place(self, scope: Scope, urn: str) -> None:
        scope.edit.update(urn, PLACEMENT, parent=scope.parent.urn)

    def write(self, scope: Scope, urn: str, old: Json | None, new: Json) -> None:
        """Store this kind's own fields."""

    def stored_properties(self, properties: dict[str, str]) -> dict[str, str]:
        return properties

    def drop(self, scope: Scope, node: Node) -> None:
        scope.edit.hard_delete(node)


class Asset(Kind):
    """A DataHub asset in a schema."""

    depth = 3
    entity: ClassVar[str] = "dataset"
    catalog_type: ClassVar[str]
    # An aspect that tells it from the other kinds of asset that can be its siblings.
    telling_aspect: ClassVar[str | None] = None

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        """`ingested` says that the catalog has no type."""
        return True

    def claims(self, stored: Stored, catalog_type: str | None) -> bool:
        fits = stored.node.kind == self.entity and stored.node.exists and catalog_type in (None, self.catalog_type)
        return fits and self.is_one(stored, catalog_type is None)

    def check_scope(self, scope: Scope) -> None:
        if (type_ := scope.settings.get("type", self.catalog_type)) != self.catalog_type:
            raise Unsupported(f'the catalog "{scope.names[1]}" is of type {type_}, which has no {self.plural}')

    def find(self, scope: Scope, name: str) -> Node | None:
        named = (scope.view.child(parent, name) for parent in scope.parents)
        return next(iter(self.among(scope, [node for node in named if node])), None)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        found = self.among(scope, scope.view.children(scope.parents, self.entity))
        return list({node.segment or "": node for node in found}.items())

    def among(self, scope: Scope, nodes: list[Node]) -> list[Node]:
        loaded = scope.view.load(nodes, [self.telling_aspect] if self.telling_aspect else [])
        return [stored.node for stored in loaded if self.claims(stored, scope.settings.get("type"))]

    def is_taken(self, scope: Scope, name: str) -> bool:
        return any(scope.view.child(parent, name) for parent in scope.parents)

    def urn(self, scope: Scope, name: str) -> str:
        return scope.minter.asset(self.entity, scope.path_to(name))

    def place(self, scope: Scope, urn: str) -> None:
        place_in_system(scope, urn, self.word.title())


def place_in_system(scope: Scope, urn: str, sub_type: str) -> None:
    """With the aspects that a connector would send."""
    edit, parent = scope.edit, scope.parent
    edit.put(urn, INSTANCE, scope.minter.platform_instance)
    edit.put(urn, "container", {"container": parent.urn} if parent.kind == "container" else None)
    edit.update(urn, PLACEMENT, parent=parent.urn if parent.kind == "dataset" else None)
    if not edit.current(urn, "subTypes"):
        edit.put(urn, "subTypes", {"typeNames": [sub_type]})
    if urns.kind_of(urn) != "container" and edit.current(urn, "browsePathsV2"):
        edit.put(urn, "browsePathsV2", {"path": [{"id": node.urn, "urn": node.urn} for node in scope.chain[2:]]})
