"""Which entity a table or a schema is, for every writer.

It is the one at its place in the tree, else the one with a URN that some tool would give it, else a new one. Whoever
stores it then claims the other tools' URNs as aliases, so that what they send later reaches the same entity.

Hidden entities are found too: what the caller cannot see must not be taken for absent.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.descriptions import properties_of
from lakemark.model.errors import Invalid
from lakemark.model.locations import PLAINLY_NAMED, Location, server_name, servers_meant
from lakemark.model.minting import OTHER_NAMES, SETTINGS, Minter, event_urn, former_urn, plain_urn
from lakemark.model.placement import ALIASES, clean_name, plain_segment
from lakemark.model.records import Node, State, Stored
from lakemark.sources.registry import address_of, connector_of
from lakemark.store import aspects, nodes, roles

# On what a crawl has found, and so on all that a later one may delete.
CRAWL_RECORD = "crawlRecord"
# The platforms that can be crawled over the network, and the parts of a table's name in each.
DEPTHS = {"postgres": 3, "mysql": 2}
Path = tuple[str, ...]
_LONGEST_URN = 2000


def digest_of(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@dataclass
class Home:
    """A system, with all that it is known by."""

    system: Node
    minter: Minter
    # For a database on a server: `postgres` or `mysql`, its name unless it is the whole server, and its addresses.
    dialect: str = ""
    database: str = ""
    servers: list[str] = field(default_factory=list)
    instances: list[str] = field(default_factory=list)
    # Each (platform, server) that leads events to it. Its own address comes first.
    places: list[tuple[str, str]] = field(default_factory=list)
    # Whether its tables are also known by URNs with no platform instance.
    is_plainly_named: bool = False
    # During a crawl, the URNs of the tables that are known by where their files are.
    stored_at: dict[Path, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Stored) -> "Home":
        names = stored.value(OTHER_NAMES)
        home = cls(stored.node, Minter.of(stored.node.urn, stored.value(SETTINGS)))
        home.servers, home.instances = names.get("servers", []), names.get("instances", [])
        with suppress(Invalid):
            if (address := address_of(properties_of(stored))).dialect in DEPTHS:
                home.dialect, home.database = address.dialect, address.database
                home.servers = [server_name(address.host, address.port), *home.servers]
            connector = connector_of(address)
            home.is_plainly_named = connector.is_plainly_named
            home.minter = replace(home.minter, database=home.minter.database or connector.database(address))
        platform = home.dialect or home.minter.platform
        home.places = list(dict.fromkeys(place for one in home.servers for place in servers_meant(one, platform)))
        return home

    def path_of(self, location: Location) -> Path | None:
        """From below the system, if a table there would be this system's."""
        path, database = location.path, self.database if self.dialect == "postgres" else self.minter.database
        if (location.platform, location.server) not in self.places:
            return None
        if database and len(path) == 3:
            return path[1:] if path[0] == database else None
        is_outside = self.dialect == "mysql" and self.database not in ("", path[0])
        return None if self.dialect and (len(path) != 2 or is_outside) else path

    def urns_of(self, kind: str, path: Path) -> list[str]:
        """Its own URN for a path, and then those that DataHub's connectors would use."""
        if path in self.stored_at:
            return self.stored_at[path]
        instances = [*map(urns.escape, self.instances), *([""] if self.is_plainly_named else [])]
        minters = [self.minter, *(replace(self.minter, instance=name, is_bare=False) for name in instances)]
        return list(dict.fromkeys(_mint(minter, kind, path) for minter in minters))

    def event_urns(self, path: Path) -> list[str]:
        full = (self.database, *path) if self.dialect == "postgres" else path
        return [event_urn(Location(*place, full)) for place in self.places if place[0] == self.dialect]


class Wish(NamedTuple):
    # From below the system.
    path: Path
    # The entity for the path above, if there is one.
    parent: Node | None
    # Tells it from another that would have the same URN.
    tiebreak: str


class Match(NamedTuple):
    urn: str
    # None for one that does not exist yet.
    node: Node | None
    # Whether it is at its place already.
    is_placed: bool
    # The URNs that other tools would use, and that nothing has yet.
    aliases: Sequence[str] = ()


