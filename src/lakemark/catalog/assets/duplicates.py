"""Finding tables that may be one: on one platform, their names agree once the instance or server is set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from lakemark.catalog.assets.systems import EXTERNAL
from lakemark.catalog.core.identity import Home
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import codec, urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.descriptions import properties_of
from lakemark.model.minting import OTHER_NAMES, SETTINGS
from lakemark.model.records import Node, State, Stored
from lakemark.model.twins import is_twin
from lakemark.sources.registry import address_if_any, connector_of, default_name
from lakemark.store import nodes


class Placed(Struct):
    urn: str
    kind: str
    name: str
    # The names from the metalake down to it.
    path: list[str]


class Duplicate(Struct):
    # The one that is suggested to stay.
    keep: Placed
    other: Placed
    # Of two containers, how many of their tables are possible duplicates.
    tables: int | None


class Duplicates(Struct):
    duplicates: list[Duplicate]
    total: int
    cursor: str | None


class _System:
    def __init__(self, stored: Stored) -> None:
        self.home = Home.of(stored)
        self.address = address_if_any(properties_of(stored))
        servers = (server for _, server in self.home.places)
        self._prefixes = [f"{name}." for name in (self.home.minter.prefix, *servers) if name]

    @property
    def database(self) -> str | None:
        """Where the names of its tables do not say which database they are in."""
        if self.home.minter.platform == EXTERNAL:
            return self.home.system.urn
        return default_name(self.address) if self.address and not connector_of(self.address).is_plainly_named else None

    def plain_name(self, name: str, table: Node, parent: Node) -> str:
        """`name` is that in the URN, which a crawled table keeps when it is renamed."""
        database = self.home.database if self.home.dialect == "postgres" else self.home.minter.database
        if parent.kind == "container" and (self.home.dialect or database):
            return ".".join(filter(None, (database, parent.name, table.name)))
        return next((name.removeprefix(prefix) for prefix in self._prefixes if name.startswith(prefix)), name)


class _Table(NamedTuple):
    node: Node
    parent: Node
    system: _System

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """One that is crawled, then one that is in a schema, then the oldest."""
        return self.system.address is None, self.parent.kind != "container", self.node.id

    def may_be(self, other: "_Table") -> bool:
        databases = {self.system.database, other.system.database} - {None}
        are_parts = is_twin(self.node) and is_twin(other.node)
        return self.parent.id != other.parent.id and len(databases) < 2 and not are_parts


def placed(snapshot: Snapshot, found: list[Node]) -> list[Placed]:
    chains = zip(found, snapshot.ancestor_chains(found), strict=True)
    return [Placed(node.urn, node.kind, node.name, [one.name for one in chain]) for node, chain in chains]


def possible_duplicates(snapshot: Snapshot, limit: int, cursor: str | None) -> Duplicates:
    """Containers come first, as merging two of them merges their tables. A merge does not disturb a cursor."""
    pairs: dict[tuple[int, ...], tuple[Node, Node]] = {}
    counts = Counter[tuple[int, ...]]()
    for keep, other in _pairs(snapshot):
        pairs[1, other.node.id, keep.node.id] = keep.node, other.node
        first, second = keep.parent, other.parent
        if first.kind == second.kind == "container" and first.name.casefold() == second.name.casefold():
            key = 0, *sorted((first.id, second.id))
            pairs.setdefault(key, (first, second))
            counts[key] += 1
    after = tuple(codec.integer(part, "a part of the cursor", 0) for part in cursor.split("-")) if cursor else ()
    rest = sorted(key for key in pairs if key > after)
    shown = rest[:limit]
    keeps, others = (placed(snapshot, [pairs[key][side] for key in shown]) for side in (0, 1))
    found = [Duplicate(keep, other, counts.get(key)) for key, keep, other in zip(shown, keeps, others, strict=True)]
    return Duplicates(found, len(pairs), "-".join(map(str, shown[-1])) if rest[limit:] else None)


def _pairs(snapshot: Snapshot) -> Iterator[tuple[_Table, _Table]]:
    found = [node for kind in SYSTEM_KINDS for node in snapshot.all_of(kind)]
    systems = {stored.node.id: _System(stored) for stored in snapshot.described(found, SETTINGS, OTHER_NAMES)}
    tables = [node for node in snapshot.of_kind("dataset") if node.state == State.LIVE]
    known, by_name = snapshot.with_ancestors(tables), defaultdict[tuple[str, ...], list[_Table]](list)
    for node in tables:
        above = nodes.ancestors_in(known, node)
        if len(above) > 1 and (system := systems.get(above[1].id)):
            platform, name, env = snapshot.registry.entity(node.kind).key_of(node.urn).values()
            plain = system.plain_name(urns.unescape(name), node, above[-1]).casefold()
            key = system.home.dialect or urns.short_name(platform), plain, env
            by_name[key].append(_Table(node, above[-1], system))
    for group in by_name.values():
        keep, *others = sorted(group, key=lambda table: table.rank)
        yield from ((keep, other) for other in others if keep.may_be(other))
