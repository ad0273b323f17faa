"""Models are DataHub's `mlModel`. Each version is an entity below its model."""

from collections.abc import Callable

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import Duplicate, NoSuch
from lakemark.api.gravitino.fields import Strings
from lakemark.api.gravitino.kinds import COMMENT, PROPERTIES, Asset, Change
from lakemark.api.gravitino.lifecycle import Lifecycle, audit_of, changed, require
from lakemark.api.gravitino.routing import body_of, editing, on, reading, route
from lakemark.api.gravitino.scopes import Scope
from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.errors import Invalid, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node, Stored

_COUNTER, _VERSION, _INFO = "modelVersionCounter", "modelVersion", "modelVersionInfo"
_UNNAMED, _DEFAULT_URI = "unknown", "default-uri-name"


class Models(Asset):
    word, plural, catalog_type, entity, aspects = "model", "models", "model", "mlModel", (_COUNTER,)

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        # Despite its name, the number that the next version will get.
        document["latestVersion"] = stored.value(_COUNTER).get("next", 0)


MODELS = Lifecycle(Models())


def _uri_name(version: Json, change: Json) -> str:
    uris = version["uris"]
    name = fields.maybe(change, "uriName", str) or (next(iter(uris)) if len(uris) == 1 else _UNNAMED)
    if name not in uris:
        raise NoSuch("model version URI name", name)
    return name


def _update_uri(version: Json, change: Json) -> None:
    version["uris"][_uri_name(version, change)] = fields.text(change, "newUri")


def _add_uri(version: Json, change: Json) -> None:
    name = fields.text(change, "uriName")
    if name in version["uris"]:
        raise Invalid(f'the version already has a URI named "{clip(name)}"')
    version["uris"][name] = fields.text(change, "uri")


def _remove_uri(version: Json, change: Json) -> None:
    version["uris"].pop(fields.text(change, "uriName"), None)


def _update_aliases(version: Json, change: Json) -> None:
    add, remove = (fields.maybe(change, name, list[str]) or [] for name in ("aliasesToAdd", "aliasesToRemove"))
    unwanted = set(remove)
    version["aliases"] = [alias for alias in version["aliases"] if alias not in unwanted] + add


_CHANGES: dict[str, Change] = {
    **COMMENT,
    **PROPERTIES,
    "updateUri": _update_uri,
    "addUri": _add_uri,
    "removeUri": _remove_uri,
    "updateAliases": _update_aliases,
}


