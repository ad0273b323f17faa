"""Tags, on both of Gravitino's route families."""

from urllib.parse import unquote

import msgspec

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Exists, Unsupported
from lakemark.api.gravitino.kinds import CreateRequest
from lakemark.api.gravitino.labels import AssociateRequest, Carried, Label
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.objects import IN_CATALOGS
from lakemark.api.gravitino.routing import METALAKE, on
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.governance import tags
from lakemark.catalog.governance.tag_inheritance import inherit, tags_carried
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import EdgeKind, Node


class TagAssociateRequest(AssociateRequest):
    add: list[str] | None = msgspec.field(default=None, name="tagsToAdd")
    remove: list[str] | None = msgspec.field(default=None, name="tagsToRemove")


class Tags(Label[CreateRequest]):
    word, plural, edge_kind, object_types = "tag", "tags", EdgeKind.TAG, IN_CATALOGS
    request, associate_request = CreateRequest, TagAssociateRequest

    def find(self, scope: Scope, name: str) -> Node | None:
        return next(iter(scope.snapshot.tags(scope.parent, name)), None)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        # Ingested tags can share a display name; the oldest has it here.
        named: dict[str, Node] = {}
        for tag in scope.snapshot.tags(scope.parent):
            named.setdefault(tag.name, tag)
        return list(named.items())

    def create(self, scope: Scope, request: CreateRequest) -> None:
        # This API lists a tag that is only in use, so to its clients that one exists.
        if self.find(scope, request.name):
            raise Exists(self.word, request.name)
        tags.create(scope.transaction, scope.parent, request.name, request.comment, request.properties)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        tags.alter(scope.transaction, node, wanted)

    def drop(self, scope: Scope, node: Node) -> None:
        tags.delete(scope.transaction, node)

    def by_level(self, scope: Scope, chain: list[Node]) -> list[Carried]:
        return [
            (one.tag, one.origin != "direct")
            for one in inherit(chain, tags_carried(scope.snapshot, chain), each_level=True)
        ]

    def attach(self, scope: Scope, node: Node, add: list[Node], remove: list[Node]) -> None:
        tags.attach(scope.transaction, [node], add, remove)


_KIND = Tags()
TAGS = Lifecycle(_KIND)


@on(["GET", "POST", "PUT", "DELETE"], METALAKE + "/tags/{rest:path}")
async def by_tag_or_object(call: Call) -> Json:
    """`tags/{tag}/objects` and the older `tags/{type}/{name}` overlap, and Litestar's router cannot backtrack."""
    parts = [unquote(part) for part in call.path_params["rest"].split("/") if part]
    match call.method, *parts:
        case "GET", name:
            return await TAGS.load(call, name)
        case "PUT", name:
            return await TAGS.alter(call, name)
        case "DELETE", name:
            return await TAGS.drop(call, name)
        case "GET", name, "objects":
            return await _KIND.objects(call, name)
        case "GET", type_, full_name:
            # This family's documentation promises a tag once for each level that carries it.
            return await _KIND.list_on(call, type_, full_name, each_level=True)
        case "POST", type_, full_name:
            return await _KIND.associate(call, type_, full_name)
        case "GET", type_, full_name, name:
            return await _KIND.load_on(call, type_, full_name, name)
    raise (NotFound if len(parts) > 3 else Unsupported)(f"there is no route {call.method} {clip(call.scope['path'])}")


ROUTES = [*TAGS.collection_routes(), by_tag_or_object, *_KIND.object_routes()]
