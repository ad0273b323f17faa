"""Models are DataHub's `mlModel`. Each version is an entity below its model."""

from msgspec import Struct

from lakemark.catalog.assets import lifecycle
from lakemark.catalog.assets.lifecycle import Alteration, NewObject
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import urns
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.errors import AlreadyExists, Invalid
from lakemark.model.names import check_name
from lakemark.model.records import Node, Stored

MODEL, COUNTER, VERSION_INFO = "mlModel", "modelVersionCounter", "modelVersionInfo"
_VERSION = "modelVersion"


class Version(Struct):
    # By name.
    uris: dict[str, str]
    aliases: list[str]
    description: str | None
    properties: dict[str, str]


@operation
def create(edit: Editor, place: Place, new: NewObject) -> None:
    lifecycle.create_asset(edit, place, new, "Model", MODEL)


@operation
def alter(edit: Editor, place: Place, model: Node, wanted: Alteration) -> None:
    lifecycle.alter_asset(edit, place, model, wanted, "Model")


def next_number(model: Stored) -> int:
    """The number of a dropped version is not used again."""
    return int(model.value(COUNTER).get("next", 0))


def versions(snapshot: Snapshot, model: Node) -> list[Node]:
    """In order. Each one's name is its number."""
    return sorted(snapshot.children([model], _VERSION), key=lambda node: int(node.name))


def numbered(snapshot: Snapshot, model: Node, number: int) -> Node | None:
    return snapshot.attached(model, _VERSION, str(number))


def by_alias(snapshot: Snapshot, model: Node) -> dict[str, Node]:
    loaded = snapshot.load(snapshot.children([model], _VERSION), [VERSION_INFO])
    return {alias: stored.node for stored in loaded for alias in stored.value(VERSION_INFO)["aliases"]}


def version_of(stored: Stored) -> Version:
    info = stored.value(VERSION_INFO)
    return Version(dict(info["uris"]), list(info["aliases"]), description_of(stored), dict(properties_of(stored)))


@operation
def add_version(edit: Editor, model: Node, version: Version) -> None:
    number = edit.current(model.urn, COUNTER).get("next", 0)
    edit.put(model.urn, COUNTER, {"next": number + 1})
    _store(edit, model, urns.make(_VERSION, model.urn, str(number)), version)


@operation
def alter_version(edit: Editor, model: Node, node: Node, version: Version) -> None:
    _store(edit, model, node.urn, version)


def _store(edit: Editor, model: Node, urn: str, version: Version) -> None:
    if not version.uris or not all(name.strip() and uri.strip() for name, uri in version.uris.items()):
        raise Invalid("a version needs at least one URI, and neither it nor its name may be blank")
    taken = by_alias(edit, model) if version.aliases else {}
    for alias in version.aliases:
        check_name(alias)
        if alias.lstrip("+-").replace(".", "", 1).isdigit():
            raise Invalid(f'the alias "{alias}" must not be a number')
        if alias in taken and taken[alias].urn != urn:
            raise AlreadyExists(f'version {taken[alias].name} has the alias "{alias}"')
    edit.put(urn, VERSION_INFO, {"uris": version.uris, "aliases": list(dict.fromkeys(version.aliases))})
    edit.update(urn, "details", description=version.description, customProperties=version.properties or None)
