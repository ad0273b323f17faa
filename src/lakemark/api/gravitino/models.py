"""Models and their versions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

from litestar.handlers import HTTPRouteHandler

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import Duplicate, NoSuch
from lakemark.api.gravitino.kinds import Asset, CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle, audit_of, require
from lakemark.api.gravitino.routing import body_of, editing, json_of, on, reading, route, seeking
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.updates import PROPERTIES, AlterRequest, Draft, Update, UpdateComment
from lakemark.catalog.assets import models
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.catalog.assets.models import Version
from lakemark.catalog.core import deletion
from lakemark.model import bodies, codec, json_fields
from lakemark.model.bodies import Body, OptionalText, Text
from lakemark.model.codec import Json
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import AlreadyExists, Invalid, clip
from lakemark.model.records import Node, Stored

_UNNAMED, _DEFAULT_URI = "unknown", "default-uri-name"


class Models(Asset[CreateRequest]):
    word, plural, catalog_type, entity = "model", "models", "model", models.MODEL
    request, aspects = CreateRequest, (models.COUNTER,)

    def details(self, scope: Scope, stored: Stored) -> Json:
        # Despite its name, the number that the next version will get.
        return {"latestVersion": models.next_number(stored)}

    def create(self, scope: Scope, request: CreateRequest) -> None:
        models.create(scope.transaction, scope.place, request.new_object())

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        models.alter(scope.transaction, scope.place, node, wanted)


MODELS = Lifecycle(Models())


class VersionRequest(Body, forbid_unknown_fields=True):
    uri: OptionalText = None
    uris: Mapping[str, str] = {}
    aliases: Sequence[str] = ()
    comment: str | None = None
    properties: Mapping[str, str] = {}


def _uri_name(version: Version, given: str | None) -> str:
    name = given or (next(iter(version.uris)) if len(version.uris) == 1 else _UNNAMED)
    if name not in version.uris:
        raise NoSuch("model version URI name", name)
    return name


class UpdateUri(Update):
    new_uri: Text
    uri_name: str | None = None

    def apply(self, draft: Draft[Version]) -> None:
        draft.own.uris[_uri_name(draft.own, self.uri_name)] = self.new_uri


class AddUri(Update):
    uri_name: Text
    uri: Text

    def apply(self, draft: Draft[Version]) -> None:
        if self.uri_name in draft.own.uris:
            raise Invalid(f'the version already has a URI named "{clip(self.uri_name)}"')
        draft.own.uris[self.uri_name] = self.uri


class RemoveUri(Update):
    uri_name: Text

    def apply(self, draft: Draft[Version]) -> None:
        draft.own.uris.pop(self.uri_name, None)


class UpdateAliases(Update):
    aliases_to_add: Sequence[str] = ()
    aliases_to_remove: Sequence[str] = ()

    def apply(self, draft: Draft[Version]) -> None:
        # Both are sets in the clients, whose order varies from run to run. An alias in both is left as it is.
        added, removed = set(self.aliases_to_add), set(self.aliases_to_remove)
        kept = [alias for alias in draft.own.aliases if alias in added or alias not in removed]
        draft.own.aliases = [*kept, *sorted(added - removed)]


_VERSION_UPDATES = (UpdateComment, *PROPERTIES, UpdateUri, AddUri, RemoveUri, UpdateAliases)


class _Versions:
    """The versions of the model that a request names."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.model = require(MODELS.kind, scope, scope.call.segment("model"))

    def stored(self, *nodes: Node) -> list[Stored]:
        return self.scope.snapshot.described(nodes, models.VERSION_INFO)

    def addressed(self) -> Node:
        call, snapshot = self.scope.call, self.scope.snapshot
        if "alias" in call.path_params:
            name = call.segment("alias")
            node = models.by_alias(snapshot, self.model).get(name)
        else:
            number = codec.integer(call.segment("version"), "the version")
            name, node = str(number), models.numbered(snapshot, self.model, number)
        if node is None:
            raise NoSuch("model version", name)
        return node


