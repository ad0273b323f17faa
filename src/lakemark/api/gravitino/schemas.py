"""Schemas are containers. A nested one has its ancestors' names before its own, joined by colons."""

from urllib.parse import unquote

from lakemark.api.gravitino.errors import NonEmpty, Unsupported
from lakemark.api.gravitino.kinds import PROPERTIES, Kind, check_member_name, place_in_system
from lakemark.api.gravitino.lifecycle import Lifecycle, create
from lakemark.api.gravitino.scopes import DEFAULT_SCHEMA, SYSTEM_KINDS, Scope
from lakemark.model.codec import Json
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored

_ASSETS = ("dataset", "mlModel", "function")
_DEEPEST = 16


def is_stand_in(node: Node) -> bool:
    """Whether a schema is the default one that no container backs; its node is then the catalog's."""
    return node.kind in SYSTEM_KINDS


def refuse_stand_in() -> Unsupported:
    return Unsupported(f'the schema "{DEFAULT_SCHEMA}" only shows what is in no schema; use its catalog or its tables')


def _schemas_in(scope: Scope, parents: list[Node]) -> list[Node]:
    """A dataset that holds others is a schema as well as a table."""
    return scope.view.children(parents, "container") + scope.view.holding_assets(parents)


class Schemas(Kind):
    word, plural, depth, changes = "schema", "schemas", 2, PROPERTIES

    def find(self, scope: Scope, name: str) -> Node | None:
        steps = scope.steps(name)
        return None if steps is None else [scope.parent, *steps][-1]

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        """Every container, as most clients never ask for the children of one."""
        if parent := scope.call.text("parentSchema"):
            inner = scope.enter(parent)
            below = _schemas_in(scope, [inner.parent]) if len(inner.chain) > 2 else []
            return [(f"{parent}:{node.segment}", node) for node in below]
        named: dict[str, Node] = {DEFAULT_SCHEMA: scope.parent} if scope.has_loose_assets else {}
        prefixes, level = {scope.parent.id: ""}, [scope.parent]
        while level := _schemas_in(scope, level):
            for node in level:
                name = f"{prefixes[node.parent or 0]}{node.segment}"
                named[name], prefixes[node.id] = node, f"{name}:"
        return list(named.items())

    def requested_name(self, given: str) -> str:
        # The Python client percent-encodes it even in the body. No legal name holds a "%".
        return unquote(given)

    def check_name(self, scope: Scope, name: str) -> None:
        for part in name.split(":", _DEEPEST - 1):
            check_member_name(scope, self.word, part)

    def is_taken(self, scope: Scope, name: str) -> bool:
        above, _, own = name.rpartition(":")
        holder = self.find(scope, above) if above else scope.parent
        return holder is not None and (scope.steps(name) is not None or scope.view.child(holder, own) is not None)

    def destination(self, scope: Scope, document: Json) -> Scope:
        above = document["name"].rpartition(":")[0]
        return scope.enter(above) if above and "audit" not in document else scope

    def urn(self, scope: Scope, name: str) -> str:
        return scope.minter.container(scope.path_to(name))

    def mint(self, scope: Scope, document: Json) -> str:
        above, _, own = document["name"].rpartition(":")
        if above and scope.steps(above) is None:
            create(self, scope, {"name": above})
        return super().mint(self.destination(scope, document), {"name": own})

    def place(self, scope: Scope, urn: str) -> None:
        place_in_system(scope, urn, "Schema")
        # A connector would move it into a container for the database, and so rename it.
        if scope.minter.database and len(scope.chain) == 2:
            scope.edit.update(urn, PLACEMENT, parent=scope.parent.urn)

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        if is_stand_in(stored.node):
            document.update(comment="What is in no schema.", properties={}, _stand_in=True)

    def check(self, scope: Scope, old: Json | None, new: Json) -> None:
        if "_stand_in" in new:
            raise refuse_stand_in()

    def drop(self, scope: Scope, node: Node) -> None:
        contents = scope.view.children([node], *_ASSETS) if is_stand_in(node) else [node]
        if not (scope.call.flag("cascade") or scope.view.is_empty(node)):
            raise NonEmpty(self.word, DEFAULT_SCHEMA if is_stand_in(node) else node.name, "cascade")
        for doomed in contents:
            scope.edit.hard_delete(doomed)


SCHEMAS = Lifecycle(Schemas())
ROUTES = SCHEMAS.routes()
