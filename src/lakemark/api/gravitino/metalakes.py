"""Metalakes, and being in use, which catalogs share with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import InUse, NonEmpty, NotInUse
from lakemark.api.gravitino.kinds import CreateRequest, Kind, R
from lakemark.api.gravitino.lifecycle import Lifecycle, require
from lakemark.api.gravitino.routing import body_of, editing, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.assets import metalakes
from lakemark.catalog.assets.availability import AVAILABILITY, StillInUse, in_use, set_in_use
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model.bodies import Body
from lakemark.model.codec import Json
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Invalid, NotEmpty
from lakemark.model.records import Node, Stored

IN_USE = "in-use"


class SwitchRequest(Body):
    in_use: bool


class Switchable(Kind[R]):
    aspects: ClassVar[tuple[str, ...]] = (AVAILABILITY,)

    def find(self, scope: Scope, name: str) -> Node | None:
        return next(iter(scope.steps(name) or ()), None)

    def check_property(self, name: str, value: str | None) -> None:
        super().check_property(name, value)
        if name == IN_USE:
            raise Invalid(f'the property "{IN_USE}" is reserved; PATCH the {self.word} with "inUse" instead')

    def details(self, scope: Scope, stored: Stored) -> Json:
        return {"properties": {**properties_of(stored), IN_USE: str(in_use(stored)).lower()}}

    def require_in_use(self, stored: Stored) -> None:
        if not in_use(stored):
            raise NotInUse(self.word, stored.node.name)

    @contextmanager
    def refusing_drop(self, node: Node) -> Iterator[None]:
        try:
            yield
        except StillInUse:
            raise InUse(self.word, node.name) from None
        except NotEmpty:
            raise NonEmpty(self.word, node.name, "force") from None


def switch_route(lifecycle: Lifecycle) -> HTTPRouteHandler:
    kind = lifecycle.kind

    async def switch(call: Call) -> Json:
        wanted, name = (await body_of(call, SwitchRequest)).in_use, call.segment(kind.word)
        await editing(call, kind.depth, lambda scope: set_in_use(scope.transaction, require(kind, scope, name), wanted))
        return {}

    return route("PATCH", lifecycle.item, switch)


class Metalakes(Switchable[CreateRequest]):
    word, plural, depth, listed_as = "metalake", "metalakes", 0, None
    request = CreateRequest

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        return [(node.segment or "", node) for node in metalakes.listed(scope.snapshot)]

    def create(self, scope: Scope, request: CreateRequest) -> None:
        metalakes.create(scope.transaction, request.new_object())

    def created(self, document: Json) -> Json:
        # Upstream's create reply lacks it, and its tests compare the maps.
        return {**document, "properties": {key: v for key, v in document["properties"].items() if key != IN_USE}}

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        self.require_in_use(scope.snapshot.load_one(node, AVAILABILITY))
        metalakes.alter(scope.transaction, node, wanted)

    def drop(self, scope: Scope, node: Node) -> None:
        with self.refusing_drop(node):
            metalakes.drop(scope.transaction, node, scope.call.flag("force"))


METALAKES = Lifecycle(Metalakes())
ROUTES = [*METALAKES.routes(), switch_route(METALAKES)]
