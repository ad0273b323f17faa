"""Catalogs are systems. Their secret properties are sealed, and shown only when one catalog is loaded."""

from dataclasses import dataclass

from lakemark.api.call import Call
from lakemark.api.door import Failure
from lakemark.api.gravitino import fields
from lakemark.api.gravitino.errors import Refusal, Unreachable, Unsupported, envelope
from lakemark.api.gravitino.lifecycle import Lifecycle, altered, load, new_document, require
from lakemark.api.gravitino.metalakes import Switchable, switch_route
from lakemark.api.gravitino.routing import CATALOG, METALAKE, body_of, on, reading
from lakemark.api.gravitino.scopes import AVAILABILITY, SYSTEM_KINDS, Scope
from lakemark.model import urns
from lakemark.model.addresses import ConnectionFailed, UnsupportedDatabase, address_of
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.minting import SETTINGS, Minter, scoped
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Node, Stored
from lakemark.model.secret_masks import masked, refuse_masks

_PROVIDERS = {"postgres": "jdbc-postgresql", "mysql": "jdbc-mysql", "iceberg": "lakehouse-iceberg"}
_PLATFORMS = {**{provider: platform for platform, provider in _PROVIDERS.items()}, "fileset": "file"}
_JDBC_PROPERTIES = ("jdbc-url", "jdbc-driver", "jdbc-user", "jdbc-password")
_RESERVED = ("gravitino.identifier", "metalake-in-use")
# These say how the catalog's URNs are spelled, to meet those of a DataHub connector.
_PLATFORM, _INSTANCE, _ENV, _LOWER_CASE = _SPELLING = tuple(
    f"lakemark.{name}" for name in ("platform", "platform-instance", "env", "lowercase-urns")
)
_IMMUTABLE = ("package", "authorization-provider", *_SPELLING)


class Catalogs(Switchable):
    word, plural, depth, has_details_listing = "catalog", "catalogs", 1, True
    create_fields, aspects = "type provider", (AVAILABILITY, SETTINGS)
    name_pattern, contents = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", ("container", "dataset", "mlModel", "function")

    def listing(self, scope: Scope) -> list[tuple[str, Node]]:
        # DataHub's sample data describes dozens of platforms that hold nothing.
        return [
            (stored.node.segment or "", stored.node)
            for stored in scope.view.load(scope.view.children([scope.parent], *SYSTEM_KINDS), [SETTINGS])
            if stored.aspects or stored.node.kind != "dataPlatform" or not scope.view.is_empty(stored.node)
        ]

    def is_taken(self, scope: Scope, name: str) -> bool:
        return scope.view.child(scope.parent, name) is not None

    def check_property(self, name: str, value: str | None) -> None:
        super().check_property(name, value)
        if name in _RESERVED:
            raise Invalid(f'the property "{name}" is reserved')
        refuse_masks({name: value or ""})

    def read(self, scope: Scope, body: Json, document: Json) -> None:
        type_ = fields.choice(body, "type", ("relational", "fileset", "messaging", "model"))
        has_own = type_ in ("fileset", "model") and (fields.maybe(body, "provider", str) or "hadoop") == "hadoop"
        provider = type_ if has_own else fields.text(body, "provider")
        document.update(type=type_, provider=provider)
        missing = [name for name in _JDBC_PROPERTIES if name not in document["properties"]]
        if provider.startswith("jdbc-") and missing:
            raise Invalid(f"a JDBC catalog needs the properties {', '.join(missing)}")

    def check(self, scope: Scope, old: Json | None, new: Json) -> None:
        super().check(scope, old, new)
        for name in _IMMUTABLE if old else ():
            if old and old["properties"].get(name) != new["properties"].get(name):
                raise Invalid(f'the property "{name}" cannot be changed')

    def mint(self, scope: Scope, document: Json) -> str:
        properties, provider = document["properties"], document["provider"].lower()
        usual = _PLATFORMS.get(provider) or provider.removeprefix("jdbc-").removeprefix("lakehouse-")
        platform = urns.escape(properties.get(_PLATFORM, "").strip() or usual)
        instance = properties.get(_INSTANCE, document["name"]).strip()
        if not instance and scope.parent.urn != urns.DEFAULT_METALAKE:
            raise Invalid(f'"{_INSTANCE}" can be empty only in the metalake "default"')
        scope.edit.free_name(scope.parent, document["name"])

        def urn_of(name: str) -> str:
            return Minter(platform, name and scoped(scope.parent.urn, name)).system

        # A system that ingestion has made is taken over, with all that it holds.
        found = scope.view.node(urn_of(instance))
        if found and found.urn == urn_of(instance) and not scope.edit.current(found.urn, SETTINGS):
            return found.urn
        return scope.edit.new_urn(instance, urn_of)

    def alias(self, scope: Scope, node: Node, name: str) -> str | None:
        minter = Minter.of(node.urn, {})
        return Minter(minter.platform, scoped(scope.parent.urn, name)).system if minter.instance else None

    def place(self, scope: Scope, urn: str) -> None:
        if scope.parent.urn != urns.DEFAULT_METALAKE:
            scope.edit.update(urn, PLACEMENT, parent=scope.parent.urn)

    def stored_properties(self, properties: dict[str, str]) -> dict[str, str]:
        return {name: masked(name, value) for name, value in super().stored_properties(properties).items()}

    def write(self, scope: Scope, urn: str, old: Json | None, new: Json) -> None:
        edit, before, after = scope.edit, old["properties"] if old else {}, new["properties"]
        if old is None:
            edit.put(urn, SETTINGS, _settings(scope, new))
        changed = {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}
        scope.call.catalog.secrets.store(edit, urn, changed)

    def details(self, scope: Scope, stored: Stored, document: Json) -> None:
        super().details(scope, stored, document)
        settings, platform = stored.value(SETTINGS), Minter.of(stored.node.urn, {}).platform
        # Even Kafka's is relational: one messaging catalog would break the Python client's listing.
        provider = settings.get("provider") or _PROVIDERS.get(platform, platform)
        document.update(type=settings.get("type", "relational"), provider=provider)