def _mint(minter: Minter, kind: str, path: Path) -> str:
    if kind == "container":
        return minter.container(path)
    urn = minter.asset(kind, path)
    return urn if len(urn) <= _LONGEST_URN else minter.asset(kind, [digest_of(urn, 32)])


def claim(edit: Editor, urn: str, aliases: Iterable[str]) -> None:
    known = edit.current(urn, ALIASES).get("urns", [])
    if new := [alias for alias in aliases if alias != urn and alias not in known]:
        edit.update(urn, ALIASES, urns=known + new)


def free_former_names(edit: Editor, wanted: Collection[str]) -> None:
    """Take from renamed tables the aliases that new tables with their old names are about to claim."""
    for urn, holder in nodes.by_urns(unfiltered(edit), wanted).items():
        if holder.urn != urn and urn in (known := edit.current(holder.urn, ALIASES)).get("former", ()):
            edit.put(
                holder.urn, ALIASES, {name: [one for one in listed if one != urn] for name, listed in known.items()}
            )
    edit.flush()


class Resolver:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._db = snapshot, unfiltered(snapshot)

    def home(self, system: Node) -> Home:
        return Home.of(Stored(system, aspects.of_nodes(self._db, [system.id])[system.id]))

    @cached_property
    def homes(self) -> list[Home]:
        """Oldest first."""
        systems = {n.id: n for kind in SYSTEM_KINDS for n in nodes.of_kind(self._db, kind) if n.state == State.LIVE}
        return [
            Home.of(Stored(systems[id_], held)) for id_, held in sorted(aspects.of_nodes(self._db, systems).items())
        ]

    def homes_at(self, location: Location) -> list[Home]:
        """The systems that would hold it. One that is at the address comes before one that is also known by it."""
        holding = (home for home in self.homes if home.path_of(location))
        return sorted(holding, key=lambda home: not home.dialect or home.servers[0] != location.server)

    def match(
        self, home: Home, kind: str, wishes: Sequence[Wish], is_free: Callable[[Node], bool] = lambda _: True
    ) -> list[Match]:
        """No two wishes get one entity. `is_free` rules out those that the writer knows to be something else."""
        spots = [(wish.parent.id, plain_segment(clean_name(wish.path[-1]))) if wish.parent else None for wish in wishes]
        at_spot = nodes.at_segments(self._db, [spot for spot in spots if spot])
        spelt = [home.urns_of(kind, wish.path) for wish in wishes]
        # Two names can have one URN: `a.b`.`c` and `a`.`b.c`, or `A` and `a` where URNs are in lower case.
        spare = [_mint(home.minter, kind, (*w.path[:-1], f"{w.path[-1]}_{digest_of(w.tiebreak)}")) for w in wishes]
        by_events = [home.event_urns(wish.path) if kind == "dataset" else [] for wish in wishes]
        named = nodes.by_urns(self._db, {*spare, *(urn for listed in (*spelt, *by_events) for urn in listed)})
        may_take = self._takeable(home, [node for node in named.values() if node.exists])
        chosen: dict[int, Node] = {}
        taken: set[str] = set()

        def choose(candidates: Callable[[int], Iterable[Node | None]]) -> None:
            for at in (at for at in range(len(wishes)) if at not in chosen):
                fitting = (n for n in candidates(at) if n and n.exists and n.kind == kind and n.urn not in taken)
                if node := min(filter(is_free, fitting), key=lambda one: one.state != State.LIVE, default=None):
                    chosen[at] = node
                    taken.add(node.urn)

        def in_place(at: int) -> Iterable[Node | None]:
            wish = wishes[at]
            near = (named.get(spelt[at][0]), at_spot.get(spots[at] or (0, "")), named.get(spare[at]))
            return [node for node in near if node and _is_at(node, wish)]

        def by_urn(at: int) -> Iterable[Node | None]:
            own = (node for urn in spelt[at] if (node := named.get(urn)) and node.urn not in by_events[at])
            # An event's URN counts once it is an alias. Otherwise it is a stand-in's, which is merged afterwards.
            adopted = (node for urn in by_events[at] if (node := named.get(urn)) and node.urn != urn)
            if wishes[at].path in home.stored_at:
                return [node for node in own if may_take(node, "", True)]
            return [
                *(n for n in own if may_take(n, spelt[at][0], False)),
                *(n for n in adopted if may_take(n, "", True)),
            ]

        for candidates in (in_place, by_urn, lambda at: [named.get(spare[at])]):
            choose(candidates)
        free = self._unused(named, {urn for listed in spelt for urn in listed})
        free |= self._former({urn: node for urn, node in named.items() if node.urn != urn and node.urn in taken})
        matches = []
        for at, wish in enumerate(wishes):
            node, natural = chosen.get(at), spelt[at][0]
            is_held = natural in taken or (natural in named and named[natural].exists)
            urn = node.urn if node else spare[at] if is_held else natural
            aliases = [alias for alias in spelt[at] if alias != urn and alias in free and alias not in taken]
            aliases = [alias for alias in aliases if alias not in named or named[alias].urn != urn]
            taken.update([urn, *aliases])
            matches.append(Match(urn, node, node is not None and _is_at(node, wish), aliases))
        return matches

    def match_tables(self, home: Home, schemas: Iterable[str], tables: Sequence[Path]) -> dict[Path, Match]:
        """By path, for a database's schemas and for its (schema, table) pairs."""
        paths = [(name,) for name in schemas]
        wishes = [Wish(path, self._above_schema(home, path[0]), repr(path)) for path in paths]
        found: dict[Path, Match] = dict(zip(paths, self.match(home, "container", wishes), strict=True))
        wishes = [Wish(path, found[path[:1]].node, repr(path)) for path in tables]
        return found | dict(zip(tables, self.match(home, "dataset", wishes), strict=True))

    def locate(self, location: Location) -> Match:
        """The table in a system that is known by the server, else the one that has a URN of the location's."""
        spellings = _spellings(location)
        for spelling in spellings:
            for home in self.homes_at(spelling):
                if node := self._table_in(home, home.path_of(spelling) or ()):
                    return Match(node.urn, node, True)
        own, plain = [event_urn(one) for one in spellings], [plain_urn(one) for one in spellings]
        wanted, former = self._new_urns(location), former_urn(location)
        named = nodes.by_urns(self._db, {*own, *plain, *wanted, former})
        existing, free = {urn: node for urn, node in named.items() if node.exists}, self._unused(named, set(wanted))
        node = next((existing[urn] for urn in [*({former} - set(plain)), *own] if urn in existing), None)
        if node := node or self._unclaimed({urn: existing[urn] for urn in plain if urn in existing}):
            return Match(node.urn, node, True, [urn for urn in wanted if urn in free])
        urn = next(urn for urn in wanted if urn not in existing)
        return Match(urn, None, False, [alias for alias in wanted if alias in free and alias != urn])

    def urns_at(self, location: Location) -> list[str]:
        """Every URN that means a table at the location, or would."""
        in_homes = (urn for h in self.homes_at(location) for urn in h.urns_of("dataset", h.path_of(location) or ()))
        return [*self._new_urns(location), *in_homes, former_urn(location)]

    def _new_urns(self, location: Location) -> list[str]:
        """For a table that is not known, the best first. A crawl mints its own, and merges the stand-in."""
        spellings = [location, *(location._replace(path=path) for path in location.spellings)]
        in_homes = [
            _mint(h.minter, "dataset", h.path_of(location) or ()) for h in self.homes_at(location) if not h.dialect
        ]
        mints = (plain_urn, event_urn) if location.platform in PLAINLY_NAMED else (event_urn, plain_urn)
        # Another system may have the URN with no server.
        mints_used = (event_urn,) if in_homes else mints
        return list(dict.fromkeys([*in_homes[:1], *(mint(one) for one in spellings for mint in mints_used)]))

    def _table_in(self, home: Home, path: Path) -> Node | None:
        if home.dialect:
            return self.match_tables(home, path[:1], [path])[path].node
        parent: Node | None = self._above_schema(home, path[0])
        for name in path[:-1]:
            parent = parent and self._child(parent, name)
        if placed := parent and self._child(parent, path[-1], "dataset"):
            return placed
        named = nodes.by_urns(self._db, spelt := home.urns_of("dataset", path))
        return next((named[urn] for urn in spelt if urn in named and named[urn].exists), None)

    def _above_schema(self, home: Home, name: str) -> Node:
        """DataHub's connector puts PostgreSQL's schemas in a container for the database; Gravitino does not."""
        if home.minter.database and not self._child(home.system, name):
            return self._child(home.system, home.minter.database) or home.system
        return home.system

    def _child(self, parent: Node, name: str, kind: str = "container") -> Node | None:
        found = nodes.at_segment(self._db, parent.id, plain_segment(clean_name(name)))
        return next((node for node in found if node.kind == kind and node.name == clean_name(name)), None)

    def _takeable(self, home: Home, found: list[Node]) -> Callable[[Node, str, bool], bool]:
        """Whether an entity that a URN leads to can be this system's. `is_certain` if the URN names its server."""
        known = nodes.with_ancestors(self._db, found)
        outside = [node for node in found if home.system not in nodes.ancestors_in(known, node)]
        held = aspects.of_nodes(self._db, [node.id for node in outside], [CRAWL_RECORD, ALIASES])
        rights, outside_ids = self._snapshot.authorizer.rights_on(outside), {node.id for node in outside}

        def may_take(node: Node, own_urn: str, is_certain: bool) -> bool:
            if node.id not in outside_ids:
                return True
            if CRAWL_RECORD in held[node.id]:
                return False
            is_own = node.urn == own_urn and not home.minter.is_bare
            return is_own or ((is_certain or not held[node.id]) and Right.MANAGE in rights[node.id])

        return may_take

    def _unclaimed(self, found: dict[str, Node]) -> Node | None:
        """A URN with no server belongs to the first server that is seen with it. For a second, nothing is guessed."""
        held = aspects.of_nodes(self._db, [node.id for node in found.values()], [CRAWL_RECORD, ALIASES])
        for urn, node in found.items():
            platform, _, name = urn.lower().partition(",")
            known = [node.urn, *Stored(node, held[node.id]).value(ALIASES).get("urns", ())]
            has_server = any(
                one.startswith(f"{platform},") and one.endswith(f".{name}") for one in map(str.lower, known)
            )
            if not has_server and CRAWL_RECORD not in held[node.id]:
                return node
        return None

    def _former(self, aliases: dict[str, Node]) -> set[str]:
        """Those of the aliases that stand for a name which their entity no longer has."""
        held = aspects.of_nodes(self._db, {node.id for node in aliases.values()}, [ALIASES])
        return {
            urn for urn, node in aliases.items() if urn in Stored(node, held[node.id]).value(ALIASES).get("former", ())
        }

    def _unused(self, named: dict[str, Node], wanted: set[str]) -> set[str]:
        """The URNs that can become aliases. `named` has the nodes of those that have one."""
        states = (State.UNDECLARED,) if self._snapshot.caller.limited else (State.UNDECLARED, State.HARD_DELETED)
        only_named = {n.id: urn for urn in wanted if (n := named.get(urn)) and n.state in states and not n.segment}
        granted = {grant.node for grant in roles.grants_on(self._db, only_named)}
        return (wanted - named.keys()) | {urn for id_, urn in only_named.items() if id_ not in granted}


def _is_at(node: Node, wish: Wish) -> bool:
    return wish.parent is not None and (node.parent, node.name) == (wish.parent.id, clean_name(wish.path[-1]))


def _spellings(location: Location) -> list[Location]:
    """PostgreSQL folds unquoted names to lower case, and so does a MySQL server that ignores case."""
    if location.platform not in DEPTHS:
        return [location, *(location._replace(path=path) for path in location.spellings)]
    path = location.path
    folded = (tuple(name.lower() for name in path[start:]) for start in reversed(range(len(path))))
    return list(dict.fromkeys([location, *(location._replace(path=path[: -len(end)] + end) for end in folded)]))
