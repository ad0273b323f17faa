"""Following a path of names down the tree: metalake, catalog, schema."""

from dataclasses import dataclass, field
from functools import cached_property

from lakemark.api.call import Call
from lakemark.api.gravitino.errors import NoSuch, NotInUse
from lakemark.catalog.assets import catalogs, metalakes, schemas
from lakemark.catalog.assets.availability import AVAILABILITY, in_use
from lakemark.catalog.assets.places import Place
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.model.minting import SETTINGS
from lakemark.model.records import Node, Stored

LEVELS = ("metalake", "catalog", "schema")


@dataclass
class Scope:
    """Where an object lives. Entering a metalake or a catalog fails while that is disabled."""

    call: Call
    snapshot: Snapshot
    names: list[str] = field(default_factory=list)
    # From the metalake down, with every container of a nested schema.
    chain: list[Node] = field(default_factory=list)
    # The catalog, or outside one the metalake.
    switchable: Stored | None = None

    def enter(self, *names: str) -> "Scope":
        if not names:
            return self
        word, name = LEVELS[len(self.names)], names[0]
        steps = self.steps(name)
        if steps is None:
            raise NoSuch(word, name)
        inner = Scope(self.call, self.snapshot, [*self.names, name], [*self.chain, *steps], self.switchable)
        if word != "schema":
            inner.switchable = self.snapshot.load_one(steps[0], AVAILABILITY, SETTINGS)
            if not in_use(inner.switchable):
                raise NotInUse(word, name)
        return inner.enter(*names[1:])

    def steps(self, name: str) -> list[Node] | None:
        """The nodes that lead to a metalake, catalog or schema; none for a default schema that is no container."""
        if len(self.names) > 1:
            return schemas.containers_at(self.snapshot, self.parent, name.split(":"))
        node = catalogs.named(self.snapshot, self.parent, name) if self.names else metalakes.named(self.snapshot, name)
        return [node] if node else None

    @property
    def parent(self) -> Node:
        return self.chain[-1]

    @property
    def transaction(self) -> Transaction:
        """For the catalog's operations, in work that `editing` runs."""
        assert isinstance(self.snapshot, Transaction)
        return self.snapshot

    @cached_property
    def place(self) -> Place:
        """For a scope inside a catalog."""
        assert self.switchable is not None
        return Place(self.chain[1], self.switchable.value(SETTINGS), self.chain[2:])