def _document(stored: Stored) -> Json:
    version = models.version_of(stored)
    return json_fields.compact(
        {
            "version": int(stored.node.name),
            "comment": version.description,
            "properties": version.properties,
            "uris": version.uris,
            "aliases": version.aliases,
            "uri": version.uris.get(_UNNAMED),
            "audit": audit_of(stored),
        }
    )


@contextmanager
def _refusing_taken_aliases() -> Iterator[None]:
    try:
        yield
    except AlreadyExists as error:
        raise Duplicate("ModelVersionAliasesAlreadyExist", str(error)) from None


def _seeking_model(call: Call) -> AbstractContextManager[None]:
    return seeking(call, "model", call.segment("model"))


def _seeking_version(call: Call) -> AbstractContextManager[None]:
    name = call.segment("alias" if "alias" in call.path_params else "version")
    return seeking(call, "model version", name, ("schema", "model"))


@on("POST", MODELS.item + "/versions")
async def link(call: Call) -> Json:
    request = await body_of(call, VersionRequest)
    lone = {_UNNAMED: request.uri} if request.uri else {}
    version = Version({**lone, **request.uris}, list(request.aliases), request.comment, dict(request.properties))
    with _refusing_taken_aliases(), _seeking_model(call):
        await editing(call, 3, lambda scope: models.add_version(scope.transaction, _Versions(scope).model, version))
    return {}


def _list(versions: _Versions) -> Json:
    nodes = models.versions(versions.scope.snapshot, versions.model)
    if versions.scope.call.flag("details"):
        return {"infos": [_document(stored) for stored in versions.stored(*nodes)]}
    return {"versions": [int(node.name) for node in nodes]}


def _load(versions: _Versions) -> Json:
    return {"modelVersion": _document(versions.stored(versions.addressed())[0])}


def _uri(versions: _Versions) -> Json:
    version = models.version_of(versions.stored(versions.addressed())[0])
    name = versions.scope.call.text("uriName")
    if name is None and len(version.uris) > 1:
        (model,) = versions.scope.snapshot.described([versions.model])
        name = version.properties.get(_DEFAULT_URI) or properties_of(model).get(_DEFAULT_URI)
        if name is None:
            raise Invalid(f'the version has several URIs: send uriName, or set the property "{_DEFAULT_URI}"')
    return {"uri": version.uris[_uri_name(version, name)]}


def _reader(
    path: str | list[str], work: Callable[[_Versions], Json], sought: Callable[[Call], AbstractContextManager[None]]
) -> HTTPRouteHandler:
    async def read(call: Call) -> Json:
        with sought(call):
            return await reading(call, 3, lambda scope: work(_Versions(scope)))

    return route("GET", path, read)


_ONE = [MODELS.item + "/versions/{version:str}", MODELS.item + "/aliases/{alias:str}"]


@on("PUT", _ONE)
async def alter(call: Call) -> Json:
    body = await json_of(call)

    def work(scope: Scope) -> Json:
        versions = _Versions(scope)
        node = versions.addressed()
        version = models.version_of(versions.stored(node)[0])
        draft = Draft(node.name, version.description, version.properties, version)
        bodies.parse(body, AlterRequest).apply(draft, _VERSION_UPDATES)
        version.description, version.properties = draft.comment, draft.properties
        models.alter_version(scope.transaction, versions.model, node, version)
        return {"modelVersion": _document(versions.stored(node)[0])}

    with _refusing_taken_aliases(), _seeking_model(call):
        return await editing(call, 3, work)


@on("DELETE", _ONE)
async def drop(call: Call) -> Json:
    try:
        await editing(call, 3, lambda scope: deletion.delete_subtree(scope.transaction, _Versions(scope).addressed()))
    except NoSuch:
        return {"dropped": False}
    return {"dropped": True}


ROUTES = [
    *MODELS.routes(),
    link,
    alter,
    drop,
    _reader(MODELS.item + "/versions", _list, _seeking_model),
    _reader(_ONE, _load, _seeking_version),
    _reader([f"{path}/uri" for path in _ONE], _uri, _seeking_version),
]
