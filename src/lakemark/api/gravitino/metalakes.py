"""Metalakes, and being in use, which catalogs share with them."""

from typing import ClassVar

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import InUse, NonEmpty, NotInUse
from lakemark.api.gravitino.kinds import Kind, check_pattern
from lakemark.api.gravitino.lifecycle import Lifecycle, require
from lakemark.api.gravitino.routing import body_of, editing, route
from lakemark.api.gravitino.scopes import AVAILABILITY, SYSTEM_KINDS, Scope, in_use
from lakemark.catalog.core import deletion
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.records import Node, Stored

IN_USE = "in-use"


class Switchable(Kind):
    aspects: ClassVar[tuple[str, ...]] = (AVAILABILITY,)
    name_pattern: str
    # The entity types that keep it from being dropped without force.
    contents: tuple[str, ...]

    def find(self, scope: Scope, name: str) -> Node | None:
        return next(iter(scope.steps(name) or ()), None)

    def check_name(self, scope: Scope, name: str) -> None:
        check_pattern(self.word, name, self.name_pattern)
        if name.lower() == "system":
            raise Invalid('the name "system" is reserved')

    def check_property(self, name: str, value: str | None) -> None:
        if name == IN_USE:
            raise Invalid(f'the property "{IN_USE}" is reserved; PATCH the {self.word} with "inUse" instead')

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        document["properties"][IN_USE] = str(in_use(stored)).lower()

    def check(self, scope: Scope, old: Json | None, new: Json) -> None:
        if old and old["properties"][IN_USE] == "false":
            raise NotInUse(self.word, old["name"])

    def stored_properties(self, properties: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in properties.items() if name != IN_USE}

    def drop(self, scope: Scope, node: Node) -> None:
        if not scope.call.flag("force"):
            if in_use(scope.view.load_one(node, AVAILABILITY)):
                raise InUse(self.word, node.name)
            if scope.view.has_child(node, *self.contents):
                raise NonEmpty(self.word, node.name, "force")
        scope.edit.hard_delete(node)


def switch_route(lifecycle: Lifecycle) -> HTTPRouteHandler:
    kind = lifecycle.kind

    async def switch(call: Call) -> Json:
        wanted = fields.need(await body_of(call), "inUse", bool)

        def work(scope: Scope) -> None:
            node = require(kind, scope, call.segment(kind.word))
            if in_use(scope.view.load_one(node, AVAILABILITY)) != wanted:
                scope.edit.put(node.urn, AVAILABILITY, {"inUse": wanted})

        await editing(call, kind.depth, work)
        return {}

    return route("PATCH", lifecycle.item, switch)


class Metalakes(Switchable):
    word, plural, depth, listed_as = "metalake", "metalakes", 0, None
    has_segment = False
    name_pattern, contents = r"[A-Za-z0-9_]{1,64}", SYSTEM_KINDS

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        found = sorted(scope.view.metalakes(), key=lambda node: node.id)
        return [(node.segment or "", node) for node in found if not _is_dormant(scope, node)]

    def is_taken(self, scope: Scope, name: str) -> bool:
        return (node := self.find(scope, name)) is not None and not _is_dormant(scope, node)

    def urn(self, scope: Scope, name: str) -> str:
        return urns.make("metalake", name)

    def mint(self, scope: Scope, document: Json) -> str:
        urn = self.urn(scope, document["name"])
        return urn if urn == urns.DEFAULT_METALAKE else super().mint(scope, document)

    def place(self, scope: Scope, urn: str) -> None:
        """It is a root."""

    def check(self, scope: Scope, old: Json | None, new: Json) -> None:
        super().check(scope, old, new)
        if old and old["name"] != new["name"] and "default" in (old["name"], new["name"]):
            raise Invalid('the metalake "default" always exists, under that name')

    def created(self, document: Json) -> Json:
        # Upstream's create reply lacks it, and its tests compare the maps.
        return {**document, "properties": self.stored_properties(document["properties"])}

    def drop(self, scope: Scope, node: Node) -> None:
        super().drop(scope, node)
        if node.urn == urns.DEFAULT_METALAKE:
            for tag in scope.view.tags(node):
                deletion.delete_everywhere(scope.edit, tag)
                scope.edit.hard_delete(tag)
            for aspect in scope.view.load([node], None)[0].aspects.keys() - {"metalakeKey"}:
                scope.edit.put(node.urn, aspect, None)


def _is_dormant(scope: Scope, node: Node) -> bool:
    """The default metalake, while it holds nothing and nobody has created it."""
    if node.urn != urns.DEFAULT_METALAKE or not scope.view.is_empty(node):
        return False
    return not scope.view.tags(node) and scope.view.load([node], None)[0].aspects.keys() <= {"metalakeKey"}


METALAKES = Lifecycle(Metalakes())
ROUTES = [*METALAKES.routes(), switch_route(METALAKES)]
