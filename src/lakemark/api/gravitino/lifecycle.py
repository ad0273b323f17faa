"""List, create, load, alter and drop, written once for every kind of object."""

from collections.abc import Sequence
from typing import Any

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import NoSuch, refusing_taken
from lakemark.api.gravitino.kinds import Kind, R
from lakemark.api.gravitino.routing import CATALOG, METALAKE, SCHEMA, Handler, editing, json_of, reading, route, seeking
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import AlterRequest, Draft, RemoveProperty, SetProperty, Update
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model import bodies, json_fields, urns
from lakemark.model.codec import Json
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.records import Node, Stored, iso_time


def audit(created: tuple[str, int], modified: tuple[str, int] | None) -> Json:
    """From (actor, time) pairs."""
    facts = {"creator": urns.short_name(created[0]), "createTime": iso_time(created[1])}
    if modified:
        facts.update(lastModifier=urns.short_name(modified[0]), lastModifiedTime=iso_time(modified[1]))
    return facts


def audit_of(stored: Stored) -> Json:
    if not stored.aspects:
        return audit(("urn:li:corpuser:unknown", 0), None)
    first = min(stored.aspects.values(), key=lambda aspect: aspect.created_time)
    last = max((aspect.change for aspect in stored.aspects.values()), key=lambda change: change.revision)
    is_modified = last.time > first.created_time or last.version > 1
    return audit((first.created_actor, first.created_time), (last.actor, last.time) if is_modified else None)


def show(kind: Kind[Any], scope: Scope, named: Sequence[tuple[str, Node]]) -> list[Json]:
    described = scope.snapshot.described([node for _, node in named], *kind.aspects)
    return [document(kind, scope, name, stored) for (name, _), stored in zip(named, described, strict=True)]


def document(kind: Kind[Any], scope: Scope, name: str, stored: Stored) -> Json:
    """The JSON that this API shows for an object."""
    shared = {"name": name, "comment": description_of(stored), "properties": properties_of(stored)}
    return json_fields.compact({**shared, **kind.details(scope, stored), "audit": audit_of(stored)})


def require(kind: Kind[Any], scope: Scope, name: str) -> Node:
    kind.check_scope(scope)
    if (node := kind.find(scope, name)) is None:
        raise NoSuch(kind.word, name)
    return node


def load(kind: Kind[Any], scope: Scope, name: str) -> Json:
    return show(kind, scope, [(name, require(kind, scope, name))])[0]


def list_all(kind: Kind[Any], scope: Scope) -> Json:
    kind.check_scope(scope)
    named = kind.listing(scope)
    if kind.listed_as is None or (kind.has_details_listing and scope.call.flag("details")):
        return {kind.plural: show(kind, scope, named)}
    if kind.listed_as == "names":
        return {"names": [name for name, _ in named]}
    return {"identifiers": [{"namespace": scope.names, "name": name} for name, _ in named]}


def create_request(kind: Kind[R], scope: Scope, body: Json) -> R:
    kind.check_scope(scope)
    request = bodies.parse(body, kind.request, f"a {kind.word}")
    for name, value in request.properties.items():
        kind.check_property(name, value)
    return request


def create(kind: Kind[Any], scope: Scope, body: Json) -> Json:
    request = create_request(kind, scope, body)
    with refusing_taken(kind.word, request.name):
        kind.create(scope, request)
    return load(kind, scope, request.name)


def drafted(kind: Kind[Any], scope: Scope, name: str, body: Json) -> tuple[Stored, Draft[Any]]:
    """An object as it is, and as a request's updates would leave it."""

    def check(update: Update) -> None:
        if isinstance(update, SetProperty | RemoveProperty):
            kind.check_property(update.property, update.value if isinstance(update, SetProperty) else None)

    (stored,) = scope.snapshot.described([require(kind, scope, name)], *kind.aspects)
    draft = Draft(name, description_of(stored), dict(properties_of(stored)), kind.own_part(scope, stored))
    bodies.parse(body, AlterRequest).apply(draft, kind.updates, check)
    return stored, draft


def alter(kind: Kind[Any], scope: Scope, name: str, body: Json) -> Json:
    stored, draft = drafted(kind, scope, name, body)
    if draft.schema is not None:
        scope = Scope(scope.call, scope.snapshot).enter(*scope.names[:2], draft.schema)
    wanted = Alteration(draft.comment, draft.properties, draft.name if draft.name != name else None)
    with refusing_taken(kind.word, draft.name):
        kind.alter(scope, stored.node, wanted, draft.own)
    return load(kind, scope, draft.name)


def drop(kind: Kind[Any], scope: Scope, name: str) -> bool:
    kind.check_scope(scope)
    if (node := kind.find(scope, name)) is not None:
        kind.drop(scope, node)
    return node is not None


class Lifecycle:
    """The five routes of a kind."""

    def __init__(self, kind: Kind[Any]) -> None:
        self.kind = kind
        self.collection = f"{('/api', METALAKE, CATALOG, SCHEMA)[kind.depth]}/{kind.plural}"
        self.item = f"{self.collection}/{{{kind.word}:str}}"

    async def list(self, call: Call) -> Json:
        return await reading(call, self.kind.depth, lambda scope: list_all(self.kind, scope))

    async def create(self, call: Call) -> Json:
        kind, body = self.kind, await json_of(call)
        return {kind.word: kind.created(await editing(call, kind.depth, lambda scope: create(kind, scope, body)))}

    async def load(self, call: Call, name: str | None = None) -> Json:
        kind, named = self.kind, name or call.segment(self.kind.word)
        with seeking(call, kind.word, named, kind.sought_within):
            return {kind.word: await reading(call, kind.depth, lambda scope: load(kind, scope, named), quick=True)}

    async def alter(self, call: Call, name: str | None = None) -> Json:
        kind, named, body = self.kind, name or call.segment(self.kind.word), await json_of(call)
        with seeking(call, kind.word, named, kind.sought_within):
            return {kind.word: await editing(call, kind.depth, lambda scope: alter(kind, scope, named, body))}

    async def drop(self, call: Call, name: str | None = None) -> Json:
        kind, named = self.kind, name or call.segment(self.kind.word)
        try:
            return {"dropped": await editing(call, kind.depth, lambda scope: drop(kind, scope, named))}
        except NoSuch:
            return {"dropped": False}

    def collection_routes(self) -> Sequence[HTTPRouteHandler]:
        return [route("GET", self.collection, self.list), route("POST", self.collection, self.create)]

    def routes(self, load: Handler | None = None) -> Sequence[HTTPRouteHandler]:
        return [
            *self.collection_routes(),
            route("GET", self.item, load or self.load),
            route("PUT", self.item, self.alter),
            route("DELETE", self.item, self.drop),
        ]
