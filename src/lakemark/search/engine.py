"""What the catalog needs from a search engine."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from lakemark.model.errors import Unavailable
from lakemark.model.queries import Facets, Relaxation
from lakemark.search.clauses import Plan
from lakemark.search.documents import Document

SCORED_HITS = 50


class IndexFailure(Unavailable):
    """The index could not be read or written."""


class EngineFailure(Unavailable):
    """The engine's server is down, or refuses a request. Building the index again would not help."""


class Position(Struct, frozen=True):
    """How far an index has followed the log. The change's time tells this log from another of equal length."""

    revision: int = 0
    time: int | None = None


class Hits(Struct):
    ids: Sequence[int]
    total: int
    facets: Facets
    # Of the first `SCORED_HITS`, if the plan has tiers. A lone hit need not have one.
    scores: list[float] = []
    counts: list[int] = []
    relaxed: Relaxation | None = None


# `Index.search`, or something that adds to it.
Searcher = Callable[[Plan, int | None], Hits]


class Revised(Struct):
    """What some entities or single columns, and all the columns of some tables, were at a revision."""

    revision: int
    entities: list[int]
    tables: list[int]
    documents: list[Document]
    # Those of the entities and columns that have no document.
    absent: list[int]


class Rebuild(Struct, frozen=True):
    """A request to replace a shared generation. It stands until that is done, or has failed."""

    failure: str | None = None


class IndexWriter(Protocol):
    position: Position

    def write(self, revised: Revised, replace: bool) -> None:
        """Without `replace`, the index is known to hold nothing of these entities."""

    def commit(self, position: Position) -> None:
        """Make the changes durable and visible. A search never meets an entity between its removal and its return."""


class Index(IndexWriter, Protocol):
    """One generation of the index. One thread writes to it, and any may search."""

    def search(self, plan: Plan, limit: int | None) -> Hits:
        """The first hits, or with no limit all of them."""

    def close(self) -> None: ...


class Engine(Protocol):
    def open(self) -> Index | None:
        """The published generation; None if it is missing, damaged or of another format."""

    def create(self) -> Index:
        """An empty generation."""

    def publish(self, index: Index) -> None:
        """Make this the generation that `open` gives, and drop the one before."""


class SharedEngine(Engine, Protocol):
    """An engine whose index many processes search, and through which they ask its writer for a new one."""

    def frozen(self) -> AbstractContextManager[Index | None]:
        """The published generation as it is now, whatever is written to it afterwards."""

    def generations(self) -> dict[str, bool]:
        """The name of each, finished or not, and whether it is the published one."""

    def rebuild(self) -> Rebuild | None:
        """The request on the published generation."""

    def set_rebuild(self, generation: str, rebuild: Rebuild) -> None:
        """Does nothing if the generation is gone."""

    def close(self) -> None: ...
