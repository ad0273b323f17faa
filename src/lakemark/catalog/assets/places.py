"""Where in a system an asset is made: this decides its URN, and which names it can have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lakemark.catalog.core.editor import Editor
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.minting import Minter
from lakemark.model.names import check_pattern
from lakemark.model.placement import INSTANCE, PLACEMENT
from lakemark.model.records import Node

# The schema that shows the assets which are in no container.
DEFAULT_SCHEMA = "default"
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_/=-]{0,63}"
_NAMES_BY_PROVIDER = {"jdbc-mysql": r"[\w$/=-]{1,64}", "jdbc-postgresql": r"(?:[^\W\d]|/)[\w$/=-]{0,62}"}


@dataclass(frozen=True)
class Place:
    system: Node
    # The system's. One that came from ingestion has none.
    settings: Json
    # From the outermost inwards.
    containers: Sequence[Node] = ()

    @property
    def parent(self) -> Node:
        return self.containers[-1] if self.containers else self.system

    @property
    def schema_name(self) -> str:
        return ":".join(node.segment or "" for node in self.containers) or DEFAULT_SCHEMA

    @property
    def parents(self) -> list[Node]:
        """A container called `default` shares that schema with the assets that are in none."""
        return [self.parent, self.system] if self.containers and self.schema_name == DEFAULT_SCHEMA else [self.parent]

    @cached_property
    def minter(self) -> Minter:
        return Minter.of(self.system.urn, self.settings)

    def path_to(self, name: str) -> list[str]:
        """The containers' names, then this one."""
        return [*(node.name for node in self.containers), name]

    def urn_of(self, kind: str, name: str) -> str:
        path = self.path_to(name)
        return self.minter.container(path) if kind == "container" else self.minter.asset(kind, path)

    def check_name(self, word: str, name: str) -> None:
        check_pattern(word, name, _NAMES_BY_PROVIDER.get(self.settings.get("provider", ""), _NAME))


def put_in(edit: Editor, place: Place, urn: str, sub_type: str) -> None:
    """With the aspects that a connector would send."""
    parent = place.parent
    edit.put(urn, INSTANCE, place.minter.platform_instance)
    edit.put(urn, "container", {"container": parent.urn} if parent.kind == "container" else None)
    edit.update(urn, PLACEMENT, parent=parent.urn if parent.kind == "dataset" else None)
    if not edit.current(urn, "subTypes"):
        edit.put(urn, "subTypes", {"typeNames": [sub_type]})
    if urns.kind_of(urn) != "container" and edit.current(urn, "browsePathsV2"):
        edit.put(urn, "browsePathsV2", {"path": [{"id": node.urn, "urn": node.urn} for node in place.containers]})
