"""Catalogs are systems. Their secret properties are sealed, and shown only when one catalog is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from lakemark.api.call import Call
from lakemark.api.door import Failure
from lakemark.api.gravitino.errors import Refusal, Unreachable, Unsupported, envelope, refusing_taken
from lakemark.api.gravitino.kinds import CreateRequest
from lakemark.api.gravitino.lifecycle import Lifecycle, create_request, drafted, load, require
from lakemark.api.gravitino.metalakes import Switchable, switch_route
from lakemark.api.gravitino.routing import CATALOG, METALAKE, json_of, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.catalog.assets import catalogs, systems
from lakemark.catalog.assets.availability import AVAILABILITY
from lakemark.catalog.assets.lifecycle import Alteration
from lakemark.model import json_fields
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.addresses import ConnectionFailed, UnsupportedDatabase
from lakemark.model.bodies import one_of
from lakemark.model.codec import Json
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Invalid, clip
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.records import Node, Stored
from lakemark.model.secret_masks import refuse_masks

_PROVIDERS = {"postgres": "jdbc-postgresql", "mysql": "jdbc-mysql", "iceberg": "lakehouse-iceberg"}
_PLATFORMS = {**{provider: platform for platform, provider in _PROVIDERS.items()}, "fileset": "file"}
_JDBC_PROPERTIES = ("jdbc-url", "jdbc-driver", "jdbc-user", "jdbc-password")
_RESERVED = ("gravitino.identifier", "metalake-in-use")
# These say how the catalog's URNs are spelled, to meet those of a DataHub connector.
_PLATFORM, _INSTANCE, _ENV, _LOWER_CASE = _SPELLING = tuple(
    f"lakemark.{name}" for name in ("platform", "platform-instance", "env", "lowercase-urns")
)
_IMMUTABLE = ("package", "authorization-provider", *_SPELLING)


class CatalogRequest(CreateRequest):
    type: Annotated[str, one_of("relational", "fileset", "messaging", "model")]
    provider: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.type in ("fileset", "model") and self.provider in ("", "hadoop"):
            self.provider = self.type
        json_fields.not_blank(self.provider, "provider")
        missing = [name for name in _JDBC_PROPERTIES if name not in self.properties]
        if self.provider.startswith("jdbc-") and missing:
            raise Invalid(f"a JDBC catalog needs the properties {', '.join(missing)}")


class Catalogs(Switchable[CatalogRequest]):
    word, plural, depth, has_details_listing = "catalog", "catalogs", 1, True
    request, aspects = CatalogRequest, (AVAILABILITY, SETTINGS)

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        return [(node.segment or "", node) for node in systems.of_metalakes(scope.snapshot, [scope.parent])]

    def check_property(self, name: str, value: str | None) -> None:
        super().check_property(name, value)
        if name in _RESERVED:
            raise Invalid(f'the property "{name}" is reserved')
        refuse_masks({name: value or ""})

    def check_alterable(self, stored: Stored, properties: Mapping[str, str]) -> None:
        self.require_in_use(stored)
        old = properties_of(stored)
        for name in _IMMUTABLE:
            if old.get(name) != properties.get(name):
                raise Invalid(f'the property "{name}" cannot be changed')

    def create(self, scope: Scope, request: CatalogRequest) -> None:
        provider = request.provider.lower()
        usual = _PLATFORMS.get(provider) or provider.removeprefix("jdbc-").removeprefix("lakehouse-")
        new = systems.NewSystem(
            name=request.name,
            metalake=scope.parent.urn,
            platform=request.properties.get(_PLATFORM, "").strip() or usual,
            instance=request.properties.get(_INSTANCE),
            description=request.comment,
            properties=request.properties,
            settings=_settings(scope, request),
        )
        catalogs.create(scope.transaction, scope.call.catalog.secrets, new)

    def alter(self, scope: Scope, node: Node, wanted: Alteration, own: None) -> None:
        self.check_alterable(scope.snapshot.described([node], AVAILABILITY)[0], wanted.properties)
        catalogs.alter(scope.transaction, scope.call.catalog.secrets, scope.parent, node, wanted)

    def drop(self, scope: Scope, node: Node) -> None:
        with self.refusing_drop(node):
            catalogs.drop(scope.transaction, node, scope.call.flag("force"))

    def details(self, scope: Scope, stored: Stored) -> Json:
        settings, platform = stored.value(SETTINGS), Minter.of(stored.node.urn, {}).platform
        # Even Kafka's is relational: one messaging catalog would break the Python client's listing.
        provider = settings.get("provider") or _PROVIDERS.get(platform, platform)
        return {**super().details(scope, stored), "type": settings.get("type", "relational"), "provider": provider}


def _settings(scope: Scope, request: CatalogRequest) -> systems.SystemSettings:
    properties = request.properties
    environments = scope.snapshot.registry.schema.enums["com.linkedin.common.FabricType"]
    env = json_fields.one_of(properties.get(_ENV, "PROD"), _ENV, environments)
    settings = systems.SystemSettings(request.type, request.provider, env)
    if _LOWER_CASE in properties:
        settings.lower_case_urns = json_fields.one_of(properties[_LOWER_CASE], _LOWER_CASE, ("true", "false")) == "true"
    # Gravitino's PostgreSQL catalog is one database, whose name DataHub's URNs have and Gravitino's paths lack.
    if request.provider == "jdbc-postgresql":
        settings.database = properties.get("jdbc-database") or None
    return settings


_KIND = Catalogs()
CATALOGS = Lifecycle(_KIND)


@dataclass
class Opened:
    """A catalog with its secrets, which `reveal` must record before any is shown."""

    node: Node
    document: Json
    secrets: dict[str, str]

    @classmethod
    def of(cls, scope: Scope, name: str) -> "Opened":
        node, document = require(CATALOGS.kind, scope, name), load(CATALOGS.kind, scope, name)
        return cls(node, document, scope.call.catalog.secrets.opened(scope.snapshot, node, document["properties"]))

    async def reveal(self, call: Call, names: list[str] | None = None) -> dict[str, str]:
        shown = {name: value for name, value in self.secrets.items() if names is None or name in names}
        await call.catalog.secrets.note_reveal(call.caller, self.node, list(shown))
        return {**self.document["properties"], **shown}


async def _load_revealing(call: Call) -> Json:
    opened = await reading(call, 1, lambda scope: Opened.of(scope, call.segment("catalog")))
    return {"catalog": {**opened.document, "properties": await opened.reveal(call)}}


class _Tested(NamedTuple):
    # The catalog, or for one that is yet to be created its metalake.
    node: Node
    type: str
    provider: str
    properties: dict[str, str]


def _to_test(scope: Scope, body: Json) -> _Tested:
    if "catalog" not in scope.call.path_params:
        request = create_request(_KIND, scope, body)
        with refusing_taken(_KIND.word, request.name):
            catalogs.check_new_name(scope.snapshot, scope.parent, request.name)
        return _Tested(scope.parent, request.type, request.provider, dict(request.properties))
    updates = {"updates": [], **json_fields.compact(body)}
    stored, draft = drafted(_KIND, scope, scope.call.segment("catalog"), updates)
    _KIND.check_alterable(stored, draft.properties)
    details = _KIND.details(scope, stored)
    return _Tested(stored.node, details["type"], details["provider"], draft.properties)


@on("POST", [METALAKE + "/catalogs/testConnection", CATALOG + "/testConnection"])
async def test_connection(call: Call) -> Json:
    """Connects to a JDBC catalog's database. What a test can find comes as an error envelope with status 200."""
    body = await json_of(call)
    try:
        tested = await reading(call, 1, lambda scope: _to_test(scope, body))
        if tested.provider.startswith("jdbc-"):
            if tested.node.kind in SYSTEM_KINDS:
                await call.catalog.crawls.test(call.caller, tested.node.urn, tested.properties)
            else:
                await call.catalog.crawls.test_properties(call.caller, tested.node.urn, tested.properties)
            return {}
    except UnsupportedDatabase as error:
        raise Unsupported(str(error)) from None
    except ConnectionFailed as error:
        return envelope(Failure(502, str(error), Unreachable(str(error))))
    except (Invalid, Refusal) as error:
        return envelope(Failure(400, str(error), error))
    # Lakemark never opens a fileset's storage, so such a catalog has no connection that could fail.
    if tested.type != "fileset":
        raise Unsupported(f"the settings are valid, but Lakemark cannot connect to {clip(tested.provider)}")
    return {}


ROUTES = [*CATALOGS.routes(_load_revealing), switch_route(CATALOGS), test_connection]
