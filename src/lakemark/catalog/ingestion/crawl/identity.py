"""The entities of a crawled database: which each schema and table is, which were renamed, and which are gone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from msgspec import Struct

from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.identity import CRAWL_RECORD, Match, Path, Resolver
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.column_types import signature, type_key
from lakemark.model.columns import SCHEMA
from lakemark.model.minting import Minter
from lakemark.model.records import Node, State, Stored
from lakemark.model.source_tables import PlainName, SourceDatabase, SourceTable, TableKey
from lakemark.sources.connector import Connector
from lakemark.store import aspects, tag_propagation


class Rename(Struct):
    # The path that it had, with dots between.
    former: str
    is_suspected: bool
    # What another source has already made under the new name.
    double: Node | None


class CrawlIdentity:
    def __init__(
        self, snapshot: Snapshot, system: Node, connector: Connector, source: SourceDatabase, follow_renames: bool
    ) -> None:
        resolver = Resolver(snapshot)
        self.system, self.home = system, resolver.home(system)
        self.minter, self.connector = self.home.minter, connector
        self.home.stored_at = {table.key: self._urns_of(table.names) for table in source.tables if table.names}
        self.matches = resolver.match_tables(self.home, source.schemas, [table.key for table in source.tables])
        self.renames: dict[Path, Rename] = {}
        below = with_hidden_descendants(snapshot, system, columns=False)
        held = aspects.of_nodes(unfiltered(snapshot), [node.id for node in below], [CRAWL_RECORD])
        recorded = [Stored(node, held[node.id]) for node in snapshot.authorizer.visible(below) if held[node.id]]
        if source.unlisted:
            chains = snapshot.ancestor_chains([one.node for one in recorded])
            labels = (".".join(node.name for node in chain[2:]) for chain in chains)
            matched = {match.node.id for match in self.matches.values() if match.node}
            pairs = zip(recorded, labels, strict=True)
            recorded = [one for one, label in pairs if one.node.id in matched or not source.may_hold(label)]
        if follow_renames:
            self._follow_renames(snapshot, source.tables, recorded)
        known = [match.node for match in self.matches.values() if match.node]
        seen, found = {node.id for node in snapshot.authorizer.visible(known)}, {node.id for node in known}
        self._hidden = {path for path, match in self.matches.items() if match.node and match.node.id not in seen}
        self.crawled = [stored.node for stored in recorded if stored.node.state == State.LIVE]
        self.missing = [node for node in self.crawled if node.id not in found]

    def shows(self, path: Path) -> bool:
        return path not in self._hidden and (self.matches[path].node is not None or path[:1] not in self._hidden)

    def urn(self, key: TableKey | PlainName) -> str:
        """Also for a table in a database that is not crawled."""
        if isinstance(key, PlainName):
            return self._urns_of([key])[0]
        return self.matches[key].urn if key in self.matches else self.minter.asset("dataset", key)

    def _urns_of(self, names: Sequence[PlainName]) -> list[str]:
        """With no platform instance, as a path says by itself where it is, and then with the system's."""
        instances = ["", self.minter.prefix, *map(urns.escape, self.home.instances)]
        spelt = ((Minter(one.platform, instance, self.minter.env), one.name) for instance in instances for one in names)
        return list(dict.fromkeys(minter.asset("dataset", [name]) for minter, name in spelt))

    def _follow_renames(self, snapshot: Snapshot, tables: Sequence[SourceTable], recorded: list[Stored]) -> None:
        """Among the names that came and went: by the database's own id, or else by their columns."""
        matched, crawled = {m.node.id for m in self.matches.values() if m.node}, {one.node.id for one in recorded}
        went = [one for one in recorded if one.node.kind == "dataset" and one.node.id not in matched]
        came = [t for t in tables if not ((node := self.matches[t.key].node) and node.id in crawled) and t.is_described]
        if not (went and came):
            return
        for table, stored in _pairs(came, went, lambda t: t.id, lambda s: s.value(CRAWL_RECORD).get("tableId")):
            self._rename(snapshot, table, stored.node, is_suspected=False)
        unknown = [
            one.node for one in went if one.node.state == State.LIVE and "tableId" not in one.value(CRAWL_RECORD)
        ]
        schemas = aspects.of_nodes(unfiltered(snapshot), [node.id for node in unknown], [SCHEMA])
        described = [Stored(node, schemas[node.id]) for node in unknown]
        for table, stored in _pairs(
            [t for t in came if t.key not in self.renames], described, _columns, _stored_columns
        ):
            if tag_propagation.has_tags(unfiltered(snapshot), stored.node.id):
                self._rename(snapshot, table, stored.node, is_suspected=True)

    def _rename(self, snapshot: Snapshot, table: SourceTable, node: Node, is_suspected: bool) -> None:
        match, former = self.matches[table.key], next(snapshot.ancestor_chains([node]))[-2:]
        self.renames[table.key] = Rename(".".join(one.name for one in former), is_suspected, match.node)
        self.matches[table.key] = Match(node.urn, node, False, [*([] if match.node else [match.urn]), *match.aliases])


def _pairs(
    came: Sequence[SourceTable],
    went: Sequence[Stored],
    new_key: Callable[[SourceTable], Hashable],
    old_key: Callable[[Stored], Hashable],
) -> Iterator[tuple[SourceTable, Stored]]:
    """Those that have a key in common which no other has."""
    groups: dict[Hashable, tuple[list[SourceTable], list[Stored]]] = defaultdict(lambda: ([], []))
    for table in came:
        groups[new_key(table)][0].append(table)
    for stored in went:
        groups[old_key(stored)][1].append(stored)
    return ((new[0], old[0]) for key, (new, old) in groups.items() if key and len(new) == len(old) == 1)


def _columns(table: SourceTable) -> Hashable:
    return tuple((column.name, type_key(column.native)) for column in table.columns)


def _stored_columns(stored: Stored) -> Hashable:
    return signature(stored.value(SCHEMA))
