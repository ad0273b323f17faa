"""What sets one kind of object apart in this API. lifecycle.py has what they all share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from lakemark.api.gravitino.errors import Unsupported
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import COMMON, Update
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.core import deletion
from lakemark.model import json_fields
from lakemark.model.bodies import Body, Text
from lakemark.model.codec import Json
from lakemark.model.records import Node, Stored


class CreateRequest(Body, kw_only=True, forbid_unknown_fields=True):
    name: Text
    comment: str | None = None
    properties: Mapping[str, str] = {}

    def new_object(self) -> NewObject:
        return NewObject(self.name, self.comment, self.properties)


R = TypeVar("R", bound=CreateRequest)


class Kind(ABC, Generic[R]):
    word: ClassVar[str]
    plural: ClassVar[str]
    # How many names its scope has: 0 for a metalake, 3 for what is in a schema.
    depth: ClassVar[int]
    # The one type of catalog that can hold it, if there is one.
    catalog_type: ClassVar[str | None] = None
    request: type[R]
    updates: ClassVar[tuple[type[Update], ...]] = COMMON
    # The aspects that `details` and `own_part` read.
    aspects: ClassVar[tuple[str, ...]] = ()
    # What a listing gives without `details=true`; None if it always gives documents.
    listed_as: ClassVar[str | None] = "identifiers"
    has_details_listing: ClassVar[bool] = False

    @property
    def sought_within(self) -> tuple[str, ...]:
        """The parents whose absence a load or an alter reports as this object's."""
        return ("schema",) if self.depth == 3 else ()

    @abstractmethod
    def find(self, scope: Scope, name: str) -> Node | None: ...

    @abstractmethod
    def listing(self, scope: Scope) -> list[tuple[str, Node]]: ...

    @abstractmethod
    def create(self, scope: Scope, request: R) -> None: ...

    @abstractmethod
    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: Any) -> None:
        """`scope` is where it is to live, and `own` is what the updates have made of `own_part`."""

    def drop(self, scope: Scope, node: Node) -> None:
        deletion.delete_subtree(scope.transaction, node)

    def own_part(self, scope: Scope, stored: Stored) -> Any:
        """What this kind's own updates work on."""
        return None

    def details(self, scope: Scope, stored: Stored) -> Json:
        """This kind's own fields in a reply."""
        return {}

    def created(self, document: Json) -> Json:
        """What the reply to a create shows."""
        return document

    def check_scope(self, scope: Scope) -> None:
        """Refuse a place that cannot hold this kind. A catalog that came from ingestion has no type, and holds any."""
        if self.catalog_type and (type_ := scope.place.settings.get("type", self.catalog_type)) != self.catalog_type:
            raise Unsupported(f'the catalog "{scope.names[1]}" is of type {type_}, which has no {self.plural}')

    def check_property(self, name: str, value: str | None) -> None:
        """Called for each property that a request sets, or with None removes."""
        json_fields.not_blank(name, "a property's name")


class Asset(Kind[R]):
    """A DataHub asset in a schema."""

    depth = 3
    entity: ClassVar[str] = "dataset"
    # An aspect that tells it from the other kinds of asset that can be its siblings.
    telling_aspect: ClassVar[str | None] = None

    def is_one(self, stored: Stored, ingested: bool) -> bool:
        """`ingested` says that the catalog has no type."""
        return True

    def claims(self, stored: Stored, catalog_type: str | None) -> bool:
        fits = stored.node.kind == self.entity and stored.node.exists and catalog_type in (None, self.catalog_type)
        return fits and self.is_one(stored, catalog_type is None)

    def find(self, scope: Scope, name: str) -> Node | None:
        named = (scope.snapshot.child(parent, name) for parent in scope.place.parents)
        return next(iter(self.among(scope, [node for node in named if node])), None)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        found = self.among(scope, scope.snapshot.children(scope.place.parents, self.entity))
        return list({node.segment or "": node for node in found}.items())

    def among(self, scope: Scope, nodes: list[Node]) -> list[Node]:
        loaded = scope.snapshot.load(nodes, [self.telling_aspect] if self.telling_aspect else [])
        return [stored.node for stored in loaded if self.claims(stored, scope.place.settings.get("type"))]
