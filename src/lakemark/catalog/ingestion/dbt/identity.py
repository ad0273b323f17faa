"""Which entities a project's tables are. dbt's files name no server, so a table is known by its database alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from lakemark.catalog.core.identity import CRAWL_RECORD, Home, Match, Path, Resolver
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.crawl.databases import find_database
from lakemark.formats.dbt_adapters import Adapter
from lakemark.model import urns
from lakemark.model.errors import Conflict, clip
from lakemark.model.minting import Minter
from lakemark.model.records import Node
from lakemark.store import aspects, nodes


class Place(NamedTuple):
    """Of a table, a schema or a database."""

    match: Match
    # That of the registered system which holds it, or else the platform's.
    minter: Minter
    # The path of its container. Empty for one that lies directly in its system.
    above: Path


class Warehouse:
    """Hidden entities are found too."""

    def __init__(self, snapshot: Snapshot, adapter: Adapter, system: str | None, earlier: Iterable[Node] = ()) -> None:
        """`earlier` is what the project's last load wrote, which settles which of several systems is meant."""
        resolver, self._adapter = Resolver(snapshot), adapter
        self.platform = Minter(urns.escape(adapter.platform), "")
        self._chosen = resolver.home(find_database(snapshot, system)) if system else None
        self._homes = [home for home in resolver.homes if home.dialect or home.minter.database]
        self._familiar = nodes.with_ancestors(unfiltered(snapshot), earlier).keys()
        if self._chosen and not self._is_on_platform(self._chosen):
            raise Conflict(f'"{self._chosen.system.name}" is not a {adapter.platform} system, as the project\'s is')

    def home_of(self, snapshot: Snapshot, path: Path) -> Home | None:
        if self._chosen and self._holds(self._chosen, path):
            return self._chosen
        found = [home for home in self._homes if self._is_on_platform(home) and self._holds(home, path)]
        found = [home for home in found if home.system.id in self._familiar] or found
        if len(found) > 1:
            names = ", ".join(node.name for node in snapshot.authorizer.visible(home.system for home in found))
            raise Conflict(f'several systems could hold "{clip(".".join(path))}" ({names}); name one as the system')
        return next(iter(found), None)

    def places(self, snapshot: Snapshot, tables: Collection[Path]) -> dict[Path, Place]:
        """With those of their containers."""
        homes, found = {path[:-1]: path for path in tables}, dict[Path, Place]()
        by_schema = {schema: self.home_of(snapshot, table) for schema, table in homes.items()}
        by_home: dict[int, list[Path]] = defaultdict(list)
        for path in tables:
            by_home[home.system.id if (home := by_schema[path[:-1]]) else 0].append(path)
        for paths in by_home.values():
            home = by_schema[paths[0][:-1]]
            is_registered = home is not None and (home.dialect or home.minter.database)
            plain = self._by_urn(snapshot, paths, home.minter if home and not is_registered else self.platform)
            found |= self._in_home(snapshot, home, paths, plain) if home and is_registered else plain
        return found

    def _is_on_platform(self, home: Home) -> bool:
        return self._adapter.platform in (home.dialect, home.minter.platform)

    def _holds(self, home: Home, path: Path) -> bool:
        database = home.minter.database or home.database
        return not database or self._adapter.spell(database) == path[0]

    def _by_urn(self, snapshot: Snapshot, tables: Collection[Path], minter: Minter) -> dict[Path, Place]:
        """As DataHub's connector would send them. That URN is an alias of what a crawl or an event has brought."""
        above = dict.fromkeys(path[:end] for path in tables for end in range(1, len(path)))
        spelt = {path: minter.container(path, self._adapter.container_keys) for path in above}
        spelt |= {path: minter.asset("dataset", path) for path in tables}
        known = {urn: node for urn, node in nodes.by_urns(unfiltered(snapshot), spelt.values()).items() if node.exists}
        matches = {
            path: Match(known[urn].urn if urn in known else urn, known.get(urn), False) for path, urn in spelt.items()
        }
        return {path: Place(match, minter, path[:-1]) for path, match in matches.items()}

    def _in_home(
        self, snapshot: Snapshot, home: Home, tables: Collection[Path], plain: dict[Path, Place]
    ) -> dict[Path, Place]:
        """What events have brought, and no crawl has seen yet, is not in the system."""
        schemas = dict.fromkeys(path[-2] for path in tables)
        matches = Resolver(snapshot).match_tables(home, schemas, [path[-2:] for path in tables])
        found = {path[:-1]: Place(matches[path[-2:-1]], home.minter, ()) for path in tables}
        found |= {path: Place(matches[path[-2:]], home.minter, path[:-1]) for path in tables}
        outside = {path: node for path in tables if not found[path].match.node and (node := plain[path].match.node)}
        crawled = aspects.of_nodes(unfiltered(snapshot), [node.id for node in outside.values()], [CRAWL_RECORD])
        for path, node in outside.items():
            if not crawled[node.id] and home is not self._chosen:
                found[path] = found[path]._replace(match=plain[path].match)
        return found
