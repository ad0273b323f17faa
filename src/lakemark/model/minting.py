"""New URNs, spelled as DataHub's connectors would, so that a later ingestion meets the same entities."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip
from lakemark.model.locations import SERVERLESS, Location

SETTINGS = "systemSettings"
# The further servers and platform instances by which tools know a system.
OTHER_NAMES = "otherNames"
_LOWER_CASE_PLATFORMS = ("snowflake",)


def scoped(metalake: str, name: str) -> str:
    """Outside the default metalake, a name in a URN begins with the metalake's own."""
    return (
        urns.escape(name) if metalake == urns.DEFAULT_METALAKE else f"{metalake.split(':', 3)[3]}.{urns.escape(name)}"
    )


def guid(key: Json) -> str:
    """The id that DataHub's connectors make of a key."""
    text = json.dumps(key, separators=(",", ":"), sort_keys=True)
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


class Minter(Struct, frozen=True):
    platform: str
    # Empty for a system that is the platform itself.
    instance: str
    env: str = "PROD"
    lower_case: bool = False
    # The database that holds all of the system's schemas, where it is not a container of its own.
    database: str | None = None
    # Whether its assets' URNs leave the instance out, as a connector with none does.
    is_bare: bool = False

    @classmethod
    def of(cls, system: str, settings: Json) -> "Minter":
        """From a system's URN and its `systemSettings`."""
        kind, id_ = urns.split(system)
        parts = urns.tuple_parts(id_) if kind == "dataPlatformInstance" else [system, ""]
        if parts is None or len(parts) != 2:
            raise Invalid(f"{clip(system)} is not a system")
        platform = parts[0].split(":", 3)[3]
        lower_case = settings.get("lowerCaseUrns", platform in _LOWER_CASE_PLATFORMS)
        return cls(
            platform,
            parts[1],
            settings.get("env", "PROD"),
            lower_case,
            settings.get("database"),
            settings.get("bareUrns", False),
        )

    @property
    def platform_urn(self) -> str:
        return urns.make("dataPlatform", self.platform)

    @property
    def system(self) -> str:
        return (
            urns.make("dataPlatformInstance", self.platform_urn, self.instance) if self.instance else self.platform_urn
        )

    @property
    def platform_instance(self) -> Json:
        """The value of a member's `dataPlatformInstance`."""
        return {"platform": self.platform_urn, **({"instance": self.system} if self.instance else {})}

    @property
    def prefix(self) -> str:
        return "" if self.is_bare else self.instance

    def asset(self, kind: str, path: Sequence[str]) -> str:
        """`path` is the containers' names, then the asset's."""
        name = ".".join([self.prefix, *self._names(path)] if self.prefix else self._names(path))
        return urns.make(kind, self.platform_urn, urns.escape(name), self.env)

    def container(self, path: Sequence[str], keys: tuple[str, str] = ("database", "schema")) -> str:
        """`keys` are the connector's words for the two levels."""
        database, *schema = self._names(path)
        # The SQL connectors hash the environment in place of a missing instance.
        key = {"platform": self.platform, "instance": self.prefix or self.env, keys[0]: database}
        if schema:
            key[keys[1]] = ".".join(schema)
        return urns.make("container", guid(key))

    def _names(self, path: Sequence[str]) -> list[str]:
        names = [self.database, *path] if self.database else path
        return [name.lower() if self.lower_case else name for name in names]


def server_minter(location: Location) -> Minter:
    """For a server that no system stands for."""
    return _minter_on(location.platform, "" if location.platform in SERVERLESS else location.server)


def event_urn(location: Location) -> str:
    """The URN that says which server a table is on."""
    return server_minter(location).asset("dataset", [*filter(None, [location.scope]), *location.path])


def plain_urn(location: Location) -> str:
    """The URN that DataHub's connector gives it by default."""
    return _minter_on(location.platform, "").asset("dataset", location.path)


def former_urn(location: Location) -> str:
    """The URN that the first release gave it."""
    if location.former is None:
        return event_urn(location)
    return _minter_on(*location.former[:2]).asset("dataset", location.former[2:])


@lru_cache(maxsize=256)
def _minter_on(platform: str, server: str) -> Minter:
    return Minter.of(Minter(urns.escape(platform), urns.escape(server)).system, {})
