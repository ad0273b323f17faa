"""Tags, on both of Gravitino's route families."""

from urllib.parse import unquote

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Unsupported
from lakemark.api.gravitino.labels import Carried, Label
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.objects import IN_CATALOGS
from lakemark.api.gravitino.routing import METALAKE, on
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.governance import tags
from lakemark.catalog.governance.tag_inheritance import inherit, tags_carried
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import EdgeKind, Node


class Tags(Label):
    word, plural, role, object_types = "tag", "tags", EdgeKind.TAG, IN_CATALOGS

    def find(self, scope: Scope, name: str) -> Node | None:
        return next(iter(scope.view.tags(scope.parent, name)), None)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        # Ingested tags can share a display name; the oldest has it here.
        named: dict[str, Node] = {}
        for tag in scope.view.tags(scope.parent):
            named.setdefault(tag.name, tag)
        return list(named.items())

    def place(self, scope: Scope, urn: str) -> None:
        if scope.parent.urn != urns.DEFAULT_METALAKE:
            super().place(scope, urn)

    def by_level(self, scope: Scope, chain: list[Node]) -> list[Carried]:
        return [
            (one.tag, one.origin != "direct")
            for one in inherit(chain, tags_carried(scope.view, chain), each_level=True)
        ]

    def attach(self, scope: Scope, node: Node, add: list[Node], remove: list[Node]) -> None:
        tags.attach(scope.edit, [node], add, remove)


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
