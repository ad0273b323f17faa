"""Following a path of names down the tree: metalake, catalog, schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import NoSuch, NotInUse
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.records import Node, Stored

AVAILABILITY = "availability"
SYSTEM_KINDS = ("dataPlatformInstance", "dataPlatform")
# The schema that shows the assets which are in no container.
DEFAULT_SCHEMA = "default"
LEVELS = ("metalake", "catalog", "schema")


def in_use(stored: Stored) -> bool:
    return bool(stored.value(AVAILABILITY).get("inUse", True))


@dataclass
class Scope:
    """Where an object lives. Entering a metalake or a catalog fails while that is disabled."""

    call: Call
    view: Snapshot
    names: list[str] = field(default_factory=list)
    # From the metalake down, with every container of a nested schema.
    chain: list[Node] = field(default_factory=list)
    _system: Stored | None = None

    def enter(self, *names: str) -> "Scope":
        if not names:
            return self
        word, name = LEVELS[len(self.names)], names[0]
        steps = self.steps(name)
        if steps is None:
            raise NoSuch(word, name)
        inner = Scope(self.call, self.view, [*self.names, name], [*self.chain, *steps], self._system)
        if word != "schema":
            inner._system = self.view.load_one(steps[0], AVAILABILITY, SETTINGS)
            if not in_use(inner._system):
                raise NotInUse(word, name)
        return inner.enter(*names[1:])

    def steps(self, name: str) -> list[Node] | None:
        """The nodes that lead to a metalake, catalog or schema; none for a default schema that is no container."""
        if not self.names:
            return [node for node in self.view.metalakes() if node.segment == name][:1] or None
        if len(self.names) == 1:
            system = self.view.child(self.parent, name)
            return [system] if system and system.kind in SYSTEM_KINDS else None
        steps = [self.parent]
        for segment in name.split(":"):
            node = self.view.child(steps[-1], segment)
            if node is None or not (node.kind == "container" or self.view.has_child(node, "dataset", "container")):
                return [] if name == DEFAULT_SCHEMA and self.has_loose_assets else None
            steps.append(node)
        return steps[1:]

    @property
    def has_loose_assets(self) -> bool:
        return self.view.has_child(self.chain[1], "dataset", "mlModel", "function")

    @property
    def parent(self) -> Node:
        return self.chain[-1]

    @property
    def parents(self) -> list[Node]:
        """A container called `default` shares that schema with the assets that are in none."""
        is_shared = self.names[2:] == [DEFAULT_SCHEMA] and len(self.chain) == 3
        return [self.parent, self.chain[1]] if is_shared else [self.parent]

    @property
    def edit(self) -> Editor:
        assert isinstance(self.view, Editor)
        return self.view

    @cached_property
    def settings(self) -> dict[str, str]:
        """The catalog's. One that came from ingestion has no type, and can hold anything."""
        assert self._system is not None
        settings: dict[str, str] = self._system.value(SETTINGS)
        return settings

    @cached_property
    def minter(self) -> Minter:
        return Minter.of(self.chain[1].urn, self.settings)

    def path_to(self, *names: str) -> Sequence[str]:
        """The containers' names, then these."""
        return [*(node.name for node in self.chain[2:]), *names]