def _settings(scope: Scope, document: Json) -> Json:
    properties = document["properties"]
    environments = scope.view.registry.schema.enums["com.linkedin.common.FabricType"]
    settings = {"type": document["type"], "provider": document["provider"]}
    settings["env"] = fields.choice(properties, _ENV, environments, "PROD")
    if _LOWER_CASE in properties:
        settings["lowerCaseUrns"] = fields.choice(properties, _LOWER_CASE, ("true", "false")) == "true"
    # Gravitino's PostgreSQL catalog is one database, whose name DataHub's URNs have and Gravitino's paths lack.
    if document["provider"] == "jdbc-postgresql" and properties.get("jdbc-database"):
        settings["database"] = properties["jdbc-database"]
    return settings


CATALOGS = Lifecycle(Catalogs())


@dataclass
class Opened:
    """A catalog with its secrets, which `reveal` must record before any is shown."""

    node: Node
    document: Json
    secrets: dict[str, str]

    @classmethod
    def of(cls, scope: Scope, name: str) -> "Opened":
        node, document = require(CATALOGS.kind, scope, name), load(CATALOGS.kind, scope, name)
        return cls(node, document, scope.call.catalog.secrets.opened(scope.view, node, document["properties"]))

    async def reveal(self, call: Call, names: list[str] | None = None) -> dict[str, str]:
        shown = {name: value for name, value in self.secrets.items() if names is None or name in names}
        await call.catalog.secrets.note_reveal(call.caller, self.node, list(shown))
        return {**self.document["properties"], **shown}


async def _load_revealing(call: Call) -> Json:
    opened = await reading(call, 1, lambda scope: Opened.of(scope, call.segment("catalog")))
    return {"catalog": {**opened.document, "properties": await opened.reveal(call)}}


@on("POST", [METALAKE + "/catalogs/testConnection", CATALOG + "/testConnection"])
async def test_connection(call: Call) -> Json:
    """Connects to a JDBC catalog's database. What a test can find comes as an error envelope with status 200."""
    kind, body = CATALOGS.kind, await body_of(call)

    def settings(scope: Scope) -> tuple[Node, Json]:
        if "catalog" not in call.path_params:
            return scope.parent, new_document(kind, scope, body)
        node, _, new = altered(kind, scope, call.segment("catalog"), {"updates": [], **body})
        return node, new

    try:
        node, document = await reading(call, 1, settings)
        if document["provider"].startswith("jdbc-"):
            if node.kind in SYSTEM_KINDS:
                await call.catalog.crawls.test(call.caller, node.urn, document["properties"])
            else:
                await call.catalog.crawls.test_new(call.caller, node.urn, address_of(document["properties"]))
            return {}
    except UnsupportedDatabase as error:
        raise Unsupported(str(error)) from None
    except ConnectionFailed as error:
        return envelope(Failure(502, str(error), Unreachable(str(error))))
    except (Invalid, Refusal) as error:
        return envelope(Failure(400, str(error), error))
    # Lakemark never opens a fileset's storage, so such a catalog has no connection that could fail.
    if document["type"] != "fileset":
        raise Unsupported(f"the settings are valid, but Lakemark cannot connect to {clip(document['provider'])}")
    return {}


ROUTES = [*CATALOGS.routes(_load_revealing), switch_route(CATALOGS), test_connection]
