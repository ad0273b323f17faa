"""List, create, load, alter and drop, written once for every kind of object."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import Exists, NoSuch
from lakemark.api.gravitino.fields import Strings
from lakemark.api.gravitino.kinds import PROPERTIES, Change, Kind
from lakemark.api.gravitino.routing import CATALOG, METALAKE, SCHEMA, Handler, body_of, editing, reading, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.assets import descriptions
from lakemark.catalog.governance import owners
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.errors import AlreadyExists, LakemarkError, TooLarge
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


def _documents(kind: Kind, scope: Scope, named: Sequence[tuple[str, Node]]) -> list[Json]:
    documents = []
    for (name, _), stored in zip(named, scope.view.described([n for _, n in named], *kind.aspects), strict=True):
        document = {"name": name, "comment": description_of(stored), "properties": properties_of(stored)}
        kind.details(scope, stored, document)
        documents.append({**document, "audit": audit_of(stored)})
    return documents


def show(kind: Kind, scope: Scope, named: Sequence[tuple[str, Node]]) -> list[Json]:
    return [fields.compact(kind.shown(document)) for document in _documents(kind, scope, named)]


def require(kind: Kind, scope: Scope, name: str) -> Node:
    kind.check_scope(scope)
    if (node := kind.find(scope, name)) is None:
        raise NoSuch(kind.word, name)
    return node


def load(kind: Kind, scope: Scope, name: str) -> Json:
    return show(kind, scope, [(name, require(kind, scope, name))])[0]


def list_all(kind: Kind, scope: Scope) -> Json:
    kind.check_scope(scope)
    named = kind.listing(scope)
    if kind.listed_as is None or (kind.has_details_listing and scope.call.flag("details")):
        return {kind.plural: show(kind, scope, named)}
    if kind.listed_as == "names":
        return {"names": [name for name, _ in named]}
    return {"identifiers": [{"namespace": scope.names, "name": name} for name, _ in named]}


def new_document(kind: Kind, scope: Scope, body: Json) -> Json:
    kind.check_scope(scope)
    if kind.create_fields is not None:
        fields.record(body, f"a {kind.word}", f"name comment properties {kind.create_fields}")
    name, properties = kind.requested_name(fields.text(body, "name")), fields.maybe(body, "properties", Strings) or {}
    kind.check_name(scope, name)
    for key, value in properties.items():
        kind.check_property(fields.text({"a property's name": key}, "a property's name"), value)
    document = {"name": name, "comment": fields.maybe(body, "comment", str), "properties": properties}
    kind.read(scope, body, document)
    kind.check(scope, None, document)
    if kind.is_taken(scope, name):
        raise Exists(kind.word, name)
    return document


def create(kind: Kind, scope: Scope, body: Json) -> Json:
    document = new_document(kind, scope, body)
    name, edit = document["name"], scope.edit
    try:
        urn = kind.mint(scope, document)
    except AlreadyExists as error:
        raise Exists(kind.word, name, str(error)) from None
    # A nested schema's own name is the last part of its full one.
    own_name = name.rpartition(":")[2] if kind.word == "schema" else name
    edit.create(urn, own_name, document["comment"], kind.stored_properties(document["properties"]))
    kind.place(kind.destination(scope, document), urn)
    owners.give_to_creator(edit, urn)
    kind.write(scope, urn, None, document)
    edit.flush()
    return load(kind, scope, name)


def changed(document: Json, body: Json, changes: Mapping[str, Change], kind: Kind | None = None) -> Json:
    """A copy of a document with a request's updates applied in order."""
    updates = fields.need(body, "updates", list[object])
    if len(updates) > limits.UPDATES:
        raise TooLarge(f"the request has {len(updates):,} updates; the limit is {limits.UPDATES:,}")
    new = deepcopy(document)
    for number, given in enumerate(updates, 1):
        try:
            update = fields.record(given, "it")
            type_ = fields.choice(update, "@type", changes)
            changes[type_](new, update)
            if kind and type_ in PROPERTIES:
                kind.check_property(update["property"], update["value"] if type_ == "setProperty" else None)
        except LakemarkError as error:
            raise error.within(f"update {number}") from None
    return new


def altered(kind: Kind, scope: Scope, name: str, body: Json) -> tuple[Node, Json, Json]:
    node = require(kind, scope, name)
    (old,) = _documents(kind, scope, [(name, node)])
    new = changed(old, body, kind.changes, kind)
    kind.check(scope, old, new)
    return node, old, new


def alter(kind: Kind, scope: Scope, name: str, body: Json) -> Json:
    node, old, new = altered(kind, scope, name, body)
    edit, target = scope.edit, kind.destination(scope, new)
    has_moved = "_schema" in new and target.names != scope.names
    if new["name"] != name or has_moved:
        kind.check_name(target, new["name"])
        if kind.is_taken(target, new["name"]):
            raise Exists(kind.word, new["name"])
        if kind.has_segment:
            edit.free_name(target.parent, new["name"])
        edit.rename(node, new["name"], kind.alias(target, node, new["name"]))
    if has_moved:
        kind.place(target, node.urn)
    if new["comment"] != old["comment"]:
        descriptions.describe(edit, node, new["comment"])
    if new["properties"] != old["properties"]:
        edit.set_properties(node, kind.stored_properties(new["properties"]))
    kind.write(target, node.urn, old, new)
    edit.flush()
    return load(kind, target, new["name"])


def drop(kind: Kind, scope: Scope, name: str) -> bool:
    kind.check_scope(scope)
    if (node := kind.find(scope, name)) is not None:
        kind.drop(scope, node)
    return node is not None


class Lifecycle:
    """The five routes of a kind."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.collection = f"{('/api', METALAKE, CATALOG, SCHEMA)[kind.depth]}/{kind.plural}"
        self.item = f"{self.collection}/{{{kind.word}:str}}"

    async def list(self, call: Call) -> Json:
        return await reading(call, self.kind.depth, lambda scope: list_all(self.kind, scope))

    async def create(self, call: Call) -> Json:
        kind, body = self.kind, await body_of(call)
        return {kind.word: kind.created(await editing(call, kind.depth, lambda scope: create(kind, scope, body)))}

    async def load(self, call: Call, name: str | None = None) -> Json:
        kind, named = self.kind, name or call.segment(self.kind.word)
        return {kind.word: await reading(call, kind.depth, lambda scope: load(kind, scope, named), quick=True)}

    async def alter(self, call: Call, name: str | None = None) -> Json:
        kind, named, body = self.kind, name or call.segment(self.kind.word), await body_of(call)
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