class _Versions:
    """The versions of the model that a request names."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.model = require(MODELS.kind, scope, scope.call.segment("model"))

    def nodes(self) -> list[Node]:
        return self.scope.view.children([self.model], _VERSION)

    def documents(self, nodes: list[Node]) -> list[Json]:
        return [
            {
                "version": int(stored.node.name),
                "comment": description_of(stored),
                "properties": properties_of(stored),
                **stored.value(_INFO),
                "uri": stored.value(_INFO)["uris"].get(_UNNAMED),
                "audit": audit_of(stored),
            }
            for stored in self.scope.view.described(nodes, _INFO)
        ]

    def aliases(self) -> dict[str, Node]:
        loaded = self.scope.view.load(self.nodes(), [_INFO])
        return {alias: stored.node for stored in loaded for alias in stored.value(_INFO)["aliases"]}

    def addressed(self) -> Node:
        call = self.scope.call
        if "alias" in call.path_params:
            name = call.segment("alias")
            node = self.aliases().get(name)
        else:
            name = str(codec.integer(call.segment("version"), "the version"))
            node = self.scope.view.attached(self.model, _VERSION, name)
        if node is None:
            raise NoSuch("model version", name)
        return node

    def store(self, version: Json) -> None:
        urn, edit = urns.make(_VERSION, self.model.urn, str(version["version"])), self.scope.edit
        if not version["uris"] or not all(name.strip() and uri.strip() for name, uri in version["uris"].items()):
            raise Invalid("a version needs at least one URI, and neither it nor its name may be blank")
        taken = self.aliases() if version["aliases"] else {}
        for alias in version["aliases"]:
            check_name(alias)
            if alias.lstrip("+-").replace(".", "", 1).isdigit():
                raise Invalid(f'the alias "{alias}" must not be a number')
            if alias in taken and taken[alias].urn != urn:
                raise Duplicate(
                    "ModelVersionAliasesAlreadyExist", f'version {taken[alias].name} has the alias "{alias}"'
                )
        edit.put(urn, _INFO, {"uris": version["uris"], "aliases": list(dict.fromkeys(version["aliases"]))})
        edit.update(urn, "details", description=version["comment"], customProperties=version["properties"] or None)
        edit.flush()


@on("POST", MODELS.item + "/versions")
async def link(call: Call) -> Json:
    body = fields.record(await body_of(call), "a version", "uri uris aliases comment properties")
    lone = {_UNNAMED: fields.text(body, "uri")} if "uri" in body else {}
    version = {
        "uris": {**lone, **(fields.maybe(body, "uris", Strings) or {})},
        "aliases": fields.maybe(body, "aliases", list[str]) or [],
        "comment": fields.maybe(body, "comment", str),
        "properties": fields.maybe(body, "properties", Strings) or {},
    }

    def work(scope: Scope) -> None:
        versions = _Versions(scope)
        number = scope.edit.current(versions.model.urn, _COUNTER).get("next", 0)
        scope.edit.put(versions.model.urn, _COUNTER, {"next": number + 1})
        versions.store({**version, "version": number})

    await editing(call, 3, work)
    return {}


def _list(versions: _Versions) -> Json:
    nodes = sorted(versions.nodes(), key=lambda node: int(node.name))
    if versions.scope.call.flag("details"):
        return {"infos": [fields.compact(document) for document in versions.documents(nodes)]}
    return {"versions": [int(node.name) for node in nodes]}


def _load(versions: _Versions) -> Json:
    return {"modelVersion": fields.compact(versions.documents([versions.addressed()])[0])}


def _uri(versions: _Versions) -> Json:
    (version,), (model,) = versions.documents([versions.addressed()]), versions.scope.view.described([versions.model])
    name = versions.scope.call.text("uriName")
    if name is None and len(version["uris"]) > 1:
        name = version["properties"].get(_DEFAULT_URI) or properties_of(model).get(_DEFAULT_URI)
        if name is None:
            raise Invalid(f'the version has several URIs: send uriName, or set the property "{_DEFAULT_URI}"')
    return {"uri": version["uris"][_uri_name(version, {"uriName": name})]}


def _reader(path: str | list[str], work: Callable[[_Versions], Json]) -> HTTPRouteHandler:
    return route("GET", path, lambda call: reading(call, 3, lambda scope: work(_Versions(scope))))


_ONE = [MODELS.item + "/versions/{version:str}", MODELS.item + "/aliases/{alias:str}"]


@on("PUT", _ONE)
async def alter(call: Call) -> Json:
    body = await body_of(call)

    def work(scope: Scope) -> Json:
        versions = _Versions(scope)
        node = versions.addressed()
        versions.store(changed(versions.documents([node])[0], body, _CHANGES))
        return {"modelVersion": fields.compact(versions.documents([node])[0])}

    return await editing(call, 3, work)


@on("DELETE", _ONE)
async def drop(call: Call) -> Json:
    try:
        await editing(call, 3, lambda scope: scope.edit.hard_delete(_Versions(scope).addressed()))
    except NoSuch:
        return {"dropped": False}
    return {"dropped": True}


ROUTES = [
    *MODELS.routes(),
    link,
    alter,
    drop,
    _reader(MODELS.item + "/versions", _list),
    _reader(_ONE, _load),
    _reader([f"{path}/uri" for path in _ONE], _uri),
]
