"""Schemas are containers. A nested one has its ancestors' names before its own, joined by colons."""

from urllib.parse import unquote

from lakemark.api.gravitino.errors import NonEmpty, Unsupported
from lakemark.api.gravitino.kinds import CreateRequest, Kind
from lakemark.api.gravitino.lifecycle import Lifecycle
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import PROPERTIES
from lakemark.catalog.assets import schemas
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import DEFAULT_SCHEMA
from lakemark.model.codec import Json
from lakemark.model.errors import NotEmpty
from lakemark.model.records import Node, Stored


def refuse_stand_in() -> Unsupported:
    return Unsupported(f'the schema "{DEFAULT_SCHEMA}" only shows what is in no schema; use its catalog or its tables')


class SchemaRequest(CreateRequest):
    def __post_init__(self) -> None:
        super().__post_init__()
        # The Python client percent-encodes it even in the body. No legal name holds a "%".
        self.name = unquote(self.name)


class Schemas(Kind[SchemaRequest]):
    word, plural, depth = "schema", "schemas", 2
    request, updates = SchemaRequest, PROPERTIES

    def find(self, scope: Scope, name: str) -> Node | None:
        steps = scope.steps(name)
        return None if steps is None else [scope.parent, *steps][-1]

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        """Every container, as most clients never ask for the children of one."""
        if parent := scope.call.text("parentSchema"):
            inner = scope.enter(parent)
            below = schemas.directly_in(scope.snapshot, [inner.parent]) if len(inner.chain) > 2 else []
            return [(f"{parent}:{node.segment}", node) for node in below]
        has_default = schemas.has_loose_assets(scope.snapshot, scope.parent)
        named: dict[str, Node] = {DEFAULT_SCHEMA: scope.parent} if has_default else {}
        prefixes, level = {scope.parent.id: ""}, [scope.parent]
        while level := schemas.directly_in(scope.snapshot, level):
            for node in level:
                name = f"{prefixes[node.parent or 0]}{node.segment}"
                named[name], prefixes[node.id] = node, f"{name}:"
        return list(named.items())

    def details(self, scope: Scope, stored: Stored) -> Json:
        return {"comment": "What is in no schema.", "properties": {}} if schemas.is_stand_in(stored.node) else {}

    def create(self, scope: Scope, request: SchemaRequest) -> None:
        *above, own = request.name.split(":")
        schemas.create(scope.transaction, scope.place, above, NewObject(own, request.comment, request.properties))

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        if schemas.is_stand_in(node):
            raise refuse_stand_in()
        schemas.alter(scope.transaction, node, wanted)

    def drop(self, scope: Scope, node: Node) -> None:
        try:
            schemas.drop(scope.transaction, node, scope.call.flag("cascade"))
        except NotEmpty:
            raise NonEmpty(self.word, DEFAULT_SCHEMA if schemas.is_stand_in(node) else node.name, "cascade") from None


SCHEMAS = Lifecycle(Schemas())
ROUTES = SCHEMAS.routes()
